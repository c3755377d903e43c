"""Works out, from the start of a CSV document, its delimiter and where its headings are."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain, islice
from typing import Any, NamedTuple

from websed.errors import Miss
from websed.records.values import number

SAMPLE_CHARACTERS = 65536
_SAMPLE_ROWS = 50
_DELIMITERS = ",;\t"


class Layout(NamedTuple):
    delimiter: str
    title_rows: int  # the rows above the headings


class _Guess(NamedTuple):
    """Guesses compare by these fields in turn, and the greatest wins."""

    score: float
    is_not_comma: bool  # on a tie the comma loses: among semicolons, it is the decimal mark
    layout: Layout


def row_reader(texts: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    """A `csv.reader` over texts of whole lines."""
    lines = chain.from_iterable(map(io.StringIO, texts))
    return csv.reader(lines, delimiter=delimiter, strict=strict, skipinitialspace=True)


def find_layout(head: str, path: str, content_type: str | None) -> Layout:
    """Takes the delimiter that gives most rows one width."""
    sample = head[:SAMPLE_CHARACTERS]
    delimiters = _DELIMITERS
    if declared := re.match(r'"?sep=([,;\t|])', sample):  # Excel's own way to say it
        delimiters = declared[1]

    guesses = [guess for delimiter in delimiters if (guess := _guess(sample, delimiter))]
    if guesses:
        return max(guesses).layout
    return _one_column(head, path, content_type)


def _guess(sample: str, delimiter: str) -> _Guess | None:
    """None if the delimiter separates no two values."""
    rows = list(islice(row_reader([sample], delimiter), _SAMPLE_ROWS))
    rows_by_width = Counter(len(row) for row in rows if _count_values(row) > 1)
    if not rows_by_width:
        return None

    usual_width = max(rows_by_width, key=lambda width: (rows_by_width[width], width))
    # A spreadsheet pads its rows, so count the values and not the delimiters.
    columns = max(_count_values(row) for row in rows if len(row) == usual_width)
    title_rows = _count_title_rows(rows, columns)
    score = rows_by_width[usual_width] - title_rows / 2
    return _Guess(score, delimiter != ",", Layout(delimiter, title_rows))


def _count_title_rows(rows: list[list[str]], columns: int) -> int:
    padded = [*rows, [], []]
    for index in range(len(rows)):
        row, second, third = padded[index : index + 3]
        if not _is_title(row, second, third, columns):
            return index
    return 0  # they cannot all be titles


def _is_title(row: list[str], second: list[str], third: list[str], columns: int) -> bool:
    """Whether `row` stands above the headings, going by the two rows after it. Headings may have blanks among them."""
    values = _count_values(row)
    if values <= 1:
        # A title is in the first column. A lone value elsewhere heads a table whose first column has no name.
        return _count_values(row[1:]) == 0

    is_short = len(row) < columns
    is_sparse = values <= columns / 2
    if _count_values(second) == 0:  # set apart by a blank row
        return is_short or is_sparse
    if _has_number(second):  # the data has begun
        return False
    names_groups_of_columns = is_sparse and all(second) and _has_number(third)
    return is_short or names_groups_of_columns


def _count_values(row: list[str]) -> int:
    return len(list(filter(str.strip, row)))


def _has_number(row: list[str]) -> bool:
    return any(number(cell) is not None for cell in row)


def _one_column(head: str, path: str, content_type: str | None) -> Layout:
    """Any log could be read as one column, so the document must say that it is CSV, and have a row."""
    says_csv = re.search(r"(?i)\.[ct]sv\b|/csv|tab-separated", f"{path} {content_type}")
    has_row = "\n" in head.strip()
    if not says_csv or not has_row:
        raise Miss("it looks like plain text, not CSV", "no line has values between commas, semicolons or tabs")

    first_value = len(head) - len(head.lstrip(" \t\n,"))
    return Layout(",", title_rows=head.count("\n", 0, first_value))
