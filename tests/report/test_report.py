"""`@use report`, and the pages of blocks that it is one of."""

import os
import time

import pytest

import websed
from tests.conftest import FIXTURES

GREEN = "1..1\nok 1 a\n"
RED = "1..1\nnot ok 1 a\n# it broke\n"
SECTIONS = ["verdict", "changes", "failures", "platforms", "trend", "flaky", "slow", "grid"]


def report(*lines, use="report", **options):
    return websed.compile("\n".join([*lines, f"@use {use}"]), **options).run().output


def test_the_whole_is_its_blocks_in_turn():
    lines = ["lab/{run}/{board}.log", "@expect board = arm64, x86", "@fresh never", "@lookup test, KnownIssues"]
    parts = [report(*lines, use=f"report:{name}", root=FIXTURES / "wiki").strip() for name in SECTIONS]
    whole = report(*lines, root=FIXTURES / "wiki")
    assert whole == "\n\n".join(filter(None, parts)) + "\n"
    assert ("· since run 8" in whole, "| BUG-212, power team |" in whole) == (True, True)


@pytest.mark.parametrize(
    ("log", "first_line"),
    [
        (GREEN, "✓ Passed: 1 test passed in run 2"),
        (RED, "✗ Failed: 1 of 1 test failed in run 2"),
        ("1..2\nok 1 a\n", "⚠ Broken: The result of run 2 is not known"),
        ("", "⚠ Broken: The result of run 2 is not known"),
    ],
)
@pytest.mark.parametrize("use", ["report", "report-summary", "report-terminal"])
def test_the_verdict_comes_first(wiki, log, first_line, use):
    wiki.write({"1.log": GREEN, "2.log": log})
    assert report("{run}.log", use=use).startswith(first_line)


@pytest.mark.parametrize("part", SECTIONS)
@pytest.mark.parametrize("escape", ["none", "markdown", "html"])
def test_no_part_hides_a_broken_or_stale_run(wiki, part, escape):
    wiki.write({"cut.log": "1..3\nok 1 a\n", "old.log": GREEN, "whole.log": GREEN})
    os.utime(wiki / "old.log", (time.time() - 200_000,) * 2)
    block = websed.compile(f"@fresh 26h\n@use report:{part}")
    cut, old, whole = (block.run(f"{name}.log", escape=escape).output for name in ("cut", "old", "whole"))
    assert ("The plan is for 3 tests" in cut, "2 days 7 h old" in old, "⚠ " in whole) == (True, True, False)


def test_a_whole_report_says_once_that_it_is_stale(wiki):
    wiki.write({"1.log": GREEN})
    os.utime(wiki / "1.log", (time.time() - 200_000,) * 2)
    whole = report("{run}.log", "@fresh 26h")
    assert ("Stale: Nothing failed in run 1" in whole, "## All tests" in whole, whole.count("h old")) == (True, True, 1)


def test_a_missing_boards_failure_is_not_listed_as_todays(wiki):
    wiki.write({"1/arm.log": RED, "1/x86.log": GREEN, "2/x86.log": GREEN})
    assert "it broke" not in report("{run}/{board}.log") + report("{run}/{board}.log", use="report-terminal")


@pytest.mark.parametrize(
    ("newest", "since"), [(2, "since run 3 or earlier\n"), (3, "since run 2 or earlier\n"), (4, "since run 2\n")]
)
def test_a_streak_may_be_older_than_the_runs_shown(wiki, newest, since):
    wiki.write({"1.log": GREEN, "2.log": RED, "3.log": RED, "4.log": RED})
    assert since in report("{run}.log", f"@newest {newest}", use="report:failures")


def test_a_flaky_failure_is_marked_and_stands_below_a_regression(wiki):
    for run, first in enumerate(["ok", "not ok", "ok", "not ok", "ok", "not ok"], 1):
        wiki.write({f"{run}.log": f"1..2\n{first} 1 a\n{'not ok' if run == 6 else 'ok'} 2 b\n"})
    lines = [line for line in report("{run}.log", use="report-terminal").splitlines() if line.startswith("✗ regressed")]
    assert lines == ["✗ regressed b", "✗ regressed a, flaky"]
    parts = [report("{run}.log", use=f"report:{name}") for name in ("changes", "failures", "grid")]
    assert [part.count("flaky") for part in parts] == [1, 1, 1]


def test_the_steps_and_the_output_below_a_part_apply_to_its_records(wiki):
    wiki.write({"a.log": "1..3\nnot ok 1 a\nnot ok 2 b\nok 3 c\n", "Known.csv": "test,bug\nb,B-7\n"})
    below = websed.compile('a.log\n@use report:failures\n@lookup test, Known.csv\n@where test == "b"').run().output
    assert ("| b | B-7 |" in below, "| a |" in below) == (True, False)
    assert websed.compile("a.log\n@use report:failures\n---\n%(test)s").run().output == "a\nb\n"


def test_the_files_that_were_passed_over_are_listed(wiki):
    wiki.write({"out/a.log": GREEN, "out/notes.txt": "hello\n"})
    assert all("out/notes.txt" in report("out/", use=use) for use in ("report", "report-terminal"))


def test_a_copy_of_the_page_of_version_0_2_still_works(wiki):
    page = (FIXTURES / "report/0.2.0.md").read_text().replace("## Failures", "## Ours")
    wiki.write({"report.md": page, "1.log": GREEN, "2.log": RED})
    assert "## Ours\n\n### it broke" in report("{run}.log")
    for format in ("md", "html"):
        out = wiki.run("report", "--run", "7", "--keep", "h.db", "--format", format, stdin=RED, status=4).out
        assert ("Ours" in out, "1 of 1 test failed in run 7" in out) == (True, True)


def test_a_green_single_run_has_only_a_verdict_and_its_tests(wiki):
    wiki.write({"a.log": GREEN})
    assert [line for line in report("a.log").splitlines() if line.startswith("#")] == ["## All tests"]


def test_a_missing_boards_last_pass_is_not_shown_as_todays(wiki):
    wiki.write(dict.fromkeys(["1/arm.log", "1/x86.log", "2/x86.log"], GREEN))
    rows = [line for line in report("{run}/{board}.log", use="report:grid").splitlines() if " a on " in line]
    assert ["passed" in row for row in rows] == [False, True]


def test_with_no_run_the_default_of_thirty_drops_no_file_and_it_says_how_to_name_runs(wiki):
    wiki.write({f"{number}.log": GREEN if number else RED for number in range(40)})
    text = report("*.log")
    assert (text.startswith("✗ Failed: 1 of 40"), "put `{run}` in the source" in text) == (True, True)


def test_a_labs_own_patterns_may_stand_above_or_below_it(wiki):
    wiki.write({"1.log": "boot PASS\n", "2.log": "boot FAIL\n"})
    pattern = r"record_line=(?P<test>\w+) (?P<status>\w+)"
    above = report("{run}.log", pattern)
    assert ("regressed | boot" in above, websed.compile(f"{{run}}.log\n@use report\n{pattern}").run().output) == (
        True,
        above,
    )


def test_coverage_among_the_results_is_charted_and_breaks_nothing(wiki):
    for run, hits in ((1, 0), (2, 1)):
        wiki.write({f"{run}/a.log": GREEN, f"{run}/lcov.info": f"SF:a.c\nDA:1,1\nDA:2,{hits}\nDA:3,0\nend_of_record\n"})
    text = report("{run}/*")
    assert (text[:8], "They cover 66.7% of the lines" in text, "### Coverage" in text) == ("✓ Passed", True, True)


def test_a_test_that_has_become_slower(wiki):
    for run, seconds in enumerate([4, 4, 40, 40, 40, 40], 1):
        wiki.write({f"{run}.xml": f'<testsuite><testcase classname="A" name="b" time="{seconds}"/></testsuite>'})
    assert "| A.b | 40 s | 4 s | run 3 |" in report("{run}.xml", use="report:slow")


def test_standard_input_and_a_given_text(wiki):
    assert "it broke" in wiki.run("-e", "@use report", stdin=RED).out
    assert "it broke" in websed.compile("@use report").run_text(RED).output


def test_blocks_that_read_alike_read_once_and_others_do_not_share(wiki, server):
    server.routes["/a.log"] = lambda handler: handler.reply("1..2\nok 1 a\nnot ok 2 b\n")
    starts = ["", "", '@where test == "a"\n']
    page = "".join(
        f"<<<#!WebSed\n{server.url}/a.log\n@view tests\n{start}@runs\n---\n%(verdict)s\n>>>\n" for start in starts
    )
    assert wiki.run(stdin=page).out == "failed\nfailed\npassed\n"
    wiki.write({"websed.toml": "[limits]\ndocuments = 1\n", "a.log": RED})
    assert "it broke" in wiki.run("--config", "websed.toml", "-e", "@use report", "a.log").out


def test_a_wikis_own_report_wins_but_not_a_page_that_only_uses_it(wiki):
    wiki.write({"a.log": GREEN, "report.md": "{{{#!WebSed a.log @use report }}}\n"})
    assert "Passed" in wiki.run("render", "report.md").out
    wiki.write({"report.md": wiki.run("use", "report").out.replace("## All tests", "## Ours")})
    assert "## Ours" in report("a.log")


def test_a_page_of_blocks_stands_or_falls_together(wiki):
    blocks = "<<<#!WebSed:one\na=a(\\d)\n---\nA %(a)s\n>>>\n<<<#!WebSed:two\nb=b(\\d)\n---\nB %(b)s\n>>>\n"
    wiki.write({"Parts.md": blocks, "both.log": "a1\nb2\n", "one.log": "a1\n"})
    assert report("both.log", use="Parts") == "A 1\n\nB 2\n"
    assert wiki.run("-e", "@use Parts", "one.log", status=1).out == ""
    assert "write @use Parts:NAME" in wiki.run("-e", "@use Parts", "-t", "x", "both.log", status=2).err


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (
            "record_line=(a)\nrecord_line=(b)",
            "line 5: there is already a record_line, on Parts.md, line 4",
        ),
        ("record_line=(a)\n---\n@each\n@table\n@end", "close the @each of Parts.md, line 6 with @end"),
    ],
)
def test_a_second_line_in_a_message_is_placed_in_its_own_page_too(wiki, lines, message):
    wiki.write({"Parts.md": f"Our blocks.\n\n<<<#!WebSed\n{lines}\n>>>\n"})
    with pytest.raises(websed.WrongBlock, match=message):
        report("a.log", use="Parts")


def test_format_and_shorten():
    block = websed.compile('a=(\\S+)\n---\n%(format("{} of {}", a, 2))s %(shorten(a, 4))s %(shorten(a, 99))s')
    assert block.run_text("{}cdefgh\n").output == "{}cdefgh of 2 {}…gh {}cdefgh\n"
    with pytest.raises(websed.Miss, match="one for each"):
        websed.compile('a=(\\S+)\n---\n%(format("{} {}", a))s').run_text("x\n")


def test_a_stale_run_is_bad_news_and_no_error_in_every_format(wiki):
    wiki.write({"a.log": GREEN})
    os.utime(wiki / "a.log", (time.time() - 200_000,) * 2)
    files = [argument for ending in ("html", "md", "svg", "xml", "json") for argument in ("-o", f"out.{ending}")]
    assert wiki.run("report", "a.log", "--fresh", "26h", *files, status=4).err == ""
    assert '"stale"' in (wiki / "out.json").read_text()


def test_a_line_fits_a_cell_and_hides_no_broken_or_stale_run(wiki):
    wiki.write({"1/a.log": GREEN, "1/b.log": GREEN, "2/a.log": RED, "2/b.log": "", "old.log": GREEN})
    os.utime(wiki / "old.log", (time.time() - 200_000,) * 2)
    assert report("{run}/{board}.log", use="report:line") == "✗ failed ⚠ broken ✓✗\n"
    assert report("old.log", "@fresh 26h", use="report:line") == "⚠ stale ⚠\n"
    wiki.write({"P.md": "| a | b |\n|---|---|\n| x | {{{#!WebSed {run}/a.log @use report:line }}} |\n"})
    assert '<td><span class="websed-mark websed-bad">✗ failed</span> <span' in wiki.run("render", "P.md").out


def test_an_earlier_runs_news_is_what_its_own_report_says():
    whole = websed.read_report("lab/{run}/{board}.log", root=FIXTURES / "wiki")

    def news(report):
        causes = [(each.state, each.since.name, [test.title for test in each.tests]) for each in report.causes]
        return causes, [(test.title, test.change) for test in report.tests if test.change]

    for index, run in enumerate(whole.runs):
        assert news(whole.news_as_of(index)) == news(whole.as_of(run.name))
