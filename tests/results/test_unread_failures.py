"""Failures that no format reads: in a folder's other files, between a log's runs, and beside a block's patterns."""

import json
import tomllib

import pytest

import websed
from tests.conftest import FIXTURES
from websed.results.formats import is_console_log

GREEN_XML = '<testsuite name="u"><testcase name="adds"/></testsuite>'
RED_XML = '<testsuite name="u"><testcase name="adds"><failure/></testcase></testsuite>'
GREEN_LOG = "..\n2 passed in 0.10s\n"
FAILED_STEP = "##[error]Process completed with exit code 1.\n"
RUNS = "@view tests\n@runs\n---\n%(verdict)s %(broken)d\n"


def output(block):
    return websed.compile(block).run().output.strip()


def beside_xml(wiki, name, text, xml=GREEN_XML):
    wiki.write({"out/unit.xml": xml, f"out/{name}": text})
    return output("out/\n" + RUNS)


def broken(log, view="tests"):
    records = websed.compile(f"@view {view}\n---\ndone").run_text(log).records
    return [record["message"] for record in records if record.get("kind") == "broken"]


# Reports and summaries


@pytest.mark.parametrize("file", sorted(FIXTURES.glob("unread/*-*")), ids=lambda file: file.name)
def test_a_real_runner_breaks_a_folder_only_if_it_is_red(wiki, file):
    expected = "broken 1" if file.name.startswith("red") else "passed 0"
    assert beside_xml(wiki, file.name, file.read_bytes()) == expected


MADE_UP_REPORTS = [
    '<TestCase name="Till"><TestFunction name="adds"><Incident type="fail" file="t.cpp"/></TestFunction></TestCase>',
    "<TestRun2><FailedTests><FailedTest id='1'/></FailedTests></TestRun2>",
    '<events xmlns="https://schemas.opentest4j.org/reporting"><finished><result status="FAILED"/></finished></events>',
    '{"result": "Failed", "totalTestCount": 3, "failedTests": 1}',
    '{"testStatus": {"_type": {"_name": "String"}, "_value": "Failure"}}',
    '{"browsers": {}, "result": {"1": [{"suite": ["Till"], "success": false}]}}',
    '{"type": "test", "name": "adds", "event": "failed"}\n{"type": "test", "na',
    '{"action": "fail", "testId": "adds"}',
    '{"suites": [], "summary": {"failure_count": 1}}',
    '{"tests": 2, "failures": 0, "errors": 1, "testsuites": []}',
    '[\n{"testName": "adds", "status": "timedOut"}]',
]


@pytest.mark.parametrize("text", MADE_UP_REPORTS)
def test_a_report_that_shows_a_failure_is_broken(wiki, text):
    assert beside_xml(wiki, "report", text) == "broken 1"


@pytest.mark.parametrize("name", ["cucumber.json", "Behave-report.json", "mochawesome-report/1.json"])
@pytest.mark.parametrize("text", ["", " \n"])
def test_an_empty_json_report_is_broken(wiki, name, text):
    assert beside_xml(wiki, name, text) == "broken 1"


@pytest.mark.parametrize(
    ("name", "text"),
    [("cache.json", ""), ("cucumber.log", ""), ("cucumber/steps/data.json", ""), ("cucumber.json", '{"paths": []}')],
)
def test_only_an_empty_file_with_a_reports_name_is_taken_for_one(wiki, name, text):
    assert beside_xml(wiki, name, text) == "passed 0"


def test_the_broken_record_quotes_a_failure_far_into_a_report():
    report = '{"specs": [\n' + '{"status": "passed"},\n' * 90_000 + '{"status": "failed"}]}'
    [record] = websed.compile("@view tests\n---\n%(_line)d %(details)s").run_text(report).output.splitlines()
    assert record == '90002 {"status": "failed"}]}'


RED_SUMMARIES = [
    "Chrome 140.0 (Linux): Executed 5 of 5 (1 FAILED) (0.1 secs / 0.1 secs)",
    "TOTAL: 1 FAILED, 4 SUCCESS",
    "✖ 2 tests failed",
    "    ✖  1 of 2 failed (50%)      00:03      5      4      1      -      -",
    "  │ Failing:      1                 │",
    "1 doctest, 9 tests, 1 failure, 2 excluded",
    "\t Executed 9 tests, with 1 test skipped and 1 failure (0 unexpected) in 0.1 (0.2) seconds",
    "✘ Test run with 2 tests failed after 0.001 seconds with 1 issue.",
    "[error] Failed: Total 5, Failed 1, Errors 0, Passed 4",
    "[info] Tests: succeeded 4, failed 1, canceled 0, ignored 0, pending 0",
    "[info] *** 1 TEST FAILED ***",
    "Executed 2 out of 3 tests: 2 tests pass and 1 fails locally.",
    "Fail:               1",
    "[doctest] test cases: 2 | 1 passed | 1 failed | 0 skipped",
    "2 scenarios (1 failed, 1 passed)",
    "  Tests:    1 failed, 2 passed (3 assertions)",
    "3 tests, 3 assertions, 0 failures, 1 errors, 0 pendings, 0 omissions, 0 notifications",
    "DONE 5 tests, 1 skipped, 1 failure in 0.103s",
    "Totals: 3 passed, 1 failed, 0 skipped, 0 blacklisted, 1ms",
    "3 Tests 1 Failures 0 Ignored",
    "[ FAIL 1 | WARN 0 | SKIP 0 | PASS 3 ]",
    "00:02 +3 -1: Some tests failed.",
    "** TEST FAILED **",
]
OTHER_LINES = [
    "ERROR: 3 failed logins",
    "Imported: 40\nFailed: 2",
    "sync: 5 succeeded, 2 failed",
    "web1 : ok=3 changed=0 unreachable=0 failed=1",
    "Attempt 1 failed",
    "Fix 2 failing tests",
    "warning: 2 tests failed to compile with the old flag",
    "Expected Fail:      1",
    "0 of 2 tests failed",
    "Tests Passed: 3 Failed: 0",
    "PASS 3 FAIL 0",
    "3 Tests 0 Failures 1 Ignored",
    "test cases: 2 | 1 passed | 1 failed as expected",
    "5 specs, 0 failures 12.5s",
]


@pytest.mark.parametrize("line", RED_SUMMARIES)
def test_a_red_summary_counts_outside_any_run_and_in_a_folder(wiki, line):
    assert broken(f"{GREEN_LOG}{line}\n") and broken(f"{GREEN_LOG}{line}\n", "failures")
    assert broken(f"{line}\n{GREEN_LOG}") and broken(f"{GREEN_LOG}{line}\n{GREEN_LOG}")
    assert not broken(f"{line}\n{GREEN_LOG}Job succeeded\n")
    assert not broken(f"{GREEN_LOG}{line}\nJob succeeded\n")
    assert not broken(f"{GREEN_LOG}{line}\n", "tests pytest")
    assert beside_xml(wiki, "other.log", line + "\nmore\n" * 500) == "broken 1"


@pytest.mark.parametrize("line", OTHER_LINES)
def test_another_count_is_no_red_summary(wiki, line):
    assert not broken(f"{GREEN_LOG}{line}\n")
    assert beside_xml(wiki, "other.log", line) == "passed 0"


GREEN_LOGS = [
    table.parent / name
    for table in sorted(FIXTURES.glob("results/*/expected.toml"))
    for name, expected in tomllib.loads(table.read_text("utf-8")).items()
    if is_console_log(table.parent.name) and "broken" not in expected and not any(expected["counts"][1:3])
]


@pytest.mark.parametrize("file", GREEN_LOGS, ids=lambda file: f"{file.parent.name}/{file.name}")
def test_no_format_hides_the_summary_that_follows_it(file):
    assert broken(file.read_bytes() + b"\n5 specs, 1 failure\n")


@pytest.mark.parametrize("file", GREEN_LOGS, ids=lambda file: f"{file.parent.name}/{file.name}")
def test_no_format_hides_the_summary_before_it(file):
    assert broken(b"5 specs, 1 failure\n" + file.read_bytes())


def test_jasmine_is_not_lost_to_rspec_whose_seed_it_shares():
    assert broken(GREEN_LOG + "Randomized with seed 7\nStarted\n.F\n\n2 specs, 1 failure\n")


def test_a_summary_that_a_test_prints_is_not_a_failure():
    start = "===== test session starts =====\ncollected 1 item\n\ntest_a.py\n"
    run = start + "5 specs, 1 failure\n.\n===== 1 passed in 0.1s =====\n"
    assert not broken(run) and not broken(run + GREEN_LOG)
    assert broken("5 specs, 2 failures\n" + run)


# How a log with no results ends


@pytest.mark.parametrize(
    "log",
    [
        "building\n" + FAILED_STEP + "Post job cleanup.\n" * 500,
        "##[error]The operation was canceled.\n" + "Post job cleanup.\n" * 500,
        "ERROR: Job failed: execution took longer than 1h0m0s seconds\n",
        "starting\nKilled\n",
        "./run.sh: line 3:  71 Segmentation fault      ./suite\n",
        "[    1.0] Kernel panic - not syncing: no init\n" + "[    1.1]  frame+0x1/0x2\n" * 40,
        "a.c:1: error: no\nmake[1]: *** [Makefile:2: a] Error 1\nmake[1]: Leaving directory '/w'\n",
    ],
)
def test_a_log_that_ends_badly_is_broken(wiki, log):
    assert beside_xml(wiki, "job.log", log) == "broken 1"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("server.log", "Segmentation fault\nrestarted\nshutting down cleanly\n"),
        ("server.log", "listening\nTerminated\n"),
        ("server.log", "listening\n ELIFECYCLE  Command failed with exit code 143.\n"),
        ("compose.log", "db-1 exited with code 1\n"),
        ("server.jsonl", '{"job": "mail", "status": "failed", "failures": 2}\n'),
        ("job.log", "Killed\n" + FAILED_STEP + "Job succeeded\n"),
        ("build.log", "make: *** [a] Error 1\n" + "cc -c a.c\n" * 20),
        ("package.json", '{"scripts": {"test": "jest"}, "jest": {"errorOnDeprecated": true}}'),
        ("eslint.json", '{"env": {"test": true}, "rules": {"no-undef": "error"}}'),
        ("checkstyle.xml", '<checkstyle><file name="test/A.java"><error line="1"/></file></checkstyle>'),
        ("network.har", json.dumps({"testId": 1, "text": json.dumps({"status": "failed"})})),
        ("pod.json", '{"spec": {}, "status": "Failed"}'),
        ("CHANGELOG", "Before this fix:\n  34 of 157 tests failed\n"),
    ],
)
def test_other_files_are_passed_over(wiki, name, text):
    assert beside_xml(wiki, name, text) == "passed 0"


def test_a_failed_test_explains_a_failed_job_but_not_a_death(wiki):
    assert beside_xml(wiki, "job.log", FAILED_STEP, RED_XML) == "failed 0"
    assert beside_xml(wiki, "job.log", "Killed\n", RED_XML) == "failed 1"


# A CI server's word


def job(wiki, outcome, log, tail=RUNS, optional=False):
    wiki.write({"job.log": log, "unit.xml": GREEN_XML})
    wiki.write({"jobs.txt": f"job.log {outcome} {str(optional).lower()}\nunit.xml success false\n"})
    return output("jobs.txt\nrecord_line=(?P<link>\\S+) (?P<outcome>\\S+) (?P<optional>\\S+)\n@follow link\n" + tail)


@pytest.mark.parametrize("step", [FAILED_STEP, "5 specs, 1 failure\n"])
def test_a_job_that_succeeded_was_set_up_to_allow_what_failed(wiki, step):
    log = GREEN_LOG + step + "padding\n" * 10_000  # large enough to be remembered
    for outcome, expected in [("failure", "broken 1"), ("SUCCESS", "passed 0"), ("failure", "broken 1")]:
        assert job(wiki, outcome, log) == expected
    assert job(wiki, "success", step, optional=True) == "passed 0"
    assert job(wiki, "success", step) == "broken 1"


@pytest.mark.parametrize("log", [GREEN_LOG + "Killed\n", "===== test session starts =====\n" + FAILED_STEP])
def test_its_success_does_not_mend_a_run_that_died_or_is_cut(wiki, log):
    assert job(wiki, "success", log) == "broken 1"


def test_totals_take_its_word_too(wiki):
    wiki.write({"job.log": GREEN_LOG + FAILED_STEP, "jobs.txt": "job.log success\n"})
    block = "jobs.txt\nrecord_line=(?P<link>\\S+) (?P<outcome>\\S+)\n@follow link\n@totals pytest\n---\n%(passed)d"
    assert output(block) == "2"


def test_a_history_keeps_these_faults(wiki):
    logs = {"1/success": GREEN_LOG + FAILED_STEP, "2/failure": GREEN_LOG + FAILED_STEP, "3/success": GREEN_LOG}
    wiki.write({f"n/{name}/job.log": log for name, log in logs.items()})
    wiki.write({"out/unit.xml": GREEN_XML, "out/job.log": "Killed\n"})
    wiki.run("report", "n/{run}/{outcome}/job.log", "--keep", "h.db")
    wiki.run("report", "out/", "--run", "4", "--keep", "other.db", status=4)
    assert output("h.db\n@view tests\n@runs\n---\n%(verdict)s").split() == ["passed", "broken", "passed"]
    assert output("other.db\n" + RUNS) == "broken 1"


# The block's own patterns

OWN = "record_line=^RESULT (?P<test>\\S+) (?P<status>\\w+)\n"
PANIC = "[   12.3] Kernel panic - not syncing: Attempted to kill init!\n"


def test_a_death_breaks_a_log_that_the_block_reads_itself(wiki):
    wiki.write({"1.log": "RESULT boot PASS\n" + FAILED_STEP, "2.log": "RESULT boot PASS\nEND\n" + PANIC})
    runs = "@runs\n---\n%(verdict)s %(passed)d\n"
    assert output("{run}.log\n" + OWN + runs) == "passed 1\nbroken 1"
    assert "the kernel crashed" in output("2.log\n" + OWN + "@runs\n---\n%(problem)s")
    assert "(run)" in output("{run}.log\n" + OWN + "@history\n---\n%(test)s")
    assert output("2.log\n@to ^END\n" + OWN + runs) == "passed 1"
    assert output("2.log\n" + OWN + "---\n%(test)s") == "boot"


def test_such_a_death_is_kept(wiki):
    wiki.write({"rig.log": "RESULT boot PASS\n" + PANIC})
    wiki.run("report", "rig.log", "-e", OWN.strip(), "--run", "1", "--keep", "h.db", status=4)
    assert output("h.db\n" + RUNS) == "broken 1"


def test_in_a_log_of_many_runs_a_death_at_the_end_breaks_the_last(wiki):
    block = "all.log\nrun=^NIGHT (\\d+)\n" + OWN + "@runs\n---\n%(run)s %(verdict)s"
    log = "NIGHT 1\nRESULT boot PASS\nKilled\nNIGHT 2\nRESULT boot PASS\n"
    wiki.write({"all.log": log})
    assert output(block).endswith("2 passed")
    wiki.write({"all.log": log + PANIC})
    assert output(block) == "1 passed\n2 broken"


# Coverage


def lcov(covered, lines):
    hits = "".join(f"DA:{number + 1},{int(number < covered)}\n" for number in range(lines))
    return f"SF:a.c\n{hits}end_of_record\n"


def coverage(wiki, *nights):
    for run, files in enumerate(nights):
        wiki.write({f"n/{run}/{name}": text for name, text in {"unit.xml": GREEN_XML, **files}.items()})
    return [record.get("coverage") for record in websed.compile("n/{run}/\n@view tests\n@runs").run().records]


BOTH = {"api.info": lcov(9, 10), "web.info": lcov(4, 10)}
API = {"api.info": lcov(9, 10)}


@pytest.mark.parametrize("left", [{}, {"web.info": ""}, {"web.info": lcov(4, 10)[:30]}])
def test_a_lost_coverage_report_leaves_no_total(wiki, left):
    assert coverage(wiki, BOTH, API | left, BOTH) == [65, None, 65]


def test_a_cut_coverage_report_never_gives_a_total(wiki):
    assert coverage(wiki, *[API | {"web.info": lcov(4, 10)[:30]}] * 2) == [None, None]


def test_coverage_reports_may_be_renamed_or_dropped_for_good(wiki):
    renamed = {f"x/{name}": text for name, text in BOTH.items()}
    assert coverage(wiki, BOTH, renamed, {}, API, API) == [65, 65, None, None, 90]
