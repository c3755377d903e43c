"""Each limit refuses with its own name, and the defaults stop the known attacks within 1 GB."""

import gzip
import resource
import time

import pytest

import websed
from tests.conftest import block, spec
from tests.support.servers import redirect
from websed.limits import Limits

ROWS = "record_line=(?P<n>.+)"


def one_gigabyte():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))


@pytest.mark.parametrize(
    ("setting", "value", "page", "status"),
    [
        ("block_bytes", 20, block("log", "n=(" + "a" * 20 + ")"), 2),
        ("blocks", 1, block("log", "n=(1)") * 2, 3),
        ("pattern_size", 100, block("log", "n=(a{200})"), 2),
        ("pattern_size", 100, block("log", "n=(a{80})", "m=(b{80})"), 2),
        ("pattern_seconds", 0.05, block("runaway", "n=^(a|a)+$"), 3),
        ("pattern_seconds", 0.05, block("runaway", "record_line=a", "n=^(a|a)+$"), 3),
        ("pattern_seconds", 0.05, block("runaway", "@sub /^(a|a)+$//", "n=(a)"), 3),
        ("block_seconds", 0.05, block("runaway", "record_line=^(a|a)+$"), 3),
        ("page_seconds", 0.05, block("runaway", "@require ^(a|a)+$"), 3),
        ("expression_depth", 100, block("log", "n=(1)", output="%(" + "(" * 5000 + "n" + ")" * 5000 + ")s"), 2),
        ("expression_depth", 100, block("log", "n=(1)", output="%(" + "n*" * 5000 + "n)s"), 2),
        ("steps", 100, block("log", ROWS, *["@first 1"] * 3000), 2),
        ("columns", 2000, block("wide", "@view csv"), 3),
        ("records", 200, block("log", ROWS, *(f"@let a{n} = n" for n in range(30)), "@sort n"), 3),
        ("field_width", 10_000, block("log", "n=(1)", output="%(n)999999999s"), 2),
        ("field_width", 10_000, block("log", "n=(1)", output="%(n).999999999f"), 2),
        ("number_digits", 100, block("log", "n=(2)", *["@let n = n * n"] * 40, output="%(n)s"), 3),
        ("document_bytes", 100, block("log", ROWS), 3),
        ("held_bytes", 30, block("runaway", "n=(b)"), 3),
        ("held_bytes", 100, block("log", "n=(1)", "n.end_pattern=never"), 3),
        ("held_bytes", 100, block("log", "@sub /(?s)a/b/", "n=(1)"), 3),
        ("held_bytes", 10_000, block("log", *[r"@sub /.+/\g<0>\g<0>/"] * 40, "n=(1)"), 3),
        ("held_bytes", 500, block("runaway", "n=(?=(.+))", "n.pick=all"), 3),
        ("documents", 1, block("log", "@source log", "n=(1)"), 3),
        ("records", 50, block("log", ROWS, "@sort n"), 3),
        ("records", 50, block("log", ROWS, "@group n"), 3),
        ("records", 50, block("log", "n=(.+)", "n.pick=all"), 3),
        ("columns", 50, block("log", ROWS, "@pivot _path, n, n"), 3),
        ("output_bytes", 100, block("log", ROWS), 3),
        ("markup_depth", 5000, block("deep.html", "@view text", "n=(.)"), 3),
        ("page_depth", 1, block("A", "n=(.)"), 3),
    ],
    ids=lambda value: value if isinstance(value, str) and value in Limits._fields else "",
)
def test_a_limit_refuses_by_name(wiki, setting, value, page, status):
    wiki.write(
        {"log": "".join(f"{n}\n" for n in range(100)), "runaway": "a" * 60 + "b\n", "deep.html": "<div>" * 100_000}
    )
    wiki.write({"A.md": block("B", "n=(.)"), "B.md": "b", "wide": "a,b\n" * 99 + "," * 9999})
    filled = websed.process_page(page, settings=websed.Settings(limits=Limits(**{setting: value})))
    assert (filled.status, f"limits.{setting} " in filled.text) == (status, True), filled.text


@pytest.mark.parametrize(
    ("html", "status"),
    [
        ("<section/>" * 150_000, 3),
        ("<svg/><svg></svg>" + "<DIV class='a' /><b>x</b><p>y</p>" * 6000, 3),
        ("<br/><a name='a'/><p/>" * 6000, 0),
        ("<svg>" + "<path d='M0'/>" * 6000 + "</svg>", 0),
        ("<div><span/></div>" * 6000, 0),
        ("<table>" + "<tr><td><span/>" * 6000 + "</table>", 0),
    ],
    ids=["sections", "among other tags", "void", "SVG", "closed by a parent", "closed by the next cell"],
)
def test_tags_that_only_seem_closed_count_as_depth(wiki, html, status):
    wiki.write({"a.html": "<p>ran 6</p>" + html})
    filled = websed.process_page(block("a.html", "@view text", "n=ran (6)", "n.pick=last"))
    assert (filled.status, "limits.markup_depth" in filled.text) == (status, status == 3)


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\n\r\n"], ids=["head", "body"])
def test_time_ends_a_trickling_server(wiki, server, start):
    def trickle(handler):
        handler.wfile.write(start)
        for _ in range(6000):
            handler.wfile.write(b"x")
            time.sleep(0.02)

    server.routes["*"] = trickle
    assert "@timeout is 0.3s" in wiki.run(*spec("n=(y)", "@timeout 300ms"), server.url, status=3).err
    wiki.write({"c.toml": "[limits]\nblock_seconds = 0.3"})
    assert "block_seconds" in wiki.run(*spec("n=(y)", "@timeout 1h"), "--config", "c.toml", server.url, status=3).err


def test_redirects_end(wiki, server):
    server.routes["*"] = redirect("/again")
    assert "limits.redirects" in wiki.run("-e", "n=(y)", server.url, status=3).err


def test_a_gzip_bomb(wiki):
    wiki.write(
        {
            "bomb.gz": gzip.compress(b"x" * 10_000_000) * 1000,
            "lines.gz": gzip.compress(b"a line\n" * 1_000_000) * 2000,
        }
    )
    wiki.write({"Page.md": block("lines.gz", "n=(y)")})
    assert "limits.held_bytes" in wiki.run("-e", "n=(y)", "bomb.gz", status=3, preexec_fn=one_gigabyte).err
    assert "limits.document_bytes" in wiki.run("render", "Page.md", status=3, preexec_fn=one_gigabyte).err


@pytest.mark.parametrize(
    ("piece", "lines", "setting"), [(b"x", ["n=(y)"], "held_bytes"), (b"line\n", [ROWS, "@sort n"], "records")]
)
def test_an_endless_body(wiki, server, piece, lines, setting):
    def endless(handler):
        handler.head()
        for _ in range(10_000):
            handler.wfile.write(piece * 100_000)

    server.routes["*"] = endless
    assert f"limits.{setting}" in wiki.run(*spec(*lines), server.url, status=3, preexec_fn=one_gigabyte).err


def test_a_runaway_pattern_on_the_command_line(wiki):
    assert (
        "limits.pattern_seconds"
        in wiki.run("-e", "^(a|a)+$", stdin="a" * 60 + "b\n", status=3, preexec_fn=one_gigabyte).err
    )


def test_a_pattern_that_is_huge_when_compiled(wiki):
    assert "limits.pattern_size" in wiki.run("-e", "(?:(?:a{200}){200}){100}", status=2, preexec_fn=one_gigabyte).err


def test_a_page_of_one_100_mb_line_is_fine(wiki):
    wiki.write({"page.html": b"<td>\xc3\xa9x</td>" * 8_400_000 + b"<b>42</b>"})
    assert wiki.run("-e", r"n=<b>(\d+)", "page.html", preexec_fn=one_gigabyte).out == "n=42\n"


def test_a_page_of_many_fetches_runs_under_the_memory_cap(wiki, server):
    server.routes["*"] = lambda handler: (time.sleep(0.05), handler.reply("ran 5\n"))
    page = "".join(block(f"{server.url}/{number}", r"n=ran (\d)") for number in range(100))
    assert wiki.run(stdin=page, preexec_fn=one_gigabyte).out == "n=5\n" * 100


@pytest.mark.parametrize(
    ("document", "lines", "output"),
    [
        ("5", ["n=(5)", *["@let n = (n, n, n, n)"] * 30], "%(n)s"),
        ('{"a": 1e999}', ["@view json"], "%(round(a))s %(spark(a))s"),
        ('{"a": ' + "9" * 4000 + "}", ["@view json"], "%(mean(a))s"),
    ],
    ids=["lists", "infinity", "digits"],
)
def test_values_that_would_explode_are_bad_values(wiki, document, lines, output):
    wiki.write({"log": document})
    assert websed.process_page(block("log", *lines, output=output)).status == 1


def test_one_long_value_in_every_record_is_not_copied_for_each(wiki):
    page = block("log", "c=^(x.*)", "record_line=^r", "@let a = upper(c)", "@sort a", output="N%(count(c != a))d")
    wiki.write({"log": "x" * 1_000_000 + "\n" + "r\n" * 5000, "Page.md": page})
    assert "N5000" in wiki.run("render", "Page.md", preexec_fn=one_gigabyte).out
