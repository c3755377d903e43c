"""`not`, `and`, `or` and `a if c else b`. A branch is worked out only for the records that take it."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from itertools import compress

from websed.expressions.base import Evaluation, Expression, Rows
from websed.records.values import Column, Value


class Not(Expression):
    is_condition = True

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        return _negated(evaluation.truths(evaluation.of(self.operands[0], rows)))


class And(Expression):
    is_condition = True

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        left = evaluation.of(self.operands[0], rows)
        holds = evaluation.truths(left)
        right = evaluation.of(self.operands[1], list(compress(rows, holds)))
        return chosen(holds, where_true=right, where_false=compress(left, _negated(holds)))


class Or(Expression):
    is_condition = True

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        left = evaluation.of(self.operands[0], rows)
        holds = evaluation.truths(left)
        right = evaluation.of(self.operands[1], list(compress(rows, _negated(holds))))
        return chosen(holds, where_true=compress(left, holds), where_false=right)


class Conditional(Expression):
    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        condition, if_true, if_false = self.operands
        holds = evaluation.truths(evaluation.of(condition, rows))
        if not any(holds):
            return evaluation.of(if_false, rows)
        if all(holds):
            return evaluation.of(if_true, rows)
        where_true = evaluation.of(if_true, list(compress(rows, holds)))
        where_false = evaluation.of(if_false, list(compress(rows, _negated(holds))))
        return chosen(holds, where_true, where_false)


def _negated(truths: list[bool]) -> list[bool]:
    return list(map(operator.not_, truths))


def chosen(holds: list[bool], where_true: Iterable[Value], where_false: Iterable[Value]) -> Column:
    """One column of two: each row takes the next value of its own branch."""
    branches = {True: iter(where_true), False: iter(where_false)}
    return list(map(next, map(branches.__getitem__, holds)))
