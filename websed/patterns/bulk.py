"""Takes the groups of every matching line in one call of PCRE2, which is about three times as fast as `regex`.

It is only a shortcut. Wherever it gives None, `regex` does the work, with its time limit and its messages.
"""

from __future__ import annotations

from typing import Any

from websed.patterns.outline import Outline
from websed.patterns.translate import ASCII, BASIC_PLANE, UNICODE, translated
from websed.records.values import Column

# PCRE2 has no timeout. A step reads at most one line, so these three bound a call to a fraction of a second.
_MOST_STEPS = 1000  # for one match
_LARGEST_PATTERN = 300
_LONGEST_TEXT = 1_000_000

# Listing the classes for an alphabet takes about as long as `regex` does for this many times its characters.
CHARACTERS_FOR_EACH_LISTED = 8
_LINES_AT_ONCE = 32
_ABSENT = "\0"


class BulkMatcher:
    """For one pattern and one document. Its rows are the groups of each matching line, each ending in a line feed."""

    def __init__(self, outline: Outline, groups: int) -> None:
        self._outline = outline
        self._groups = groups
        self._may_leave_out_groups = "|" in outline.pattern or ")?" in outline.pattern
        self._compiled: dict[int, Any] = {}
        self._characters_seen = 0
        self._has_given_up = not groups or outline.size > _LARGEST_PATTERN

    def rows(self, text: str) -> str | None:
        if self._has_given_up or len(text) > _LONGEST_TEXT or (self._may_leave_out_groups and _ABSENT in text):
            return None
        self._characters_seen += len(text)
        alphabet = _alphabet_of(text)
        if self._characters_seen < alphabet * CHARACTERS_FOR_EACH_LISTED:
            return None
        import pcre2  # a process that only takes rows apart is spared it

        try:
            return self._substituted(text, alphabet)
        except pcre2.LibraryError:  # it took too many steps, or is too large with its classes listed
            self._has_given_up = True
            return None

    def columns(self, rows: str) -> list[Column]:
        cells: Column = rows.split("\n")
        if self._may_leave_out_groups and _ABSENT in rows:
            cells = list(map({_ABSENT: None}.get, cells, cells))
        return [cells[group : -1 : self._groups] for group in range(self._groups)]

    def _substituted(self, text: str, alphabet: int) -> str | None:
        if alphabet not in self._compiled:
            self._compiled[alphabet] = self._compile(alphabet)
        compiled = self._compiled[alphabet]
        if compiled is None:
            self._has_given_up = True
            return None
        if alphabet == ASCII:  # bytes are matched faster
            return str(compiled.sub(self._replacement().encode(), text.encode()), "ascii")
        return str(compiled.sub(self._replacement(), text))

    def _compile(self, alphabet: int) -> Any:
        """Each match ends a line, and the next starts there. One more group says that it is the pattern's."""
        import pcre2

        pattern = translated(self._outline, alphabet)
        if pattern is None:
            return None
        line = r"(?:\N*+\n)"
        if self._outline.starts_line:
            matching = rf"{line}{{0,{_LINES_AT_ONCE - 1}}}?(?:{pattern}){line}()"
            others = rf"{line}{{1,{_LINES_AT_ONCE}}}+"
        else:
            matching = rf"\N*?(?:{pattern}){line}()"
            others = line
        whole = rf"(*LIMIT_MATCH={_MOST_STEPS})(*LF)\G(?:{matching}|{others})"
        compiled = pcre2.compile(whole.encode() if alphabet == ASCII else whole)
        return compiled if compiled.groups == self._groups + 1 else None  # in `regex`, groups of one name are one

    def _replacement(self) -> str:
        cells = [f"${number}" for number in range(1, self._groups + 1)]
        if self._may_leave_out_groups:
            cells = [f"${{{number}:+{cell}:{_ABSENT}}}" for number, cell in enumerate(cells, 1)]
        row = "".join(cell + "\n" for cell in cells)
        return f"${{{self._groups + 1}:+{row}}}"


def _alphabet_of(text: str) -> int:
    if text.isascii():
        return ASCII
    is_in_basic_plane = len(text.encode("utf-16-le", "replace")) == 2 * len(text)
    return BASIC_PLANE if is_in_basic_plane else UNICODE
