"""Turns the elements of a JUnit XML report into records, as they stream past."""

from __future__ import annotations

from typing import NamedTuple, NoReturn
from xml.parsers import expat

from websed.errors import quoted
from websed.limits import Budget
from websed.records.batch import UNLISTED, Batch
from websed.records.values import Value, number
from websed.views.kinds import declares_entities
from websed.views.xml_feeder import Feeder

FIELDS = ("suite", "classname", "name", "time", "status", "message", "details")

# A row has a value for each of _COLUMNS. It is a plain list because one is made for every test case.
_Row = list[Value]
_COLUMNS = (*FIELDS, UNLISTED + "_line")
_STATUS = _COLUMNS.index("status")
_MESSAGE = _COLUMNS.index("message")
_DETAILS = _COLUMNS.index("details")

_SUITE_TAGS = ("testsuite", "testsuites")
# An outcome is an element that says why a test did not pass.
_STATUS_OF_OUTCOME = {"failure": "failed", "error": "error", "skipped": "skipped"}
# Some tools say it in an attribute, with no element.
_STATUS_OF_ATTRIBUTE = {
    "notrun": "skipped",
    "disabled": "skipped",
    "skipped": "skipped",
    "fail": "failed",
    "failed": "failed",
    "failure": "failed",
    "error": "error",
}
# A case with several outcomes has the status of the most severe.
_SEVERITY = {"passed": 0, "skipped": 1, "error": 2, "failed": 3}


class _Suite(NamedTuple):
    attributes: dict[str, str]
    faults_before: int  # failures and errors in the report when the suite began


class ReportParser:
    """Raises ExpatError if the XML is broken."""

    def __init__(self, budget: Budget) -> None:
        self.has_records = False
        self.has_suite = False
        self._limits = budget.limits
        self._finished_rows: list[_Row] = []
        self._faults = 0

        # The elements that are open.
        self._suites: list[_Suite] = []
        self._suite_name: str | None = None  # of the innermost
        self._case: _Row | None = None
        self._outcome_row: _Row | None = None  # the case, or a row for the suite itself
        self._outcome_text: list[str] = []
        self._outcome_size = 0

        self._expat = expat.ParserCreate("utf-8")
        self._expat.buffer_text = True
        self._expat.StartElementHandler = self._start
        self._expat.EndElementHandler = self._end
        self._expat.EntityDeclHandler = _refuse_entities
        self._feeder = Feeder(self._expat, budget)

    def feed(self, data: bytes) -> None:
        self._feeder.feed(data)

    def close(self) -> None:
        self._feeder.close()

    def problem(self, error: expat.ExpatError) -> str:
        line = error.lineno + self._feeder.lines_aside
        return f"{expat.ErrorString(error.code)}: line {line}, column {error.offset}"

    def take_batch(self) -> Batch:
        """The records that have ended since the last call."""
        rows = self._finished_rows
        self._finished_rows = []
        if rows:
            self.has_records = True
        columns = map(list, zip(*rows))
        return Batch(len(rows), dict(zip(_COLUMNS, columns)))

    # Test cases are nearly all of a report, so these two deal with them first, and without a further call.

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "testcase":
            status = "passed"
            if "status" in attributes:
                status = _STATUS_OF_ATTRIBUTE.get(attributes["status"].lower(), "passed")
            self._case = [
                self._suite_name,
                attributes.get("classname"),
                attributes.get("name"),
                attributes.get("time"),
                status,
                None,  # message
                None,  # details
                self._expat.CurrentLineNumber + self._feeder.lines_aside,
            ]
        elif tag in _STATUS_OF_OUTCOME:
            self._start_outcome(_STATUS_OF_OUTCOME[tag], attributes)
        elif tag in _SUITE_TAGS:
            self._start_suite(attributes)

    def _end(self, tag: str) -> None:
        if tag == "testcase" and self._case:
            self._finished_rows.append(self._case)
            if self._case[_STATUS] in ("failed", "error"):
                self._faults += 1
            self._case = None
        elif tag in _STATUS_OF_OUTCOME and self._outcome_row:
            self._end_outcome(self._outcome_row)
        elif tag in _SUITE_TAGS:
            self._end_suite()

    def _start_outcome(self, status: str, attributes: dict[str, str]) -> None:
        if self._case:
            row = self._case
        elif self._suites and status != "skipped":
            row = self._suite_row(status)
        else:
            return

        if _SEVERITY[status] > _SEVERITY[row[_STATUS]]:
            row[_STATUS] = status
        if not row[_MESSAGE]:
            row[_MESSAGE] = attributes.get("message")

        self._outcome_row = row
        self._outcome_text = []
        self._outcome_size = 0
        # Only now, so that no Python runs for the output that tests print, which can be most of a report.
        self._expat.CharacterDataHandler = self._add_text

    def _add_text(self, text: str) -> None:
        self._outcome_text.append(text)
        self._outcome_size += len(text)
        self._limits.check("held_bytes", self._outcome_size, "the details of a test are too long")

    def _end_outcome(self, row: _Row) -> None:
        self._expat.CharacterDataHandler = None
        self._outcome_row = None

        details = "".join(self._outcome_text).strip()
        if details and row[_DETAILS]:
            row[_DETAILS] += "\n\n" + details
        elif details:
            row[_DETAILS] = details
        if not row[_MESSAGE]:
            first_line, _, _ = details.partition("\n")
            row[_MESSAGE] = first_line or None

        if row is not self._case:
            self._add_suite_fault(row)

    def _start_suite(self, attributes: dict[str, str]) -> None:
        self.has_suite = True
        self._suites.append(_Suite(attributes, self._faults))
        self._suite_name = attributes.get("name")
        self._limits.check("markup_depth", len(self._suites), "the suites nest too deeply")

    def _end_suite(self) -> None:
        suite = self._suites.pop()
        declared = _declared_faults(suite.attributes)
        if declared and self._faults == suite.faults_before:  # as when its set-up crashed before any case was written
            row = self._suite_row("error")
            row[_MESSAGE] = f"the suite reports {declared}, but no test case shows one"
            self._add_suite_fault(row)

        self._suite_name = None
        if self._suites:
            self._suite_name = self._suites[-1].attributes.get("name")

    def _suite_row(self, status: str) -> _Row:
        """For a fault that belongs to no case. The suite's name stands in for the test's."""
        name = self._suite_name
        return [name, None, name, None, status, None, None, self._expat.CurrentLineNumber + self._feeder.lines_aside]

    def _add_suite_fault(self, row: _Row) -> None:
        self._finished_rows.append(row)
        self._faults += 1


def _declared_faults(attributes: dict[str, str]) -> str:
    """A suite's own counts of errors and failures, in words. Empty if it declares none."""
    counts = []
    for name in ("errors", "failures"):
        if number(attributes.get(name)):
            counts.append(f"{name}={quoted(attributes[name])}")
    return " and ".join(counts)


def _refuse_entities(*_: object) -> NoReturn:
    raise declares_entities()
