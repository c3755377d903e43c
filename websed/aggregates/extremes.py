"""`min()` and `max()`: of numbers if all the values are, else of words in natural order."""

from __future__ import annotations

from collections.abc import Callable

from websed.aggregates.base import Aggregate
from websed.errors import Miss, quoted
from websed.records.values import Column, Value, all_numbers, natural_key, number, shown, texts


class Min(Aggregate):
    choose: Callable[..., Value] = min

    def start(self, values: Column) -> Value:
        decimal = self.environment.decimal
        numbers = all_numbers(values, decimal)
        if numbers is not None:
            return type(self).choose(numbers)
        words = [value for value in values if number(value, decimal) is None]
        if len(words) < len(values):
            cause = f"{self.argument} is {quoted(shown(words[0]))} in one record, and a number in another"
            raise Miss(cause, "leave such values out with @where; a decimal comma needs '@decimal ,'")
        return type(self).choose(set(texts(values)), key=natural_key)

    def merge(self, earlier: Value, later: Value) -> Value:
        return self.start([earlier, later])


class Max(Min):
    choose = max
