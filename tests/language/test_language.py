"""Rules of the language beyond the cases in fixtures/cases."""

import pytest

import websed
from tests.conftest import block, spec

ROWS = "record_line=(?P<t>\\w+) ?(?P<n>\\S+)?"


def output(text, log):
    return websed.compile(text).run_text(log).output.removesuffix("\n")


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("1 + 2 * 3 - -n", "14"), ("n // 2", "3"), ("n % 4", "3"), ("n / 2", "3.5"), ("(1 + 2) * 3", "9"),
        ("1 < n < 9", "true"), ("not n > 9 and n", "7"), ("gone or 'x'", "x"), ("n / 0 or 'none'", "none"),
        ("'a' if n > 9 else 'b' if n > 5 else 'c'", "b"), ("n in (6, 7)", "true"), ("w not in ('a', 'b')", "true"),
        ("'C' in w", "true"), ("w < 'rc10'", "true"), ("n == '7.0'", "false"), ("n == 7.0", "true"),
        ("round(n / 3, 2)", "2.33"), ("abs(-n)", "7"), ("upper(w)", "RC9"), ("len(w)", "3"), ("'(\\')'", "(')"),
        ("w == 'x' and w > 1", "false"), ("12345678901234567890 + n", "12345678901234567897"),
        ("bar(n, 10)", "███████░░░"),
        ("bar(999, 1000)", "█████████░"), ("url('../b c')", "../b c"),
    ],
)  # fmt: skip
def test_expressions(expression, expected):
    assert output(f"n=(\\d)\nw=(RC9)\ngone=(z)\n---\n%({expression})s", "7 RC9\n") == expected


@pytest.mark.parametrize(
    "expression", ["not gone > 0", "(gone == 1) or 'x'", "'a' if gone in ('b',) else 'c'", "n / 0", "gone + 1"]
)
def test_comparing_an_absent_value_makes_the_whole_expression_a_miss(expression):
    with pytest.raises(websed.Miss):
        output(f"n=(\\d)\ngone=(z)\n---\n%({expression})s", "7\n")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1,204", "1204"),
        ("62 %", "62"),
        ("-1.5e3", "-1500"),
        ("\u22125", "-5"),
        (".5", "0.5"),
        ("1\u00a0204", "1204"),
        ("+3", "3"),
    ],
)
def test_numbers(text, value):
    assert output("n=(.+)\n---\n%(n + 0)s", text) == value


@pytest.mark.parametrize("text", ["0,500", "1,20", "1.2.3", "nan", "inf", "1_000", "-", "5 ms", "1-2", "9" * 5000])
def test_what_is_no_number(text):
    with pytest.raises(websed.Miss, match="not a number"):
        output("n=(.+)\n---\n%(n + 0)s", text)


@pytest.mark.parametrize(
    ("text", "length"),
    [("698ms", 0.698), ("1m 3s", 63), ("0:01:39", 99), ("01:02 min", 62), ("01:30 h", 5400), ("1h2m3.5s", 3723.5),
     ("PT1M3S", 63), ("2 minutes, 5 seconds", 125), ("1 day, 0:00:01", 86401), ("12", 12), ("1.5 sec", 1.5)],
)  # fmt: skip
def test_seconds(text, length):
    assert float(output("t=(.+)\n---\n%(seconds(t))s", text)) == length


@pytest.mark.parametrize(
    ("text", "iso"),
    [("1700000000", "2023-11-14T22:13:20Z"), ("1700000000123", "2023-11-14T22:13:20Z"),
     ("2026-12-23 02:00", "2026-12-23T02:00:00"),
     ("2026-01-02T03:04:05.1234567+01:00", "2026-01-02T02:04:05Z"),
     ("Tue, 22 Dec 2026 10:00:00 GMT", "2026-12-22T10:00:00Z"),
     ("Tue Dec 22 10:00:00 PST 2026", "2026-12-22T18:00:00Z"), ("22/Dec/2026:10:00:00 +0200", "2026-12-22T08:00:00Z"),
     ("25/12/2026", "2026-12-25"), ("12/25/2026", "2026-12-25"), ("2026/01/02", "2026-01-02"),
     ("20260102", "2026-01-02"),
     ("Jan 2, 2026 3:04 PM", "2026-01-02T15:04:00"), ("Dec 22 2026 10:00 GMT+0200", "2026-12-22T08:00:00Z"),
     ("02-Jan-2026", "2026-01-02")],
)  # fmt: skip
def test_dates(text, iso):
    assert output("d=(.+)\n---\n%(date(d))s", text) == iso


@pytest.mark.parametrize(
    "text", ["01/02/2026", "01.02.2026", "25/12/26", "Dec 22 10:00:00", "10:00", "Dec 22 2026 10:00 CST", "soon", "7"]
)
def test_a_date_is_never_guessed(text):
    with pytest.raises(websed.Miss, match=r"ambiguous|not a whole date"):
        output("d=(.+)\n---\n%(date(d))s", text)


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("---\n%(t)s %(100 * n / sum(n)).0f", "a 10\nb 30\nc \na 60"),
        ("@where n > mean(n)\n---\n%(t)s", "a"),
        ("---\n%(min(n))s %(max(n))s %(mean(n)).1f %(max(t))s %(spark(n))s", "1 6 3.3 c ▁▄█"),
        ("@group t, share=sum(n) / count()\n@sort -share", "t=a share=3.5\nt=b share=3\nt=c"),
        ("@group total=sum(n)", "total=10"),
        ("@last 2\n@first 1", "t=c"),
        ("@where n > 9", ""),
        ("@hide n\n@unique t", "t=a\nt=b\nt=c"),
        ("---\n%(t)s[%(n)3d]", "a[  1]\nb[  3]\nc[   ]\na[  6]"),
        ("@first 2\n---\n@table n, t", "| n | t |\n|---|---|\n| 1 | a |\n| 3 | b |"),
        ("@let k = 'x-y'\n@unique t\n@pivot t, k, n\n---\n%(t)s%(x-y)s", "a6\nb3\nc"),
    ],
)
def test_steps_and_aggregates(rest, expected):
    assert output(f"{ROWS}\n{rest}", "a 1\nb 3\nc\na 6\n") == expected


def test_a_rounding_error_does_not_lose_one():
    assert output("n=(.+)\n---\n%(n * 100)d", "0.29") == "29"


def test_a_maximum_does_not_quietly_compare_numbers_with_words():
    with pytest.raises(websed.Miss, match="N/A"):
        output(f"{ROWS}\n---\n%(max(n))s", "a 10\nb N/A\n")


def test_context_outlives_a_group_and_a_let_on_it_needs_no_record():
    text = "total=of (\\d+)\n@let half = total / 2\nrecord_line=^F (?P<t>\\w)\n"
    assert output(text + "@group t, n=count()\n---\n%(t)s %(n / total)s", "of 4\nF a\nF a\n") == "a 0.5"
    assert output(text + "---\n%(half)s %(count())d", "of 4\n") == "2 0"


def test_a_check_sees_every_record_and_fails_on_an_absent_value(wiki):
    lines = spec(ROWS, '@check n != 9, "nine"', "@first 1")
    assert wiki.run(*lines, stdin="a 1\nb 2\n").out == "t=a n=1\n"
    assert "nine" in wiki.run(*lines, stdin="a 1\n" * 300_000 + "b 9\n", status=1).err
    assert "nine" in wiki.run(*lines, stdin="a 1\nb\n", status=1).err


def test_an_early_stop_still_reads_every_document(wiki):
    wiki.write({"a.log": "x 1\n", "b.log": "\n"})
    assert "b.log" in wiki.run(*spec(ROWS, "@first 1"), "*.log", status=1).err


def test_context_that_differs_between_documents_is_not_guessed(wiki):
    wiki.write({"a.log": "b 1\nF\n", "b.log": "b 2\nF\n"})
    assert "differs" in wiki.run(*spec(r"b=b (\d)", "record_line=F"), "-t", "%(b)s %(count())d", "*.log", status=1).err


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("log\nn=(a)\n@wher n", 3, "did you mean 'where'"),
        ("log\nn=(a)\n%(n)s", 3, "---"),
        ("log\nn=(a)\nn.pick=lats", 3, "did you mean 'last'"),
        ("log\nn=(a)\nm.default=0", 3, "no field 'm'"),
        ("log\n_n=(a)", 2, "starts with _"),
        ("log\na=(a)\nrecord_line=b\nc=(c)\nc.precursor=a", 4, "same side"),
        ("log\nrecord_line=(?P<a>.)\n@where a = 1", 3, "=="),
        ("log\nrecord_line=(?P<a>.)\n@where a == \u201cx\u201d", 3, "straight quotes"),
        ("log\nrecord_line=(?P<a>.)(?P<b>.)\n@group a, c=b", 3, "first(b)"),
        ("log\nrecord_line=(?P<a>.)\n---\n@each\nx", 4, "@end"),
        ("log\nrecord_line=(?P<a>.)\n---\n%(old(a))s", 4, "@compare"),
        ("log\nn=(a)\n---\n%(count())d", 4, "pick=count"),
        ("log\nn=(a)\n---\n%(n) days", 4, "no conversion"),
        ("log\n@sub /a/\\2/\nn=(a)", 2, "replacement"),
        ("log\n@encoding rot13\nn=(a)", 2, "no encoding"),
        ("log\n@view junit\n---\n%(count(status == 'fail'))d", 4, "passed, failed, error, skipped"),
        ("*.log\nrecord_line=(?P<a>.)\n@compare a\n@where _change in ('new', 'fixed')", 4, "never 'fixed'"),
        ("log\n@view json\nn=(a)", 3, ".in"),
        ("log\n@select a[\nn=(a)", 2, "selector"),
        ("log\n@view json a[", 2, "JMESPath"),
        ("http://me:pa/ss@host/\nn=(a)", 1, "name:password@http"),
    ],
)
def test_a_mistake_gives_its_line_and_its_mend(text, line, words):
    with pytest.raises(websed.WrongBlock) as raised:
        websed.compile(text)
    assert (raised.value.line, words in str(raised.value)) == (line, True), str(raised.value)


@pytest.mark.parametrize(
    ("page", "filled"),
    [
        ("{{{\n{{{#!WebSed log (x) }}}\n}}}\n{{{#!WebSed log (5) }}}", "{{{\n{{{#!WebSed log (x) }}}\n}}}\n5"),
        (
            "~~~~\n~~~\n<<<#!WebSed log (x) >>>\n~~~~\n<<<#!WebSed log (5) >>>",
            "~~~~\n~~~\n<<<#!WebSed log (x) >>>\n~~~~\n5",
        ),
        ("a ` b\n<<<#!WebSed log\n(5)\n---\n`%(_1)s`\n>>>\n", "a ` b\n`5`\n"),
        ("{{{#!WebSed\nlog\n(5)\n---\n{{{\n%(_1)s\n}}}\n}}}\nend", "{{{\n5\n}}}\nend"),
        ("| {{{#!WebSed log \\d{1}}}} | <<<#!WebSed log (?<n>5) --- <b>%(n)s</b>>>> |", "| 5 | <b>5</b> |"),
        ("{{{#!WebSedative x }}}", "{{{#!WebSedative x }}}"),
    ],
)
def test_finding_blocks(wiki, page, filled):
    wiki.write({"log": "5\n"})
    assert websed.process_page(page).text == filled


def test_use_takes_a_block_of_a_page(wiki):
    named = block("other.log", r"n=ran (\d+)", output="ran %(n)s").replace("WebSed", "WebSed:count")
    wiki.write({"Lib.md": named, "Loop.md": block("-", "@use Loop"), "log": "ran 5\n"})
    assert wiki.run(*spec("@use Lib:count"), "log").out == "ran 5\n"
    assert wiki.run(*spec("@use Lib"), "-t", "%(n * 2)d", "log").out == "10\n"
    assert "did you mean 'count'" in wiki.run(*spec("@use Lib:cont"), "log", status=2).err
    assert "itself" in wiki.run(*spec("@use Loop"), "log", status=2).err


def test_follow_keeps_earlier_fields_and_stays_in_the_wiki(wiki):
    follow = block(
        "runs/list",
        r"record_line=(?P<name>\w+) (?P<link>\S+)",
        "@follow link",
        r"n=ran (\d)",
        output="%(name)s %(n)s %(_path)s",
    )
    wiki.write(
        {
            "runs/list": "a one%20b.log\nb ../two.log\n",
            "runs/one b.log": "ran 1\n",
            "two.log": "ran 2\n",
            "../out": "ran 3\n",
        }
    )
    assert wiki.run(stdin=follow).out == "a 1 runs/one b.log  \nb 2 two.log\n"
    for link in ("../../out", f"file://{wiki.path.parent}/out", "*.log"):
        wiki.write({"runs/list": f"a {link}\n"})
        wiki.run(stdin=follow, status=3)


def test_the_columns_of_a_view_outlast_a_follow(wiki):
    wiki.write({"runs.csv": "Board,Log\narm,a.log\n", "a.log": "FAIL x\n"})
    lines = spec("@view csv", "@follow log", r"record_line=FAIL (?P<test>\w)")
    assert wiki.run(*lines, "runs.csv").out == "_path=a.log board=arm log=a.log test=x\n"


def test_every_document_has_its_group_after_an_earlier_group_too(wiki):
    wiki.write({"a.log": "F x\nF x\ndone\n", "b.log": "done\n"})
    lines = spec("@require done", r"record_line=F (?P<t>\w)", "@group _path, t", "@group _path, n=count()")
    assert wiki.run(*lines, "*.log").out == "_path=a.log n=1\n_path=b.log n=0\n"
