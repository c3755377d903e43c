"""TRX, the report of Visual Studio, MSTest and `dotnet test --logger trx`."""

from __future__ import annotations

import re

from websed.results.model import Test, Totals
from websed.results.xml_format import Element, ElementFormat, Result
from websed.results.xml_values import count, qualified

_RESULT_TAGS = (
    "UnitTestResult",
    "TestResult",
    "TestResultAggregation",
    "WebTestResult",
    "LoadTestResult",
    "GenericTestResult",
    "ManualTestResult",
)
# Any other outcome is an error. That includes none at all, which is how MSTest writes "Error".
_RESULTS: dict[str, Result] = {
    "Passed": "passed",
    "PassedButRunAborted": "passed",
    "Completed": "passed",
    "Warning": "passed",
    "Failed": "failure",
    "NotExecuted": "skipped",
    "Inconclusive": "skipped",
    "Pending": "skipped",
}
_UNFINISHED = ("Aborted", "Error", "Timeout", "Disconnected", "InProgress", "PassedButRunAborted")
_MESSAGE = "ErrorInfo/Message"
_DETAILS = (_MESSAGE, "ErrorInfo/StackTrace", "Output/StdOut", "Output/StdErr")
_NOTICE = "RunInfo/Text"


class Trx(ElementFormat):
    title = "TRX"
    roots = ("TestRun",)
    texts = (*_DETAILS, _NOTICE)
    holders = _RESULT_TAGS

    def open(self, root: str) -> None:
        super().open(root)
        # The classes are listed apart from the results, before or after them.
        self._classes: dict[str, str] = {}
        self._ids: list[tuple[Test, str]] = []
        self._error: str | None = None

    def opened(self, element: Element) -> None:
        if element.tag in _RESULT_TAGS:
            self._add_result(element)
        elif element.tag == "TestMethod":  # className="Shop.CartTests, Shop, Version=1.0.0.0"
            self._classes[element.parent.get("id")] = re.sub(r", [^()]*\Z", "", element.get("className")[:1000])
        elif element.tag == "Times":
            self.findings.note_time(element.get("start") or element.get("creation"))
        elif element.path == "ResultSummary/Counters":
            counters = element.attributes
            self.stated = Totals(
                passed=count(counters, "passed"),
                failed=count(counters, "failed"),
                errors=count(counters, "error", "timeout", "aborted"),
                skipped=count(counters, "notExecuted", "inconclusive"),
            )

    def closed(self, element: Element) -> None:
        if element.test:
            self._end_result(element, element.test)
        elif element.path == _NOTICE and element.parent.get("outcome") == "Error":
            self._read_error(element.text(_NOTICE))
        elif element.tag == "ResultSummary":
            self._read_outcome(element.get("outcome"))

    def close(self) -> None:
        for test, test_id in self._ids:
            test.suite = self._classes.get(test_id)
            # xUnit.net's names hold their class, and those of MSTest and NUnit do not.
            if test.suite and test.test:
                test.name = test.test.removeprefix(test.suite + ".")
                test.test = qualified(test.suite, test.name)
        super().close()

    def _add_result(self, element: Element) -> None:
        if self.run.tests and self.run.tests[-1] is element.holder.test:
            self.run.tests.pop()  # it only sums up its rows
        name = element.get("testName")
        row = element.get("dataRowInfo")
        if row and "(" not in name:  # MSTest 1 gives all rows one name
            name += f" (Data Row {row})"
        test = self.add(element, _RESULTS.get(element.get("outcome"), "error"), name or None)
        test.duration = _seconds(element.get("duration"))
        element.reds_before += test.status == "failed"  # from here on, only its rows count
        self._ids.append((test, element.get("testId") or element.holder.get("testId")))

    def _end_result(self, element: Element, test: Test) -> None:
        if test.status == "passed":
            return
        test.message = element.text(_MESSAGE)
        if test.status == "skipped":
            return
        test.message = test.message or f"Its outcome is {element.get('outcome') or 'Error'}."
        test.details = element.text(*_DETAILS)
        has_rows = self.run.tests[-1] is not test
        if has_rows and not self.holds_failure(element):
            self.run.add(test)

    def _read_error(self, text: str) -> None:
        self._error = self._error or text
        if "test run was aborted" in text[:200].lower():
            self.run.die(self.problem("The test run was aborted.", text))

    def _read_outcome(self, outcome: str) -> None:
        if outcome in _UNFINISHED:
            self.run.die(self.problem(f"The test run did not finish: its outcome is {outcome}.", self._error))
        elif outcome == "Failed":
            self.run.fail(self.problem("The TRX file says that the run failed.", self._error))


def _seconds(span: str) -> float | None:
    """Of `00:00:01.2345678`, which may have days in front."""
    found = re.fullmatch(r"(?:([0-9]{1,5})\.)?([0-9]{1,2}):([0-9]{2}):([0-9]{2}(?:\.[0-9]{1,9})?)", span)
    if not found:
        return None
    days, hours, minutes, rest = map(float, found.groups("0"))
    return 86400 * days + 3600 * hours + 60 * minutes + rest
