"""`@check EXPR, "message"`."""

from __future__ import annotations

from websed.errors import Miss, WrongBlock, quoted
from websed.expressions.operands import Constant
from websed.limits import Limits
from websed.records.batch import Batch
from websed.records.environment import Environment
from websed.records.values import truths
from websed.steps.arguments import parse_expressions
from websed.steps.base import RecordStep


class Check(RecordStep):
    needs_records = False
    sees_every_record = True

    def parse(self, text: str, limits: Limits) -> None:
        self._condition, *rest = parse_expressions(text, self.line, limits)
        self.reads = (self._condition,)
        match rest:
            case []:
                self._message = f"@check {quoted(self._condition.text)} does not hold"
            case [Constant(value=str(message))]:
                self._message = message
            case _:
                mend = 'write @check CONDITION, "what went wrong"'
                raise WrongBlock(f"cannot read {quoted('@check ' + text)}", mend, self.line)

    def apply(self, batch: Batch, environment: Environment) -> Batch:
        # Not as a filter: a check must fail, not pass, when what it compares is absent.
        values = self._condition.values(batch, environment)
        if not all(truths(values, environment.decimal)):
            raise Miss(self._message, line=self.line)
        return batch
