"""`@lookup test, KnownIssues`."""

from __future__ import annotations

import re

from websed.errors import Miss, WebSedError, WrongBlock, listing, quoted
from websed.limits import Limits
from websed.records.batch import UNLISTED, Batch
from websed.records.schema import Schema
from websed.records.values import Column, texts
from websed.steps.arguments import fields
from websed.steps.base import Batches, Position, Step, StepContext
from websed.steps.wildcards import KeyIndex


class Lookup(Step):
    has_open_fields = True

    reads_a_source = True
    _given: Schema

    def parse(self, text: str, limits: Limits) -> None:
        found = re.fullmatch(r"(\w+)\s*,\s*(\S.*)", text)
        if not found:  # the text is not quoted, since it may hold a password
            raise WrongBlock("@lookup needs a field and a table", "write @lookup test, KnownIssues", self.line)
        self._key, self._source = found.groups()
        self.reads = fields([self._key], self.line)

    def schema(self, given: Schema) -> Schema:
        given = given._replace(unlisted=given.unlisted | {"_lookup"})
        if given.is_open:
            return given
        return given._replace(is_open=True, leading=given.listed)

    def placed(self, position: Position) -> Step:
        lookup = self.copy()
        lookup._given = position.given
        return lookup

    def run(self, batches: Batches, context: StepContext) -> Batches:
        keys, columns = self._read(context)
        index = KeyIndex(texts(keys), context.environment.budget)
        summaries = {UNLISTED + "_lookup": _summaries(columns, len(keys))}
        is_first = True
        for batch in batches:
            is_first = False
            rows = index.first_rows(texts(batch.column(self._key)))
            yield batch.plus(
                {name: _filled(batch.find(name), column, rows) for name, column in (columns | summaries).items()}
            )
        if is_first:
            # The columns can be named with no record too. Listed ones would make the data's own seem unknown.
            prefix = UNLISTED if self._given.is_open else ""
            yield Batch(0, {prefix + name: [] for name in columns})

    def _read(self, context: StepContext) -> tuple[Column, dict[str, Column]]:
        """The table's keys, and the columns that it adds."""
        heading = self._key.lower().strip("_")  # as headings become names
        try:
            table = context.read_table(self._source, heading)
        except WebSedError as error:
            raise error.at(self.line) from None
        if heading not in table.columns:
            cause = f"the table of @lookup has no column {quoted(heading)}"
            raise Miss(cause, listing(table.listed(), "columns"), self.line)
        # The schema is asked, since a field that nothing uses is not in the records.
        added = [name for name in table.listed() if name != heading and not self._given.has(name)]
        return table.columns[heading], {name: table.columns[name] for name in added}


def _summaries(columns: dict[str, Column], size: int) -> Column:
    """Each row as one text, for a block that does not know the table's columns."""
    rows = zip(*map(texts, columns.values())) if columns else [()] * size
    return [", ".join(filter(None, row)) or "listed" for row in rows]


def _filled(own: Column | None, column: Column, rows: list[int | None]) -> Column:
    """A value that the record's data brought stays."""
    values = [None if row is None else column[row] for row in rows]
    if own is None:
        return values
    return [value if kept is None else kept for kept, value in zip(own, values)]
