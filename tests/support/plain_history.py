"""@runs and @history as the manual describes them, written plainly and slowly.

A history is a list of runs. A run maps each platform to its results, or to None if the job was killed.
"""

from fractions import Fraction
from itertools import pairwise
from statistics import median
from typing import NamedTuple

RANK = {"skipped": 0, "passed": 1, "failed": 2}


class Result(NamedTuple):
    test: str | None  # None if the log only counts it
    status: str
    duration: float | None = None
    is_flaky: bool = False
    shard: str = ""


class Cell(NamedTuple):
    """One run on one platform."""

    results: list
    broken: int  # records


def ran(results):
    return sum(result.status != "skipped" for result in results)


def was_twice_in_a_row(presences):
    return any(one and other for one, other in pairwise(presences))


def has_lost_a_shard(results, earlier):
    """Whether a shard that is due is absent, and a test that it held has been gone in each run since."""
    for shard in {result.shard for run in earlier for result in run} - {result.shard for result in results}:
        held = [{result.test for result in run if result.shard == shard} for run in earlier]
        last = max(index for index, tests in enumerate(held) if tests)
        since = [run for run in [*earlier[last + 1 :], results] if run]
        if was_twice_in_a_row(held) and all(held[last] - {result.test for result in run} for run in since):
            return True
    return False


def has_lost_tests(results, earlier):
    before = next((run for run in reversed(earlier) if run), [])
    drop = len(before) - len(results)
    fullest = max(map(ran, earlier[-29:]), default=0)
    has_lost_a_tenth = drop >= 20 and drop >= len(before) / 10
    return has_lost_a_tenth or (ran(results) < fullest / 5 and fullest - ran(results) >= 20)


def cells_of(history, platform, floor=None):
    cells = []
    for run in history:
        results, earlier = run.get(platform) or [], [cell.results for cell in cells]
        if platform not in run:
            broken = was_twice_in_a_row(earlier)
        elif not ran(results):
            broken = 1
        elif floor is None:
            broken = has_lost_a_shard(results, earlier) or has_lost_tests(results, earlier)
        else:
            broken = has_lost_a_shard(results, earlier) + (ran(results) < floor)
        cells.append(Cell(results, int(broken)))
    return cells


def platforms_of(history):
    return sorted({platform for run in history for platform in run})


def runs(history, floor=None):
    rows = []
    for cells in zip(*(cells_of(history, platform, floor) for platform in platforms_of(history))):
        results = [result for cell in cells for result in cell.results]
        counts = {status: sum(result.status == status for result in results) for status in RANK}
        broken = sum(cell.broken for cell in cells)
        verdict = "failed" if counts["failed"] else "broken" if broken else "passed"
        counts["failed"] += broken
        flaky = sum(result.is_flaky for result in results)
        rows.append({"verdict": verdict, **counts, "flaky": flaky, "total": len(results) + broken})
    return rows


def has_unnamed(cell, status):
    return any(result.test is None and result.status == status for result in cell.results)


def states_of(test, cells):
    """For each run its result, "gone", or None where the run says nothing."""
    states = []
    is_gone = False
    for index, cell in enumerate(cells):
        own = [result for result in cell.results if result.test == test]
        before = next((ran(earlier.results) for earlier in reversed(cells[:index]) if earlier.results), 0)
        if own:
            is_gone = False
            states.append(max(own, key=lambda result: (RANK[result.status], result.is_flaky)))
        elif not cell.results or cell.broken or has_unnamed(cell, "failed"):
            states.append(None)
        elif not is_gone and has_unnamed(cell, "passed") and ran(cell.results) >= before:
            states.append(Result(None, "passed"))
        else:
            is_gone = True
            states.append("gone")
    return states


def is_outage(cell):
    failed = sum(result.status == "failed" for result in cell.results)
    return failed >= 20 and failed > ran(cell.results) / 2


def is_mended(letters):
    up_to_last_flake = letters.rstrip("p")
    gap = Fraction(len(up_to_last_flake), len(letters.replace("p", "")))
    return len(letters) - len(up_to_last_flake) >= max(3 * gap, 5)


def looks_flaky(letters):
    statuses = letters.replace("r", "p")
    turns = sum(one != other for one, other in pairwise(statuses))
    return "r" in letters or (turns >= 4 and bool({"f", "ff"} & set(statuses.split("p"))))


def flakes_of(letters):
    """From a letter for each run: p for a clean pass, r for a pass on a retry, and f for a failure. 0 if not flaky."""
    start = 0
    for end in range(1, len(letters) + 1):
        if looks_flaky(letters[start:end]) and is_mended(letters[:end]):
            start = end - 1
    return len(letters.replace("p", "")) if looks_flaky(letters[start:]) and not letters.endswith("fff") else 0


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

    counted = [state for state, cell in zip(states, cells) if isinstance(state, Result) and not is_outage(cell)]
    letters = "".join("r" if each.is_flaky else each.status[0] for each in counted).replace("s", "")
    flakes = flakes_of(letters) if status else 0
    durations = [state.duration for state in states[:latest] if isinstance(state, Result) and state.duration]
    usual = median(durations) if durations else None
    return status, change, since, statuses, flakes > 0, flakes, usual


def history_of(history, floor=None):
    """By platform and test: status, change, since, results, flaky, flakes and usual_duration."""
    rows = {}
    only_newest = ("failed", "regressed", str(len(history)), ["none"] * (len(history) - 1) + ["failed"], False, 0, None)
    for platform in platforms_of(history):
        cells = cells_of(history, platform, floor)
        for test in {result.test for cell in cells for result in cell.results} - {None}:
            if row := row_of(test, cells):
                rows[platform, test] = row
        if cells[-1].broken:
            rows[platform, "(run)"] = only_newest
        if has_unnamed(cells[-1], "failed"):
            rows[platform, "(unnamed)"] = only_newest
    return rows
