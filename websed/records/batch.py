"""Records travel in batches, as columns, so that the work for each record is done inside Python's built-ins."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress

from websed.limits import Limits
from websed.records.values import Column, Value, hashable, joined
from websed.spool import Spool

# A column whose name starts with this can be used by the rest of its name, but is never listed.
UNLISTED = "\0"
# The place of each record's document among the block's documents.
DOCUMENT = UNLISTED + "#"
ROWS_AT_ONCE = 4096


class Batch:
    """Columns are shared between batches, so none is ever changed in place."""

    __slots__ = ("columns", "size")

    def __init__(self, size: int, columns: dict[str, Column]) -> None:
        self.size = size
        self.columns = columns

    def __reduce__(self) -> tuple[object, ...]:
        """To disk or another process, a column of plain texts goes as one text, which is many times faster."""
        return _unpacked, (self.size, {name: _packed(column) for name, column in self.columns.items()})

    def find(self, name: str) -> Column | None:
        column = self.columns.get(name)
        return self.columns.get(UNLISTED + name) if column is None else column

    def column(self, name: str) -> Column:
        column = self.find(name)
        return [None] * self.size if column is None else column

    def listed(self) -> list[str]:
        return [name for name in self.columns if not name.startswith(UNLISTED)]

    def keys(self, names: Sequence[str]) -> Sequence[Value]:
        """For each record, something hashable that stands for its values of these fields."""
        columns = [hashable(self.column(name)) for name in names]
        return columns[0] if len(columns) == 1 else list(zip(*columns)) if columns else [()] * self.size

    def plus(self, columns: dict[str, Column]) -> Batch:
        return Batch(self.size, self.columns | columns)

    def plus_constants(self, values: dict[str, Value]) -> Batch:
        return self.plus({name: [value] * self.size for name, value in values.items()})

    def take(self, rows: Sequence[int]) -> Batch:
        return Batch(len(rows), {name: list(map(column.__getitem__, rows)) for name, column in self.columns.items()})

    def keep(self, truths: Column) -> Batch:
        return self.take(list(compress(range(self.size), truths)))

    def slice(self, start: int, end: int) -> Batch:
        size = len(range(self.size)[start:end])
        return Batch(size, {name: column[start:end] for name, column in self.columns.items()})

    def in_parts(self) -> Iterator[Batch]:
        return (self.slice(start, start + ROWS_AT_ONCE) for start in range(0, self.size, ROWS_AT_ONCE))

    def row(self, index: int) -> dict[str, Value]:
        return {name: column[index] for name, column in self.columns.items()}

    def weight(self) -> int:
        """Roughly the bytes that it holds, judged by its first record."""
        first = self.row(0).values() if self.size else ()
        return 200 + self.size * sum(60 + len(value) if isinstance(value, str) else 30 for value in first)


def _packed(column: Column) -> Column | str:
    if column and column[0] is not column[-1] and set(map(type, column)) == {str}:
        text = joined(column, "\0")
        if text is not None and text.count("\0") == len(column) - 1:
            return text
    return column


def _unpacked(size: int, columns: dict[str, Column | str]) -> Batch:
    return Batch(size, {name: each.split("\0") if isinstance(each, str) else each for name, each in columns.items()})


def merged(batches: Iterable[Batch], limits: Limits) -> Batch:
    """All the records in one batch. This is where the limit on records held applies."""
    size = 0
    columns: dict[str, Column] = {}
    for batch in batches:
        check_held(size + batch.size, limits, len(batch.columns))
        for name, column in batch.columns.items():
            whole = columns.setdefault(name, [])
            whole += [None] * (size - len(whole))
            whole += column
        check_columns(len(columns), limits)
        size += batch.size
    for whole in columns.values():
        whole += [None] * (size - len(whole))
    return Batch(size, columns)


def spooled(batches: Iterable[Batch]) -> Spool[Batch]:
    spool: Spool[Batch] = Spool()
    for batch in batches:
        spool.append(batch, batch.weight())
    return spool


def check_held(records: int, limits: Limits, fields: int = 1) -> None:
    """A wide record counts as one for each ten fields."""
    limits.check("records", records * max(fields / 10, 1), "too many records must be held at once")


def check_columns(count: int, limits: Limits) -> None:
    limits.check("columns", count, "the records have too many fields")
