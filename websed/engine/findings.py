"""What a running block holds beside its stream of records: its findings, what it gathered, and the records it keeps."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from websed.engine.reader import DocumentSummary, only_tags
from websed.errors import FailedGate, Miss, WebSedError, WrongBlock, listing, quoted, suggestion
from websed.language.planner import Plan
from websed.limits import Limits
from websed.output.filling import listed_names
from websed.records.batch import BUILT_IN_FIELDS, UNLISTED, Batch, check_held, merged
from websed.records.copies import StoredCopy, not_of
from websed.records.documents import DocumentFacts
from websed.records.values import Value
from websed.sources.base import Source

_DIFFERS = object()  # stands for the value of a context field on which documents disagree
_MOST_WARNINGS = 20


class BlockFindings:
    """What a block has learnt from its documents: warnings, failed gates, context, and the names that the data gave."""

    def __init__(self, plan: Plan) -> None:
        # Dictionaries, to keep each once and in order.
        self.warnings = dict.fromkeys(plan.spec.warnings)
        self.notices: dict[str, None] = {}
        self.copies: list[StoredCopy] = []
        self.past_runs: set[str] = set()  # that are only history to what the block has gathered
        self.gates: list[FailedGate] = []  # those that failed
        self.spec = plan.spec
        self._plan = plan
        self._context: dict[str, Value] = {}
        self._unmatched: set[str] = set()
        self._all_tags: set[str] = set()
        self._columns: dict[str, None] = {}  # those that the data has brought
        self._stage = 0
        self._stages_with_columns: set[int] = set()

    def note(self, summary: DocumentSummary) -> None:
        """Takes in a document that has been read."""
        for name in self._plan.context & summary.values.keys():
            value = summary.values[name]
            if self._context.setdefault(name, value) != value:
                self._context[name] = _DIFFERS
        self._unmatched |= summary.unmatched
        self._all_tags |= summary.all_tags
        if len(self.warnings) < _MOST_WARNINGS:
            self.warnings |= dict.fromkeys(summary.document_warnings)
        self.notices |= dict.fromkeys(summary.notices)
        self.gates += summary.failed_gates

    def take_over(self, other: BlockFindings) -> None:
        """Adds what another block learnt while it read the same documents in the same way."""
        self.warnings |= other.warnings
        self.notices |= other.notices
        self.copies += other.copies
        self.past_runs |= other.past_runs
        self.gates += other.gates
        self._columns |= other._columns
        self._stage = other._stage
        self._stages_with_columns |= other._stages_with_columns

    @property
    def copies_to_tell(self) -> list[StoredCopy]:
        """A run that is long over does not change, so a copy of it hides nothing."""
        return not_of(self.past_runs, self.copies)

    @property
    def wants_context(self) -> bool:
        return bool(self._plan.context)

    def next_stage(self) -> None:
        """Moves on past a @follow, after which the built-in fields are those of other documents."""
        self._stage += 1
        for name in BUILT_IN_FIELDS:
            self._context.pop(name, None)

    def with_context(self, batch: Batch) -> Batch:
        """The records, with each context field on which the documents agree."""
        agreed = {UNLISTED + name: value for name, value in self._context.items() if value is not _DIFFERS}
        return batch.plus_constants(agreed)

    def context(self, line: int, names: Iterable[str]) -> dict[str, Value]:
        """The one value of each of these fields. Raises Miss if the documents differ."""
        values = {name: self._context.get(name) for name in names}
        for name, value in values.items():
            if value is _DIFFERS:
                mend = f"use it between @each and @end, or write first({name}) or last({name})"
                raise Miss(f"{quoted(name)} differs from one document to another", mend, line)
        return values

    def note_names(self, batch: Batch) -> Batch:
        """Notes the fields that the data has brought, and passes the batch on."""
        self._columns |= dict.fromkeys(batch.columns)
        if batch.listed():
            self._stages_with_columns.add(self._stage)
        return batch

    def _unknown_names(self) -> Iterator[tuple[str, int]]:
        """The names that this stage uses and no record has had so far, each with its line."""
        seen = {column.removeprefix(UNLISTED) for column in self._columns}
        for expression, known, stage in self._plan.unverified:
            if stage == self._stage:
                for name in expression.unknown_names(seen | known):
                    yield name, expression.line

    def lacks_names(self) -> bool:
        return any(self._unknown_names())

    def verify_names(self) -> None:
        """Refuses a name of this stage that no record had."""
        listed = [name for name in self._columns if not name.startswith(UNLISTED)]
        if not listed or self._has_blank_view():  # with no record at all, nothing shows that a name is wrong
            return
        for name, line in self._unknown_names():
            nearest, every = suggestion(name, listed, "fields"), listing(listed, "fields")
            mend = every if nearest == every else f"{nearest} ({every})"
            raise WrongBlock(f"no field {quoted(name)}", mend, line)

    def _has_blank_view(self) -> bool:
        """Whether a view that takes its names from the data has given none."""
        views = [stage.directives.record_view for stage in self.spec.stages[: self._stage + 1]]
        numbers = {number for number, view in enumerate(views) if view and view.fields is None}
        return not numbers <= self._stages_with_columns

    def why_absent(self, name: str) -> str:
        """Says why a field has no value."""
        for stage in self._plan.spec.stages:
            for step in reversed(stage.steps):
                if name not in step.gives:
                    continue
                cause = f"{quoted(name)} has no value"
                for field in step.inputs():
                    if field != name and field in stage.names and self._context.get(field) is None:
                        return f"{cause}: {self._why_unmatched(field)}"
                return cause
        return self._why_unmatched(name)

    def _why_unmatched(self, name: str) -> str:
        statements = (statement for stage in self._plan.spec.stages for statement in stage.statements)
        statement = next((statement for statement in statements if name in statement.names), None)
        if statement is None:
            return f"{quoted(name)} matched nothing"
        for field in (name, statement.inside):
            if field in self._all_tags:
                return only_tags(field)
        for precursor in statement.precursors:
            if precursor in self._unmatched:
                return f"{quoted(name)} was never searched for: its precursor {quoted(precursor)} never matched"
        if statement.inside in self._unmatched:
            return f"{quoted(name)} was never searched for: {quoted(statement.inside)}, which it is in, matched nothing"
        if statement.inside:
            return f"{quoted(name)} matched nothing in {statement.inside}"
        return f"{quoted(name)} matched nothing"


class Gathered(NamedTuple):
    """What a gathering step has made, and what its block learnt on the way. Other blocks of the page go on from it."""

    value: Any
    documents: list[DocumentFacts]
    sources: list[Source]
    findings: BlockFindings
    several: bool  # whether the block's sources turned out to be

    def each(self) -> Generator[Iterator[Batch], None, None]:
        """No records, for the steps that go on from it: every document is finished."""
        yield from ()


class KeptRecords:
    """Keeps a block's records, for a caller who wants them beside the output.

    Keeping them never fails the block. Only `whole` raises over a bad value that the output did without.
    """

    def __init__(self, plan: Plan, limits: Limits) -> None:
        self._plan = plan
        self._limits = limits
        self._batches: list[Batch] = []
        self._size = 0
        self._failure: WebSedError | None = None

    def keeping(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Passes the batches on, and keeps each."""
        for batch in batches:
            self._keep(batch)
            yield batch

    def _keep(self, batch: Batch) -> None:
        if self._failure:
            return
        self._size += batch.size
        try:
            check_held(self._size, self._limits, len(batch.columns))
        except WebSedError as error:
            self._failure = error
        else:
            self._batches.append(batch)

    def read_rest(self, keeping: Iterator[Batch]) -> None:
        """Reads the records that the output did not need."""
        try:
            while not self._failure and next(keeping, None):
                pass
        except WebSedError as error:
            self._failure = error

    def so_far(self) -> tuple[Sequence[str], Batch]:
        """The fields to list, and the records."""
        records = merged(self._batches, self._limits)
        names, _ = listed_names(self._plan, iter([records.slice(0, 0)]), self._limits)
        return names, records

    def whole(self) -> tuple[Sequence[str], Batch]:
        """As `so_far`, but raises where writing the records would have failed."""
        names, records = self.so_far()
        records.raise_failure()
        if self._failure:
            raise self._failure
        return names, records
