"""`@compare a, b`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from itertools import chain

from websed.errors import Miss, WrongBlock, quoted
from websed.expressions.calls import old_column
from websed.limits import Limits
from websed.records.batch import UNLISTED, Batch, Origin, check_held, failure_column, merged
from websed.records.schema import BUILT_IN_FIELDS, Schema
from websed.records.values import Column, Value, shown
from websed.steps.arguments import fields, parse_names
from websed.steps.base import Batches, Position, Step, StepContext
from websed.steps.document_order import DocumentOrder
from websed.steps.keys import last_rows


class Compare(Step):
    gives = ("_change",)
    _position: Position
    _order: DocumentOrder

    def parse(self, text: str, limits: Limits) -> None:
        self._keys = parse_names(text, "@compare", self.line)
        self.reads = fields(self._keys, self.line)

    def schema(self, given: Schema) -> Schema:
        if not given.several or not given.has("_path"):
            mend = "name them by a glob or with @source, and keep _path in any @group above"
            raise WrongBlock("@compare needs the records of several documents", mend, self.line)
        schema = given.setting(self.gives).with_words({"_change": ("new", "same", "gone")})
        return schema._replace(compared=frozenset(given.names))

    def placed(self, position: Position) -> Step:
        compare = self.copy()
        compare._position = position
        compare._order = DocumentOrder(position, self.line)
        compare.reads_of_documents = compare._order.inputs
        return compare

    def run(self, batches: Batches, context: StepContext) -> Batches:
        older, newer = (self._one_for_each_key(each, context) for each in self._last_two(batches, context))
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

    def _last_two(self, batches: Batches, context: StepContext) -> list[Batch]:
        limits = context.environment.limits
        first = next(batches, Batch(0, {}))  # below a @sort, every document has been read by now
        numbers = self._order.numbers(context)
        parts: dict[Origin, list[Batch]] = {(number,): [] for number in numbers[-2:]}
        sizes: Counter[Origin] = Counter()
        for batch in chain([first], batches):
            origins = set(batch.origins)
            self._refuse_merged(origins)
            for origin in parts.keys() & origins:
                part = batch.keep(list(map(origin.__eq__, batch.origins)))
                parts[origin].append(part)
                sizes[origin] += part.size
                check_held(sizes[origin], limits)
        if len(numbers) < 2:
            cause = f"@compare needs two documents, and there is {len(numbers)}"
            raise Miss(cause, "wait for a second run", self.line)
        return [merged(each, limits) for each in parts.values()]

    def _refuse_merged(self, origins: Iterable[Origin]) -> None:
        if any(len(origin) != 1 for origin in origins):
            cause = "a record is made of several documents, so @compare cannot tell which it is of"
            raise Miss(cause, "put @compare above the step that merges them", self.line)

    def _one_for_each_key(self, records: Batch, context: StepContext) -> Batch:
        """Two records of a document may share a key only if they agree, or the second could cover a failure."""
        keys = records.keys(self._keys)
        rows = last_rows(records, self._keys)
        if len(rows) == records.size:
            return records
        last = records.take(list(map(rows.__getitem__, keys)))
        for column_name in dict.fromkeys([*records.listed(), *records.columns]):  # a heading says more than _2
            column = records.columns[column_name]
            name = column_name.removeprefix(UNLISTED)
            if name in BUILT_IN_FIELDS or column == last.columns[column_name]:
                continue
            pairs = enumerate(zip(column, last.columns[column_name]))
            row, values = next((row, pair) for row, pair in pairs if pair[0] != pair[1])
            miss = self._disagreement(records.slice(row, row + 1), name, values, context)
            if self._position.is_used_later(name):
                raise miss
            records = records.plus_constants({failure_column(name): miss})
        return records

    def _disagreement(self, record: Batch, name: str, values: tuple[Value, Value], context: StepContext) -> Miss:
        key = ", ".join(f"{field} is {quoted(shown(record.column(field)[0]))}" for field in self._keys)
        path = context.paths[record.origins[0][0]]
        one, other = (quoted(shown(value)) for value in values)
        cause = f"{quoted(path, 300)} has two records whose {key}: {name} is {one} in one and {other} in the other"
        unique = ", ".join(["_path", *self._keys])
        mend = f"add a field that tells them apart to @compare, or keep the last with @unique {unique}"
        return Miss(cause, mend, self.line)
