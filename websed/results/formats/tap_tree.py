"""What one stream of TAP says: its results with their subtests, and whether they meet its plan."""

from __future__ import annotations

from collections.abc import Iterator

from websed.results.formats.tap_point import Point
from websed.results.model import Test

_DEEPEST = 50


class Level:
    """The results at one indent, so far."""

    def __init__(self, depth: int) -> None:
        self.depth = depth
        self.points: list[Point] = []
        self.plan: int | None = None
        self.plan_is_last = False
        self.is_counted = False  # the tool counts these subtests, so each is a test in its own right

    @property
    def is_full(self) -> bool:
        return self.plan_is_last or (self.plan is not None and len(self.points) >= self.plan)

    def set_plan(self, plan: int) -> None:
        self.plan = plan
        self.plan_is_last = bool(self.points)

    def fault(self) -> str | None:
        if self.plan is None:
            return None
        if len(self.points) != self.plan:
            return f"The plan is for {self.plan} tests, but the log has results for {len(self.points)}."
        numbers = [point.number for point in self.points if point.number is not None]
        if len(set(numbers)) < len(numbers) or not all(1 <= number <= self.plan for number in numbers):
            return "The tests' numbers do not fit the plan: one is repeated, or another is missing."
        return None


class Tree:
    def __init__(self) -> None:
        self.root = Level(0)
        self.subtest_fault: str | None = None
        self._open = [self.root]

    @property
    def innermost(self) -> Level:
        return self._open[-1]

    @property
    def is_in_subtest(self) -> bool:
        return len(self._open) > 1

    def level(self, depth: int) -> Level:
        """The one that a line at this depth belongs to. It is opened if it is new."""
        for index, level in enumerate(self._open):
            if level.depth == depth or index == _DEEPEST:
                return level
            if level.depth > depth:  # its first subtest had subtests, and they came first
                break
        else:
            index = len(self._open)
        self._open.insert(index, Level(depth))
        return self._open[index]

    def add(self, point: Point, depth: int) -> None:
        self.adopt(point, depth)
        self.level(depth).points.append(point)

    def adopt(self, point: Point, depth: int) -> None:
        """All that is open deeper than the point becomes its subtests."""
        while self.innermost.depth > depth:
            level = self._open.pop()
            point.subtests[:0] = level.points
            point.counts_subtests = level.is_counted
            point.subtests_had_plan_first = level.plan is not None and not level.plan_is_last
            if point.status == "passed" and (fault := level.fault()):
                self.subtest_fault = self.subtest_fault or f"In the subtests of {point.label}: {fault}"

    def tests(self, suite: str | None = None) -> Iterator[Test]:
        for point in self.root.points:
            yield from _tests_of(point, " > ".join(filter(None, [suite, point.heading])) or None)
        for level in self._open[1:]:  # the log ends before their parent's result
            for point in level.points:
                yield from (test for test in _tests_of(point, suite) if test.status == "failed")


def _tests_of(point: Point, suite: str | None, depth: int = 0) -> Iterator[Test]:
    """Subtests count as their tool counts them. Where it does not, those that failed stand for their parent."""
    path = " > ".join(filter(None, [suite, point.label]))
    subtests = point.subtests if depth < _DEEPEST else []
    inner = [test for subtest in subtests for test in _tests_of(subtest, path, depth + 1)]
    failures = [test for test in inner if test.status == "failed"]
    fails_by_itself = point.status == "failed" and not failures

    if point.is_from_node:
        yield from inner
        if not point.is_suite or fails_by_itself:
            yield point.as_test(suite)
    elif point.counts_subtests and inner:
        yield from inner
        if fails_by_itself:
            yield point.as_test(suite)
    elif failures and not point.is_todo:
        yield from failures
    else:
        yield point.as_test(suite)
