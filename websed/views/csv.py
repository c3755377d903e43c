"""`@view csv`: values between commas, semicolons or tabs."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any

import stringzilla

from websed.errors import Miss
from websed.records.batch import Batch, check_columns
from websed.records.values import Column, Value, number
from websed.views.base import View, ViewInput
from websed.views.grid import batch_of, field_names
from websed.views.kinds import looks_like, wrong_kind

_ROWS_AT_ONCE = 2000
_FENCE = "```"  # ends CSV that was copied out of Markdown
_SAMPLE_ROWS = 50
_SAMPLE_CHARACTERS = 65536


class CsvView(View):
    def records(self, given: ViewInput) -> Iterator[Batch]:
        limits = given.budget.limits
        csv.field_size_limit(max(csv.field_size_limit(), int(min(limits.held_bytes, 2**31 - 1))))
        texts = (chunk.text() for chunk in given.chunks)
        head = ""
        while len(head) < _SAMPLE_CHARACTERS and (text := next(texts, None)) is not None:
            head += text
        if looks_like(head)[0] not in ("CSV", "plain text"):
            raise wrong_kind("CSV", head)
        delimiter, above = _layout(head[:_SAMPLE_CHARACTERS]) or _one_column(head, given)
        padding = _Padding(delimiter)
        reader = _reader(map(padding.watch, chain([head], texts)), delimiter, strict=True)
        try:
            headings: list[str] = next(islice(reader, above, None), [])
            while headings and not headings[-1].strip():
                headings.pop()
            names = field_names(headings)
            yield batch_of(names, [], [])
            line = above + 2
            while rows := list(islice(reader, _ROWS_AT_ONCE)):
                check_columns(max(map(len, rows)), limits)
                lines, line = list(range(line, line + len(rows))), line + len(rows)
                columns = [padding.trimmed(column) for column in zip_longest(*rows)] or [[None] * len(rows)]
                while len(columns) > len(names) and not any(columns[-1]):  # a spreadsheet's padding
                    columns.pop()
                batch = batch_of(names, columns, lines)
                is_whole = all(columns[0]) and columns[0][-1] != _FENCE
                yield batch if is_whole else batch.keep([any(row) and row[0] != _FENCE for row in zip(*columns)])
        except csv.Error as error:
            cause = f"it is broken or cut short as CSV, at its line {reader.line_num}: {error}"
            raise Miss(cause, "a quote must be closed, and one within a value doubled") from None


def _reader(texts: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    lines = chain.from_iterable(map(io.StringIO, texts))
    return csv.reader(lines, delimiter=delimiter, strict=strict, skipinitialspace=True)


class _Padding:
    """Drops the spaces around values. Most files have none, and looking for them is far cheaper than trimming."""

    def __init__(self, delimiter: str) -> None:
        self._signs = [" " + delimiter, " \n", ' "', '" ', "\xa0", *["\t"] * (delimiter != "\t")]
        self._is_seen = False

    def watch(self, text: str) -> str:
        self._is_seen = self._is_seen or any(stringzilla.contains(text, sign) for sign in self._signs)
        return text

    def trimmed(self, column: Sequence[Value]) -> Column:
        return [cell and cell.strip(" \t\xa0") for cell in column] if self._is_seen else list(column)


def _layout(head: str) -> tuple[str, int] | None:
    """The delimiter that gives most rows one width, and the number of rows above the headings."""
    named = re.match(r'"?sep=([,;\t|])', head)  # Excel's own way to say it
    choices = []
    for delimiter in named[1] if named else ",;\t":
        rows = list(islice(_reader([head], delimiter), _SAMPLE_ROWS))
        filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
        widths = Counter(len(row) for row, cells in zip(rows, filled) if cells > 1)
        if not widths:
            continue
        width = max(widths, key=lambda each: (widths[each], each))
        most = max(cells for row, cells in zip(rows, filled) if len(row) == width)
        above = next((index for index in range(len(rows)) if not _is_title(rows[index : index + 3], most)), 0)
        # On a tie the comma loses: among semicolons, it is the decimal mark.
        choices.append((widths[width] - above / 2, delimiter != ",", delimiter, above))
    return max(choices)[2:] if choices else None


def _is_title(rows: list[list[str]], width: int) -> bool:
    """Whether the first of these rows stands above the headings. Headings themselves may have blanks among them."""
    row, following, third = (*rows, [], [])[:3]
    filled = sum(bool(cell.strip()) for cell in row)
    if filled <= 1:  # as a spreadsheet pads it
        return not "".join(row[1:]).strip()
    if not "".join(following).strip():
        return len(row) < width or filled <= width / 2
    has_numbers = [any(number(cell) is not None for cell in each) for each in (following, third)]
    names_groups = filled <= width / 2 and all(following) and has_numbers[1]  # of the columns that the next row names
    return not has_numbers[0] and (len(row) < width or names_groups)


def _one_column(head: str, given: ViewInput) -> tuple[str, int]:
    """Any log could be read as one column, so the document must say that it is CSV, and have a row."""
    says_csv = re.search(r"(?i)\.[ct]sv\b|/csv|tab-separated", f"{given.path} {given.content_type}")
    if not says_csv or len(head.strip().split("\n", 1)) < 2:
        raise Miss("it looks like plain text, not CSV", "no line has values between commas, semicolons or tabs")
    return ",", head[: len(head) - len(head.lstrip(" \t\n,"))].count("\n")
