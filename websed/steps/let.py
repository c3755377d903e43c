"""`@let name = EXPR`."""

from __future__ import annotations

from websed.errors import WrongBlock, quoted
from websed.expressions.parser import parse_list
from websed.limits import Limits
from websed.records.batch import Batch
from websed.records.environment import Environment
from websed.steps.arguments import check_new_name
from websed.steps.base import RecordStep


class Let(RecordStep):
    needs_records = False
    only_gives_fields = True

    def parse(self, text: str, limits: Limits) -> None:
        (target, expression), *more = parse_list(text, self.line, limits)
        if not target or more:
            raise WrongBlock(f"cannot read {quoted('@let ' + text)}", "write @let name = EXPRESSION", self.line)
        check_new_name(target, self.line)
        self._expression = expression
        self.reads = (expression,)
        self.gives = (target,)

    def apply(self, batch: Batch, environment: Environment) -> Batch:
        return batch.plus({self.gives[0]: self._expression.values(batch, environment)})
