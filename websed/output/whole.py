"""The records that a section stands for, taken together: those of a block, or of one group."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from websed.errors import Miss
from websed.expressions.base import Expression
from websed.expressions.operands import Name
from websed.expressions.totals import Totals, aggregates_in
from websed.language.sections import If, Parts, expressions_in
from websed.output.fill import Filler
from websed.output.running import RunningBlock
from websed.records.batch import Batch
from websed.records.values import Column, Value

_MEND = "--explain shows what matched where; `or` gives a fallback"


class Whole:
    """All of a block's records. In the text that stands once for them, an absent value is a miss."""

    def __init__(self, block: RunningBlock, filler: Filler, batches: Iterable[Batch] = ()) -> None:
        self.block = block
        self.filler = filler
        self.batches = batches  # they can be read again and again. None is empty, and none is held if one pass will do
        self.has_records = False
        self.totals: dict[str, Value] = {}  # those that are worked out so far
        self.keys: dict[str, Value] = {}

    def require_records(self) -> None:
        """A repeated part is a miss if no record was found at all."""
        if not self.has_records and (miss := self.block.no_records()):
            raise miss

    def with_totals(self, batch: Batch, expressions: Iterable[Expression]) -> Batch:
        """A total is worked out when it is first needed, so one in a branch that is not taken cannot miss."""
        calls = aggregates_in(expressions)
        if not calls:
            return batch
        if totals := Totals([calls[column] for column in calls if column not in self.totals], self.filler.environment):
            for each in self.batches:
                totals.add(each)
            self.totals |= totals.values()
        return batch.plus_constants({column: self.totals[column] for column in calls})

    def as_record(self, expressions: Sequence[Expression]) -> Batch:
        """One record, with the context, keys and totals that these expressions read."""
        values = dict(self.keys)
        for expression in expressions:
            names = [name for name in expression.inputs(into_aggregates=False) if name not in self.keys]
            values |= self.block.context(expression.line, names)
        return self.with_totals(Batch(1, {}).plus_constants(values), expressions)

    def filled(self, parts: Parts) -> str:
        expressions = expressions_in(parts)
        record = self.as_record(expressions)
        self._require_values(expressions, record)
        return self.filler.filled(parts, record)

    def _require_values(self, expressions: Sequence[Expression], record: Batch) -> None:
        environment = self.filler.environment
        for expression in expressions:
            if expression.values(record, environment)[0] is None:
                from websed.expressions.decisions import absent_part

                raise Miss(self._why_absent(absent_part(expression, record, environment)), _MEND, expression.line)

    def holds(self, section: If, batch: Batch) -> Column:
        """For each record, whether it takes the first branch."""
        if section.is_filter:
            return section.condition.holds(batch, self.filler.environment)
        from websed.expressions.decisions import Undecided, decided

        try:
            return decided(section.condition, batch, self.filler.environment)
        except Undecided as undecided:
            raise Miss(f"@if cannot be decided: {self._why_absent(undecided.absent)}", _MEND, section.line) from None

    def _why_absent(self, part: Expression) -> str:
        if isinstance(part, Name):
            return self.block.why_absent(part.text)
        from websed.expressions.decisions import why_absent

        return why_absent(part)


class Group(Whole):
    """The records that share a key. Its text is a repeated part, so an absent value prints as nothing."""

    def __init__(self, around: Whole, members: Batch, keys: Sequence[str]) -> None:
        super().__init__(around.block, around.filler, [members])
        self.has_records = True
        self.keys = around.keys | {name: members.column(name)[0] for name in keys}

    def _require_values(self, expressions: Sequence[Expression], record: Batch) -> None:
        pass
