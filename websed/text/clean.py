"""Line ends become LF, and terminal escape sequences go."""

from __future__ import annotations

from functools import cache
from typing import Any

import stringzilla

ESCAPE = b"\x1b"

# ECMA-48: control sequences; strings such as titles and links; two-part escapes.
_SEQUENCE = rb"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|[\]PX^_][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[ -/]*+[0-~])"
_LINE_END = rb"\r(?:\r?\n)?"


@cache
def fast_pattern(pattern: bytes) -> Any:
    """For WebSed's own patterns: PCRE2 replaces several times faster than `re`."""
    import pcre2

    return pcre2.compile(pattern)


def with_line_feeds(data: bytes) -> bytes:
    if b"\r" not in data:
        return data
    all_are_crlf = stringzilla.count(data, b"\r") == stringzilla.count(data, b"\r\n")
    if all_are_crlf:  # the usual case, and faster without a pattern
        return data.replace(b"\r", b"")
    return bytes(fast_pattern(_LINE_END).sub(b"\n", data))


def cleaned(data: bytes) -> bytes:
    data = with_line_feeds(data)
    if ESCAPE in data:
        data = fast_pattern(_SEQUENCE).sub(b"", data)
    return data


def without_bytes(data: bytes, unwanted: bytes) -> bytes:
    if stringzilla.find_first_of(data, unwanted) < 0:  # looking is much faster than copying
        return data
    return data.translate(None, unwanted)


def count_lines(data: bytes) -> int:
    return int(stringzilla.count(with_line_feeds(data), b"\n"))
