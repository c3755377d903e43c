"""Reads the test cases of JUnit XML, in all its dialects, for `@view tests` and for `@view junit`."""

from __future__ import annotations

from typing import Any

from websed.errors import quoted
from websed.limits import Budget
from websed.results.model import BROKEN_TYPE, Totals
from websed.results.xml_values import LONGEST_SCOPE, count, qualified
from websed.text.xml_stream import XmlStream
from websed.tuples import NamedTuple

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
_WIDTH = 5  # the lists of `Cases`


class Suite(NamedTuple):
    name: str | None
    path: str | None  # with the names of the suites around it
    attributes: dict[str, str]
    # What the report had shown when the suite began.
    faults_before: int
    retries_before: int


class Outcome:
    """Of a case that did not simply pass."""

    __slots__ = ("is_broken", "is_excused", "is_unrun", "message", "output", "reasons", "retry", "size", "status")

    def __init__(self) -> None:
        self.status = "passed"
        self.message: str | None = None
        self.reasons: list[tuple[str, str]] = []  # the message and the text of each failure, error or skip
        self.output: list[str] = []  # what it printed, if it failed
        self.size = 0  # of those two
        self.retry: str | None = None  # the message of a failed attempt, if a later one passed
        self.is_excused = False  # it is allowed to fail
        self.is_broken = False  # it is no test, but WebSed's own word on a run
        self.is_unrun = False  # CTest did not run it

    @property
    def details(self) -> list[str]:
        """Only one reason can give the case its message, so each of several keeps its own here."""
        if len(self.reasons) == 1:
            texts = [self.reasons[0][1]]
        else:
            texts = [text if message in text else f"{message}\n{text}".strip() for message, text in self.reasons]
        return list(filter(None, texts))


class Cases(NamedTuple):
    """A row for each case, and for each fault of a suite itself, which has the suite's name."""

    suites: list[Suite]
    classes: list[str | None]
    names: list[str | None]
    times: list[str | None]
    lines: list[int]
    outcomes: dict[int, Outcome]  # by row


class _CountedStream(XmlStream):
    bytes_fed = 0

    def feed(self, data: bytes) -> None:
        self.bytes_fed += len(data)
        super().feed(data)


class JunitReader:
    """Feed its `xml`, and `take` the cases."""

    def __init__(self, budget: Budget, keeps_output: bool = False) -> None:
        self.xml = _CountedStream(self._start, self._end, budget)
        self.has_suite = False
        self.timestamp = ""  # the latest
        self._keeps_output = keeps_output
        self._parser = self.xml.parser
        self._feeder = self.xml.feeder
        self._stated = [Totals()]  # by the suites that have ended: at the top, and in each open suite
        self._faults = 0
        self._retries = 0
        self._rows_taken = 0
        self._suite_rows = 0

        # The rows that are not yet taken, end to end: that is the cheapest to add to, and to cut into columns.
        self._cells: list[Any] = []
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

    @property
    def has_case(self) -> bool:
        return self._rows_taken + self._last_row() + 1 > self._suite_rows

    def has_read_more_than(self, cases: int, size: int) -> bool:
        return self._rows_taken + self._last_row() >= cases or self.xml.bytes_fed > size

    def take(self) -> Cases:
        """Those that have ended since the last call. Where the file breaks off, also one that was seen to fail."""
        last = self._last_row()
        cells, outcomes = self._cells, self._outcomes
        self._cells, self._outcomes = [], {}
        is_open = self._is_in_case or self._text_tag
        has_failed = last in outcomes and outcomes[last].status in _RED
        if is_open and not (has_failed and self.xml.has_stopped):
            self._cells = cells[-_WIDTH:]
            del cells[-_WIDTH:]
            if last in outcomes:
                self._outcomes[0] = outcomes.pop(last)
        self._rows_taken += len(cells) // _WIDTH
        suites, classes, names, times, lines = (cells[column::_WIDTH] for column in range(_WIDTH))
        return Cases(suites, classes, names, times, lines, outcomes)

    # Test cases are nearly all of a report, so these two deal with them first, and without a further call.

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if self._text_tag:  # markup in a message
            return
        if tag == "testcase":
            row = (
                self._suite,
                attributes.get("classname"),
                attributes.get("name"),
                attributes.get("time"),
                self._parser.CurrentLineNumber + self._feeder.lines_aside,
            )
            self._cells.extend(row)
            self._is_in_case = True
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

    def _last_row(self) -> int:
        return len(self._cells) // _WIDTH - 1

    def _outcome(self) -> Outcome:
        """That of the last row."""
        row = self._last_row()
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
            is_ctest = attributes.get("classname") == attributes.get("name")
            self._worsen(status).is_unrun = is_ctest and attributes["status"] == "notrun"
        elif attributes.get("result") == "skipped":  # GoogleTest 1.10: status="run" result="skipped"
            self._worsen("skipped")

    def _start_outcome(self, tag: str, attributes: dict[str, str]) -> None:
        status = _STATUS_OF_TAG[tag]
        message = attributes.get("message")
        if not self._is_in_case:
            if status == "skipped" or not self._outer_suites:
                return
            self._add_suite_row()
        elif status == "skipped" and self._outcome().is_unrun and _is_ctest_failure(message):
            status = "error"
        outcome = self._worsen(status, message)
        if status == "skipped" and _allows_failure(attributes):
            outcome.is_excused = True
        outcome.is_broken |= attributes.get("type") == BROKEN_TYPE
        outcome.reasons.append(((message or "").strip(), ""))
        outcome.size += len(message or "")
        self._text_tag = tag
        self.xml.collect_text(outcome.size)

    def _start_in_case(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in _OUTPUT_TAGS:
            outcome = self._outcomes.get(self._last_row())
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
            outcome.reasons[-1] = outcome.reasons[-1][0], text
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
        self._cells += (self._suite, None, self._suite.name, None, self.xml.line)
        self._suite_rows += 1


def _is_ctest_failure(reason: str | None) -> bool:
    """CTest fails a test that it cannot start, but writes `<skipped message="Unable to find executable"/>`."""
    if not reason:
        return False
    return not reason.startswith(("SKIP_", "Disabled"))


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
