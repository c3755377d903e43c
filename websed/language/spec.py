"""A parsed block: its stages, and the tree of sections that is its output.

Nothing here changes once it is built, so one block can run many times, and in many threads.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from websed.language.expressions.nodes import Expression, Name
from websed.language.expressions.placeholders import Placeholder
from websed.language.pages import Line
from websed.language.steps.base import GatheringStep, Step
from websed.language.views.base import Selector, View
from websed.matching.pattern import Pattern
from websed.matching.statement import Field, Statement
from websed.records.batch import Schema
from websed.records.documents import RunOptions
from websed.records.labels import COMMIT
from websed.sources.http.request import Fetching
from websed.sources.names import SourceName

Parts = tuple[str | Placeholder, ...]


class Spec(NamedTuple):
    """A whole block."""

    line: int
    sources: tuple[SourceName, ...]
    fetching: Fetching
    runs: RunOptions
    decimal: str
    stages: tuple[Stage, ...]
    hidden: tuple[Name, ...]
    output: tuple[Section, ...]
    has_own_output: bool  # false if it has none, or takes that of a block it uses
    warnings: tuple[str, ...]
    pattern_size: int
    reading: tuple[str, ...]  # the lines that decide what its gathering step is given; none if it has no such step
    sequels: tuple[Spec, ...] = ()  # if it uses a whole page of blocks, it is the first of them, and these follow
    beside: tuple[Step, ...] = ()  # the steps of all the blocks of that page
    inherited: tuple[str, ...] = ()  # the fields that its documents have, though no source's name shows them

    @property
    def path_fields(self) -> tuple[str, ...]:
        """The fields that its documents have before they are read."""
        named = (name for source in self.sources for name in source.fields)
        return tuple(dict.fromkeys([*named, *(["run"] if self.commit_names_run else []), *self.inherited]))

    @property
    def commit_names_run(self) -> bool:
        """Whether it reads tests from a source with `{commit}`, and nothing else names their runs."""
        named = {name for source in self.sources for name in source.fields}
        if COMMIT not in named or "run" in named:
            return False
        return any(stage.reports_gaps for stage in self.stages) and not any(stage.finds_runs for stage in self.stages)

    @property
    def shows_staleness(self) -> bool:
        """Whether a step here, or in a block beside it, shows what @fresh finds. If so, @fresh does not fail it."""
        return any(step.shows_staleness for step in (*self.steps, *self.beside))

    @property
    def steps(self) -> list[Step]:
        return [step for stage in self.stages for step in stage.steps]


class Stage(NamedTuple):
    """The spec for one set of documents: the block's sources, or those that a @follow leads to."""

    follow: Name | None  # the field of the stage before that holds the links
    directives: Directives
    context: tuple[Statement, ...]  # searched in the whole document; precursors come before their fields
    record: tuple[Statement, ...]  # the record statement, then those searched in each record
    derived: tuple[tuple[Statement, ...], ...]  # `.in` statements, a group for each field that is searched
    view_fields: tuple[Field, ...]  # those of the view's fields that have settings
    names: tuple[str, ...]  # as declared
    record_names: frozenset[str]  # those that only a record has
    steps: tuple[Step, ...]

    @property
    def cuts_records(self) -> bool:
        """Whether its documents are cut into records. If not, each document is one."""
        return bool(self.record or self.directives.record_view)

    @property
    def reports_gaps(self) -> bool:
        """Whether a step reports the documents that are unreadable or missing, so that they do not fail the block."""
        return any(step.reports_gaps for step in self.steps)

    @property
    def finds_runs(self) -> bool:
        """Whether a statement or a @let gives the field `run`."""
        return "run" in self.names or any("run" in step.gives for step in self.steps if step.name == "let")

    @property
    def gatherer(self) -> GatheringStep[Any] | None:
        """The first step that makes one object of all its records."""
        return next((step for step in self.steps if isinstance(step, GatheringStep)), None)

    @property
    def has_only_view(self) -> bool:
        """Whether nothing but a view looks at its documents' text."""
        view = self.directives.view
        return bool(view and not self.context and self.directives == Directives(view=view))

    @property
    def statements(self) -> list[Statement]:
        return [*self.context, *self.record, *(statement for group in self.derived for statement in group)]

    @property
    def context_names(self) -> frozenset[str]:
        """The fields that have a value for a whole document."""
        return frozenset(self.names) - self.record_names


class Directives(NamedTuple):
    """The directives that say how a document becomes lines."""

    encoding: str | None = None
    type: str | None = None
    subs: tuple[tuple[Pattern, str], ...] = ()
    requires: tuple[Pattern, ...] = ()
    select: Selector | None = None
    view: View | None = None
    start: Pattern | None = None  # @from
    stop: Pattern | None = None  # @to
    totals: Line | None = None  # the format whose tests are counted
    immutable: Name | None = None  # the inherited field that says which version of a document is meant

    @property
    def total_names(self) -> tuple[str, ...]:
        """The fields that @totals gives."""
        return ("passed", "failed", "errors", "skipped") if self.totals else ()

    @property
    def give_evidence(self) -> bool:
        """Whether they refuse a wrong document by themselves, so that no statement need match."""
        return bool(self.requires or self.record_view or self.totals)

    @property
    def record_view(self) -> View | None:
        """The view, if it gives the records."""
        if self.view and self.view.gives_records:
            return self.view
        return None

    @property
    def document_fields(self) -> frozenset[str]:
        """The built-in fields that are the same for all of a document's records."""
        if self.view and self.view.shadows_built_ins:
            return frozenset()
        return frozenset({"_path", "_url", "_time"})


class Selection(NamedTuple):
    """`where CONDITION first N`: the records that one listing shows."""

    where: Expression | None = None
    first: int | None = None

    def expressions(self) -> list[Expression]:
        return [self.where] if self.where else []


class Section:
    """One piece of a block's output."""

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


class Text(Section):
    """Lines of text, with their placeholders."""

    def __init__(self, line: int, parts: Parts) -> None:
        super().__init__(line)
        self.parts = parts

    def once(self) -> Sequence[Expression]:
        return expressions_in(self.parts)

    def resolved(self, schema: Schema) -> Section:
        return Text(self.line, _resolved(self.parts, schema))


class If(Section):
    """`@if`, with its two branches."""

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
    """`@each`: a body that is repeated for each record. It holds only `Text` and `If`."""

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


class TableSection(Section):
    """`@table`."""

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
        return TableSection(self.line, columns, self.selection)


class Draw(Section):
    """`@draw`: the records as the block's gathering step draws them."""

    is_listing = True


class Fields(Section):
    """The empty output: `name=value` for each field."""

    is_listing = True
    lists_every_field = True


def expressions_in(parts: Parts | None) -> list[Expression]:
    """The expressions of a text's placeholders."""
    return [part.expression for part in parts or () if isinstance(part, Placeholder)]


def _resolved(parts: Parts, schema: Schema) -> Parts:
    return tuple(
        part if isinstance(part, str) else part._replace(expression=part.expression.resolved(schema)) for part in parts
    )


def resolved(sections: Sections, schema: Schema) -> Sections:
    """The sections for records with these fields."""
    return tuple(section.resolved(schema) for section in sections)


def walk(sections: Sections, keys: frozenset[str] = frozenset()) -> Iterator[tuple[Section, frozenset[str]]]:
    """Each section that is not part of a record's text, with the keys of the groups that it stands in."""
    for section in sections:
        yield section, keys
        if isinstance(section, EachGroup):
            yield from walk(section.body, keys.union(key.text for key in section.keys))
        yield from walk(section.inner(), keys)


def lists_every_field(sections: Sections) -> bool:
    return any(section.lists_every_field for section, _ in walk(sections))
