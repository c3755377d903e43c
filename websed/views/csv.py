"""`@view csv`: values between commas, semicolons or tabs."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest

import stringzilla

from websed.errors import Miss
from websed.limits import Budget, Limits
from websed.records.batch import Batch, check_columns
from websed.records.values import Column, Value
from websed.text.chunks import Chunk
from websed.text.edits import chunks_of
from websed.views.base import Selector, View, ViewInput, selected_texts
from websed.views.csv_layout import SAMPLE_CHARACTERS, find_layout, row_reader
from websed.views.grid import batch_of, field_names
from websed.views.kinds import CSV, PLAIN_TEXT, looks_like, wrong_kind

_ROWS_AT_ONCE = 2000
_FENCE = "```"  # ends CSV that was copied out of Markdown
_HEADING_LIKE_A_TAG = r"""(?xi)
    \s*+ (?! [^\n]* (?: </ | /> | <[!?] | =["'] | <html ) )     # the first line has nothing that only markup has
    < [^<>\n,;\t]*+ >?
    (?: [ ]* | (?! [\s\S]* </ ) [^<>\n,;\t]*+ )                 # words may follow, if no element ever ends
    [,;\t]
"""
_LARGEST_C_LONG = 2**31 - 1


class CsvView(View):
    def lines(self, chunks: Iterator[Chunk], select: Selector | None, budget: Budget) -> Iterator[Chunk]:
        if select:
            chunks = chunks_of(_as_one_table(selected_texts(chunks, select, budget)))
        return chunks

    def records(self, given: ViewInput) -> Iterator[Batch]:
        limits = given.budget.limits
        _allow_long_values(limits)

        texts = (chunk.text() for chunk in given.chunks)
        head = _read_head(texts)
        if looks_like(head) not in (CSV, PLAIN_TEXT) and not re.match(_HEADING_LIKE_A_TAG, head):
            raise wrong_kind(CSV, head)
        layout = find_layout(head, given.path, given.content_type)

        padding = _Padding(layout.delimiter)
        watched_texts = map(padding.watch, chain([head], texts))
        reader = row_reader(watched_texts, layout.delimiter, head, strict=True)
        line = 1
        try:
            names = _read_names(reader, layout.title_rows)
            yield batch_of(names, [], [])  # so that the fields are known even if no row follows

            heading_line = layout.title_rows + 1
            line = heading_line + 1
            while rows := list(islice(reader, _ROWS_AT_ONCE)):
                check_columns(max(map(len, rows)), limits)
                yield _batch(rows, names, line, padding)
                line += len(rows)
        except csv.Error as error:
            line = getattr(reader, "line_num", line)
            cause = f"it is broken or cut short as CSV, at its line {line}: {error}"
            raise Miss(cause, "a quote must be closed, and one within a value doubled") from None


def _as_one_table(texts: list[str]) -> str:
    """Each may repeat the headings of the first."""
    if not texts:
        return ""
    first, *others = texts
    headings = first.partition("\n")[0] + "\n"
    return "\n".join([first, *(text.removeprefix(headings) for text in others)])


class _Padding:
    """Drops the spaces around values. Most files have none, and looking for them is far cheaper than trimming."""

    def __init__(self, delimiter: str) -> None:
        self._signs = [" " + delimiter, " \n", ' "', '" ', "\xa0"]
        if delimiter != "\t":
            self._signs.append("\t")
        self._is_seen = False

    def watch(self, text: str) -> str:
        """Looks at text on its way to the reader."""
        if not self._is_seen:
            self._is_seen = any(stringzilla.contains(text, sign) for sign in self._signs)
        return text

    def trimmed(self, column: Sequence[Value]) -> Column:
        if not self._is_seen:
            return list(column)
        return [cell and cell.strip(" \t\xa0") for cell in column]


def _allow_long_values(limits: Limits) -> None:
    """The csv module has one limit for the whole process, so it is only ever raised."""
    wanted = int(min(limits.held_bytes, _LARGEST_C_LONG))
    csv.field_size_limit(max(csv.field_size_limit(), wanted))


def _read_head(texts: Iterator[str]) -> str:
    head = ""
    for text in texts:
        head += text
        if len(head) >= SAMPLE_CHARACTERS:
            break
    return head


def _read_names(rows: Iterator[list[str]], title_rows: int) -> list[str]:
    below_title = islice(rows, title_rows, None)
    headings = next(below_title, [])
    while headings and not headings[-1].strip():  # a spreadsheet's padding
        headings.pop()
    return field_names(headings)


def _batch(rows: list[list[str]], names: list[str], first_line: int, padding: _Padding) -> Batch:
    columns = [padding.trimmed(column) for column in zip_longest(*rows)]
    if not columns:  # every line is empty
        columns = [[None] * len(rows)]
    while len(columns) > len(names) and not any(columns[-1]):  # a spreadsheet's padding
        columns.pop()

    lines = list(range(first_line, first_line + len(rows)))
    batch = batch_of(names, columns, lines)

    # As a rule the first column is full, which shows at little cost that no row is blank.
    first_column = columns[0]
    if all(first_column) and first_column[-1] != _FENCE:
        return batch
    is_record = [any(row) and row[0] != _FENCE for row in zip(*columns)]
    return batch.keep(is_record)
