"""The last output of a block in a comment, which runs from the comment to an end mark."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator

from websed.language.margins import same_quotes
from websed.text.markup import FENCE

_END_MARK = r"<!--[ \t]*+/(?i:websed)(?:[ \t]++\w++)?[ \t]*+-->"
# Wider than an opener: the end mark below a mistyped one is not ours, nor is the text on the way to it.
_SIGN_OF_OPENER = r"#!(?i:websed)"
ANY_MARK = f"{_SIGN_OF_OPENER}|{_END_MARK}"


def end_mark(output: str) -> str:
    return f"<!--/WebSed {checksum(output)}-->"


def checksum(output: str) -> str:
    """It passes over what git, editors and formatters change: white space, quote marks and the width of a table.

    Pages store it, so any change to it makes `websed update` refuse them all.
    """
    text = re.sub(r"--+", "-", re.sub(r"[\s>\ufeff]+", "", output))
    return f"{zlib.crc32(text.encode(errors='surrogatepass')):08x}"


def checksum_in(mark: str) -> str | None:
    """None for the mark of version 0.2, or one that was typed."""
    found = re.search(r"/\w+[ \t]+(\w+)", mark)
    return found[1] if found else None


def end_mark_within(text: str, start: int, end: int) -> re.Match[str] | None:
    """For a block that shares its line with other text."""
    found = re.compile(f"(?P<mark>{_END_MARK})|{_SIGN_OF_OPENER}").search(text, start, end)
    return found if found and found["mark"] else None


def end_mark_below(text: str, start: int, margin: str) -> re.Match[str] | None:
    """It ends its line. One in a fence is only shown."""
    opener = re.compile(_SIGN_OF_OPENER).search(text, start)
    end = opener.start() if opener else len(text)
    marks = re.compile(rf"(?m)^{FENCE}|(?P<mark>(?:^{same_quotes(margin)})?{_END_MARK}[ \t\r]*+$\n?)")
    while found := marks.search(text, start, end):
        if found["mark"]:
            return found
        closer = fence_closer(found["fence"]).search(text, found.end(), end)
        if not closer:
            break
        start = closer.end()
    return None


def fence_closer(fence: str) -> re.Pattern[str]:
    return re.compile(rf"(?m)^[ \t>]*+{fence}{fence[0]}*+[ \t\r]*$")


def without_forged_marks(output: str) -> str:
    """Nothing is escaped in code, so a value there could read as an end mark or an opener."""
    output = re.sub(f"(?={_END_MARK})<!", r"<\\!", output)
    return re.sub(f"(?={_SIGN_OF_OPENER})#", r"#\\", output)


def with_fence_closed(output: str) -> str:
    """A fence that the author left open would hide the end mark."""
    for opener, closer in fences(output):
        if not closer:
            return f"{output}{opener['fence']}\n"
    return output


def fences(text: str) -> Iterator[tuple[re.Match[str], re.Match[str] | None]]:
    """The opener and the closer of each. The last may be left open."""
    position = 0
    while opener := re.compile(f"(?m)^{FENCE}").search(text, position):
        closer = fence_closer(opener["fence"]).search(text, opener.end())
        yield opener, closer
        if not closer:
            return
        position = closer.end()
