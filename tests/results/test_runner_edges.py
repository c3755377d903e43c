"""Logs that are a line away from being read wrongly, each beside its healthy twin."""

import json

import pytest

import websed
from tests.support.results import content

VIEW = websed.compile("@view tests\n---\ndone")


def records(log):
    return VIEW.run_text(log).records


def results(log):
    return [(record["test"], record["kind"] or record["status"]) for record in records(log)]


def is_green(log):
    return all(record["status"] != "failed" for record in records(log))


def is_broken(log):
    return records(log)[-1]["kind"] == "broken"


# TAP


@pytest.mark.parametrize(
    "opening", ["ok 1 - till {", "ok 1 - till # time=3ms {", "ok 1 - till\n  ---\n  at: here\n  ...\n{"]
)
@pytest.mark.parametrize("printed", ["", "coins dropped\n"])
def test_subtests_in_braces_are_read_after_the_plan_is_met(opening, printed):
    log = f"TAP version 13\n1..1\n{opening}\n    1..1\n    not ok 1 - refunds\n{printed}}}\n"
    assert results(log) == [("till > refunds", "failure")]
    assert results(log.replace("not ok", "ok")) == [("till", "passed")]


def test_braces_nest_and_keep_their_own_plans():
    log = "1..1\nok 1 - shop {\n    1..1\n    ok 1 - till {\n        1..1\n        not ok 1 - refunds\n    }\n}\n"
    assert results(log) == [("shop > till > refunds", "failure")]
    assert is_broken("1..1\nok 1 - till {\n    1..2\n    ok 1 - pays\n}\n")
    assert is_broken("1..1\nok 1 - till {\n    ok 1 - pays\n")


def test_a_name_may_end_in_a_brace():
    assert is_green("1..1\nok 1 - parses {\n1..1\nok 1 - adds\n")


@pytest.mark.parametrize(
    "log",
    [
        "1..1\nok 1 opens\nok 900000001 closes\n",
        "1..1\nok 1 opens\n# a comment\nok 7 closes\n",
        "1..1\nok 1 - opens\nsome output\nok 7 - closes\n",
        "ok 1 opens\n1..1\nok 7 closes\n",
        "1..1\nok\nok\n",
        "1..2\nok 0 opens\nok 1 closes\n",
    ],
)
def test_a_result_outside_the_plan_breaks_the_run(log):
    assert is_broken(log)


def test_another_programs_ok_is_no_result():
    assert results("1..1\nok 1 opens\n$ ./health-check\nok 200\n") == [("opens", "passed")]


@pytest.mark.parametrize("before", ["# Subtest: till.js\n", "# Subtest: till.js\n(node:7) Warning: old\n", "ok 200\n"])
def test_a_line_before_the_version_is_no_run(before):
    assert results(before + "TAP version 13\nok 1 - pays\n1..1\n") == [("pays", "passed")]


@pytest.mark.parametrize("before", ["1..2\n", "ok 1 - opens\n", "TAP version 13\n# Subtest: till.js\n"])
def test_a_version_does_not_hide_a_run_that_died(before):
    assert is_broken(before + "TAP version 13\nok 1 - pays\n1..1\n")


@pytest.mark.parametrize(
    "log",
    [
        "KTAP version 1\n1..1\n    KTAP version 1\n    # Subtest: q\n    1..2\n    ok 1 a\n    ok 2 b # SKIP\nok 1 q\n",
        "KTAP version 1\n1..1\n  KTAP version 1\n  ok 1 a\n  ok 2 b # SKIP\nok 1 q\n",
        "TAP version 14\n1..1\n    # Subtest: q\n    1..2\n    ok 1 - a\n    ok 2 - b # SKIP\nok 1 - q\n",
    ],
)
def test_kunits_cases_count_without_totals(log):
    assert results(log) == [("q > a", "passed"), ("q > b", "skipped")]


def test_other_subtests_of_version_14_do_not_count():
    assert results("TAP version 14\n# Subtest: q\n    1..1\n    ok 1 - a\nok 1 - q\n1..1\n") == [("q", "passed")]


def test_tapes_heading_tells_apart_only_the_names_that_collide():
    log = (
        "TAP version 13\n# opens\nok 1 should throw\nok 2 has a key\nok 3 should throw\n"
        "printed\n# closes\nprinted\nnot ok 4 should throw\n  ---\n    operator: throws\n  ...\nok 5 should throw\n"
        "\n1..5\n# tests 5\n# pass  4\n# fail  1\n"
    )
    assert [name for name, _ in results(log)] == [
        "opens > should throw",
        "has a key",
        "opens > should throw (2)",
        "closes > should throw",
        "closes > should throw (2)",
    ]


@pytest.mark.parametrize(
    "log", ["# took 3 s\nok 1 - a\nok 2 - a\n1..2\n", "TAP version 13\n1..2\n# took 3 s\nok 1 a\nok 2 a\n"]
)
def test_other_tools_comments_are_no_headings(log):
    assert results(log) == [("a", "passed"), ("a (2)", "passed")]


# Go

GO_PASS = "ok  \tshop/cart\t0.002s\n"
NO_TESTS = "testing: warning: no tests to run\nPASS\n"


def go_events(package, text):
    events = [{"Action": "output", "Package": package, "Output": line} for line in text.splitlines(keepends=True)]
    return "".join(json.dumps(event) + "\n" for event in [*events, {"Action": "pass", "Package": package}])


@pytest.mark.parametrize("coverage", ["", "coverage: 0.0% of statements\n"])
@pytest.mark.parametrize("note", ["", " [no tests to run]"])
def test_a_go_package_that_ran_no_test_counts_for_nothing(coverage, note):
    empty = f"{NO_TESTS}{coverage}ok  \tshop/till\t0.002s{note}\n"
    for nothing, something in [(empty, GO_PASS), (go_events("shop/till", empty), go_events("shop/cart", GO_PASS))]:
        assert [record["message"] for record in records(nothing)] == ["No test ran."]
        assert results(nothing + something) == results(something + nothing) == [(None, "passed")]


def test_a_go_test_may_start_a_binary_that_runs_none():
    assert results(NO_TESTS + "PASS\n" + GO_PASS) == [(None, "passed")]


@pytest.mark.parametrize(
    "rest",
    [
        "panic: no coins",
        "printed\npanic: no coins\n\ngoroutine 1 [running]:\nshop/till.init()\n",
        "fatal error: all goroutines are asleep - deadlock!\n\ngoroutine 1 [chan receive]:\n",
        "==================\nWARNING: DATA RACE\n",
        "FAIL\tshop/ti",
        "--- FAI",
        "=== RU",
        "?   \tshop/docs\t[no test files]\nFAIL\n",
    ],
)
def test_a_go_log_that_is_cut_in_a_later_package_is_broken(rest):
    assert is_broken(GO_PASS + rest)


def test_a_stack_that_a_passing_go_package_printed_is_no_failure():
    assert is_green(GO_PASS + "printed\npanic: caught\n\ngoroutine 1 [running]:\nPASS\nok  \tshop/till\t0.002s\n")
    assert is_green(GO_PASS + "http: panic serving\ngoroutine 7 [running]:\n")


def test_a_go_build_that_fails_twice_has_its_own_error_each_time():
    log = content("go-json/build-error.jsonl").decode()
    first, second = records(log + log.replace("undefined: missing", "undefined: other"))
    assert first["message"].endswith("undefined: missing")
    assert second["details"] == first["details"].replace("missing", "other")


# cargo

TARGET = "     Running tests/api.rs (target/debug/deps/api-0123456789abcdef)\n"
CARGO_RUN = TARGET + "\nrunning 1 test\ntest adds ... ok\n\ntest result: ok. 1 passed; 0 failed; 0 ignored\n\n"


@pytest.mark.parametrize(
    "prefix", ["", "2026-01-02T03:04:05.1234567Z ", "[2026-01-02T03:04:05.123Z] ", "#12 3.456 ", "03:04:05  "]
)
def test_cargo_cut_at_any_character_after_running_is_broken(prefix):
    whole = "".join(prefix + line for line in CARGO_RUN.splitlines(keepends=True))
    for end in range(whole.index("Running") + len("Running"), whole.index("test result")):
        assert is_broken(whole + whole[:end]), whole[:end]


@pytest.mark.parametrize("rest", [TARGET + "all is well\n", "     Running `target/debug/shop`\n"])
def test_cargo_may_run_a_program_that_has_no_summary(rest):
    assert is_green(CARGO_RUN + rest)


# dotnet


def platform(lines, failed=0, after=""):
    verdict = "Failed" if failed else "Passed"
    return (
        f"MSTest v4.4.0 (UTC 08/20/2026)\n{lines}\nTest run summary: {verdict}! - Shop.dll\n  total: 3\n"
        f"  failed: {failed}\n  succeeded: {3 - failed}\n  skipped: 0\n  duration: 120ms\n{after}"
    )


@pytest.mark.parametrize(
    ("line", "is_missed"),
    [
        ("    Total - Line: 50.0% < 80.0% threshold", True),
        ("    Total - Line (Minimum over Module): 70,0% < 80,0% threshold", True),
        ("The total line coverage is below the specified 80", True),
        ("    Total - Line: 85.0% >= 80.0% threshold", False),
    ],
)
def test_dotnets_coverage_threshold(line, is_missed):
    assert is_broken(platform("", after=f"\n  Coverage Threshold Results:\n{line}\n")) == is_missed


ADDS = "failed (try 1) Adds (5ms)\n"
PAYS = "failed (try 1) Pays (5ms)\n"


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (platform(ADDS), {"Adds": "flaky"}),
        (platform(ADDS + "failed (try 2) Adds (5ms)\n"), {"Adds": "flaky"}),
        (platform(ADDS + "failed (try 2) Adds (5ms)\n", 1), {"Adds": "failure"}),
        (platform(ADDS + "skipped (try 2) Adds (5ms)\n"), {"Adds": "skipped"}),
        (platform(ADDS + "failed Pays (5ms)\n", 1), {"Adds": "flaky", "Pays": "failure"}),
        (platform(ADDS + PAYS + "failed (try 2) Pays (5ms)\n", 1), {"Adds": "flaky", "Pays": "failure"}),
        (platform(ADDS + PAYS + "failed (try 2) Pays (5ms)\n", 2), {"Adds": "failure", "Pays": "failure"}),
        (platform(ADDS + PAYS + "passed (try 2) Pays (5ms)\n", 1), {"Adds": "failure", "Pays": "flaky"}),
        (platform(ADDS + PAYS, 1, "  Pays failed -> passed (2 attempts)\n"), {"Adds": "failure", "Pays": "flaky"}),
        (platform("failed Pays (5ms)\n"), {"Pays": "failure"}),
    ],
)
def test_a_retried_dotnet_test_has_its_last_result(log, expected):
    assert [(name, result) for name, result in results(log) if name] == list(expected.items())


# A run that nothing marks the start of

ENDED = {
    "pytest": "..  [100%]\n2 passed in 0.1s\n",
    "unittest": "..\n" + "-" * 70 + "\nRan 2 tests in 0.1s\n\nOK\n",
    "rspec": "..\n\nFinished in 0.1 seconds (files took 0.1 seconds to load)\n2 examples, 0 failures\n\n",
    "mocha": "\n  ..\n\n  2 passing (3ms)\n\n",
    "go": GO_PASS,
}


@pytest.mark.parametrize("format", ENDED)
@pytest.mark.parametrize(
    "rest",
    [
        "..F",
        "next\n..F.F\n\n",
        "next\nE.",
        "next\n.F    [ 4",
        "next\n  ..!.",
        "$ pytest -q system\n",
        "+ CI=1 .venv/bin/python -m unittest discover\n...",
        "$ go test ./...\n",
    ],
)
def test_a_log_that_ends_in_another_run_is_broken(format, rest):
    assert is_broken(ENDED[format] + rest)


@pytest.mark.parametrize("format", ["pytest", "unittest", "rspec"])
def test_dots_right_after_a_summary_are_another_run(format):
    log = ENDED[format] + "....."
    assert websed.compile(f"@view tests {format}\n---\ndone").run_text(log).records[-1]["kind"] == "broken"


@pytest.mark.parametrize("format", ENDED)
@pytest.mark.parametrize(
    "rest",
    [
        "Uploading\n.....",
        "...\n",
        "$ pytest --version\npytest 9.2.0\n",
        "$ pytest > more.log\n",
        "$ pip install pytest\n",
    ],
)
def test_other_dots_and_commands_are_no_run(format, rest):
    assert is_green(ENDED[format] + rest)


@pytest.mark.parametrize("format", ["pytest", "unittest", "rspec"])
@pytest.mark.parametrize("command", ["", "$ python -m {} system\n"])
def test_failures_among_dots_need_a_summary_wherever_the_log_ends(format, command):
    log = ENDED[format] + command.format(format) + "....\n..F.\nUploading\ndone\n"
    assert is_broken(log)
    assert is_green(log.replace("..F.", "...."))


# Names


@pytest.mark.parametrize("before", ["", "FAILED test_cart.py::test_adds\n1 failed in 0.1s\n"])
def test_quiet_pytest_names_a_file_that_cannot_be_collected(before):
    log = "==== ERRORS ====\n__ ERROR collecting test_till.py __\nE   ImportError: no coins\n1 error in 0.35s\n"
    last = records(before + log)[-1]
    assert (last["test"], last["kind"], last["message"]) == ("test_till.py", "error", "ImportError: no coins")


def test_a_failure_and_the_error_in_its_teardown_each_have_their_own_text():
    log = (
        "== test session starts ==\n== ERRORS ==\n__ ERROR at teardown of test_a __\nE   OSError: teardown\n"
        "== FAILURES ==\n__ test_a __\nE   AssertionError: body\n== short test summary info ==\n"
        "FAILED t.py::test_a - Asse...\nERROR t.py::test_a - OSEr...\n== 1 failed, 1 error in 0.1s ==\n"
    )
    assert [(each["test"], each["kind"], each["message"], each["details"]) for each in records(log)] == [
        ("t.py::test_a", "error", "OSError: teardown", "E   OSError: teardown"),
        ("t.py::test_a", "failure", "AssertionError: body", "E   AssertionError: body"),
    ]


@pytest.mark.parametrize("titles", ["\n       \n         Cart", "Cart\n       \n         "])
def test_a_mocha_suite_may_have_no_title(titles):
    (record,) = records(f"  0 passing (3ms)\n  1 failing\n\n  1) {titles}\n           adds:\n     Error: no coins\n")
    assert (record["test"], record["suite"], record["message"]) == ("Cart adds", "Cart", "Error: no coins")


def test_busted_names_its_failures_and_its_skips_are_none():
    start = "[==========] Running tests from scanned files.\n"
    green = (
        f"{start}[==========] 2 tests from 1 test file ran. (2.1 ms total)\n[  PASSED  ] 1 test.\n"
        "[ SKIPPED  ] 1 test, listed below:\n[ SKIPPED  ] cart_spec.lua @ 3: cart ships\n"
    )
    red = green.replace("2 tests", "4 tests") + (
        "[  FAILED  ] 1 test, listed below:\n[  FAILED  ] cart_spec.lua @ 5: cart adds\nnot 90\n\n"
        "[  ERROR   ] 1 error, listed below:\n[  ERROR   ] cart_spec.lua:9: cart pays\nno coins\n\n 1 ERROR\n"
    )
    assert results(green) == [(None, "passed"), (None, "skipped")]
    assert [(each["test"], each["kind"], each["message"]) for each in records(red) if each["kind"]] == [
        ("cart_spec.lua: cart adds", "failure", "not 90"),
        ("cart_spec.lua: cart pays", "error", "no coins"),
    ]
    assert is_broken(green + start)


@pytest.mark.parametrize(("word", "result"), [("PASS", "passed"), ("FAIL", "failure")])
def test_the_name_of_a_go_subtest_may_end_in_dashes(word, result):
    starts = "=== RUN   TestYaml\n=== RUN   TestYaml/---\n"
    log = f"{starts}--- {word}: TestYaml (0.00s)\n    --- {word}: TestYaml/--- (0.00s)\n{word}\n"
    assert results(log) == [("TestYaml", result), ("TestYaml/---", result)]
