"""The model of a report: runs, their results on each platform, and each test's history.

These are data. The functions that work them out are in verdicts.py, histories.py, flaky.py, slow.py and
causes.py, and `Report` in report.py puts them together.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, repeat
from operator import eq
from typing import Literal, NamedTuple

from websed.records.batch import UNLISTED
from websed.records.documents import Dated, DocumentFacts, job_has_succeeded, newest_of
from websed.records.environment import iso_time
from websed.records.values import Value, shown
from websed.report.columns import Table, true_rows
from websed.results.model import BROKEN, UNNAMED, Counts, Evidence, Fault, Kind, Status
from websed.results.reading.records import FIELDS, HEADLINE
from websed.sources.base import Source

Verdict = Literal["passed", "failed", "broken", "stale"]
Change = Literal["regressed", "failing", "fixed", "added", "gone"]
# What --keep has just read, by run and platform, and then by path. Attachments lie beside these, not in the history.
KeptSources = Mapping[tuple[str, str], Mapping[str, Source]]

# What a test did in one run, as one byte. The worse is the larger.
NONE, SKIPPED, PASSED, RETRIED, FAILED = range(5)
STATUS_WORDS = ("none", "skipped", "passed", "passed", "failed")
UNNAMED_BASE = "base"  # what a run of @against is called if it has no name
NO_NAMES = frozenset({"", BROKEN, UNNAMED})
# Where one stored document stands for many files, each result has the time of its own in this column.
TIME_OF_FILE = UNLISTED + "time of file"
# The message of an error in a teardown, where that has been merged into the failure of its test.
TEARDOWN = UNLISTED + "teardown"


@dataclass(frozen=True, slots=True)
class Result:
    """What one test did in one run, or a broken record. Its first fields are those of `@view tests`."""

    test: str | None
    suite: str | None
    name: str | None
    status: Status
    kind: Kind | None
    duration: float | None
    message: str | None
    details: str | None
    format: str | None
    headline: str | None  # of a broken record: the line of its log that best says why
    run: str
    platform: str
    path: str | None  # of its log or report file
    url: str | None
    line: int | None
    fields: Mapping[str, Value]  # its path fields, and any that the block has added


class Results:
    """The results of one run on one platform, in their documents' order. They are held in columns."""

    def __init__(self, run: str, platform: str, table: Table, documents: Sequence[DocumentFacts]) -> None:
        self.run = run
        self.platform = platform
        self.table = table
        self.documents = {document.number: document for document in documents}  # that gave them
        self.labels: Mapping[str, str] = {}  # such as its commit
        self.is_of_base = False
        codes = table.mapped("status", STATUS_WORDS.index)
        self.broken_rows: list[int] = []
        kinds = table.column("kind")
        for row in true_rows(kinds):
            if kinds[row] == "flaky" and codes[row] == PASSED:
                codes[row] = RETRIED
            elif kinds[row] == "broken" and codes[row] == FAILED:
                self.broken_rows.append(row)
        self.codes = bytes(codes)  # a byte for each row

    def __len__(self) -> int:
        return self.table.size

    def __iter__(self) -> Iterator[Result]:
        return iter(self.take(range(len(self))))

    def __getitem__(self, row: int) -> Result:
        return self.take([range(len(self))[row]])[0]

    def take(self, rows: Sequence[int]) -> list[Result]:
        """The results in those rows."""
        batch = self.table.batch(rows)
        others = [name for name in batch.listed() if name not in (*FIELDS, HEADLINE, "run", "platform")]
        fields = [dict(zip(others, values)) for values in zip(*map(batch.column, others))] or [{} for _ in rows]
        places = (repeat(self.run), repeat(self.platform), *map(batch.column, ("_path", "_url", "_line")))
        return list(map(Result, *map(batch.column, (*FIELDS, HEADLINE)), *places, fields))

    def messages_of(self, row: int) -> list[str]:
        """That of a failed test, and then that of its teardown if it erred too."""
        teardown = self.table.value(TEARDOWN, row)
        return [shown(self.table.value("message", row)), *([] if teardown is None else [shown(teardown)])]

    def rows_with(self, code: int) -> list[int]:
        return true_rows(self.codes.translate(bytes(each == code for each in range(256))))

    @cached_property
    def counts(self) -> Counts:
        """Of its tests, which a broken record is not."""
        passed = self.codes.count(PASSED) + self.codes.count(RETRIED)
        return Counts(passed, self.codes.count(FAILED) - len(self.broken_rows), self.codes.count(SKIPPED))

    @cached_property
    def duration(self) -> float | None:
        """The seconds of all its tests that have any."""
        seconds = self.table.seconds()
        if not math.isnan(total := math.fsum(seconds)):
            return total
        known = list(compress(seconds, map(eq, seconds, seconds)))
        return math.fsum(known) if known else None

    @property
    def files(self) -> int:
        """How many files gave them. One document may stand for many."""
        return sum(len(evidence_of(document).files) or 1 for document in self.documents.values())

    @cached_property
    def newest_document(self) -> DocumentFacts | None:
        return newest_of(self.documents.values())

    def documents_of(self, row: int) -> list[DocumentFacts]:
        return [self.documents[number] for number in self.table.origin(row)]

    def time_of(self, origin: tuple[int, ...]) -> str | None:
        newest = newest_of(map(self.documents.__getitem__, origin))
        return iso_time(newest.time) if newest else None


@dataclass(frozen=True)
class Run:
    """One night, build or pipeline. Its name is empty if the sources name no runs."""

    name: str
    label: Value  # its name as the field `run` has it, which may be a number
    platforms: Mapping[str, Results]
    documents: Sequence[DocumentFacts]  # those that gave no result too
    is_of_base: bool = False  # whether @against gave it

    @property
    def is_unnamed_base(self) -> bool:
        return self.is_of_base and self.name == UNNAMED_BASE

    @property
    def results(self) -> Iterator[Result]:
        return (result for results in self.platforms.values() for result in results)


@dataclass(frozen=True)
class Summary:
    """The verdict on a run, or on a part of it such as one platform, with its counts."""

    run: Run
    keys: Mapping[str, Value]  # the fields that say which part it is
    verdict: Verdict
    passed: int
    failed: int  # tests, and not broken records
    skipped: int
    flaky: int  # of those that passed, how many needed a retry
    broken: int
    duration: float | None
    coverage: float | None  # in percent of lines
    problems: Sequence[str]  # a sentence for each thing that is broken or stale, and each gate that failed
    dated: Dated | None  # of its newest document
    url: str | None
    fresh_for: float | None  # the seconds after which it is stale
    documents: Sequence[int]  # the numbers of those that gave its results
    labels: Mapping[str, str]  # those on which its platforms agree
    accepted: str | None = None  # "none new" or "all known", if only accepted failures keep it from passing
    is_from_copy: bool = False  # whether a stored copy may hide newer results


class Flakiness(NamedTuple):
    """How flaky a test is."""

    flakes: int  # the runs in which it failed, or passed only on a retry
    passes_needed: int  # the clean passes after which it will no longer be flaky


class Course(NamedTuple):
    """What a test's results over the runs come to. Most tests share theirs with many others. Runs are indexes here."""

    statuses: tuple[str, ...]  # one for each run, or "none"
    latest: int  # the last run in which it has a result
    is_gone: bool
    change: Change | None
    since: int | None  # the first run of the streak, if it fails
    may_be_older: bool  # whether none of the runs shows that this streak had not yet begun
    last_good: int | None
    flakiness: Flakiness | None


class Grid(NamedTuple):
    """The tests of one platform against the runs."""

    runs: Sequence[Run]
    results: Sequence[Results | None]  # of each run
    rows: Sequence[Sequence[int]]  # for each run, the row of each test by its number; -1 if it is not named
    unnamed_passes: Sequence[int]  # for each run, the row of a pass that has no name, or -1
    seconds: Sequence[Sequence[float]]  # for each run, the duration of each test by its number, or NaN


class TestHistory:
    """One named test on one platform, over the runs up to the judged one."""

    __slots__ = ("_number", "course", "grid", "platform", "test")
    __test__ = False  # or pytest would collect it wherever it is imported

    def __init__(self, test: str, platform: str, course: Course, grid: Grid, number: int) -> None:
        self.test = test
        self.platform = platform
        self.course = course
        self.grid = grid
        self._number = number

    def __repr__(self) -> str:
        return f"<TestHistory {self.title}: {self.status}>"

    @property
    def title(self) -> str:
        return f"{self.test} on {self.platform}" if self.platform else self.test

    @property
    def status(self) -> str:
        """Its status in the judged run, or "none"."""
        return self.course.statuses[-1]

    @property
    def change(self) -> Change | None:
        return self.course.change

    @property
    def since(self) -> Run | None:
        """The first run of its streak of failures."""
        return None if self.course.since is None else self.grid.runs[self.course.since]

    @property
    def last_good(self) -> Run | None:
        """The run in which it last passed, if it fails."""
        return None if self.course.last_good is None else self.grid.runs[self.course.last_good]

    @property
    def flakiness(self) -> Flakiness | None:
        return self.course.flakiness

    @property
    def is_broken_record(self) -> bool:
        return self.test == BROKEN

    @property
    def results(self) -> list[Result | None]:
        """Its result in each run that names it, oldest first."""
        return [self.result_in(index) for index in range(len(self.grid.runs))]

    @property
    def latest(self) -> Result:
        """Its result in the last run that names it."""
        results, row = self.last_named()
        return results[row]

    def value(self, name: str) -> Value:
        """One field of that result."""
        results, row = self.last_named()
        return results.table.value(name, row)

    def result_in(self, index: int) -> Result | None:
        results, row = self.grid.results[index], self.row_in(index)
        return results[row] if results and row >= 0 else None

    def row_in(self, index: int) -> int:
        """Its row among the results of the run with that index, or -1."""
        return self.grid.rows[index][self._number]

    def last_named(self) -> tuple[Results, int]:
        """Where the last result with its name is."""
        index = self.course.latest
        while self.row_in(index) < 0:
            index -= 1
        results = self.grid.results[index]
        assert results
        return results, self.row_in(index)

    def duration_in(self, index: int) -> float | None:
        seconds = self.grid.seconds[index][self._number]
        return seconds if seconds == seconds else None

    @property
    def durations(self) -> list[float]:
        """Its seconds in each run, with NaN where they are not known."""
        number = self._number
        return [seconds[number] for seconds in self.grid.seconds]


class Slowdown(NamedTuple):
    """A lasting rise in a test's duration."""

    since: Run
    before: float  # its usual seconds before the rise
    now: float


def where_it_ran(name: str) -> str:
    """As in "in run 41", for a sentence about an earlier run."""
    return "on the base" if name == UNNAMED_BASE else f"in run {name}"


def follows_base(runs: Sequence[Run]) -> bool:
    """Whether the last of the runs is a change, and those before it are the base that it is compared with."""
    return len(runs) > 1 and runs[-2].is_of_base and not runs[-1].is_of_base


def evidence_of(document: DocumentFacts) -> Evidence:
    """What the document shows. One that was not read shows no test."""
    evidence: Evidence = document.evidence or _NO_EVIDENCE
    return evidence


def fault_of(document: DocumentFacts) -> Fault | None:
    return standing(evidence_of(document).fault, document)


def standing(fault: Fault | None, document: DocumentFacts) -> Fault | None:
    """What is left of a fault that a document shows, given the outcome of its job."""
    return fault.after_success() if fault and job_has_succeeded(document.fields) else fault


def failed_gates_of(document: DocumentFacts) -> list[str]:
    return [*evidence_of(document).failed_gates, *document.failed_gates]


_NO_EVIDENCE = Evidence(Counts())
