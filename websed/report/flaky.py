"""Tells which tests are flaky, how flaky, and when one has been mended."""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import groupby

from websed.report.model import FAILED, PASSED, RETRIED, Flakiness
from websed.results.model import Counts

_LEAST_TURNS = 4  # between passed and failed, so that one regression and its fix are not flaky
_LEAST_OUTAGE = 20  # failed tests
_BROKEN_AFTER = 3  # failures in a row
_GAPS_TO_MEND = 3
_LEAST_TO_MEND = 5  # clean passes


def is_outage(counts: Counts) -> bool:
    """Whether so much failed on a platform that the run says nothing of any one test."""
    return counts.failed >= _LEAST_OUTAGE and counts.failed > counts.passed


def flakiness(codes: Iterable[int]) -> Flakiness | None:
    """How flaky a test is, from what it did in each run that was no outage. None if it is not, or no longer."""
    is_flaky = is_failing_for_good = False
    runs = flakes = passes_needed = 0
    turns, has_brief_failure = -1, False  # since it was last mended
    was_failing = None
    for code, own in groupby(code for code in codes if code >= PASSED):
        length = len(list(own))
        runs += length
        turns += was_failing != (code == FAILED)
        was_failing = code == FAILED
        is_failing_for_good = was_failing and length >= _BROKEN_AFTER
        has_brief_failure |= was_failing and not is_failing_for_good
        is_flaky |= code == RETRIED or (turns >= _LEAST_TURNS and has_brief_failure)
        if code != PASSED:
            flakes += length
            passes_needed = max(math.ceil(_GAPS_TO_MEND * runs / flakes), _LEAST_TO_MEND)
            continue
        passes_needed -= length
        if is_flaky and passes_needed <= 0:  # it is mended, so its next failure is a regression
            is_flaky, turns, has_brief_failure = False, 0, False
    return Flakiness(flakes, passes_needed) if is_flaky and not is_failing_for_good else None
