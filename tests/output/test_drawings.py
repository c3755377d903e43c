"""Drawings as text, as Markdown and as HTML. tests/test_drawings_in_browser.py has what needs a browser."""

import json
import os
import pty

import pytest
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from tests.conftest import block, spec
from tests.support.hosts import in_markdown, in_mkdocs, in_render, in_serve
from websed.output.escaping import escaper_for
from websed.output.escaping.assets import with_styled_tables
from websed.records.drawings import short_number, strips
from websed.records.values import RunResult

HOSTILE = "</pre></details><img src=x onerror=alert(1)> | *a* `b` [c](javascript:d) \"e\" 'f' &lt;\n\n# g"


def drawn(wiki, records, output, escape="none", status=0, lines=()):
    wiki.write({"a.json": json.dumps(records)})
    done = wiki.run(*spec("@view json", *lines), "-t", output, "--escape", escape, "a.json", status=status)
    return done.err if status else done.out


def test_only_a_known_word_gets_a_mark(wiki):
    records = [{"s": word} for word in ("passed", "FAIL", "not ok", "stale", "passed?", None)]
    assert drawn(wiki, records, "%(mark(s))s") == "✓ passed\n✗ FAIL\n✗ not ok\n⚠ stale\npassed?\n\n"
    assert drawn(wiki, [{"s": "<passed>"}], "%(mark(s))s", "html") == "&lt;passed&gt;\n"


def test_a_banner_with_an_unknown_verdict_is_not_green(wiki):
    html = LexborHTMLParser(drawn(wiki, [{"v": "fine"}], "%(banner(v, 'x'))s", "html"))
    assert html.css_first(".websed-banner").attributes["class"] == "websed-banner websed-none"


@pytest.mark.parametrize(
    ("call", "message"),
    [("banner(v, v, 'soon')", "not a whole date"), ("banner(v, v, '2026-01-01', 'long')", "cannot stay fresh")],
)
def test_a_banner_that_could_not_go_stale_is_refused(wiki, call, message):
    assert message in drawn(wiki, [{"v": "passed"}], f"%({call})s", status=1)


def test_plain_text(wiki):
    record = {"r": ["passed", "none", "failed", "odd"], "t": "a\n  b"}
    output = "%(strip(r))s %(link('log', 'https://ci.example/'))s %(fold('bare', ''))s %(fold('why', t))s"
    assert drawn(wiki, [record], output) == "✓–✗? log bare why\n    a\n      b\n"


def test_a_chart_shows_one_failure_among_thousands(wiki):
    records = [{"run": "a", "passed": 2499, "failed": 1}, {"run": "b"}, {"run": "c", "passed": 2500, "failed": 0}]
    html = LexborHTMLParser(drawn(wiki, records, "%(chart(run, passed, failed))s", "html"))
    assert [float(bar.attributes["height"]) for bar in html.css("rect.websed-bad")] == [4]
    tooltips = [title.text() for title in html.css("svg title")]
    assert tooltips == ["a: passed 2,499, failed 1", "b: no value", "c: passed 2,500, failed 0"]
    assert drawn(wiki, records, "%(chart(run, passed, failed))s") == "▁·█ passed 2,500\n█·▁ failed 0\n"
    assert "write chart(label" in drawn(wiki, records, "%(chart(run))s", status=2)


@pytest.mark.parametrize("values", [[0], [5, 5], [-3, -3], [-1, 0.001], [1e-320, 2e-320], [1e150, 1], [0.1 + 0.2, 0.3]])
def test_a_chart_has_an_axis_for_any_numbers(wiki, values):
    html = LexborHTMLParser(drawn(wiki, [{"n": value} for value in values], "%(chart('a', n))s", "html"))
    assert 2 <= len(html.css(".websed-rule")) <= 7
    assert [22 <= float(dot.attributes["cy"]) <= 182 for dot in html.css("circle")] == [True] * len(values)


def test_numbers_are_short_but_never_rounded_to_whole():
    numbers = [88.4615384615, 2500.0, 99.999, 0.0012345, 0.99999]
    assert list(map(short_number, numbers)) == ["88.46", "2,500", "99.999", "0.00123", "0.99999"]


@pytest.mark.parametrize("output", ["%(fold(v, v))s", "| a |\n|---|\n| %(fold(v, v))s |"])
def test_a_fold_in_markdown_keeps_its_text(wiki, output):
    markdown = drawn(wiki, [{"v": HOSTILE}], output, "markdown")
    html = LexborHTMLParser(MarkdownIt().enable("table").render(markdown))
    assert [node.text() for node in html.css("details > *")] == [HOSTILE, HOSTILE]
    assert not html.css("img, a, em, code, h1, style, script")


def test_in_a_fence_or_a_tag_a_drawing_is_its_text(wiki):
    output = '```\n%(mark(v))s\n```\n<a title="%(fold(v, v))s">'
    expected = '```\n✓ ok\n```\n<a title="ok&#10;    ok">\n'
    assert drawn(wiki, [{"v": "ok"}], output, "markdown") == expected


def test_a_strip_names_its_runs_once_and_links_only_to_the_web():
    results = [RunResult.of("passed", "one", "https://ci.example/1"), RunResult.of("failed", "two", "logs/2.log")]
    column = strips([results, list(results), [results[0], RunResult.of("passed", "two", "logs/2.log")]])
    assert column[0] is column[1]
    escaper = escaper_for("html")
    html = LexborHTMLParser("".join(escaper.finished(escaper.values(column))))
    [legend] = html.css("template")
    assert json.loads(legend.attributes["data-list"]) == [["one", "https://ci.example/1"], ["two", None]]


def test_a_grid_of_5000_tests_by_30_runs_is_small(wiki):
    results = ["passed"] * 20 + ["none"] + ["passed"] * 9
    records = [{"t": f"tests/test_module.py::test_case_{n}", "r": results} for n in range(5000)]
    lines = ["@let s = mark('passed')", "@let runs = strip(r)"]
    assert len(drawn(wiki, records, "@table t, s, runs", "html", lines=lines).encode()) < 1_400_000


@pytest.mark.parametrize("host", [in_markdown, in_mkdocs, in_render, in_serve])
def test_a_page_gets_the_style_and_script_once_and_only_if_it_needs_them(wiki, host):
    marked = block("log", "s=(ok)", output="## %(mark(s))s")
    wiki.write({"log": "ok", "Drawn.md": marked + marked, "Plain.md": block("log", "s=(ok)", output="%(s)s")})
    html = host(wiki, "Drawn")
    style, script = ("websed.css", "websed.js") if host is in_mkdocs else (".websed-mark {", "class LongTable")
    assert (html.count(style), html.count(script)) == (1, 1)
    assert style not in host(wiki, "Plain")


def test_what_only_looks_like_a_table_stays_in_its_attribute():
    html = with_styled_tables('<a title="<table> <img src=x>">a</a>', short_too=True)
    assert not LexborHTMLParser(html).css("img")


@pytest.mark.parametrize(("no_colour", "mark"), [("", "\x1b[1;31m✗ failed\x1b[0m"), ("1", "✗ failed")])
def test_a_terminal_gets_colour_but_not_from_a_value(wiki, monkeypatch, no_colour, mark):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_colour)
    wiki.write({"a.json": json.dumps([{"s": "failed", "v": "\x1b[32m"}])})
    screen, terminal = pty.openpty()
    with wiki.start(*spec("@view json"), "-t", "%(mark(s))s %(v)s", "a.json", stdout=terminal) as process:
        process.wait()
    assert os.read(screen, 1000).decode() == f"{mark} \ufffd[32m\r\n"
    os.close(screen)
    os.close(terminal)
