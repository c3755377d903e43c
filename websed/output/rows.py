"""Joins columns of text into rows, with no Python for each row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import repeat

# A text that stands in every row, or a column with one for each.
Part = str | Sequence[str]


def interleaved(size: int, parts: Sequence[Part]) -> str:
    """`size` rows, each made of the parts in turn."""
    cells = [part if isinstance(part, str) else "" for part in parts] * size
    for index, part in enumerate(parts):
        if not isinstance(part, str):
            cells[index :: len(parts)] = part
    return "".join(cells)


def after_seam(parts: list[Part], seam: str) -> list[Part]:
    """Most escapers have no seam, and an empty part would still cost time for each row."""
    return [seam, *parts] if seam else parts


def row_parts(style: tuple[str, str, str], columns: Sequence[Sequence[str]]) -> list[Part]:
    """`style` is what stands before the cells, between two, and after them."""
    start, between, end = style
    parts: list[Part] = []
    for column in columns:
        parts += [between, column]
    return [start, *parts[1:], end]


def separate_rows(parts: Sequence[Part]) -> Iterator[str]:
    """As `interleaved`, but row by row. If all the parts stand in every row, the rows never end."""
    columns = [repeat(part) if isinstance(part, str) else part for part in parts]
    return map("".join, zip(repeat(""), *columns))
