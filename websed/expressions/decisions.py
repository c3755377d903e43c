"""Conditions that must not go either way for lack of a value."""

from __future__ import annotations

from collections.abc import Iterator

from websed.errors import quoted
from websed.expressions.arithmetic import Arithmetic
from websed.expressions.base import Evaluation, Expression, Rows
from websed.expressions.logic import And, Not, Or
from websed.expressions.operands import Name
from websed.records.batch import Batch
from websed.records.environment import Environment
from websed.records.values import Column, truths


class Undecided(Exception):
    """A condition compared an absent value. The caller knows how to say why it is absent."""

    def __init__(self, absent: Expression) -> None:
        self.absent = absent


class _Decision(Evaluation):
    def __init__(self, condition: Expression, batch: Batch, environment: Environment) -> None:
        super().__init__(batch, environment)
        self._sums = set(_tested_sums(condition))

    def of(self, node: Expression, rows: Rows) -> Column:
        column = super().of(node, rows)
        if node in self._sums:
            self.undecided.update(row for row, value in zip(rows, column) if value is None)
        return column


def decided(condition: Expression, batch: Batch, environment: Environment) -> Column:
    """Something true or false for each record. A value that is only tested, and not compared, may be absent."""
    evaluation = _Decision(condition, batch, environment)
    column = condition.evaluated(evaluation)
    if evaluation.undecided:
        row = min(evaluation.undecided)
        raise Undecided(absent_part(condition, batch.slice(row, row + 1), environment))
    return truths(column, environment.decimal)


def _tested_sums(condition: Expression) -> Iterator[Expression]:
    """`failed + errors`, as a condition, is a comparison with zero."""
    if isinstance(condition, Arithmetic):
        yield condition
    elif isinstance(condition, And | Or | Not):
        for operand in condition.operands:
            yield from _tested_sums(operand)


def absent_part(expression: Expression, record: Batch, environment: Environment) -> Expression:
    """The field or aggregate for lack of which the expression has no value, or else the expression itself."""
    for node in expression.walk(into_aggregates=False):
        if (isinstance(node, Name) or node.is_aggregate) and node.values(record, environment)[0] is None:
            return node
    return expression


def why_absent(part: Expression) -> str:
    if part.is_aggregate:
        return f"no record has a value for {quoted(part.operands[0].text)}, so {quoted(part.text)} has none"
    if isinstance(part, Name):
        return f"{quoted(part.text)} has no value"
    return f"{quoted(part.text)} has no value: it divides by zero, or a function gave none"
