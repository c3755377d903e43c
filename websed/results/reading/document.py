"""Reads the test results of one document, in whichever format it is."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Protocol

from websed.errors import Miss, WebSedError, WrongBlock, quoted, suggestion
from websed.limits import Budget
from websed.matching.chunks import Chunk, Sift, cleaned
from websed.records.batch import Batch, check_held
from websed.results.coverage import READERS, coverage_format
from websed.results.formats import FORMAT_NAMES, JSON_FORMATS, LOG_FORMATS, XML_FORMATS, format_named, is_console_log
from websed.results.model import Counts, Evidence, Fault, Findings, Problem, Run, Table, Test, as_cause
from websed.results.reading import records

if TYPE_CHECKING:
    from websed.results.reading.file_readers import CoverageTotal
    from websed.results.reading.log_reader import LogReader
    from websed.results.reading.unread import UnreadReport

# The format is told from this much of a document's start, however it arrives.
_HEAD_BYTES = 65536
# Cucumber makes its report's file at the start, and a run that dies leaves it empty.
_REPORT = r"(?i)(?:cucumber|behave|mochawesome)[^/]*(?:/[^/]*)?\.json\Z"
# The names of files that may quote a failure, and never report one.
_PROSE = r"(?i)(?:^|/)(?:(?:readme|changelog|changes|news)[^/]*|metadata|pkg-info|[^/]*\.(?:md|rst)\.\w+)$"


def parse_format(text: str, line: int) -> str:
    if text.lower() not in FORMAT_NAMES:
        raise WrongBlock(f"no format {quoted(text)}", suggestion(text, FORMAT_NAMES, "formats"), line)
    return text.lower()


class _Reader(Protocol):
    def feed(self, data: bytes) -> None: ...

    def close(self) -> None: ...


class ResultsDocument:
    """`feed` it every chunk, and `close` it. Each gives the records that are final by then."""

    def __init__(self, only: str | None, budget: Budget, wants_passes: bool = True, path: str = "") -> None:
        self.findings = Findings(wants_passes)
        self.fault: Fault | None = None  # these two are known once it is closed
        self.problem: Problem | None = None
        self._only = only
        self._budget = budget
        self._head = b""
        self._reader: _Reader | None = None
        self._log: LogReader | None = None  # the same, if it reads a log
        self._coverage: CoverageTotal | None = None  # or if it reads coverage
        self._unread: UnreadReport | None = None  # for JSON or XML, until a format finds a run in it
        self._is_xml = False
        self._streams = False
        self._is_empty = True
        self._must_be_xml = path.lower().endswith((".xml", ".trx"))
        self._has_root = False
        self._path = path

    def feed(self, chunk: Chunk) -> Iterator[Batch]:
        data = chunk.data
        if self._reader is None:
            self._head += data
            if len(self._head) < _HEAD_BYTES:
                return
            data, self._head = self._head, b""
            self._reader = self._reader_for(data)
        if self._log and chunk.whole:
            self._log.feed(data, chunk.whole)
        else:
            self._feed_reader(self._reader, data)
        if self._streams:
            for run in self.findings.runs:
                yield records.of_tests(run.release(), run.format, self.findings.wants_passes)
        check_held(self.findings.held, self._budget.limits)

    def new_sift(self) -> Sift | None:
        return self._log.new_sift() if self._log and not self._unread else None

    def conclude(self) -> list[tuple[Run, list[Test] | Table]]:
        """As `close`, for a caller that wants no records. Returns each run with the tests that it still held."""
        if self._reader is None:
            self._reader = self._reader_for(self._head)
            self._feed_reader(self._reader, self._head)
        self._reader.close()
        released = [(run, run.release()) for run in self.findings.runs]
        for run in self.findings.runs:
            run.take_table = None  # it refers back to its format, whose parser should be freed now
        self._judge()
        return released

    def close(self) -> Iterator[Batch]:
        findings = self.findings
        for run, tests in self.conclude():
            yield from records.of_run(run, tests, findings.wants_passes, self._budget.limits)
        if self.fault and self.problem:
            format = findings.runs[-1].format if findings.runs else self._only
            yield records.of_problem(self.problem, self.fault, format)

    def evidence(self) -> Evidence:
        """Once it is closed."""
        runs = self.findings.runs
        passed, failed, errors, skipped = self.findings.totals()
        return Evidence(
            counts=Counts(passed, failed + errors, skipped),
            fault=self.fault,
            is_log=any(is_console_log(run.format) for run in runs),
            is_rough=any(format_named(run.format).counts_groups for run in runs),
            coverage=self._coverage.total if self._coverage else None,
        )

    def explanation(self) -> list[str]:
        lines = [f"{run.format}, from line {run.line}: {run.evidence[:200]}" for run in self.findings.runs]
        if self.problem:
            lines.append(f"broken, at line {self.problem.line}: {self.problem.message}")
            if self.problem.evidence:
                lines.append(f"  {self.problem.evidence[:200]}")
        return lines

    def _feed_reader(self, reader: _Reader, data: bytes) -> None:
        # XML cleans its own text, since a stray escape character would take the `<` after it along.
        reader.feed(data if self._is_xml else cleaned(data))
        if self._unread:
            if self.findings.has_runs:
                self._unread = None
            else:
                self._unread.feed(data)

    def _allows(self, name: str) -> bool:
        return self._only in (None, name)

    def _reader_for(self, data: bytes) -> _Reader:
        head = cleaned(data[:_HEAD_BYTES]).decode(errors="replace").lstrip()
        self._is_empty = not head
        if not self._only and (format := coverage_format(head)):
            from websed.results.reading.file_readers import CoverageTotal

            self._has_root = True
            self._coverage = CoverageTotal(READERS[format](self._budget))
            return self._coverage
        if re.match(r"[<{]|\[\s*\{", head):
            if reader := self._file_reader(head):
                return reader
            if not self._only and (self._has_root or not head.startswith("<")):
                from websed.results.reading.unread import UnreadReport

                self._unread = UnreadReport()
        from websed.results.reading.log_reader import LogReader

        self._log = LogReader(tuple(filter(self._allows, LOG_FORMATS)), self.findings, self._budget)
        return self._log

    def _file_reader(self, head: str) -> _Reader | None:
        from websed.matching.xml import root_of
        from websed.results.reading.file_readers import JsonReader, XmlReader

        if root := root_of(head):
            self._has_root = True
            for name in filter(self._allows, XML_FORMATS):
                kind = XML_FORMATS[name]
                if root in kind.roots:
                    self._is_xml = True
                    self._streams = kind.streams
                    return XmlReader(kind(name, self.findings, self._budget), root)
        elif not head.startswith("<"):
            for name in filter(self._allows, JSON_FORMATS):
                if evidence := JSON_FORMATS[name].evidence_in(head):
                    return JsonReader(JSON_FORMATS[name](name, self.findings, self._budget), evidence)
        return None

    def _judge(self) -> None:
        findings = self.findings
        if self._coverage and self._coverage.is_whole:
            return
        last_line = self._log.number if self._log else 1
        if findings.runs:
            self.fault, self.problem = findings.fault(last_line, is_log=bool(self._log)) or (None, None)
        elif self._unread and (failure := self._unread.failure()):
            self.fault, self.problem = Fault.BROKEN, failure
        else:
            fault, trouble = findings.fault_without_runs(last_line)
            if re.search(_PROSE, self._path) and fault is not Fault.BROKEN:
                fault = Fault.NO_RESULTS
            is_cut = (self._must_be_xml and not self._has_root) or (self._is_empty and re.search(_REPORT, self._path))
            self.fault = Fault.BROKEN if is_cut else fault
            self.problem = Problem(self._why_no_results(), 1)
            if trouble:
                self.problem = trouble._replace(message=f"There are no test results. {trouble.message}")

    def _why_no_results(self) -> str:
        if self._is_empty:
            return "The file is empty."
        if self._must_be_xml and not self._has_root:
            return "The file is not XML, or is cut short."
        if self._only:
            return f"It holds no results of {format_named(self._only).title}."
        return "It holds no test results in any format that WebSed knows."


# `@totals FORMAT`: counts the tests of a document, while its lines go on to the block's own statements.


class Tally:
    def __init__(self, format: str, line: int, budget: Budget, job_has_succeeded: bool) -> None:
        self.document = ResultsDocument(format, budget, wants_passes=False)
        self._line = line
        self._job_has_succeeded = job_has_succeeded
        self._failure: WebSedError | None = None

    def watching(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        try:
            for chunk in chunks:
                deque(self.document.feed(chunk), maxlen=0)
                yield chunk
            self.document.conclude()
        except WebSedError as error:
            self._failure = error  # a view may go on without the rest, but a count cannot
            raise

    def values(self) -> dict[str, int]:
        """Once every chunk has passed. Counts over a broken run would look fine, so that is a miss."""
        if self._failure:
            raise self._failure
        fault = self.document.fault
        is_allowed = self._job_has_succeeded and fault and not fault.after_success()
        if (problem := self.document.problem) and not is_allowed:
            raise Miss(as_cause(problem), f"see its line {problem.line}", self._line)
        return self.document.findings.totals()._asdict()
