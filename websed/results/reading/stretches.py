"""Cuts a stretch of a log's plain lines into columns, with PCRE2, so that no Python runs for each line.

It is only a shortcut. Make `StretchCutter.is_worth_it` always false, and the same tests are read line by line.
"""

from __future__ import annotations

import re
from functools import cached_property
from typing import Any

from websed.matching.chunks import fast_pattern
from websed.results.format import LONGEST_MATCHED, Stretch

# Reading this many lines one by one takes as long as getting ready for stretches of them.
_LINES_WORTH_COMPILING = 1000
# PCRE2 copies what it is given, so it gets a little at first, and more for as long as the stretch goes on.
_FIRST_BYTES = 8192
# On such a line PCRE2 and `re` agree, and a rule would see all of it.
_SIMPLE = rf"(?=[\t -~]{{0,{LONGEST_MATCHED}}}+\n)"


class StretchCutter:
    """Cuts one kind of stretch, in any log. `prefix` is the pattern of what may stand before each line."""

    def __init__(self, stretch: Stretch, prefix: str) -> None:
        lines = stretch.pattern.split("\n")
        prefix = re.sub(r"\?P<\w+>", "?:", prefix)
        self.lines_in_row = len(lines)
        self._row = "".join(rf"{_SIMPLE}{prefix}(?:{line})[ \t]*+\n" for line in lines)
        self._offers = 0

    def is_worth_it(self) -> bool:
        """Counts a line after which a stretch may come, and says whether there have been enough of them."""
        self._offers += 1
        return self._offers > _LINES_WORTH_COMPILING

    def cut(self, data: bytes, start: int, limit: int) -> tuple[int, list[list[str]]]:
        """The end of the stretch that starts at a position, and a column for each group. One that is unset is empty."""
        from pcre2 import LibraryError

        pattern, width, template = self._compiled
        cells: list[str] = []
        size = _FIRST_BYTES
        while start < limit:
            stop = data.find(b"\n", start + size, limit) + 1 or limit
            try:
                text, count = pattern.subn(template, data[start:stop])
            except LibraryError:  # a line took too many steps
                break
            cells += text.decode("latin-1").split("\n", count * width)
            rest = cells.pop()
            start = stop - len(rest)
            if rest:
                del cells[-width:]
                if stop == limit or rest.count("\n") >= self.lines_in_row:
                    break
            size *= 2
        return start, [cells[group::width] for group in range(width)]

    @cached_property
    def _compiled(self) -> tuple[Any, int, bytes]:
        """The pattern, the cells in a row, and their template. What is no row gives empty cells, and then itself."""
        pattern = fast_pattern(rf"(*LF)(?m)\G(?:{self._row}|((?s).++))".encode())
        return pattern, pattern.groups - 1, b"\n".join(b"$%d" % (group + 1) for group in range(pattern.groups))
