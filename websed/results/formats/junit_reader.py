"""Reads the test cases of JUnit XML, in all its dialects, for `@view tests` and for `@view junit`."""

from __future__ import annotations

from itertools import repeat
from typing import NamedTuple

from websed.errors import quoted
from websed.limits import Budget
from websed.results.model import Totals
from websed.results.xml_values import LONGEST_SCOPE, count, qualified
from websed.text.xml_stream import XmlStream

_SUITE_TAGS = ("testsuite", "testsuites")
# The elements that say why a test did not pass.
_STATUS_OF_TAG = {"failure": "failed", "error": "error", "skipped": "skipped"}
# Surefire's further attempts at a test that never passed, and its failed attempts at one that then did.
_STATUS_OF_RERUN = {"rerunFailure": "failed", "rerunError": "error"}
_FLAKY_TAGS = ("flakyFailure", "flakyError")
_OUTPUT_TAGS = ("system-out", "system-err")
# Some tools say it in an attribute, with no element.
_STATUS_OF_WORD = {
    **dict.fromkeys(("notrun", "disabled", "skipped", "ignored", "pending"), "skipped"),
    **dict.fromkeys(("fail", "failed", "failure"), "failed"),
    **dict.fromkeys(("error", "errored"), "error"),
}
# A case with several outcomes has the status of the most severe.
_SEVERITY = {"passed": 0, "skipped": 1, "error": 2, "failed": 3}
_RED = ("failed", "error")


class Suite(NamedTuple):
    name: str | None
    path: str | None  # with the names of the suites around it
    attributes: dict[str, str]
    # What the report had shown when the suite began.
    faults_before: int
    retries_before: int


class Outcome:
    """Of a case that did not simply pass."""

    __slots__ = ("details", "is_excused", "message", "output", "retry", "size", "status")

    def __init__(self) -> None:
        self.status = "passed"
        self.message: str | None = None
        self.details: list[str] = []
        self.output: list[str] = []  # what it printed, if it failed
        self.size = 0  # of those two
        self.retry: str | None = None  # the message of a failed attempt, if a later one passed
        self.is_excused = False  # it is allowed to fail


class Cases(NamedTuple):
    """A row for each case, and for each fault of a suite itself, which has the suite's name."""

    attributes: list[dict[str, str]]
    suites: list[Suite]
    lines: list[int]
    outcomes: dict[int, Outcome]  # by row

    def column(self, attribute: str) -> list[str | None]:
        return list(map(dict.get, self.attributes, repeat(attribute)))


class JunitReader:
    """Feed its `xml`, and `take` the cases."""

    def __init__(self, budget: Budget, keeps_output: bool = False) -> None:
        self.xml = XmlStream(self._start, self._end, budget)
        self.has_suite = False
        self.has_case = False
        self.timestamp = ""  # the latest
        self._keeps_output = keeps_output
        self._stated = [Totals()]  # by the suites that have ended: at the top, and in each open suite
        self._faults = 0
        self._retries = 0

        # The rows that are not yet taken.
        self._attributes: list[dict[str, str]] = []
        self._suites: list[Suite] = []
        self._lines: list[int] = []
        self._outcomes: dict[int, Outcome] = {}

        # The elements that are open.
        self._suite = Suite(None, None, {}, 0, 0)
        self._outer_suites: list[Suite] = []
        self._is_in_case = False
        self._text_tag: str | None = None  # whose text is being collected, for the last row

    @property
    def stated(self) -> Totals:
        """The totals that the suites' headers give."""
        return self._stated[0]

    def take(self) -> Cases:
        """Those that have ended since the last call. Where the file breaks off, also one that was seen to fail."""
        cases = Cases(self._attributes, self._suites, self._lines, self._outcomes)
        self._attributes, self._suites, self._lines, self._outcomes = [], [], [], {}
        if cases.lines and (self._is_in_case or self._text_tag):
            last = len(cases.lines) - 1
            outcome = cases.outcomes.get(last)
            if self.xml.has_stopped and outcome and outcome.status in _RED:
                return cases
            self._attributes.append(cases.attributes.pop())
            self._suites.append(cases.suites.pop())
            self._lines.append(cases.lines.pop())
            if outcome:
                self._outcomes[0] = cases.outcomes.pop(last)
        return cases

    # Test cases are nearly all of a report, so these two deal with them first, and without a further call.

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if self._text_tag:  # markup in a message
            return
        if tag == "testcase":
            self._attributes.append(attributes)
            self._suites.append(self._suite)
            self._lines.append(self.xml.line)
            self._is_in_case = self.has_case = True
            if "status" in attributes:
                self._read_status(attributes)
        elif tag in _STATUS_OF_TAG:
            self._start_outcome(tag, attributes)
        elif tag in _SUITE_TAGS:
            self._start_suite(attributes)
        elif self._is_in_case:
            self._start_in_case(tag, attributes)

    def _end(self, tag: str) -> None:
        if self._text_tag:
            if tag == self._text_tag:
                self._end_text(tag)
        elif tag == "testcase":
            self._is_in_case = False
        elif tag in _SUITE_TAGS:
            self._end_suite()

    def _outcome(self) -> Outcome:
        """That of the last row."""
        row = len(self._lines) - 1
        if row not in self._outcomes:
            self._outcomes[row] = Outcome()
        return self._outcomes[row]

    def _worsen(self, status: str, message: str | None = None) -> Outcome:
        outcome = self._outcome()
        if status in _RED:
            self._faults += 1
        if _SEVERITY[status] > _SEVERITY[outcome.status] and not outcome.is_excused:
            outcome.status = status
            outcome.message = message
        outcome.message = outcome.message or message
        return outcome

    def _read_status(self, attributes: dict[str, str]) -> None:
        status = _STATUS_OF_WORD.get(attributes["status"].lower())
        if status:
            self._worsen(status)
        elif attributes.get("result") == "skipped":  # GoogleTest 1.10: status="run" result="skipped"
            self._worsen("skipped")

    def _start_outcome(self, tag: str, attributes: dict[str, str]) -> None:
        status = _STATUS_OF_TAG[tag]
        message = attributes.get("message")
        if not self._is_in_case:
            if status == "skipped" or not self._outer_suites:
                return
            self._add_suite_row()
        elif status == "skipped" and _is_ctest_failure(self._attributes[-1], message):
            status = "error"
        outcome = self._worsen(status, message)
        if status == "skipped" and _allows_failure(attributes):
            outcome.is_excused = True
        self._text_tag = tag
        self.xml.collect_text(outcome.size)

    def _start_in_case(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in _OUTPUT_TAGS:
            outcome = self._outcomes.get(len(self._lines) - 1)
            if outcome and outcome.status in _RED and self._keeps_output:
                self._text_tag = tag
                self.xml.collect_text(outcome.size)
        elif tag in _FLAKY_TAGS:
            self._retries += 1
            outcome = self._outcome()
            outcome.retry = outcome.retry or attributes.get("message", "")
        elif tag in _STATUS_OF_RERUN and self._outcome().status not in _RED:
            self._worsen(_STATUS_OF_RERUN[tag], attributes.get("message"))

    def _end_text(self, tag: str) -> None:
        self._text_tag = None
        text = self.xml.take_text().strip()
        if not text:
            return
        outcome = self._outcome()
        outcome.size += len(text)
        if tag in _OUTPUT_TAGS:
            outcome.output.append(text)
        else:
            outcome.details.append(text)
            outcome.message = outcome.message or text.partition("\n")[0]

    def _start_suite(self, attributes: dict[str, str]) -> None:
        self.has_suite = True
        self.timestamp = max(self.timestamp, attributes.get("timestamp", ""))
        self._is_in_case = False
        self._outer_suites.append(self._suite)
        self.xml.check_depth(len(self._outer_suites), "suites")
        self._stated.append(Totals())
        name = attributes.get("name")
        path = qualified(self._suite.path, name and name[:LONGEST_SCOPE])
        self._suite = Suite(name, path, attributes, self._faults, self._retries)

    def _end_suite(self) -> None:
        if not self._outer_suites:  # it began within a message
            return
        suite = self._suite
        own = _totals(suite.attributes)
        # Surefire's header may count the attempts that failed. Others count assertions, so one fault explains any.
        retries = self._retries - suite.retries_before
        if own.failed + own.errors > retries and self._faults == suite.faults_before:
            self._add_suite_row()  # as when its set-up crashed before any case was written
            self._worsen("error", f"the suite reports {_declared(suite.attributes)}, but no test case shows one")

        inner = self._stated.pop()
        if any(own) or any(inner):
            self._stated[-1] = Totals(*map(sum, zip(self._stated[-1], inner if any(inner) else own)))
        self._suite = self._outer_suites.pop()

    def _add_suite_row(self) -> None:
        name = self._suite.name
        self._attributes.append({} if name is None else {"name": name})
        self._suites.append(self._suite)
        self._lines.append(self.xml.line)


def _is_ctest_failure(case: dict[str, str], reason: str | None) -> bool:
    """CTest fails a test that it cannot start, but writes `<skipped message="Unable to find executable"/>`."""
    is_ctest = case.get("status") == "notrun" and case.get("classname") == case.get("name")
    return is_ctest and bool(reason) and not str(reason).startswith(("SKIP_", "Disabled"))


def _allows_failure(skipped: dict[str, str]) -> bool:
    """Node's runner and Catch2 mark a test that may fail as skipped, and then show its failure."""
    return skipped.get("type") == "todo" or skipped.get("message") == "TEST_CASE tagged with !mayfail"


def _totals(header: dict[str, str]) -> Totals:
    failed = count(header, "failures")
    errors = count(header, "errors")
    skipped = count(header, "skipped", "skips", "skip", "disabled")
    passed = max(count(header, "tests") - failed - errors - skipped, 0)
    return Totals(passed, failed, errors, skipped)


def _declared(header: dict[str, str]) -> str:
    return " and ".join(f"{name}={quoted(header[name])}" for name in ("errors", "failures") if count(header, name))
