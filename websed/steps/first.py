"""`@first N`, and `@first newest`."""

from __future__ import annotations

from websed.limits import Limits
from websed.steps.arguments import parse_count
from websed.steps.base import Batches, Step, StepContext


class First(Step):
    reads = ()

    def parse(self, text: str, limits: Limits) -> None:
        self._count = None if text == "newest" else parse_count(text, "@first", self.line)

    def run(self, batches: Batches, context: StepContext) -> Batches:
        newest = context.run_options.newest
        if self._count is not None:
            return self._first(self._count, batches)
        return self._first(newest.most, batches) if newest else batches

    def _first(self, left: int, batches: Batches) -> Batches:
        for batch in batches:
            yield batch.slice(0, left)
            left -= batch.size
            # Even `@first 0` waits for one record, since it is a miss if there is none at all.
            if left <= 0 and batch.size:
                return
