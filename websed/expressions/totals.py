"""Aggregates, worked out as the batches pass, for all records or for each group."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

from websed.errors import Miss, WebSedError, quoted
from websed.expressions.evaluator import Evaluator, total_column
from websed.language.model import Node
from websed.records.batch import Batch, check_held
from websed.records.drawings import spark
from websed.records.values import Column, Value, all_numbers, natural_key, number, present_values, shown, texts

EVERYTHING = ()  # the key of the one group that holds all records


class _Total:
    """One aggregate's running state for each group."""

    def __init__(self, node: Node, line: int, evaluator: Evaluator) -> None:
        self._node, self._line, self._evaluator = node, line, evaluator
        self._states: dict[Value, Any] = {}
        self._counts: Counter[Value] = Counter()
        self._held = 0

    def add(self, batch: Batch, keys: Sequence[Value] | None) -> None:
        kind, args = self._node.value, self._node.args
        if kind == "count":
            holds = self._evaluator.holds(args[0], batch, self._line) if args else None
            if keys is None:
                self._counts[EVERYTHING] += batch.size if holds is None else sum(map(bool, holds))
            else:
                self._counts.update(keys if holds is None else compress(keys, holds))
            return
        column = self._evaluator.values(args[0], batch, self._line)
        try:
            for key, values in _grouped(column, keys).items():
                if values := present_values(values):
                    self._states[key] = self._folded(self._states.get(key), values)
        except WebSedError as error:
            raise error.at(self._line) from None

    def _folded(self, state: Any, values: Column) -> Any:
        kind = self._node.value
        if kind in ("sum", "mean", "spark"):
            values = self._evaluator.numbers(values, self._node.args[0].text)
        if kind in ("sum", "mean"):
            total, count = state or (0, 0)
            return sum(values, total), count + len(values)
        if kind in ("all", "spark"):
            self._held += len(values)
            check_held(self._held, self._evaluator.budget.limits)
            state = state or []
            state += values
            return state
        if kind in ("min", "max"):
            return self._extreme(values if state is None else [state, *values])
        return values[-1] if kind == "last" else values[0] if state is None else state

    def _extreme(self, values: Column) -> Value:
        choose, decimal = min if self._node.value == "min" else max, self._evaluator.decimal
        if (numbers := all_numbers(values[1:], decimal)) is not None and (
            first := number(values[0], decimal)
        ) is not None:
            return choose([first, *numbers])
        words = [value for value in values if number(value, decimal) is None]
        if len(words) < len(values):
            cause = f"{self._node.args[0].text} is {quoted(shown(words[0]))} in one record, and a number in another"
            raise Miss(cause, "leave such values out with @where; a decimal comma needs '@decimal ,'")
        return choose(set(texts(values)), key=natural_key)

    def result(self, key: Value) -> Value:
        kind, state = self._node.value, self._states.get(key)
        if kind == "count":
            return self._counts[key]
        if state is None:
            return None
        if kind in ("sum", "mean"):
            return state[0] if kind == "sum" else state[0] / state[1]
        return spark(state) if kind == "spark" else state


def _grouped(column: Column, keys: Sequence[Value] | None) -> dict[Value, Column]:
    if keys is None:
        return {EVERYTHING: column}
    groups: dict[Value, Column] = defaultdict(list)
    for key, value in zip(keys, column):
        groups[key].append(value)
    return groups


class Totals:
    """The aggregates in some expressions, each given with its line. One that is written twice is worked out once."""

    def __init__(self, expressions: Iterable[tuple[Node, int]], evaluator: Evaluator) -> None:
        self._totals = {
            total_column(aggregate): _Total(aggregate, line, evaluator)
            for node, line in expressions
            for aggregate in node.aggregates()
        }

    def __bool__(self) -> bool:
        return bool(self._totals)

    def add(self, batch: Batch, keys: Sequence[Value] | None = None) -> None:
        for total in self._totals.values():
            total.add(batch, keys)

    def values(self) -> dict[str, Value]:
        return {name: total.result(EVERYTHING) for name, total in self._totals.items()}

    def columns(self, keys: Sequence[Value]) -> dict[str, Column]:
        return {name: list(map(total.result, keys)) for name, total in self._totals.items()}
