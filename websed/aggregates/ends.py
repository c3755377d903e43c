"""`first()` and `last()`."""

from __future__ import annotations

from websed.aggregates.base import Aggregate
from websed.records.values import Column, Value


class First(Aggregate):
    def start(self, values: Column) -> Value:
        return values[0]

    def merge(self, earlier: Value, later: Value) -> Value:
        return earlier


class Last(Aggregate):
    def start(self, values: Column) -> Value:
        return values[-1]

    def merge(self, earlier: Value, later: Value) -> Value:
        return later
