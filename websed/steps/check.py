"""`@check EXPR, "message"`."""

from __future__ import annotations

from collections.abc import Iterator

from websed.errors import Miss, WrongBlock, printable, quoted
from websed.expressions.base import Expression
from websed.expressions.logic import And
from websed.expressions.operands import Constant
from websed.expressions.template import Template, parse_template
from websed.limits import Limits
from websed.records.batch import Batch
from websed.records.environment import Environment
from websed.records.values import shown, truths
from websed.steps.arguments import parse_expressions
from websed.steps.base import Batches, Position, RecordStep, Step, StepContext


class Check(RecordStep):
    needs_records = False
    sees_every_record = True

    # With no record at all, the parts of the condition that are about totals must still hold.
    _of_totals: tuple[Expression, ...] = ()
    _lets: tuple[Step, ...] = ()  # that give names to those totals

    def parse(self, text: str, limits: Limits) -> None:
        self._condition, *rest = parse_expressions(text, self.line, limits)
        match rest:
            case []:
                self._message = Template([f"@{self.name} {quoted(self._condition.text)} does not hold"])
            case [Constant(value=str(message))]:
                self._message = parse_template(message, self.line, limits)
            case _:
                mend = f'write @{self.name} CONDITION, "what went wrong"'
                raise WrongBlock(f"cannot read {quoted(f'@{self.name} {text}')}", mend, self.line)
        self.reads = (self._condition, *self._message.expressions)

    def placed(self, position: Position) -> Step:
        known = set(position.given.context)  # the names that need no record
        totals: set[str] = set()  # of those, the ones that depend on an aggregate

        def is_known(expression: Expression) -> bool:
            return known.issuperset(expression.inputs(into_aggregates=False))

        def is_total(expression: Expression) -> bool:
            return expression.has_aggregate() or not totals.isdisjoint(expression.names())

        lets = []
        for step in position.since_records_changed():
            reads = step.reads or ()
            if step.gives and all(map(is_known, reads)) and any(map(is_total, reads)):
                lets.append(step)
                known.update(step.gives)
                totals.update(step.gives)
            elif not position.given.context.issuperset(step.gives):
                known.difference_update(step.gives)
        parts = tuple(part for part in _conjuncts(self._condition) if is_known(part) and is_total(part))
        if self._message.expressions and is_known(self._condition):
            parts = (self._condition,)  # a message that names a record must not make the check wait for one
        if not parts:
            return self

        check = self.copy()
        check._of_totals = parts
        check._lets = tuple(lets)
        inputs = {name for step in (self, *lets) for name in step.inputs()}
        check.reads_of_documents = position.given.context & inputs
        return check

    def apply(self, batch: Batch, environment: Environment) -> Batch:
        self._require(self._condition, batch, environment)
        return batch

    def _require(self, condition: Expression, batch: Batch, environment: Environment) -> None:
        # Not as a filter: a check must fail, not pass, when what it compares is absent.
        holds = truths(condition.values(batch, environment), environment.decimal)
        if not all(holds):
            row = list(map(bool, holds)).index(False)
            raise Miss(self._message_for(batch.slice(row, row + 1), environment), line=self.line)

    def _message_for(self, record: Batch, environment: Environment) -> str:
        [values] = self._message.values(record, environment)
        return self._message.filled(printable(shown(value), 200) for value in values)

    def run(self, batches: Batches, context: StepContext) -> Batches:
        has_records = False
        for batch in super().run(batches, context):
            has_records |= batch.size > 0
            yield batch
        if self._of_totals and not has_records:
            self._check_no_records(context)

    def _check_no_records(self, context: StepContext) -> None:
        environment = context.environment
        documents = context.documents()
        if not documents.size:
            documents = Batch(1, {})
        for step in (*self._lets, self):
            documents = documents.plus_constants(step.totals(environment).values())
            if step is not self and isinstance(step, RecordStep):
                documents = step.apply(documents, environment)
        for part in self._of_totals:
            self._require(part, documents, environment)


def _conjuncts(condition: Expression) -> Iterator[Expression]:
    if isinstance(condition, And):
        for operand in condition.operands:
            yield from _conjuncts(operand)
    else:
        yield condition
