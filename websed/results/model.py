"""What a format says of a document: its runs, the tests that each names, and the totals that its tool states."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Literal

from websed.tuples import NamedTuple

Status = Literal["passed", "failed", "skipped"]
Kind = Literal["failure", "error", "broken", "flaky"]

UNNAMED = "(unnamed)"  # the name of a failed test that its tool counts and does not name
BROKEN = "(run)"  # the name of the record that says why a document is broken
BROKEN_TYPE = "websed.broken"  # the type of the error that stands for that record in JUnit


class Test:
    """A format may fill it in as it reads on, until its run is released."""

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


class Table(NamedTuple):
    """Many tests as columns, which spares an object for each that simply passed. No text holds what XML forbids."""

    test: list[str | None]
    suite: list[str | None]
    name: list[str | None]
    duration: list[float | None]
    line: list[int]
    notable: dict[int, Test]  # by row, in order: those that did not simply pass


class Totals(NamedTuple):
    """These four do not overlap: `failed` leaves out the errors."""

    passed: int = 0
    failed: int = 0
    errors: int = 0
    skipped: int = 0


class Problem(NamedTuple):
    message: str  # a sentence, for someone who has never seen a regex
    line: int
    evidence: str | None = None  # the document's own words


class Run:
    """One run of one tool. It counts as cut short until it is ended or discarded."""

    def __init__(self, format: str, line: int, evidence: str) -> None:
        self.format = format
        self.line = line
        self.evidence = evidence  # of its format
        self.tests: list[Test] = []  # those that are not yet released
        self.totals: Totals | None = None
        self.has_ended = False
        self.is_discarded = False
        self.death: Problem | None = None
        self.failure: Problem | None = None
        # For a format that adds no tests: gives those that it has read since the last call.
        self.take_table: Callable[[], Table] | None = None
        self._released: Counter[tuple[str, str | None]] = Counter()

    def add(self, test: Test) -> Test:
        self.tests.append(test)
        return test

    def end(self, totals: Totals | None = None) -> None:
        """Tests that the totals count, and that were not added, become unnamed records. Extra ones stay."""
        self.has_ended = True
        self.totals = totals

    def discard(self) -> None:
        """For what turned out to be no run of tests at all, such as a listing of them."""
        self.is_discarded = True

    def die(self, problem: Problem) -> None:
        """Tests may be missing, so the document is broken even if it shows failures."""
        self.death = self.death or problem

    def fail(self, problem: Problem) -> None:
        """The tool says that it failed. If no test of the document did, the document is broken."""
        self.failure = self.failure or problem

    def release(self) -> list[Test] | Table:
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
        """Of the tests that were released."""
        by_status: Counter[str] = Counter()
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
