"""`count()`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import compress

from websed.aggregates.base import EVERYTHING, Aggregate
from websed.records.environment import Environment
from websed.records.values import Column, Value


class Count(Aggregate):
    """A Counter does the work of `start` and `merge` for all groups at once, with no Python for each record."""

    takes_condition = True

    def __init__(self, argument: str, environment: Environment) -> None:
        super().__init__(argument, environment)
        self._counts: Counter[Value] = Counter()

    def add(self, column: Column, keys: Sequence[Value] | None) -> None:
        if keys is None:
            self._counts[EVERYTHING] += len(list(filter(None, column)))
        else:
            self._counts.update(compress(keys, column))

    def value(self, key: Value) -> Value:
        return self._counts[key]
