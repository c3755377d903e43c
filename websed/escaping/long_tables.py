"""Spares a host the rows of a long table. They hold only tokens, so one rendered row is the pattern for all.

The host is given two rows of stand-ins. Whatever it writes from the start of the first to the start of the second is
written again for each row, so it does not matter whether it took them for a table.
"""

from __future__ import annotations

import re
from bisect import bisect
from functools import partial
from itertools import islice

from websed.escaping.tokens import STEM, spare_tokens
from websed.text.markup import FENCE
from websed.tuples import NamedTuple

_LEAST_ROWS = 50
_TOKEN = f"{STEM}[g-p]++z"
_ROW = rf"\|\|? {_TOKEN}(?: \|\|? {_TOKEN})*+ \|\|?\n"  # as @table writes it, for Markdown and for Trac


class LongTable(NamedTuple):
    pattern_row: list[str]  # the stand-ins for all the rows but the last
    last_row: list[str]
    tokens: list[str]  # of every cell, row by row


def shortened(text: str) -> tuple[str, list[LongTable]]:
    """The text to give the host, and what `expanded` needs."""
    tables: list[LongTable] = []
    if text.count("\n") < _LEAST_ROWS:
        return text, tables
    stand_ins = spare_tokens()
    fences = [fence.start() for fence in re.finditer(f"(?m)^{FENCE}", text)] if "```" in text or "~~~" in text else []

    def two_rows(rows: re.Match[str]) -> str:
        shapes = set(re.sub(_TOKEN, "{}", rows[0]).splitlines(keepends=True))
        is_in_fence = bisect(fences, rows.start()) % 2  # whose lines a highlighter may number
        if len(shapes) > 1 or is_in_fence:
            return rows[0]
        [shape] = shapes
        pattern_row, last_row = (list(islice(stand_ins, shape.count("{}"))) for _ in range(2))
        tables.append(LongTable(pattern_row, last_row, re.findall(_TOKEN, rows[0])))
        return shape.format(*pattern_row) + shape.format(*last_row)

    return re.sub(rf"(?m)^(?:{_ROW}){{{_LEAST_ROWS},}}+", two_rows, text), tables


def expanded(html: str, tables: list[LongTable]) -> str:
    for table in tables:
        width = len(table.last_row)
        for stand_in, token in zip(table.last_row[1:], table.tokens[-width:][1:]):
            html = html.replace(stand_in, token)
        html = re.sub(f"(?s)({table.pattern_row[0]}.*?){table.last_row[0]}", partial(_rows, table), html)
    return html


def _rows(table: LongTable, rendered: re.Match[str]) -> str:
    """Up to the first cell of the last row. The pattern may lack cells: a host leaves out those with no heading."""
    width = len(table.pattern_row)
    pattern = rendered[1].replace("{", "{{").replace("}", "}}")
    for column, stand_in in enumerate(table.pattern_row):
        pattern = pattern.replace(stand_in, f"{{{column}}}")
    columns = [table.tokens[column:-width:width] for column in range(width)]
    return "".join(map(pattern.format, *columns)) + table.tokens[-width]
