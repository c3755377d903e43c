"""@runs and @history as the manual describes them, written plainly and slowly.

A history is a list of runs. A run maps each platform to its log: `Log`, or None if the job was killed.
"""

from itertools import pairwise
from statistics import median
from typing import NamedTuple

RANK = {"skipped": 0, "passed": 1, "failed": 2}


class Result(NamedTuple):
    test: str | None  # None if the log only counts it
    status: str
    duration: float | None = None
    is_flaky: bool = False


class Cell(NamedTuple):
    """One run on one platform."""

    results: list
    is_broken: bool


def cells_of(history, platform):
    cells = []
    total_before = None
    is_regular = reported = False
    for run in history:
        results = run.get(platform) or []
        if platform not in run:
            is_broken = is_regular
        elif not results:
            is_broken = True
        else:
            drop = 0 if total_before is None else total_before - len(results)
            has_shrunk = drop >= 20 and drop >= total_before / 10
            is_broken = has_shrunk or all(result.status == "skipped" for result in results)
            total_before = len(results)
        is_regular = is_regular or (reported and bool(results))
        reported = bool(results)
        cells.append(Cell(results, is_broken))
    return cells


def platforms_of(history):
    return sorted({platform for run in history for platform in run})


def runs(history):
    rows = []
    for cells in zip(*(cells_of(history, platform) for platform in platforms_of(history))):
        results = [result for cell in cells for result in cell.results]
        counts = {status: sum(result.status == status for result in results) for status in RANK}
        broken = sum(cell.is_broken for cell in cells)
        verdict = "failed" if counts["failed"] else "broken" if broken else "passed"
        counts["failed"] += broken
        flaky = sum(result.is_flaky for result in results)
        rows.append({"verdict": verdict, **counts, "flaky": flaky, "total": len(results) + broken})
    return rows


def has_unnamed(cell, status):
    return any(result.test is None and result.status == status for result in cell.results)


def decided(cell):
    return sum(result.status != "skipped" for result in cell.results)


def states_of(test, cells):
    """For each run its result, "gone", or None where the run says nothing."""
    states = []
    is_gone = False
    for index, cell in enumerate(cells):
        own = [result for result in cell.results if result.test == test]
        before = next((decided(earlier) for earlier in reversed(cells[:index]) if earlier.results), 0)
        if own:
            is_gone = False
            states.append(max(own, key=lambda result: RANK[result.status]))
        elif not cell.results or cell.is_broken or has_unnamed(cell, "failed"):
            states.append(None)
        elif not is_gone and has_unnamed(cell, "passed") and decided(cell) >= before:
            states.append(Result(None, "passed"))
        else:
            is_gone = True
            states.append("gone")
    return states


def row_of(test, cells):
    states = states_of(test, cells)
    statuses = [state.status if isinstance(state, Result) else "none" for state in states]
    was_gone = next((state for state in reversed(states[:-1]) if state), None) == "gone"
    if was_gone and statuses[-1] == "none":
        return None
    latest = max(index for index, status in enumerate(statuses) if status != "none")
    status = None if states[-1] == "gone" else statuses[latest]
    before = next((each for each in reversed(statuses[:-1]) if each in ("passed", "failed")), None)

    change = None
    if states[-1] == "gone":
        change = "gone"
    elif statuses[-1] == "failed":
        change = "failing" if before == "failed" else "regressed"
    elif statuses[-1] == "passed" and before == "failed":
        change = "fixed"
    elif statuses[-1] != "none" and len(cells) > 1 and (was_gone or set(statuses[:-1]) == {"none"}):
        change = "added"

    since = None
    for index in reversed(range(len(cells))):
        if status != "failed" or statuses[index] == "passed":
            break
        if statuses[index] == "failed":
            since = str(index + 1)

    turns = sum(a != b for a, b in pairwise(each for each in statuses if each in ("passed", "failed")))
    retried = any(result.test == test and result.is_flaky for cell in cells for result in cell.results)
    durations = [state.duration for state in states[:latest] if isinstance(state, Result) and state.duration]
    usual = median(durations) if durations else None
    return status, change, since, statuses, retried or turns >= 4, usual


def history_of(history):
    """By platform and test: status, change, since, results, flaky and usual_duration."""
    rows = {}
    only_newest = ("failed", "regressed", str(len(history)), ["none"] * (len(history) - 1) + ["failed"], False, None)
    for platform in platforms_of(history):
        cells = cells_of(history, platform)
        for test in {result.test for cell in cells for result in cell.results} - {None}:
            if row := row_of(test, cells):
                rows[platform, test] = row
        if cells[-1].is_broken:
            rows[platform, "(run)"] = only_newest
        if has_unnamed(cells[-1], "failed"):
            rows[platform, "(unnamed)"] = only_newest
    return rows
