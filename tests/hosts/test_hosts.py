"""One suite for every host, and for --escape: a value is text, wherever it stands."""

import json
import subprocess
from itertools import pairwise

import markdown
import pytest
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

import websed
from tests.support import hosts
from websed.hosts import Folder
from websed.hosts.site.pages import render_page

VALUES = [
    "a|b", "__init__", "<img src=x onerror=alert(1)>", "[x](y)", "```", "[[Macro]]", "{{{#!WebSed !Data (.+) }}}",
    "*a* '''b''' ~~c~~",
    "&amp; <b>", "back\\", "`tick`", "# 1. - {: onclick=x }", "1. one", "- dash", "}}}", "||= x =||", "WikiStart #1 r2",
    "%(v)s", "say \"hi\" !",
]  # fmt: skip
TRACEBACK = "Traceback:\n  File <x>, line 1\n```\n\n    raise a|b\n~~~\n}}}\nKeyError"
LINKS = {
    "https://e.example/a?b=1&c=(2)": True, "logs/1.log": True, "javascript:alert(1)": False,
    " JaVa\tScRiPt:alert(1)//.": False,
    "data:text/html,x": False,
}  # fmt: skip
DATA = {"values": [{"v": v} for v in VALUES], "long": {"v": TRACEBACK}, "links": [{"v": v} for v in LINKS]}

MARKDOWN = {
    "sentence": "S %(v)s E\n", "paragraph": "%(v)s\n\nAFTER\n", "heading": "## H %(v)s\n",
    "cell": "| A | B |\n|---|---|\n| %(v)s | C |\n",
    "label": "[%(v)s](http://label.example/)\n", "fence": "```\nF\n%(v)s\n```\n", "span": "P `%(v)s`\n",
    "link": "[L](%(v)s)\n", "bold": "**B**\n", "failed": "#### Build {{{#!WebSed Gone (.+) }}} today\n\n",
}  # fmt: skip
TRAC = MARKDOWN | {
    "heading": "== H %(v)s ==\n", "cell": "|| %(v)s || C ||\n", "label": "[http://label.example/ %(v)s]\n",
    "fence": "{{{\nF\n%(v)s\n}}}\n",
    "link": "[%(v)s L]\n", "bold": "'''B'''\n", "failed": "==== Build {{{#!WebSed Gone (.+) }}} today ====\n\n",
}  # fmt: skip


def page_in(markup):
    def block(query, output, *more, source="!Data"):
        return "\n".join(["{{{#!WebSed", source, query, *more, "---", output, "}}}\n\n"])

    places = ["sentence", "paragraph", "heading", "cell", "label", "fence", "span"]
    return "".join(
        [
            *(block("@view json values", markup[place]) for place in places),
            *(block("@view json long", markup[place]) for place in ("sentence", "cell", "fence")),
            block("@view json links", markup["link"]),
            block("@view json long", "@table", '@let v = "T|*"'),
            block("h=(<em>.*</script>)", "RICH %(h)s " + markup["bold"], "h.as=html", "@type html", source="!Rich"),
            block("n=<h1[^>]*>(\\w+)", "RENDERED %(n)s %(bar(1, 4))s", source="Titled"),
            block("n=(x)", "", source="Missing"),
            markup["failed"],
        ]
    )


def escaped_for(render):
    return lambda wiki, page: render(
        wiki.run("--escape", "markdown", stdin=(wiki / f"{page}.md").read_text(), status=3).out
    )


HOSTS = {
    "markdown": hosts.in_markdown,
    "mkdocs": hosts.in_mkdocs,
    "render": hosts.in_render,
    "serve": hosts.in_serve,
    "trac": None,
}
ESCAPES = {
    "escape, then Python-Markdown": escaped_for(
        lambda text: markdown.markdown(text, extensions=["tables", "fenced_code", "attr_list"])
    ),
    "escape, then CommonMark": escaped_for(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render),
}
_rendered = {}


def rendered(name, wiki, request):
    if name not in _rendered:
        pages = {
            "Data": json.dumps(DATA),
            "Rich": '<em>yes</em><a href="javascript:x" onclick="y">z</a><script>alert(1)</script>',
        }
        if name == "trac":
            trac = request.getfixturevalue("trac")
            trac.write(pages | {"Titled": "= Title =", "Report": page_in(TRAC)})
            html = trac.view("Report")
        else:
            wiki.write(
                {
                    f"{page}.md": text
                    for page, text in (pages | {"Titled": "# Title", "Report": page_in(MARKDOWN)}).items()
                }
            )
            html = (HOSTS | ESCAPES)[name](wiki, "Report")
        tree = LexborHTMLParser(html)
        _rendered[name] = tree.css_first("#wikipage, main, [role=main]") or tree.body
        for line_break in _rendered[name].css("br"):
            line_break.replace_with("" if name in HOSTS else "\n")
    return _rendered[name]


@pytest.fixture(params=HOSTS | ESCAPES)
def page(request, wiki):
    return rendered(request.param, wiki, request)


@pytest.fixture(params=HOSTS)
def hosted(request, wiki):
    return rendered(request.param, wiki, request)


def texts(page, selector):
    return [node.text().replace("\xa0", " ").replace("\u200b", "").strip() for node in page.css(selector)]


def test_in_a_sentence_and_alone(page):
    paragraphs = texts(page, "p")
    assert [text for text in paragraphs if text.startswith("S ")] == [f"S {value} E" for value in (*VALUES, TRACEBACK)]
    assert [text for text, after in pairwise(paragraphs) if after == "AFTER"] == VALUES


def test_in_a_heading(page):
    assert texts(page, "h2") == [f"H {value}" for value in VALUES]


def test_in_a_cell(page):
    assert texts(page, "td") == [*(text for value in (*VALUES, TRACEBACK) for text in (value, "C")), "T|*"]


def test_in_a_links_text(page):
    assert texts(page, 'a[href="http://label.example/"]') == VALUES


def test_in_a_fence_and_a_code_span(page):
    assert texts(page, "pre") == [f"F\n{value}" for value in (*VALUES, TRACEBACK)]
    assert texts(page, "p > code") == VALUES


def test_as_a_links_target(page):
    targets = [node.attributes.get("href") for node in page.css("a") if node.text().strip("\u200b") == "L"]
    working = [target.replace("%28", "(").replace("%29", ")") for target in targets if target not in (None, "#")]
    assert working == [link for link, works in LINKS.items() if works]


def test_no_value_became_an_element_or_an_attribute(page):
    assert page.css("img, script:not([src$='/websed.js']), b, del, ol, [onclick], [onerror]") == []
    assert texts(page, "p > strong") == ["B"]


def test_as_html_is_sanitised(hosted):
    assert (texts(hosted, "em"), "javascript" in hosted.css_first("em").parent.html) == (["yes"], False)


def test_another_page_is_read_rendered_and_a_bar_is_drawn(hosted):
    assert "RENDERED Title" in hosted.text()
    assert hosted.css_first("svg[role=img]").attributes["aria-label"] == "1 of 4"


def test_a_failed_block_shows_its_line_cause_and_mend(hosted):
    box = hosted.css_first(".websed-error")
    assert ("line " in box.text(), "'Missing'" in box.text(), len(box.css(".websed-mend"))) == (True, True, 1)


def test_a_message_stands_below_its_heading(hosted):
    [heading] = hosted.css("h4")
    assert heading.text().strip() == "Build ⚠ no result today"
    assert "missing" not in heading.attributes.get("id", "").lower()
    assert "'Gone'" in hosted.css_first("h4 + p > .websed-error").text()


def test_the_sites_title_and_contents_hold_no_message(wiki):
    wiki.write({"Page.md": "# Build {{{#!WebSed Gone (.+) }}}\n\n[TOC]\n"})
    rendered = render_page(Folder(str(wiki.path)), "Page.md", websed.load_settings())
    tree = LexborHTMLParser(rendered.body)
    link = tree.css_first(".toc a")
    assert (rendered.title, link.text(), len(tree.css(".websed-error"))) == ("Build ⚠ no result", rendered.title, 1)
    assert link.attributes["href"] == "#" + tree.css_first("h1").id


@pytest.mark.parametrize(
    ("output", "value", "expected"),
    [
        ("<%(v)s>", "script", "&lt;script&gt;"),
        ("<%(v)s>", "http://e.example/", '<a href="http://e.example/">http://e.example/</a>'),
        ("<a title=%(v)s>", 'x" onclick=y', '<a title="x&quot; onclick=y">'),
        ('<a href="java%(v)s">', "script:x", "<a >"),
        ('<a href="mailto:%(v)s">', "a@b", '<a href="mailto:a@b">'),
        ("<a %(v)s>", "onclick=y", "<a >"),
        ('<p style="width:%(v)s">', "62%", '<p style="width:62%">'),
        ("<p onclick=\"f('%(v)s')\">", "');g('", '<p onclick="f(&#x27;&#x27;)">'),
        ("<script>n = %(v)s</script>", "g()", "<script>n = </script>"),
        ('<script src="%(v)s"></script>', "//e.example/x.js", "<script ></script>"),
        ("<td>%(v)s</td>", "<a> & b", "<td>&lt;a&gt; &amp; b</td>"),
        ('<a title="a>b" href="%(v)s">', "javascript:x", '<a title="a>b" >'),
        ("<!-- %(v)s -->", "--><b>", "<!--  -->"),
    ],
)
def test_in_the_authors_own_html(wiki, output, value, expected):
    assert wiki.run("-e", "v=(.+)", "-t", output, "--escape", "html", stdin=value).out == expected + "\n"


def test_mkdocs_shows_values_in_its_title_and_fails_strictly_on_a_failed_block(wiki):
    wiki.write({"sub/Page.md": "# Build {{{#!WebSed log (.+) }}}\n\n## Of {{{#!WebSed log (.+) }}}", "log": "7 <x>"})
    html = hosts.in_mkdocs(wiki, "sub/Page")
    assert ("<title>Build 7 &lt;\u2060x&gt; - Test</title>" in html, 'href="#of-7-x"' in html) == (True, True)
    wiki.write({"log": ""})
    assert (
        subprocess.run(
            [hosts.BIN / "mkdocs", "build", "--strict"], cwd=wiki.path.parent, capture_output=True
        ).returncode
        == 1
    )


def test_the_extension_has_the_policy_for_untrusted_authors(wiki, server):
    server.routes["/log"] = "ran 5"
    page = f"{{{{{{#!WebSed {server.url}/log ran (\\d) }}}}}}"
    assert "private address" in markdown.markdown(page, extensions=["websed"])
    assert (
        markdown.markdown(page, extensions=["websed"], extension_configs={"websed": {"allow": [server.host]}})
        == "<p>5</p>"
    )


@pytest.mark.parametrize("name", HOSTS)
def test_readers_see_a_blocks_warnings_and_those_of_a_page_that_it_reads(name, wiki, request):
    warns = "{{{#!WebSed\n!Seven\n# (\\d+)\nn=(\\d)\n---\ngot %(n)s\n}}}\n"
    pages = {"Seven": "7", "Warns": warns, "Outer": "{{{#!WebSed\nWarns\nn=got (\\d)\n---\ngot %(n)s\n}}}\n"}
    if name == "trac":
        trac = request.getfixturevalue("trac")
        trac.write(pages)
        views = [trac.view(page) for page in ("Warns", "Outer")]
    else:
        wiki.write({f"{page}.md": text for page, text in pages.items()})
        views = [HOSTS[name](wiki, page) for page in ("Warns", "Outer")]
    for html in views:
        [note] = texts(LexborHTMLParser(html), ".websed-notice")
        assert ("got 7" in html, "comment holds a group" in note) == (True, True)
    wiki.write({"Seven.md": "7"})
    done = wiki.run(stdin=warns)
    assert (done.out, "comment holds a group" in done.err) == ("got 7\n", True)


@pytest.mark.parametrize("escape", ["html", "markdown"])
@pytest.mark.parametrize("page", ["\udbd0 {{{#!WebSed log (.+) }}}", "{{{#!WebSed log (.+) --- \udbd0 %(_1)s }}}"])
def test_a_mark_in_a_page_leaves_its_values_escaped(wiki, escape, page):
    wiki.write({"log": "<i>"})
    assert websed.process_page(page, escape=escape).text == "\ufffd &lt;i&gt;"
