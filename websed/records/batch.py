"""Batches of records, their schema, and the ways to hold a stream of them.

Records travel in batches, as columns, so that the work for each record is done inside Python's built-ins.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import compress
from typing import IO, Generic, NamedTuple, TypeVar

from websed.errors import Miss, WebSedError, WrongBlock, quoted, suggestion
from websed.limits import Limits
from websed.records.values import Column, Value, as_keys, joined

Item = TypeVar("Item")

MEMORY_BYTES = 4_000_000

# A column whose name starts with this can be used by the rest of its name, but is never listed.
UNLISTED = "\0"
# Such a column holds the error of each record in which a field could not be worked out.
_FAILURE = UNLISTED + "!"
ROWS_AT_ONCE = 4096

# The numbers of the documents that a record came from: one, until a step merges records. Empty if they are not known.
Origin = tuple[int, ...]

BUILT_IN_FIELDS = ("_path", "_url", "_line", "_time")


class Batch:
    """Some records, as a column for each field. Batches share columns, so none is ever changed in place."""

    __slots__ = ("_origins", "columns", "size")

    def __init__(self, size: int, columns: dict[str, Column], origins: list[Origin] | None = None) -> None:
        self.size = size
        self.columns = columns
        self._origins = origins

    def __reduce__(self) -> tuple[object, ...]:
        """Pickles a column of plain texts as one text, which is many times faster."""
        packed = {name: _packed(column) for name, column in self.columns.items()}
        return _unpacked, (self.size, packed, self._origins)

    @property
    def origins(self) -> list[Origin]:
        if self._origins is None:
            return [()] * self.size
        return self._origins

    def document_numbers(self) -> set[int]:
        """The numbers of all the documents that its records came from."""
        origins = self.origins
        if origins and origins.count(origins[0]) == self.size:  # the usual case, which needs no hashing
            return set(origins[0])
        return {number for origin in set(origins) for number in origin}

    def find(self, name: str) -> Column | None:
        """A field's column, listed or not. None if the batch lacks it."""
        column = self.columns.get(name)
        if column is None:
            return self.columns.get(UNLISTED + name)
        return column

    def column(self, name: str) -> Column:
        """A field's column. One that the batch lacks is absent from every record."""
        column = self.find(name)
        if column is None:
            return [None] * self.size
        return column

    def listed(self) -> list[str]:
        """The fields that a listing may show."""
        return [name for name in self.columns if not name.startswith(UNLISTED)]

    def keys(self, names: Sequence[str]) -> Sequence[Value]:
        """For each record, something hashable that stands for its values of these fields."""
        columns = [as_keys(self.column(name)) for name in names]
        if not columns:
            return [()] * self.size
        if len(columns) == 1:
            return columns[0]
        return list(zip(*columns))

    def from_document(self, number: int) -> Batch:
        """The same records, with that document as their origin."""
        return Batch(self.size, self.columns, [(number,)] * self.size)

    def plus(self, columns: dict[str, Column]) -> Batch:
        """The records with these columns added or replaced."""
        return Batch(self.size, self.columns | columns, self._origins)

    def plus_constants(self, values: dict[str, Value]) -> Batch:
        return self.plus({name: [value] * self.size for name, value in values.items()})

    def without(self, names: frozenset[str]) -> Batch:
        columns = {name: column for name, column in self.columns.items() if name not in names}
        return Batch(self.size, columns, self._origins)

    def take(self, rows: Sequence[int]) -> Batch:
        """The records at these rows."""
        return self._each_column(len(rows), lambda column: list(map(column.__getitem__, rows)))

    def keep(self, truths: Column) -> Batch:
        """The records for which the column is true."""
        rows = list(compress(range(self.size), truths))
        return self if len(rows) == self.size else self.take(rows)

    def slice(self, start: int, end: int) -> Batch:
        size = len(range(self.size)[start:end])
        return self._each_column(size, lambda column: column[start:end])

    def _each_column(self, size: int, change: Callable[[Column], Column]) -> Batch:
        columns = {name: change(column) for name, column in self.columns.items()}
        return Batch(size, columns, self._origins and change(self._origins))

    def in_parts(self) -> Iterator[Batch]:
        """The records in batches of at most ROWS_AT_ONCE."""
        for start in range(0, self.size, ROWS_AT_ONCE):
            yield self.slice(start, start + ROWS_AT_ONCE)

    def row(self, index: int) -> dict[str, Value]:
        return {name: column[index] for name, column in self.columns.items()}

    def weight(self) -> int:
        """Roughly the bytes that it holds, judged by its first record."""
        if not self.size:
            return 200
        # A value that stands in every record is held once.
        values = [column[0] for column in self.columns.values() if self.size == 1 or column[0] is not column[-1]]
        pointers = 8 * len(self.columns)
        characters = sum(len(value) for value in values if isinstance(value, str))
        return 200 + self.size * (pointers + characters + 42 * len(values))

    def raise_failure(self, fields: Iterable[str] | None = None) -> None:
        """Raises the error that was kept for one of these fields, or for any."""
        if fields is None:
            names = [name for name in self.columns if name.startswith(_FAILURE)]
        else:
            names = list(map(failure_column, fields))
        for name in names:
            error: WebSedError | None = next(filter(None, self.columns.get(name, ())), None)
            if error:
                raise error


class Schema(NamedTuple):
    """What is known of the records at one point of a block, before any document is read."""

    several: bool  # whether there may be several documents
    has_records: bool  # false for a single document with no record statement
    listed: tuple[str, ...] = ()  # the fields that a listing shows, in order
    unlisted: frozenset[str] = frozenset()  # those that can only be named
    context: frozenset[str] = frozenset()  # those with one value for a whole document
    words: Mapping[str, tuple[str, ...]] = {}  # for a field with few values, all of them
    is_open: bool = False  # whether the data adds fields of its own
    leading: tuple[str, ...] = ()  # the fields that are listed before those of the data
    compared: frozenset[str] | None = None  # below @compare, the fields that have an old value
    path_is_data: bool = False  # whether `_path` may be one of the data's own fields
    yielding: frozenset[str] = frozenset()  # those that a column of a @lookup replaces
    labels: tuple[str, ...] = ()  # those that the block or its history declares

    @property
    def names(self) -> list[str]:
        return [*self.listed, *sorted(self.unlisted.difference(self.listed))]

    def has(self, name: str) -> bool:
        return name in self.listed or name in self.unlisted

    def listing(self, names: Iterable[str]) -> Schema:
        """The schema with these fields listed after the others."""
        return self._replace(listed=tuple(dict.fromkeys([*self.listed, *names])))

    def setting(self, names: Sequence[str]) -> Schema:
        """The schema once each record has new values for these fields. What was known of the old ones is dropped."""
        words = {name: words for name, words in self.words.items() if name not in names}
        return self.listing(names)._replace(
            words=words, context=self.context.difference(names), yielding=self.yielding.difference(names)
        )

    def with_words(self, words: Mapping[str, tuple[str, ...]]) -> Schema:
        return self._replace(words={**self.words, **words})

    def only(self, kept: Sequence[str], is_open: bool = False) -> Schema:
        """The schema of new records that have just these fields.

        What is true of a whole document can still be named.
        """
        context = self.context.difference(kept, BUILT_IN_FIELDS)
        return self._replace(
            listed=tuple(kept),
            unlisted=context,
            context=context,
            words={name: self.words[name] for name in kept if name in self.words},
            is_open=is_open,
            leading=tuple(kept) if is_open else (),
            compared=None,
        )

    def require_records(self, what: str, line: int) -> None:
        if not self.has_records:
            mend = "add record_line, record_start or a @view, or read several documents"
            raise WrongBlock(f"{what} needs records", mend, line)


class Spool(Generic[Item]):
    """Keeps items for a second pass, on disk once they are many."""

    def __init__(self, memory_bytes: int = MEMORY_BYTES) -> None:
        self._memory_bytes = memory_bytes
        self._recent: list[Item] = []
        self._recent_bytes = 0
        self._file: IO[bytes] | None = None
        self._dumps = 0

    def append(self, item: Item, size: int) -> None:
        self._recent.append(item)
        self._recent_bytes += size
        if self._recent_bytes > self._memory_bytes:
            import pickle
            import tempfile
            import weakref

            if self._file is None:
                self._file = tempfile.TemporaryFile()
                weakref.finalize(self, self._file.close)
            pickle.dump(list(map(_quick_to_load, self._recent)), self._file)
            self._recent, self._recent_bytes, self._dumps = [], 0, self._dumps + 1

    def __iter__(self) -> Iterator[Item]:
        if self._file is not None:
            import pickle

            position = 0  # its own, since another pass may start during this one
            for _ in range(self._dumps):
                self._file.seek(position)
                items = pickle.load(self._file)
                position = self._file.tell()
                yield from items
        yield from self._recent


class Sticky(Iterator[Item]):
    """An iterator that raises its error again on each later use. A failed generator would just look finished."""

    def __init__(self, items: Iterator[Item]) -> None:
        self._items = items
        self._failure: WebSedError | None = None

    def __next__(self) -> Item:
        if self._failure:
            raise self._failure
        try:
            return next(self._items)
        except WebSedError as error:
            self._failure = error
            raise

    def drain(self) -> None:
        deque(self, maxlen=0)


def failure_column(field: str) -> str:
    """The name of the column where a field's errors wait, until it is known whether anything needs the field."""
    return _FAILURE + field


def until_bad_record(change: Callable[[Batch], Batch], batch: Batch) -> Iterator[Batch]:
    """The changed batch. If a record is bad, those before it come first, and then its error.

    So a reader that stops before a bad record never meets it, wherever one batch ends and the next starts.
    """
    try:
        changed = change(batch)
    except Miss:
        if batch.size <= 1:
            raise
        half = batch.size // 2
        yield from until_bad_record(change, batch.slice(0, half))
        yield from until_bad_record(change, batch.slice(half, batch.size))
    else:
        yield changed


def merged(batches: Iterable[Batch], limits: Limits) -> Batch:
    """All the records in one batch. This is where the limit on records held applies."""
    size = 0
    columns: dict[str, Column] = {}
    origins: list[Origin] = []
    for batch in batches:
        check_held(size + batch.size, limits, len(batch.columns))
        for name, column in batch.columns.items():
            whole = columns.setdefault(name, [])
            whole += [None] * (size - len(whole))  # earlier batches may have lacked the field
            whole += column
        check_columns(len(columns), limits)
        origins += batch.origins
        size += batch.size
    for whole in columns.values():
        whole += [None] * (size - len(whole))
    return Batch(size, columns, origins)


def spooled(batches: Iterable[Batch], memory_bytes: int = MEMORY_BYTES) -> Spool[Batch]:
    """Reads all the batches into a spool."""
    spool: Spool[Batch] = Spool(memory_bytes)
    for batch in batches:
        spool.append(batch, batch.weight())
    return spool


def check_held(records: int, limits: Limits, fields: int = 1) -> None:
    """Raises if too many records are held at once. A wide record counts as one for each ten fields."""
    limits.check("records", records * max(fields / 10, 1), "too many records must be held at once")


def check_columns(count: int, limits: Limits) -> None:
    limits.check("columns", count, "the records have too many fields")


def no_field(name: str, known: Iterable[str], line: int | None) -> WrongBlock:
    """The error for an unknown field, with the nearest name as its mend."""
    return WrongBlock(f"no field {quoted(name)}", suggestion(name, known, "fields"), line)


def _packed(column: Column) -> Column | str | tuple[Value]:
    """The column as its one value, or as one text if it is of plain texts that differ."""
    if not column or column[0] is column[-1]:  # pickle writes one object once
        is_constant = bool(column) and type(column[0]) in (str, type(None)) and column.count(column[0]) == len(column)
        return (column[0],) if is_constant else column
    if set(map(type, column)) != {str}:
        return column
    text = joined(column, "\0")
    if text is None or text.count("\0") != len(column) - 1:
        return column
    return text


def _unpacked(size: int, packed: dict[str, Column | str | tuple[Value]], origins: list[Origin] | None) -> Batch:
    columns: dict[str, Column] = {}
    for name, column in packed.items():
        if isinstance(column, tuple):
            columns[name] = list(column) * size
        else:
            columns[name] = column.split("\0") if isinstance(column, str) else column
    return Batch(size, columns, origins)


class _EscapedText:
    """A text that is pickled as ASCII, and loads as the text itself."""

    def __init__(self, text: str) -> None:
        self._escaped = text.encode("unicode_escape")

    def __reduce__(self) -> tuple[type[str], tuple[bytes, str]]:
        return str, (self._escaped, "unicode_escape")


def _quick_to_load(item: object) -> object:
    """Wraps marked text, which has two surrogates for each value. Pickle would call an error handler for each."""
    if isinstance(item, str) and not item.isascii():
        try:
            item.encode()
        except UnicodeEncodeError:
            return _EscapedText(item)
    return item
