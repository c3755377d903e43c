"""`--format json` and `--format jsonl`."""

from __future__ import annotations

from json import JSONEncoder
from json.encoder import encode_basestring as quote

from websed.output.listings import Listing
from websed.output.rows import Part, interleaved
from websed.records.batch import Batch
from websed.records.values import Column, joined, plain
from websed.writers.base import ListingWriter

_encode = JSONEncoder(ensure_ascii=False).encode


class _Objects(Listing):
    def objects(self, batch: Batch, before: str, after: str) -> str:
        parts: list[Part] = [before + "{"]
        separator = ""
        for name in self.names:
            column = batch.column(name)
            self.filler.texts(column)  # only to count it
            parts += [f"{separator}{quote(name)}: ", *_encoded(column)]
            separator = ", "
        return interleaved(batch.size, [*parts, "}" + after])


def _encoded(column: Column) -> list[Part]:
    text = joined(column)
    if text is None:
        return [[quote(value) if type(value) is str else _encode(plain(value)) for value in column]]
    needs_no_escapes = len(quote(text)) == len(text) + len('""')
    if needs_no_escapes:
        return ['"', column, '"']
    return [list(map(quote, column))]


class _Lines(_Objects):
    def rows(self, batch: Batch) -> str:
        return self.objects(batch, "", "\n")


class _List(_Objects):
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
    listing = _List


class JsonLinesWriter(ListingWriter):
    listing = _Lines
