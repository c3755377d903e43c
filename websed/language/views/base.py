"""The base class of views, what a view is given, and the helpers that several of them share."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

from websed.errors import WrongBlock
from websed.language.steps.base import Step
from websed.limits import Budget
from websed.matching.chunks import Chunk, ChunkFilter
from websed.records.batch import UNLISTED, Batch
from websed.records.documents import Dated, Fields, RunOptions
from websed.records.environment import Environment
from websed.records.labels import Claim, Label
from websed.records.values import Column
from websed.settings import Settings
from websed.sources.base import SmallFiles, Source


class View:
    """One `@view` line of a block. It keeps no state while it reads, since threads and processes share it."""

    # False for a view that only rewrites the lines which statements then search.
    gives_records: ClassVar[bool] = True
    # The fields of its records, or None if each document brings its own.
    fields: ClassVar[tuple[str, ...] | None] = None
    # For a field with few values, all of them. Comparing it with another word is then an error.
    words: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    # Whether its documents are HTML or XML, and so may declare their own encoding.
    is_markup: ClassVar[bool] = False
    # Whether a document may bring fields that are named like the built-in `_path` and `_url`.
    shadows_built_ins: ClassVar[bool] = False
    # Whether a folder or an archive stands for those of its files that the view can read.
    searches: ClassVar[bool] = False
    # Whether only a document's end tells if it is whole, and when it was made.
    reads_to_the_end: ClassVar[bool] = False
    # If true, no record is an answer, and not a miss.
    may_give_nothing: ClassVar[bool] = False
    # If set, statements above the view search the document, and those below it search this field.
    text_field: ClassVar[str | None] = None

    def __init__(self, name: str, argument: str, line: int) -> None:
        self.name = name
        self.argument = argument
        self.line = line
        if argument:
            self.parse_argument(argument)

    def parse_argument(self, argument: str) -> None:
        """Takes in what follows the view's name, or raises WrongBlock."""
        raise WrongBlock(f"@view {self.name} takes nothing after it", "use @select or @where to narrow it", self.line)

    def with_own_steps(self, steps: Sequence[Step]) -> list[Step] | None:
        """The steps of its stage, if it must put steps that no one writes among them."""
        return None

    def stored_in(self, source: Source, is_alone: bool, runs: RunOptions | None, budget: Budget) -> Stored | None:
        """The documents that a source stands for, if it is a file in which this view's records were stored.

        Only those of the runs that `runs` asks for are read, and none without it.
        """
        return None

    def cache_for(self, source: Source, labels: Sequence[Label], settings: Settings) -> Cache | None:
        """Where the records of a source are kept, if they are. It is asked before the source is opened."""
        return None

    def may_join(self, source: Source) -> bool:
        """Whether the source is a small file that is read faster together with many of its kind."""
        return False

    def joiner_for(self, files: SmallFiles, labels: Sequence[Label], settings: Settings) -> Joiner:
        """What reads such files together."""
        raise NotImplementedError

    def lines(self, chunks: Iterator[Chunk], select: Selector | None, budget: Budget) -> Iterator[Chunk]:
        """The text that @from, @to and `records` see."""
        return selected_markup(chunks, select, budget)

    def records(self, given: ViewInput) -> Iterator[Batch]:
        """Yields the document's records. Raises Miss if it is of another kind, or is not whole."""
        raise NotImplementedError


class ViewInput(NamedTuple):
    """One document, and what the block says about reading it."""

    chunks: Iterator[Chunk]
    path: str
    content_type: str | None
    budget: Budget
    select: Selector | None
    forms: Mapping[str, str]  # the setting `as`, for each field that has one
    has_require: bool  # if so, the block has evidence of its own that the document is whole
    notes: Notes
    is_paged: bool  # if so, it is all the pages of a web API's answer, joined
    is_searched: bool  # if so, it is just one of the files of a folder, and may be anything
    wanted: frozenset[str] = frozenset()  # the fields that the block needs. A view may give more
    parsed: object = None  # what the view has stored of it, if it has that in place of chunks
    labels: tuple[str, ...] = ()  # the names of those that the block looks for

    def without_chunks(self) -> ViewInput:
        """A copy that can be sent to another process."""
        return self._replace(chunks=iter(()))

    def form(self, name: str) -> str:
        """A field's setting `as`: text, source or html."""
        return self.forms.get(name, "text")


class Notes:
    """What a view has learnt of its document, beside the records."""

    def __init__(self) -> None:
        self.explanation: list[str] = []  # for --explain
        self.dated: Dated | None = None  # when the document says that it was made
        self.evidence: Any = None  # what it has concluded, for the steps that come with the view
        self.claims: list[Claim] = []  # for labels. The reader adds those of its lines
        self.had_read_error = False
        # Makes a prefilter for the rest of its text, if the view can do with less.
        self.new_filter: Callable[[], ChunkFilter | None] | None = None


class Selector(NamedTuple):
    """The CSS of @select."""

    text: str
    line: int


class Packing(Protocol):
    """What a view has kept of a source's records, in a form that is far smaller than they are."""

    # That form, once the source has been read. A worker sends it in place of the records, and its parent sets it.
    packed: object

    def is_filled(self) -> bool:
        """Whether the source need not be read."""


class Joiner(Packing, Protocol):
    """Reads many small files as one document."""

    def sources(self, environment: Environment) -> list[Source]:
        """One that stands for all the files with nothing unusual in them, and then each of the others."""


class Cache(Packing, Protocol):
    """What a view has kept of one file."""

    def records(self, read: Iterator[Batch], given: ViewInput, is_sound: Callable[[], bool]) -> Iterator[Batch]:
        """The records that were kept, or else those of `read`. `is_sound` says at its end that it gave no warning."""


class Stored(NamedTuple):
    """The documents in a file that a view has stored."""

    documents: list[tuple[Source, Fields]]  # each with the fields that it inherits
    field_names: tuple[str, ...]  # of all that the file holds
    label_names: tuple[str, ...]
    commit_names_run: bool


def selected_markup(chunks: Iterator[Chunk], select: Selector | None, budget: Budget) -> Iterator[Chunk]:
    """The elements that @select chooses, each starting a line."""
    if not select:
        return chunks
    from websed.language.views.dom import selected_lines

    return selected_lines(chunks, select.text, select.line, budget)


def selected_texts(chunks: Iterator[Chunk], select: Selector, budget: Budget) -> list[str]:
    """The text in each element that @select chooses, for a view of something other than markup."""
    from websed.language.views.dom import texts_in

    return texts_in(chunks, select.text, select.line, budget)


def batch_of(names: Sequence[str], columns: list[Column], lines: list[int]) -> Batch:
    """The records of a table or CSV. Short rows lack their last fields, and long ones have numbered fields too."""
    absent: Column = [None] * len(lines)
    columns = columns + [absent] * (len(names) - len(columns))
    extra_names = [f"_{number}" for number in range(len(names) + 1, len(columns) + 1)]

    # Any column can be asked for by its number, but is listed only by its name.
    by_number = {f"{UNLISTED}_{number}": column for number, column in enumerate(columns, 1)}
    by_name = dict(zip([*names, *extra_names], columns))
    return Batch(len(lines), by_number | by_name | {UNLISTED + "_line": lines})
