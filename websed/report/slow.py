"""Finds the tests that have become slower, and the run at which that began.

A rise is looked for in two shapes: a step, where the durations split best into a lower and a higher level, and a steady
creep. Medians keep one slow night from counting. The noise is taken from the differences between one run and the next,
which neither a step nor a creep makes much larger.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import median

from websed.report.model import Slowdown, TestHistory

_LEAST_RUNS = 3  # that a rise must last
_LEAST_FACTOR = 1.3
_LEAST_SECONDS = 0.5
_CLEARANCE = 4.5  # standard errors
_CREEP_END = 5  # the runs at each end that a creep is measured between
_FLOOR_SECONDS = 0.05  # added before a logarithm is taken, so that the jitter of a quick test does not look large
_MEDIAN_STEP_IN_DEVIATIONS = 0.954  # of normal noise, the median difference between two samples


def usual_duration(test: TestHistory) -> float | None:
    """The median of a test's durations before its latest result."""
    known = [seconds for seconds in test.durations[: test.course.latest] if seconds == seconds]
    return median(known) if known else None


def slowdown(test: TestHistory) -> Slowdown | None:
    """The lasting rise in a test's duration, if it has one. Only its passes count, since a failure may time out."""
    course = test.course
    if course.is_gone or (test.duration_in(course.latest) or 0) < _LEAST_SECONDS:
        return None
    timed = [
        (index, seconds)
        for index, (seconds, status) in enumerate(zip(test.durations, course.statuses))
        if status == "passed" and seconds >= 0
    ]
    durations = [seconds for _, seconds in timed]
    start = start_of_rise(durations)
    if start is None:
        return None
    return Slowdown(test.grid.runs[timed[start][0]], median(durations[:start]), median(durations[-_LEAST_RUNS:]))


def start_of_rise(durations: Sequence[float]) -> int | None:
    """The index of the first duration of a rise that lasts to their end."""
    if len(durations) <= _LEAST_RUNS or not _is_far_above(median(durations[-_LEAST_RUNS:]), min(durations)):
        return None
    logs = [math.log(seconds + _FLOOR_SECONDS) for seconds in durations]
    differences = [abs(later - earlier) for earlier, later in pairwise(logs)]
    noise = median(differences) / _MEDIAN_STEP_IN_DEVIATIONS

    def has_risen(before: Sequence[float], after: Sequence[float]) -> bool:
        low, high = median(before), median(after)
        error = noise * math.sqrt(1 / len(before) + 1 / len(after))
        is_clear = math.log((high + _FLOOR_SECONDS) / (low + _FLOOR_SECONDS)) > _CLEARANCE * error
        return is_clear and _is_far_above(high, low) and min(durations[-_LEAST_RUNS:]) > low + (high - low) / 3

    # The median of each three, with the ends as they are, so that one slow night does not decide a split.
    smooth = [logs[0], *map(median, zip(logs, logs[1:], logs[2:])), logs[-1]]
    split = _best_split(smooth)
    if has_risen(durations[:split], durations[split:]):
        return split
    if len(durations) >= 3 * _CREEP_END and has_risen(durations[:_CREEP_END], durations[-_CREEP_END:]):
        level = median(logs[:_CREEP_END]) + noise
        start = max(index for index, value in enumerate(smooth) if value <= level or not index) + 1
        return start if start <= len(durations) - _CREEP_END else None
    return None


def _is_far_above(high: float, low: float) -> bool:
    return high >= _LEAST_FACTOR * low and high >= low + _LEAST_SECONDS


def _best_split(values: Sequence[float]) -> int:
    """Where the values part best into a lower level and a higher one."""
    size = len(values)
    sums = list(accumulate(values, initial=0.0))

    def strength(split: int) -> float:
        rise = (sums[-1] - sums[split]) / (size - split) - sums[split] / split
        return rise * math.sqrt(split * (size - split))

    return max(range(1, size - _LEAST_RUNS + 1), key=strength)
