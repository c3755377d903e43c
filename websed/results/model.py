"""What is found in one document: its runs, their tests and totals, and whether it is broken.

A format begins each `ToolRun` in the document's `Findings`, adds the tests that it can name, and ends the run with the
totals that its tool states. `Findings.fault` is the one place that decides whether a document with results is broken.
"""

from __future__ import annotations

import math
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from itertools import compress, repeat
from operator import not_
from typing import Any, Literal, NamedTuple

from websed.errors import Miss

Status = Literal["passed", "failed", "skipped"]
Kind = Literal["failure", "error", "broken", "flaky"]

UNNAMED = "(unnamed)"  # the name of a failed test that its tool counts and does not name
BROKEN = "(run)"  # the name of the record that says why a document is broken
BROKEN_TYPE = "websed.broken"  # the type of the error that stands for that record in JUnit
# What a format says again of its failures, outside its run.
_LATE_SUMMARIES = {"tap": "# Totals: ", "gtest": " FAILED TEST"}


class Test:
    """One test's result. A format may fill it in as it reads on, until its run is released."""

    __slots__ = ("details", "duration", "kind", "line", "message", "name", "status", "suite", "test")

    def __init__(
        self,
        test: str | None,
        status: Status,
        line: int,
        suite: str | None = None,
        name: str | None = None,
        kind: Kind | None = None,
        duration: float | None = None,
        message: str | None = None,
        details: str | None = None,
    ) -> None:
        self.test = test  # the full name, as the tool spells it
        self.status = status
        self.line = line
        self.suite = suite
        self.name = name  # the full name, if this is left out
        self.kind = kind  # "failure", if this is left out of a failed test
        self.duration = duration
        self.message = message  # only its first line is kept; that of the details, if it is left out of a failed test
        self.details = details


class TestColumns(NamedTuple):
    """Many tests as columns, which spares an object for each that simply passed. No text holds what XML forbids."""

    test: list[str | None]
    suite: list[str | None]
    name: list[str | None]
    duration: list[float | None]
    line: list[int]
    notable: dict[int, Test]  # by row, in order: those that did not simply pass


class Passes:
    """Tests of a log that simply passed, as columns, in the order of their lines. No text holds what XML forbids."""

    def __init__(self) -> None:
        self.test: list[str] = []
        self.suite: list[str | None] = []
        self.name: list[str] = []
        self.duration: list[float | None] = []
        self.line: list[int] = []

    def __len__(self) -> int:
        return len(self.line)

    @property
    def columns(self) -> tuple[list[Any], ...]:
        return self.test, self.suite, self.name, self.duration, self.line

    def add(
        self,
        tests: Iterable[str],
        suites: Iterable[str | None] | None,
        names: Iterable[str],
        durations: Iterable[float | None] | None,
        lines: Iterable[int],
    ) -> None:
        """Adds to each column. None stands for a column with no values."""
        before = len(self)
        self.line += lines
        for column, values in zip(self.columns, (tests, suites, names, durations)):
            column += repeat(None, len(self) - before) if values is None else values

    def take_out(self, flags: list[bool]) -> list[Test]:
        """Removes those that are flagged, and returns them as objects. The flags are for the last so many."""
        start = len(self) - len(flags)
        rows = list(compress(zip(*(column[start:] for column in self.columns)), flags))
        for column in self.columns:
            column[start:] = compress(column[start:], map(not_, flags))
        return [Test(test, "passed", line, suite, name, duration=time) for test, suite, name, time, line in rows]


class Totals(NamedTuple):
    """The counts of a run's tests. They do not overlap: `failed` leaves out the errors."""

    passed: int = 0
    failed: int = 0
    errors: int = 0
    skipped: int = 0


class Problem(NamedTuple):
    """Why a document is broken, and the line that shows it."""

    message: str  # a sentence, for someone who has never seen a regex
    line: int
    evidence: str | None = None  # the document's own words


class ToolRun:
    """One run of one tool. It counts as cut short until it is ended or discarded."""

    def __init__(self, format: str, line: int, evidence: str) -> None:
        self.format = format
        self.line = line
        self.evidence = evidence  # of its format
        self.tests: list[Test] = []  # those that are not yet released
        self.passes = Passes()  # beside those. They are never released, and are counted all along
        self.places: list[int] = []  # how many of them come before each test. The tests beyond follow them all
        self.totals: Totals | None = None
        self.has_ended = False
        self.is_discarded = False
        self.death: Problem | None = None
        self.failure: Problem | None = None
        # For a format that adds no tests: gives those that it has read since the last call.
        self.take_table: Callable[[], TestColumns] | None = None
        self._released: Counter[tuple[str, str | None]] = Counter()

    def add(self, test: Test) -> Test:
        """Adds a test, and returns it to be filled in."""
        self.tests.append(test)
        return test

    def later_passes(self) -> Passes:
        """The columns to which to add passes that come after every test so far."""
        self.places += repeat(len(self.passes), len(self.tests) - len(self.places))
        return self.passes

    def add_by_line(self, tests: Iterable[Test], passes: Passes, ran_at: Mapping[str | None, int] = {}) -> None:
        """Adds the last tests of the run, and puts all in the order of their lines.

        `ran_at` has the line on which a failed test ran, where its own line is that of a report further down. It then
        keeps its place on a night when it fails, and so the nights can share one list of names.
        """

        def line_of(test: Test) -> int:
            return ran_at.get(test.test, test.line) if test.status == "failed" else test.line

        self.tests = sorted([*self.tests, *tests], key=line_of)
        self.passes = passes
        self.places = [bisect(passes.line, line_of(test)) for test in self.tests] if passes else []

    def end(self, totals: Totals | None = None) -> None:
        """Marks the run as whole. Tests that the totals count and that were not added become unnamed records."""
        self.has_ended = True
        self.totals = totals

    def discard(self) -> None:
        """Drops what turned out to be no run of tests at all, such as a listing of them."""
        self.is_discarded = True

    def die(self, problem: Problem) -> None:
        """Notes that tests may be missing, which breaks the document even if it shows failures."""
        self.death = self.death or problem

    def fail(self, problem: Problem) -> None:
        """Notes that the tool says it failed. If no test of the document did, the document is broken."""
        self.failure = self.failure or problem

    def release(self) -> list[Test] | TestColumns:
        """Hands over the tests so far, which can then no longer change."""
        if self.take_table:
            table = self.take_table()
            self._count(table.notable.values())
            self._released["passed", None] += len(table.test) - len(table.notable)
            return table
        tests, self.tests = self.tests, []
        self._count(tests)
        return tests

    def _count(self, tests: Iterable[Test]) -> None:
        self._released.update([(test.status, test.kind) for test in tests])

    def named(self) -> Totals:
        """The counts of the tests that were released."""
        by_status = Counter(passed=len(self.passes))
        for (status, _), count in self._released.items():
            by_status[status] += count
        errors = self._released["failed", "error"]
        return Totals(by_status["passed"], by_status["failed"] - errors, errors, by_status["skipped"])

    def unnamed(self) -> Totals:
        """What the totals count beyond the tests that were released."""
        if self.totals is None:
            return Totals()
        stated, named = self.totals, self.named()
        # A tool may name as a failure what it counts as an error, so the red tests are added up as one.
        red = max(stated.failed + stated.errors - named.failed - named.errors, 0)
        errors = min(max(stated.errors - named.errors, 0), red)
        return Totals(
            passed=max(stated.passed - named.passed, 0),
            failed=red - errors,
            errors=errors,
            skipped=max(stated.skipped - named.skipped, 0),
        )


class Fault(Enum):
    """How a document is broken. All but the first and the last may not matter, given its job or other documents."""

    BROKEN = "broken"
    FAILED_STEP = "failed step"  # a log in which no test failed, and something else says that it did
    FAILED_JOB = "failed job"  # a log with no results, which ends in a failure that tests elsewhere may explain
    UNREAD_FAILURE = "unread failure"  # a log with no results, which counts failed tests or ends in a death
    NO_RESULTS = "no results"  # nothing shows it to be test results
    NO_TESTS = "no tests"  # it is whole, and has none
    MISSING = "missing"  # no document is broken, but the run lacks something

    def after_success(self) -> Fault | None:
        """What is left of it if a CI server says that the job succeeded, and so was set up to allow what failed."""
        if self is Fault.FAILED_STEP:
            return None
        return Fault.NO_RESULTS if self in (Fault.FAILED_JOB, Fault.UNREAD_FAILURE) else self


class Counts(NamedTuple):
    """A document's tests by status. Unlike in `Totals`, `failed` includes the errors."""

    passed: int = 0
    failed: int = 0
    skipped: int = 0


class Evidence(NamedTuple):
    """What a document shows, as far as the other documents of its run and of later ones are judged by it."""

    counts: Counts
    fault: Fault | None = None
    is_log: bool = False  # and not a report file
    is_rough: bool = False  # whether it counts packages or tasks as tests
    # If it is a coverage report: the lines that were covered, and all. One that cannot be read has a fault too.
    coverage: tuple[int, int] | None = None
    # Of a stored document: the paths within their folder of the files that it stands for, and the gates that failed.
    files: tuple[str | None, ...] = ()
    failed_gates: tuple[str, ...] = ()
    # If a test failed, a sentence on what else did, or on the tests that were not run because of it.
    other_failure: str | None = None


class _Ending(NamedTuple):
    """A problem that is a log's last word, unless the log goes on beyond `reach`."""

    problem: Problem
    reach: float  # a line's number


class Findings:
    """All that was found in one document: its runs, its time, and what it says of how the job ended."""

    def __init__(self, wants_passes: bool) -> None:
        # If false, a format may leave to its totals the tests that did not fail.
        self.wants_passes = wants_passes
        # The latest that the document gives, in ISO 8601. If its zone is known, it is in UTC and ends in Z.
        self.time: str | None = None
        # The values that suites give to each property that is wanted.
        self.properties: dict[str, set[str]] = {}
        self._runs: list[ToolRun] = []
        self._cut_short: dict[ToolRun, str] = {}
        self._damage: Problem | None = None
        self._last_death: Problem | None = None
        self._job_failure: Problem | None = None
        self._job_has_succeeded = False
        self._unread_summary: Problem | None = None
        self._other_failures: dict[str, Problem] = {}
        self._final_death: _Ending | None = None
        self._final_failure: _Ending | None = None

    @property
    def runs(self) -> list[ToolRun]:
        """The runs that were not discarded."""
        return [run for run in self._runs if not run.is_discarded]

    @property
    def has_runs(self) -> bool:
        return any(not run.is_discarded for run in self._runs)

    @property
    def last_run(self) -> ToolRun | None:
        return next((run for run in reversed(self._runs) if not run.is_discarded), None)

    @property
    def death(self) -> Problem | None:
        """The first death since the last run began."""
        return self._last_death if self._last_death and self._follows_last_start(self._last_death) else None

    @property
    def job_has_succeeded(self) -> bool:
        """Whether the job's own last word is of success."""
        return self._job_has_succeeded

    @property
    def held(self) -> int:
        """How many things are in memory: the runs, and the tests that are not yet released."""
        return sum(len(run.tests) + len(run.passes.line) + 1 for run in self._runs)

    def begin(self, format: str, line: int, evidence: str, cut_short: str) -> ToolRun:
        """Starts a run. `cut_short` is the message for the case that it never ends."""
        run = ToolRun(format, line, evidence)
        self._runs.append(run)
        self._cut_short[run] = cut_short
        return run

    def note_time(self, text: str | None) -> None:
        """Keeps the latest time. One that cannot be read says nothing, nor does one from a clock that was never set."""
        if not text:
            return
        from websed.records.times import iso_date

        try:
            moment = iso_date(text)
        except Miss:
            return
        if "T" not in moment:
            moment += "T00:00:00"
        if moment >= "2000" and moment > (self.time or ""):
            self.time = moment

    def note_damage(self, problem: Problem) -> None:
        """Notes that the document itself could not be read to its end."""
        self._damage = self._damage or problem

    def note_death(self, problem: Problem, trailing_lines: float | None = math.inf) -> None:
        """Notes that the shell, the kernel or the CI server says that something was killed.

        A log that ends in this death has no more than `trailing_lines` after it. They are None if a healthy server's
        log may end so.
        """
        self._final_death = _furthest(self._final_death, problem, trailing_lines)
        earlier = self._last_death
        # Of the deaths after the last run's start, the first is the cause of the others.
        if earlier is None or not self._follows_last_start(earlier):
            self._last_death = problem

    def note_job_failure(self, problem: Problem) -> None:
        """Notes that the job failed, which takes back any earlier word of its success."""
        self._job_failure = self._job_failure or problem
        self._job_has_succeeded = False
        self._final_failure = _furthest(self._final_failure, problem, math.inf)

    def note_command_failure(self, problem: Problem, trailing_lines: float | None) -> None:
        """Notes that a command failed, which fails the job once the tests have started.

        Before that, a command may be tried again, so it counts only if the log ends in it. `trailing_lines` are as for
        a death.
        """
        if self.has_runs:
            self.note_job_failure(problem)
        else:
            self._final_failure = _furthest(self._final_failure, problem, trailing_lines)

    def note_unread_summary(self, problem: Problem) -> None:
        """Notes that, outside any run, a tool that no format reads has counted failed tests."""
        self._unread_summary = problem

    def note_other_failure(self, kind: str, problem: Problem | None) -> None:
        """Notes what a failed test does not explain, such as a compile error. None takes back the one of that kind."""
        if problem:
            self._other_failures.setdefault(kind, problem)
        else:
            self._other_failures.pop(kind, None)

    def other_failure(self) -> Problem | None:
        """What went wrong beside the failed tests, which alone would not break the document. Call it last."""
        red = {
            run.format for run in self.runs if any(part.failed or part.errors for part in (run.named(), run.unnamed()))
        }
        of_other_tools = (run.failure for run in self.runs if run.format not in red)
        unread = self._unread_summary
        if unread and any(words in (unread.evidence or "") for name, words in _LATE_SUMMARIES.items() if name in red):
            unread = None
        return next(filter(None, (*self._other_failures.values(), unread, *of_other_tools)), None)

    def note_job_success(self) -> None:
        """Notes the job's own word of success, which overrides a failed step and an unread summary."""
        self._job_has_succeeded = True

    def _follows_last_start(self, problem: Problem) -> bool:
        last_run = self.last_run
        return last_run is None or problem.line >= last_run.line

    def totals(self) -> Totals:
        """The counts of all the tests, named or not. Call it once every run is released."""
        parts = [part for run in self.runs for part in (run.named(), run.unnamed())]
        return Totals(*map(sum, zip(Totals(), *parts)))

    def fault(self, last_line: int, is_log: bool) -> tuple[Fault, Problem] | None:
        """How a document with runs is broken, and why, if it is. Call it once every run is released."""
        if problem := self._damage or self._why_unfinished(last_line):
            return Fault.BROKEN, problem
        totals = self.totals()
        if not totals.failed and not totals.errors and (problem := self._why_failed()):
            fault = Fault.FAILED_STEP if is_log and any(totals) else Fault.BROKEN
            lead = "No test that was read failed." if problem is self._unread_summary else "No test failed."
            return fault, problem._replace(message=f"{lead} {problem.message}")
        if self.runs and not any(totals):
            return Fault.NO_TESTS, Problem("No test ran.", self.runs[-1].line)
        return None

    def fault_without_runs(self, last_line: int) -> tuple[Fault, Problem | None]:
        """How a document with no results is broken, and what may be the reason."""
        if self._damage:
            return Fault.BROKEN, self._damage
        if not self._job_has_succeeded:
            if problem := self._unread_summary or self.final_death(last_line):
                return Fault.UNREAD_FAILURE, problem
            if problem := _reaching(self._final_failure, last_line):
                return Fault.FAILED_JOB, self._last_death or problem
        return Fault.NO_RESULTS, self._last_death or self._job_failure

    def final_death(self, last_line: int) -> Problem | None:
        """The death that the log ends in."""
        return _reaching(self._final_death, last_line)

    def _why_unfinished(self, last_line: int) -> Problem | None:
        if death := self.death:
            return death
        for run in self.runs:
            if run.death:
                return run.death
            if not run.has_ended:
                return Problem(self._cut_short[run], last_line if run is self._runs[-1] else run.line)
        return None

    def _why_failed(self) -> Problem | None:
        if self._job_has_succeeded:  # the job was set up to allow what failed
            return None
        return next((run.failure for run in self.runs if run.failure), self._unread_summary or self._job_failure)


def as_cause(problem: Problem) -> str:
    """A problem's message, worded as the cause of an error: in lower case, with no full stop."""
    return problem.message[0].lower() + problem.message[1:].removesuffix(".")


def _furthest(earlier: _Ending | None, problem: Problem, trailing_lines: float | None) -> _Ending | None:
    """Of an earlier ending and this problem, the one that may be followed by the later line."""
    if trailing_lines is None or (earlier and earlier.reach >= problem.line + trailing_lines):
        return earlier
    return _Ending(problem, problem.line + trailing_lines)


def _reaching(ending: _Ending | None, last_line: int) -> Problem | None:
    """The ending's problem, if a log of this length still ends in it."""
    return ending.problem if ending and last_line <= ending.reach else None
