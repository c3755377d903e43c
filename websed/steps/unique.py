"""`@unique a, b`."""

from __future__ import annotations

from websed.limits import Limits
from websed.records.batch import Batch, merged
from websed.steps.arguments import fields, parse_names
from websed.steps.base import Batches, Step, StepContext
from websed.steps.keys import last_rows

_LEAST_HELD = 10_000


class Unique(Step):
    def parse(self, text: str, limits: Limits) -> None:
        self._keys = parse_names(text, "@unique", self.line)
        self.reads = fields(self._keys, self.line)

    def run(self, batches: Batches, context: StepContext) -> Batches:
        limits = context.environment.limits
        held: list[Batch] = []
        size = 0
        distinct = 0
        for batch in batches:
            held.append(batch)
            size += batch.size
            # Repeats are dropped each time the records double, so memory follows the values and time the records.
            if size > 2 * distinct + _LEAST_HELD:
                held = [self._without_repeats(held, limits)]
                size = distinct = held[0].size
        yield from self._without_repeats(held, limits).in_parts()

    def _without_repeats(self, batches: list[Batch], limits: Limits) -> Batch:
        records = merged(batches, limits)
        return records.take(list(last_rows(records, self._keys).values()))
