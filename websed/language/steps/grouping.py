"""`@group a, b, n=count()`."""

from __future__ import annotations

from websed.errors import Miss, WrongBlock, quoted
from websed.language.expressions.aggregates import Totals
from websed.language.expressions.nodes import Expression, Name
from websed.language.expressions.parser import parse_list
from websed.language.steps.base import Batches, Step, StepContext, check_new_name, fields, parse_roles
from websed.language.steps.selecting import Groups
from websed.limits import Limits
from websed.records.batch import UNLISTED, Batch, Origin, Schema, check_columns, check_held
from websed.records.values import Value, shown, texts


class Group(Step):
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
        totals = Totals(self._results.values(), environment)
        groups = Groups(self._keys, context.has_one_document)
        for batch in batches:
            totals.add(batch, groups.add(batch))
            check_held(len(groups), environment.limits)

        keys, origins = self._with_empty_groups(groups, context)
        records = Batch(len(keys), groups.columns(keys), origins)
        operands = records.plus(totals.columns(keys))
        results = {name: expression.values(operands, environment) for name, expression in self._results.items()}
        yield from records.plus(results).in_parts()

    def _with_empty_groups(self, groups: Groups, context: StepContext) -> tuple[list[Value], list[Origin]]:
        """A total over everything, or for each document, stands even where it has no records."""
        if not self._keys and not groups:
            return [()], [()]
        if self._keys == ["_path"]:
            context.finish_documents()
            origins = {document.path: (document.number,) for document in context.documents}
            if origins.keys() >= set(groups.keys()):  # in JSON, a key named _path need not be a document's path
                return list(origins), list(origins.values())
        return groups.keys(), groups.origins()


# `@pivot row, column, value`.


class Pivot(Step):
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
        rows = Groups([self._row], context.has_one_document)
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
        """The second could cover a failure."""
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
