"""The functions over many records, such as `count()` and `sum()`, and `Aggregation`, which works them out.

A new aggregate is a subclass of `Aggregate` and a row of `AGGREGATES`. Every block loads this module, so the charts
and `statistics` are imported only where they are used.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from typing import Any, ClassVar

from websed.errors import Miss, WebSedError, WrongBlock, quoted
from websed.language.expressions.nodes import Call, Evaluation, Expression, Rows
from websed.records.batch import UNLISTED, Batch, Schema, check_held, spooled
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

State = Any
_EVERYTHING = ()  # the key of the one group that holds all records

_ByKey = dict[Value, Value]


class Aggregation:
    """Works out the aggregates in some expressions as the batches pass.

    One that is written twice is worked out once.
    """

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
        """Takes in a batch. `keys` has each record's group, or is None if they are all in one."""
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
        """Each aggregate's result over all the records, by the name of the column in which its call looks."""
        return {call.column: aggregate.value(_EVERYTHING) for call, aggregate in self._aggregates.items()}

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


def aggregates_in(expressions: Iterable[Expression]) -> dict[str, AggregateCall]:
    """The calls of aggregates in these expressions, by the name of the column in which each looks for its value."""
    nodes = (node for expression in expressions for node in expression.walk())
    return {node.column: node for node in nodes if isinstance(node, AggregateCall)}


class AggregateCall(Call):
    """A call of an aggregate. `Aggregation` works it out over all the records first, and hands it over in a column."""

    is_aggregate = True

    @property
    def column(self) -> str:
        """The name of the column that holds its result."""
        return UNLISTED + self.text

    @property
    def condition(self) -> Expression | None:
        """The second argument, which picks the records."""
        return self.operands[1] if len(self.operands) > 1 and not AGGREGATES[self.name].row_usage else None

    def check(self, schema: Schema) -> None:
        name, line = self.name, self.line
        least = 0 if AGGREGATES[name].takes_condition else 1
        # Python's max(a, b) must not quietly become the largest a where b is not zero.
        is_of_two_values = name in ("min", "max") and self.condition and not self.condition.is_condition
        if usage := AGGREGATES[name].row_usage:
            if len(self.operands) < 2:
                raise WrongBlock(f"{name}() takes two or more arguments", f"write {usage}", line)
        elif is_of_two_values or not least <= len(self.operands) <= 2:
            mend = f"write {name}(x), which works over all records, or add a condition, as in {name}(x, y > 0)"
            raise WrongBlock(f"{name}() takes one argument", mend, line)
        if any(operand.has_aggregate() for operand in self.operands):
            raise WrongBlock(f"{quoted(self.text)} holds another aggregate", "give that a name with @let", line)
        if not self.operands and not schema.has_records:
            raise WrongBlock(f"{name}() has no records to count", "add record_line, or use name.pick=count", line)

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        return evaluation.field(self.column, rows)


class Aggregate:
    """The running result of one call of an aggregate, with a state for each group.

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
        """The state of two parts together. It may change `earlier`."""
        raise NotImplementedError

    def result(self, state: State) -> Value:
        """The value that a group's final state stands for."""
        return state

    def add(self, column: Column, keys: Sequence[Value] | None) -> None:
        """Takes in a part of the records. `keys` has each record's group, or is None if they are all in one."""
        for key, values in _grouped(column, keys).items():
            present = present_values(values)
            if not present:
                continue
            state = self.start(present)
            if key in self.states:
                state = self.merge(self.states[key], state)
            self.states[key] = state

    def value(self, key: Value) -> Value:
        """The result for one group, which is absent if the group had no value."""
        if key not in self.states:
            return None
        return self.result(self.states[key])


def _grouped(column: Column, keys: Sequence[Value] | None) -> dict[Value, Column]:
    if keys is None:
        return {_EVERYTHING: column}
    groups: dict[Value, Column] = defaultdict(list)
    for key, value in zip(keys, column):
        groups[key].append(value)
    return groups


class Count(Aggregate):
    """`count()`: the number of records, or of those for which a condition holds.

    A Counter does the work of `start` and `merge` for all groups at once, with no Python for each record.
    """

    takes_condition = True

    def __init__(self, argument: str, environment: Environment) -> None:
        super().__init__(argument, environment)
        self._counts: Counter[Value] = Counter()

    def add(self, column: Column, keys: Sequence[Value] | None) -> None:
        if keys is None:
            self._counts[_EVERYTHING] += len(list(filter(None, column)))
        else:
            self._counts.update(compress(keys, column))

    def value(self, key: Value) -> Value:
        return self._counts[key]


class Sum(Aggregate):
    """`sum()`: the total of the numbers."""

    def start(self, values: Column) -> Number:
        total: Number = sum(self.environment.numbers(values, self.argument))
        return total

    def merge(self, earlier: Number, later: Number) -> Number:
        return earlier + later


class Mean(Aggregate):
    """`mean()`: the average of the numbers. Its state is a sum and a count."""

    def start(self, values: Column) -> tuple[Number, int]:
        return sum(self.environment.numbers(values, self.argument)), len(values)

    def merge(self, earlier: tuple[Number, int], later: tuple[Number, int]) -> tuple[Number, int]:
        return earlier[0] + later[0], earlier[1] + later[1]

    def result(self, state: tuple[Number, int]) -> float:
        total, count = state
        return total / count


class Min(Aggregate):
    """`min()`: the least of the numbers if all the values are numbers, else the first word in natural order."""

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
    """`max()`, which compares as `min()` does."""

    choose = max


class FirstValue(Aggregate):
    """`first()`: the earliest value that is present."""

    def start(self, values: Column) -> Value:
        return values[0]

    def merge(self, earlier: Value, later: Value) -> Value:
        return earlier


class LastValue(Aggregate):
    """`last()`: the latest value that is present."""

    def start(self, values: Column) -> Value:
        return values[-1]

    def merge(self, earlier: Value, later: Value) -> Value:
        return later


class Distinct(Aggregate):
    """`distinct()`: each value once, in the order that they were first seen."""

    def start(self, values: Column) -> _ByKey:
        return dict(zip(as_keys(values), values))

    def merge(self, earlier: _ByKey, later: _ByKey) -> _ByKey:
        earlier |= later
        check_held(len(earlier), self.environment.limits)
        return earlier

    def result(self, state: _ByKey) -> Column:
        return list(state.values())


class All(Aggregate):
    """`all()`: every value, as a list. It holds them all, and so do the aggregates that derive from it."""

    _held = 0  # over all groups

    def start(self, values: Column) -> Column:
        self._held += len(values)
        check_held(self._held, self.environment.limits)
        return list(values)  # a copy, since `merge` adds to it

    def merge(self, earlier: Column, later: Column) -> Column:
        earlier += later
        return earlier


class Median(All):
    """`median()`: the middle number, or the mean of the middle two."""

    def start(self, values: Column) -> Column:
        return super().start(self.environment.numbers(values, self.argument))

    def result(self, state: Column) -> Value:
        from statistics import median

        return median(state)


class Spark(All):
    """`spark()`: a sparkline of the numbers."""

    def start(self, values: Column) -> Column:
        return super().start(self.environment.numbers(values, self.argument))

    def result(self, state: Column) -> Value:
        from websed.records.charts import spark

        return spark(state)


class Chart(Aggregate):
    """`chart()`: a drawing of the latest rows, each of which is a label and a number for each series."""

    row_usage = "chart(label, series, ...)"

    def start(self, values: Column) -> Column:
        from websed.records.charts import MOST_POINTS

        return values[-MOST_POINTS:]

    def merge(self, earlier: Column, later: Column) -> Column:
        return self.start(earlier + later)

    def result(self, state: Column) -> Value:
        from websed.records.charts import Series, chart

        labels, *columns = zip(*state)
        series = [
            Series(name, self.environment.numbers([None if value == "" else value for value in column], name))
            for name, column in zip(self.row_names[1:], columns)
        ]
        return chart(list(map(shown, labels)), series)


AGGREGATES: dict[str, type[Aggregate]] = {
    "count": Count,
    "sum": Sum,
    "min": Min,
    "max": Max,
    "mean": Mean,
    "median": Median,
    "first": FirstValue,
    "last": LastValue,
    "all": All,
    "distinct": Distinct,
    "spark": Spark,
    "chart": Chart,
}
