"""The functions over many records. An aggregate is an `Aggregate` in a file of its own, and a row here."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any, ClassVar, cast

from websed.errors import Miss, WebSedError, quoted
from websed.language.expressions.nodes import Expression
from websed.records.batch import Batch, check_held, spooled
from websed.records.charts import MOST_POINTS, Series, chart, spark
from websed.records.environment import Environment
from websed.records.values import (
    Column,
    Number,
    Value,
    all_numbers,
    as_keys,
    natural_key,
    number,
    present_values,
    shown,
    texts,
)
from websed.registry import Registry

if TYPE_CHECKING:
    from websed.language.expressions.calls import AggregateCall
# What an aggregate must say of itself.

State = Any
EVERYTHING = ()  # the key of the one group that holds all records


class Aggregate:
    """One call of an aggregate, with a state for each group.

    Records arrive in parts. Each part gets a state from `start`, and `merge` joins the states, so no part is kept.
    """

    # If true, its argument is a condition, which may be left out.
    takes_condition: ClassVar[bool] = False
    # If set, it takes two or more arguments, as shown here, and each value is a tuple of them.
    row_usage: ClassVar[str] = ""
    row_names: Sequence[str] = ()  # those arguments, as they were written

    def __init__(self, argument: str, environment: Environment) -> None:
        self.argument = argument  # as it was written, for messages
        self.environment = environment
        self.states: dict[Value, State] = {}

    def start(self, values: Column) -> State:
        """The state of some values. There is at least one, and none is absent or empty."""
        raise NotImplementedError

    def merge(self, earlier: State, later: State) -> State:
        raise NotImplementedError

    def result(self, state: State) -> Value:
        return state

    def add(self, column: Column, keys: Sequence[Value] | None) -> None:
        """`keys` has each record's group, or is None if they are all in one."""
        for key, values in _grouped(column, keys).items():
            present = present_values(values)
            if not present:
                continue
            state = self.start(present)
            if key in self.states:
                state = self.merge(self.states[key], state)
            self.states[key] = state

    def value(self, key: Value) -> Value:
        """Absent for a group that had no value."""
        if key not in self.states:
            return None
        return self.result(self.states[key])


def _grouped(column: Column, keys: Sequence[Value] | None) -> dict[Value, Column]:
    if keys is None:
        return {EVERYTHING: column}
    groups: dict[Value, Column] = defaultdict(list)
    for key, value in zip(keys, column):
        groups[key].append(value)
    return groups


# The functions over many records. An aggregate is an `Aggregate` in a file of its own, and a row here.

AGGREGATES = Registry[Aggregate](
    {
        "count": "websed.language.expressions.aggregates:Count",
        "sum": "websed.language.expressions.aggregates:Sum",
        "min": "websed.language.expressions.aggregates:Min",
        "max": "websed.language.expressions.aggregates:Max",
        "mean": "websed.language.expressions.aggregates:Mean",
        "median": "websed.language.expressions.aggregates:Median",
        "first": "websed.language.expressions.aggregates:First",
        "last": "websed.language.expressions.aggregates:Last",
        "all": "websed.language.expressions.aggregates:All",
        "distinct": "websed.language.expressions.aggregates:Distinct",
        "spark": "websed.language.expressions.aggregates:Spark",
        "chart": "websed.language.expressions.aggregates:Chart",
    }
)


# `chart()`, whose values are rows: a label, and a number for each series.


class Chart(Aggregate):
    row_usage = "chart(label, series, ...)"

    def start(self, values: Column) -> Column:
        return values[-MOST_POINTS:]

    def merge(self, earlier: Column, later: Column) -> Column:
        return (earlier + later)[-MOST_POINTS:]

    def result(self, state: Column) -> Value:
        labels, *columns = zip(*state)
        series = [
            Series(name, self.environment.numbers([None if value == "" else value for value in column], name))
            for name, column in zip(self.row_names[1:], columns)
        ]
        return chart(list(map(shown, labels)), series)


# `count()`.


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


# `distinct()`: each value once, in the order that they were first seen.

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


# `first()` and `last()`.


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


# `min()` and `max()`: of numbers if all the values are, else of words in natural order.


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


# `all()`, `spark()` and `median()`, which keep every value.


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


# `sum()` and `mean()`.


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


# Works out the aggregates in some expressions, as the batches pass.


def aggregates_in(expressions: Iterable[Expression]) -> dict[str, AggregateCall]:
    """By the name of the column in which each looks for its value."""
    nodes = (node for expression in expressions for node in expression.walk())
    calls = (cast("AggregateCall", node) for node in nodes if node.is_aggregate)
    return {call.column: call for call in calls}


class Totals:
    """An aggregate that is written twice is worked out once."""

    def __init__(self, expressions: Iterable[Expression], environment: Environment) -> None:
        self._environment = environment
        self._aggregates = {call: self._aggregate(call) for call in aggregates_in(expressions).values()}

    def _aggregate(self, call: AggregateCall) -> Aggregate:
        argument = call.operands[0].text if call.operands else ""
        aggregate = AGGREGATES[call.name](argument, self._environment)
        aggregate.row_names = [operand.text for operand in call.operands]
        return aggregate

    def __bool__(self) -> bool:
        return bool(self._aggregates)

    def add(self, batch: Batch, keys: Sequence[Value] | None = None) -> None:
        """`keys` has each record's group."""
        for call, aggregate in self._aggregates.items():
            try:
                self._add_to(aggregate, call, batch, keys)
            except WebSedError as error:
                raise error.at(call.line) from None

    def _add_to(self, aggregate: Aggregate, call: AggregateCall, batch: Batch, keys: Sequence[Value] | None) -> None:
        if call.condition:
            holds = call.condition.holds(batch, self._environment)
            batch = batch.keep(holds)
            keys = keys and list(compress(keys, holds))
        if not call.operands:
            column: Column = [True] * batch.size
        elif aggregate.row_usage:
            column = list(zip(*(operand.values(batch, self._environment) for operand in call.operands)))
        elif aggregate.takes_condition:
            column = call.operands[0].holds(batch, self._environment)
        else:
            column = call.operands[0].values(batch, self._environment)
        aggregate.add(column, keys)

    def values(self) -> dict[str, Value]:
        """Over all the records, by the name of the column in which each call looks for it."""
        return {call.column: aggregate.value(EVERYTHING) for call, aggregate in self._aggregates.items()}

    def columns(self, keys: Sequence[Value]) -> dict[str, Column]:
        """As `values`, for each of these groups."""
        return {call.column: list(map(aggregate.value, keys)) for call, aggregate in self._aggregates.items()}

    def added_to(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Reads all the records, and then gives them again, each with the totals."""
        spool = spooled(batches)
        for batch in spool:
            self.add(batch)
        values = self.values()
        for batch in spool:
            yield batch.plus_constants(values)
