"""The block's own output."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from websed.expressions.totals import Totals
from websed.output.fill import Filler
from websed.output.listings import listed_names
from websed.output.printers import printer_for
from websed.output.running import RunningBlock
from websed.output.whole import Whole
from websed.spool import Spool
from websed.writers.base import Writer


class TextWriter(Writer):
    lists_records = False

    def write(self, block: RunningBlock, filler: Filler) -> Iterator[str]:
        sections = block.plan.output
        repeated = [expression for section in sections for expression in section.repeated()]
        once = [expression for section in sections for expression in section.once()]
        totals = Totals(repeated + once, filler.environment)

        batches = block.batches()
        # A total in a repeated part must be known before the first row, which takes a pass of its own.
        has_two_passes = any(expression.has_aggregate() for expression in repeated)
        if has_two_passes:
            batches = totals.added_to(batches)
        names: Sequence[str] = ()
        if any(section.lists_every_field for section in sections):
            names, batches = listed_names(block.plan, batches, filler.environment.limits)

        printers = [printer_for(section, names, filler) for section in sections]
        held: list[Spool[str]] = [Spool() for _ in printers]
        streams = len(printers) == 1 and printers[0].can_stream and not block.plan.can_fail_late
        has_records = False
        while totals or any(printer.wants_records() for printer in printers):
            batch = next(batches, None)
            if batch is None:
                break
            if not batch.size:
                continue
            has_records = True
            if not has_two_passes:
                totals.add(batch)
            for printer, spool in zip(printers, held):
                rows = printer.rows(batch) if printer.wants_records() else ""
                if rows and streams:
                    yield rows
                elif rows:
                    spool.append(rows, len(rows))
        block.finish()

        # Every section is made before any is given, since each can still fail the block.
        whole = Whole(block, has_records, totals.values(), filler)
        texts = [printer.text(spool, whole) for printer, spool in zip(printers, held)]
        for text in texts:
            yield from text
