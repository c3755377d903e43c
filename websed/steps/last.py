"""`@last N`."""

from __future__ import annotations

from collections import deque

from websed.limits import Limits
from websed.records.batch import Batch, check_held
from websed.steps.arguments import parse_count
from websed.steps.base import Batches, Step, StepContext


class Last(Step):
    reads = ()

    def parse(self, text: str, limits: Limits) -> None:
        self._count = parse_count(text, "@last", self.line)

    def run(self, batches: Batches, context: StepContext) -> Batches:
        kept: deque[Batch] = deque()
        size = 0
        for batch in batches:
            kept.append(batch)
            size += batch.size
            # The oldest batch goes once the others hold enough.
            while kept and size - kept[0].size >= self._count:
                size -= kept.popleft().size
            check_held(min(size, self._count), context.environment.limits)
        if kept:
            surplus = max(size - self._count, 0)
            kept[0] = kept[0].slice(surplus, kept[0].size)
        yield from kept
