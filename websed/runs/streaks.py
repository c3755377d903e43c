"""What the results of one test, run by run, come to."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from itertools import pairwise
from typing import NamedTuple

# A result is one byte. The worse is the larger.
NONE, SKIPPED, PASSED, FAILED = range(4)
STATUS_WORDS = ("none", "skipped", "passed", "failed")
_FLAKY_TURNS = 4


class Silence(Enum):
    """What a run means by not naming a test."""

    NOTHING = "nothing"
    PASSED = "passed"
    GONE = "gone"


class Streak(NamedTuple):
    results: bytes  # with the passes that runs imply
    latest: int  # the index of the last run with a result
    is_gone: bool
    change: str | None
    since: int | None  # the index of a run
    is_flaky: bool


def streak_of(named: Sequence[int], silences: Sequence[Silence]) -> Streak:
    results = bytearray()
    is_gone = was_gone = False
    for result, silence in zip(named, silences):
        was_gone = is_gone
        if result:
            is_gone = False
        elif silence is Silence.GONE:
            is_gone = True
        elif silence is Silence.PASSED and not is_gone:
            result = PASSED
        results.append(result)

    latest = len(results.rstrip(bytes([NONE]))) - 1
    decided = [result for result in results if result >= PASSED]
    turns = sum(earlier != later for earlier, later in pairwise(decided))
    since = None
    if results[latest] == FAILED and not is_gone:
        since = results.index(FAILED, results.rfind(PASSED) + 1)
    change = _change(results, is_gone, was_gone)
    return Streak(bytes(results), latest, is_gone, change, since, turns >= _FLAKY_TURNS)


def _change(results: bytearray, is_gone: bool, was_gone: bool) -> str | None:
    *earlier, newest = results
    if is_gone:
        return None if was_gone else "gone"
    before = next((result for result in reversed(earlier) if result >= PASSED), NONE)
    if newest == FAILED:
        return "failing" if before == FAILED else "regressed"
    if newest == PASSED and before == FAILED:
        return "fixed"
    if newest and earlier and (was_gone or not any(earlier)):
        return "added"
    return None
