"""Fills the text that stands once in an output. There, an absent value is a miss."""

from __future__ import annotations

from websed.errors import Miss, quoted
from websed.expressions.base import Expression
from websed.expressions.operands import Name
from websed.language.sections import Parts, expressions_in
from websed.output.fill import Filler
from websed.output.running import RunningBlock
from websed.records.batch import Batch
from websed.records.values import Value


class Whole:
    """A finished block, as one record: its context and its totals."""

    def __init__(self, block: RunningBlock, has_records: bool, totals: dict[str, Value], filler: Filler) -> None:
        self.block = block
        self._has_records = has_records
        self._totals = totals
        self._filler = filler

    def require_records(self) -> None:
        """A repeated part is a miss if no record was found at all."""
        if not self._has_records and (miss := self.block.no_records()):
            raise miss

    def filled(self, parts: Parts) -> str:
        expressions = expressions_in(parts)
        values = dict(self._totals)
        for expression in expressions:
            values |= self.block.context(expression.line, expression.inputs(into_aggregates=False))
        record = Batch(1, {}).plus_constants(values)
        for expression in expressions:
            if self._is_absent(expression, record):
                mend = "--explain shows what matched where; `or` gives a fallback"
                raise Miss(self._why_absent(expression, record), mend, expression.line)
        return self._filler.filled(parts, record)

    def _is_absent(self, expression: Expression, record: Batch) -> bool:
        return expression.values(record, self._filler.environment)[0] is None

    def _why_absent(self, expression: Expression, record: Batch) -> str:
        for node in expression.walk(into_aggregates=False):
            if isinstance(node, Name) and self._is_absent(node, record):
                return self.block.why_absent(node.text)
            if node.is_aggregate and self._is_absent(node, record):
                return f"no record has a value for {quoted(node.operands[0].text)}, so {quoted(node.text)} has none"
        return f"{quoted(expression.text)} has no value: it divides by zero, or a function gave none"
