"""Tells which tests are flaky, how flaky, and when one has been mended."""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import pairwise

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
    ran = [code for code in codes if code >= PASSED]
    turns = sum((earlier == FAILED) != (later == FAILED) for earlier, later in pairwise(ran))
    if RETRIED not in ran and turns < _LEAST_TURNS:
        return None
    if ran[-_BROKEN_AFTER:] == [FAILED] * _BROKEN_AFTER:
        return None
    flakes = len(ran) - ran.count(PASSED)
    up_to_last_flake = len(bytes(ran).rstrip(bytes([PASSED])))
    to_mend = max(math.ceil(_GAPS_TO_MEND * up_to_last_flake / flakes), _LEAST_TO_MEND)
    passes_needed = to_mend - (len(ran) - up_to_last_flake)
    return Flakiness(flakes, passes_needed) if passes_needed > 0 else None
