"""Fills the sections of a block's output from its records. Only what is written is worked out.

`composed` writes the sections in turn, for a `Whole`: the records of the block, or of one group. Each listing has a
`Printer`, which is shown the records as they pass. The `Filler` makes a column of text for each placeholder, and
`interleaved` joins the columns into rows, so no Python runs for each row.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, repeat
from operator import not_
from typing import Any, Protocol

from websed.errors import Miss
from websed.language.expressions.aggregates import Aggregation, aggregates_in
from websed.language.expressions.nodes import Expression, Name
from websed.language.expressions.placeholders import Placeholder
from websed.language.planner import Plan
from websed.language.spec import (
    Draw,
    Each,
    EachGroup,
    Fields,
    If,
    Parts,
    Section,
    Sections,
    Selection,
    TableSection,
    Text,
    expressions_in,
)
from websed.language.steps.base import Step
from websed.limits import Limits
from websed.output.escaping.base import Escaper
from websed.records.batch import Batch, Spool, check_columns, merged, spooled, until_bad_record
from websed.records.environment import Environment
from websed.records.values import Column, Value, texts

# A text that stands in every row, or a column with one for each.
RowPart = str | Sequence[str]

_MEND = "--explain shows what matched where; `or` gives a fallback"


def composed(sections: Sections, names: Sequence[str], whole: Whole) -> Iterator[str]:
    """Yields the text of the sections, any piece of which may still fail.

    `names` are the fields that a listing shows.
    """
    for section in sections:
        whole.filler.environment.budget.check()
        match section:
            case Text():
                yield whole.filled(section.parts)
            case If():
                [holds] = whole.holds(section, whole.as_record([section.condition]))
                yield from composed(section.then if holds else section.otherwise, names, whole)
            case Draw():
                yield whole.block.draw(whole.batches, whole.filler)
            case EachGroup():
                yield from _each_group(section, names, whole)
            case _:
                yield from _listing(section, names, whole)


def listing_text(printer: Printer, rows: Iterable[str], names: Sequence[str], whole: Whole) -> Iterable[str]:
    """The text of a listing whose printer has seen its records. It raises now, if at all."""
    stand_in = printer.stand_in()
    if stand_in is None:
        return printer.text(rows)
    return held(composed(stand_in, names, whole))


def held(pieces: Iterable[str]) -> Spool[str]:
    """Reads all the pieces into a spool, so that any error comes before the first is written."""
    spool: Spool[str] = Spool()
    for piece in filter(None, pieces):
        spool.append(piece, len(piece))
    return spool


def _listing(section: Section, names: Sequence[str], whole: Whole) -> Iterable[str]:
    printer = printer_for(section, names, whole)
    return listing_text(printer, held(_rows(printer, whole)), names, whole)


def _rows(printer: Printer, whole: Whole) -> Iterator[str]:
    for batch in whole.batches:
        yield printer.rows(batch)
        if not printer.wants_records():
            return


def _each_group(section: EachGroup, names: Sequence[str], whole: Whole) -> Iterator[str]:
    seam = whole.filler.escaper.line_seam
    has_groups = False
    for group in islice(_groups(section, whole), section.selection.first):
        has_groups = True
        yield seam
        yield from composed(section.body, names, group)
    if has_groups:
        yield seam
        return
    if section.otherwise is None:
        whole.require_records()
    else:
        yield from composed(section.otherwise, names, whole)


def _groups(section: EachGroup, whole: Whole) -> Iterator[Group]:
    """The groups of an `@each by`, in the order of their first records."""
    picker = RecordPicker(section.selection._replace(first=None), whole)  # `first` counts groups
    batches = (selected for batch in whole.batches for selected in picker.selected(batch))
    records = merged(batches, whole.filler.environment.limits)
    keys = [key.text for key in section.keys]
    rows_by_key: dict[Value, list[int]] = defaultdict(list)
    for row, key in enumerate(records.keys(keys)):
        rows_by_key[key].append(row)
    for rows in rows_by_key.values():
        yield Group(whole, records.take(rows), keys)


class RunningBlock(Protocol):
    """What the output needs of a block as it runs."""

    plan: Plan

    def batches(self) -> Iterator[Batch]:
        """Its records. They can be asked for once, and need not be read to their end."""

    def finish(self) -> None:
        """Reads whatever else decides the result, once no more records are wanted. Raises if the block fails."""

    def draw(self, batches: Iterable[Batch], filler: Filler) -> str:
        """The text of @draw, once it is finished."""

    def context(self, line: int, names: Iterable[str]) -> dict[str, Value]:
        """The value that each of these fields has for the block as a whole, once it is finished."""

    def why_absent(self, name: str) -> str:
        """Says why a field has no value."""

    def no_records(self) -> Miss | None:
        """The miss to report, if the record statement matched nothing."""


class Drawer(Protocol):
    """A gathering step that can draw its records."""

    def draw(self, gathered: Any, batches: Iterable[Batch], filler: Filler, beside: Sequence[Step]) -> str:
        """Output for the records that the later steps have left. `beside` are the steps of a page used whole."""


class Filler:
    """Turns values into escaped text, and holds the output to its limit."""

    def __init__(self, environment: Environment, escaper: Escaper) -> None:
        self.environment = environment
        self.escaper = escaper
        self.size = 0

    def count(self, characters: int) -> None:
        """Adds to the size of the output. Raises past the limit."""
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
        """The text with its placeholders filled, once for each record."""
        return interleaved(batch.size, self.columns(parts, batch))

    def columns(self, parts: Parts, batch: Batch) -> list[RowPart]:
        """As `filled`, but not yet joined."""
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
        """Raises the block's miss if no record was found at all."""
        if not self.has_records and (miss := self.block.no_records()):
            raise miss

    def with_totals(self, batch: Batch, expressions: Iterable[Expression]) -> Batch:
        """The batch with the totals that these expressions read.

        A total is worked out when it is first needed, so one in a branch that is not taken cannot miss.
        """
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
        """Fills text that stands once for all the records."""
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


class Printer:
    """Writes one listing. It is shown the records as they pass, and then gives its text."""

    # Whether its rows may be written before the block is finished, if it is the only section.
    can_stream = False

    def __init__(self, selection: Selection, whole: Whole) -> None:
        self._picker = RecordPicker(selection, whole)
        self._whole = whole

    def wants_records(self) -> bool:
        return self._picker.wants_records()

    def rows(self, batch: Batch) -> str:
        """The text for a batch, which has at least one record."""
        return "".join(map(self._selected_rows, self._picker.selected(batch)))

    def _selected_rows(self, batch: Batch) -> str:
        raise NotImplementedError

    def stand_in(self) -> Sections | None:
        """What is written in place of the listing, once it has seen the records."""
        return None

    def text(self, rows: Iterable[str]) -> Iterable[str]:
        """The listing, around those of its rows that are not yet written. It raises now, if at all."""
        self._whole.require_records()
        seam = self._whole.filler.escaper.line_seam
        return chain(rows, [seam]) if seam and self._picker.count else rows


def printer_for(section: Section, names: Sequence[str], whole: Whole) -> Printer:
    """The printer of a listing. `names` are the fields that it shows by default."""
    match section:
        case Each():
            return _EachPrinter(section, whole)
        case TableSection():
            return _TablePrinter(section, names, whole)
        case Fields():
            return _FieldsPrinter(section, names, whole)
    raise AssertionError(section)


class _EachPrinter(Printer):
    can_stream = True

    def __init__(self, section: Each, whole: Whole) -> None:
        super().__init__(section.selection, whole)
        self._section = section

    def _selected_rows(self, batch: Batch) -> str:
        return _record_text(self._section.body, batch, self._whole)

    def stand_in(self) -> Sections | None:
        return None if self._picker.count else self._section.otherwise


class _TablePrinter(Printer):
    def __init__(self, section: TableSection, names: Sequence[str], whole: Whole) -> None:
        super().__init__(section.selection, whole)
        self._columns = section.columns
        self._listing = TableListing(list(section.columns) or names, whole.filler)

    def _selected_rows(self, batch: Batch) -> str:
        environment = self._whole.filler.environment
        batch = self._whole.with_totals(batch, self._columns.values())
        cells = {heading: column.values(batch, environment) for heading, column in self._columns.items()}
        return self._listing.rows(batch.plus(cells))

    def text(self, rows: Iterable[str]) -> Iterable[str]:
        self._whole.require_records()
        escaper = self._whole.filler.escaper
        opening = escaper.table_seam + self._listing.opening()
        return chain([opening], rows, [self._listing.closing() + escaper.line_seam])


class _FieldsPrinter(Printer):
    can_stream = True

    def __init__(self, section: Fields, names: Sequence[str], whole: Whole) -> None:
        super().__init__(Selection(), whole)
        self._listing = FieldListing(names, whole.filler)
        self._line = section.line

    def _selected_rows(self, batch: Batch) -> str:
        rows = self._listing.rows(batch)
        seam = self._whole.filler.escaper.line_seam
        return seam + rows.replace("\n", "\n" + seam, batch.size - 1) if seam else rows

    def text(self, rows: Iterable[str]) -> Iterable[str]:
        rows = super().text(rows)
        if self._listing.has_found or not self._picker.count:
            return rows
        names = [name for name in self._listing.names if name != "_path"]
        if not names:
            raise Miss("there is no field to print", "put a group in the pattern, or write an output", self._line)
        why = self._whole.block.why_absent(names[0])
        raise Miss(f"nothing was found: {why}", "--explain shows what matched where")


class RecordPicker:
    """Picks the records of one listing as they pass, by its `where` and `first`."""

    def __init__(self, selection: Selection, whole: Whole) -> None:
        self.count = 0
        self._selection = selection
        self._whole = whole
        self._has_seen_records = False

    def wants_records(self) -> bool:
        # Even `first 0` waits for one record, since it is a miss if there is none at all.
        return self.count != self._selection.first or not self._has_seen_records

    def selected(self, batch: Batch) -> Iterator[Batch]:
        """The records to show, in batches of which none is empty."""
        self._has_seen_records = True
        first = self._selection.first
        batch = self._whole.with_totals(batch, self._selection.expressions())
        for chosen in until_bad_record(self._fitting, batch):
            if first is not None:
                chosen = chosen.slice(0, first - self.count)
            self.count += chosen.size
            if chosen.size:
                yield chosen
            if not self.wants_records():
                return

    def _fitting(self, batch: Batch) -> Batch:
        where = self._selection.where
        if where is None:
            return batch
        return batch.keep(where.holds(batch, self._whole.filler.environment))


def _record_text(body: Sections, batch: Batch, whole: Whole) -> str:
    """Fills the body of @each for a batch of records."""
    return interleaved(batch.size, after_seam(_parts(body, batch, whole), whole.filler.escaper.line_seam))


def _parts(body: Sections, batch: Batch, whole: Whole) -> list[RowPart]:
    parts: list[RowPart] = []
    for section in body:
        if isinstance(section, If):
            parts += _of_branches(section, batch, whole)
        elif isinstance(section, Text):
            parts += whole.filler.columns(section.parts, whole.with_totals(batch, expressions_in(section.parts)))
    return parts


def _of_branches(section: If, batch: Batch, whole: Whole) -> list[RowPart]:
    """Fills each branch of an @if at once, for the records that take it."""
    holds = list(map(bool, whole.holds(section, whole.with_totals(batch, [section.condition]))))
    if all(holds):
        return _parts(section.then, batch, whole)
    if not any(holds):
        return _parts(section.otherwise, batch, whole)
    from websed.language.expressions.operators import chosen

    where_true = _record_rows(section.then, batch, holds, whole)
    where_false = _record_rows(section.otherwise, batch, list(map(not_, holds)), whole)
    return [chosen(holds, where_true, where_false)]


def _record_rows(branch: Sections, batch: Batch, takes_it: list[bool], whole: Whole) -> Iterable[str]:
    if not branch:
        return repeat("")
    return separate_rows(_parts(branch, batch.keep(takes_it), whole))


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
    """A way to write records with no template: text before them, for each batch, and after them."""

    def __init__(self, names: Sequence[str], filler: Filler) -> None:
        self.names = names
        self.filler = filler

    def opening(self) -> str:
        return ""

    def rows(self, batch: Batch) -> str:
        """The text for a batch, which has at least one record."""
        raise NotImplementedError

    def closing(self) -> str:
        return ""


class FieldListing(Listing):
    """`name=value` for each field that was found, and just the value of one with no name."""

    has_found = False

    def rows(self, batch: Batch) -> str:
        escaper = self.filler.escaper
        parts: list[RowPart] = []  # each field with a space in front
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


def _lines_less_first_space(size: int, parts: list[RowPart]) -> str:
    if not parts:
        return "\n" * size
    if isinstance(parts[0], str):
        return interleaved(size, [parts[0][1:], *parts[1:], "\n"])
    # Some records lack the first field, so each line starts with another.
    columns = [[part] * size if isinstance(part, str) else part for part in parts]
    return "".join(["".join(row)[1:] + "\n" for row in zip(*columns)])


class TableListing(Listing):
    """The rows of @table, in the escaper's markup."""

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


def interleaved(size: int, parts: Sequence[RowPart]) -> str:
    """`size` rows, each made of the parts in turn."""
    cells = [part if isinstance(part, str) else "" for part in parts] * size
    for index, part in enumerate(parts):
        if not isinstance(part, str):
            cells[index :: len(parts)] = part
    return "".join(cells)


def after_seam(parts: list[RowPart], seam: str) -> list[RowPart]:
    """The parts after the seam, if there is one. An empty part would still cost time for each row."""
    return [seam, *parts] if seam else parts


def row_parts(style: tuple[str, str, str], columns: Sequence[Sequence[str]]) -> list[RowPart]:
    """The parts of a table's rows. `style` is what stands before the cells, between two, and after them."""
    start, between, end = style
    parts: list[RowPart] = []
    for column in columns:
        parts += [between, column]
    return [start, *parts[1:], end]


def separate_rows(parts: Sequence[RowPart]) -> Iterator[str]:
    """As `interleaved`, but row by row. If all the parts stand in every row, the rows never end."""
    columns = [repeat(part) if isinstance(part, str) else part for part in parts]
    return map("".join, zip(repeat(""), *columns))
