"""`sum()` and `mean()`."""

from __future__ import annotations

from websed.aggregates.base import Aggregate
from websed.records.values import Column, Number


class Sum(Aggregate):
    def start(self, values: Column) -> Number:
        total: Number = sum(self.environment.numbers(values, self.argument))
        return total

    def merge(self, earlier: Number, later: Number) -> Number:
        return earlier + later


class Mean(Aggregate):
    """Its state is a sum and a count."""

    def start(self, values: Column) -> tuple[Number, int]:
        return sum(self.environment.numbers(values, self.argument)), len(values)

    def merge(self, earlier: tuple[Number, int], later: tuple[Number, int]) -> tuple[Number, int]:
        return earlier[0] + later[0], earlier[1] + later[1]

    def result(self, state: tuple[Number, int]) -> float:
        total, count = state
        return total / count
