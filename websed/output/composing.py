"""Writes the sections of a finished block in turn. Only what is written is worked out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from websed.language.sections import EachGroup, If, Section, Sections, Text
from websed.output.printers import Printer, printer_for
from websed.output.selecting import Selector
from websed.output.whole import Group, Whole
from websed.records.batch import merged
from websed.records.values import Value
from websed.spool import Spool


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
