"""Picks the records of one listing, as they pass."""

from __future__ import annotations

from collections.abc import Iterator

from websed.language.sections import Selection
from websed.output.whole import Whole
from websed.records.batch import Batch, until_bad_record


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
