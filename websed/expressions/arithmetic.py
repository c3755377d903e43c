"""`+ - * / // %`, and signs. Arithmetic on an absent value, and division by zero, are absent."""

from __future__ import annotations

import operator

from websed.errors import quoted
from websed.expressions.base import Evaluation, Expression, Rows
from websed.records.values import Column, Number

OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
}
_MOST_DIGITS = 150  # the product of two such numbers still fits a float


class Arithmetic(Expression):
    def __init__(self, text: str, line: int, symbol: str, left: Expression, right: Expression) -> None:
        super().__init__(text, line, left, right)
        self._apply = OPERATORS[symbol]
        self._divides = symbol in ("/", "//", "%")

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        left, right = (operand.numbers(evaluation, rows) for operand in self.operands)
        try:
            results = present = list(map(self._apply, left, right))
        except (TypeError, ZeroDivisionError):  # rare, so only then is each pair looked at
            results = list(map(self._or_absent, left, right))
            present = list(filter(None, results))

        limits = evaluation.environment.limits
        largest = max(max(present), -min(present)) if present else 0
        if not largest < 10 ** min(limits.number_digits, _MOST_DIGITS):
            raise limits.passed("number_digits", f"{quoted(self.text)} gives too large a number")
        return results

    def _or_absent(self, left: Number | None, right: Number | None) -> Number | None:
        if left is None or right is None or (self._divides and not right):
            return None
        result: Number = self._apply(left, right)
        return result


class Positive(Expression):
    """`+x`, which makes a number of a text."""

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        return self.operands[0].numbers(evaluation, rows)


class Negative(Expression):
    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        # Absent stays absent, and 0.0 does not become -0.0.
        return [value and -value for value in self.operands[0].numbers(evaluation, rows)]
