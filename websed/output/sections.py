"""Writes the sections of a finished block in turn. Only what is written is worked out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from operator import not_

from websed.errors import Miss
from websed.language.spec import (
    Draw,
    Each,
    EachGroup,
    Fields,
    If,
    Section,
    Sections,
    Selection,
    Table,
    Text,
    expressions_in,
)
from websed.output.filling import FieldListing, Group, Part, TableListing, Whole, after_seam, interleaved, separate_rows
from websed.records.batch import Batch, Spool, merged, until_bad_record
from websed.records.values import Value

# Fills the body of @each for a batch of records. Each branch of an @if is filled at once, for those that take it.


def record_text(body: Sections, batch: Batch, whole: Whole) -> str:
    return interleaved(batch.size, after_seam(_parts(body, batch, whole), whole.filler.escaper.line_seam))


def _parts(body: Sections, batch: Batch, whole: Whole) -> list[Part]:
    parts: list[Part] = []
    for section in body:
        if isinstance(section, If):
            parts += _of_branches(section, batch, whole)
        elif isinstance(section, Text):
            parts += whole.filler.columns(section.parts, whole.with_totals(batch, expressions_in(section.parts)))
    return parts


def _of_branches(section: If, batch: Batch, whole: Whole) -> list[Part]:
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


# Picks the records of one listing, as they pass.


class Selector:
    def __init__(self, selection: Selection, whole: Whole) -> None:
        self.count = 0
        self._selection = selection
        self._whole = whole
        self._has_seen_records = False

    def wants_records(self) -> bool:
        # Even `first 0` waits for one record, since it is a miss if there is none at all.
        return self.count != self._selection.first or not self._has_seen_records

    def selected(self, batch: Batch) -> Iterator[Batch]:
        """None of these is empty."""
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


# Each listing has a printer, which is shown the records as they pass and then gives its text.


class Printer:
    # Whether its rows may be written before the block is finished, if it is the only section.
    can_stream = False

    def __init__(self, selection: Selection, whole: Whole) -> None:
        self._selector = Selector(selection, whole)
        self._whole = whole

    def wants_records(self) -> bool:
        return self._selector.wants_records()

    def rows(self, batch: Batch) -> str:
        """The batch has at least one record."""
        return "".join(map(self._selected_rows, self._selector.selected(batch)))

    def _selected_rows(self, batch: Batch) -> str:
        raise NotImplementedError

    def stand_in(self) -> Sections | None:
        """What is written in place of the listing, once it has seen the records."""
        return None

    def text(self, rows: Iterable[str]) -> Iterable[str]:
        """The listing, around those of its rows that are not yet written. It raises now, if at all."""
        self._whole.require_records()
        seam = self._whole.filler.escaper.line_seam
        return chain(rows, [seam]) if seam and self._selector.count else rows


def printer_for(section: Section, names: Sequence[str], whole: Whole) -> Printer:
    """`names` are the fields that a listing shows."""
    match section:
        case Each():
            return _EachPrinter(section, whole)
        case Table():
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
        return record_text(self._section.body, batch, self._whole)

    def stand_in(self) -> Sections | None:
        return None if self._selector.count else self._section.otherwise


class _TablePrinter(Printer):
    def __init__(self, section: Table, names: Sequence[str], whole: Whole) -> None:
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
        if self._listing.has_found or not self._selector.count:
            return rows
        names = [name for name in self._listing.names if name != "_path"]
        if not names:
            raise Miss("there is no field to print", "put a group in the pattern, or write an output", self._line)
        why = self._whole.block.why_absent(names[0])
        raise Miss(f"nothing was found: {why}", "--explain shows what matched where")


# Writes the sections of a finished block in turn. Only what is written is worked out.


def composed(sections: Sections, names: Sequence[str], whole: Whole) -> Iterator[str]:
    """`names` are the fields that a listing shows. Any piece may still fail the block."""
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
    """For a printer that has seen its records. It raises now, if at all."""
    stand_in = printer.stand_in()
    if stand_in is None:
        return printer.text(rows)
    return held(composed(stand_in, names, whole))


def held(pieces: Iterable[str]) -> Spool[str]:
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
    """In the order of their first records."""
    selector = Selector(section.selection._replace(first=None), whole)  # `first` counts groups
    batches = (selected for batch in whole.batches for selected in selector.selected(batch))
    records = merged(batches, whole.filler.environment.limits)
    keys = [key.text for key in section.keys]
    rows_by_key: dict[Value, list[int]] = defaultdict(list)
    for row, key in enumerate(records.keys(keys)):
        rows_by_key[key].append(row)
    for rows in rows_by_key.values():
        yield Group(whole, records.take(rows), keys)
