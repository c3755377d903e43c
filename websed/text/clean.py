"""Line ends become LF, and what a terminal would not show goes."""

from __future__ import annotations

import codecs
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import stringzilla

ESCAPE = b"\x1b"

_STARTS_OF_MARK = (codecs.BOM_UTF8[:1], codecs.BOM_UTF8[:2])

# Jenkins hides a note for its own console between these two sequences.
_JENKINS_NOTE = rb"\x1b\[8mha:[^\x1b\n]*+\x1b\[0m"
# ECMA-48: control sequences; strings such as titles and links; two-part escapes.
_SEQUENCE = rb"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|[\]PX^_][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[ -/]*+[0-~])"
_HIDDEN = _JENKINS_NOTE + b"|" + _SEQUENCE
_LINE_END = rb"\r(?:\r?\n)?"


@cache
def fast_pattern(pattern: bytes) -> Any:
    """For WebSed's own patterns: PCRE2 replaces several times faster than `re`."""
    import pcre2

    return pcre2.compile(pattern)


def holds(data: bytes, rare: bytes) -> bool:
    """For bytes whose first is seldom there, since one byte is the fastest thing to look for."""
    return rare[0] in data and bool(stringzilla.contains(data, rare))


def without_nuls_and_marks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Drops NUL and U+FEFF. This comes before lines are cut, since UTF-16 has a NUL within its CRLF."""
    held = b""  # what may be the start of a mark that ends in the next piece
    for piece in pieces:
        data = held + piece
        held = b""
        if b"\0" in data:
            data = data.translate(None, b"\0")
        if holds(data, codecs.BOM_UTF8):
            data = data.replace(codecs.BOM_UTF8, b"")
        if data.endswith(_STARTS_OF_MARK):
            held = next(filter(data.endswith, _STARTS_OF_MARK))
        yield data.removesuffix(held)
    yield held


def with_line_feeds(data: bytes) -> bytes:
    if b"\r" not in data:
        return data
    all_are_crlf = stringzilla.count(data, b"\r") == stringzilla.count(data, b"\r\n")
    if all_are_crlf:  # the usual case, and faster without a pattern
        return data.replace(b"\r", b"")
    return bytes(fast_pattern(_LINE_END).sub(b"\n", data))


def cleaned(data: bytes) -> bytes:
    data = with_line_feeds(data)
    if b"\xfe" in data:  # no UTF-8 has it, but the mark of an appended part in UTF-16 does
        data = data.replace(codecs.BOM_UTF16_LE, b"").replace(codecs.BOM_UTF16_BE, b"")
    if ESCAPE in data:
        data = fast_pattern(_HIDDEN).sub(b"", data)
    return data


def without_bytes(data: bytes, unwanted: bytes) -> bytes:
    if stringzilla.find_first_of(data, unwanted) < 0:  # looking is much faster than copying
        return data
    return data.translate(None, unwanted)


def count_lines(data: bytes) -> int:
    return int(stringzilla.count(with_line_feeds(data), b"\n"))
