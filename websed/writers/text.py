"""The block's own output."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from websed.expressions.totals import Totals, aggregates_in
from websed.language.sections import EachGroup, If, Section, Sections, lists_every_field, walk
from websed.output.composing import composed, held, listing_text
from websed.output.fill import Filler
from websed.output.listings import listed_names
from websed.output.printers import printer_for
from websed.output.running import RunningBlock
from websed.output.whole import Whole
from websed.records.batch import Batch, spooled
from websed.spool import Spool
from websed.writers.base import Writer


class TextWriter(Writer):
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
    if isinstance(section, EachGroup) or aggregates_in(section.repeated()):
        return False
    inner = [each for each, _ in walk(section.inner())]
    if any(each.is_listing for each in inner):
        return False
    has_branches = any(isinstance(each, If) for each in (section, *inner))
    return not (has_branches and any(aggregates_in(each.once()) for each in inner))


def _in_one_pass(sections: Sections, names: Sequence[str], batches: Iterator[Batch], whole: Whole) -> Iterator[str]:
    once = [expression for section, _ in walk(sections) for expression in section.once()]
    totals = Totals(once, whole.filler.environment)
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
    whole.batches = spooled(batches)
    whole.has_records = any(whole.batches)
    whole.block.finish()
    yield from held(composed(sections, names, whole))
