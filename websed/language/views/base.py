"""What a view must say of itself."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from websed.errors import EmptyDocument, Miss, WrongBlock
from websed.limits import Budget
from websed.matching.chunks import Chunk, Sift
from websed.records.batch import UNLISTED, Batch
from websed.records.values import Column

if TYPE_CHECKING:
    from websed.results.model import Evidence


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
    replay: Any = None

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
    from websed.language.views.dom import selected_lines

    return selected_lines(chunks, select.text, select.line, budget)


def selected_texts(chunks: Iterator[Chunk], select: Selector, budget: Budget) -> list[str]:
    """The text in each element that @select chooses, for a view of something other than markup."""
    from websed.language.views.dom import texts_in

    return texts_in(chunks, select.text, select.line, budget)


# Says what a document looks like, when it is not what a view expects.

# This much of a document's start is enough to tell its kind.
HEAD_SIZE = 2000


class Kind(NamedTuple):
    name: str  # as messages call it
    view: str | None  # the view to suggest for it
    start: str  # a pattern for how it starts


EMPTY = Kind("empty", None, r"\s*$")
FEED = Kind("an RSS or Atom feed", "feed", r"\s*<.*?(?<=<)(?:rss|feed|rdf:RDF)\b")
JUNIT = Kind("JUnit XML", "junit", r"\s*<.*?(?<=<)testsuites?\b")
HTML = Kind("an HTML page", "text", r"\s*<(?:.*?<)?(?:!doctype html|html|body|table|div|p|h\d)\b")
XML = Kind("XML", None, r"\s*<[?!\w]")
JSON = Kind("JSON", "json", r"\s*(?:\{\s*[\"}]|\[\s*[{\[\"\]])")
CSV = Kind("CSV", "csv", r"[^\n]*([,;\t])[^\n]*\n[^\n]*\1")
PLAIN_TEXT = Kind("plain text", None, "")


def looks_like(text: str) -> Kind:
    head = text[:HEAD_SIZE]
    # The narrower kinds come first: a feed is also XML, and may hold HTML.
    for kind in (EMPTY, FEED, JUNIT, HTML, XML, JSON, CSV):
        if re.match(kind.start, head, re.IGNORECASE | re.DOTALL):
            return kind
    return PLAIN_TEXT


def wrong_kind(wanted: Kind, text: str, problem: str = "") -> Miss:
    """`problem` is the parser's complaint, which matters when the document is of the right kind but broken."""
    found = looks_like(text)
    if found is EMPTY:
        return EmptyDocument(f"it is empty, not {wanted.name}", "check that the run wrote its report")
    if problem and found is wanted:
        return Miss(f"it is broken or cut short as {wanted.name}: {problem}", "check that it was written whole")

    cause = f"it looks like {found.name}, not {wanted.name}"
    if found.view:
        return Miss(cause, f"try @view {found.view}")
    return Miss(cause, "check the source, or match its lines with patterns")


def declares_entities() -> Miss:
    """An XML entity can expand without bound, or name a file to read."""
    return Miss("it declares XML entities, which are never expanded", "remove its DOCTYPE with @sub")


# What tables and CSV share: headings become the names of fields, and rows become columns.


def field_names(headings: Sequence[str]) -> list[str]:
    """A blank heading leaves its column with just its number, and a repeated one gets `_2`, `_3` and so on."""
    names = []
    taken = set()
    last_suffix: dict[str, int] = {}  # so that many equal headings do not each count up from 2
    for number, heading in enumerate(headings, 1):
        stem = re.sub(r"[\W_]+", "_", heading.lower()).strip("_")
        if not stem:
            stem = f"_{number}"

        name = stem
        while name in taken:
            last_suffix[stem] = last_suffix.get(stem, 1) + 1
            name = f"{stem}_{last_suffix[stem]}"
        names.append(name)
        taken.add(name)
    return names


def batch_of(names: Sequence[str], columns: list[Column], lines: list[int]) -> Batch:
    """Short rows lack their last fields; long ones have numbered fields beyond the headings."""
    absent: Column = [None] * len(lines)
    columns = columns + [absent] * (len(names) - len(columns))
    extra_names = [f"_{number}" for number in range(len(names) + 1, len(columns) + 1)]

    # Any column can be asked for by its number, but is listed only by its name.
    by_number = {f"{UNLISTED}_{number}": column for number, column in enumerate(columns, 1)}
    by_name = dict(zip([*names, *extra_names], columns))
    return Batch(len(lines), by_number | by_name | {UNLISTED + "_line": lines})
