"""All that was found in one document, and the one place that decides whether it is broken."""

from __future__ import annotations

from enum import Enum

from websed.results.model import Problem, Run, Totals
from websed.tuples import NamedTuple


class Fault(Enum):
    """How a document is broken. Among other documents, the middle two may not matter."""

    BROKEN = "broken"
    NO_RESULTS = "no results"  # it shows no sign of being test results
    NO_TESTS = "no tests"  # it is whole, and has none
    MISSING = "missing"  # no document is broken, but the run lacks something


class Counts(NamedTuple):
    passed: int = 0
    failed: int = 0
    skipped: int = 0


class Evidence(NamedTuple):
    """What a document shows, as far as the other documents of its run and of later ones are judged by it."""

    counts: Counts
    fault: Fault | None = None
    is_log: bool = False  # and not a report file
    is_rough: bool = False  # whether it counts packages or tasks as tests
    coverage: tuple[int, int] | None = None  # if it is a coverage report: the lines that were covered, and all


class Findings:
    def __init__(self, wants_passes: bool) -> None:
        # If false, a format may leave to its totals the tests that did not fail.
        self.wants_passes = wants_passes
        self.time: str | None = None  # the latest that the document gives, in ISO 8601 and UTC
        self._runs: list[Run] = []
        self._cut_short: dict[Run, str] = {}
        self._damage: Problem | None = None
        self._last_death: Problem | None = None
        self._job_failure: Problem | None = None
        self._job_has_succeeded = False

    @property
    def runs(self) -> list[Run]:
        return [run for run in self._runs if not run.is_discarded]

    @property
    def has_runs(self) -> bool:
        return any(not run.is_discarded for run in self._runs)

    @property
    def is_damaged(self) -> bool:
        return self._damage is not None

    @property
    def held(self) -> int:
        """The runs, and the tests that are not yet released."""
        return sum(len(run.tests) + 1 for run in self._runs)

    def begin(self, format: str, line: int, evidence: str, cut_short: str) -> Run:
        """`cut_short` is the message for the case that the run never ends."""
        run = Run(format, line, evidence)
        self._runs.append(run)
        self._cut_short[run] = cut_short
        return run

    def note_time(self, text: str | None) -> None:
        """A time that cannot be read says nothing, nor does one from a clock that was never set."""
        from websed.records.times import utc_moment

        moment = utc_moment(text) if text else None
        if moment and moment >= "2000" and moment > (self.time or ""):
            self.time = moment

    def note_damage(self, problem: Problem) -> None:
        """The document itself could not be read to its end."""
        self._damage = self._damage or problem

    def note_death(self, problem: Problem) -> None:
        """The shell, the kernel or the CI server says that something was killed."""
        earlier = self._last_death
        # Of the deaths after the last run's start, the first is the cause of the others.
        if earlier is None or not self._follows_last_start(earlier):
            self._last_death = problem

    def note_job_failure(self, problem: Problem) -> None:
        self._job_failure = self._job_failure or problem
        self._job_has_succeeded = False

    def note_job_success(self) -> None:
        self._job_has_succeeded = True

    def _follows_last_start(self, problem: Problem) -> bool:
        last_run = next((run for run in reversed(self._runs) if not run.is_discarded), None)
        return last_run is None or problem.line >= last_run.line

    def totals(self) -> Totals:
        """Once every run is released."""
        parts = [part for run in self.runs for part in (run.named(), run.unnamed())]
        return Totals(*map(sum, zip(Totals(), *parts)))

    def fault(self, last_line: int) -> tuple[Fault, Problem] | None:
        """Once every run is released."""
        if problem := self._damage or self._why_unfinished(last_line):
            return Fault.BROKEN, problem
        totals = self.totals()
        if not totals.failed and not totals.errors and (problem := self._why_failed()):
            return Fault.BROKEN, problem._replace(message=f"No test failed. {problem.message}")
        if self.runs and not any(totals):
            return Fault.NO_TESTS, Problem("No test ran.", self.runs[-1].line)
        return None

    def sign_of_trouble(self) -> Problem | None:
        """For a document with no results: what may be the reason."""
        return self._damage or self._last_death or self._job_failure

    def _why_unfinished(self, last_line: int) -> Problem | None:
        if self._last_death and self._follows_last_start(self._last_death):
            return self._last_death
        for run in self.runs:
            if run.death:
                return run.death
            if not run.has_ended:
                return Problem(self._cut_short[run], last_line if run is self._runs[-1] else run.line)
        return None

    def _why_failed(self) -> Problem | None:
        if self._job_has_succeeded:  # the job was set up to allow what failed
            return None
        return next((run.failure for run in self.runs if run.failure), self._job_failure)
