"""Remembers what was worked out from some columns, since night after night has the same names of tests."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from websed.records.values import Column, shown

Result = TypeVar("Result")

_MOST_ROWS = 250_000  # in all that one function remembers
_LEAST_ROWS = 100  # for fewer, the work is quicker than the look-up


class ColumnMemo(Generic[Result]):
    """Decorates a function of columns, and keeps its latest results. No one may change the columns or the result.

    `lru_cache` would hash every value. This compares them, which costs next to nothing once they are the same objects.
    """

    def __init__(self, function: Callable[..., Result]) -> None:
        self._function = function
        self._kept: dict[Hashable, tuple[tuple[Column, ...], Result]] = {}

    def __call__(self, *columns: Column) -> Result:
        size = len(columns[0])
        if not _LEAST_ROWS <= size <= _MOST_ROWS:
            return self._function(*columns)
        key = size, *(shown(value)[-100:] for column in columns for value in column[:: size // 3])
        kept = self._kept.get(key)
        if kept is None or kept[0] != columns:
            kept = columns, self._function(*columns)
            # Other threads may be reading the dictionary, so it is replaced and never changed.
            is_full = sum(len(each[0][0]) for each in self._kept.values()) + size > _MOST_ROWS
            self._kept = ({} if is_full else self._kept) | {key: kept}
        return kept[1]
