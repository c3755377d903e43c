"""The model as records, which is what `@runs` and `@history` give to a block, and what the JSON report holds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence, Set
from functools import cache
from operator import getitem

from websed.limits import COMMAND_LIMITS
from websed.records.batch import ROWS_AT_ONCE, UNLISTED, Batch, merged
from websed.records.environment import iso_time
from websed.records.values import Column, RunResult, Value
from websed.report.histories import has_repeated_files
from websed.report.model import STATUS_WORDS, TIME_OF_FILE, Results, Run, Summary, TestHistory
from websed.report.report import Report
from websed.report.slow import usual_duration
from websed.results.model import UNNAMED

_COUNTS = ("passed", "failed", "skipped", "flaky", "total", "broken")
RUN_FIELDS = ("verdict", *_COUNTS, "duration", "coverage", "problem", "fresh_for", "_time", "_url")
HISTORY_FIELDS = ("change", "since", "results", "flaky", "usual_duration")
# A field of the block's own, or a column of its @lookup, wins over one of these.
YIELDING_FIELDS = ("flakes", "slower_since", "last_good", "cause", "differs", "file", "line", "accepted")

_MOST_PROBLEMS = 5
_OF_A_TEST = frozenset({"test", "suite", "name"})  # a pass with no name leaves these as they were


def run_records(summaries: Sequence[Summary]) -> Iterator[Batch]:
    """A record for each summary."""
    if summaries:
        rows = list(map(_run_record, summaries))
        columns: dict[str, Column] = {
            name: [each.labels.get(name) for each in summaries] for name in labels_in(summaries)
        }
        columns |= {name: [row[name] for row in rows] for name in rows[0]}
        yield from Batch(len(rows), columns, [tuple(summary.documents) for summary in summaries]).in_parts()


def labels_in(summaries: Sequence[Summary]) -> list[str]:
    """The names of the labels that any of them has."""
    return list(dict.fromkeys(name for summary in summaries for name in summary.labels))


def _run_record(summary: Summary) -> dict[str, Value]:
    failed = summary.failed + summary.broken  # it counts records, so that it is never 0 for a broken run
    total = summary.passed + failed + summary.skipped
    return {
        "run": summary.run.label,
        **summary.keys,
        "verdict": verdict_in_strip(summary),
        **dict(zip(_COUNTS, (summary.passed, failed, summary.skipped, summary.flaky, total, summary.broken))),
        "duration": summary.duration,
        "coverage": summary.coverage,
        "problem": problem_of(summary),
        "fresh_for": summary.fresh_for,
        "_time": time_of(summary),
        "_url": summary.url,
    }


def verdict_in_strip(summary: Summary) -> RunResult:
    return RunResult.of(summary.verdict, summary.run.name, summary.url)


def time_of(summary: Summary) -> str | None:
    return iso_time(summary.dated.seconds) if summary.dated else None


def problem_of(summary: Summary) -> str | None:
    """What is wrong with a run, in a few sentences."""
    sentences = list(summary.problems)
    if len(sentences) > _MOST_PROBLEMS:
        sentences[_MOST_PROBLEMS:] = [f"And {len(sentences) - _MOST_PROBLEMS} more."]
    return " ".join(sentences) or None


def results_in_strips(tests: Sequence[TestHistory]) -> Column:
    """For each test, its status in each run, as `strip()` draws it. Tests with equal results share one list."""
    cells: dict[int, list[dict[str, RunResult]]] = {}  # by grid, then by run, and then by status
    lists: dict[tuple[int, int], list[RunResult]] = {}
    for test in tests:
        grid = test.grid
        if id(grid) not in cells:
            cells[id(grid)] = [
                {status: RunResult.of(status, run.name, _url_of(results)) for status in STATUS_WORDS}
                for run, results in zip(grid.runs, grid.results)
            ]
        if (key := (id(grid), id(test.course))) not in lists:
            lists[key] = list(map(getitem, cells[id(grid)], test.course.statuses))
    return [lists[id(test.grid), id(test.course)] for test in tests]


def _url_of(results: Results | None) -> str | None:
    return results.newest_document.url if results and results.newest_document else None


def history_records(report: Report, tests: Sequence[TestHistory], wanted: Set[str] | None = None) -> Iterator[Batch]:
    """A record for each test: the fields of its latest result, and what has become of it.

    Of the latter, only the `wanted` are worked out, if those are given.
    """

    @cache
    def is_repeated(platform: str) -> bool:
        return has_repeated_files(
            next(run.platforms[platform] for run in report.runs[::-1] if platform in run.platforms)
        )

    @cache
    def place(test: TestHistory) -> tuple[str | None, int | None]:
        from websed.report.causes import place_of

        return place_of(test)

    fields: dict[str, Callable[[TestHistory], Value]] = {
        "change": lambda test: test.change,
        "since": lambda test: _label(test.since),
        "flaky": lambda test: test.flakiness is not None,
        "usual_duration": usual_duration,
        "flakes": lambda test: test.flakiness.flakes if test.flakiness else 0,
        "slower_since": lambda test: (rise := report.slowdowns.get(test)) and _label(rise.since),
        "last_good": lambda test: _label(test.last_good),
        "cause": lambda test: report.cause_of[test].number if test.status == "failed" else None,
        "differs": _differs,
        "file": lambda test: place(test)[0] if test.status == "failed" else None,
        "line": lambda test: place(test)[1] if test.status == "failed" else None,
        "accepted": lambda test: report.acceptance.reasons.get(test) if report.accept else None,
        UNLISTED + "_newest": lambda test: test.status,
        UNLISTED + "_repeated": lambda test: is_repeated(test.platform),
    }
    names = [name for name in fields if wanted is None or name.removeprefix(UNLISTED) in wanted]
    for start in range(0, len(tests), ROWS_AT_ONCE):
        own = tests[start : start + ROWS_AT_ONCE]
        records = _latest_results(own)
        unset = (name for name in names if name not in YIELDING_FIELDS or records.find(name) is None)
        columns: dict[str, Column] = {name: list(map(fields[name], own)) for name in unset}
        columns["results"] = results_in_strips(own)
        if any(test.platform for test in own):
            columns["platform"] = [test.platform or None for test in own]
        yield records.plus(columns)


def _differs(test: TestHistory) -> bool:
    if test.change != "failing":
        return False
    from websed.report.causes import differs

    return differs(test)


def _label(run: Run | None) -> Value:
    return run and run.label


def _latest_results(tests: Sequence[TestHistory]) -> Batch:
    records = _gathered([test.last_named() for test in tests])
    for row, test in enumerate(tests):
        course = test.course
        changes: dict[str, Value] = {}
        if course.is_gone:
            changes = {"status": None, "kind": None}
        elif test.test == UNNAMED:
            changes = {"test": UNNAMED}
        elif test.row_in(course.latest) < 0 and (results := test.grid.results[course.latest]):
            passing = _gathered([(results, test.grid.unnamed_passes[course.latest])])
            values = dict.fromkeys(records.columns) | passing.row(0)
            changes = {name: value for name, value in values.items() if name not in _OF_A_TEST}
            records.origins[row] = passing.origins[0]
        for name in changes.keys() & records.columns.keys():
            records.columns[name][row] = changes[name]
    return records


def _gathered(places: Sequence[tuple[Results, int]]) -> Batch:
    """The results at those places, in new columns and with their times."""
    groups: dict[Results, list[int]] = {}
    for index, (results, _) in enumerate(places):
        groups.setdefault(results, []).append(index)
    batches = []
    for results, indexes in groups.items():
        batch = results.table.batch([places[index][1] for index in indexes])
        times = {origin: results.time_of(origin) for origin in set(batch.origins)}
        own_times = zip(batch.column(TIME_OF_FILE), batch.origins)
        batch = batch.plus({UNLISTED + "_time": [time or times[origin] for time, origin in own_times]})
        # The documents of a base are not among the block's own, which later steps find by their numbers.
        batches.append(Batch(batch.size, batch.columns, [()] * batch.size) if results.is_of_base else batch)
    if len(batches) == 1:
        return batches[0]
    order = [index for indexes in groups.values() for index in indexes]
    return merged(batches, COMMAND_LIMITS).take(sorted(range(len(order)), key=order.__getitem__))
