"""`@compare a, b`."""

from __future__ import annotations

from collections import Counter

from websed.errors import Miss, WrongBlock
from websed.expressions.calls import old_column
from websed.limits import Limits
from websed.records.batch import Batch, Origin, check_held, merged
from websed.records.schema import Schema
from websed.records.values import Column
from websed.steps.arguments import fields, parse_names
from websed.steps.base import Batches, Step, StepContext
from websed.steps.keys import last_rows


class Compare(Step):
    gives = ("_change",)

    def parse(self, text: str, limits: Limits) -> None:
        self._keys = parse_names(text, "@compare", self.line)
        self.reads = fields(self._keys, self.line)

    def schema(self, given: Schema) -> Schema:
        if not given.several or not given.has("_path"):
            mend = "name them by a glob or with @source, and keep _path in any @group above"
            raise WrongBlock("@compare needs the records of several documents", mend, self.line)
        schema = given.setting(self.gives).with_words({"_change": ("new", "same", "gone")})
        return schema._replace(compared=frozenset(given.names))

    def run(self, batches: Batches, context: StepContext) -> Batches:
        older, newer = self._last_two(batches, context)
        old_rows = last_rows(older, self._keys)
        new_rows = last_rows(newer, self._keys)
        gone = [row for key, row in old_rows.items() if key not in new_rows]

        both = merged([older, newer], context.environment.limits)
        records = both.take([older.size + row for row in new_rows.values()] + gone)
        earlier_rows = [old_rows.get(key) for key in new_rows] + gone
        columns: dict[str, Column] = {}
        for name, column in older.columns.items():
            columns[old_column(name)] = [None if row is None else column[row] for row in earlier_rows]
        columns["_change"] = ["same" if key in old_rows else "new" for key in new_rows] + ["gone"] * len(gone)
        yield from records.plus(columns).in_parts()

    def _last_two(self, batches: Batches, context: StepContext) -> tuple[Batch, Batch]:
        limits = context.environment.limits
        count = len(context.paths)
        parts: dict[Origin, list[Batch]] = {(count - 2,): [], (count - 1,): []}
        sizes: Counter[Origin] = Counter()
        for batch in batches:
            for origin in parts.keys() & set(batch.origins):
                part = batch.keep(list(map(origin.__eq__, batch.origins)))
                parts[origin].append(part)
                sizes[origin] += part.size
                check_held(sizes[origin], limits)
        if count < 2:
            raise Miss(f"@compare needs two documents, and there is {count}", "wait for a second run", self.line)
        older, newer = (merged(each, limits) for each in parts.values())
        return older, newer
