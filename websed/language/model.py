"""A parsed block. Nothing here changes once it is built, so one block can run many times, and in many threads."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from websed.http.request import Fetching
from websed.match.statement import Field, Statement
from websed.patterns.pattern import Pattern
from websed.views.base import Selector, View

BUILT_IN_FIELDS = ("_path", "_url", "_line")
AGGREGATES = ("count", "sum", "min", "max", "mean", "first", "last", "all", "spark")


class Line(NamedTuple):
    number: int
    text: str


class Node(NamedTuple):
    """An expression. `text` is how it was written, and `value` a constant, a name or a function's name."""

    op: str
    text: str
    value: Any = None
    args: tuple[Node, ...] = ()

    @property
    def is_aggregate(self) -> bool:
        return self.op == "call" and self.value in AGGREGATES

    def walk(self, into_aggregates: bool = True) -> Iterator[Node]:
        yield self
        if into_aggregates or not self.is_aggregate:
            for arg in self.args:
                yield from arg.walk(into_aggregates)

    def names(self, into_aggregates: bool = True) -> list[str]:
        return [node.value for node in self.walk(into_aggregates) if node.op in ("name", "name or")]

    def inputs(self, into_aggregates: bool = True) -> list[str]:
        """Its names, and the field that `url()` reads without naming it."""
        has_url = any(node.op == "call" and node.value == "url" for node in self.walk(into_aggregates))
        return self.names(into_aggregates) + ["_url"] * has_url

    def aggregates(self) -> list[Node]:
        return [node for node in self.walk() if node.is_aggregate]


class Source(NamedTuple):
    kind: str  # "url", "stdin", "page" (of the wiki, or after a prefix) or "argument" (of the command)
    name: str  # never holds credentials
    line: int | None = None
    raw: bool = False
    credentials: tuple[str, str] | None = None

    def __repr__(self) -> str:
        return f"Source({self.kind!r}, {self.name!r})"


class Reading(NamedTuple):
    """The directives that say how a document becomes lines."""

    encoding: str | None = None
    type: str | None = None
    subs: tuple[tuple[Pattern, str], ...] = ()
    requires: tuple[Pattern, ...] = ()
    select: Selector | None = None
    view: View | None = None
    start: Pattern | None = None
    stop: Pattern | None = None

    @property
    def gives_records(self) -> bool:
        return self.view is not None and self.view.gives_records

    @property
    def document_fields(self) -> set[str]:
        """The built-in fields that are the same for all of a document's records. JSON may have keys of these names."""
        return set() if self.view and self.view.shadows_built_ins else {"_path", "_url"}


class Step(NamedTuple):
    kind: str
    line: int
    keys: tuple[str, ...] = ()  # fields that it reads by name
    expressions: tuple[Node, ...] = ()
    targets: tuple[str, ...] = ()  # the field that each expression gives
    number: int = 0
    message: str = ""

    def names(self) -> list[str]:
        return [*self.keys, *(name for node in self.expressions for name in node.inputs())]


class Stage(NamedTuple):
    """The spec for one set of documents: the block's sources, or those that a @follow leads to."""

    follow: Step | None
    reading: Reading
    context: tuple[Statement, ...]  # searched in the whole document; precursors come before their fields
    record: tuple[Statement, ...]  # the record statement, then those searched in each record
    derived: tuple[tuple[Statement, ...], ...]  # `.in` statements, a group for each field that is searched
    cells: tuple[Field, ...]  # settings on the fields of a view
    names: tuple[str, ...]  # as declared
    record_names: frozenset[str]  # those that only a record has
    steps: tuple[Step, ...]

    @property
    def cuts_records(self) -> bool:
        return bool(self.record) or self.reading.gives_records

    @property
    def statements(self) -> list[Statement]:
        return [*self.context, *self.record, *(statement for group in self.derived for statement in group)]


class Placeholder(NamedTuple):
    expression: Node
    format: str  # as for Python's % operator
    line: int


Parts = tuple[str | Placeholder, ...]


class Section(NamedTuple):
    kind: str  # "once", "each", "table", or "fields" for an empty output
    line: int
    parts: Parts = ()
    where: Node | None = None
    first: int | None = None
    otherwise: Parts | None = None
    columns: tuple[str, ...] = ()


class Spec(NamedTuple):
    """A whole block."""

    line: int
    sources: tuple[Source, ...]
    fetching: Fetching
    decimal: str
    stages: tuple[Stage, ...]
    hidden: tuple[tuple[str, int], ...]  # names and lines of @hide
    output: tuple[Section, ...]
    output_is_borrowed: bool
    warnings: tuple[str, ...]
    pattern_size: int


def placeholders(parts: Parts | None) -> list[Placeholder]:
    return [part for part in parts or () if isinstance(part, Placeholder)]
