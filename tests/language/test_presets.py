"""The presets, on logs of the real runners (see fixtures/runners/record.sh)."""

from functools import cache

import pytest

import websed
from tests.conftest import FIXTURES

RUNNERS = ["pytest", "unittest", "maven", "ctest", "gtest", "cargo", "go", "jest", "tap"]
MISS = None
# passed, failed, errors, skipped
TOTALS = {
    "pass": (3, 0, 0, 1), "mixed": (2, 1, 0, 1), "failed": (0, 3, 0, 1), "crash": MISS, "broken": MISS,
    "colour": (2, 1, 0, 1), "verbose": (2, 1, 0, 1), "quiet": (2, 1, 0, 1), "unlisted": (2, 1, 0, 1),
    "node": (2, 1, 0, 1),
    "pytest-tox": (5, 1, 0, 2), "maven-modules": (4, 2, 0, 2), "go-quiet": (0, 1, 0, 0), "go-quietpass": (1, 0, 0, 0),
    "pytest-broken": (0, 0, 1, 0), "unittest-broken": (0, 0, 1, 0), "ctest-broken": (3, 1, 0, 2),
    "go-broken": (3, 0, 1, 1), "jest-broken": (3, 0, 1, 1),
}  # fmt: skip
SHORT_NAMES = {
    "pytest": "test_divides", "unittest": "test_divides (test_calc.Calc.test_divides)", "maven": "divides(CalcTest)",
    "ctest": "divides", "gtest": "Calc.divides", "cargo": "divides", "go": "Test_divides", "jest": "calc › divides",
    "tap": "divides",
}  # fmt: skip
LOGS = {file.stem: file.read_bytes() for file in sorted(FIXTURES.glob("runners/*.log"))}
STAMPS = [b"2026-01-02T03:04:05.1234567Z ", b"[2026-01-02T03:04:05.123Z] ", b"03:04:05  ", b"[   12.345678] "]


@cache
def preset(name):
    return websed.compile(f"@use {name}")


def records(name, log):
    try:
        return preset(name).run_text(log).records
    except websed.Miss:
        return MISS


def totals(runner, log):
    found = records(runner, log)
    return found and tuple(found[0].values())


@pytest.mark.parametrize("name", LOGS)
def test_totals_and_failures(name):
    runner, case = name.split("-")
    expected = TOTALS.get(name, TOTALS.get(case))
    failures = records(runner + "-failures", LOGS[name])
    assert totals(runner, LOGS[name]) == expected
    assert failures is MISS if expected is MISS else len(failures) == expected[1] + expected[2]
    assert all(list(each) == ["test", "message"] and all(each.values()) for each in failures or ())
    if case == "mixed":
        assert failures[0]["test"] == SHORT_NAMES[runner]


@pytest.mark.parametrize("name", LOGS)
def test_timestamps_colour_and_trailing_space_change_nothing(name):
    runner, log = name.split("-")[0], LOGS[name]
    for stamp in STAMPS:
        dressed = b"".join(stamp + b"\x1b[1m" + line + b"\x1b[0m  \r\n" for line in log.splitlines())
        assert [records(each, dressed) for each in (runner, runner + "-failures")] == [
            records(each, log) for each in (runner, runner + "-failures")
        ]


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_log_of_another_tool_is_a_miss(runner):
    others = [b"", b"Killed\n", *(log for name, log in LOGS.items() if not name.startswith(runner))]
    assert [records(name, log) for name in (runner, runner + "-failures") for log in others] == [MISS] * 2 * len(others)


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_red_log_cut_anywhere_is_never_green(runner):
    log = LOGS[f"{runner}-mixed"]
    for end in range(0, len(log), 3):
        found = totals(runner, log[:end])
        assert found is MISS or found[1] == 1, log[:end]
        assert records(runner + "-failures", log[:end]) != [], log[:end]


@pytest.mark.parametrize("runner", RUNNERS)
def test_several_runs_are_summed_and_one_that_died_is_a_miss(runner):
    good, bad = LOGS[f"{runner}-pass"], LOGS[f"{runner}-mixed"]
    assert totals(runner, bad + good) == totals(runner, good + bad) == (5, 1, 0, 2)
    assert totals(runner, good + LOGS.get(f"{runner}-crash", bad[:30])) is MISS


def test_ktap_with_subtests():
    log = """KTAP version 1
1..2
    KTAP version 1
    # Subtest: lists
    1..2
    ok 1 list_add
    # list_del: EXPECTATION FAILED at lib/list-test.c:42
    not ok 2 list_del
not ok 1 lists
ok 2 timers # SKIP no clock
"""
    assert totals("tap", log) == (1, 1, 0, 1)
    assert totals("tap", log.replace("not ok 1", "ok 1"))[1] == 1
    assert records("tap-failures", log) == [
        {"test": "lists > list_del", "message": "list_del: EXPECTATION FAILED at lib/list-test.c:42"},
    ]


def test_pytest_names_a_test_as_its_report_is_headed():
    log = (FIXTURES / "results/pytest/red.log").read_bytes()
    assert "TestSum.test_six[9 - 4]" in [each["test"] for each in records("pytest-failures", log)]


def test_jest_under_lerna():
    log = LOGS["jest-mixed"]
    labelled = b"".join(b"cart: " + line for line in log.splitlines(keepends=True))
    assert totals("jest", labelled) == (2, 1, 0, 1)
    assert records("jest-failures", labelled) == records("jest-failures", log)
    assert totals("jest", b"cart: Tests:       1 failed, 2 passed, 3 total\n") == (2, 1, 0, 0)


def test_default_outputs_name_each_of_several_documents(wiki):
    wiki.write({"a.log": LOGS["pytest-pass"], "b.log": LOGS["pytest-mixed"]})
    assert wiki.run("-e", "@use pytest", "*.log").out.splitlines() == [
        "a.log: 3 passed, 0 failed, 0 errors, 1 skipped",
        "b.log: 2 passed, 1 failed, 0 errors, 1 skipped",
    ]
    assert wiki.run("-e", "@use pytest-failures", "a.log").out == "No failures.\n"
    assert wiki.run("-e", "@use pytest-failures", "b.log").out == "test_divides: assert 41 == 42\n"


def test_every_preset_works_in_a_host(wiki):
    for runner in RUNNERS:
        wiki.write({"log": LOGS[f"{runner}-mixed"]})
        assert "divides" in websed.process_page(f"<<<#!WebSed log @use {runner}-failures >>>").text
