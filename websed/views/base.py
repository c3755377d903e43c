"""What a view must say of itself."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, ClassVar

from websed.errors import WrongBlock
from websed.limits import Budget
from websed.records.batch import Batch
from websed.text.chunks import Chunk, Sift
from websed.tuples import NamedTuple

if TYPE_CHECKING:
    from websed.results.findings import Evidence


class Selector(NamedTuple):
    """The CSS of @select."""

    text: str
    line: int


class Notes:
    """What a view has learnt of its document, beside the records."""

    def __init__(self) -> None:
        self.explanation: list[str] = []  # for --explain
        self.time: str | None = None  # when the document says that it was made
        self.evidence: Evidence | None = None
        self.had_read_error = False
        self.new_sift: Callable[[], Sift | None] | None = None  # for the rest of its text, if it can do with less


# Gives the tests that were stored for a document, and fills in its notes.
Replay = Callable[[Notes], Iterator[Batch]]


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
    is_paged: bool
    is_searched: bool  # if so, it is just one of the files of a folder, and may be anything
    replay: Replay | None = None

    def without_chunks(self) -> ViewInput:
        """What can be sent to another process."""
        return self._replace(chunks=iter(()))

    def form(self, name: str) -> str:
        return self.forms.get(name, "text")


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
    # Whether its records are tests. Then what is unreadable or missing is a record too, and does not fail the block.
    gives_tests: ClassVar[bool] = False
    # Whether it leaves out the tests that passed or were skipped.
    gives_only_failures: ClassVar[bool] = False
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

    def lines(self, chunks: Iterator[Chunk], select: Selector | None, budget: Budget) -> Iterator[Chunk]:
        """The text that @from, @to and `records` see."""
        return selected_markup(chunks, select, budget)

    def records(self, given: ViewInput) -> Iterator[Batch]:
        """Raises Miss if the document is of another kind, or is not whole."""
        raise NotImplementedError


def selected_markup(chunks: Iterator[Chunk], select: Selector | None, budget: Budget) -> Iterator[Chunk]:
    """The elements that @select chooses, each starting a line."""
    if not select:
        return chunks
    from websed.views.dom import selected_lines

    return selected_lines(chunks, select.text, select.line, budget)


def selected_texts(chunks: Iterator[Chunk], select: Selector, budget: Budget) -> list[str]:
    """The text in each element that @select chooses, for a view of something other than markup."""
    from websed.views.dom import texts_in

    return texts_in(chunks, select.text, select.line, budget)
