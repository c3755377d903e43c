"""Spares a host the rows of a long table. They hold only tokens, so one rendered row is the pattern for all.

The host is given two rows of stand-ins. Whatever it writes from the start of the first to the start of the second is
written again for each row. That is right in a table, a paragraph or a comment, but not in code, whose lines a host may
number.
"""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterable
from itertools import islice

from websed.escaping.tokens import STEM, spare_tokens
from websed.language.end_marks import fences
from websed.tuples import NamedTuple

_LEAST_ROWS = 50
_TOKEN = f"{STEM}[g-p]++z"
_STAND_IN = f"{STEM}g[g-p]++z"
_ROW = rf"\|\|? {_TOKEN}(?: \|\|? {_TOKEN})*+ \|\|?\n"  # as @table writes it, for Markdown and for Trac


class LongTable(NamedTuple):
    pattern_row: list[str]  # the stand-ins for all the rows but the last
    last_row: list[str]
    tokens: list[str]  # of every cell, row by row

    def last_cells(self) -> Iterable[tuple[str, str]]:
        """Each stand-in of the last row, with its token."""
        return zip(self.last_row, self.tokens[-len(self.last_row) :])


def shortened(text: str) -> tuple[str, list[LongTable]]:
    """The text to give the host, and what `expanded` needs."""
    tables: list[LongTable] = []
    if text.count("\n") < _LEAST_ROWS:
        return text, tables
    stand_ins = spare_tokens()
    code_bounds = _bounds_of_code(text)

    def two_rows(rows: re.Match[str]) -> str:
        shapes = set(re.sub(_TOKEN, "{}", rows[0]).splitlines(keepends=True))
        is_in_code = bisect(code_bounds, rows.start()) % 2
        if len(shapes) > 1 or is_in_code:
            return rows[0]
        [shape] = shapes
        pattern_row, last_row = (list(islice(stand_ins, shape.count("{}"))) for _ in range(2))
        tables.append(LongTable(pattern_row, last_row, re.findall(_TOKEN, rows[0])))
        return shape.format(*pattern_row) + shape.format(*last_row)

    return re.sub(rf"(?m)^(?:{_ROW}){{{_LEAST_ROWS},}}+", two_rows, text), tables


def _bounds_of_code(text: str) -> list[int]:
    """The start and then the end of each stretch that may be code. In Trac, that is all after the first processor."""
    end = text.index("{{{") if "{{{" in text else len(text)
    bounds = []
    if "```" in text or "~~~" in text:
        for opener, closer in fences(text[:end]):
            bounds += [opener.start(), closer.end() if closer else end]
    return [*bounds, end]


def expanded(html: str, tables: list[LongTable]) -> str:
    if not tables:
        return html
    by_start = {table.pattern_row[0]: table for table in tables}
    last_cells = {stand_in: token for table in tables for stand_in, token in table.last_cells()}
    written = []
    position = 0
    while found := re.compile(_STAND_IN).search(html, position):
        written.append(html[position : found.start()])
        table = by_start.get(found[0])
        position = html.find(table.last_row[0], found.end()) if table else -1
        if table and position >= 0:
            written.append(_rows(table, html[found.start() : position]))
        else:
            written.append(last_cells.get(found[0], found[0]))
            position = found.end()
    return "".join(written) + html[position:]


def _rows(table: LongTable, rendered_row: str) -> str:
    """All but the last. The pattern may lack cells, since a host leaves out those that have no heading."""
    width = len(table.pattern_row)
    pattern = rendered_row.replace("{", "{{").replace("}", "}}")
    for column, stand_in in enumerate(table.pattern_row):
        pattern = pattern.replace(stand_in, f"{{{column}}}")
    columns = [table.tokens[column:-width:width] for column in range(width)]
    return "".join(map(pattern.format, *columns))
