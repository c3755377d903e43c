"""`@pivot row, column, value`."""

from __future__ import annotations

from websed.errors import Miss, quoted
from websed.limits import Limits
from websed.records.batch import UNLISTED, Batch, check_columns, check_held
from websed.records.schema import Schema
from websed.records.values import Value, shown, texts
from websed.steps.arguments import fields, parse_roles
from websed.steps.base import Batches, Step, StepContext
from websed.steps.keys import Groups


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
