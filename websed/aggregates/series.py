"""`all()`, `spark()` and `median()`, which keep every value."""

from __future__ import annotations

from websed.aggregates.base import Aggregate
from websed.records.batch import check_held
from websed.records.drawings.small import spark
from websed.records.values import Column, Value


class All(Aggregate):
    _held = 0  # over all groups

    def start(self, values: Column) -> Column:
        self._held += len(values)
        check_held(self._held, self.environment.limits)
        return list(values)  # a copy, since `merge` adds to it

    def merge(self, earlier: Column, later: Column) -> Column:
        earlier += later
        return earlier


class Spark(All):
    def start(self, values: Column) -> Column:
        return super().start(self.environment.numbers(values, self.argument))

    def result(self, state: Column) -> Value:
        return spark(state)


class Median(All):
    def start(self, values: Column) -> Column:
        return super().start(self.environment.numbers(values, self.argument))

    def result(self, state: Column) -> Value:
        from statistics import median

        return median(state)
