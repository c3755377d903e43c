"""The XML of NUnit 2 (`<test-results>`) and of NUnit 3 and later (`<test-run>`)."""

from __future__ import annotations

import re

from websed.results.model import Test, Totals
from websed.results.xml_format import Element, ElementFormat, Result
from websed.results.xml_values import count, qualified, seconds

# Any other is an error, such as NUnit 2's "Error", "NotRunnable" and "Cancelled".
_RESULTS: dict[str, Result] = {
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
_ERROR_LABELS = ("Error", "Invalid", "Cancelled")
_MESSAGES = ("failure/message", "reason/message")
_DETAILS = (*_MESSAGES, "failure/stack-trace", "test-case/output")


class Nunit(ElementFormat):
    title = "NUnit"
    roots = ("test-run", "test-results", "test-suite")
    texts = _DETAILS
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
            _explain(element.test, element)
        elif element.tag == "test-suite":
            self._end_suite(element)
        elif element.tag == "test-run" and element.get("label") == "Cancelled":
            self.run.die(self.problem("The test run was cancelled."))
        elif element.tag == "test-run" and element.get("result").startswith("Failed"):
            self.run.fail(self.problem("NUnit says that the run failed."))

    def _add_case(self, case: Element) -> None:
        result = _result(case)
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
        if _result(suite) not in ("failure", "error") or self.holds_failure(suite):
            return
        # Before 2.5, a suite whose tests were all ignored is no success either.
        if suite.get("result") or suite.text("failure/message"):
            _explain(self.add(suite, "error", _name_of_suite(suite)), suite)


def _result(element: Element) -> Result | None:
    if element.get("label") in _ERROR_LABELS:
        return "error"
    if word := element.get("result"):
        return _RESULTS.get(word.partition(":")[0].partition("(")[0].lower(), "error")
    if element.get("executed").lower() == "false":
        return "skipped"
    if element.get("success").lower() == "false":
        return "failure"
    if element.get("executed") or element.get("success"):
        return "passed"
    return None


def _name_of_suite(suite: Element) -> str:
    """An assembly is named by its path, which differs between machines."""
    name = (suite.get("fullname") or suite.get("name"))[-1000:]
    if name.lower().endswith((".dll", ".exe")):
        return re.split(r"[/\\]", name)[-1]
    return name


def _explain(test: Test, element: Element) -> None:
    if test.status != "passed":
        test.message = element.text(*_MESSAGES)
    if test.status == "failed":
        test.details = element.text(*_DETAILS)
