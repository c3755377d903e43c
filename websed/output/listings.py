"""Ways to write records that need no template."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from websed.limits import Limits
from websed.output.fill import Filler
from websed.output.rows import Part, interleaved, row_parts
from websed.plan.plan import Plan
from websed.records.batch import Batch, check_columns, spooled


def listed_names(plan: Plan, batches: Iterator[Batch], limits: Limits) -> tuple[Sequence[str], Iterator[Batch]]:
    """The fields of a listing, and the batches again. Where the data brings fields, all must be seen first."""
    if not plan.schema.is_open:
        return plan.listed, batches
    spool = spooled(batches)
    of_data: dict[str, None] = {}
    for batch in spool:
        of_data |= dict.fromkeys(name for name in batch.listed() if name not in plan.listed)
        check_columns(len(of_data), limits)
    # The block's own fields follow those of the data, but for those that say what a record is of.
    leading = [name for name in (*plan.schema.leading, "_path") if name in plan.listed]
    names = dict.fromkeys([*leading, *of_data, *plan.listed])
    return [name for name in names if name not in plan.hidden], iter(spool)


class Listing:
    """Text before the records, for each batch of them, and after them."""

    def __init__(self, names: Sequence[str], filler: Filler) -> None:
        self.names = names
        self.filler = filler

    def opening(self) -> str:
        return ""

    def rows(self, batch: Batch) -> str:
        """The batch has at least one record."""
        raise NotImplementedError

    def closing(self) -> str:
        return ""


class FieldListing(Listing):
    """`name=value` for each field that was found, and just the value of one with no name."""

    has_found = False

    def rows(self, batch: Batch) -> str:
        escaper = self.filler.escaper
        parts: list[Part] = []  # each field with a space in front
        for name in self.names:
            column = batch.column(name)
            absent = 0 if all(column) else column.count(None)
            if absent == batch.size:
                continue
            self.has_found |= name != "_path"
            label = " " if re.fullmatch(r"_[0-9]+", name) else f" {escaper.values([name])[0]}="
            texts = escaper.values(self.filler.texts(column))
            if absent:
                parts.append(["" if value is None else label + text for value, text in zip(column, texts)])
            else:
                parts += [label, texts]
        return _lines_less_first_space(batch.size, parts)


def _lines_less_first_space(size: int, parts: list[Part]) -> str:
    if not parts:
        return "\n" * size
    if isinstance(parts[0], str):
        return interleaved(size, [parts[0][1:], *parts[1:], "\n"])
    # Some records lack the first field, so each line starts with another.
    columns = [[part] * size if isinstance(part, str) else part for part in parts]
    return "".join(["".join(row)[1:] + "\n" for row in zip(*columns)])


class TableListing(Listing):
    """@table."""

    def opening(self) -> str:
        escaper = self.filler.escaper
        style = escaper.table
        headings = [[heading] for heading in escaper.cells(list(self.names))]
        text = style.opening + interleaved(1, row_parts(style.headings, headings))
        if style.rule:
            text += "|" + "|".join([style.rule] * len(headings)) + "|\n"
        return text

    def rows(self, batch: Batch) -> str:
        escaper = self.filler.escaper
        cells = [escaper.cells(self.filler.texts(batch.column(name))) for name in self.names]
        return interleaved(batch.size, row_parts(escaper.table.row, cells))

    def closing(self) -> str:
        return self.filler.escaper.table.closing
