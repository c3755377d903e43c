"""The steps that test the records and pass them on unchanged: @check, @gate and @pair."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from operator import not_

from websed.errors import FailedGate, Miss, WrongBlock, printable, quoted
from websed.language.expressions.nodes import Constant, Expression
from websed.language.expressions.operators import And, Undecided, decided, why_absent
from websed.language.expressions.placeholders import Template, parse_template
from websed.language.steps.base import (
    Batches,
    Position,
    RecordStep,
    Step,
    StepContext,
    fields,
    parse_expressions,
    parse_roles,
)
from websed.limits import Limits
from websed.records.batch import Batch
from websed.records.documents import DocumentFacts
from websed.records.environment import Environment
from websed.records.values import shown, truths

_MOST_MESSAGES = 10


class Check(RecordStep):
    """`@check EXPR, "message"`: fails the block unless the condition holds for each record."""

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
        """Finds the parts of the condition that are about totals, which must hold even with no record."""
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
        documents = context.as_records(self.reads_of_documents)
        if not documents.size:
            documents = Batch(1, {})
        for step in (*self._lets, self):
            documents = documents.plus_constants(step.totals(environment).values())
            if step is not self and isinstance(step, RecordStep):
                documents = step.apply(documents, environment)
        for part in self._of_totals:
            self._require(part, documents, environment)


def _conjuncts(condition: Expression) -> Iterator[Expression]:
    """The parts of a condition that `and` joins."""
    if isinstance(condition, And):
        for operand in condition.operands:
            yield from _conjuncts(operand)
    else:
        yield condition


class Gate(Check):
    """`@gate EXPR, "message"`: a check whose failure is bad news. The output is still written."""

    # Only the copy that is made for one run has these.
    _messages: list[str]  # of the first records that failed
    _failures: int
    _documents: Sequence[DocumentFacts]

    def run(self, batches: Batches, context: StepContext) -> Batches:
        gate = self.copy()
        gate._messages = []
        gate._failures = 0
        gate._documents = context.documents
        yield from Check.run(gate, batches, context)
        gate._report(context.on_failed_gate)

    def _require(self, condition: Expression, batch: Batch, environment: Environment) -> None:
        try:
            holds = decided(condition, batch, environment)
        except Undecided as undecided:
            cause = f"@gate cannot be decided: {why_absent(undecided.absent)}"
            raise Miss(cause, "--explain shows what matched where; `or` gives a fallback", self.line) from None
        failing = list(compress(range(batch.size), map(not_, holds)))
        shown = failing[: _MOST_MESSAGES - len(self._messages)]
        self._messages += [self._message_for(batch.slice(row, row + 1), environment) for row in shown]
        self._failures += len(failing)
        for row in failing:
            # A failure that is about no record is laid to the last document.
            documents = [self._documents[number] for number in batch.origins[row]] or self._documents[-1:]
            for document in documents:
                if len(document.failed_gates) < _MOST_MESSAGES:
                    document.failed_gates.append(self._message_for(batch.slice(row, row + 1), environment))

    def _report(self, on_failed_gate: Callable[[FailedGate], object]) -> None:
        messages = list(dict.fromkeys(self._messages))
        more = self._failures - len(self._messages)
        if more and len(messages) > 1:  # one message for all says nothing of single records
            messages.append(f"and {more:,} more")
        for message in messages:
            on_failed_gate(FailedGate(message, line=self.line))


class Pair(RecordStep):
    """`@pair failed, errors`: refuses to show the first count as 0 while the second, which is not shown, is more."""

    needs_records = False
    sees_every_record = True
    _first_stands_alone = False

    def parse(self, text: str, limits: Limits) -> None:
        self._first, self._second = parse_roles(text, "@pair", self.line, ("failed", "errors"))
        self.reads = fields((self._first, self._second), self.line)

    def placed(self, position: Position) -> Step:
        pair = self.copy()
        pair._first_stands_alone = position.is_used_later(self._first) and not position.is_used_later(self._second)
        return pair

    def apply(self, batch: Batch, environment: Environment) -> Batch:
        if not self._first_stands_alone:
            return batch
        first, second = (truths(batch.column(name), environment.decimal) for name in (self._first, self._second))
        for shown_count, hidden_count in zip(first, second):
            if hidden_count and not shown_count:
                hidden = f"{quoted(self._second)} is {shown(hidden_count)} and is not shown"
                cause = f"{quoted(self._first)} is 0, but {hidden}"
                raise Miss(cause, f"show {self._second} too, or use {self._first} + {self._second}", self.line)
        return batch
