"""Ant, with its junit, junitlauncher and testng tasks. A run is one build."""

from __future__ import annotations

import re
from functools import cached_property

from websed.results.format import Found, LogFormat, on
from websed.results.model import Test, ToolRun, Totals
from websed.results.parsing import COUNT, SECONDS, Traces, added, red, seconds, totals_of

_JUNIT = r" *\[(?:ant:)?junit(?:launcher)?\](?: |$)"
_ANY = rf"(?P<label>{_JUNIT})?"  # -emacs leaves out the task's label
_TESTNG = r" *\[testng\] "
_OUTCOME = r"(?P<outcome>FAILED|Caused an ERROR|SKIPPED)"
_LANDMARK = r"Test(?:case|suite|s run)?: |Running [\w.$]+$|(?:Test|TEST) \S+ FAILED|Tests FAILED|BUILD [A-Z]+"
# What Ant makes up for a class whose process died. Each formatter then announces the class again.
_CRASHED = (Totals(errors=1), "0")


class _TestClass:
    def __init__(self, name: str | None, line: int) -> None:
        self.name = name
        self.line = line
        self.totals: Totals | None = None
        self.summary: tuple[Totals, str | None] | None = None  # each formatter prints it again
        self.tests: dict[str, Test] = {}

    def test(self, name: str, line: int) -> Test:
        """The same one, if another formatter has named it."""
        name = name.removeprefix(f"{self.name}:")  # so it is spelled after a crash
        full_name = ".".join(filter(None, (self.name, name)))
        return self.tests.setdefault(name, Test(full_name, "passed", line, self.name, name))

    def records(self) -> list[Test]:
        tests = list(self.tests.values())
        totals = self.totals or Totals()
        if self.name and red(totals) and not any(test.status == "failed" for test in tests):
            # With no formatter, the class is all that the log says of a failure.
            test = Test(self.name, "failed", self.line, self.name, kind="failure" if totals.failed else "error")
            test.message = f"{red(totals)} of its {sum(totals)} tests failed. Ant does not say which."
            tests.append(test)
        return tests


class Ant(LogFormat):
    title = "Ant"

    @cached_property
    def _traces(self) -> Traces:
        return Traces()

    @property
    def cut_short(self) -> str:
        return "The log ends before Ant's build does."

    def reset(self) -> None:
        self._suites: list[_TestClass] = []
        self._by_name: dict[str | None, _TestClass] = {}
        self._current: str | None = None
        self._last_test: Test | None = None
        self._testng = Totals()

    def close(self) -> None:
        self._traces.close()
        if self.is_running:
            self._hand_over(self.running())

    def _hand_over(self, run: ToolRun) -> None:
        run.tests += [test for suite in self._suites for test in suite.records()]
        run.totals = added(self._testng, *(suite.totals for suite in self._suites if suite.totals))

    def _is_ants(self, found: Found) -> bool:
        if found["label"]:
            self.running()
        return self.is_running

    def _new_suite(self, name: str | None) -> _TestClass:
        suite = self._by_name[name] = _TestClass(name, self.log.number)
        self._suites.append(suite)
        return suite

    def _suite(self, name: str | None = None) -> _TestClass:
        name = name or self._current
        return self._by_name.get(name) or self._new_suite(name)

    # The build

    @on(r"Buildfile: (?!.* does not exist)\S", "Buildfile: ")
    def _start(self, found: Found) -> None:
        if self.is_running:
            self._hand_over(self.running())
            if not self._suites:
                self.running().discard()
        self.begin()

    @on(r"BUILD (?P<verdict>SUCCESSFUL|FAILED)(?:$| in \d| \(total time)", "BUILD SUCCESSFUL", "BUILD FAILED")
    @on(r"\[INFO\] (?:Executed tasks|BUILD (?P<verdict>SUCCESS|FAILURE))$", "Executed tasks", "] BUILD ")  # in Maven
    def _verdict(self, found: Found) -> None:
        if not self.is_running:
            return
        run = self.running()
        run.end()
        self._hand_over(run)
        if found["verdict"] in ("FAILED", "FAILURE"):
            run.fail(self.problem("The Ant build failed."))
        elif not self._suites and not any(self._testng) and not run.failure:
            run.discard()

    # JUnit

    @on(rf"(?P<label>{_JUNIT})Running (?P<suite>[\w.$]+)(?: in thread \d+)?$", "] Running ")
    def _suite_start(self, found: Found) -> None:
        self.running()
        self._current = found["suite"]
        earlier = self._by_name.get(self._current)
        if not earlier or earlier.summary != _CRASHED:
            self._new_suite(self._current)

    @on(rf"{_ANY}Testsuite: (?P<suite>[\w.$-]+)$", "Testsuite: ")
    @on(r"(?P<label> *\[junitlauncher\] )Testcase: (?P<suite>[\w.$]+)$", "Testcase: ")
    def _suite_heading(self, found: Found) -> None:
        if self._is_ants(found):
            self._current = found["suite"]
            self._suite()

    @on(
        rf"{_ANY}Tests run: (?P<ran>{COUNT}), (?P<counts>Failures: .*?)"
        r"(?:, Time elapsed: (?P<time>[^ ]+) (?:milli )?sec\S*?)?(?:, Thread: \d+, Class: (?P<suite>\S+))?$",
        "Tests run: ",
    )
    def _suite_summary(self, found: Found) -> None:
        if not self._is_ants(found):
            return
        count = {word: int(number) for word, number in re.findall(rf"(\w+): ({COUNT})", found["counts"][:200])}
        skipped = count.get("Skipped", 0) + count.get("Aborted", 0)
        ran, time = int(found["ran"]), found["time"]
        if "Aborted" in count:  # junitlauncher: a skipped test has not run, and each listener keeps its own time
            ran, time = ran + count.get("Skipped", 0), None
        totals = totals_of(ran, count.get("Failures", 0), count.get("Errors", 0), skipped)
        suite = self._suite(found["suite"])
        if suite.summary not in (None, (totals, time)):
            suite = self._new_suite(suite.name)
        suite.summary = totals, time
        suite.totals = totals

    @on(rf"{_ANY}-+ Standard (?:Output|Error) -+$", "- Standard ")
    def _output(self, found: Found) -> None:
        if self._is_ants(found):
            self._follow(None, found, r"-+ -+ -+$")

    # The plain formatter gives any outcome but a pass on the next line.
    @on(rf"{_ANY}Testcase: (?P<name>.+) took (?P<seconds>{SECONDS}) sec$", "Testcase: ")
    def _plain_test(self, found: Found) -> None:
        if self._is_ants(found):
            self._last_test = self._suite().test(found["name"], self.log.number)
            self._last_test.duration = seconds(found["seconds"])

    @on(rf"{_ANY}\s+{_OUTCOME}(?:$|: )", "\tFAILED", "Caused an ERROR", "\tSKIPPED", "  FAILED", "  SKIPPED")
    def _plain_outcome(self, found: Found) -> None:
        if self.is_running and self._last_test:
            self._settle(self._last_test, found)

    @on(rf"{_ANY}Testcase: (?P<name>.+?)(?:\([\w.$]+\))?:\s*{_OUTCOME}", "Testcase: ")
    def _brief_test(self, found: Found) -> None:
        if self._is_ants(found):
            self._settle(self._suite().test(found["name"], self.log.number), found)

    @on(
        rf"(?P<label>{_JUNIT})Test: (?P<name>.+?) took \d+ [a-z ]+\(s\)"
        r"(?: (?P<outcome>FAILED|SKIPPED|ABORTED)(?:: (?P<message>.*))?)?$",
        "] Test: ",
    )
    def _launcher_test(self, found: Found) -> None:
        self.running()
        test = self._suite().test(found["name"], self.log.number)
        test.message = found["message"]
        if found["outcome"]:
            self._settle(test, found)

    def _settle(self, test: Test, found: Found) -> None:
        self._last_test = None
        if found["outcome"] in ("SKIPPED", "ABORTED"):
            if test.status != "failed":
                test.status = "skipped"
            return
        test.status = "failed"
        test.kind = "failure" if found["outcome"] == "FAILED" else "error"
        self._follow(self._traces.of(test), found, _LANDMARK)

    def _follow(self, lines: list[str] | None, found: Found, end: str) -> None:
        """Takes the lines of the same task, up to one that starts with `end`."""
        label = (found["label"] or "").rstrip()

        def follower(line: str) -> bool:
            text = line.removeprefix(label).removeprefix(" ")
            if not line.startswith(label) or re.match(end, text):
                return False
            if lines is not None and (lines or text != "null"):  # an exception with no message
                self.log.keep(lines, text)
            return True

        self.log.follow(follower)

    @on(rf"{_ANY}(?:Test \S+|TEST \S+|Tests) FAILED(?: \((?P<why>crashed|timeout)\))?$", " FAILED")
    def _suite_failed(self, found: Found) -> None:
        if not self._is_ants(found):
            return
        self.running().fail(self.problem("Ant says that a class of tests failed."))
        if found["why"] == "crashed":
            self.running().die(self.problem("The Java process that ran the tests crashed, or was made to exit."))
        elif found["why"]:
            self.running().die(self.problem("The Java process that ran the tests ran out of time."))

    # TestNG

    @on(rf"(?P<label>{_TESTNG})(?P<outcome>FAILED): (?P<name>\S.*)", "] FAILED: ")
    def _testng_failed(self, found: Found) -> None:
        self.running()
        test = self._suite().test(found["name"], self.log.number)
        test.status = "failed"
        self._follow(self._traces.of(test), found, r"(?:PASSED|FAILED|SKIPPED)[ A-Z]*: |={20}|Total tests run: ")

    @on(
        rf"{_TESTNG}Total tests run: (?P<ran>{COUNT}), (?:Passes: \d+, )?"
        rf"Failures: (?P<failed>{COUNT}), Skips: (?P<skipped>{COUNT})",
        "Total tests run: ",
    )
    def _testng_summary(self, found: Found) -> None:
        self.running()
        totals = totals_of(int(found["ran"]), int(found["failed"]), skipped=int(found["skipped"]))
        self._testng = added(self._testng, totals)

    @on(rf"{_TESTNG}(?:Configuration Failures: [1-9]|The tests failed)", "Configuration Failures", "The tests failed")
    def _testng_setup_failed(self, found: Found) -> None:
        self.running().fail(self.problem("TestNG says that the tests, or what sets them up, failed."))
