"""`@where EXPR`."""

from __future__ import annotations

from websed.expressions.parser import parse_expression
from websed.limits import Limits
from websed.records.batch import Batch
from websed.records.environment import Environment
from websed.records.values import Column
from websed.steps.base import RecordStep


class Where(RecordStep):
    def parse(self, text: str, limits: Limits) -> None:
        self._condition = parse_expression(text, self.line, limits)
        self.reads = (self._condition,)

    def apply(self, batch: Batch, environment: Environment) -> Batch:
        return batch.keep(self.holds(batch, environment))

    def holds(self, batch: Batch, environment: Environment) -> Column:
        return self._condition.holds(batch, environment)
