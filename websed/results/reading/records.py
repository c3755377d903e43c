"""Turns tests, runs and the reason that a document is broken into batches of records, as `@view tests` gives them."""

from __future__ import annotations

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter

from websed.limits import Limits
from websed.matching.markup import without_forbidden
from websed.records.batch import ROWS_AT_ONCE, UNLISTED, Batch, check_held, merged
from websed.records.values import Column
from websed.results.model import BROKEN, UNNAMED, Fault, Problem, Test, TestColumns, ToolRun

FIELDS = ("test", "suite", "name", "status", "kind", "duration", "message", "details", "format")
HEADLINE = "headline"  # a field that only a broken record has
WORDS = {"status": ("passed", "failed", "skipped"), "kind": ("failure", "error", "broken", "flaky")}
LINE = UNLISTED + "_line"
FAULT = UNLISTED + "fault of document"  # of a broken record: its `Fault`

_TEXTS = ("test", "suite", "name", "message", "details")
_LONGEST_MESSAGE = 1000


def of_tests(tests: list[Test] | TestColumns, format: str | None, wants_passes: bool = True) -> Batch:
    """A record for each test, or for each that failed if passes are not wanted."""
    if isinstance(tests, TestColumns):
        if wants_passes:
            return _of_table(tests, format)
        tests = list(tests.notable.values())
    if not wants_passes:
        tests = [test for test in tests if test.status == "failed"]
    for test in tests:
        if test.status != "passed" or test.message:  # few, as a rule
            _complete(test)
    columns: dict[str, Column] = {name: list(map(attrgetter(name), tests)) for name in FIELDS[:-1]}
    if not all(columns["name"]):
        columns["name"] = [test.name or test.test for test in tests]
    for name in _TEXTS:
        columns[name] = _without_forbidden(columns[name])
    columns["format"] = [format] * len(tests)
    columns[LINE] = list(map(attrgetter("line"), tests))
    return Batch(len(tests), columns)


def _of_table(table: TestColumns, format: str | None) -> Batch:
    size = len(table.test)
    tests = table.test
    statuses: Column = ["passed"] * size
    kinds: Column = [None] * size
    messages: Column = [None] * size
    details: Column = [None] * size
    for row, test in table.notable.items():
        _complete(test)
        tests[row] = test.test
        statuses[row] = test.status
        kinds[row] = test.kind
        messages[row] = test.message
        details[row] = test.details
    names = table.name
    if not all(names):
        names = [name or test for name, test in zip(names, tests)]
    columns = (tests, table.suite, names, statuses, kinds, table.duration, messages, details, [format] * size)
    return Batch(size, dict(zip((*FIELDS, LINE), (*columns, table.line))))


def _complete(test: Test) -> None:
    """Gives a failed test a name and a kind if it has none, and cuts a message to its first line."""
    message = test.message
    if test.status == "failed":
        test.test = test.test or UNNAMED
        test.kind = test.kind if test.kind in ("error", "broken") else "failure"
        message = message or test.details
    first_line = (message or "").lstrip().partition("\n")[0].rstrip()
    test.message = first_line[:_LONGEST_MESSAGE] or None
    test.details = (test.details or "").strip("\n").rstrip() or None


def _without_forbidden(column: Column) -> Column:
    """The column without the characters that XML forbids."""
    text = "".join(filter(None, column))
    if text.isprintable() or without_forbidden(text) == text:
        return column
    return [value and without_forbidden(value) for value in column]


def of_run(run: ToolRun, tests: list[Test] | TestColumns, wants_passes: bool, limits: Limits) -> Iterator[Batch]:
    """The records of a run: its named tests, and then those that it only counts."""
    if isinstance(tests, TestColumns):
        yield of_tests(tests, run.format, wants_passes)
    else:
        done = 0
        if run.passes and wants_passes:
            yield from _among_passes(tests, run)
            done = bisect_left(run.places, len(run.passes))
        for start in range(done, len(tests), ROWS_AT_ONCE):
            yield of_tests(tests[start : start + ROWS_AT_ONCE], run.format, wants_passes)
    unnamed = run.unnamed()
    kinds = [
        (Test(UNNAMED, "failed", run.line), unnamed.failed),
        (Test(UNNAMED, "failed", run.line, kind="error"), unnamed.errors),
    ]
    if wants_passes:
        kinds += [(Test(None, "passed", run.line), unnamed.passed), (Test(None, "skipped", run.line), unnamed.skipped)]
    check_held(sum(count for _, count in kinds), limits)  # a line of a few bytes can claim any number
    for test, count in kinds:
        for start in range(0, count, ROWS_AT_ONCE):
            yield Batch(min(count - start, ROWS_AT_ONCE), {}).plus_constants(of_tests([test], run.format).row(0))


def _among_passes(tests: list[Test], run: ToolRun) -> Iterator[Batch]:
    """The records of a run's passes, with those of its other tests in their places."""
    places = run.places
    for start in range(0, len(run.passes), ROWS_AT_ONCE):
        end = min(start + ROWS_AT_ONCE, len(run.passes))
        first, last = bisect_left(places, start), bisect_left(places, end)
        table = TestColumns._make([*(column[start:end] for column in run.passes.columns), {}])
        passes, others = _of_table(table, run.format), of_tests(tests[first:last], run.format)
        rows = [place - start + count for count, place in enumerate(places[first:last])]
        for name, column in passes.columns.items():
            deque(map(column.insert, rows, others.columns[name]), maxlen=0)
        yield Batch(passes.size + others.size, passes.columns)


def together(batches: Iterable[Batch]) -> Iterator[Batch]:
    """The same records, with small batches of one format joined, since a log may have thousands of runs."""
    waiting: list[Batch] = []
    size = 0
    for batch in chain((each for each in batches if each.size), [None]):
        if waiting and (not batch or size + batch.size > ROWS_AT_ONCE or _format_of(batch) != _format_of(waiting[0])):
            yield merged(waiting, Limits()) if len(waiting) > 1 else waiting[0]
            waiting, size = [], 0
        if batch is not None:
            waiting.append(batch)
            size += batch.size


def _format_of(tests: Batch) -> object:
    return tests.columns["format"][0]


def of_problem(problem: Problem, fault: Fault, format: str | None, headline: str | None = None) -> Batch:
    """The one record that says why a document is broken."""
    test = Test(BROKEN, "failed", problem.line, kind="broken", message=problem.message, details=problem.evidence)
    return of_tests([test], format).plus({FAULT: [fault], HEADLINE: _without_forbidden([headline])})
