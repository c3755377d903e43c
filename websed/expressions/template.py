"""Quoted text with placeholders, as a step takes it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from websed.expressions.operands import NameOrExpression
from websed.expressions.placeholders import Placeholder, parts_of
from websed.limits import Limits
from websed.records.batch import Batch
from websed.records.environment import Environment
from websed.records.values import Column, Value


class Template:
    def __init__(self, parts: Sequence[str | Placeholder]) -> None:
        self.parts = parts
        self._placeholders = [part for part in parts if isinstance(part, Placeholder)]
        self.expressions = tuple(placeholder.expression for placeholder in self._placeholders)

    def values(self, batch: Batch, environment: Environment) -> list[tuple[Value, ...]]:
        """For each record, the formatted value of each placeholder. An absent value stays absent."""
        columns = [_formatted(placeholder, batch, environment) for placeholder in self._placeholders]
        if not columns:
            return [()] * batch.size
        return list(zip(*columns))

    def filled(self, texts: Iterable[str]) -> str:
        """With one text in the place of each placeholder."""
        remaining = iter(texts)
        return "".join(part if isinstance(part, str) else next(remaining) for part in self.parts)


def _formatted(placeholder: Placeholder, batch: Batch, environment: Environment) -> Column:
    values = placeholder.expression.values(batch, environment)
    formatted = placeholder.formatted(values, environment)
    return [None if value is None else text for value, text in zip(values, formatted)]


class _DataNameOrExpression(NameOrExpression):
    """Only the data can bring a field such as `build-id`, so the planner checks just the expression's names."""

    def own_names(self) -> Sequence[str]:
        return ()

    def own_inputs(self) -> Sequence[str]:
        return (self.text,)


def parse_template(text: str, line: int, limits: Limits) -> Template:
    parts = []
    for part in filter(None, parts_of(text, line, limits)):
        if isinstance(part, Placeholder) and isinstance(either := part.expression, NameOrExpression):
            part = part._replace(expression=_DataNameOrExpression(either.text, line, *either.operands))
        parts.append(part)
    return Template(parts)
