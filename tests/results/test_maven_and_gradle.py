"""Forms of Maven's and Gradle's logs that the recorded versions do not print."""

import pytest

from tests.support.results import failed, records

BANNER = "-------\n T E S T S\n-------\n\n"
CLASS = "Running shop.TillTest\nTests run: 3, Failures: 0, Errors: 0, Skipped: 0, Time elapsed: 0.1 sec\n"
RESULTS = "\nResults :\n\nTests run: 3, Failures: 0, Errors: 0, Skipped: 0\n"


def failures(log):
    return [(record["test"], record["message"]) for record in failed(records(log))]


def test_surefires_banner_twice_is_one_run():
    assert [record["status"] for record in records(BANNER * 2 + CLASS + RESULTS)] == ["passed"] * 3


@pytest.mark.parametrize("begun", ["Running shop.CartTest\n", "Running The cart\n", CLASS])
def test_a_banner_after_a_class_has_begun_leaves_that_run_cut_short(begun):
    assert [test for test, _ in failures(BANNER + begun + BANNER + CLASS + RESULTS)] == ["(run)"]


@pytest.mark.parametrize(
    ("entry", "test"),
    [
        ("gives the right change(shop.TillSpec): no coins", "shop.TillSpec.gives the right change"),
        ("Till.pay gives 1.5 (or so)(shop.TillSpec): no coins", "shop.TillSpec.Till.pay gives 1.5 (or so)"),
        ("Scenario: Refund(shop.RunCukes): no coins", "shop.RunCukes.Scenario: Refund"),
        ("TillSpec.gives the right change:12 no coins", "TillSpec.gives the right change"),
        ("TillSpec.gives change:12->check:40 » no coins", "TillSpec.gives change"),
        ("TillTest.pays:12 no coins", "TillTest.pays"),
    ],
)
def test_mavens_list_names_a_test(entry, test):
    log = f"{BANNER}Results :\n\nTests in error:\n  {entry}\n\nTests run: 2, Failures: 0, Errors: 1, Skipped: 0\n"
    assert failures(log) == [(test, "no coins")]


def test_a_call_in_mavens_message_is_no_class():
    log = f"{BANNER}Failed tests:\n  TillTest.pays:12 wanted add(Coin)\n\nTests run: 1, Failures: 1, Errors: 0\n"
    assert failures(log) == [("TillTest.pays", "wanted add(Coin)")]


@pytest.mark.parametrize("between", ["Skipping task ':a:classes' as it has no actions.\n", ":b:compileJava\n"])
def test_gradle_may_name_a_task_twice(between):
    log = f":a:compileJava\n:a:test\n:b:compileJava\n:a:classes\n{between}:a:classes UP-TO-DATE\n\nBUILD SUCCESSFUL\n"
    assert [(record["test"], record["status"]) for record in records(log)] == [(":a:test", "passed")]


def test_a_gradle_build_that_starts_over_was_cut_short():
    build = "> Task :compileJava\n> Task :classes\n> Task :test\n"
    assert [test for test, _ in failures(build * 2 + "BUILD SUCCESSFUL in 1s\n")] == ["(run)"]


@pytest.mark.parametrize(
    ("lines", "test"),
    [
        ("shop.TillTest.coinProvider FAILED\n    no coins", "shop.TillTest.coinProvider"),
        ("TillTest.classMethod FAILED\n    no coins", "TillTest.classMethod"),
        ("shop.TillTest FAILED\n    no coins", "shop.TillTest"),
        ("shop.TillTest gives change() FAILED (1.2s)\n    no coins", "shop.TillTest gives change()"),
        ("shop.TillTest\n\n  Test pays() FAILED\n\n  no coins\n  Test opens() PASSED", "pays()"),
        ("Login FAILED\nTillTest > pays() FAILED\n    no coins", "TillTest > pays()"),
    ],
)
def test_gradle_names_a_failure_without_an_arrow(lines, test):
    log = f"> Task :test\n\n{lines}\n\n3 tests completed, 1 failed\n\n> Task :test FAILED\n\nBUILD FAILED in 6s\n"
    assert failures(log) == [(test, "no coins")]


def test_a_line_without_an_arrow_is_no_failure_unless_gradle_counts_it():
    assert failures("> Task :test\nshop.Login.check FAILED\n\nBUILD SUCCESSFUL in 6s\n") == []
