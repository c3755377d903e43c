"""A part of the report is a block element, which no host may leave within a paragraph."""

import json
import re

import pytest
from mkdocs.commands.build import build
from mkdocs.config import load_config
from trac.test import EnvironmentStub, MockRequest
from trac.web.chrome import web_context
from trac.wiki.formatter import format_to_html
from trac.wiki.model import WikiPage

from tests.support.hosts import in_markdown
from websed.hosts import Folder, HostEscaper, load_settings, needs_assets
from websed.hosts.site.pages import render_page
from websed.records.values import Drawing
from wiki_plugin.trac_processor import WebSedMacro

PART = '<div class="websed-part"><h2>Failures</h2><table><tr><td>test_checkout</td></tr></table></div>'


@pytest.fixture(autouse=True)
def drawn_parts(monkeypatch):
    """The value PART reaches the host as a part."""
    values = HostEscaper.values

    def with_parts(self, texts):
        return values(self, [Drawing.of(text, PART) if text == "PART" else text for text in texts])

    monkeypatch.setattr(HostEscaper, "values", with_parts)


def page_with(output):
    return f"{{{{{{#!WebSed\n!Data\npart=(PART)\nword=(word)\n---\n{output}\n}}}}}}\n"


def in_mkdocs(wiki, page):
    settings = wiki / "../mkdocs.yml"
    settings.write_text("site_name: Test\ndocs_dir: wiki\nmarkdown_extensions:\n  - websed\n")
    build(load_config(str(settings)))
    return (wiki / f"../site/{page}/index.html").read_text()


def in_own_site(wiki, page):
    """As `websed render` and `websed serve` make it."""
    return render_page(Folder(str(wiki.path)), f"{page}.md", load_settings(None)).body


def in_trac(wiki, page):
    env = EnvironmentStub(enable=["trac.*", WebSedMacro], default_data=True)
    data = WikiPage(env, "Data")
    data.text = (wiki / "Data.md").read_text()
    data.save("author", "")
    context = web_context(MockRequest(env), "wiki", page)
    html = str(format_to_html(env, context, (wiki / f"{page}.md").read_text()))
    env.reset_db()
    return html


@pytest.mark.parametrize("host", [in_markdown, in_mkdocs, in_own_site, in_trac])
def test_only_a_paragraph_of_parts_is_unwrapped(wiki, host):
    output = "%(part)s\n\n%(word)s\n\n%(part)s  \n%(part)s\n\nEnd"
    wiki.write({"Data.md": "PART word\n", "Page.md": page_with(output)})
    html = re.sub(r"\s*\n\s*", "", host(wiki, "Page").replace(PART, "[part]"))
    assert "[part]<p>word</p>[part][part]<p>End</p>" in html
    assert "<p>[part]" not in html


def test_a_part_needs_the_style():
    assert needs_assets(PART)


def test_mkdocs_search_finds_the_words_in_a_part(wiki):
    wiki.write({"Data.md": "PART word\n", "Page.md": page_with("%(part)s")})
    in_mkdocs(wiki, "Page")
    index = json.loads((wiki / "../site/search/search_index.json").read_text())
    assert [entry["location"] for entry in index["docs"] if "test_checkout" in entry["text"]] == ["Page/"]
