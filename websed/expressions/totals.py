"""Works out the aggregates in some expressions, as the batches pass."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import TYPE_CHECKING, cast

from websed.aggregates import AGGREGATES
from websed.aggregates.base import EVERYTHING, Aggregate
from websed.errors import WebSedError
from websed.expressions.base import Expression
from websed.records.batch import Batch, spooled
from websed.records.environment import Environment
from websed.records.values import Column, Value

if TYPE_CHECKING:
    from websed.expressions.calls import AggregateCall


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
