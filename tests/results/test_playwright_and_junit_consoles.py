"""What the recorded files of Playwright's and JUnit's consoles do not show by themselves."""

import re

import pytest

from tests.support.results import content, failed, records


def playwright(name):
    return content(f"playwright/{name}.log").decode()


def junit(name):
    return content(f"junit-console/{name}.log").decode()


def head(log, count):
    return "".join(log.splitlines(keepends=True)[:count])


def outcomes(log):
    return [(record["test"], record["status"], record["kind"]) for record in records(log.encode())]


def failures(log):
    return [record["test"] for record in failed(records(log.encode()))]


def as_github_shows_it(log):
    return re.sub(r"(?m)^::(error|notice) .*?::", r"##[\1]", log).replace("%0A", "\n")


COUPON = "[Mobile Safari] › cart.spec.js › Cart › takes ten off @coupon"


@pytest.mark.parametrize("name", ["github", "green-github"])
def test_playwrights_annotations_count_nothing_twice(name):
    assert outcomes(as_github_shows_it(playwright(name))) == outcomes(playwright(name))


def test_a_repeated_summary_does_not_end_a_run_that_died_before():
    assert failures(head(playwright("green"), 4) + as_github_shows_it(playwright("green-github"))) == ["(run)"]


def test_the_same_run_twice_counts_twice():
    assert outcomes(playwright("list") * 2) == outcomes(playwright("list")) * 2


def test_two_playwright_runs_at_once_are_both_whole():
    lines = playwright("green").splitlines(keepends=True)
    log = "".join(lines[:3]) + head(playwright("flaky"), 3) + "".join(lines[3:]) + playwright("flaky").split("\n", 3)[3]
    assert sorted(status for _, status, _ in outcomes(log)) == ["passed"] * 4 + ["skipped"]


def test_playwrights_marks_on_windows():
    assert outcomes(playwright("list").replace("✓ ", "ok").replace("✘", "x")) == outcomes(playwright("list"))


@pytest.mark.parametrize("name", ["list", "line"])
def test_a_playwright_log_without_its_summary_names_the_failure(name):
    assert failures(playwright(name).partition("  1 failed\n")[0]) == [COUPON, "(run)"]


def test_a_playwright_log_without_its_start_is_not_hidden_by_a_green_run():
    assert failures(playwright("green") + playwright("dot").split("\n", 2)[2]) == [COUPON, "(run)"]


def test_what_a_test_prints_is_not_part_of_playwrights_summary():
    log = playwright("green-dot").replace("  9 passed", "\n  2 failed")
    assert outcomes(log) == outcomes(playwright("green-dot"))


def test_playwright_tests_that_did_not_run_are_not_green():
    assert failures("Running 3 tests using 1 worker\n·\n  2 did not run\n  1 passed (1.0s)\n") == ["(run)"]


def test_a_playwright_run_whose_summary_ends_in_skips_is_whole():
    log = playwright("flaky").replace("1 test using 1 worker", "3 tests using 1 worker, shard 2 of 2") + "  2 skipped\n"
    assert [status for _, status, _ in outcomes(log)] == ["passed", "skipped", "skipped"]


def test_the_line_reporter_names_the_passes_if_none_was_skipped():
    log = "Running 1 test using 1 worker\n\n[1/1] a.spec.js:2:1 › adds\n  1 passed (1.0s)\n"
    assert outcomes(log) == [("a.spec.js › adds", "passed", None)]


def test_a_junit_test_that_fails_twice_is_one_record_with_both_traces():
    log = junit("red4").replace("divides(shop", "loads(shop")
    (record,) = failed(records(log.encode()))
    assert ("no stock" in record["message"], "expected:<42>" in record["details"]) == (True, True)
    assert len(outcomes(log)) == 3


def test_a_numbered_list_in_a_message_names_no_test():
    log = junit("red4").replace("no stock\n", "errors:\n1) No stock\n2) No till\n")
    assert failures(log) == ["shop.CartTest.loads", "shop.CartTest.divides"]


def test_cppunit_is_not_junit():
    assert [record["format"] for record in records(b"...\n\nOK (3 tests)\n")] == [None]


def test_one_junit_console_does_not_end_another_that_died():
    assert failures(head(junit("green5"), 3) + junit("green3")) == ["(run)"]
    assert failures(junit("crash") + "\n" + junit("green5").split("\n", 2)[2]) == ["(run)"]


def test_a_script_that_says_running_hides_no_failure():
    assert len(failures("Running shop.CartTest\n" + junit("red4") + content("ant/green.log").decode())) == 2


def test_the_launchers_summary_alone_counts():
    summary = junit("green5").partition("Test run finished")
    log = "".join(f"[junitlauncher] {line}\n" for line in "".join(summary[1:]).splitlines())
    assert [status for _, status, _ in outcomes(log)] == ["passed"] * 4 + ["skipped"] * 2


@pytest.mark.parametrize(
    "green",
    [
        "== 2 passed in 0.1s ==\n",
        "Running 1 test using 1 worker\n\n  ✓  1 a.spec.js:1:1 › a (2ms)\n\n  1 passed (1s)\n",
    ],
)
@pytest.mark.parametrize(
    ("rest", "is_broken"),
    [
        ("Error: boom\n\n   at c.spec.js:1\n\n> 1 | throw new Error('boom')\n", True),
        ("Error: Cannot find module './nope'\n\n   at helpers.ts:1\n\nError: No tests found\n", True),
        ("Error: handled\n    at Object.<anonymous> (/src/c.spec.js:1:7)\n    at c.spec.js:1:7\n", False),
    ],
)
def test_playwright_cannot_load_a_file_after_a_green_run(green, rest, is_broken):
    assert (("(run)", "failed", "broken") in outcomes(green + rest)) == is_broken
