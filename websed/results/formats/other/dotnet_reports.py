"""The XML reports of .NET's test runners: TRX, NUnit's and xUnit.net's."""

from __future__ import annotations

import re

from websed.results.format import Element, ElementFormat, Result
from websed.results.model import Test, Totals
from websed.results.parsing import LONGEST_SCOPE, added, count, qualified, seconds

_TRX_RESULT_TAGS = (
    "UnitTestResult",
    "TestResult",
    "TestResultAggregation",
    "WebTestResult",
    "LoadTestResult",
    "GenericTestResult",
    "ManualTestResult",
)
# Any other outcome is an error. That includes none at all, which is how MSTest writes "Error".
_TRX_RESULTS: dict[str, Result] = {
    "Passed": "passed",
    "PassedButRunAborted": "passed",
    "Completed": "passed",
    "Warning": "passed",
    "Failed": "failure",
    "NotExecuted": "skipped",
    "Inconclusive": "skipped",
    "Pending": "skipped",
}
_TRX_UNFINISHED = ("Aborted", "Error", "Timeout", "Disconnected", "InProgress", "PassedButRunAborted")
_TRX_MESSAGE = "ErrorInfo/Message"
_TRX_DETAILS = (_TRX_MESSAGE, "ErrorInfo/StackTrace", "Output/StdOut", "Output/StdErr")
_TRX_NOTICE = "RunInfo/Text"

# Any other is an error, such as NUnit 2's "Error", "NotRunnable" and "Cancelled".
_NUNIT_RESULTS: dict[str, Result] = {
    "passed": "passed",
    "success": "passed",
    "warning": "passed",
    "failed": "failure",
    "failure": "failure",
    "skipped": "skipped",
    "ignored": "skipped",
    "inconclusive": "skipped",
}
# NUnit 3 says how a test failed in a label.
_NUNIT_ERROR_LABELS = ("Error", "Invalid", "Cancelled")
_NUNIT_MESSAGES = ("failure/message", "reason/message")
_NUNIT_DETAILS = (*_NUNIT_MESSAGES, "failure/stack-trace", "test-case/output")

_XUNIT_RESULTS: dict[str, Result] = {"Pass": "passed", "Fail": "failure", "Skip": "skipped", "NotRun": "skipped"}
_XUNIT_MESSAGE = "failure/message"
_XUNIT_DETAILS = (_XUNIT_MESSAGE, "failure/stack-trace", "test/output")
# Version 1 has an element more.
_XUNIT_REASONS = ("test/reason", "reason/message")


class Trx(ElementFormat):
    """The report of Visual Studio, MSTest and `dotnet test --logger trx`."""

    title = "TRX"
    roots = ("TestRun",)
    texts = (*_TRX_DETAILS, _TRX_NOTICE)
    holders = _TRX_RESULT_TAGS

    def open(self, root: str) -> None:
        super().open(root)
        # The classes are listed apart from the results, before or after them.
        self._classes: dict[str, str] = {}
        self._ids: list[tuple[Test, str]] = []
        self._error: str | None = None

    def opened(self, element: Element) -> None:
        if element.tag in _TRX_RESULT_TAGS:
            self._add_result(element)
        elif element.tag == "TestMethod":  # className="Shop.CartTests, Shop, Version=1.0.0.0"
            self._classes[element.parent.get("id")] = re.sub(
                r", [^()]*\Z", "", element.get("className")[:LONGEST_SCOPE]
            )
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
        elif element.path == _TRX_NOTICE and element.parent.get("outcome") == "Error":
            self._read_error(element.text(_TRX_NOTICE))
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
        test = self.add(element, _TRX_RESULTS.get(element.get("outcome"), "error"), name or None)
        test.duration = seconds(element.get("duration"))
        element.reds_before += test.status == "failed"  # from here on, only its rows count
        self._ids.append((test, element.get("testId") or element.holder.get("testId")))

    def _end_result(self, element: Element, test: Test) -> None:
        if test.status == "passed":
            return
        test.message = element.text(_TRX_MESSAGE)
        if test.status == "skipped":
            return
        test.message = test.message or f"Its outcome is {element.get('outcome') or 'Error'}."
        test.details = element.text(*_TRX_DETAILS)
        has_rows = self.run.tests[-1] is not test
        if has_rows and not self.holds_failure(element):
            self.run.add(test)

    def _read_error(self, text: str) -> None:
        self._error = self._error or text
        if "test run was aborted" in text[:200].lower():
            self.run.die(self.problem("The test run was aborted.", text))

    def _read_outcome(self, outcome: str) -> None:
        if outcome in _TRX_UNFINISHED:
            self.run.die(self.problem(f"The test run did not finish: its outcome is {outcome}.", self._error))
        elif outcome == "Failed":
            self.run.fail(self.problem("The TRX file says that the run failed.", self._error))


class Nunit(ElementFormat):
    """The XML of NUnit 2 (`<test-results>`) and of NUnit 3 and later (`<test-run>`)."""

    title = "NUnit"
    roots = ("test-run", "test-results", "test-suite")
    texts = _NUNIT_DETAILS
    holders = ("test-case", "test-suite")

    def opened(self, element: Element) -> None:
        if element.tag == "test-case":
            self._add_case(element)
        elif element.tag == "test-run":
            self.findings.note_time(element.get("start-time") or element.get("run-date"))
            self.stated = Totals(
                passed=count(element.attributes, "passed", "warnings"),
                failed=count(element.attributes, "failed"),
                skipped=count(element.attributes, "skipped", "inconclusive"),
            )
        elif element.tag == "test-results":
            self.findings.note_time(f"{element.get('date')} {element.get('time')}".strip())
            failed = count(element.attributes, "failures")
            errors = count(element.attributes, "errors")
            passed = count(element.attributes, "total") - failed - errors - count(element.attributes, "inconclusive")
            self.stated = Totals(max(passed, 0), failed, errors, count(element.attributes, "not-run", "inconclusive"))

    def closed(self, element: Element) -> None:
        if element.test:
            # Before 2.5 there is no `result`, and some writers leave out `success` too.
            if not element.get("result") and element.text("failure/message", "failure/stack-trace"):
                self.set_result(element.test, "failure")
            _explain_nunit(element.test, element)
        elif element.tag == "test-suite":
            self._end_suite(element)
        elif element.tag == "test-run" and element.get("label") == "Cancelled":
            self.run.die(self.problem("The test run was cancelled."))
        elif element.tag == "test-run" and element.get("result").startswith("Failed"):
            self.run.fail(self.problem("NUnit says that the run failed."))

    def _add_case(self, case: Element) -> None:
        result = _nunit_result(case)
        if result is None:  # a listing, as from --explore
            return
        full_name = case.get("fullname") or case.get("name")
        if case.get("fullname").endswith("." + case.get("name")):
            name = case.get("name")
            suite = full_name.removesuffix("." + name)
        else:
            # The last dot before the arguments, which may hold dots too.
            suite = full_name.partition("(")[0].rpartition(".")[0]
            name = full_name.removeprefix(suite + ".")
        suite = suite or _name_of_suite(case.holder)
        test = self.add(case, result, qualified(suite, name) or None)
        test.suite, test.name = suite or None, name
        test.duration = seconds(case.get("duration") or case.get("time"))

    def _end_suite(self, suite: Element) -> None:
        """A failed tear-down, or an assembly that does not load, fails no test."""
        if _nunit_result(suite) not in ("failure", "error") or self.holds_failure(suite):
            return
        # Before 2.5, a suite whose tests were all ignored is no success either.
        if suite.get("result") or suite.text("failure/message"):
            _explain_nunit(self.add(suite, "error", _name_of_suite(suite)), suite)


def _nunit_result(element: Element) -> Result | None:
    if element.get("label") in _NUNIT_ERROR_LABELS:
        return "error"
    if word := element.get("result"):
        return _NUNIT_RESULTS.get(word.partition(":")[0].partition("(")[0].lower(), "error")
    if element.get("executed").lower() == "false":
        return "skipped"
    if element.get("success").lower() == "false":
        return "failure"
    if element.get("executed") or element.get("success"):
        return "passed"
    return None


def _name_of_suite(suite: Element) -> str:
    """An assembly is named by its path, which differs between machines."""
    name = (suite.get("fullname") or suite.get("name"))[-LONGEST_SCOPE:]
    if name.lower().endswith((".dll", ".exe")):
        return re.split(r"[/\\]", name)[-1]
    return name


def _explain_nunit(test: Test, element: Element) -> None:
    if test.status != "passed":
        test.message = element.text(*_NUNIT_MESSAGES)
    if test.status == "failed":
        test.details = element.text(*_NUNIT_DETAILS)


class XunitNet(ElementFormat):
    """The XML of xUnit.net: `<assembly>` in version 1, and `<assemblies>` since."""

    title = "xUnit.net"
    roots = ("assemblies", "assembly")
    texts = (*_XUNIT_DETAILS, *_XUNIT_REASONS)
    holders = ("test", "error", "class")

    def open(self, root: str) -> None:
        super().open(root)
        # Maven's descriptors and Windows' manifests have the root <assembly> too.
        self._is_report = root == "assemblies"

    def opened(self, element: Element) -> None:
        if element.tag == "test" and "result" in element.attributes:
            self._add_test(element)
        elif element.path == "errors/error":  # <error type="test-class-cleanup" name="Shop.CartTests">
            self.add(element, "error", element.get("name") or element.get("type"))
        elif element.path == "class/failure":  # version 1's fixture that failed
            self.add(element.parent, "error", element.parent.get("name"))
        elif element.tag == "assembly":
            self._start_assembly(element)

    def closed(self, element: Element) -> None:
        if element.test:
            _explain_xunit(element.test, element)

    def close(self) -> None:
        super().close()
        if not self._is_report and not self.run.tests:
            self.run.discard()

    def _start_assembly(self, assembly: Element) -> None:
        header = assembly.attributes
        if "total" in header:
            self._is_report = True
            own = [count(header, "passed"), count(header, "failed"), count(header, "errors"), count(header, "skipped")]
            self.stated = added(self.stated, Totals(*own))
        elif "test-framework" in header:  # that is set when its tests start, and the totals when they have ended
            self.run.die(self.problem("The tests of an assembly did not finish.", assembly.get("name")))
        self.findings.note_time(assembly.get("start-rtf"))
        if "run-date" in header and "start-rtf" not in header:
            self.findings.note_time(f"{header['run-date']} {assembly.get('run-time')}")

    def _add_test(self, element: Element) -> None:
        suite = element.get("type")
        name = element.get("name").removeprefix(suite + ".") or element.get("method")
        test = self.add(element, _XUNIT_RESULTS.get(element.get("result"), "error"), qualified(suite, name) or None)
        test.suite, test.name = suite or None, name
        test.duration = seconds(element.get("time"))


def _explain_xunit(test: Test, element: Element) -> None:
    if test.status == "failed":
        test.details = element.text(*_XUNIT_DETAILS)
        # Version 2 writes the line ends of a message as `\r\n`, in four characters.
        test.message = element.text(_XUNIT_MESSAGE).replace("\\r\\n", "\n")
    elif test.status == "skipped":
        test.message = element.text(*_XUNIT_REASONS)
