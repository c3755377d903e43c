"""`@view junit`: the XML reports of pytest, Surefire, Gradle and their like, streamed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NoReturn
from xml.parsers import expat

from websed.errors import Miss, quoted
from websed.limits import Limits
from websed.records.batch import UNLISTED, Batch
from websed.records.values import Value, number
from websed.text.clean import without_bytes
from websed.views.base import View, ViewInput
from websed.views.kinds import wrong_kind

_FIELDS = ("suite", "classname", "name", "time", "status", "message", "details")
_KIND = "JUnit XML"
_NAMES = (*_FIELDS, UNLISTED + "_line")
_STATUS, _MESSAGE, _DETAILS = (_NAMES.index(name) for name in ("status", "message", "details"))
_OUTCOMES = {"failure": "failed", "error": "error", "skipped": "skipped"}
_GRAVITY = {"passed": 0, "skipped": 1, "error": 2, "failed": 3}
# Some tools say it in an attribute, with no element.
_STATUS_WORDS = {
    "notrun": "skipped", "disabled": "skipped", "skipped": "skipped",
    "fail": "failed", "failed": "failed", "failure": "failed", "error": "error",
}  # fmt: skip
# XML forbids these, but tools copy them from a test's output all the same.
_CONTROLS = bytes(code for code in range(32) if code not in b"\t\n\r")
_CONTROL_REFERENCE = rb"&#(?:x0*(?:[0-8bcefBCEF]|1[0-9a-fA-F])|0*(?:[0-8]|1[124-9]|2\d|3[01]));(?:\[[0-9;]*m)?"


class JunitView(View):
    fields = _FIELDS
    words = {"status": ("passed", "failed", "error", "skipped")}
    is_markup = True

    def records(self, given: ViewInput) -> Iterator[Batch]:
        report = _Report(given.budget.limits)
        head = b""
        try:
            for chunk in given.chunks:
                data = without_bytes(chunk.clean().data, _CONTROLS)
                data = data if head else data.lstrip()
                head = head or data[:2000]
                if chunk.has_bad_bytes():
                    data = data.decode(errors="replace").encode()
                report.parser.Parse(re.sub(_CONTROL_REFERENCE, b"", data) if b"#" in data else data, False)
                yield report.batch()
            report.parser.Parse(b"", True)
        except expat.ExpatError as error:
            raise wrong_kind(_KIND, head.decode(errors="replace"), str(error)) from None
        yield report.batch()
        if not report.has_suite and not report.count:
            raise wrong_kind(_KIND, head.decode(errors="replace"), "it has no testsuite")
        if not report.count and not given.has_require:
            raise Miss(
                "the report has no test cases", "the run may have broken before its tests; @require ^ accepts that"
            )


def _refuse_entities(*_: object) -> NoReturn:
    raise Miss("it declares XML entities, which are never expanded", "remove its DOCTYPE with @sub")


class _Report:
    def __init__(self, limits: Limits) -> None:
        self.count = 0
        self.has_suite = False
        self._limits = limits
        self._rows: list[list[Value]] = []
        self._suites: list[tuple[dict[str, str], int]] = []  # attributes, and the faults before it
        self._suite: str | None = None
        self._faults = 0
        self._case: list[Value] | None = None
        self._outcome: list[Value] | None = None
        self._text: list[str] = []
        self._text_size = 0
        self.parser = expat.ParserCreate("utf-8")
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.EntityDeclHandler = _refuse_entities

    def batch(self) -> Batch:
        rows, self._rows = self._rows, []
        self.count += len(rows)
        return Batch(len(rows), dict(zip(_NAMES, map(list, zip(*rows)))))

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        get = attributes.get
        if tag == "testcase":
            status = _STATUS_WORDS.get(attributes["status"].lower(), "passed") if "status" in attributes else "passed"
            line = self.parser.CurrentLineNumber
            self._case = [self._suite, get("classname"), get("name"), get("time"), status, None, None, line]
        elif tag in _OUTCOMES and (self._case or (self._suites and tag != "skipped")):
            row = self._outcome = self._case or self._suite_row(_OUTCOMES[tag])
            row[_STATUS] = max(row[_STATUS], _OUTCOMES[tag], key=_GRAVITY.__getitem__)
            row[_MESSAGE] = row[_MESSAGE] or get("message")
            self._text, self._text_size = [], 0
            self.parser.CharacterDataHandler = self._add_text
        elif tag in ("testsuite", "testsuites"):
            self.has_suite = True
            self._suites.append((attributes, self._faults))
            self._suite = get("name")
            self._limits.check("markup_depth", len(self._suites), "the suites nest too deeply")

    def _suite_row(self, status: str) -> list[Value]:
        return [self._suite, None, self._suite, None, status, None, None, self.parser.CurrentLineNumber]

    def _add_text(self, text: str) -> None:
        self._text.append(text)
        self._text_size += len(text)
        self._limits.check("held_bytes", self._text_size, "the details of a test are too long")

    def _end(self, tag: str) -> None:
        if tag == "testcase" and self._case:
            self._rows.append(self._case)
            self._faults += self._case[_STATUS] in ("failed", "error")
            self._case = None
        elif tag in _OUTCOMES and (row := self._outcome):
            self.parser.CharacterDataHandler = self._outcome = None
            details = "".join(self._text).strip()
            row[_DETAILS] = "\n\n".join(filter(None, (row[_DETAILS], details))) or None
            row[_MESSAGE] = row[_MESSAGE] or details.partition("\n")[0] or None
            if row is not self._case:
                self._add_fault(row)
        elif tag in ("testsuite", "testsuites"):
            self._end_suite()

    def _end_suite(self) -> None:
        attributes, faults_before = self._suites[-1]
        declared = [f"{key}={quoted(attributes[key])}" for key in ("errors", "failures") if number(attributes.get(key))]
        if declared and self._faults == faults_before:  # as when its set-up crashed before any case was written
            row = self._suite_row("error")
            row[_MESSAGE] = f"the suite reports {' and '.join(declared)}, but no test case shows one"
            self._add_fault(row)
        self._suites.pop()
        self._suite = self._suites[-1][0].get("name") if self._suites else None

    def _add_fault(self, row: list[Value]) -> None:
        self._rows.append(row)
        self._faults += 1
