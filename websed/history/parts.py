"""Tests to parts, and back. A part holds compressed columns, since a row for each test takes far more room."""

from __future__ import annotations

import math
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

from websed.errors import SourceError
from websed.history.model import NAME_FIELDS, NOTE_FIELDS, Name, Part
from websed.records.batch import Batch
from websed.records.values import Column, texts
from websed.results.reading.records import FAULT, FIELDS, LINE

# These are part of the format.
_MOST_TESTS = 4096
_STATUSES = ("passed", "failed", "skipped")
_NAME_BYTES = 4
_RESULT_BYTES = 13
_LAST_LINE = 2**32 - 1
_LONGEST_SECONDS = 1e200  # a sum of longer ones might overflow
_NO_NOTE = (None, None, None)


def damaged() -> SourceError:
    return SourceError("the history is damaged", "restore it from a copy, or remove it to start a new one")


def storable(text: str) -> str:
    """SQLite takes only UTF-8, which a file's name need not be."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def parts_of(tests: Batch, numbers: dict[Name, int]) -> Iterator[Part]:
    """Their statuses and durations must be plain by now. Each new name is added to `numbers`."""
    for start in range(0, tests.size, _MOST_TESTS):
        yield _part_of(tests.slice(start, start + _MOST_TESTS), numbers)


def _part_of(tests: Batch, numbers: dict[Name, int]) -> Part:
    repeats = 1
    if all(column.count(column[0]) == tests.size for column in map(tests.column, (*FIELDS, "_line"))):
        repeats, tests = tests.size, tests.slice(0, 1)
    names = zip(*(_texts(tests.column(field)) for field in NAME_FIELDS))
    name_numbers = [numbers.setdefault(name, len(numbers)) for name in names]
    results = struct.pack(
        _results_layout(tests.size),
        *map(_STATUSES.index, tests.column("status")),
        *(math.nan if seconds is None else seconds for seconds in tests.column("duration")),
        *(min(line or 0, _LAST_LINE) for line in tests.column(LINE)),
    )
    rows = zip(*(_texts(tests.column(field)) for field in NOTE_FIELDS))
    notes: list[Any] = [(row, *note) for row, note in enumerate(rows) if note != _NO_NOTE]
    return Part(repeats, FAULT in tests.columns, _packed_numbers(name_numbers), zlib.compress(results), notes)


def _texts(column: Column) -> Column:
    if column.count(None) == len(column):
        return column
    return [None if value is None else storable(text) for value, text in zip(column, texts(column))]


def _results_layout(size: int) -> str:
    return f"<{size}B{size}d{size}I"


def renumbered(names: bytes, new_numbers: Sequence[int]) -> bytes:
    return _packed_numbers([new_numbers[number] for number in _numbers(names)])


def _packed_numbers(numbers: list[int]) -> bytes:
    """Each as its step from the one before, which is nearly always 1."""
    steps = [later - earlier for earlier, later in zip([0, *numbers], numbers)]
    return zlib.compress(struct.pack(f"<{len(steps)}i", *steps))


def _numbers(packed: bytes) -> list[int]:
    data = _inflated(packed, _NAME_BYTES)
    return list(accumulate(struct.unpack(f"<{len(data) // _NAME_BYTES}i", data)))


def _inflated(packed: bytes, bytes_for_each: int) -> bytes:
    inflater = zlib.decompressobj()
    data = inflater.decompress(packed, _MOST_TESTS * bytes_for_each)
    if not data or not inflater.eof:
        raise damaged()
    return data


def tests_of(part: Part, names: Mapping[int, Name]) -> Batch:
    try:
        columns = _columns(part, names)
    except (zlib.error, struct.error, LookupError):
        raise damaged() from None
    size = len(columns["test"]) * part.repeats
    if not 0 < size <= _MOST_TESTS:
        raise damaged()
    return Batch(size, {field: columns[field] * part.repeats for field in (*FIELDS, LINE)})


def _columns(part: Part, names: Mapping[int, Name]) -> dict[str, Column]:
    numbers = _numbers(part.names)
    size = len(numbers)
    columns: dict[str, Column] = dict(zip(NAME_FIELDS, map(list, zip(*map(names.__getitem__, numbers)))))
    results = struct.unpack(_results_layout(size), _inflated(part.results, _RESULT_BYTES))
    statuses, durations, lines = results[:size], results[size : 2 * size], results[2 * size :]
    columns["status"] = list(map(_STATUSES.__getitem__, statuses))
    columns["duration"] = [seconds if abs(seconds) <= _LONGEST_SECONDS else None for seconds in durations]
    columns[LINE] = [line or None for line in lines]
    columns |= {field: [None] * size for field in NOTE_FIELDS}
    for row, *note in part.notes:
        for field, text in zip(NOTE_FIELDS, note):
            columns[field][row] = text
    return columns
