"""What a writer must say of itself."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

from websed.output.fill import Filler
from websed.output.listings import Listing, listed_names
from websed.output.running import RunningBlock
from websed.spool import Spool
from websed.tuples import NamedTuple


class Destination(NamedTuple):
    """For a writer that keeps a file of its own."""

    path: str = ""
    table: str = ""
    keys: tuple[str, ...] = ()


class Writer:
    # If true it writes whole records, and not the block's output.
    lists_records: ClassVar[bool] = True
    # If true it writes to its destination itself, and gives no text.
    keeps_own_file: ClassVar[bool] = False

    def __init__(self, destination: Destination | None = None) -> None:
        self.destination = destination or Destination()

    def write(self, block: RunningBlock, filler: Filler) -> Iterator[str]:
        """The result in pieces. It must finish the block, and give nothing before that if the plan can fail late."""
        raise NotImplementedError


class ListingWriter(Writer):
    """A format that is just a `Listing`."""

    listing: ClassVar[type[Listing]]

    def write(self, block: RunningBlock, filler: Filler) -> Iterator[str]:
        names, batches = listed_names(block.plan, block.batches(), filler.environment.limits)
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
