"""Fills the text and placeholders of a section, for a batch of records."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any, Protocol

from websed.errors import Miss
from websed.language.expressions.aggregates import Aggregation, aggregates_in
from websed.language.expressions.nodes import Expression, Name
from websed.language.expressions.placeholders import Placeholder
from websed.language.planner import Plan
from websed.language.spec import If, Parts, expressions_in
from websed.language.steps.base import Step
from websed.limits import Limits
from websed.output.escaping.base import Escaper
from websed.records.batch import Batch, check_columns, spooled
from websed.records.environment import Environment
from websed.records.values import Column, Value, texts

# Joins columns of text into rows, with no Python for each row.

# A text that stands in every row, or a column with one for each.
Part = str | Sequence[str]


def interleaved(size: int, parts: Sequence[Part]) -> str:
    """`size` rows, each made of the parts in turn."""
    cells = [part if isinstance(part, str) else "" for part in parts] * size
    for index, part in enumerate(parts):
        if not isinstance(part, str):
            cells[index :: len(parts)] = part
    return "".join(cells)


def after_seam(parts: list[Part], seam: str) -> list[Part]:
    """Most escapers have no seam, and an empty part would still cost time for each row."""
    return [seam, *parts] if seam else parts


def row_parts(style: tuple[str, str, str], columns: Sequence[Sequence[str]]) -> list[Part]:
    """`style` is what stands before the cells, between two, and after them."""
    start, between, end = style
    parts: list[Part] = []
    for column in columns:
        parts += [between, column]
    return [start, *parts[1:], end]


def separate_rows(parts: Sequence[Part]) -> Iterator[str]:
    """As `interleaved`, but row by row. If all the parts stand in every row, the rows never end."""
    columns = [repeat(part) if isinstance(part, str) else part for part in parts]
    return map("".join, zip(repeat(""), *columns))


# Fills the text and placeholders of a section, for a batch of records.


class Filler:
    """It also counts the output, to hold it to its limit."""

    def __init__(self, environment: Environment, escaper: Escaper) -> None:
        self.environment = environment
        self.escaper = escaper
        self.size = 0

    def count(self, characters: int) -> None:
        self.size += characters
        self.environment.limits.check("output_bytes", self.size, "the output is too large")

    def texts(self, column: Column, copies: int = 1) -> list[str]:
        """The values as text, counted."""
        size = None
        # Joining is the quickest way to check and measure, but one long value in every record would exhaust a host.
        if not self.environment.budget.shares_process:
            with suppress(TypeError):
                size = len("".join(column))
        if size is None:
            column = texts(column)
            size = sum(map(len, column))
        self.count(copies * (size + len(column)))
        return self.escaper.prepared(column, self.environment.budget)

    def filled(self, parts: Parts, batch: Batch) -> str:
        return interleaved(batch.size, self.columns(parts, batch))

    def columns(self, parts: Parts, batch: Batch) -> list[Part]:
        self.count(batch.size * sum(len(part) for part in parts if isinstance(part, str)))
        return [self._column(part, batch) for part in parts]

    def _column(self, part: str | Placeholder, batch: Batch) -> Sequence[str] | str:
        """A text for each record, or one for them all."""
        if isinstance(part, str):
            return part
        if batch.size > 1 and not part.expression.inputs(into_aggregates=False):
            return self._escaped(part, batch.slice(0, 1), copies=batch.size)[0]
        return self._escaped(part, batch)

    def _escaped(self, placeholder: Placeholder, batch: Batch, copies: int = 1) -> list[str]:
        column = placeholder.expression.values(batch, self.environment)
        return self.escaper.values(self.texts(placeholder.formatted(column, self.environment), copies))


# What the output needs of a block as it runs.


class Drawer(Protocol):
    """A gathering step that can draw its records."""

    def draw(self, gathered: Any, batches: Iterable[Batch], filler: Filler, beside: Sequence[Step]) -> str:
        """Output for the records that the later steps have left. `beside` are the steps of a page used whole."""


class RunningBlock(Protocol):
    plan: Plan

    def batches(self) -> Iterator[Batch]:
        """Its records. They can be asked for once, and need not be read to their end."""

    def finish(self) -> None:
        """Reads whatever else decides the result, once no more records are wanted. Raises if the block fails."""

    def draw(self, batches: Iterable[Batch], filler: Filler) -> str:
        """The text of @draw, once it is finished."""

    def context(self, line: int, names: Iterable[str]) -> dict[str, Value]:
        """The value that each of these fields has for the block as a whole, once it is finished."""

    def why_absent(self, name: str) -> str: ...

    def no_records(self) -> Miss | None:
        """The miss to report, if the record statement matched nothing."""


# The records that a section stands for, taken together: those of a block, or of one group.

_MEND = "--explain shows what matched where; `or` gives a fallback"


class Whole:
    """All of a block's records. In the text that stands once for them, an absent value is a miss."""

    def __init__(self, block: RunningBlock, filler: Filler, batches: Iterable[Batch] = ()) -> None:
        self.block = block
        self.filler = filler
        self.batches = batches  # they can be read again and again. None is empty, and none is held if one pass will do
        self.has_records = False
        self.totals: dict[str, Value] = {}  # those that are worked out so far
        self.keys: dict[str, Value] = {}

    def require_records(self) -> None:
        """A repeated part is a miss if no record was found at all."""
        if not self.has_records and (miss := self.block.no_records()):
            raise miss

    def with_totals(self, batch: Batch, expressions: Iterable[Expression]) -> Batch:
        """A total is worked out when it is first needed, so one in a branch that is not taken cannot miss."""
        calls = aggregates_in(expressions)
        if not calls:
            return batch
        if totals := Aggregation(
            [calls[column] for column in calls if column not in self.totals], self.filler.environment
        ):
            for each in self.batches:
                totals.add(each)
            self.totals |= totals.values()
        return batch.plus_constants({column: self.totals[column] for column in calls})

    def as_record(self, expressions: Sequence[Expression]) -> Batch:
        """One record, with the context, keys and totals that these expressions read."""
        values = dict(self.keys)
        for expression in expressions:
            names = [name for name in expression.inputs(into_aggregates=False) if name not in self.keys]
            values |= self.block.context(expression.line, names)
        return self.with_totals(Batch(1, {}).plus_constants(values), expressions)

    def filled(self, parts: Parts) -> str:
        expressions = expressions_in(parts)
        record = self.as_record(expressions)
        self._require_values(expressions, record)
        return self.filler.filled(parts, record)

    def _require_values(self, expressions: Sequence[Expression], record: Batch) -> None:
        environment = self.filler.environment
        for expression in expressions:
            if expression.values(record, environment)[0] is None:
                from websed.language.expressions.operators import absent_part

                raise Miss(self._why_absent(absent_part(expression, record, environment)), _MEND, expression.line)

    def holds(self, section: If, batch: Batch) -> Column:
        """For each record, whether it takes the first branch."""
        if section.is_filter:
            return section.condition.holds(batch, self.filler.environment)
        from websed.language.expressions.operators import Undecided, decided

        try:
            return decided(section.condition, batch, self.filler.environment)
        except Undecided as undecided:
            raise Miss(f"@if cannot be decided: {self._why_absent(undecided.absent)}", _MEND, section.line) from None

    def _why_absent(self, part: Expression) -> str:
        if isinstance(part, Name):
            return self.block.why_absent(part.text)
        from websed.language.expressions.operators import why_absent

        return why_absent(part)


class Group(Whole):
    """The records that share a key. Its text is a repeated part, so an absent value prints as nothing."""

    def __init__(self, around: Whole, members: Batch, keys: Sequence[str]) -> None:
        super().__init__(around.block, around.filler, [members])
        self.has_records = True
        self.keys = around.keys | {name: members.column(name)[0] for name in keys}

    def _require_values(self, expressions: Sequence[Expression], record: Batch) -> None:
        pass


# Ways to write records that need no template.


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
