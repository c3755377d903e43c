"""`@first N`."""

from __future__ import annotations

from websed.limits import Limits
from websed.steps.arguments import parse_count
from websed.steps.base import Batches, Step, StepContext


class First(Step):
    reads = ()

    def parse(self, text: str, limits: Limits) -> None:
        self._count = parse_count(text, "@first", self.line)

    def run(self, batches: Batches, context: StepContext) -> Batches:
        left = self._count
        for batch in batches:
            yield batch.slice(0, left)
            left -= batch.size
            # Even `@first 0` waits for one record, since it is a miss if there is none at all.
            if left <= 0 and batch.size:
                return
