"""Holds many results in little room. A month of a large lab has millions, and nearly all of them simply passed.

A column in which most values are equal is held as that value and the exceptions. A column that equals the one of the
run before, as the names of the tests do, is that same list. Long details are compressed until someone asks for them.
"""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import compress, repeat
from operator import ne
from typing import Any, NamedTuple, cast

from zlib_ng import zlib_ng

from websed.errors import SourceError
from websed.limits import Limits
from websed.records.batch import UNLISTED, Batch
from websed.records.values import Column, Value

# A stored document gives this column in place of `details`, unless a step reads those. Its values are `PackedText`.
PACKED_DETAILS = UNLISTED + "packed details"

_NAMES = ("test", "suite", "name")
_PLAIN_DETAILS = 100_000  # characters of one run on one platform, up to which they are not compressed
_BLOCK_CHARACTERS = 2_000_000
_INFLATE_ERROR = cast(type[Exception], zlib_ng.error)


class Sparse(NamedTuple):
    """A column as its usual value, and the rows that differ."""

    usual: Value
    others: dict[int, Value]

    def expanded(self, size: int) -> Column:
        column = [self.usual] * size
        for row, value in self.others.items():
            column[row] = value
        return column


def sparse(column: Column) -> Sparse | None:
    """The column as `Sparse`, if at least three quarters of its values are equal."""
    size = len(column)
    samples = column[:: size // 4 + 1]
    usual = max(samples, key=samples.count)
    if 2 * samples.count(usual) <= len(samples):
        return None
    count = column.count(usual)
    if 4 * count < 3 * size:
        return None
    rows = true_rows(column) if count < size and not usual else []
    if len(rows) < size - count:
        rows = true_rows(map(ne, column, repeat(usual)), size)
    return Sparse(usual, {row: column[row] for row in rows})


def true_rows(truths: Iterable[Value], size: int | None = None) -> list[int]:
    """The rows whose values are true. `size` is for those that have no length."""
    return list(compress(_rows_up_to(len(cast(Column, truths)) if size is None else size), truths))


@lru_cache(maxsize=4)
def _rows_up_to(size: int) -> Sequence[int]:
    """Making the numbers costs more than choosing among them."""
    return list(range(size))


class PackedTexts:
    """A compressed list of texts. `most_bytes` limits its size, since a history may have been made by anyone."""

    def __init__(self, block: bytes, most_bytes: int = 0) -> None:
        self._block = block
        self._most_bytes = most_bytes
        self._was_unpacked = False
        self._kept: list[str] | None = None

    def texts(self) -> list[str]:
        return _recently_unpacked(self) if self._kept is None else self._kept

    def unpack(self) -> list[str]:
        texts = unpack(self._block, self._most_bytes)
        if not isinstance(texts, list) or not set(map(type, texts)) <= {str}:
            raise damaged()
        # Whoever comes back to it is going through many lists side by side, as through a test's platforms.
        self._kept = texts if self._was_unpacked else None
        self._was_unpacked = True
        return texts


_recently_unpacked = lru_cache(maxsize=4)(PackedTexts.unpack)


class PackedText(NamedTuple):
    """One text of such a list."""

    among: PackedTexts
    place: int

    def text(self) -> str:
        texts = self.among.texts()
        if self.place >= len(texts):
            raise damaged()
        return texts[self.place]


class Table:
    """Records in compact columns. It takes a batch apart, and gives batches or single values back."""

    def __init__(self, batch: Batch, earlier: Table | None, names: dict[str, str]) -> None:
        """It shares what it can with the `earlier` table, and each text of `names` with all that are given it."""
        self.size = batch.size
        self._columns: dict[str, Any] = {
            name: _compact(name, column, earlier._columns.get(name) if earlier else None, names)
            for name, column in batch.columns.items()
        }
        self._origins = sparse(batch.origins) or batch.origins

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    def column(self, name: str) -> Column:
        """Every value of a field. Do not change the list, which may be shared."""
        return self._values(self._find(name), None)

    def value(self, name: str, row: int) -> Value:
        held = self._find(name)
        value = held.others.get(row, held.usual) if isinstance(held, Sparse) else held[row]
        if isinstance(value, PackedText):
            return value.text()
        return None if value != value else value  # an absent duration is held as NaN

    def put(self, name: str, row: int, value: Value) -> None:
        column = self._values(self._find(name), None, unpacks=False).copy()  # another table may share it
        column[row] = value
        self._columns[name] = sparse(column) or column

    def mapped(self, name: str, code_of: Callable[[Value], int]) -> bytearray:
        """A byte for each value of a field."""
        held = self._find(name)
        if not isinstance(held, Sparse):
            return bytearray(map(code_of, held))
        codes = bytearray([code_of(held.usual)]) * self.size
        for row, value in held.others.items():
            codes[row] = code_of(value)
        return codes

    def is_constant(self, name: str) -> bool:
        held = self._find(name)
        return isinstance(held, Sparse) and not held.others

    def origin(self, row: int) -> tuple[int, ...]:
        """The numbers of the documents that a row came from."""
        origin: tuple[int, ...] = self._values(self._origins, [row])[0]
        return origin

    def seconds(self) -> Sequence[float]:
        """The durations, with NaN for each that is absent."""
        held = self._columns.get("duration")
        return held if isinstance(held, array) else array("d", [math.nan]) * self.size

    def batch(self, rows: Sequence[int] | None = None, unpacks: bool = True) -> Batch:
        """Those rows, or all."""
        columns = {name: self._values(held, rows, unpacks) for name, held in self._columns.items()}
        return Batch(self.size if rows is None else len(rows), columns, self._values(self._origins, rows))

    def _find(self, name: str) -> Any:
        held = self._columns.get(name)
        return self._columns.get(UNLISTED + name, _ABSENT) if held is None else held

    def _values(self, held: Any, rows: Sequence[int] | None, unpacks: bool = True) -> Column:
        if isinstance(held, Sparse):
            values = held.expanded(self.size) if rows is None else list(map(held.others.get, rows, repeat(held.usual)))
        else:
            values = held if rows is None else list(map(held.__getitem__, rows))
        if isinstance(held, array) and held.typecode == "d":
            return [None if seconds != seconds else seconds for seconds in values]
        if unpacks and held is self._columns.get("details"):
            return unpacked_texts(values)
        return values if isinstance(values, list) else list(values)


_ABSENT = Sparse(None, {})


def _compact(name: str, column: Column, earlier: object, names: dict[str, str]) -> object:
    if name == "duration":
        with suppress(TypeError):
            return array("d", column)
        return array("d", [math.nan if seconds is None else seconds for seconds in column])
    if column == earlier:
        return earlier
    if name == "details":
        column = _with_long_texts_packed(column)
    if few := sparse(column):
        return few
    if name in _NAMES and set(map(type, column)) == {str}:
        return list(map(names.setdefault, column, column))
    if name == UNLISTED + "_line" and earlier is not None:
        with suppress(TypeError, OverflowError):
            return array("I", column)
    return column


def _with_long_texts_packed(column: Column) -> Column:
    rows = [row for row in true_rows(column) if type(column[row]) is str]
    if sum(len(column[row]) for row in rows) <= _PLAIN_DETAILS:
        return column
    column = column.copy()
    for group in in_blocks(rows, (len(column[row]) for row in rows)):
        block = PackedTexts(pack([column[row] for row in group]))
        for place, row in enumerate(group):
            column[row] = PackedText(block, place)
    return column


def in_blocks(rows: Iterable[int], lengths: Iterable[int]) -> Iterator[list[int]]:
    """The rows in groups, each with about as much text as is worth unpacking at once."""
    group: list[int] = []
    characters = 0
    for row, length in zip(rows, lengths):
        if group and characters + length > _BLOCK_CHARACTERS:
            yield group
            group, characters = [], 0
        group.append(row)
        characters += length
    if group:
        yield group


def unpacked_texts(column: Column) -> Column:
    """The column, with the text of each `PackedText` in its place."""
    if not any(column):
        return column
    return [value.text() if isinstance(value, PackedText) else value for value in column]


def as_json(value: object) -> bytes:
    """What UTF-8 cannot hold, as a file's name may have, becomes a question mark."""
    import orjson  # here, since a plain `@view tests` loads this module

    try:
        return orjson.dumps(value)
    except TypeError:
        import json

        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def pack(value: object) -> bytes:
    """JSON, compressed."""
    return zlib_ng.compress(as_json(value), 2)


def unpack(block: bytes, most_bytes: int) -> Any:
    """The opposite of `pack`, for bytes that may be anything. A limit of 0 is none."""
    import orjson

    try:
        inflater = zlib_ng.decompressobj()
        data = inflater.decompress(block, most_bytes and most_bytes + 1)
        if most_bytes:
            Limits(held_bytes=most_bytes).check("held_bytes", len(data), "too much of the history must be held at once")
        if not inflater.eof:
            raise ValueError
        return orjson.loads(data)
    except (_INFLATE_ERROR, ValueError):
        raise damaged() from None


class Damaged(SourceError):
    """A store holds what WebSed would not have written."""


def damaged() -> Damaged:
    return Damaged("the history is damaged", "restore it from a copy, or remove it to start a new one")
