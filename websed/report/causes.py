"""Tells which failures very likely have one cause, whether a failure has changed, and where its test is."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from websed.report.tracebacks import essential_details, own_frames, split_exception
from websed.results.model import BROKEN

__all__ = ["Failure", "differs", "essential_details", "groups_of", "place_of"]

_NUMBER = re.compile(r"0x[0-9a-f]+|\d+")
_VOLATILE = re.compile(r"0x[0-9a-f]{6,}|(?<=port )\d+|/tmp/\S+")


class Failure(NamedTuple):
    """A failed test on one platform, or a broken record."""

    test: str
    suite: str
    name: str
    platform: str
    message: str
    details: str
    since: str  # the run in which its streak began; "" if unknown


def groups_of(failures: Sequence[Failure]) -> list[int]:
    """A number for each failure, which it shares with those that very likely fail for the same reason."""
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(next(_clues(failure)), len(numbers)) for failure in failures]


def _clues(failure: Failure) -> Iterator[Hashable]:
    exception, text = split_exception(failure.message)
    if failure.test == BROKEN:
        yield BROKEN, failure.message
    elif text and not exception.startswith("Assert") and not text.startswith(("assert", "expected")):
        yield "message", exception, _NUMBER.sub("#", text)
    else:
        yield "function", failure.test.partition("[")[0], exception


def differs(message: str, before: str) -> bool:
    """Whether a test fails with another message than before."""
    return _VOLATILE.sub("#", message) != _VOLATILE.sub("#", before)


def place_of(failure: Failure) -> tuple[str | None, int | None]:
    """The file and line of the test's own code."""
    frames = list(own_frames(failure.details, failure.suite))
    return frames[-1][:2] if frames else (None, None)
