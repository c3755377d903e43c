"""Constants, names and lists."""

from __future__ import annotations

from collections.abc import Sequence

from websed.errors import Miss, quoted
from websed.expressions.base import Evaluation, Expression, Rows
from websed.records.schema import Schema
from websed.records.values import Column, Value


class Constant(Expression):
    def __init__(self, text: str, line: int, value: Value) -> None:
        super().__init__(text, line)
        self.value = value

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        return [self.value] * len(rows)

    def numbers(self, evaluation: Evaluation, rows: Rows) -> Column:
        return evaluation.environment.numbers([self.value], self.text) * len(rows)


class Name(Expression):
    """A field. `text` is its name."""

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        return evaluation.field(self.text, rows)

    def own_names(self) -> Sequence[str]:
        return (self.text,)


class NameOrExpression(Expression):
    """A placeholder such as `%(build-id)s`: the field of that name if there is one, and else its one operand."""

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        if evaluation.batch.find(self.text) is not None:
            return evaluation.field(self.text, rows)
        return evaluation.of(self.operands[0], rows)

    def resolved(self, schema: Schema) -> Expression:
        if schema.has(self.text):
            return Name(self.text, self.line)
        expression = self.operands[0]
        names = expression.names()
        has_known_fields = bool(names) and all(map(schema.has, names))
        if schema.is_open and not has_known_fields:
            return self  # only the data can tell
        return expression

    def own_names(self) -> Sequence[str]:
        return (self.text,)

    def unknown_names(self, known: set[str]) -> list[str]:
        if self.text in known:
            return []
        return self.operands[0].unknown_names(known)


class ListOf(Expression):
    """As in `("a", "b")`."""

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        columns = [evaluation.of(item, rows) for item in self.operands]
        if not columns:
            return [[]] * len(rows)
        # Lists of lists could double in size with each @let.
        if any(list in set(map(type, column)) for column in columns):
            raise Miss(f"{quoted(self.text)} would hold another list", "make that a text with join()")
        return list(map(list, zip(*columns)))
