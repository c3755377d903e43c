"""`@where EXPR`."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence, Set
from itertools import compress, repeat, takewhile

from websed.errors import Miss, quoted
from websed.language.expressions.nodes import Expression
from websed.language.expressions.operators import Negative
from websed.language.expressions.parser import parse_expression
from websed.language.steps.base import (
    Batches,
    Position,
    RecordStep,
    Step,
    StepContext,
    fields,
    parse_count,
    parse_expressions,
    parse_names,
)
from websed.limits import Limits
from websed.records.batch import ROWS_AT_ONCE, Batch, Origin, check_held, merged
from websed.records.environment import Environment
from websed.records.values import Column, Value, as_keys, order_keys


class Where(RecordStep):
    def parse(self, text: str, limits: Limits) -> None:
        self._condition = parse_expression(text, self.line, limits)
        self.reads = (self._condition,)

    def apply(self, batch: Batch, environment: Environment) -> Batch:
        return batch.keep(self.holds(batch, environment))

    def holds(self, batch: Batch, environment: Environment) -> Column:
        return self._condition.holds(batch, environment)


# `@first N`, and `@first newest`.


class First(Step):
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


# `@last N`.


class Last(Step):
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


# What the steps that bring records together by a key share.


def last_rows(records: Batch, names: Sequence[str]) -> dict[Value, int]:
    """The row of the last record for each key, in the order that the keys were first seen."""
    return dict(zip(records.keys(names), range(records.size)))


class Groups:
    """The keys in the order that they were first seen, each with the documents that its records came from."""

    def __init__(self, names: Sequence[str], has_one_document: bool) -> None:
        self._has_one_document = has_one_document
        self._keys: dict[Value, None] = {}
        # For each field, the value that a key stands for, where that is not the key itself.
        self._values: dict[str, dict[Value, Value]] = {name: {} for name in names}
        self._documents: dict[Value, list[int]] = {}

    def __len__(self) -> int:
        return len(self._keys)

    def add(self, batch: Batch) -> Sequence[Value]:
        """Returns the key of each record."""
        keys = batch.keys(list(self._values))
        distinct = set(keys)
        if not self._keys.keys() >= distinct:
            self._keys |= dict.fromkeys(keys)
            self._note_values(batch)
        if batch.size and not self._has_one_document:  # the usual case needs no Python for each key
            self._note_documents(keys, distinct, batch)
        return keys

    def _note_values(self, batch: Batch) -> None:
        for name, values in self._values.items():
            column = batch.column(name)
            keys = as_keys(column)
            if keys is not column:
                for key, value in zip(keys, column):
                    values.setdefault(key, value)

    def _note_documents(self, keys: Sequence[Value], distinct: Iterable[Value], batch: Batch) -> None:
        origins = batch.origins
        pairs: Iterable[tuple[Value, Origin]] = zip(keys, origins)
        if origins.count(origins[0]) == batch.size:
            pairs = zip(distinct, repeat(origins[0]))
        for key, origin in pairs:
            documents = self._documents.setdefault(key, [])
            if tuple(documents[-1:]) != origin:
                documents += origin

    def keys(self) -> list[Value]:
        return list(self._keys)

    def columns(self, keys: list[Value]) -> dict[str, Column]:
        """The fields that these keys were made of."""
        columns = {}
        for index, (name, values) in enumerate(self._values.items()):
            column = keys if len(self._values) == 1 else [key[index] for key in keys]
            columns[name] = list(map(values.get, column, column)) if values else column
        return columns

    def origins(self) -> list[Origin]:
        if self._has_one_document:
            return [(0,)] * len(self)
        return [tuple(dict.fromkeys(self._documents[key])) for key in self._keys]


# `@unique a, b`.

_LEAST_HELD = 10_000


class Unique(Step):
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


# `@sort EXPR, -EXPR`.


class Sort(Step):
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


def _sorted(rows: list[int], column: Column, descends: bool, decimal: str) -> list[int]:
    """Absent and empty values go last, in either direction."""
    if None not in column and "" not in column:
        rows.sort(key=order_keys(column, decimal).__getitem__, reverse=descends)
        return rows

    is_present = [value is not None and value != "" for value in column]
    present_keys = order_keys(list(compress(column, is_present)), decimal)
    keys = dict(zip(compress(range(len(column)), is_present), present_keys))
    present = [row for row in rows if is_present[row]]
    absent = [row for row in rows if not is_present[row]]
    return sorted(present, key=keys.__getitem__, reverse=descends) + absent


# The order that the @sort steps above a step have given to its documents.


class DocumentOrder:
    """A document may have no records to show its place, so the same sorts are run on one record for each document."""

    def __init__(self, position: Position, line: int) -> None:
        self._line = line
        self._steps = _needed_for_sorting(_on_documents(position))
        self.inputs = frozenset(name for step in self._steps for name in step.inputs())
        self._doubtful = sorted(self.inputs & position.filled_down)

    def numbers(self, context: StepContext) -> Sequence[int]:
        """Of the documents that have been started, which below a @sort are all."""
        if not self._steps:
            return range(len(context.documents))
        batches = iter([context.as_records(self.inputs)])
        as_read = list(range(len(context.documents)))
        for step in self._steps:
            batches = step.run(batches, context)
        numbers = [number for batch in batches for (number,) in batch.origins]
        if self._doubtful and numbers[-2:] != as_read[-2:]:
            name = self._doubtful[0]
            cause = f"a @sort by {quoted(name)} may be meant for the documents or only for their records"
            mend = f"add {name}.pick=first if it orders the documents, or else move the @sort below this line"
            raise Miss(cause, mend, self._line)
        return numbers


def _on_documents(position: Position) -> list[Step]:
    """The earlier sorts and lets that need only what a whole document has."""
    known = set(position.of_documents)
    steps: list[Step] = []
    for step in position.earlier:
        if isinstance(step, Sort):
            if sort := step.by_leading_keys_in(known):
                steps.append(sort)
        elif step.only_gives_fields and step.reads_only(known):
            steps.append(step)
            known.update(step.gives)
        else:
            known.difference_update(step.gives)
    return steps


def _needed_for_sorting(steps: list[Step]) -> list[Step]:
    needed = []
    wanted: set[str] = set()
    for step in reversed(steps):
        if isinstance(step, Sort) or not wanted.isdisjoint(step.gives):
            needed.append(step)
            wanted.update(step.inputs())
    return needed[::-1]
