"""MkDocs with Material, its usual extensions and pages in sub-folders; and Zensical, which reads the same project."""

import json
import re
import subprocess
from html import unescape
from urllib.parse import unquote, urljoin

import markdown
import pytest
import requests
from selectolax.lexbor import LexborHTMLParser

from tests.conftest import Folder, block
from tests.support.browser import needs_chromium, page, picture  # noqa: F401
from tests.support.hosts import BIN
from tests.support.servers import free_port, is_listening, running, wait_for
from websed.output.escaping.marks import STEM, with_tokens_whole

CONFIG = """
site_name: Status
theme: {name: material, features: [navigation.footer, navigation.tabs, navigation.path]}
exclude_docs: |
  *.out
  !kept.out
  /old/
draft_docs: drafts/
markdown_extensions:
  - websed: {config: websed.toml}
  - admonition
  - attr_list
  - footnotes
  - md_in_html
  - toc: {permalink: true}
  - pymdownx.details
  - pymdownx.highlight: {anchor_linenums: true, line_spans: __span}
  - pymdownx.inlinehilite
  - pymdownx.superfences
"""
PLAIN_CONFIG = "site_name: Status\nmarkdown_extensions:\n  - websed: {config: websed.toml}\n"
ATTACK = '</title><script>alert(1)</script>" onload="x'
LINKS = "[{0}](%(_url)s) and %(link('{0}', _url))s"

QUOTED = 'it\'s "nightly"'
UNPUBLISHED = ["logs/a.out", "old/a.txt", "drafts/a.txt", "templates/a.txt"]
PUBLISHED = ["logs/kept.out", "logs/old/a.txt"]


def ran(source, output):
    return block(source, r"n=ran (\d+)", output=output) + "\n"


PROJECT = {
    "mkdocs.yml": CONFIG,
    "websed.toml": '[folders]\nci = "ci"',
    "ci/named.log": "ran 1",
    "docs/logs/a b.log": "ran 42",
    "docs/team/logs/a b.log": "another, of the same name",
    "docs/attack.txt": ATTACK,
    "docs/index.md": "# Home\n\n" + ran("logs/a*.log", LINKS.format("own")),
    "docs/Other.md": "# Other\n\nran 3",
    "docs/team/Title.md": "# Build {{{#!WebSed attack.txt (.+) }}}\n\n## Of {{{#!WebSed attack.txt (.+) }}}\n",
    "docs/team/Links.md": "# Links\n\n"
    + ran("logs/a*.log", LINKS.format("own"))
    + ran("ci:named.log", LINKS.format("named"))
    + ran("Other", LINKS.format("page"))
    + ran("Other", "[beside](%('Title')s.md) %(mark('passed'))s"),
    "docs/quoted.txt": QUOTED,
    "docs/team/Quoted.md": "# On {{{#!WebSed quoted.txt (.+) }}}\n\n## Of {{{#!WebSed quoted.txt (.+) }}}\n",
    **{f"docs/{name}": "ran 1" for name in UNPUBLISHED + PUBLISHED},
    "docs/Files.md": "".join(ran(name, LINKS.format("file")) for name in UNPUBLISHED + PUBLISHED),
    "docs/team/Code.md": "# Code\n\n"
    + ran("logs/a*.log", '```json\n{"ran": %(n)d}\n```\n\n`#!json [%(n)d]` <u%(n)d@example.org>')
    + ran("logs/a*.log", '## Part {#part-%(n)d data-toc-label="Label %(n)d"}'),
}


def build(project, program="mkdocs", *options):
    """From another folder, since paths start at mkdocs.yml."""
    command = [BIN / program, "build", "-f", project / "mkdocs.yml", *options]
    return subprocess.run(command, cwd=project.path.parent, capture_output=True, text=True)


@pytest.fixture(scope="module", params=["mkdocs", "zensical"])
def site(request, tmp_path_factory):
    project = Folder(tmp_path_factory.mktemp("project"))
    project.write(PROJECT)
    done = build(project, request.param, "--strict")
    assert done.returncode == 0, done.stdout + done.stderr
    return project / "site"


def page_of(site, path):
    return LexborHTMLParser((site / path / "index.html").read_text())


def linked(site, path, label):
    """The files that the links with that label lead to."""
    links = [link for link in page_of(site, path).css("article a") if link.text() == label]
    return [unquote(urljoin(f"/{path}", link.attributes["href"])) for link in links]


def test_a_value_in_the_title_is_text_on_every_page(site):
    for path in ("team/Title", "team/Links", ""):
        tree = page_of(site, path)
        assert [script for script in tree.css("script") if "alert(1)" in script.text()] == []
        assert tree.css("[onload]") == []
    tree = page_of(site, "team/Title")
    assert ATTACK in tree.css_first("h1").text()
    assert "</title><script>alert(1)" in tree.css_first("title").text().replace("\u2060", "")


@pytest.mark.parametrize("path", ["", "team/Links/"])
def test_a_link_leads_to_the_log_from_any_page(site, path):
    assert linked(site, path, "own") == ["/logs/a b.log"] * 2
    assert (site / "logs/a b.log").read_text() == "ran 42"


def test_only_a_file_that_is_published_is_linked(site):
    assert [name for name in UNPUBLISHED + PUBLISHED if (site / name).exists()] == PUBLISHED
    assert linked(site, "Files/", "file") == [f"/{name}" for name in PUBLISHED for _ in range(2)]


def test_quotes_stay_straight_in_the_title_and_the_menus(site):
    tree = page_of(site, "team/Quoted")
    assert tree.css_first("title").text() == f"On {QUOTED} - Status"
    assert {f"On {QUOTED}", f"Of {QUOTED}"} <= {link.text().strip() for link in tree.css(".md-nav a")}


@pytest.mark.parametrize("heading", ["%(v)s", "%(k)s=%(k)s", '"%(v)s"'])
def test_a_title_is_harmless_in_a_theme_that_decodes_it_into_an_attribute(wiki, heading):
    wiki.write({"log": '" onclick\n" onclick=f() onfocus =g() "><img src=x>'})
    converter = markdown.Markdown(extensions=["websed", "toc"])
    converter.convert(block("log", "k=(.+click)$", "v=(.+>)", output=f"## {heading}"))
    tree = LexborHTMLParser(f'<nav aria-label="{unescape(converter.toc_tokens[0]["name"])}"></nav>')
    assert [value for name, value in tree.css_first("nav").attributes.items() if value and name.isascii()] == []
    assert tree.css("img") == []


def test_a_link_leads_to_a_page(site):
    assert linked(site, "team/Links/", "page") == ["/Other/"] * 2
    assert linked(site, "team/Links/", "beside") == ["/team/Title/"]


def test_a_log_in_a_named_folder_is_plain_text(site):
    assert "<p>named and named</p>" in page_of(site, "team/Links").html


def test_no_token_reaches_a_reader(site):
    tree = page_of(site, "team/Code")
    assert [code.text().strip() for code in tree.css("article code")] == ['{"ran": 42}', "[42]"]
    assert "u42@example.org" in tree.css_first("article").text()
    assert tree.css("article .err") == []
    assert "Label 42" in tree.css_first('.md-nav a[href="#part-42"]').text()
    for file in (*site.rglob("*.html"), *site.rglob("search*.json")):
        assert not re.search(r"ws[a-p]{12}", file.read_text()), file


def test_the_search_has_no_script_or_style(site):
    [index] = site.rglob("search*.json")
    assert "beside" in index.read_text()
    assert not re.search("LongTable|websed-mark", index.read_text())


@pytest.mark.parametrize("language", ["json", "yaml", "c", "diff", "toml", "xml", "console", "brainfuck"])
def test_a_value_survives_any_highlighter(wiki, language):
    wiki.write({"log": "ran 42"})
    text = ran("log", f"```{language}\n[%(n)d, %(n)d]\n```")
    html = markdown.markdown(text, extensions=["websed", "fenced_code", "codehilite"])
    assert LexborHTMLParser(html).text().strip() == "[42, 42]"


def test_a_token_that_was_cut_short_or_capitalised_is_not_shown():
    assert with_tokens_whole(f"a {STEM}g b {STEM.title()}gz") == f"a … b {STEM}gz"


def test_the_search_leaves_out_the_script_and_an_excluded_log_is_plain_text(wiki):
    text = "# Home\n\n" + ran("a.log", LINKS.format("own") + " %(mark('passed'))s")
    config = PLAIN_CONFIG + "exclude_docs: '*.log'"
    wiki.write({"mkdocs.yml": config, "websed.toml": "", "docs/a.log": "ran 1", "docs/sub/Page.md": text})
    assert build(wiki, "mkdocs", "--strict").returncode == 0
    index = json.loads((wiki / "site/search/search_index.json").read_text())
    assert all("own and own" in entry["text"] and "websed" not in entry["text"] for entry in index["docs"])
    body = page_of(wiki / "site", "sub/Page").css_first("[role=main]")
    assets = [body.css_first("link").attributes["href"], body.css_first("script").attributes["src"]]
    assert all((wiki / "site/sub/Page" / asset).is_file() for asset in assets)
    assert body.css("p a") == []


@pytest.mark.parametrize("program", ["mkdocs", "zensical"])
def test_missing_settings_stop_the_build_with_a_message(wiki, program):
    wiki.write({"mkdocs.yml": PLAIN_CONFIG, "docs/index.md": ran("a.log", "")})
    done = build(wiki, program)
    assert (done.returncode, "cannot read the settings" in done.stderr) == (1, True)
    assert "Traceback" not in done.stderr


def test_mkdocs_serve_sees_a_log_change_in_a_named_folder(wiki):
    wiki.write({name: PROJECT[name] for name in ("websed.toml", "ci/named.log")})
    wiki.write({"mkdocs.yml": PLAIN_CONFIG, "docs/index.md": ran("ci:named.log", "got %(n)s")})
    port = free_port()
    with running([BIN / "mkdocs", "serve", "-q", "--livereload", "-a", f"127.0.0.1:{port}"]):
        wait_for(lambda: is_listening(port))
        assert "got 1" in requests.get(f"http://127.0.0.1:{port}/").text
        wiki.write({"ci/named.log": "ran 22"})
        wait_for(lambda: "got 22" in requests.get(f"http://127.0.0.1:{port}/").text)


@pytest.mark.parametrize("command", [["zensical"], ["mkdocs", "--dirty"]], ids=" ".join)
def test_a_later_build_runs_the_blocks_again(wiki, command):
    wiki.write({"mkdocs.yml": PLAIN_CONFIG, "websed.toml": "", "docs/index.md": ran("a.log", "got %(n)s")})
    for count in (1, 2):
        wiki.write({"docs/a.log": f"ran {count}"})
        assert build(wiki, *command).returncode == 0
        assert f"got {count}" in (wiki / "site/index.html").read_text()


def test_a_dirty_build_still_skips_a_page_with_no_block(wiki):
    wiki.write({"mkdocs.yml": PLAIN_CONFIG, "docs/index.md": "# Home"})
    wiki.write({"site/index.html": "kept"})
    assert build(wiki, "mkdocs", "--dirty").returncode == 0
    assert (wiki / "site/index.html").read_text() == "kept"


@pytest.mark.parametrize("command", [["zensical"], ["mkdocs", "-q", "--livereload", "--dirty"]], ids=" ".join)
def test_a_served_page_follows_its_logs(wiki, command):
    text = ran("ci:*.log", "named %(sum(n))s") + ran("a.log", "own %(n)s")
    wiki.write({"mkdocs.yml": PLAIN_CONFIG, "websed.toml": PROJECT["websed.toml"], "docs/index.md": text})
    wiki.write({"ci/1.log": "ran 1", "docs/a.log": "ran 1"})
    saved = (wiki / "docs/index.md").stat().st_mtime_ns
    port = free_port()

    def shows(text):
        return is_listening(port) and text in requests.get(f"http://127.0.0.1:{port}/").text

    with running([BIN / command[0], "serve", *command[1:], "-a", f"127.0.0.1:{port}"]):
        wait_for(lambda: shows("named 1"))
        wiki.write({"ci/2.log": "ran 22"})
        wait_for(lambda: shows("named 23"))
        wiki.write({"docs/a.log": "ran 33"})
        wait_for(lambda: shows("own 33"))
    assert (wiki / "docs/index.md").stat().st_mtime_ns == saved


def test_a_failed_block_stops_a_strict_zensical(wiki):
    wiki.write({"mkdocs.yml": PLAIN_CONFIG, "websed.toml": "", "docs/index.md": ran("missing.log", "")})
    done = build(wiki, "zensical", "--strict")
    assert (done.returncode, "missing.log" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert ("names start at the wiki's folder" in done.stderr, "--root" in done.stderr) == (True, False)


@pytest.mark.parametrize("site", ["zensical"], indirect=True)
def test_zensical_says_quietly_how_old_a_page_is(site):
    tree = page_of(site, "")
    assert (tree.css_first("article small").text()[:16], tree.css(".websed-notice")) == ("Results as of 20", [])


@needs_chromium
@pytest.mark.parametrize("program", ["mkdocs", "zensical"])
def test_failures_as_a_reader_sees_them(wiki, page, program):  # noqa: F811
    gone, words = "{{{#!WebSed gone.log (.+) }}}", "many words " * 20
    rows = [f"| {words} | {{{{{{#!WebSed a.tap @use {name} }}}}}} | {words} |" for name in ("report:verdict", "report")]
    pages = {"docs/index.md": "# Home", "docs/Gone.md": f"# Build {gone}\n\n## Of {gone}\n"}
    pages["docs/Cells.md"] = "".join(f"| a | b | c |\n|---|---|---|\n{row}\n\n" for row in rows)
    wiki.write(pages | {"mkdocs.yml": CONFIG + "  - tables", "websed.toml": "", "docs/a.tap": "1..1\nnot ok 1 boots\n"})
    assert build(wiki, program).returncode == 0

    page.goto((wiki / "site/Gone/index.html").as_uri())
    picture(page, f"{program}-failed-heading")
    assert page.title() == "Build ⚠ no result - Status"
    menus = {text.strip() for text in page.locator(".md-nav a").all_text_contents()}
    assert menus - {""} == {"Home", "Cells", "Build ⚠ no result", "Of ⚠ no result"}
    looks = """summary => [
        getComputedStyle(summary.parentElement).borderTopWidth,
        getComputedStyle(summary.parentElement).backgroundColor,
        getComputedStyle(summary).backgroundColor,
        getComputedStyle(summary, "::before").content,
    ]"""
    assert page.locator("h1 + p .websed-error summary").evaluate(looks) == ["0px", *["rgba(0, 0, 0, 0)"] * 2, "none"]

    page.set_viewport_size({"width": 400, "height": 700})
    page.goto((wiki / "site/Cells/index.html").as_uri())
    picture(page, f"{program}-narrow-cells")
    fits = """verdicts => verdicts.map(verdict => {
        const word = new Range();
        word.selectNodeContents(verdict);
        const [line, ...more] = word.getClientRects();
        return !more.length && line.right <= verdict.parentElement.getBoundingClientRect().right;
    })"""
    assert page.locator("td .websed-verdict").evaluate_all(fits) == [True, True]
