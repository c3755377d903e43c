"""The ways to write records that need no template: fields, tables, JSON, JSON Lines and CSV."""

from __future__ import annotations

import re
from collections.abc import Sequence

from websed.output.fill import Filler
from websed.output.rows import interleaved, row_parts
from websed.records.batch import Batch
from websed.records.values import joined, number, plain

FORMATS = ("text", "json", "jsonl", "csv")


class Listing:
    """Text before the records, for each batch of them, and after them."""

    def __init__(self, names: Sequence[str], filler: Filler) -> None:
        self.names = names
        self.filler = filler

    def opening(self) -> str:
        return ""

    def rows(self, batch: Batch) -> str:
        raise NotImplementedError

    def closing(self) -> str:
        return ""


class Fields(Listing):
    """The empty output."""

    has_found = False

    def rows(self, batch: Batch) -> str:
        escaper = self.filler.escaper
        parts: list[str | Sequence[str]] = []  # each field with a space in front
        for name in self.names:
            column = batch.column(name)
            if (absent := 0 if all(column) else column.count(None)) == batch.size:
                continue
            self.has_found |= name != "_path"
            label = " " if re.fullmatch(r"_[0-9]+", name) else f" {escaper.values([name])[0]}="
            values = escaper.values(self.filler.texts(column))
            if absent:
                parts.append(["" if value is None else label + text for value, text in zip(column, values)])
            else:
                parts += [label, values]
        if not parts or isinstance(parts[0], str):
            return interleaved(batch.size, [*(part[1:] for part in parts[:1]), *parts[1:], "\n"])
        columns = [[part] * batch.size if isinstance(part, str) else part for part in parts]
        return "".join(["".join(row)[1:] + "\n" for row in zip(*columns)])


class Table(Listing):
    """@table."""

    def opening(self) -> str:
        style = self.filler.escaper.table
        headings = [[heading] for heading in self.filler.escaper.cells(list(self.names))]
        rule = "|" + "|".join([style.rule] * len(headings)) + "|\n" if style.rule else ""
        return style.opening + interleaved(1, row_parts(style.headings, headings)) + rule

    def rows(self, batch: Batch) -> str:
        escaper = self.filler.escaper
        cells = [escaper.cells(self.filler.texts(batch.column(name))) for name in self.names]
        return interleaved(batch.size, row_parts(escaper.table.row, cells))

    def closing(self) -> str:
        return self.filler.escaper.table.closing


class JsonLines(Listing):
    def rows(self, batch: Batch) -> str:
        return self._objects(batch, "", "\n")

    def _objects(self, batch: Batch, before: str, after: str) -> str:
        from json import JSONEncoder
        from json.encoder import encode_basestring as quote

        encode = JSONEncoder(ensure_ascii=False).encode
        parts: list[str | Sequence[str]] = [before + "{"]
        for index, name in enumerate(self.names):
            column = batch.column(name)
            self.filler.texts(column)
            parts.append(f"{', ' if index else ''}{quote(name)}: ")
            if (text := joined(column)) is None:
                parts.append([quote(value) if type(value) is str else encode(plain(value)) for value in column])
            elif len(quote(text)) == len(text) + 2:
                parts += ['"', column, '"']
            else:
                parts.append(list(map(quote, column)))
        return interleaved(batch.size, [*parts, "}" + after])


class Json(JsonLines):
    _has_rows = False

    def opening(self) -> str:
        return "["

    def rows(self, batch: Batch) -> str:
        text = self._objects(batch, ",\n  ", "")[0 if self._has_rows else 1 :]
        self._has_rows |= batch.size > 0
        return text

    def closing(self) -> str:
        return "\n]\n" if self._has_rows else "]\n"


class Csv(Listing):
    def opening(self) -> str:
        return ",".join(self._cells(list(self.names))) + "\n"

    def rows(self, batch: Batch) -> str:
        cells = [self._cells(self.filler.texts(batch.column(name))) for name in self.names]
        if len(cells) == 1:  # a reader takes an empty line for no row at all
            cells = [[cell or '""' for cell in cells[0]]]
        return interleaved(batch.size, row_parts(("", ",", "\n"), cells))

    def _cells(self, column: list[str]) -> list[str]:
        text = "\0" + "\0".join(column)
        if re.search(r"\0[\s=+\-@\uff1d\uff0b\uff0d\uff20]", text):
            column = list(map(self._never_a_formula, column))
        if any(map(text.__contains__, '",;\t\r\n')):
            # `;` and tab are quoted too: where they are the separator, what follows one would start a cell.
            column = [
                f'"{cell.replace(chr(34), chr(34) * 2)}"' if re.search('[",;\t\r\n]', cell) else cell for cell in column
            ]
        return column

    def _never_a_formula(self, cell: str) -> str:
        is_formula = re.match(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]", cell)
        return "'" + cell if is_formula and number(cell, self.filler.evaluator.decimal) is None else cell


LISTINGS: dict[str, type[Listing]] = {"fields": Fields, "table": Table, "json": Json, "jsonl": JsonLines, "csv": Csv}
