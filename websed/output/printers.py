"""Each listing has a printer, which is shown the records as they pass and then gives its text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain

from websed.errors import Miss
from websed.language.sections import Each, Fields, Section, Sections, Selection, Table
from websed.output.listings import FieldListing, TableListing
from websed.output.record_text import record_text
from websed.output.selecting import Selector
from websed.output.whole import Whole
from websed.records.batch import Batch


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
