"""`distinct()`: each value once, in the order that they were first seen."""

from __future__ import annotations

from websed.aggregates.base import Aggregate
from websed.records.batch import check_held
from websed.records.values import Column, Value, as_keys

ByKey = dict[Value, Value]


class Distinct(Aggregate):
    def start(self, values: Column) -> ByKey:
        return dict(zip(as_keys(values), values))

    def merge(self, earlier: ByKey, later: ByKey) -> ByKey:
        earlier |= later
        check_held(len(earlier), self.environment.limits)
        return earlier

    def result(self, state: ByKey) -> Column:
        return list(state.values())
