"""Output keeps its lines, and its place in the page, in Python-Markdown, CommonMark and Trac."""

import random
import re

import markdown
import pytest
from markdown_it import MarkdownIt

import websed
from tests.conftest import block
from tests.support.browser import needs_chromium, page  # noqa: F401
from tests.support.hosts import in_render
from websed.output.escaping.marking import with_lines_apart
from websed.output.escaping.marks import LINE
from websed.output.escaping.marks import TABLE as TABLE_SEAM

pytestmark = needs_chromium

# ruff: noqa: F811

RECORDS = r"record_line=^(?P<t>\w) (?P<n>\d)"
LOG = "a 1\nb 2\n"
TABLE = "<table><thead><tr><th>t</th></tr></thead><tbody><tr><td>a</td></tr><tr><td>b</td></tr></tbody></table>"


def listing(output):
    return block("log", RECORDS, output=output)


def one_line(output):
    return f"{{{{{{#!WebSed log {RECORDS} --- {output} }}}}}}"


def behind(first, margin, text):
    return first + text.replace("\n", "\n" + margin).removesuffix(margin)


def each(line):
    return f"@each\n{line}\n@end"


def in_python_markdown(text):
    return markdown.markdown(text, extensions=["websed", "tables", "fenced_code"])


def in_commonmark(text):
    return MarkdownIt().enable("table").render(websed.process_page(text).text)


def compact(html):
    html = html.replace("<br />", "<br>")
    return re.sub(r"\s*(</?(?!code)\w+>)\s*", r"\1", html).replace("\n", " ").strip()


CASES = {
    "records": (listing("%(t)s: %(n)s"), "<p>a: 1<br>b: 2</p>"),
    "fields": (listing(""), "<p>t=a n=1<br>t=b n=2</p>"),
    "groups": (listing("@each by t\n%(t)s: %(count())d\n@end"), "<p>a: 1<br>b: 1</p>"),
    "a table after words": ("Two: " + one_line("@table t"), f"<p>Two:</p>{TABLE}"),
    "between text": (listing(f"Two:\n{each('%(t)s')}\nDone"), "<p>Two:<br>a<br>b<br>Done</p>"),
    "between the page's text": (f"Two:\n{listing('%(t)s')}Done", "<p>Two:<br>a<br>b<br>Done</p>"),
    "a list below text": (
        listing(f"Two:\n{each('* %(t)s')}\nDone"),
        "<p>Two:</p><ul><li>a</li><li>b</li></ul><p>Done</p>",
    ),
    "a table below text": (listing("Two:\n@table t\nDone"), f"<p>Two:</p>{TABLE}<p>Done</p>"),
    "a table below the page's text": ("Two:\n" + listing("@table t"), f"<p>Two:</p>{TABLE}"),
    "two tables": (listing("@table t\n@table t"), TABLE * 2),
    "a cell": (
        f"| x | y |\n|-|-|\n| {one_line('%(t)s')} | z |",
        "<table><thead><tr><th>x</th><th>y</th></tr></thead><tbody><tr><td>a<br>b</td><td>z</td></tr></tbody></table>",
    ),
    "a heading": (f"# Of {one_line('%(t)s')}", "<h1>Of a<br>b</h1>"),
    "a sentence": (f"Of {one_line('%(t)s')} here", "<p>Of a<br>b here</p>"),
    "a bullet": (behind("* ", "  ", listing("%(t)s")) + "* c", "<ul><li>a<br>b</li><li>c</li></ul>"),
    "a number": (behind("1. ", "", listing("%(t)s")) + "2. c", "<ol><li>a<br>b</li><li>c</li></ol>"),
    "one line after a bullet": (f"* {one_line('%(t)s')}\n* c", "<ul><li>a<br>b</li><li>c</li></ul>"),
    "paragraphs in an item": (behind("- ", "    ", listing("x\n\ny")), "<ul><li><p>x</p><p>y</p></li></ul>"),
    "a list in an item": (
        behind("* ", "  ", listing(f"Two:\n{each('* %(t)s')}")),
        "<ul><li>Two:<ul><li>a</li><li>b</li></ul></li></ul>",
    ),
    "only a list in an item": (
        behind("* ", "  ", listing("* %(t)s")),
        "<ul><li><ul><li>a</li><li>b</li></ul></li></ul>",
    ),
    "a quote": (behind("> ", "> ", listing("x\n\ny\n@table t")), f"<blockquote><p>x</p><p>y</p>{TABLE}</blockquote>"),
    "an item in a quote": (
        behind("> * ", ">   ", listing("%(t)s")),
        "<blockquote><ul><li>a<br>b</li></ul></blockquote>",
    ),
}


@pytest.mark.parametrize("host", [in_python_markdown, in_commonmark])
@pytest.mark.parametrize("name", CASES)
def test_lines_stay_apart_and_in_their_place(wiki, host, name):
    wiki.write({"log": LOG})
    text, expected = CASES[name]
    assert compact(host(text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        listing("There are\n%(count())d of\nthem."),
        listing("* %(t)s has\n  just %(n)s"),
        listing("1. %(t)s"),
        listing(f"| t |\n|---|\n{each('| %(t)s |')}\n| all |"),
        listing(f"t | n\n--|--\n{each('%(t)s | %(n)s')}"),
        "| t |\n|---|\n" + listing("| %(t)s |"),
        "| t |\n|---|\n" + one_line("| %(t)s |"),
        f"| t | n |\n|-|-|\n| {one_line('%(t)s | %(n)s')} |",
        "* first\n" + listing("* %(t)s") + "* last",
        listing(f"```\n{each('%(t)s')}\n```"),
        listing(f"<pre>\n\n{each('%(t)s')}\n</pre>"),
        listing(f"<ul>\n{each('<li>%(t)s')}\n</ul>"),
        listing("    %(t)s"),
        listing("## %(t)s\nIt has\n%(n)s."),
        listing("%(t)s has\n%(n)s.\n"),
        listing("[%(t)s]: x"),
        f"Both {one_line('%(t)s,')} failed",
        "We saw\n" + block("log", RECORDS, "@first 1", output="%(t)s") + "today.",
    ],
)
def test_an_authors_own_layout_is_not_touched(wiki, text):
    wiki.write({"log": LOG})
    filled = websed.process_page(text)
    assert (filled.errors, filled.text) == ([], websed.process_page(text, escape="none").text)


def test_a_table_in_a_cell_keeps_to_it(wiki):
    wiki.write({"log": LOG})
    filled = websed.process_page(f"| {one_line('@table t, n')} | z |")
    assert filled.text == "| t &#124; n<br>a &#124; 1<br>b &#124; 2 | z |"


def test_breaks_keep_the_pages_line_ends(wiki):
    wiki.write({"log": LOG})
    text = listing(f"{each('%(t)s')}\n{each('* %(t)s')}").replace("\n", "\r\n")
    assert websed.process_page(text).text == "a  \r\nb\r\n\r\n* a\r\n* b\r\n"


def test_the_layout_is_the_same_wherever_the_pieces_end():
    lines = ["", "x", "* x", "  * x", "> x", "| x |", "|-|", "```", "    x", "# x", "<div>"]
    chance = random.Random(15)
    for _ in range(300):
        distinct = [chance.choice(["", LINE, TABLE_SEAM]) + chance.choice(lines) + "\n" for _ in range(6)]
        pieces = [line for line in distinct for _ in range(chance.randint(1, 4))]
        assert "".join(with_lines_apart(pieces)) == "".join(with_lines_apart(["".join(pieces)]))


def test_the_lines_as_they_are_seen(wiki, page, trac):
    output = f"Two:\n{each('%(t)s: %(n)s')}\nListed:\n{each('* %(t)s')}\nTable:\n@table t, n\nDone"
    lines = ["Two:", "a: 1", "b: 2", "Listed:", "a", "b", "Table:", "t n", "a 1", "b 2", "Done"]

    def seen(selector):
        return [" ".join(line.split()) for line in page.inner_text(selector).splitlines() if line.strip()]

    wiki.write({"log": LOG, "Page.md": listing(output)})
    page.set_content(in_render(wiki, "Page"))
    assert seen("main") == lines

    in_trac = f"{{{{{{#!WebSed\n!LayoutLog\n{RECORDS}\n---\n{output}\n{{{{{{\n{each('%(t)s')}\n}}}}}}\n}}}}}}\n"
    trac.write({"LayoutLog": LOG, "LayoutPage": in_trac})
    page.goto(f"{trac.url}/wiki/LayoutPage")
    assert seen("#wikipage") == [*lines, "a", "b"]
