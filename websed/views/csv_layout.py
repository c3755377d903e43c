"""Works out, from the start of a CSV document, its delimiter and where its headings are."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain, islice
from typing import Any

from websed.errors import Miss
from websed.tuples import NamedTuple
from websed.views.csv_titles import count_values, find_titles
from websed.views.tsv import TsvReader, usual_width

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
    is_in_doubt: bool  # whether its headings may be a title


def row_reader(texts: Iterable[str], delimiter: str, sample: str, strict: bool = False) -> Any:
    """The rows in texts of whole lines, which start with `sample`."""
    if delimiter == "\t":
        return TsvReader(texts, usual_width(sample[:SAMPLE_CHARACTERS]), strict).rows()
    lines = chain.from_iterable(map(io.StringIO, texts))
    return csv.reader(lines, delimiter=delimiter, strict=strict, skipinitialspace=True)


def find_layout(head: str, path: str, content_type: str | None) -> Layout:
    """Takes the delimiter that gives most rows one width."""
    sample = head[:SAMPLE_CHARACTERS]
    delimiters = _DELIMITERS
    if declared := re.match(r'"?sep=([,;\t|])', sample):  # Excel's own way to say it
        delimiters = declared[1]

    guesses = [guess for delimiter in delimiters if (guess := _guess(sample, delimiter))]
    if not guesses:
        return _one_column(head, path, content_type)
    best = max(guesses)
    if best.is_in_doubt:
        cause = f"its line {best.layout.title_rows + 1} may be a title, or headings for only some of the columns"
        raise Miss(cause, "start at the headings with @from, or give every column a heading with @sub")
    return best.layout


def _guess(sample: str, delimiter: str) -> _Guess | None:
    """None if the delimiter separates no two values."""
    rows = list(islice(row_reader([sample], delimiter, sample), _SAMPLE_ROWS))
    rows_by_width = Counter(len(row) for row in rows if count_values(row) > 1)
    if not rows_by_width:
        return None

    commonest = max(rows_by_width, key=lambda width: (rows_by_width[width], width))
    # A spreadsheet pads its rows, so count the values and not the delimiters.
    columns = max(count_values(row) for row in rows if len(row) == commonest)
    titles = find_titles(rows, columns)
    score = rows_by_width[commonest] - titles.rows / 2
    return _Guess(score, delimiter != ",", Layout(delimiter, titles.rows), titles.is_in_doubt)


def _one_column(head: str, path: str, content_type: str | None) -> Layout:
    """Any log could be read as one column, so the document must say that it is CSV, and have a row."""
    says_csv = re.search(r"(?i)\.[ct]sv\b|/csv|tab-separated", f"{path} {content_type}")
    has_row = "\n" in head.strip()
    if not says_csv or not has_row:
        raise Miss("it looks like plain text, not CSV", "no line has values between commas, semicolons or tabs")

    first_value = len(head) - len(head.lstrip(" \t\n,"))
    return Layout(",", title_rows=head.count("\n", 0, first_value))
