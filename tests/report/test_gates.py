"""--against, --accept, --known and --format github. Above all, what an accepted failure could hide."""

import json
import os
import subprocess
import sys
import time
import unicodedata
from xml.etree import ElementTree

import pytest

import websed
from websed.report.parts import notes_of
from websed.report.writers import WRITERS

ANY = "test,issue\n*,BUG-1\n"
ONE_FAILED = "FAILED t.py::a - assert 0\n1 failed, 9 passed in 0.1s\n"


def tap(results):
    """From a letter for each test, t1 onwards: `.` passes and `F` fails."""
    lines = (f"{'ok' if letter == '.' else 'not ok'} {at} t{at}\n" for at, letter in enumerate(results, 1))
    return f"1..{len(results)}\n" + "".join(lines)


def pytest_log(results):
    """The same, as `pytest -v` writes it. A `-` is a test that is not there."""
    ran = {f"t{at}": letter for at, letter in enumerate(results, 1) if letter != "-"}
    lines = [f"t.py::{name} {'PASSED' if letter == '.' else 'FAILED'}" for name, letter in ran.items()]
    reports = [f"___ {name} ___\nE   assert 0" for name, letter in ran.items() if letter == "F"]
    summary = f"=== {len(reports)} failed, {len(ran) - len(reports)} passed in 0.1s ==="
    return "\n".join(["=== test session starts ===", *lines, "=== FAILURES ===", *reports, summary, ""])


def junit(**messages):
    failure = '<failure message="{}"/>'.format
    cases = (f'<testcase name="{name}">{failure(text) if text else ""}</testcase>' for name, text in messages.items())
    return f"<testsuite>{''.join(cases)}</testsuite>"


def old(source="pr.log", against="main.log", **options):
    return websed.read_report(source, against=against, accept="old", **options)


def known(source="pr.log", table="k.csv", **options):
    return websed.read_report(source, known=table, accept="known", **options)


def written(report, format):
    return WRITERS[format].of_report(report)


def assert_withheld(report, words):
    """Each format must be red too, though the failure itself is accepted."""
    assert not report.is_acceptable
    assert words in " ".join(report.summary.problems)
    assert "<error" in written(report, "xml") or "<failure" in written(report, "xml")
    assert written(report, "github").startswith("::error ")
    assert "#cf222e" in written(report, "svg")


# The base


def test_a_newer_base_is_still_the_base(wiki):
    wiki.write({"pr.log": tap("F.F"), "main.log": tap(".FF")})
    os.utime("pr.log", (time.time() - 86400,) * 2)
    out = wiki.run("report", "pr.log", "--against", "main.log", status=4).out.splitlines()
    assert out[1].endswith("this change broke 1 test and mended 1.")
    assert [line.split(",")[0] for line in out if line[:1] in ("✗", "✓")][1:4] == [
        "✗ regressed t1",
        "✗ failing t3",
        "✓ fixed t2",
    ]


def test_a_branchs_own_runs_never_count(wiki):
    wiki.write({"main.log": tap("."), "pr/1.log": tap("F"), "pr/2.log": tap("F")})
    report = old("pr/{run}.log")
    assert ([run.name for run in report.runs], report.is_acceptable) == (["base", "2"], False)


def test_only_the_newest_run_of_the_base_counts(wiki):
    wiki.write({"main/1.log": tap("F."), "main/2.log": "1..2\nok 1 t1 # SKIP\nok 2 t2\n", "pr.log": tap("F.")})
    assert not old(against="main/{run}.log").is_acceptable


def test_runs_of_one_name_stay_apart(wiki):
    wiki.write({"main/1.log": tap("."), "pr/1.log": tap("F")})
    report = old("pr/{run}.log", "main/{run}.log")
    assert [run.name for run in report.runs] == ["base 1", "1"]
    assert report.as_of("base 1").verdict == "passed"


@pytest.mark.parametrize("base", ["ci/2.log", "./ci/../ci/2.log", "ci/{run}.log", "link.log", "ci", "main.db"])
def test_a_base_that_is_the_judged_run(wiki, base):
    wiki.write({"ci/1.log": tap(".."), "ci/2.log": tap("F.")})
    os.symlink("ci/2.log", "link.log")
    if base == "main.db":
        wiki.run("report", "ci/{run}.log", "--keep", base, status=4)
    report = old("ci/2.log", base)
    assert not report.is_acceptable
    assert "holds this very run" in notes_of(report)[0]


def test_every_pipeline_has_the_same_path(wiki):
    wiki.write({"out/a.xml": junit(a="boom", b=""), "out/b.xml": junit(c="")})
    wiki.run("report", "out", "--keep", "main.db", "--run", "1", status=4)
    assert not old("out", "main.db").is_acceptable
    os.utime("out/a.xml", (time.time() + 5,) * 2)
    before = (wiki / "main.db").read_bytes()
    assert old("out", "main.db").is_acceptable
    assert (wiki / "main.db").read_bytes() == before


def test_the_base_is_never_written_to(wiki):
    wiki.write({"pr.log": tap("."), "main.xml": junit(a="")})
    wiki.run("report", "pr.log", "--against", "main.db", "--keep", "./main.db", "--run", "1", status=2)
    wiki.run("report", "pr.log", "--against", "main.xml", "-o", "main.xml", status=2)
    assert sorted(os.listdir()) == ["main.xml", "pr.log"]
    assert (wiki / "main.xml").read_text() == junit(a="")


@pytest.mark.parametrize("base", ["none.db", "none/{run}.log", "empty.db", "folder", "folder/{run}/"])
def test_with_no_base_every_failure_is_new(wiki, base):
    wiki.write({"pr.log": tap("F"), "ok.log": tap("."), "empty.db": ""})
    os.mkdir("folder")
    report = old(against=base)
    assert not report.is_acceptable
    assert notes_of(report)[0].endswith("so every failure is new.")
    assert old("ok.log", base).is_acceptable


def test_a_damaged_base_is_an_error(wiki):
    wiki.write({"pr.log": tap("."), "main.db": b"SQLite format 3\0" + bytes(200)})
    with pytest.raises(websed.SourceError):
        old(against="main.db")


def test_what_the_base_has_is_due(wiki):
    wiki.write({f"main/{name}.log": tap("F.") for name in ("linux", "mac")} | {"pr/linux.log": tap("F.")})
    assert_withheld(old("pr/{os}.log", "main/{os}.log"), "mac: It left no results")
    assert old("pr/{os}.log", "main/{os}.log", lines=["@expect os = linux"]).is_acceptable
    assert old("pr/{os}.log", "main/{os}.log", lines=['@where os == "linux"']).is_acceptable


def test_a_shard_of_the_base_is_due(wiki):
    wiki.write({"main/1.xml": junit(a=""), "main/2.xml": junit(b=""), "pr/1.xml": junit(a="")})
    assert "shard 2" in old("pr/{shard}.xml", "main/{shard}.xml").summary.problems[0]
    wiki.write({"pr/1.xml": junit(a="", b="")})
    assert old("pr/{shard}.xml", "main/{shard}.xml").verdict == "passed"


def test_tests_are_lost_against_the_base_however_often_it_is_pushed(wiki):
    wiki.write({"main.log": tap("." * 100), "pr/1.log": tap("." * 50), "pr/2.log": tap("." * 50)})
    assert old("pr/{run}.log").verdict == "broken"


def test_own_patterns_with_a_history_on_either_side(wiki):
    wiki.write({"main.log": "R a FAIL\nR b PASS\n", "pr.log": "R a FAIL\nR b PASS\n"})
    own = ("-e", r"record_line=^R (?P<test>\w+) (?P<status>\w+)")
    wiki.run("report", "main.log", *own, "--keep", "main.db", "--run", "1", status=4)
    wiki.run("report", "pr.log", *own, "--against", "main.db", "--accept", "old")
    wiki.run("report", "pr.log", *own, "--against", "main.log", "--accept", "old", "--keep", "pr.db", "--run", "7")


def test_a_base_with_lines_of_its_own(wiki):
    wiki.write({"pr.log": tap("F."), "builds.csv": "run,link\n4,logs/a.log\n", "logs/a.log": tap("F.")})
    report = old(against="builds.csv @view csv @follow link")
    assert ([run.name for run in report.runs], report.is_acceptable) == (["4", ""], True)


def test_flaky_on_the_base(wiki):
    nights = ["..", "F.", ".F", "F.", ".F", ".."]
    wiki.write({f"main/{at}.log": tap(each) for at, each in enumerate(nights)} | {"pr.log": tap("F.")})
    report = old(against="main/{run}.log")
    assert not report.is_acceptable
    assert all("flaky on the base (2 of 6 runs)" in written(report, format) for format in ("text", "md", "html"))


def test_a_change_cannot_make_its_own_failure_a_flake(wiki):
    wiki.write({f"main/{at}.log": tap(each) for at, each in enumerate("F.F.")} | {"pr.log": tap("F")})
    assert old(against="main/{run}.log").causes[0].state == "new"


# Accepting


def test_an_old_failure_is_accepted_and_not_green(wiki):
    wiki.write({"pr.log": tap("F.."), "main.log": tap("F.")})
    files = [word for ending in ("xml", "svg", "html", "md", "json") for word in ("-o", f"s.{ending}")]
    assert "::error" not in wiki.run(
        "report", "pr.log", "--against", "main.log", "--accept", "old", *files, "--format", "github"
    ).out  # fmt: skip
    [skipped] = ElementTree.parse("s.xml").findall(".//testcase/*")
    assert (skipped.tag, skipped.get("message")) == ("skipped", "Fails on the base too: Failed")
    badge = (wiki / "s.svg").read_text()
    assert "failed, none new" in badge
    assert "#1a7f37" not in badge
    assert 'websed-banner websed-warn"' in (wiki / "s.html").read_text()
    assert (wiki / "s.md").read_text().startswith("🟠 <b>Failed</b>: 1 of 3 tests failed in this run, none new")
    data = json.loads((wiki / "s.json").read_text())
    assert (data["verdict"], [test["accepted"] for test in data["tests"]]) == ("failed", ["old", None, None])


@pytest.mark.parametrize(("message", "is_old"), [("404 after 31 ms", True), ("500 after 12 ms", False)])
def test_the_message_must_be_the_same(wiki, message, is_old):
    wiki.write({"main.xml": junit(a="404 after 12 ms", b=""), "pr.xml": junit(a=message, b="")})
    report = old("pr.xml", "main.xml")
    assert (report.is_acceptable, report.causes[0].state) == (is_old, "older" if is_old else "new")


def test_a_test_that_ran_twice_is_judged_by_both(wiki):
    wiki.write({"main/a.xml": junit(a="boom"), "pr/a.xml": junit(a="boom"), "pr/b.xml": junit(a="another")})
    assert not old("pr", "main").is_acceptable


def test_old_and_known_together(wiki):
    wiki.write({"main.log": tap("F.."), "pr.log": tap("FF."), "k.csv": "test,issue\nt2,BUG-2\n"})
    report = old(known="k.csv", lines=["@accept known"])
    assert ([*report.acceptance.reasons.values()], report.summary.accepted) == (["old", "known"], "none new")
    assert not old(known="k.csv").is_acceptable


@pytest.mark.parametrize("option", [("--accept", "old"), ("--accept", "known"), ("--accept", "all"), ("--against", "")])
def test_a_wrong_option(wiki, option):
    wiki.write({"pr.log": tap(".")})
    wiki.run("report", "pr.log", *option, status=2)


def test_an_unnamed_failure(wiki):
    wiki.write(dict.fromkeys(("pr.log", "main.log"), ONE_FAILED.replace("1 failed", "2 failed")) | {"k.csv": ANY})
    assert not old().is_acceptable
    assert not known().is_acceptable


@pytest.mark.parametrize("gate", ['@gate test != "t2", "slow"', '@gate count() > 100, "slow"'])
def test_a_failed_gate(wiki, gate):
    wiki.write({"pr.log": tap("F."), "k.csv": ANY})
    assert_withheld(known(lines=["@view tests", gate]), "slow")


def test_a_stale_run(wiki):
    wiki.write({"pr.log": ONE_FAILED, "k.csv": ANY})
    os.utime("pr.log", (time.time() - 30 * 86400,) * 2)
    assert_withheld(known(), "old")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("Segmentation fault (core dumped)", "signal"),
        ("src/net.c:41:9: error: 'mtu' undeclared", "compile error"),
        ("src/a.ts(3,5): error TS2322: Type 'string' is not assignable", "compile error"),
        ("error: could not compile `cart` (lib) due to 1 previous error", "compile error"),
        ("Coverage failure: total of 61 is less than fail-under=90", "coverage"),
        ('Jest: "global" coverage threshold for lines (90%) not met: 61%', "coverage"),
        ("==12==ERROR: LeakSanitizer: detected memory leaks", "LeakSanitizer"),
        ("Found 3 errors in 2 files (checked 9 source files)", "failed check"),
        ("  py311: FAIL code 1 (2.1 seconds)\n  lint: FAIL code 1 (0.2 seconds)", "More steps failed"),
        ("5 specs, 1 failure", "does not read"),
        ("$ go test -failfast ./...", "told to stop"),
        ("> mocha --bail test/", "told to stop"),
        ("[INFO] cart-web ........................................... SKIPPED", "stopped early"),
    ],
)
def test_what_else_the_log_shows(wiki, line, words):
    wiki.write({"pr.log": f"{ONE_FAILED}{line}\n", "k.csv": ANY})
    assert_withheld(known(), words)


def test_a_verbose_log_that_lacks_a_test_has_stopped_only_if_it_ends_at_a_failure(wiki):
    wiki.write({"main.log": pytest_log(".F......"), "pr.log": pytest_log(".F...-..")})
    assert old().is_acceptable
    wiki.write({"main.log": pytest_log("......F."), "pr.log": pytest_log("......F-")})
    assert_withheld(old(), "may have stopped")


def test_failed_tests_explain_up_to_200_failed_steps(wiki):
    step = pytest_log("F") + "  py311: FAIL code 1 (2.1 seconds)\n"
    wiki.write({"pr.log": step * 200, "k.csv": ANY})
    assert known().is_acceptable
    wiki.write({"pr.log": step * 201})
    assert_withheld(known(), "More steps failed")


@pytest.mark.parametrize(
    "line",
    [
        "Error: Process completed with exit code 1.",
        "make: *** [Makefile:4: test] Error 1",
        "  py311: FAIL code 1 (2.1 seconds)",
        "conftest.c:9:1: error: unknown type name 'choke'",
        "> mocha --bail=false",
    ],
)
def test_what_the_failed_test_explains(wiki, line):
    wiki.write({"pr.log": f"{ONE_FAILED}{line}\n", "k.csv": ANY})
    assert known().is_acceptable


def test_a_history_remembers_what_else_the_log_showed(wiki):
    wiki.write({"pr.log": ONE_FAILED + "a.c:1:1: error: no\n", "k.csv": ANY})
    wiki.run("report", "pr.log", "--keep", "h.db", "--run", "1", "--known", "k.csv", "--accept", "known", status=4)
    assert_withheld(known("h.db"), "compile error")


CARGO = """running 2 tests
test a ... FAILED
test b ... ok

failures:
    a

test result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s

error: test failed, to rerun pass `--lib`
"""
JEST = (
    "FAIL ./a.test.js\n  ● a\n\n    boom\n\nTest Suites: {} total\nTests:       1 failed, 1 total\nTime:        1 s\n"
)


@pytest.mark.parametrize(
    ("stopped", "whole"),
    [
        (CARGO, CARGO + "error: 1 target failed:\n    `--lib`\n"),
        (JEST.format("1 failed, 1 of 3"), JEST.format("1 failed, 2 skipped, 1 of 3")),
    ],
)
def test_a_runner_that_says_it_stopped(wiki, stopped, whole):
    wiki.write({"pr.log": stopped, "whole.log": whole, "k.csv": ANY})
    assert_withheld(known(), "stop")
    assert known("whole.log").is_acceptable


def go(*tests):
    lines = (f"=== RUN   Test{name}\n--- {'FAIL' if name == 'B' else 'PASS'}: Test{name} (0.00s)\n" for name in tests)
    return "".join(lines) + "FAIL\nFAIL\tcart\t0.01s\nFAIL\n"


def test_a_runner_that_stops_and_says_nothing(wiki):
    wiki.write({"main.log": go(*"ABCD"), "pr.log": go(*"AB"), "removed.log": go(*"BCD")})
    assert_withheld(old(), "@expect tests = 2")
    assert old(lines=["@expect tests = 2"]).is_acceptable
    assert old("removed.log").is_acceptable


def test_a_panic_after_a_known_failure(wiki):
    panic = "=== RUN   TestB\n--- FAIL: TestB (0.00s)\npanic: boom [recovered]\n\ngoroutine 6 [running]:\n"
    wiki.write({"pr.log": panic + "exit status 2\nFAIL\tcart\t0.01s\nFAIL\n", "k.csv": ANY})
    assert not known().is_acceptable


def test_another_job_that_failed(wiki):
    wiki.write({"out/a.xml": junit(a="boom"), "out/lint.log": "Error: Process completed with exit code 1.\n"})
    wiki.write({"k.csv": ANY, "a.log": tap("F"), "b.log": tap(".")})
    assert_withheld(known("out"), "lint.log")
    wiki.write({"jobs.csv": "run,platform,outcome,link\n1,a,failed,a.log\n1,b,failed,b.log\n"})
    assert_withheld(known("jobs.csv", lines=["@view csv", "@follow link"]), "b: The job failed")


SUITE = """
import os, pytest

@pytest.fixture
def board():
    yield
    assert not os.environ.get("LEAK"), "left on"

def test_first(): pass
def test_known(board): assert 31 < 10
def test_third(): pass
def test_crash():
    if os.environ.get("CRASH"): os.abort()
"""


@pytest.fixture(scope="module")
def pytest_runs(tmp_path_factory):
    """Real runs of pytest, each as a log and a JUnit file."""
    folder = tmp_path_factory.mktemp("pytest")
    (folder / "tests").mkdir()
    (folder / "tests/test_a.py").write_text(SUITE)
    (folder / "tests/unloadable.py").write_text("import nothing_such\n")
    both = ["tests/test_a.py", "tests/unloadable.py", "--continue-on-collection-errors"]
    runs = {"main": [], "same": [], "x": ["-x"], "maxfail": ["--maxfail=1"], "LEAK": [], "CRASH": [], "import": both}
    for name, options in runs.items():
        command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", f"--junitxml={name}.xml", *options]
        environment = {name: "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        with open(folder / f"{name}.log", "wb") as log:
            subprocess.run(command, cwd=folder, env=environment, stdout=log, stderr=log)
    (folder / "k.csv").write_text("test,issue\ntests/test_a.py::test_known,BUG-7\n*unloadable*,BUG-8\n")
    return folder


@pytest.mark.parametrize("ending", ["log", "xml"])
@pytest.mark.parametrize("name", ["same", "x", "maxfail", "LEAK", "CRASH", "import"])
def test_real_runs_of_pytest(pytest_runs, name, ending):
    source, base = (pytest_runs / f"{each}.{ending}" for each in (name, "main"))
    if not source.exists():  # a crash leaves no report file
        source.write_text("")
    assert old(source, base).is_acceptable == (name == "same")
    assert known(source, against=base, root=pytest_runs).is_acceptable == (name == "same")


def test_pytests_log_needs_no_base_to_show_a_stop(pytest_runs):
    assert_withheld(known(pytest_runs / "x.log", root=pytest_runs), "stopped early")


def test_a_teardown_error_is_accepted_by_its_message(pytest_runs):
    (pytest_runs / "both.csv").write_text("test,message,issue\n*test_known,,BUG-7\n,*left on*,BUG-9\n")
    assert known(pytest_runs / "LEAK.xml", "both.csv", root=pytest_runs).is_acceptable


# The table


@pytest.mark.parametrize(
    ("row", "is_accepted", "note"),
    [
        ("a,,,BUG-7,", True, None),
        (",no route to *,arm,BUG-7,2999-01-01", True, None),
        (f"a,,,BUG-7,{time.strftime('%Y-%m-%d', time.gmtime(time.time() + 600))}", True, None),
        ("a,,,BUG-7,2020-01-31", False, "expired on 2020-01-31"),
        ("a,,,BUG-7,soon", False, "is no date"),
        ("a,,,BUG-7,01/02/2999", False, "could be two"),
        ("a,,,BUG-7,9999999999", False, "is no date"),
        ("a,,,,", False, None),
        ("a,,,-,", False, None),
        (",,arm,BUG-7,", False, "no test and no message"),
        ("b,,,BUG-7,", False, "its test does not fit"),
        ("a,no route,,BUG-7,", False, "its message does not fit"),
        ("a,,x86,BUG-7,", False, "its platform does not fit"),
        ("a,,,BUG-6,2020-01-31\na,,,BUG-7,", True, "BUG-6"),
    ],
)
def test_a_row(wiki, row, is_accepted, note):
    wiki.write({"arm.xml": junit(a="no route to db", b=""), "k.csv": f"test,message,platform,issue,until\n{row}\n"})
    report = known("{board}.xml")
    assert report.is_acceptable == is_accepted
    assert [note in each for each in notes_of(report)] == ([True] if note else [])


def test_accents_fit_however_they_are_composed(wiki):
    one, other = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))
    for name, key in ((one, other), (other, one)):
        wiki.write({"pr.xml": junit(**{name: name}), "k.csv": f"test,message,issue\n{key},{key},BUG-7\n"})
        assert known("pr.xml").is_acceptable


@pytest.mark.parametrize("page", [None, "", "None at present.\n", "| Name | Issue |\n|---|---|\n| t1 | B |\n"])
def test_no_table_takes_nothing_down(wiki, page):
    wiki.write({"pr.log": tap("F"), "ok.log": tap(".")} | ({} if page is None else {"Known.md": page}))
    assert not known(table="Known").is_acceptable
    assert "Known gives no table" in written(known("ok.log", "Known"), "html")


def test_an_output_outlasts_its_table(wiki):
    wiki.write({"pr.log": tap("F.")})
    block = "@view tests\n@known Known\n@history\n@where not owner"
    assert wiki.run("-e", block, "-t", "%(test)s %(status)s %(change)s", "pr.log").out.startswith("t1 failed regressed")


TABLE = """| Test | Message | Issue | Owner |
|---|---|---|---|
| | *route* | [BUG-7](https://bugs.example.org/7) | lab team |
| b | | [BUG-8](javascript:alert(1)) | <b>x</b> |
| gone | | BUG-9 | |
"""


def test_a_known_cause_comes_last_with_its_link_and_columns(wiki):
    wiki.write({"pr.xml": junit(a="no route to db", b="boom", c="KeyError: 'price'"), "Known.md": TABLE})
    report = websed.read_report("pr.xml", known="Known")
    assert [cause.state for cause in report.causes] == ["new", "known", "known"]
    summary, page = written(report, "md"), written(report, "html")
    assert "| Known issue | Owner |" in summary
    for text in (summary, page):
        assert '<a href="https://bugs.example.org/7">BUG-7</a>' in text
        assert "lab team" in text
        assert "row 3 (gone, BUG-9), fits no failure" in text
        assert "javascript:" not in text
    assert [each["url"] for each in issues_in(report)] == ["https://bugs.example.org/7", None]
    assert json.loads(written(report, "json"))["tests"][0]["owner"] == "lab team"


def issues_in(report):
    from websed.report.page_data import PageData

    return [issue for cause in PageData(report, ()).runs[-1]["causes"] for issue in cause["issues"]]


def test_in_a_wiki(wiki):
    lines = "pr.xml\n@against main.xml\n@known Known\n@accept old, known\n"
    listing = "@view tests\n@history\n@where change\n---\n%(test)s %(change)s %(accepted)s %(issue)s;"
    wiki.write({"pr.xml": junit(a="no route to db", c="boom", d=""), "Known.md": TABLE})
    wiki.write({"main.xml": junit(e="", a="", c="boom", d="")})
    page = f"<<<#!WebSed\n{lines}@use report\n>>>\n\n<<<#!WebSed\n{lines}{listing}\n>>>\n"
    out = wiki.run(stdin=page).out
    assert "none new" in out
    assert all(each in out for each in ("a regressed known BUG-7;", "c failing old ;", "e gone"))


@pytest.mark.parametrize("lines", [("@view tests", "@against pr.log"), ("@view tests", "@history", "@known k.csv")])
def test_a_line_that_would_do_nothing_is_refused(wiki, lines):
    wiki.write({"pr.log": tap("F"), "k.csv": ANY})
    wiki.run("-e", "\n".join(lines), "pr.log", status=2)


# GitHub


def test_an_annotation_has_its_place(pytest_runs):
    first = written(websed.read_report(pytest_runs / "main.xml"), "github").splitlines()[0]
    assert first.startswith("::error title=tests.test_a.test_known,file=tests/test_a.py,line=10::assert 31 < 10%0A")


def test_a_message_stays_text(wiki):
    case = '<testcase name="a,b::c&#10;::stop-commands::x"><failure message="100%0A off"/></testcase>'
    wiki.write({"a.xml": f"<testsuite>{case}</testsuite>", "k.csv": 'test,issue\n"##[error]x\n::y::",B\n'})
    error, *others = written(known("a.xml"), "github").splitlines()
    assert error.startswith("::error title=a%2Cb%3A%3Ac")
    assert error.split("::", 2)[2].startswith("100%250A off")
    assert not any(line.startswith("::") or "##[" in line for line in others)


def test_ten_annotations_at_most(wiki):
    wiki.write({"a.xml": junit(**{letter * 5: f"{letter * 7}Error" for letter in "abcdefghijkl"})})
    out = written(websed.read_report("a.xml"), "github")
    assert (out.count("::error "), out.splitlines()[-1]) == (10, "And 2 more causes.")


def test_no_report_is_an_annotation_too(wiki):
    assert wiki.run("report", "none.log", "--format", "github", status=3).out.startswith("::error title=No report")
