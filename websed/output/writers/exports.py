"""`--format csv`, `json` and `jsonl`: a block's records, for another program to read."""

from __future__ import annotations

import re
from json import JSONEncoder
from json.encoder import encode_basestring as quote

from websed.output.filling import Listing, RowPart, interleaved, row_parts
from websed.output.writers.base import ListingWriter
from websed.records.batch import Batch
from websed.records.values import Column, joined, number, plain

# What starts a formula in a spreadsheet, in its usual and its full-width form.
_FORMULA_STARTS = r"=+\-@\uff1d\uff0b\uff0d\uff20"
# `;` and tab are quoted too: where they are the separator, what follows one would start a cell.
_NEED_QUOTES = '",;\t\r\n'

_encode = JSONEncoder(ensure_ascii=False).encode


class _CsvRows(Listing):
    def opening(self) -> str:
        return ",".join(self._cells(list(self.names))) + "\n"

    def rows(self, batch: Batch) -> str:
        columns = [self._cells(self.filler.texts(batch.column(name))) for name in self.names]
        if len(columns) == 1:  # a reader takes an empty line for no row at all
            columns = [[cell or '""' for cell in columns[0]]]
        return interleaved(batch.size, row_parts(("", ",", "\n"), columns))

    def _cells(self, column: list[str]) -> list[str]:
        # Most columns need nothing, which one look at all their text shows.
        text = "\0" + "\0".join(column)
        if re.search(rf"\0[\s{_FORMULA_STARTS}]", text):
            column = list(map(self._never_a_formula, column))
        if any(mark in text for mark in _NEED_QUOTES):
            needs_quotes = re.compile(f"[{_NEED_QUOTES}]").search
            column = [_quoted(cell) if needs_quotes(cell) else cell for cell in column]
        return column

    def _never_a_formula(self, cell: str) -> str:
        is_formula = re.match(rf"[\t\r]|\s*[{_FORMULA_STARTS}]", cell)
        if is_formula and number(cell, self.filler.environment.decimal) is None:
            return "'" + cell
        return cell


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


class CsvWriter(ListingWriter):
    """Writes a row of names, and a row for each record. No cell can start a formula in a spreadsheet."""

    listing = _CsvRows


class _JsonObjects(Listing):
    def objects(self, batch: Batch, before: str, after: str) -> str:
        parts: list[RowPart] = [before + "{"]
        separator = ""
        for name in self.names:
            column = batch.column(name)
            self.filler.texts(column)  # only to count it
            parts += [f"{separator}{quote(name)}: ", *_encoded(column)]
            separator = ", "
        return interleaved(batch.size, [*parts, "}" + after])


def _encoded(column: Column) -> list[RowPart]:
    """A column as JSON, in parts for `interleaved`."""
    text = joined(column)
    if text is None:
        return [[quote(value) if type(value) is str else _encode(plain(value)) for value in column]]
    needs_no_escapes = len(quote(text)) == len(text) + len('""')
    if needs_no_escapes:
        return ['"', column, '"']
    return [list(map(quote, column))]


class _JsonLineRows(_JsonObjects):
    def rows(self, batch: Batch) -> str:
        return self.objects(batch, "", "\n")


class _JsonList(_JsonObjects):
    _has_rows = False

    def opening(self) -> str:
        return "["

    def rows(self, batch: Batch) -> str:
        text = self.objects(batch, ",\n  ", "")
        if not self._has_rows:
            text = text.removeprefix(",")
        self._has_rows = True
        return text

    def closing(self) -> str:
        return "\n]\n" if self._has_rows else "]\n"


class JsonWriter(ListingWriter):
    """Writes one list, with an object for each record."""

    listing = _JsonList


class JsonLinesWriter(ListingWriter):
    """Writes each record as an object on a line of its own."""

    listing = _JsonLineRows
