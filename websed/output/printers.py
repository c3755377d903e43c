"""Each section of an output has a printer, which is shown the records as they pass and then gives its text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain

from websed.errors import Miss
from websed.language.sections import Each, Fields, Once, Section, Table
from websed.output.fill import Filler
from websed.output.listings import FieldListing, TableListing
from websed.output.whole import Whole
from websed.records.batch import Batch, until_bad_record


class Printer:
    # Whether its rows may be written before the block is finished, if it is the only section.
    can_stream = False

    def wants_records(self) -> bool:
        return True

    def rows(self, batch: Batch) -> str:
        """The batch has at least one record."""
        raise NotImplementedError

    def text(self, rows: Iterable[str], whole: Whole) -> Iterable[str]:
        """The section, around those of its rows that are not yet written. It raises now, if at all."""
        raise NotImplementedError


def printer_for(section: Section, names: Sequence[str], filler: Filler) -> Printer:
    """`names` are the fields that a listing shows."""
    match section:
        case Once():
            return _OncePrinter(section)
        case Each():
            return _EachPrinter(section, filler)
        case Table():
            columns = [column.text for column in section.columns]
            return _TablePrinter(TableListing(columns or names, filler))
        case Fields():
            return _FieldsPrinter(FieldListing(names, filler), section.line)
    raise AssertionError(section)


class _OncePrinter(Printer):
    def __init__(self, section: Once) -> None:
        self._parts = section.parts

    def wants_records(self) -> bool:
        return False

    def text(self, rows: Iterable[str], whole: Whole) -> Iterable[str]:
        return [whole.filled(self._parts)]


class _EachPrinter(Printer):
    can_stream = True

    def __init__(self, section: Each, filler: Filler) -> None:
        self._section = section
        self._filler = filler
        self._has_seen_records = False
        self._count = 0

    def wants_records(self) -> bool:
        # Even `first 0` waits for one record, since it is a miss if there is none at all.
        return self._count != self._section.first or not self._has_seen_records

    def rows(self, batch: Batch) -> str:
        self._has_seen_records = True
        first = self._section.first
        texts = []
        for chosen in until_bad_record(self._chosen, batch):
            if first is not None:
                chosen = chosen.slice(0, first - self._count)
            self._count += chosen.size
            if chosen.size:
                texts.append(self._filler.filled(self._section.parts, chosen))
            if not self.wants_records():
                break
        return "".join(texts)

    def _chosen(self, batch: Batch) -> Batch:
        where = self._section.where
        if where is None:
            return batch
        return batch.keep(where.holds(batch, self._filler.environment))

    def text(self, rows: Iterable[str], whole: Whole) -> Iterable[str]:
        if self._section.otherwise is not None and not self._count:
            return [whole.filled(self._section.otherwise)]
        whole.require_records()
        return rows


class _TablePrinter(Printer):
    def __init__(self, listing: TableListing) -> None:
        self._listing = listing

    def rows(self, batch: Batch) -> str:
        return self._listing.rows(batch)

    def text(self, rows: Iterable[str], whole: Whole) -> Iterable[str]:
        whole.require_records()
        return chain([self._listing.opening()], rows, [self._listing.closing()])


class _FieldsPrinter(Printer):
    can_stream = True

    def __init__(self, listing: FieldListing, line: int) -> None:
        self._listing = listing
        self._line = line
        self._has_seen_records = False

    def rows(self, batch: Batch) -> str:
        self._has_seen_records = True
        return self._listing.rows(batch)

    def text(self, rows: Iterable[str], whole: Whole) -> Iterable[str]:
        whole.require_records()
        if self._listing.has_found or not self._has_seen_records:
            return rows
        names = [name for name in self._listing.names if name != "_path"]
        if not names:
            raise Miss("there is no field to print", "put a group in the pattern, or write an output", self._line)
        raise Miss("nothing was found: " + whole.block.why_absent(names[0]), "--explain shows what matched where")
