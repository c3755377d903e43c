"""How old the newest run may be."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

from websed.errors import Miss, quoted
from websed.records.documents import DocumentFacts, Fresh, newest_of
from websed.records.environment import now
from websed.records.times import duration_text

_HOUR = 3600
_USUAL_SECONDS = 8 * 24 * _HOUR  # so that a weekly job passes
_DAILY_SECONDS = 36 * _HOUR
_DAILY_RUNS = 7


def allowed_age(fresh: Fresh | None, times: Sequence[float | None]) -> float:
    """`times` are those of the runs, oldest first."""
    if fresh:
        return fresh.seconds
    recent = [time for time in times[-_DAILY_RUNS:] if time is not None]
    gaps = [later - earlier for earlier, later in pairwise(recent)]
    if len(recent) == _DAILY_RUNS and all(12 * _HOUR <= gap <= _DAILY_SECONDS for gap in gaps):
        return _DAILY_SECONDS
    return _USUAL_SECONDS


def staleness(time: float | None, allowed: float, needs_time: bool) -> str | None:
    """What is wrong with something of that time, as the end of a sentence about it."""
    if allowed == math.inf:
        return None
    if time is None:
        return "has no time, so it may be old" if needs_time else None
    age = now() - time
    if age > allowed:
        return f"is {duration_text(age)} old"
    return None


def require_fresh(documents: Sequence[DocumentFacts], fresh: Fresh) -> None:
    newest = newest_of(documents)
    if newest and (fault := staleness(newest.time, fresh.seconds, needs_time=True)):
        mend = "see whether its job still runs, or allow more in @fresh"
        cause = f"the newest document, {quoted(newest.path, 300)}, {fault}"
        raise Miss(cause, mend, fresh.line).means(fault, subject="The newest run")
