"""In WebSed's own hosts, a link to a log works or is plain text."""

from urllib.parse import urljoin

import markdown
import pytest
import requests
from selectolax.lexbor import LexborHTMLParser

from tests.conftest import block
from tests.support.servers import serving


def links(source, label):
    return block(source, r"n=ran (\d+)", output=f"[{label}](%(_url)s) and %(link('{label}', _url))s") + "\n"


@pytest.fixture(autouse=True)
def project(wiki, monkeypatch):
    page = links("logs/a*.log", "own") + links("ci:n.log", "named") + links("Other", "page")
    wiki.write(
        {
            "../websed.toml": '[folders]\nci = "ci"',
            "../ci/n.log": "ran 1",
            "logs/a b.log": "ran 2",
            "sub/logs/a b.log": "another, of the same name",
            "Other.md": "ran 3",
            "sub/Page.md": page + "[written](../Other.md) [web](https://ci.example/) [top](#top)",
        }
    )
    monkeypatch.setenv("WEBSED_CONFIG", str(wiki / "../websed.toml"))


def targets(html, label):
    return [link.attributes["href"] for link in LexborHTMLParser(html).css("p a") if link.text() == label]


def test_in_a_rendered_folder(wiki):
    wiki.run("render", ".", "-o", "../site")
    html = (wiki / "../site/sub/Page.html").read_text()
    assert (targets(html, "own"), targets(html, "page")) == (
        ["../logs/a%20b.log", "../websed-logs/logs/a%20b.log/index.html"],
        ["../Other.html"] * 2,
    )
    assert (wiki / "../site/logs/a b.log").read_text() == "ran 2"
    assert "<p>named and named</p>" in html


def test_in_serve(wiki):
    with serving(wiki.path) as url:
        page = requests.get(f"{url}/sub/Page")
        raw, viewer = [requests.get(urljoin(page.url, target)).text for target in targets(page.text, "own")]
    assert (raw, "<h1>logs/a b.log</h1>" in viewer, "<p>named and named</p>" in page.text) == ("ran 2", True, True)


def test_a_one_file_report_keeps_only_the_links_that_survive_a_move(wiki):
    html = wiki.run("render", "sub/Page").out
    assert [link.text() for link in LexborHTMLParser(html).css("p a")] == ["web", "top"]
    assert "<p>own and own</p>" in html


def test_in_an_unknown_application_only_the_author_makes_a_link(wiki):
    html = markdown.markdown((wiki / "sub/Page.md").read_text(), extensions=["websed"])
    assert '<p><a href="logs/a%20b.log">own</a> and own</p>\n<p>named and named</p>' in html


@pytest.mark.parametrize("escape", ["none", "html", "markdown"])
def test_the_command_writes_plain_text(wiki, escape):
    page = block("logs/a*.log", r"n=ran (\d+)", output="%(link('log', _url))s")
    assert wiki.run("--escape", escape, stdin=page).out == "log\n"
