"""The sections of a block's output."""

from __future__ import annotations

from collections.abc import Sequence

from websed.expressions.base import Expression
from websed.expressions.placeholders import Placeholder as Placeholder
from websed.records.schema import Schema

Parts = tuple[str | Placeholder, ...]


def expressions_in(parts: Parts | None) -> list[Expression]:
    return [part.expression for part in parts or () if isinstance(part, Placeholder)]


def _resolved(parts: Parts, schema: Schema) -> Parts:
    return tuple(
        part if isinstance(part, str) else part._replace(expression=part.expression.resolved(schema)) for part in parts
    )


class Section:
    lists_every_field = False

    def __init__(self, line: int) -> None:
        self.line = line

    def repeated(self) -> Sequence[Expression]:
        """Its expressions that are worked out for each record."""
        return ()

    def once(self) -> Sequence[Expression]:
        """Its expressions that are worked out for the block as a whole."""
        return ()

    def resolved(self, schema: Schema) -> Section:
        """The section for records with these fields. Raises WrongBlock if it cannot work on them."""
        return self


class Once(Section):
    """Text outside any @each."""

    def __init__(self, line: int, parts: Parts) -> None:
        super().__init__(line)
        self.parts = parts

    def once(self) -> Sequence[Expression]:
        return expressions_in(self.parts)

    def resolved(self, schema: Schema) -> Section:
        return Once(self.line, _resolved(self.parts, schema))


class Each(Section):
    def __init__(
        self,
        line: int,
        parts: Parts,
        where: Expression | None = None,
        first: int | None = None,
        otherwise: Parts | None = None,
    ) -> None:
        super().__init__(line)
        self.parts = parts
        self.where = where
        self.first = first
        self.otherwise = otherwise  # the text below @else

    def repeated(self) -> Sequence[Expression]:
        conditions = [self.where] if self.where else []
        return conditions + expressions_in(self.parts)

    def once(self) -> Sequence[Expression]:
        return expressions_in(self.otherwise)

    def resolved(self, schema: Schema) -> Section:
        schema.require_records("@each", self.line)
        otherwise = self.otherwise and _resolved(self.otherwise, schema)
        return Each(self.line, _resolved(self.parts, schema), self.where, self.first, otherwise)


class Table(Section):
    def __init__(self, line: int, columns: Sequence[Expression]) -> None:
        super().__init__(line)
        self.columns = columns
        self.lists_every_field = not columns

    def repeated(self) -> Sequence[Expression]:
        return self.columns


class Fields(Section):
    """The empty output: `name=value` for each field."""

    lists_every_field = True
