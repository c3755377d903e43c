"""Joins columns of text into rows, with no Python for each row."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain


def interleaved(size: int, parts: Sequence[str | Sequence[str]]) -> str:
    """`size` rows, each made of the parts in turn: a text as it is, or the row's entry of a column."""
    cells = [part if isinstance(part, str) else "" for part in parts] * size
    for index, part in enumerate(parts):
        if not isinstance(part, str):
            cells[index :: len(parts)] = part
    return "".join(cells)


def row_parts(style: tuple[str, str, str], cells: Sequence[Sequence[str]]) -> list[str | Sequence[str]]:
    start, between, end = style
    return [start, *list(chain.from_iterable((between, cell) for cell in cells))[1:], end]
