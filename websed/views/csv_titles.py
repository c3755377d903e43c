"""Tells a title above CSV from headings that are fewer than the columns. To mistake them would lose a row."""

from __future__ import annotations

import re

from websed.records.values import number
from websed.tuples import NamedTuple

Row = list[str]
_NEVER_HEADINGS = r"sep=|```"
_YEAR = r"(?:19|20)\d\d"


class Titles(NamedTuple):
    rows: int
    is_in_doubt: bool = False  # whether the row after them may be a title too


def find_titles(rows: list[Row], columns: int) -> Titles:
    for index, row in enumerate(rows):
        is_title = _is_title(row, rows[index + 1 :], columns)
        if not is_title:
            return Titles(index, is_in_doubt=is_title is None)
    return Titles(0)  # they cannot all be titles


def count_values(row: Row) -> int:
    return len(list(filter(str.strip, row)))


def _is_title(row: Row, below: list[Row], columns: int) -> bool | None:
    """None if it may be either. It takes two signs to make a title."""
    values = count_values(row)
    if not values or re.match(_NEVER_HEADINGS, row[0]):
        return True
    is_lone = values == 1
    # A title starts in the first column. A table whose first column has no name does not.
    if not _is_narrow(row, columns) or (is_lone and not row[0].strip()):
        return False
    filled = [each for each in below if count_values(each)]
    table = next((filled[at:] for at, each in enumerate(filled) if not _is_narrow(each, columns)), None)
    if not table:
        return False

    is_set_apart = not count_values(below[0]) and not _is_double_spaced(below)
    is_wordy = _reads_as_title(row)
    is_short = len(row) < columns
    if is_lone and is_set_apart:
        return True
    if _starts_with_data(table):
        if is_lone and is_wordy and count_values(filled[0]) > 1 and filled[0] is not table[0]:
            return True  # the narrow row below has the headings
        return None if is_lone and is_wordy and (is_short or columns > 2) else False

    # A lone heading beside one blank is common. Beside more, or with no delimiter at all, it is not.
    has_title_shape = (is_short or columns > 2) if is_lone else not is_short
    signs = [is_set_apart, is_wordy, has_title_shape, _starts_with_headings(table)]
    if not is_lone and not is_short:  # it names groups of columns, or has blank headings
        return is_set_apart or (all(table[0]) and _starts_with_headings(table))
    if sum(signs) >= 2:
        return True
    if any(signs):
        return None
    fits_a_row = any(len(each) == len(row) for each in table)
    return False if fits_a_row else None


def _is_narrow(row: Row, columns: int) -> bool:
    return len(row) < columns or count_values(row) <= columns / 2


def _is_double_spaced(below: list[Row]) -> bool:
    return len(below) > 2 and not any(map(count_values, below[::2]))


def _reads_as_title(row: Row) -> bool:
    """As `Nightly run`, `Run,5` or `Host:,ci` do."""
    first, *others = [cell.strip() for cell in row if cell.strip()]
    if first.startswith("#") and len(first) > 1 and not others:
        return True
    if first.endswith(":"):
        return True
    if others:
        return any(re.search(r"\b\d", cell) for cell in (first, *others))
    return " " in first or _has_digit(first)


def _starts_with_data(table: list[Row]) -> bool:
    """The first row has a number, or a value that comes again in its column."""
    first, *rest = table
    if any(number(cell) is not None and not re.fullmatch(_YEAR, cell) for cell in first):
        return True
    other_rows = [row for row in rest if row != first]
    return any(cell.strip() and cell == other for row in other_rows for cell, other in zip(first, row))


def _starts_with_headings(table: list[Row]) -> bool:
    """A word stands above a column of figures."""
    first, *rest = table
    for index, cell in enumerate(first):
        column = [row[index] for row in rest if index < len(row) and row[index].strip()]
        is_figures = bool(column) and all(re.match(r"\W*\d", value) for value in column)
        if is_figures and cell.strip() and not re.match(r"\W*\d", cell):
            return True
    return False


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
