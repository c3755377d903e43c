"""The steps that make one record of many: @group and @pivot."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import repeat

from websed.errors import Miss, WrongBlock, quoted
from websed.language.expressions.aggregates import Aggregation
from websed.language.expressions.nodes import Expression, Name
from websed.language.expressions.parser import parse_list
from websed.language.steps.base import Batches, Step, StepContext, check_new_name, fields, parse_roles
from websed.limits import Limits
from websed.records.batch import UNLISTED, Batch, Origin, Schema, check_columns, check_held
from websed.records.values import Column, Value, as_keys, shown, texts


class GroupStep(Step):
    """`@group a, b, n=count()`: gives a record for each key, with aggregates over the records that have it."""

    makes_new_records = True

    def parse(self, text: str, limits: Limits) -> None:
        items = parse_list(text, self.line, limits)
        self._keys: list[str] = []
        self._results: dict[str, Expression] = {}
        for target, expression in items:
            if target:
                check_new_name(target, self.line)
                self._results[target] = expression
            elif isinstance(expression, Name):
                self._keys.append(expression.text)
            else:
                cause = f"{quoted(expression.text)} needs a name in @group"
                raise WrongBlock(cause, f"write name={expression.text}", self.line)
        if len({*self._keys, *self._results}) < len(items):
            raise WrongBlock("@group gives one name twice", "rename one", self.line)
        self.reads = tuple(expression for _, expression in items)
        self.gives = tuple(self._results)

    def schema(self, given: Schema) -> Schema:
        for expression in self._results.values():
            for name in expression.names(into_aggregates=False):
                if name not in self._keys:
                    mend = f"use an aggregate such as first({name}), or group by it"
                    raise WrongBlock(f"{quoted(name)} has many values in a group", mend, self.line)
        return given.only(self._keys).setting(self.gives)

    def run(self, batches: Batches, context: StepContext) -> Batches:
        environment = context.environment
        totals = Aggregation(self._results.values(), environment)
        groups = _GroupKeys(self._keys, context.has_one_document)
        for batch in batches:
            totals.add(batch, groups.add(batch))
            check_held(len(groups), environment.limits)

        keys, origins = self._with_empty_groups(groups, context)
        records = Batch(len(keys), groups.columns(keys), origins)
        operands = records.plus(totals.columns(keys))
        results = {name: expression.values(operands, environment) for name, expression in self._results.items()}
        yield from records.plus(results).in_parts()

    def _with_empty_groups(self, groups: _GroupKeys, context: StepContext) -> tuple[list[Value], list[Origin]]:
        """The keys and origins of the groups.

        A total over everything, or for each document, stands even with no records.
        """
        if not self._keys and not groups:
            return [()], [()]
        if self._keys == ["_path"]:
            context.finish_documents()
            origins = {document.path: (document.number,) for document in context.documents}
            if origins.keys() >= set(groups.keys()):  # in JSON, a key named _path need not be a document's path
                return list(origins), list(origins.values())
        return groups.keys(), groups.origins()


class Pivot(Step):
    """`@pivot row, column, value`: gives a record for each row, with a field for each value of `column`."""

    makes_new_records = True
    has_open_fields = True

    def parse(self, text: str, limits: Limits) -> None:
        names = parse_roles(text, "@pivot", self.line, ("row", "column", "value"))
        self._row, self._column, self._value = names
        self.reads = fields(names, self.line)

    def schema(self, given: Schema) -> Schema:
        return given.only([self._row], is_open=True)

    def run(self, batches: Batches, context: StepContext) -> Batches:
        limits = context.environment.limits
        rows = _GroupKeys([self._row], context.has_one_document)
        cells: dict[str, dict[Value, Value]] = {}  # by heading, and then by row
        for batch in batches:
            keys = rows.add(batch)
            for key, heading, value in zip(keys, self._headings(batch), batch.column(self._value)):
                earlier = cells.setdefault(heading.lstrip(UNLISTED), {}).setdefault(key, value)
                if earlier is not value and shown(earlier) != shown(value):
                    raise self._two_values(key, heading, earlier, value)
            check_columns(len(cells), limits)
            check_held(len(rows), limits, len(cells))

        if self._row in cells:
            cause = f"@pivot would have two columns named {quoted(self._row)}"
            raise Miss(cause, "rename the row's field", self.line)
        keys = rows.keys()
        columns = rows.columns(keys)
        for heading, column in cells.items():
            columns[heading] = list(map(column.get, keys))
        yield from Batch(len(rows), columns, rows.origins()).in_parts()

    def _two_values(self, key: Value, heading: str, one: Value, other: Value) -> Miss:
        """The miss for a cell with two values. To keep either could cover a failure."""
        cell = f"{self._row} is {quoted(shown(key))} and {self._column} is {quoted(heading)}"
        cause = f"where {cell}, {self._value} is both {quoted(shown(one))} and {quoted(shown(other))}"
        mend = f"combine them with @group, or keep the last with @unique {self._row}, {self._column}"
        return Miss(cause, mend, self.line)

    def _headings(self, batch: Batch) -> list[str]:
        headings = batch.column(self._column)
        if None in headings:
            cause = f"a record has no {quoted(self._column)}, so @pivot has no column for it"
            raise Miss(cause, f"give it a default, or add @where {self._column}", self.line)
        return texts(headings)


class _GroupKeys:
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
        """Takes in a batch, and returns the key of each record."""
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
        """For each key, the documents that its records came from."""
        if self._has_one_document:
            return [(0,)] * len(self)
        return [tuple(dict.fromkeys(self._documents[key])) for key in self._keys]
