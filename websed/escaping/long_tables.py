"""Spares a host the rows of a long table. They hold only tokens, so one rendered row is the pattern for all."""

from __future__ import annotations

import re
from collections.abc import Callable

from websed.escaping.tokens import STEM

_LEAST_ROWS = 50
_TOKEN = f"{STEM}[g-p]++z"
_ROW = rf"\|\|? {_TOKEN}(?: \|\|? {_TOKEN})*+ \|\|?\n"  # as @table writes it, for Markdown and for Trac


def rendered_quickly(text: str, to_html: Callable[[str], str]) -> str:
    """The same as `to_html(text)`."""
    tables: list[tuple[str, int, list[str]]] = []  # the word that stands in each cell, their number, and the tokens

    def shortened(rows: re.Match[str]) -> str:
        shapes = set(re.sub(_TOKEN, "\0", rows[0]).splitlines(keepends=True))
        if len(shapes) > 1:
            return rows[0]
        [shape] = shapes
        stand_in = f"{STEM}row{len(tables)}z"
        tables.append((stand_in, shape.count("\0"), re.findall(_TOKEN, rows[0])))
        return shape.replace("\0", stand_in)

    if text.count("\n") < _LEAST_ROWS:
        return to_html(text)
    html = to_html(re.sub(rf"(?m)^(?:{_ROW}){{{_LEAST_ROWS},}}+", shortened, text))
    pieces = []
    done = 0
    for stand_in, cells, tokens in tables:
        position = html.find(stand_in, done)
        start = html.rfind("<tr", done, max(position, 0))
        row = re.compile(r"(?s)<tr.*?</tr>\s*?(?=<|\Z)").match(html, max(start, 0))
        # In a fence, say, or with more cells than the table has headings, it is not one whole row.
        if start < 0 or not row or not _is_pattern(row[0], stand_in, cells) or html.count(stand_in) != cells:
            return to_html(text)
        pattern = row[0].replace("%", "%%").replace(stand_in, "%s")
        pieces += [html[done:start], (pattern * (len(tokens) // cells)) % tuple(tokens)]
        done = row.end()
    return "".join(pieces) + html[done:]


def _is_pattern(row: str, stand_in: str, cells: int) -> bool:
    return re.sub(r"</?t[rd](?: [^<>]*)?>|\s", "", row) == stand_in * cells
