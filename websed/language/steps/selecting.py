"""The steps that choose records or put them in order: @where, @first, @last, @unique and @sort."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence, Set
from itertools import compress, takewhile

from websed.language.expressions.nodes import Expression
from websed.language.expressions.operators import Negative
from websed.language.expressions.parser import parse_expression
from websed.language.steps.base import (
    Batches,
    RecordStep,
    Step,
    StepContext,
    fields,
    parse_count,
    parse_expressions,
    parse_names,
)
from websed.limits import Limits
from websed.records.batch import ROWS_AT_ONCE, Batch, check_held, merged
from websed.records.environment import Environment
from websed.records.values import Column, Value, order_keys

_LEAST_HELD = 10_000  # @unique takes in this many records before it first drops repeats


class Where(RecordStep):
    """`@where EXPR`: keeps the records for which a condition holds."""

    def parse(self, text: str, limits: Limits) -> None:
        self._condition = parse_expression(text, self.line, limits)
        self.reads = (self._condition,)

    def apply(self, batch: Batch, environment: Environment) -> Batch:
        return batch.keep(self.holds(batch, environment))

    def holds(self, batch: Batch, environment: Environment) -> Column:
        """Whether each record would be kept."""
        return self._condition.holds(batch, environment)


class First(Step):
    """`@first N` or `@first newest`: keeps the first records, and reads no further."""

    reads = ()

    def parse(self, text: str, limits: Limits) -> None:
        self._count = None if text == "newest" else parse_count(text, "@first", self.line)

    def run(self, batches: Batches, context: StepContext) -> Batches:
        newest = context.run_options.newest
        if self._count is not None:
            return self._first(self._count, batches)
        return self._first(newest.most, batches) if newest else batches

    def _first(self, left: int, batches: Batches) -> Batches:
        for batch in batches:
            yield batch.slice(0, left)
            left -= batch.size
            # Even `@first 0` waits for one record, since it is a miss if there is none at all.
            if left <= 0 and batch.size:
                return


class Last(Step):
    """`@last N`: keeps the last records, and holds little more than those."""

    reads = ()

    def parse(self, text: str, limits: Limits) -> None:
        self._count = parse_count(text, "@last", self.line)

    def run(self, batches: Batches, context: StepContext) -> Batches:
        kept: deque[Batch] = deque()
        size = 0
        for batch in batches:
            kept.append(batch)
            size += batch.size
            # The oldest batch goes once the others hold enough.
            while kept and size - kept[0].size >= self._count:
                size -= kept.popleft().size
            check_held(min(size, self._count), context.environment.limits)
        if kept:
            surplus = max(size - self._count, 0)
            kept[0] = kept[0].slice(surplus, kept[0].size)
        yield from kept


class Unique(Step):
    """`@unique a, b`: keeps the last record for each key, in the order that the keys were first seen."""

    def parse(self, text: str, limits: Limits) -> None:
        self._keys = parse_names(text, "@unique", self.line)
        self.reads = fields(self._keys, self.line)

    def run(self, batches: Batches, context: StepContext) -> Batches:
        limits = context.environment.limits
        held: list[Batch] = []
        size = 0
        distinct = 0
        for batch in batches:
            held.append(batch)
            size += batch.size
            # Repeats are dropped each time the records double, so memory follows the values and time the records.
            if size > 2 * distinct + _LEAST_HELD:
                held = [self._without_repeats(held, limits)]
                size = distinct = held[0].size
        yield from self._without_repeats(held, limits).in_parts()

    def _without_repeats(self, batches: list[Batch], limits: Limits) -> Batch:
        records = merged(batches, limits)
        return records.take(list(last_rows(records, self._keys).values()))


class Sort(Step):
    """`@sort EXPR, -EXPR`: orders the records. Those that are equal keep their order."""

    def parse(self, text: str, limits: Limits) -> None:
        self.reads = self._keys = parse_expressions(text, self.line, limits)

    def by_leading_keys_in(self, names: Set[str]) -> Sort | None:
        """The same sort, by as many of its first keys as need only these fields."""

        def is_known(key: Expression) -> bool:
            inputs = set(key.inputs())
            return bool(inputs) and inputs <= names and not key.has_aggregate()

        sort = self.copy()
        sort.reads = sort._keys = tuple(takewhile(is_known, self._keys))
        return sort if sort.reads else None

    def run(self, batches: Batches, context: StepContext) -> Batches:
        environment = context.environment
        records = merged(self.with_totals(batches, environment), environment.limits)
        order = list(range(records.size))
        # Sorting is stable, so the key that matters most goes last.
        for key in reversed(self._keys):
            descends = isinstance(key, Negative)
            if descends:
                key = key.operands[0]  # it may be a word, which has no negative
            order = _sorted(order, key.values(records, environment), descends, environment.decimal)
        for start in range(0, records.size, ROWS_AT_ONCE):
            yield records.take(order[start : start + ROWS_AT_ONCE])


def last_rows(records: Batch, names: Sequence[str]) -> dict[Value, int]:
    """The row of the last record for each key, in the order that the keys were first seen."""
    return dict(zip(records.keys(names), range(records.size)))


def _sorted(rows: list[int], column: Column, descends: bool, decimal: str) -> list[int]:
    """Orders the rows by a column. Absent and empty values go last, in either direction."""
    if None not in column and "" not in column:
        rows.sort(key=order_keys(column, decimal).__getitem__, reverse=descends)
        return rows

    is_present = [value is not None and value != "" for value in column]
    present_keys = order_keys(list(compress(column, is_present)), decimal)
    keys = dict(zip(compress(range(len(column)), is_present), present_keys))
    present = [row for row in rows if is_present[row]]
    absent = [row for row in rows if not is_present[row]]
    return sorted(present, key=keys.__getitem__, reverse=descends) + absent
