"""`websed report`."""

import json
import os
import pty
import re
import resource
import shlex
import signal
from functools import partial
from xml.etree import ElementTree

import pytest
from cmarkgfm import github_flavored_markdown_to_html
from selectolax.lexbor import LexborHTMLParser

from tests.conftest import FIXTURES, PROJECT, spec

GREEN = "1..2\nok 1 login\nok 2 logout\n"
RED = "1..2\nnot ok 1 login\nok 2 logout\n"
CUT = "1..2\nok 1 login\n"
FILES = ["s.html", "s.md", "s.svg", "s.xml", "s.json"]
EVERY_FILE = [word for name in FILES for word in ("-o", name)]
LONG_AGO = 1_600_000_000


def report(wiki, *arguments, **options):
    return wiki.run("report", *arguments, **options)


def as_json(wiki, *arguments, **options):
    return json.loads(report(wiki, *arguments, "--format", "json", **options).out)


def text(wiki, name):
    return (wiki / name).read_text("utf-8")


def cases(xml):
    return [
        (case.get("classname"), case.get("name"), *(outcome.tag for outcome in case))
        for case in ElementTree.fromstring(xml).iter("testcase")
    ]


def junit(*bodies):
    return f'<testsuite name="s">{"".join(bodies)}</testsuite>'


@pytest.mark.parametrize(
    ("log", "verdict", "read_back"),
    [(GREEN, "passed", "passed"), (RED, "failed", "failed"), (CUT, "broken", "broken"), (GREEN, "stale", "broken")],
)
def test_every_format_gives_the_verdict(wiki, log, verdict, read_back):
    wiki.write({"n/1.log": GREEN, "n/2.log": log})
    if verdict == "stale":
        for run in "12":
            os.utime(wiki / f"n/{run}.log", (LONG_AGO, LONG_AGO))
    status = 0 if verdict == "passed" else 4
    done = report(wiki, "n/{run}.log", *EVERY_FILE, status=status)

    assert verdict in done.out.splitlines()[0].lower()
    assert verdict in text(wiki, "s.md").splitlines()[0].lower()
    assert f" {verdict.capitalize()}: run 2</title>" in text(wiki, "s.html")
    assert not re.search(r'<[^<>]* (?:href|src)="(?!#|data:)', text(wiki, "s.html"))
    records = json.loads(text(wiki, "s.json"))
    assert (list(records), records["verdict"]) == (["verdict", "causes", "runs", "tests"], verdict)
    badge = " ".join(ElementTree.parse(wiki / "s.svg").getroot().itertext())
    assert verdict in badge
    assert records["runs"][-1]["_time"][:10] in badge
    assert as_json(wiki, "s.xml", status=status)["verdict"] == read_back


def test_json_has_the_records_of_the_steps(wiki):
    wiki.write({"n/1.log": GREEN, "n/2.log": RED})
    records = as_json(wiki, "n/{run}.log", status=4)
    for key, step in (("runs", "@runs"), ("tests", "@history")):
        done = wiki.run(*spec("@view tests", step), "--format", "json", "n/{run}.log")
        assert records[key] == json.loads(done.out)


def test_junit_has_the_newest_run_with_no_name_twice(wiki):
    twice = junit('<testcase classname="c" name="t"/>', '<testcase classname="c" name="t"><failure/></testcase>')
    wiki.write({"1/arm.log": RED, "2/arm.log": twice, "2/x86.log": "2 passed, 1 skipped in 1.0s\n"})
    out = report(wiki, "{run}/{board}.log", "--format", "xml", "--expect", "board=arm,x86,mips", status=4).out
    assert sorted(cases(out)) == [
        ("arm.c", "t", "failure"),
        ("arm.c", "t (2)"),
        ("mips", "(run)", "error"),
        ("x86", "(unnamed)"),
        ("x86", "(unnamed) (2)"),
        ("x86", "(unnamed) (3)", "skipped"),
    ]
    assert ElementTree.fromstring(out).attrib.items() >= {"tests": "6", "failures": "1", "errors": "1"}.items()


def test_own_patterns_on_standard_input_stay_text_in_every_format(wiki):
    log = "FAIL <script>alert(1)</script>\x08\x9b]]>##vso[task.complete]\nPASS b\n"
    lines = spec(r"record_line=^(?P<status>[A-Z]+) (?P<test>.+)", "@let message = '::error::x'")
    done = report(wiki, *lines, "--run", 'a"<b>\\n', *EVERY_FILE, stdin=log, status=4)
    assert "alert(1)" in done.out
    assert not re.search(r"[\x08\x9b\x1b]|##vso|(?m:^\s*::)", done.out)
    assert "<script>alert" not in text(wiki, "s.html") + text(wiki, "s.md")
    assert [case[2:] for case in cases(text(wiki, "s.xml"))] == [("failure",), ()]
    assert json.loads(text(wiki, "s.json"))["runs"][0]["run"] == 'a"<b>\\n'


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_gets_colour(wiki):
    wiki.write({"a.log": RED})
    ours, theirs = pty.openpty()
    with wiki.start("report", "a.log", stdout=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        assert process.wait(60) == 4
    assert b"\x1b[1;31m" in os.read(ours, 10_000)
    os.close(ours)
    os.close(theirs)


def test_a_summary_stays_under_a_megabyte(wiki):
    wiki.write(
        {"a.xml": junit(f'<testcase name="{"<".join(["x"] * 300_000).replace("<", "&lt;")}"><failure/></testcase>')}
    )
    done = report(wiki, "a.xml", "--format", "md", status=4)
    assert len(done.stdout) < 1_000_000
    assert "Failed" in done.out.splitlines()[0]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["gone/*.log"], 3),
        (["a.log", "--fresh", "soon"], 2),
        (["a.log", "--root", ".", "--run"], 2),
        (["a.log", "-o", "s.pdf"], 2),
        (["a.log", "--keep", "h.db"], 2),
    ],
)
def test_with_no_report_each_file_says_so(wiki, arguments, status):
    wiki.write({"a.log": GREEN, **dict.fromkeys(FILES, "old")})
    done = report(wiki, *arguments, *EVERY_FILE, "--format", "md", "--exit-zero", status=status)
    for written in (done.out, *(text(wiki, name) for name in FILES)):
        assert "No report could be made" in written
    assert cases(text(wiki, "s.xml")) == [("tests", "(run)", "error")]
    assert json.loads(text(wiki, "s.json"))["verdict"] == "broken"


def test_a_file_that_cannot_be_written_does_not_stop_the_others(wiki):
    wiki.write({"a.log": RED})
    done = report(wiki, "a.log", "-o", "gone/s.md", "-o", "s.svg", "--exit-zero", status=3)
    assert "cannot write 'gone/s.md'" in done.err
    assert "failed" in text(wiki, "s.svg")


@pytest.mark.parametrize("source", ["r", "./r/", "r/*/*.xml", "r/{run}/", "r/**/*.xml", "{HERE}/r/{run}/{board}.xml"])
def test_a_report_never_becomes_results(wiki, source):
    wiki.write({"r/1/a.xml": junit('<testcase name="t"/>')})
    done = report(wiki, source.replace("{HERE}", str(wiki.path)), "-o", "r/1/own.xml", "-o", "r/1/own.svg", status=2)
    assert "would be read as results" in done.err
    assert sorted(os.listdir(wiki / "r/1")) == ["a.xml", "own.svg"]


def test_pages_and_a_history_may_lie_among_the_results(wiki):
    wiki.write({"r/a.log": GREEN})
    for run in "12":
        records = as_json(wiki, "r", "-o", "r/s.html", "-o", "r/s.md", "--keep", "r/h.db", "--run", run)
    assert [run["total"] for run in records["runs"]] == [2, 2]


@pytest.mark.parametrize(
    "arguments",
    [
        ["a.xml", "-o", "a.xml"],
        ["*.xml", "-o", "a.xml", "--no-such-option"],
        ["-e", "@source a.xml", "-o", "a.xml", "--fresh", "soon"],
        ["a.xml", "--known", "Known", "-o", "Known.md"],
        ["a.xml", "--known", "Known", "-o", "Known.md", "--fresh", "soon"],
    ],
)
def test_an_input_is_never_replaced(wiki, arguments):
    files = {"a.xml": junit('<testcase name="t"/>'), "Known.md": "| test | bug |\n|---|---|\n| t | 1 |\n"}
    wiki.write(files)
    report(wiki, *arguments, status=2)
    assert {name: text(wiki, name) for name in files} == files


def test_a_known_failure_is_still_red(wiki):
    wiki.write({"a.log": RED, "Known.md": "| test | bug |\n|---|---|\n| log*n | B-12 |\n"})
    assert "B-12" in report(wiki, "a.log", "--known", "Known", "--run", "1", "--keep", "h.db", status=4).out


def test_a_gate_is_bad_news_with_a_history_too(wiki):
    arguments = ["-e", '@gate test != "logout", "no logout"', "--run", "1", "--keep", "h.db"]
    assert "no logout" in report(wiki, *arguments, stdin=GREEN, status=4).err
    report(wiki, *arguments, "--exit-zero", stdin=GREEN)


def test_run_never_renames_runs(wiki):
    wiki.write({"n/1.log": RED, "n/2.log": GREEN})
    report(wiki, "n/{run}.log", "--keep", "h.db")
    for arguments in (["n/{run}.log"], ["h.db"], ["n/{run}.log", "--keep", "h.db"]):
        assert "there is no run '3'" in report(wiki, *arguments, "--run", "3", status=2).err


def test_a_past_run_is_judged_and_the_badge_stays_with_the_newest(wiki):
    wiki.write({"n/1.log": RED, "n/2.log": GREEN})
    out = report(wiki, "n/{run}.log", "--run", "1", *EVERY_FILE, status=4).out
    assert all("That is run 2, which passed" in each for each in (out, text(wiki, "s.md"), text(wiki, "s.html")))
    assert ("Tests passed" in text(wiki, "s.svg"), "<failure" in text(wiki, "s.xml")) == (True, True)


def test_files_with_the_same_tests_get_advice(wiki):
    wiki.write({"n/1.log": GREEN, "n/2.log": GREEN})
    assert "{run}" in report(wiki, "n/*.log").err
    assert report(wiki, "n/{run}.log").err == ""


def test_a_history_outlives_its_logs_and_keeps_more_than_is_shown(wiki):
    wiki.write({f"n/{run}.log": GREEN for run in range(1, 33)})
    assert len(as_json(wiki, "n/{run}.log", "--keep", "h.db")["runs"]) == 30
    records = as_json(wiki, "--run", "33", "--keep", "h.db", "--newest", "99", stdin=RED, status=4)
    assert (len(records["runs"]), records["tests"][0]["change"]) == (33, "regressed")


@pytest.mark.parametrize("command", [["report", "--exit-zero"], ["-e", "@use report"]])
@pytest.mark.parametrize("file", ["report.md", "report-summary.md"])
def test_a_file_that_is_named_like_the_preset_is_replaced_each_time(wiki, command, file):
    wiki.write({"green.log": "1..1\nok 1 a\n", "red.log": "1..1\nnot ok 1 <<<#!WebSed:verdict\n"})
    for log, verdict in [("green.log", "Passed"), ("red.log", "Failed"), ("green.log", "Passed")]:
        wiki.run(*command, log, "-o", file)
        assert verdict in (wiki / file).read_text().splitlines()[0]


@pytest.mark.parametrize("source", [r"n/{run:(\d+}.log", "n/{run.log", "n/{run}/{run}.log"])
def test_a_wrong_path_field_takes_the_old_report_down(wiki, source):
    wiki.write({"s.svg": "old"})
    assert wiki.start("report", source, "-o", "s.svg").wait() in (2, 3)
    assert "no report" in text(wiki, "s.svg")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_report_that_is_stopped_takes_the_old_one_down(wiki, number):
    wiki.write({"s.md": "old"})
    with wiki.start("report", "-o", "s.md", preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as process:
        process.stdin.write(b"# a line\n" * 100_000)  # more than a pipe holds, so it has begun to read
        process.send_signal(number)
        assert process.wait(60) == -number
    assert "its job was stopped" in text(wiki, "s.md")


def test_a_report_that_has_no_room_takes_the_old_one_down(wiki):
    wiki.write({"a.log": "1..400\n" + "".join(f"ok {n} test {n}\n" for n in range(1, 401)), "s.json": "old"})
    no_room = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (2000, 2000))
    assert "cannot write" in report(wiki, "a.log", "-o", "s.json", preexec_fn=no_room, status=3).err
    assert json.loads(text(wiki, "s.json"))["verdict"] == "broken"


def test_an_unrelated_page_named_report_is_not_the_report(wiki):
    wiki.write({"a.log": RED, "report.md": "<<<#!WebSed\na.log\nx=ok (\\d+)\n---\n%(x)s\n>>>\n"})
    assert "login" in report(wiki, "a.log", "--format", "html", status=4).out


def hints(done):
    return re.findall(r"(?m)^websed: hint: (.*)", done.err)


@pytest.mark.parametrize("source", ["rig/a.log", "rig/", "rig/{board}.log"])
@pytest.mark.parametrize("ending", ["", "2 specs, 1 failure\n"])
def test_a_log_of_unknown_format_gets_a_pattern_to_start_from(wiki, source, ending):
    wiki.write({"rig/a.log": "boot PASS\nwifi FAIL\n" + ending})
    [hint] = hints(report(wiki, source, status=4))
    assert ("'rig/a.log'" in hint, (PROJECT / hint.split()[-1]).exists()) == (True, True)
    pattern = shlex.split(re.search("as in (.*);", hint)[1])
    done = report(wiki, "rig/*.log" if "with a glob" in hint else source, *pattern, status=4)
    assert ("1 of 2 tests failed" in done.out, hints(done)) == (True, [])


@pytest.mark.parametrize(
    "files",
    [
        {"n/1/a.log": CUT},
        {"n/1/a.log": "make: *** [all] Error 1\n"},
        {"n/1/a.log": GREEN, "n/2/a.log": "booting\n"},
        {"n/1/a.log": RED, "n/1/notes.log": "booting\n"},
    ],
)
@pytest.mark.parametrize("source", ["n/{run}/", "n/{run}/a.log"])
def test_a_log_that_is_only_broken_gets_no_hint_on_formats(wiki, files, source):
    wiki.write(files)
    assert hints(report(wiki, source, status=4)) == []


def test_own_patterns_on_a_folder_are_told_to_use_a_glob(wiki):
    wiki.write({"rig/a.log": "boot PASS\n"})
    [hint] = hints(report(wiki, "rig/", "-e", r"record_line=(?P<test>\S+) (?P<status>\S+)", status=4))
    assert hint.startswith("'rig/' is a folder; ")


def test_an_unnamed_base_is_not_called_a_run(wiki):
    wiki.write(dict.fromkeys(["main/arm.log", "main/x86.log", "pr/x86.log"], GREEN))
    options = "--against", "main/{board}.log", "--expect", "board=x86", "--format", "md"
    assert "| 2 passed, 0 failed, 0 skipped in the base |" in report(wiki, "pr/{board}.log", *options).out


def test_an_empty_log_gets_no_hint_on_formats(wiki):
    assert hints(report(wiki, stdin="", status=4)) == []


@pytest.mark.parametrize(
    "files",
    [
        dict.fromkeys(["1/arm.log", "2/arm.log", "3/Jo's $PC.log"], GREEN),
        {"1/a.log": "100 passed in 1s\n", "2/a.log": "50 passed in 1s\n"},
        {"12-31/a.log": GREEN, "01-01/a.log": GREEN},
    ],
)
def test_a_suggested_line_is_given_as_an_option_that_works(wiki, files):
    wiki.write(files)
    if "12-31/a.log" in files:
        os.utime(wiki / "12-31/a.log", (LONG_AGO, LONG_AGO))
    hint, *_ = hints(report(wiki, "{run}/{board}.log", "--format", "md", status=4))
    assert report(wiki, "{run}/{board}.log", *shlex.split(hint.partition(", write ")[2])).err == ""


def test_an_error_that_suggests_a_directive_says_how_to_give_it(wiki):
    wiki.write({"a.log": "boot MAYBE\n"})
    done = report(wiki, "a.log", "-e", r"record_line=(?P<test>\S+) (?P<status>\S+)", status=1)
    assert done.err.endswith("with @let; give that line with -e\n")


def test_github_shows_a_suggested_line_as_it_is_to_be_typed(wiki):
    wiki.write(dict.fromkeys(["1/arm.log", "2/arm.log", "3/x_86.log"], GREEN))
    markdown = report(wiki, "{run}/{board}.log", "--format", "md", status=4).out
    assert "add `@expect platform = x_86`." in LexborHTMLParser(github_flavored_markdown_to_html(markdown)).text()


def failing(*names, passing=()):
    lines = [f"not ok {name}\n# {name[0].upper()}Error: cannot reach the {name[0]} server" for name in names]
    return "\n".join([f"1..{len(names) + len(passing)}", *lines, *(f"ok {name}" for name in passing)]) + "\n"


@pytest.mark.parametrize(
    ("files", "tally"),
    [
        ({"1/a.log": failing("a1", "a2", "b")}, "3 failures from 2 causes."),
        ({"1/a.log": failing("a1", "a2", "k")}, "3 failures (1 known) from 2 causes."),
        ({"1/a.log": failing("a1", "a2"), "2/a.log": failing("a1", "a2")}, "2 older failures from 1 cause."),
        (
            {
                "1/a.log": failing("a", passing="b"),
                "2/a.log": failing("a", "b"),
                "2/b.log": failing("b"),
                "2/c.log": CUT,
            },
            "3 failures (2 new, 1 older) from 2 causes, and 1 broken job.",
        ),
        ({"1/a.log": failing("a"), "1/b.log": "FF\n2 failed in 1s\n"}, "3 failures (2 unnamed) from 2 causes."),
    ],
)
def test_the_tally_adds_up_to_the_verdict_and_the_causes(wiki, files, tally):
    wiki.write({**files, "Known.md": "| test |\n|---|\n| k |\n"})
    lines = report(wiki, "{run}/{board}.log", "--known", "Known", status=4).out.splitlines()
    assert (tally in lines, lines[0].split()[2]) == (True, tally.split()[0]), lines


def test_the_tally_of_the_example_lab(wiki):
    options = "--root", str(FIXTURES / "wiki"), "--known", "FirmwareIssues"
    out = report(wiki, "firmware/{run}/{board}.log", *options, status=4).out
    assert "\n12 failures (10 new, 1 known, 1 flaky) from 4 causes, and 1 broken job.\n" in out


@pytest.mark.parametrize(
    ("base", "note"),
    [("main/2.log", ""), ("main/{run:2}.log", ""), ("main/{run}.log", " since 1")],
)
def test_an_old_failure_is_also_on_the_base_whatever_its_runs_are_called(wiki, base, note):
    main = failing("a", "b1", "c", passing=["b2"])
    wiki.write({"main/1.log": main, "main/2.log": main, "pr.log": failing("a", "b1", "b2", passing="cd")})
    lines = report(wiki, "pr.log", "--against", base, status=4).out.splitlines()
    assert f"✗ failing a, also on the base{note}" in lines
    assert lines[-4:-2] == ["✓ fixed c", "Also: 1 added."]
    assert lines[-1].endswith("✗✗ the base, then this run")


def test_a_cause_that_has_spread_is_not_said_to_be_all_on_the_base(wiki):
    trace = 'Traceback (most recent call last):\n  File "db.py", line 3, in connect\nOSError: the ledger is locked'
    case = f'<testcase name="%s"><failure message="OSError: the ledger is locked">{trace}</failure></testcase>'
    wiki.write({"main.xml": junit(case % "a", '<testcase name="b"/>'), "pr.xml": junit(case % "a", case % "b")})
    assert " and 1 more, some also on the base\n" in report(wiki, "pr.xml", "--against", "main.xml", status=4).out


def test_a_strip_with_no_platform_has_a_label(wiki):
    wiki.write({"1.log": RED, "2.log": GREEN})
    assert report(wiki, "{run}.log").out.endswith("\n✗✓ the last 2 runs\n")
