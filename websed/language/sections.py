"""The sections of a block's output, which form a tree."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from websed.expressions.base import Expression
from websed.expressions.placeholders import Placeholder as Placeholder
from websed.records.schema import Schema
from websed.tuples import NamedTuple

Parts = tuple[str | Placeholder, ...]


def expressions_in(parts: Parts | None) -> list[Expression]:
    return [part.expression for part in parts or () if isinstance(part, Placeholder)]


def _resolved(parts: Parts, schema: Schema) -> Parts:
    return tuple(
        part if isinstance(part, str) else part._replace(expression=part.expression.resolved(schema)) for part in parts
    )


class Selection(NamedTuple):
    """`where CONDITION first N`: the records that one listing shows."""

    where: Expression | None = None
    first: int | None = None

    def expressions(self) -> list[Expression]:
        return [self.where] if self.where else []


class Section:
    is_listing = False
    lists_every_field = False

    def __init__(self, line: int) -> None:
        self.line = line

    def repeated(self) -> Sequence[Expression]:
        """Its expressions that are worked out for each record."""
        return ()

    def once(self) -> Sequence[Expression]:
        """Its expressions that are worked out once for the records around it: the block's, or a group's."""
        return ()

    def inner(self) -> Sections:
        """The sections in it that stand once, for those same records."""
        return ()

    def resolved(self, schema: Schema) -> Section:
        """The section for records with these fields. Raises WrongBlock if it cannot work on them."""
        return self


Sections = tuple[Section, ...]


def resolved(sections: Sections, schema: Schema) -> Sections:
    return tuple(section.resolved(schema) for section in sections)


def walk(sections: Sections, keys: frozenset[str] = frozenset()) -> Iterator[tuple[Section, frozenset[str]]]:
    """Each section that is not part of a record's text, with the keys of the groups that it stands in."""
    for section in sections:
        yield section, keys
        if isinstance(section, EachGroup):
            yield from walk(section.body, keys.union(key.text for key in section.keys))
        yield from walk(section.inner(), keys)


class Text(Section):
    def __init__(self, line: int, parts: Parts) -> None:
        super().__init__(line)
        self.parts = parts

    def once(self) -> Sequence[Expression]:
        return expressions_in(self.parts)

    def resolved(self, schema: Schema) -> Section:
        return Text(self.line, _resolved(self.parts, schema))


class If(Section):
    def __init__(self, line: int, condition: Expression, then: Sections, otherwise: Sections, is_filter: bool) -> None:
        super().__init__(line)
        self.condition = condition
        self.then = then
        self.otherwise = otherwise
        self.is_filter = is_filter  # true inside @each. Elsewhere, comparing an absent value is a miss

    def once(self) -> Sequence[Expression]:
        return (self.condition,)

    def inner(self) -> Sections:
        return self.then + self.otherwise

    def resolved(self, schema: Schema) -> Section:
        then, otherwise = resolved(self.then, schema), resolved(self.otherwise, schema)
        return If(self.line, self.condition.resolved(schema), then, otherwise, self.is_filter)


class Each(Section):
    """Its body has only `Text` and `If`."""

    is_listing = True

    def __init__(self, line: int, body: Sections, selection: Selection, otherwise: Sections | None) -> None:
        super().__init__(line)
        self.body = body
        self.selection = selection
        self.otherwise = otherwise  # what stands below @else

    def repeated(self) -> Sequence[Expression]:
        in_body = [expression for section, _ in walk(self.body) for expression in section.once()]
        return self.selection.expressions() + in_body

    def inner(self) -> Sections:
        return self.otherwise or ()

    def resolved(self, schema: Schema) -> Each:
        schema.require_records("@each", self.line)
        otherwise = self.otherwise and resolved(self.otherwise, schema)
        return Each(self.line, resolved(self.body, schema), self.selection, otherwise)


class EachGroup(Each):
    """`@each by a, b`. Its body is a whole output, over the records of one group."""

    def __init__(self, each: Each, keys: Sequence[Expression]) -> None:
        super().__init__(each.line, each.body, each.selection, each.otherwise)
        self.keys = keys

    def repeated(self) -> Sequence[Expression]:
        return [*self.selection.expressions(), *self.keys]

    def resolved(self, schema: Schema) -> Each:
        return EachGroup(super().resolved(schema), self.keys)


class Table(Section):
    is_listing = True

    def __init__(self, line: int, columns: dict[str, Expression], selection: Selection) -> None:
        super().__init__(line)
        self.columns = columns  # by heading
        self.selection = selection
        self.lists_every_field = not columns

    def repeated(self) -> Sequence[Expression]:
        return [*self.selection.expressions(), *self.columns.values()]

    def resolved(self, schema: Schema) -> Section:
        columns = {heading: column.resolved(schema) for heading, column in self.columns.items()}
        return Table(self.line, columns, self.selection)


class Fields(Section):
    """The empty output: `name=value` for each field."""

    is_listing = True
    lists_every_field = True


def lists_every_field(sections: Sections) -> bool:
    return any(section.lists_every_field for section, _ in walk(sections))
