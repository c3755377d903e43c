"""A parsed block. Nothing here changes once it is built, so one block can run many times, and in many threads."""

from __future__ import annotations

from websed.expressions.operands import Name
from websed.http.request import Fetching
from websed.language.lines import Line
from websed.language.sections import Section
from websed.language.source import SourceName
from websed.match.statement import Field, Statement
from websed.patterns.pattern import Pattern
from websed.runs.options import RunOptions
from websed.steps.base import Step
from websed.tuples import NamedTuple
from websed.views.base import Selector, View


class Directives(NamedTuple):
    """Those that say how a document becomes lines."""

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
        """If not, each document is one record."""
        return bool(self.record or self.directives.record_view)

    @property
    def finds_gaps(self) -> bool:
        """Whether what is unreadable or missing becomes a broken record."""
        return any(step.finds_gaps for step in self.steps)

    @property
    def only_views_tests(self) -> bool:
        """Whether nothing but @view tests looks at its documents' text."""
        view = self.directives.view
        return bool(view and view.gives_tests and not self.context and self.directives == Directives(view=view))

    @property
    def statements(self) -> list[Statement]:
        return [*self.context, *self.record, *(statement for group in self.derived for statement in group)]

    @property
    def context_names(self) -> frozenset[str]:
        return frozenset(self.names) - self.record_names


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
    reading: tuple[str, ...]  # the lines that decide what its @runs or @history is given, and then that line
    sequels: tuple[Spec, ...] = ()  # if it uses a whole page of blocks, it is the first of them, and these follow
    is_beside_verdict: bool = False  # whether what stands next to its output says if the run is stale
    kept_fields: tuple[str, ...] = ()  # the path fields of the documents in the histories among its sources

    @property
    def path_fields(self) -> tuple[str, ...]:
        named = (name for source in self.sources for name in source.fields)
        return tuple(dict.fromkeys([*named, *self.kept_fields]))

    @property
    def shows_staleness(self) -> bool:
        """If so, @fresh does not fail it."""
        has_step = any(step.shows_staleness for stage in self.stages for step in stage.steps)
        return has_step or self.is_beside_verdict or any(sequel.shows_staleness for sequel in self.sequels)
