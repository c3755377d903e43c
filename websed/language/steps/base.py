"""The base classes of steps, what a step is given, and helpers to parse its line.

Each default is the safe one: a step that says little of itself is slow, and never wrong.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from itertools import takewhile
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

from websed.errors import FailedGate, WebSedError, WrongBlock, quoted
from websed.language.expressions.aggregates import Aggregation
from websed.language.expressions.nodes import Expression, Name
from websed.limits import Budget, Limits
from websed.matching.chunks import Chunk
from websed.records.batch import Batch, Schema, Spool, failure_column, spooled, until_bad_record
from websed.records.copies import StoredCopy
from websed.records.documents import DocumentFacts, OtherRuns, RunOptions
from websed.records.environment import Environment

Batches = Iterator[Batch]
Made = TypeVar("Made")
# Among the names that are used, this stands for all that the data brings.
DATA_FIELDS = "*"


class Step:
    """One line of a block. It keeps no state while it runs, since threads and processes share it."""

    # Every expression that it works out and every field that it reads. None stands for all the fields there are.
    reads: tuple[Expression, ...] | None = None
    # The fields that it adds or replaces.
    gives: tuple[str, ...] = ()
    # The fields that it reads of whole documents.
    reads_of_documents: frozenset[str] = frozenset()

    # If true, it says itself that the newest run is too old, and @fresh does not fail the block.
    shows_staleness = False
    # Its line of the block, as it was written.
    text = ""
    # Whether it stands in a page that is used whole, in a block that is just as the preset has it.
    is_as_shipped = False

    # If false, it also works on a document's own fields, where there are no records.
    needs_records: ClassVar[bool] = True
    # If true, it is left out where nothing uses what it gives.
    only_gives_fields: ClassVar[bool] = False
    # If true, it can fail the block on any record, so it is given them all, however few the output takes.
    sees_every_record: ClassVar[bool] = False
    # If true, its records have none of the earlier fields but those that `schema` keeps.
    makes_new_records: ClassVar[bool] = False
    # If true, the data names some of its fields, so a use of one is verified only after the run.
    has_open_fields: ClassVar[bool] = False
    # If true, a document that is unreadable or missing is this step's to report, and does not fail the block.
    reports_gaps: ClassVar[bool] = False
    # If true, it reads a source of its own, which may be on the web.
    reads_a_source: ClassVar[bool] = False
    # If false, its name may stand alone on its line.
    needs_argument: ClassVar[bool] = True

    def __init__(self, name: str, line: int) -> None:
        self.name = name
        self.line = line

    def parse(self, text: str, limits: Limits) -> None:
        """Takes in what follows the step's name, or raises WrongBlock."""
        raise NotImplementedError

    def is_drawn_beside(self, beside: Sequence[Step], escaper: object) -> bool:
        """Whether another block of its page draws all that this one would, so that this one need not run."""
        return False

    def with_own_steps(self, steps: Sequence[Step]) -> list[Step] | None:
        """The steps of its stage, if it must put steps that no one writes among them."""
        return None

    def new_watcher(self, names: Sequence[str], budget: Budget) -> Watcher | None:
        """What is to see the whole text of one document for it, if anything. `names` are the statements' fields."""
        return None

    def schema(self, given: Schema) -> Schema:
        """The fields that it passes on, from those that it gets. Raises WrongBlock if it cannot work on those."""
        return given.setting(self.gives)

    def placed(self, position: Position) -> Step:
        """The step, or a `copy` that has learnt something from the rest of its block."""
        return self

    def needs(self, wanted: set[str], given: Schema) -> set[str]:
        """The fields that it must get, to pass on those that are wanted."""
        if self.reads is None:
            return wanted | set(given.names)
        if self.makes_new_records:
            return set(self.inputs())
        return wanted.difference(self.gives).union(self.inputs())

    def run(self, batches: Batches, context: StepContext) -> Batches:
        """Yields its records from those that it gets, holding as few as it can.

        Make the result from the batches, so that it keeps their origins.
        """
        raise NotImplementedError

    def inputs(self) -> list[str]:
        """The names of the fields that it reads."""
        return [name for expression in self.reads or () for name in expression.inputs()]

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def reads_only(self, names: Set[str]) -> bool:
        """Whether these fields of one record are all that it needs."""
        return self.reads is not None and not self.has_aggregate() and set(self.inputs()) <= names

    def has_aggregate(self) -> bool:
        return any(expression.has_aggregate() for expression in self.reads or ())

    def totals(self, environment: Environment) -> Aggregation:
        """A fresh state for the aggregates in its expressions."""
        return Aggregation(self.reads or (), environment)

    def with_totals(self, batches: Batches, environment: Environment) -> Batches:
        """The records, with what the aggregates in its expressions come to over all of them."""
        if not self.has_aggregate():
            return batches
        return self.totals(environment).added_to(batches)


class RecordStep(Step):
    """A step that treats each record on its own, and so can run where the document is read."""

    def apply(self, batch: Batch, environment: Environment) -> Batch:
        """The batch after this step."""
        raise NotImplementedError

    def is_local(self) -> bool:
        """Whether it needs no record but those at hand, so that a worker can run it."""
        return not self.has_aggregate() and not self.sees_every_record

    def run(self, batches: Batches, context: StepContext) -> Batches:
        def apply(batch: Batch) -> Batch:
            return self.apply(batch, context.environment)

        for batch in self.with_totals(batches, context.environment):
            yield from until_bad_record(apply, batch)


class GatheringStep(Step, Generic[Made]):
    """A step that first makes one object of all its records, and then gives records from that object.

    The blocks of a page that have the same sources, and the same lines above such a step, share the object.
    """

    # If true, it has a `draw`, which the output's @draw calls.
    can_draw: ClassVar[bool] = False

    _gathered: Made | None = None

    def read_base(self, spec: Any, session: Any) -> tuple[object, list[StoredCopy]]:
        """Reads what the block's @against names, before its own sources. Its steps find that in `other_runs`.

        The reader is told of the stored copies that come with it.
        """
        return None, []

    def gather(self, batches: Batches, context: StepContext) -> Made:
        """Makes the object."""
        raise NotImplementedError

    def records(self, gathered: Made, context: StepContext) -> Batches:
        """Gives the step's records from the object."""
        raise NotImplementedError

    def given(self, gathered: Made) -> Self:
        """A copy that has its object already, and takes no records."""
        step = self.copy()
        step._gathered = gathered
        return step

    def run(self, batches: Batches, context: StepContext) -> Batches:
        yield from self.records(self.gather(batches, context) if self._gathered is None else self._gathered, context)


class OptionalStep(RecordStep):
    """Runs a step that the output does not need, for a caller who also wants whole records.

    A plain run leaves the step out, so it must not fail the block. Its error goes with the records instead.
    """

    def __init__(self, step: Step) -> None:
        super().__init__(step.name, step.line)
        self._step = step

    def is_local(self) -> bool:
        return isinstance(self._step, RecordStep) and self._step.is_local()

    def apply(self, batch: Batch, environment: Environment) -> Batch:
        assert isinstance(self._step, RecordStep)
        try:
            return self._step.apply(batch, environment)
        except WebSedError as error:
            return self._failed(batch, error)

    def run(self, batches: Batches, context: StepContext) -> Batches:
        if self.is_local():
            return super().run(batches, context)
        return self._over_all_records(batches, context)

    def _over_all_records(self, batches: Batches, context: StepContext) -> Batches:
        given: Spool[Batch] = Spool()
        try:
            for batch in batches:
                given.append(batch, batch.weight())
        except WebSedError as error:
            # Only this step read so far ahead. A later one may stop before the record that failed.
            yield from (self._failed(batch, error) for batch in given)
            raise
        try:
            for batch in given:
                batch.raise_failure()  # a total must not leave out a value that failed in an earlier step
            results = spooled(self._step.run(iter(given), context))
        except WebSedError as error:
            yield from (self._failed(batch, error) for batch in given)
        else:
            yield from results

    def _failed(self, batch: Batch, error: WebSedError) -> Batch:
        return batch.plus_constants({failure_column(name): error for name in self._step.gives})


class StepContext(NamedTuple):
    """What a step may need beside its records."""

    environment: Environment
    # Those that have been started, by the numbers that a record's origin holds. All but the last are finished.
    documents: Sequence[DocumentFacts] = ()
    # Reads the rest of them, where an earlier step has stopped short.
    finish_documents: Callable[[], None] = lambda: None
    has_one_document: bool = True
    run_options: RunOptions = RunOptions()
    other_runs: OtherRuns = OtherRuns()
    # Given the name of a source, its columns of keys and any column whose HTML is wanted, the rows of its table.
    read_table: Callable[[str, Sequence[str], str | None], Batch] = lambda name, keys, as_html: Batch(0, {})
    # What a step leaves for those below it in its stage, by its name.
    for_later_steps: dict[str, Any] = {}
    on_failed_gate: Callable[[FailedGate], object] = lambda gate: None
    # Given the number of a document, its lines once more. There are none unless it is a file of this machine.
    read_again: Callable[[int], Iterable[Chunk]] = lambda number: ()
    # Given the number of a document and a name in it, the real path of that file, if it is among the results.
    attached_file: Callable[[int, str], str | None] = lambda number, name: None

    def as_records(self, names: Set[str]) -> Batch:
        """Finishes the documents, and gives a record for each. The names are from a step's `reads_of_documents`."""
        self.finish_documents()
        columns = {name: [document.values[name] for document in self.documents] for name in names}
        return Batch(len(self.documents), columns, [(document.number,) for document in self.documents])


class Watcher(Protocol):
    """Sees the text of one document, beside its statements."""

    def watch(self, chunk: Chunk) -> Chunk:
        """Looks at a chunk, and passes it on."""

    def check(self) -> None:
        """Raises Miss, once every chunk has passed, if the document is not to be believed."""


class Position(NamedTuple):
    """Where a step stands in its block."""

    given: Schema
    earlier: Sequence[Step]  # those of its stage
    used_later: frozenset[str]  # the fields that later steps or the output name
    of_documents: frozenset[str]  # the fields that each document has before any step
    filled_down: frozenset[str]  # of those, the ones that may differ from record to record
    finds_all: bool  # whether the caller wants the other fields too

    def is_used_later(self, name: str) -> bool:
        """Whether a later step or the output may use the field."""
        is_of_data = self.given.is_open and not self.given.has(name)
        return name in self.used_later or (is_of_data and DATA_FIELDS in self.used_later)

    def since_records_changed(self) -> list[Step]:
        """The steps just above, which pass on every record that they get."""
        return list(takewhile(lambda step: not step.needs_records, reversed(self.earlier)))[::-1]


def parse_count(text: str, what: str, line: int) -> int:
    """Parses a whole number. `what` names the directive in a message."""
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise WrongBlock(f"{what} needs a whole number, not {quoted(text)}", f"write {what} 10", line)
    return int(text)


def parse_names(text: str, what: str, line: int) -> tuple[str, ...]:
    """Parses names of fields with commas between them."""
    names = tuple(name.strip() for name in text.split(","))
    if not all(re.fullmatch(r"\w+", name) for name in names):
        raise WrongBlock(f"{what} needs names of fields, not {quoted(text)}", "put commas between them", line)
    return names


def parse_roles(text: str, what: str, line: int, roles: tuple[str, ...]) -> tuple[str, ...]:
    """Parses one field's name for each role."""
    names = parse_names(text, what, line)
    if len(names) != len(roles):
        raise WrongBlock(f"{what} has the wrong number of fields", f"write {what} {', '.join(roles)}", line)
    return names


def parse_expressions(text: str, line: int, limits: Limits) -> tuple[Expression, ...]:
    """Parses expressions with commas between them."""
    from websed.language.expressions.parser import parse_list

    items = parse_list(text, line, limits)
    if any(target for target, _ in items):
        raise WrongBlock(f"unexpected '=' in {quoted(text)}", "write == to compare", line)
    return tuple(expression for _, expression in items)


def fields(names: Iterable[str], line: int) -> tuple[Expression, ...]:
    """The names as a step's `reads`."""
    return tuple(Name(name, line) for name in names)


def check_new_name(name: str, line: int) -> None:
    """Refuses a name that a block may not give to a field."""
    if name.startswith("_") and name != "_time":  # a list of builds knows better than a file when each was made
        raise WrongBlock(f"the name {quoted(name)} starts with _", "such names are WebSed's own; choose another", line)
