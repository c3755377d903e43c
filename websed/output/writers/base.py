"""The base classes of the writers behind `--format`, and `TextWriter`, which writes a block's own output."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

from websed.errors import Miss
from websed.language.expressions.aggregates import Aggregation, aggregates_in
from websed.language.spec import Draw, EachGroup, If, Section, Sections, lists_every_field, walk
from websed.output.filling import (
    Filler,
    Listing,
    RunningBlock,
    Whole,
    composed,
    held,
    listed_names,
    listing_text,
    printer_for,
)
from websed.records.batch import Batch, Spool, spooled


class Destination(NamedTuple):
    """Where a writer that keeps a file of its own is to write."""

    path: str = ""
    table: str = ""
    keys: tuple[str, ...] = ()


class Writer:
    """One output format. It pulls a running block's records, and gives text."""

    # If true it writes whole records, and not the block's output.
    lists_records: ClassVar[bool] = True
    # If true it writes to its destination itself, and gives no text.
    keeps_own_file: ClassVar[bool] = False

    def __init__(self, destination: Destination | None = None) -> None:
        self.destination = destination or Destination()

    def write(self, block: RunningBlock, filler: Filler) -> Iterator[str]:
        """The result in pieces. It must finish the block, and give nothing before that if the plan can fail late."""
        raise NotImplementedError

    def fields_and_records(self, block: RunningBlock, filler: Filler) -> tuple[Sequence[str], Iterator[Batch]]:
        """What to list. Raises Miss if the block has no field, since each of its records would be empty."""
        if not block.plan.listed and not block.plan.schema.is_open:
            raise Miss("there is no field to write", "name a group in the pattern, as in (?P<line>.+)")
        return listed_names(block.plan, block.batches(), filler.environment.limits)


class ListingWriter(Writer):
    """A format that is just a `Listing`."""

    listing: ClassVar[type[Listing]]

    def write(self, block: RunningBlock, filler: Filler) -> Iterator[str]:
        names, batches = self.fields_and_records(block, filler)
        listing = self.listing(names, filler)
        opening = listing.opening()
        streams = not block.plan.can_fail_late
        held: Spool[str] = Spool()
        for batch in batches:
            if not batch.size:
                continue
            rows = listing.rows(batch)
            if streams:
                yield opening + rows
                opening = ""
            else:
                held.append(rows, len(rows))
        block.finish()
        yield opening
        yield from held
        yield listing.closing()


class TextWriter(Writer):
    """Writes the block's own output."""

    lists_records = False

    def write(self, block: RunningBlock, filler: Filler) -> Iterator[str]:
        sections = block.plan.output
        batches = block.batches()
        names: Sequence[str] = ()
        if lists_every_field(sections):
            names, batches = listed_names(block.plan, batches, filler.environment.limits)
        batches = (batch for batch in batches if batch.size)
        write = _in_one_pass if all(map(_takes_one_pass, sections)) else _from_held_records
        yield from write(sections, names, batches, Whole(block, filler))


def _takes_one_pass(section: Section) -> bool:
    """Whether all that it needs of the records is sure to be written, and can be worked out as they pass."""
    if isinstance(section, EachGroup | Draw) or aggregates_in(section.repeated()):
        return False
    inner = [each for each, _ in walk(section.inner())]
    if any(each.is_listing for each in inner):
        return False
    has_branches = any(isinstance(each, If) for each in (section, *inner))
    return not (has_branches and any(aggregates_in(each.once()) for each in inner))


def _in_one_pass(sections: Sections, names: Sequence[str], batches: Iterator[Batch], whole: Whole) -> Iterator[str]:
    """Writes the sections while the records pass, and holds only their text."""
    once = [expression for section, _ in walk(sections) for expression in section.once()]
    totals = Aggregation(once, whole.filler.environment)
    printers = {section: printer_for(section, names, whole) for section in sections if section.is_listing}
    spools: dict[Section, Spool[str]] = {section: Spool() for section in printers}
    can_stream = len(sections) == 1 and all(printer.can_stream for printer in printers.values())
    streams = can_stream and not whole.block.plan.can_fail_late
    while totals or any(printer.wants_records() for printer in printers.values()):
        batch = next(batches, None)
        if batch is None:
            break
        whole.has_records = True
        totals.add(batch)
        for section, printer in printers.items():
            rows = printer.rows(batch) if printer.wants_records() else ""
            if rows and streams:
                yield rows
            elif rows:
                spools[section].append(rows, len(rows))
    whole.block.finish()
    whole.totals = totals.values()

    # Every section is made before any is given, since each can still fail the block.
    texts = [
        listing_text(printers[section], spools[section], names, whole)
        if section in printers
        else held(composed((section,), names, whole))
        for section in sections
    ]
    for text in texts:
        yield from text


def _from_held_records(
    sections: Sections, names: Sequence[str], batches: Iterator[Batch], whole: Whole
) -> Iterator[str]:
    """Spools the records, for sections that must see them more than once."""
    whole.batches = spooled(batches)
    whole.has_records = any(whole.batches)
    whole.block.finish()
    yield from held(composed(sections, names, whole))
