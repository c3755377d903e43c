"""`@compare a, b`: tells which records are new, the same or gone since the run before.

The two sides are the last two runs or, where there are no runs, the last two documents. Which are last depends on the
@sort steps above.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat

from websed.errors import Miss, WrongBlock, quoted
from websed.language.expressions.calls import old_column
from websed.language.steps.base import Batches, Position, Step, StepContext, fields, parse_names
from websed.language.steps.selecting import Sort, last_rows
from websed.limits import Limits
from websed.records.batch import (
    BUILT_IN_FIELDS,
    ROWS_AT_ONCE,
    UNLISTED,
    Batch,
    Origin,
    Schema,
    Spool,
    check_columns,
    check_held,
    failure_column,
    merged,
)
from websed.records.documents import DocumentFacts
from websed.records.values import Column, Value, shown

# What is compared: a run or, where there is none, a document.
Side = str | int


class Compare(Step):
    """Matches the records of the last two sides by a key, and gives each its `_change` and its old values."""

    gives = ("_change",)
    _position: Position
    _order: _DocumentOrder

    def parse(self, text: str, limits: Limits) -> None:
        self._keys = parse_names(text, "@compare", self.line)
        self.reads = fields(self._keys, self.line)

    def schema(self, given: Schema) -> Schema:
        if not given.several or not (given.has("_path") or given.has("run")):
            mend = "name them by a glob or with @source, and keep _path in any @group above"
            raise WrongBlock("@compare needs the records of several documents", mend, self.line)
        schema = given.setting(self.gives).with_words({"_change": ("new", "same", "gone")})
        return schema._replace(compared=frozenset(given.names))

    def placed(self, position: Position) -> Step:
        compare = self.copy()
        compare._position = position
        compare._order = _DocumentOrder(position, self.line)
        compare.reads_of_documents = compare._order.inputs
        return compare

    def run(self, batches: Batches, context: StepContext) -> Batches:
        """Holds the older side, and passes the newer one by it."""
        limits = context.environment.limits
        sides = self._last_two(batches, context)
        old_side, new_side = (self._one_for_each_key(side, context) for side in sides)
        names = old_side.names | new_side.names
        check_held(sum(side.size for side in sides), limits, len(new_side.names))
        check_columns(len(names), limits)

        older = old_side.whole(limits)
        unmatched = last_rows(older, self._keys)
        for batch in new_side:
            rows = list(map(unmatched.pop, batch.keys(self._keys), repeat(None)))
            earlier: dict[str, Column] = {}
            for name, column in older.columns.items():
                earlier[name] = [None if row is None else column[row] for row in rows]
            changes = ["new" if row is None else "same" for row in rows]
            yield from _changed(batch, names, earlier, changes).in_parts()

        gone_rows = list(unmatched.values())
        for start in range(0, len(gone_rows), ROWS_AT_ONCE):
            gone = older.take(gone_rows[start : start + ROWS_AT_ONCE])
            yield _changed(gone, names, gone.columns, ["gone"] * gone.size)

    def _last_two(self, batches: Batches, context: StepContext) -> list[_SideRecords]:
        """Reads all the records, and keeps those of the last two sides, the older first."""
        sides = _Sides(self._order, context)
        records: dict[Side, _SideRecords] = {}
        for batch in batches:
            # An archive may add documents, so the last two are known only at the end.
            records = {side: records.get(side) or _SideRecords() for side in sides.last_two()}
            of_origin = {origin: self._side_of(origin, context) for origin in set(batch.origins)}
            for side in records.keys() & of_origin.values():
                if len(of_origin) == 1:
                    records[side].add(batch)
                else:
                    records[side].add(batch.keep([of_origin[origin] == side for origin in batch.origins]))
                check_held(records[side].size, context.environment.limits)
        context.finish_documents()
        last_two = sides.last_two()
        if len(last_two) < 2:
            what = "runs" if any(document.run for document in context.documents) else "documents"
            raise Miss(f"@compare needs two {what}, and there is {len(last_two)}", "wait for a second run", self.line)
        return [records.get(side) or _SideRecords() for side in last_two]

    def _side_of(self, origin: Origin, context: StepContext) -> Side:
        sides = {_side(context.documents[number]) for number in origin}
        if len(sides) != 1:
            cause = "a record is made of several documents, so @compare cannot tell which it is of"
            raise Miss(cause, "put @compare above the step that merges them", self.line)
        return sides.pop()

    def _one_for_each_key(self, side: _SideRecords, context: StepContext) -> _SideRecords:
        """The side with only the last record for each key."""
        keys: set[Value] = set()
        for batch in side:
            keys.update(batch.keys(self._keys))
        if len(keys) == side.size:
            return side
        keys.clear()

        records = side.whole(context.environment.limits)
        rows = last_rows(records, self._keys)
        records = self._checked_repeats(records, rows, context)
        distinct = _SideRecords()
        for batch in records.take(list(rows.values())).in_parts():
            distinct.add(batch)
        return distinct

    def _checked_repeats(self, records: Batch, rows: dict[Value, int], context: StepContext) -> Batch:
        """Checks that records with one key agree, since the second could cover a failure.

        A disagreement is a miss if the block uses that field. Otherwise it goes with the records, as the field's error.
        """
        keys = records.keys(self._keys)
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
        document = context.documents[record.origins[0][0]]
        place = f"the run {quoted(document.run)}" if document.run else quoted(document.path, 300)
        one, other = (quoted(shown(value)) for value in values)
        cause = f"{place} has two records whose {key}: {name} is {one} in one and {other} in the other"
        unique = ", ".join(["run" if document.run else "_path", *self._keys])
        mend = f"add a field that tells them apart to @compare, or keep the last with @unique {unique}"
        return Miss(cause, mend, self.line)


class _Sides:
    """Follows which two sides are the last, as more documents are started."""

    def __init__(self, order: _DocumentOrder, context: StepContext) -> None:
        self._order = order
        self._context = context
        self._documents_seen = 0
        self._last_two: list[Side] = []

    def last_two(self) -> list[Side]:
        """The last two sides of the documents so far, the older first."""
        documents = self._context.documents
        if self._documents_seen < len(documents):
            newest_first: dict[Side, None] = {}
            for number in reversed(self._order.numbers(self._context)):
                newest_first[_side(documents[number])] = None
                if len(newest_first) == 2:
                    break
            self._last_two = list(reversed(newest_first))
            self._documents_seen = len(documents)
        return self._last_two


class _SideRecords:
    """The records of one side, on disk once they are many."""

    def __init__(self) -> None:
        self.size = 0
        self.names: dict[str, None] = {}
        self._spool: Spool[Batch] = Spool()

    def add(self, batch: Batch) -> None:
        self.size += batch.size
        self.names |= dict.fromkeys(batch.columns)
        self._spool.append(batch, batch.weight())

    def __iter__(self) -> Iterator[Batch]:
        return iter(self._spool)

    def whole(self, limits: Limits) -> Batch:
        return merged(map(_with_texts_shared, self), limits)


class _DocumentOrder:
    """The order that the @sort steps above have given to the documents.

    A document may have no records to show its place, so the same sorts are run on one record for each document.
    """

    def __init__(self, position: Position, line: int) -> None:
        self._line = line
        self._steps = _needed_for_sorting(_on_documents(position))
        self.inputs = frozenset(name for step in self._steps for name in step.inputs())
        self._doubtful = sorted(self.inputs & position.filled_down)

    def numbers(self, context: StepContext) -> Sequence[int]:
        """The numbers of the documents that have been started, in order. Below a @sort, all have been."""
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


def _side(document: DocumentFacts) -> Side:
    return document.run or document.number


def _with_texts_shared(batch: Batch) -> Batch:
    """The batch with equal texts as one object, so that a column such as a status holds each once."""
    columns: dict[str, Column] = {}
    for name, column in batch.columns.items():
        if set(map(type, column)) == {str}:
            shared: dict[Value, Value] = {}
            columns[name] = list(map(shared.setdefault, column, column))
    return batch.plus(columns)


def _changed(records: Batch, names: Iterable[str], earlier: dict[str, Column], changes: Column) -> Batch:
    """The records with their `_change` and old values, and with the fields of both sides in one order."""
    absent: Column = [None] * records.size
    columns = {name: records.columns.get(name, absent) for name in names}
    columns |= {old_column(name): column for name, column in earlier.items()}
    return Batch(records.size, columns | {"_change": changes}, records.origins)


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
    """The sorts, and those of the other steps that give what a sort reads."""
    needed = []
    wanted: set[str] = set()
    for step in reversed(steps):
        if isinstance(step, Sort) or not wanted.isdisjoint(step.gives):
            needed.append(step)
            wanted.update(step.inputs())
    return needed[::-1]
