"""Finds the tests that have become slower, and the run at which that began.

A rise is looked for in two shapes: a step, where the durations split best into a lower and a higher level, and a steady
creep. Medians keep one slow night from counting. The noise is taken from the differences between one run and the next,
which neither a step nor a creep makes much larger.
"""

from __future__ import annotations

import math
from bisect import insort
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple

from websed.report.model import Slowdown, TestHistory

_LEAST_RUNS = 3  # that a rise must last
_LEAST_FACTOR = 1.3
_LEAST_SECONDS = 0.5
_LEAST_SHARE = 0.4  # of the rise, that each of the last runs must show
_CLEARANCE = 4  # standard errors
_EARLIER_CLEARANCE = 2  # the same, to move the start of a rise that is already sure
_DOUBT = 4  # with this many differences to tell it from, the noise is taken to be twice what they show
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
    is_quick = course.statuses[course.latest] == "passed" and (test.duration_in(course.latest) or 0) < _LEAST_SECONDS
    if course.is_gone or is_quick:
        return None
    durations = test.durations
    indexes: Sequence[int] = range(len(durations))
    if course.statuses.count("passed") < len(durations) or math.isnan(sum(durations)) or min(durations) < 0:
        indexes = [index for index in indexes if course.statuses[index] == "passed" and durations[index] >= 0]
        durations = list(map(durations.__getitem__, indexes))
    start = start_of_rise(durations)
    if start is None:
        return None
    return Slowdown(test.grid.runs[indexes[start]], median(durations[:start]), median(durations[-_LEAST_RUNS:]))


def start_of_rise(durations: Sequence[float]) -> int | None:
    """The index of the first duration of a rise that lasts to their end."""
    latest = durations[-_LEAST_RUNS:]
    if len(durations) <= _LEAST_RUNS or not _is_far_above(median(latest), min(durations)):
        return None
    size, least = len(durations), min(latest)
    if least <= min(durations) + _LEAST_SECONDS * _LEAST_SHARE:
        return None
    lows = _running_medians(durations)
    # Fitting costs far more than ruling out every start, which noise nearly always allows.
    starts = [at for at in range(1, size - _LEAST_RUNS + 1) if least > lows[at] + _LEAST_SECONDS * _LEAST_SHARE]
    if not starts:
        return None
    highs = _running_medians(durations[::-1])
    if not any(_is_far_above(max(highs[size - at], highs[min(_CREEP_END, size)]), lows[at]) for at in starts):
        return None
    logs = list(map(_log, durations))
    noise = _noise(logs)

    def has_risen(first: int, last: int) -> bool:
        """Whether that many of the last durations are above that many of the first."""
        low, high = lows[first], highs[last]
        if not _is_far_above(high, low) or least <= low + (high - low) * _LEAST_SHARE:
            return False
        return _log(high) - _log(low) > _CLEARANCE * noise * math.sqrt(1 / first + 1 / last)

    steps = {at for at in starts if has_risen(at, size - at)}
    creeps = {at for at in starts if size >= 3 * _CREEP_END and at >= _CREEP_END and has_risen(at, _CREEP_END)}
    if not steps and not creeps:
        return None
    # A slow night is cut down to its neighbours, so that it does not decide a fit.
    values = [min(value, median(logs[max(at - 2, 0) : at + 3]) + noise) for at, value in enumerate(logs)]
    step = _best_fit(values, is_creep=False)
    start = _start(values, step, noise)
    return start if step.start in steps or max(start, _CREEP_END) in creeps else None


def _running_medians(values: Sequence[float]) -> list[float]:
    """The median of the first n values, at index n."""
    ordered: list[float] = []
    medians = [math.nan]
    for last, value in enumerate(values):
        insort(ordered, value)
        medians.append((ordered[last // 2] + ordered[(last + 1) // 2]) / 2)
    return medians


def _log(seconds: float) -> float:
    return math.log(seconds + _FLOOR_SECONDS)


def _noise(logs: Sequence[float]) -> float:
    """The standard deviation from run to run. It is taken to be larger when there are few runs to tell it from."""
    differences = [abs(later - earlier) for earlier, later in pairwise(logs)]
    return median(differences) / _MEDIAN_STEP_IN_DEVIATIONS * (1 + _DOUBT / len(differences))


def _is_far_above(high: float, low: float) -> bool:
    return high >= _LEAST_FACTOR * low and high >= low + _LEAST_SECONDS


class _Fit(NamedTuple):
    """A rise of some shape, fitted to values by least squares."""

    score: float  # the root of the squared error that it explains, or below 0 for a fall
    start: int
    height: float


def _start(values: Sequence[float], step: _Fit, noise: float) -> int:
    """Where a rise began. The best step is halfway up a creep or a stair, and then the values before it rise too."""
    if step.start > _LEAST_RUNS:
        before = values[: step.start]
        earlier_step, creep = _best_fit(before, is_creep=False), _best_fit(before, is_creep=True)
        is_stair = earlier_step > creep and earlier_step.height > math.log(_LEAST_FACTOR)
        earlier = earlier_step if is_stair else creep
        if earlier.score > _EARLIER_CLEARANCE * noise and (is_stair or creep.height > step.height / 4):
            return earlier.start
    return max(step, _best_fit(values, is_creep=True)).start


def _best_fit(values: Sequence[float], is_creep: bool) -> _Fit:
    """The best fit of a level and then, for three runs or more, another level or a straight line."""
    size, mean = len(values), fmean(values)
    fits = []
    # Sums over the rise, as it grows leftwards: of the values, those times the shape, the shape, and its squares.
    tail = product = total = squares = 0.0
    for length, value in enumerate(reversed(values[1:]), 1):
        top = length if is_creep else 1
        tail += value - mean
        product = product + tail if is_creep else tail
        total += top
        squares += top * top
        spread = squares - total * total / size
        fits.append(_Fit(product / math.sqrt(spread), size - length, top * product / spread))
    return max(fits[_LEAST_RUNS - 1 :])
