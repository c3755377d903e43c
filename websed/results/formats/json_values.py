"""A value of a JSON report, as the type that a test's field has. A file may hold anything in any place."""

from __future__ import annotations

from typing import Any

from websed.text.clean import cleaned

_LONGEST_DURATION = 1e12
_LARGEST_COUNT = 10**9


def text(value: object) -> str | None:
    """Without colour. None unless it is text, and not empty."""
    if not isinstance(value, str):
        return None
    if "\x1b" in value:
        value = cleaned(value.encode(errors="replace")).decode()
    return value or None


def texts(value: object) -> list[str]:
    """Those of a list, or just the one."""
    values = value if isinstance(value, list) else [value]
    return [found for found in map(text, values) if found]


def seconds(value: object, per_second: int = 1) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < _LONGEST_DURATION:
        return None
    return value / per_second


def moment(value: object) -> str | None:
    """A date, or a Unix time, for `Findings.note_time`."""
    if isinstance(value, int | float):
        return str(value)
    return text(value)


def count(value: object) -> int:
    """An absent one is 0. The verdict rests on counts, so a wrong one is an error, which breaks the report."""
    if value is None:
        return 0
    if isinstance(value, bool) or not isinstance(value, int) or not 0 <= value < _LARGEST_COUNT:
        raise ValueError("not a count")
    return value


def objects(value: object) -> list[dict[str, Any]]:
    """Anything but a list of objects is an error, which breaks the report."""
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise TypeError("not a list of objects")
    return value
