"""JUnit XML, as Surefire, Gradle, pytest, Jest, CTest, Bazel and many others write it."""

from __future__ import annotations

from math import inf
from operator import eq
from typing import Any

from websed.results.formats.junit_reader import Cases, JunitReader, Outcome, Suite
from websed.results.formats.junit_repeats import told_apart, without_reruns
from websed.results.formats.telling_line import last_word
from websed.results.model import BROKEN, Table, Test
from websed.results.xml_format import XmlFormat
from websed.results.xml_values import qualified, seconds

_Texts = list[str | None]
# Node's runner gives every case this class.
_NODE_CLASS = "test"
# A later case can change an earlier one's name or result, so a file is held. One with more cases streams as it is.
_MOST_HELD = 100_000


class Junit(XmlFormat):
    title = "JUnit"
    roots = ("testsuites", "testsuite")

    def open(self, root: str) -> None:
        self.begin_run(root)
        self.run.take_table = self._take_table
        self._reader = JunitReader(self.budget, keeps_output=True)
        self.xml = self._reader.xml

    def close(self) -> None:
        # Beside cases, a header is no count of tests: it may count attempts, subtests or assertions.
        self.run.end(None if self._reader.has_case else self._reader.stated)

    def _take_table(self) -> Table:
        self.findings.note_time(self._reader.timestamp)
        can_hold = not self._reader.has_read_more_than(_MOST_HELD, self.budget.limits.held_bytes // 2)
        if can_hold and not (self.xml.has_stopped or self.run.death):
            return Table([], [], [], [], [], {})
        cases = self._reader.take()
        tests, suites, names = _names(cases)
        if can_hold and len(set(tests)) < len(tests):
            cases = without_reruns(cases, tests)
            tests, suites, names = _names(cases)
            tests = told_apart(tests, cases.suites)
        durations = _durations(cases.times)
        notable = {}
        for row, outcome in cases.outcomes.items():
            test = Test(tests[row], "passed", cases.lines[row], suites[row], names[row], duration=durations[row])
            notable[row] = _with_outcome(test, outcome)
        return Table(tests, suites, names, durations, cases.lines, notable)


def _names(cases: Cases) -> tuple[_Texts, _Texts, _Texts]:
    """The columns `test`, `suite` and `name`."""
    classes: list[Any] = cases.classes
    names: list[Any] = cases.names
    if all(classes) and all(names) and _NODE_CLASS not in classes and not any(map(eq, classes, names)):
        return list(map(".".join, zip(classes, names))), classes, names
    pairs = list(map(_test_and_suite, classes, names, cases.suites))
    return [test for test, _ in pairs], [suite for _, suite in pairs], names


def _test_and_suite(classname: str | None, name: str | None, suite: Suite) -> tuple[str | None, str | None]:
    if classname == _NODE_CLASS and suite.name != "pytest":
        return qualified(suite.path, name), suite.path
    if classname and classname != name:
        return qualified(classname, name), classname
    # Jest and CTest give the full name twice, and pytest gives no class to a file that it cannot load.
    if classname or suite.name in (name, "pytest"):
        return name, suite.name
    return qualified(suite.name, name), suite.name


def _durations(times: list[Any]) -> list[float | None]:
    try:
        lengths: list[Any] = list(map(float, times))
    except (TypeError, ValueError):
        return list(map(seconds, times))
    has_negative = "-" in "".join(times) and min(lengths) < 0
    if has_negative or not sum(lengths) < inf:
        return list(map(seconds, times))
    return lengths


def _with_outcome(test: Test, outcome: Outcome) -> Test:
    test.message = outcome.message
    test.details = "\n\n".join(outcome.details + outcome.output)
    if outcome.status == "skipped":
        test.status = "skipped"
    elif outcome.status == "passed":
        test.kind = "flaky"
        test.message = outcome.retry
    elif outcome.is_broken:
        test.test, test.status, test.kind = BROKEN, "failed", "broken"
    else:
        test.status = "failed"
        test.kind = "error" if outcome.status == "error" else "failure"
        if outcome.message in (None, "", "Failed") and outcome.output and not outcome.details:  # as CTest writes it
            test.message = last_word(test.details.splitlines()) or "Failed"
    return test
