"""Writes numbers and sentences for a reader: thousands, percentages, plurals and shortened text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from math import isfinite

from websed.errors import Miss, quoted
from websed.records.values import Number, shown

_MOST_PLACES = 6
_SWAPPED_MARKS = str.maketrans(",.", ".,")


def thousands(value: Number, decimal: str) -> str:
    """The number with a mark between its thousands, as in `12,345`."""
    text = re.sub(r"[0-9]+", lambda whole: f"{int(whole[0]):,}", shown(value), count=1)
    return _with_mark(text, decimal)


def percent(part: Number, whole: Number, places: Number, decimal: str) -> str | None:
    """The share as a percentage, or None if the whole is 0.

    It takes more places where fewer would round to 0% or 100% a share that is neither.
    """
    if not whole:
        return None
    share = 100 * part / whole
    if not isfinite(share):
        return None
    is_exact = part in (0, whole)
    for digits in range(max(min(int(places), _MOST_PLACES), 0), _MOST_PLACES + 1):
        if is_exact or round(share, digits) not in (0, 100):
            return thousands(round(share, digits), decimal) + "%"
    # No reader wants more places than that, so the last one leans away from the round number.
    nearest = round(share)
    step = 10**-_MOST_PLACES if part / whole > nearest / 100 else -(10**-_MOST_PLACES)
    return _with_mark(f"{nearest + step:.{_MOST_PLACES}f}%", decimal)


def plural(count: Number, one: str, many: str | None, decimal: str) -> str:
    """The count with its noun, as in `1 test` or `3 tests`."""
    noun = one if count == 1 else many or _regular_plural(one)
    return f"{thousands(count, decimal)} {noun}"


def filled(template: str, values: Sequence[str]) -> str:
    """The template with a value in place of each `{}`. Raises Miss if their numbers differ."""
    first, *pieces = template.split("{}")
    if len(pieces) != len(values):
        raise Miss(f"format() has {len(values)} values for {quoted(template)}", "give one for each {}")
    return first + "".join(value + piece for value, piece in zip(values, pieces))


def cut(text: str, length: int) -> str:
    """The start of a message, which says the most."""
    return text if len(text) <= length else text[: length - 1] + "…"


def shortened(text: str, length: int) -> str:
    """Cuts a text to about `length`. The middle goes, since a traceback says most at its two ends."""
    if len(text) <= length:
        return text
    half = max(length, 0) // 2
    gap = "\n\u2026\n" if "\n" in text else "\u2026"
    return text[:half] + gap + text[len(text) - half :]


def _regular_plural(noun: str) -> str:
    if noun.endswith(("s", "x", "z", "ch", "sh")):
        return noun + "es"
    if noun.endswith("y") and not noun.endswith(("ay", "ey", "oy", "uy")):
        return noun[:-1] + "ies"
    return noun + "s"


def _with_mark(text: str, decimal: str) -> str:
    """Swaps commas and points if the decimal mark is a comma."""
    return text if decimal == "." else text.translate(_SWAPPED_MARKS)
