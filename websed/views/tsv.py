"""Reads tab-separated rows. Spreadsheets quote a cell as in CSV, but most programs write a quote as it is."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator

from websed.errors import Miss

_INSIDE_QUOTES = r'[^"]*+(?:""[^"]*+)*+'
_QUOTED_CELL = re.compile(rf' *+"({_INSIDE_QUOTES})" *+(?=\t|\n|\Z)')
_PLAIN_CELL = re.compile(r" *+([^\t\n]*)")
_STAYS_OPEN = re.compile(_INSIDE_QUOTES)
# A quote is followed only so far, which bounds the time and the memory that a stray one costs.
_LONGEST_CELL = 10_000_000
_MOST_OPEN_QUOTES = 100


def usual_width(sample: str) -> int:
    """An indented line is more likely part of a cell than a row."""
    lines = [line for line in sample.split("\n") if "\t" in line]
    rows = [line for line in lines if not line.startswith("\t")] or lines
    widths = Counter(map(_width, rows))
    return max(widths, key=widths.__getitem__, default=1)


def _width(line: str) -> int:
    return line.count("\t") + 1


class TsvReader:
    """Quotes enclose a cell only if they close at its end, and the rows then fit `width`."""

    def __init__(self, texts: Iterable[str], width: int, strict: bool) -> None:
        self._texts = iter(texts)
        self._width = width
        self._strict = strict  # otherwise a quote that is in doubt is text
        self._ahead: deque[str] = deque()
        self._line_number = 0

    def rows(self) -> Iterator[list[str]]:
        for text in self._texts:
            if '"' not in text:
                yield from csv.reader(io.StringIO(text), delimiter="\t", skipinitialspace=True)
                self._line_number += text.count("\n")
                continue
            self._ahead.extend(io.StringIO(text))
            while self._ahead:
                yield self._row()

    def _row(self) -> list[str]:
        first = self._ahead.popleft()
        self._line_number += 1
        lines = [first]
        cells, is_open = _cells(first)
        if not is_open:
            joins_cells = len(cells) < _width(first) == self._width
            return _cells(first, joins=False)[0] if joins_cells else cells

        for _ in range(_MOST_OPEN_QUOTES):
            if not self._take_to_next_quote(lines):
                break
            cells, is_open = _cells("".join(lines))
            if not is_open or not _closes_a_cell(lines[-1]):
                break
        if self._is_one_row(lines, cells, is_open):
            self._line_number += len(lines) - 1
            return cells
        self._ahead.extendleft(reversed(lines[1:]))
        return _cells(first, joins=False)[0]

    def _take_to_next_quote(self, lines: list[str]) -> bool:
        """False if the document ends first, or no cell could be so long."""
        size = 0
        while size <= _LONGEST_CELL:
            if not self._ahead:
                text = next(self._texts, None)
                if text is None:
                    return False
                self._ahead.extend(io.StringIO(text))
                continue
            lines.append(self._ahead.popleft())
            if not _STAYS_OPEN.fullmatch(lines[-1]):
                return True
            size += len(lines[-1])
        return False

    def _is_one_row(self, lines: list[str], cells: list[str], is_open: bool) -> bool:
        """Whether the quote that the first line leaves open makes one row of them all."""
        filled = [line for line in lines if line.strip()]
        if all(_width(line) >= self._width for line in filled):
            return False

        is_closed = _closes_a_cell(lines[-1]) and len(lines) > 1
        if not is_closed and (_ends_with_stray_quote(lines) or min(map(_width, filled[:2])) >= self._width):
            return False
        # What the cells would swallow: a later line of one that has a value, and then a tab.
        holds_row = any(re.search(r"\n[^\t\n]+\t", cell) for cell in cells)
        if is_closed and not is_open and not holds_row and len(cells) <= self._width:
            return True
        if not self._strict:
            return False
        cause = f"a quote at its line {self._line_number} may be text, or may open a cell of several lines"
        raise Miss(cause, "check that it was written whole; if quotes are text, replace them with @sub /\"/'/")


def _closes_a_cell(line: str) -> bool:
    return _QUOTED_CELL.match('"' + line) is not None


def _ends_with_stray_quote(lines: list[str]) -> bool:
    return len(lines) > 1 and not _STAYS_OPEN.fullmatch(lines[-1])


def _cells(text: str, joins: bool = True) -> tuple[list[str], bool]:
    """The cells, and whether one opens a quote that stays open. Quotes may hold a tab only if it `joins`."""
    cells = []
    is_open = False
    position = 0
    while True:
        cell = _QUOTED_CELL.match(text, position)
        if cell and (joins or "\t" not in cell[1]):
            cells.append(cell[1].replace('""', '"'))
        else:
            cell = _PLAIN_CELL.match(text, position)
            assert cell  # it matches anywhere
            cells.append(cell[1])
            if cell[1].startswith('"') and _STAYS_OPEN.fullmatch(text, cell.start(1) + 1):
                is_open = True
        if not text.startswith("\t", cell.end()):
            return cells, is_open
        position = cell.end() + 1
