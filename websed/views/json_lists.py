"""Cuts the text of a long JSON list into shorter lists, so that its values need not all be held at once."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

import stringzilla

from websed.text.clean import fast_pattern

LONG_LIST_BYTES = 4_000_000
SLICE_BYTES = 64 * 1024
_LONGEST_GUESS = 2 * SLICE_BYTES

# This only finds where to cut. The JSON parser judges each slice, and accepts none that was cut within an item.
_ITEMS = rb"""(?xs)
    (?: (?: [^"\[\]{},]++ | (?&string) | (?&nested) )++ , )++
    (?(DEFINE)
        (?<string> " [^"\\]*+ (?: \\. [^"\\]*+ )*+ " )
        (?<nested> [\[{] (?: [^"\[\]{}]++ | (?&string) | (?&nested) )*+ [\]}] )
    )
"""


def is_long_list(data: bytes) -> bool:
    return len(data) > LONG_LIST_BYTES and _starts_as_list(data)


def _starts_as_list(data: bytes) -> bool:
    return re.match(rb"\s*\[", data) is not None


def slices(data: bytes, parse: Callable[[bytes], list[Any]]) -> Iterator[list[Any]]:
    """The items, some at a time. `parse` must raise ValueError for all but one list that has an item."""
    find_comma = _likely_comma
    start = data.index(b"[") + 1
    size = SLICE_BYTES
    while start + size < len(data):
        window = data[start : start + size]
        comma = find_comma(window)
        if comma < 0:
            size *= 2
            if size > _LONGEST_GUESS:
                find_comma = _exact_comma
            continue
        try:
            items = parse(b"[%b]" % window[:comma])
        except ValueError:
            if find_comma is _exact_comma:
                raise
            find_comma = _exact_comma
            continue
        yield items
        start += comma + 1
        size = SLICE_BYTES
    yield parse(b"[" + data[start:])


def _likely_comma(window: bytes) -> int:
    """The one before the last outer object or list, or -1. It is quick, but a bracket in a string can mislead it."""
    opener, closer = (b"[", b"]") if _starts_as_list(window) else (b"{", b"}")
    end = window.rfind(opener)
    if end < 0:
        return window.rfind(b",")
    depth = stringzilla.count(window[:end], opener) - stringzilla.count(window[:end], closer)
    while depth > 0:
        previous = window.rfind(opener, 0, end)
        depth += window.count(closer, previous, end) - 1
        end = previous
    return window.rfind(b",", 0, end)


def _exact_comma(window: bytes) -> int:
    """The last between two items, or -1. It takes as long as the parse itself."""
    import pcre2

    try:
        items = fast_pattern(_ITEMS).match(window)
    except pcre2.LibraryError:  # an item nests too deeply for it
        return -1
    return items.end() - 1 if items else -1
