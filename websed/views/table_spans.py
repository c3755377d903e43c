"""Fills in the places that `colspan` and `rowspan` cover."""

from __future__ import annotations

import re

from websed.limits import Limits
from websed.records.batch import check_columns, check_held
from websed.views.table_cells import Row

_MOST_COLSPAN = 1000  # as in browsers
_PLACES_PER_RECORD = 10  # what `check_held` counts as one record
_LEADING_NUMBER = re.compile(r"\s*([0-9]{1,9})")


def fill_spans(rows: list[Row], limits: Limits) -> list[Row]:
    """Puts each cell in every place that it spans."""
    grid: list[Row] = [[] for _ in rows]
    spanned_places = 0
    for top, row in enumerate(rows):
        places = grid[top]
        left = 0
        for cell in filter(None, row):
            # Pass the places that cells from above have taken.
            while left < len(places) and places[left] is not None:
                left += 1

            width = height = 1
            attributes = cell.node.attributes
            if "colspan" in attributes or "rowspan" in attributes:
                width = _width(attributes.get("colspan"))
                height = _height(attributes.get("rowspan"), rows_left=len(rows) - top)
                # A few bytes of HTML can ask for millions of places, so check before making them.
                spanned_places += width * height
                check_columns(left + width, limits)
                check_held(spanned_places // _PLACES_PER_RECORD, limits)

            right = left + width
            for covered in grid[top : top + height]:
                covered += [None] * (right - len(covered))
                covered[left:right] = [cell] * width
            left = right
    return grid


def _width(colspan: str | None) -> int:
    width = max(_span(colspan), 1)
    return min(width, _MOST_COLSPAN)


def _height(rowspan: str | None, rows_left: int) -> int:
    height = _span(rowspan)
    if height == 0:  # HTML's way to say "to the end of the section"
        return rows_left
    return min(height, rows_left)


def _span(attribute: str | None) -> int:
    found = _LEADING_NUMBER.match(attribute or "")
    if not found:
        return 1
    return int(found[1])
