"""Read a report that is a whole file, of XML or of JSON."""

from __future__ import annotations

import json

from websed.errors import Miss
from websed.matching.xml import BadXml
from websed.results.coverage import CoverageReader
from websed.results.format import JsonFormat
from websed.results.model import Problem
from websed.results.xml_format import XmlFormat

_DECODER = json.JSONDecoder(strict=False)


class XmlReader:
    def __init__(self, format: XmlFormat, root: str) -> None:
        self._format = format
        self._has_failed = False
        format.open(root)

    def feed(self, data: bytes) -> None:
        if self._has_failed:
            return
        try:
            self._format.xml.feed(data)
        except Miss as error:
            self._fail(error)

    def close(self) -> None:
        if self._has_failed:
            return
        try:
            self._format.xml.close()
        except Miss as error:
            self._fail(error)
        else:
            self._format.close()

    def _fail(self, error: Miss) -> None:
        self._has_failed = True
        is_cut = isinstance(error, BadXml) and error.is_cut_short
        if not is_cut:  # else the run, which never ends, says so itself
            message = f"The {self._format.title} file cannot be read: {error.cause}."
            self._format.run.die(self._format.problem(message))


class JsonReader:
    def __init__(self, format: JsonFormat, evidence: str) -> None:
        self._format = format
        self._run = format.findings.begin(format.name, 1, evidence, f"The {format.title} file is cut short.")
        self._parts: list[bytes] = []
        self._size = 0

    def feed(self, data: bytes) -> None:
        separator = self._format.separator
        *ends, rest = data.split(separator) if separator else [data]
        for end in ends:
            self._hold(end)
            self._read_held()
        self._hold(rest)

    def close(self) -> None:
        self._read_held()
        self._format.close(self._run)

    def _hold(self, data: bytes) -> None:
        self._parts.append(data)
        self._size += len(data)
        self._format.budget.limits.check("held_bytes", self._size, "the document is too large to hold whole")

    def _read_held(self) -> None:
        format = self._format
        file = f"file {format.file_name}".rstrip()
        text = b"".join(self._parts).decode(errors="replace")
        self._parts.clear()
        self._size = 0
        try:
            report, end = _DECODER.raw_decode(text, len(text) - len(text.lstrip()))
            format.read(report, self._run)
            if "{" in text[end:]:  # other text may follow, such as a coverage tool's last line
                line = text.count("\n", 0, end) + 1
                self._run.die(Problem(f"The {format.title} {file} holds more than one report.", line))
        except json.JSONDecodeError as error:
            self._run.die(Problem(f"The {format.title} {file} is cut short or damaged.", error.lineno, error.msg))
        except (LookupError, TypeError, AttributeError, ValueError, ArithmeticError, RecursionError):
            self._run.die(Problem(f"The {file} starts as {format.title} does, and goes on otherwise.", 1))


# Reads a coverage report that lies among test results, for its total alone.


class CoverageTotal:
    def __init__(self, reader: CoverageReader) -> None:
        self.total = 0, 0  # the lines that ran, and all
        self.is_whole = False  # both are known once it is closed
        self._reader = reader
        self._has_failed = False

    def feed(self, data: bytes) -> None:
        try:
            if not self._has_failed:
                self._reader.feed(data)
        except Miss:
            self._has_failed = True

    def close(self) -> None:
        if self._has_failed:
            return
        try:
            self._reader.close()
        except Miss:
            return
        self.is_whole = True
        files = list(self._reader.files())
        self.total = sum(covered for _, covered, _ in files), sum(lines for _, _, lines in files)
