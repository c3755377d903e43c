"""Reads the test results of one document, in whichever format it is.

The document's start decides how it is read: as coverage, as a report of XML or JSON, or else as a log, which every log
format sees. Each kind's parser is loaded only when it is needed.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Collection, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Protocol

from websed.errors import Miss, WebSedError, WrongBlock, quoted, suggestion
from websed.limits import Budget
from websed.matching.chunks import Chunk, ChunkFilter, cleaned
from websed.records.batch import Batch, check_held
from websed.results.coverage import READERS, CoverageTotal, coverage_format
from websed.results.format import JsonFormat, XmlFormat
from websed.results.formats import FORMAT_NAMES, JSON_FORMATS, LOG_FORMATS, XML_FORMATS, format_named, is_console_log
from websed.results.model import Counts, Evidence, Fault, Findings, Problem, Test, TestColumns, ToolRun, as_cause
from websed.results.reading import records

if TYPE_CHECKING:
    from websed.results.reading.log_reader import LogReader
    from websed.results.reading.unread import UnreadReport

Released = list[tuple[ToolRun, list[Test] | TestColumns]]

# The format is told from this much of a document's start, however it arrives.
_HEAD_BYTES = 65536
# To count what is held goes through every run, so with many runs it is done only after this much text for each.
_BYTES_FOR_EACH_RUN = 100
# Cucumber makes its report's file at the start, and a run that dies leaves it empty.
_JSON_REPORT = r"(?i)(?:cucumber|behave|mochawesome)[^/]*(?:/[^/]*)?\.json\Z"
# The names of files that may quote a failure, and never report one.
_PROSE = r"(?i)(?:^|/)(?:(?:readme|changelog|changes|news)[^/]*|metadata|pkg-info|[^/]*\.(?:md|rst)\.\w+)$"


class ResultsDocument:
    """Turns one document into records of tests, with a last one that says why it is broken, if it is.

    `feed` it every chunk, and `close` it. Each gives the records that are final by then. `only` names the one format to
    look for. A document that `is_searched` is just one of a folder's files, and may be anything.
    """

    def __init__(
        self, only: str | None, budget: Budget, wants_passes: bool = True, path: str = "", is_searched: bool = False
    ) -> None:
        self.findings = Findings(wants_passes)
        self.fault: Fault | None = None  # these two are known once it is closed
        self.problem: Problem | None = None
        self._only = only
        self._budget = budget
        self._head = b""
        self._reader: _DocumentReader | None = None
        self._log: LogReader | None = None  # the same, if it reads a log
        self._coverage: CoverageTotal | None = None  # or if it reads coverage
        self._unread: UnreadReport | None = None  # for JSON or XML, until a format finds a run in it
        self._is_xml = False
        self._streams = False
        self._is_empty = True
        self._bytes_before_count = 0
        self._must_be_xml = path.lower().endswith((".xml", ".trx"))
        self._has_root = False
        self._path = path
        self._is_searched = is_searched

    def feed(self, chunk: Chunk) -> Iterator[Batch]:
        """Reads a chunk. Only a report that streams gives records before its end."""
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
        self._bytes_before_count -= len(data)
        if self._bytes_before_count <= 0:
            check_held(self.findings.held, self._budget.limits)
            self._bytes_before_count = _BYTES_FOR_EACH_RUN * len(self.findings.runs)

    def new_filter(self) -> ChunkFilter | None:
        """A prefilter that empties the lines that no rule wants, if the document is read only as a log."""
        return self._log.new_filter() if self._log and not self._unread else None

    def conclude(self) -> Released:
        """Ends and judges the document, making no records. Returns each run with the tests that it held."""
        released = self._conclude()
        if self._log:
            self._log.let_go()
        return released

    def _conclude(self) -> Released:
        if self._reader is None:
            self._reader = self._reader_for(self._head)
            self._feed_reader(self._reader, self._head)
        self._reader.close()
        released = [(run, run.release()) for run in self.findings.runs]
        for run in self.findings.runs:
            run.take_table = None  # it refers back to its format, whose parser should be freed now
        self._judge()
        return released

    def close(self, usual: Collection[bytes] = ()) -> Iterator[Batch]:
        """Ends the document, and gives the records that are left. `usual` are the shapes of a good log's lines."""
        findings = self.findings
        released = self._conclude()
        details, headline = self._why_broken(released, usual)
        if self._log:
            self._log.let_go()
        of_runs = (records.of_run(run, tests, findings.wants_passes, self._budget.limits) for run, tests in released)
        yield from records.together(chain.from_iterable(of_runs))
        if self.fault and self.problem:
            format = findings.runs[-1].format if findings.runs else self._only
            problem = self.problem._replace(evidence=details or self.problem.evidence)
            yield records.of_problem(problem, self.fault, format, headline)

    def failed_tests(self, released: Released) -> list[Test]:
        """Those of a log, which come as no table."""
        return [test for _, tests in released if isinstance(tests, list) for test in tests if test.status == "failed"]

    def death(self) -> int | None:
        """The line at which a run died or was cut short, once the document is closed."""
        has_died = self.findings.death or any(run.death or not run.has_ended for run in self.findings.runs)
        return self.problem.line if self.problem and has_died else None

    def _why_broken(self, released: Released, usual: Collection[bytes]) -> tuple[str | None, str | None]:
        """The details and the headline of a broken log: the passages that say why it failed."""
        is_passed_over = self._is_searched and self.fault is Fault.NO_RESULTS
        is_log = self._log and not (self._unread or self._has_root or self._must_be_xml)
        if not self._log or not is_log or not self.problem or is_passed_over or self.findings.job_has_succeeded:
            return None, None
        from websed.results.reading.clues import MOST_TAIL_LINES, Clues, Known
        from websed.results.reading.passages import broken_record_texts

        death = self.death()
        clues = Clues(self._log.excerpt(MOST_TAIL_LINES), Known.of(self.failed_tests(released), death), usual)
        return broken_record_texts(clues, death, self.problem.message if self.findings.has_runs else None)

    def evidence(self) -> Evidence:
        """What the document shows of its run, once it is closed."""
        runs = self.findings.runs
        passed, failed, errors, skipped = self.findings.totals()
        # With no results, only a failed job has anything to hide.
        other = self.findings.other_failure() if failed or errors or self.fault is Fault.FAILED_JOB else None
        return Evidence(
            other_failure=other and f"{other.message} See its line {other.line}.",
            counts=Counts(passed, failed + errors, skipped),
            fault=self.fault,
            is_log=any(is_console_log(run.format) for run in runs),
            is_rough=any(format_named(run.format).counts_groups for run in runs),
            coverage=self._coverage.total if self._coverage else None,
        )

    def explanation(self) -> list[str]:
        """The lines for `--explain`: each format that was found and why, and what is broken."""
        lines = [f"{run.format}, from line {run.line}: {run.evidence[:200]}" for run in self.findings.runs]
        if self.problem:
            lines.append(f"broken, at line {self.problem.line}: {self.problem.message}")
            if self.problem.evidence:
                lines.append(f"  {self.problem.evidence[:200]}")
        return lines

    def _feed_reader(self, reader: _DocumentReader, data: bytes) -> None:
        # XML cleans its own text, since a stray escape character would take the `<` after it along.
        reader.feed(data if self._is_xml else cleaned(data))
        if self._unread:
            if self.findings.has_runs:
                self._unread = None
            else:
                self._unread.feed(data)

    def _allows(self, name: str) -> bool:
        return self._only in (None, name)

    def _reader_for(self, data: bytes) -> _DocumentReader:
        """Chooses how to read a document that starts so."""
        head = cleaned(data[:_HEAD_BYTES]).decode(errors="replace").lstrip()
        self._is_empty = not head
        if not self._only and (format := coverage_format(head)):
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

    def _file_reader(self, head: str) -> _DocumentReader | None:
        """The reader of the XML or JSON format that knows this start, if any does."""
        from websed.matching.xml import root_of

        if root := root_of(head):
            self._has_root = True
            for name in filter(self._allows, XML_FORMATS):
                kind = XML_FORMATS[name]
                if root in kind.roots:
                    self._is_xml = True
                    self._streams = kind.streams
                    return _XmlReader(kind(name, self.findings, self._budget), root)
        elif not head.startswith("<"):
            for name in filter(self._allows, JSON_FORMATS):
                if evidence := JSON_FORMATS[name].evidence_in(head):
                    return _JsonReader(JSON_FORMATS[name](name, self.findings, self._budget), evidence)
        return None

    def _judge(self) -> None:
        """Sets `fault` and `problem`."""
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
            is_cut = (self._must_be_xml and not self._has_root) or (
                self._is_empty and re.search(_JSON_REPORT, self._path)
            )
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


class Tally:
    """Counts a document's tests for `@totals FORMAT`, while its lines go on to the block's own statements."""

    def __init__(self, format: str, line: int, budget: Budget, job_has_succeeded: bool) -> None:
        self.document = ResultsDocument(format, budget, wants_passes=False)
        self._line = line
        self._job_has_succeeded = job_has_succeeded
        self._failure: WebSedError | None = None

    def watching(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        """Passes the chunks on, and reads each on the way."""
        try:
            for chunk in chunks:
                deque(self.document.feed(chunk), maxlen=0)
                yield chunk
            self.document.conclude()
        except WebSedError as error:
            self._failure = error  # a view may go on without the rest, but a count cannot
            raise

    def values(self) -> dict[str, int]:
        """The totals, once every chunk has passed. Those of a broken run would look fine, so that is a miss."""
        if self._failure:
            raise self._failure
        fault = self.document.fault
        is_allowed = self._job_has_succeeded and fault and not fault.after_success()
        if (problem := self.document.problem) and not is_allowed:
            raise Miss(as_cause(problem), f"see its line {problem.line}", self._line)
        return self.document.findings.totals()._asdict()


def parse_format(text: str, line: int) -> str:
    """The name of the format that a block asks for. Raises WrongBlock if there is none such."""
    if text.lower() not in FORMAT_NAMES:
        raise WrongBlock(f"no format {quoted(text)}", suggestion(text, FORMAT_NAMES, "formats"), line)
    return text.lower()


class _DocumentReader(Protocol):
    """Reads one kind of document into its `Findings`."""

    def feed(self, data: bytes) -> None: ...

    def close(self) -> None: ...


class _XmlReader:
    """Feeds an XML format. An error in the XML breaks its run, and the rest is not read."""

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
        from websed.matching.xml import BadXml

        self._has_failed = True
        is_cut = isinstance(error, BadXml) and error.is_cut_short
        if not is_cut:  # else the run, which never ends, says so itself
            message = f"The {self._format.title} file cannot be read: {error.cause}."
            self._format.run.die(self._format.problem(message))


class _JsonReader:
    """Holds each JSON report until it is whole, and gives it to its format. An error in it breaks the run."""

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
        import json

        format = self._format
        file = f"file {format.file_name}".rstrip()
        text = b"".join(self._parts).decode(errors="replace")
        self._parts.clear()
        self._size = 0
        try:
            report, end = json.JSONDecoder(strict=False).raw_decode(text, len(text) - len(text.lstrip()))
            format.read(report, self._run)
            if "{" in text[end:]:  # other text may follow, such as a coverage tool's last line
                line = text.count("\n", 0, end) + 1
                self._run.die(Problem(f"The {format.title} {file} holds more than one report.", line))
        except json.JSONDecodeError as error:
            self._run.die(Problem(f"The {format.title} {file} is cut short or damaged.", error.lineno, error.msg))
        except (LookupError, TypeError, AttributeError, ValueError, ArithmeticError, RecursionError):
            self._run.die(Problem(f"The {file} starts as {format.title} does, and goes on otherwise.", 1))
