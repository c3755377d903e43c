"""The steps. Each takes batches and gives batches, and holds only as many records as it must."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

from websed.errors import Miss, quoted
from websed.expressions.evaluator import Evaluator, old_column
from websed.expressions.totals import Totals
from websed.language.model import Step
from websed.records.batch import DOCUMENT, ROWS_AT_ONCE, UNLISTED, Batch, check_columns, check_held, merged, spooled
from websed.records.values import Column, Value, order_keys, texts, truths

Batches = Iterator[Batch]


class Surroundings(NamedTuple):
    """What a step may need beside its records. `documents` is complete once the records have all been read."""

    evaluator: Evaluator
    documents: Sequence[str] = ()


def apply_step(step: Step, batches: Batches, around: Surroundings) -> Batches:
    if step.kind != "group" and any(node.aggregates() for node in step.expressions):
        batches = with_totals(batches, Totals(((node, step.line) for node in step.expressions), around.evaluator))
    return _STEPS[step.kind](step, batches, around)


def with_totals(batches: Batches, totals: Totals) -> Batches:
    """Reads all the records to work out the aggregates, then gives them again with those values."""
    spool = spooled(batches)
    for batch in spool:
        totals.add(batch)
    values = totals.values()
    for batch in spool:
        yield batch.plus_constants(values)


def _where(step: Step, batches: Batches, around: Surroundings) -> Batches:
    for batch in batches:
        yield batch.keep(around.evaluator.holds(step.expressions[0], batch, step.line))


def _let(step: Step, batches: Batches, around: Surroundings) -> Batches:
    for batch in batches:
        yield batch.plus({step.targets[0]: around.evaluator.values(step.expressions[0], batch, step.line)})


def _check(step: Step, batches: Batches, around: Surroundings) -> Batches:
    evaluator = around.evaluator
    for batch in batches:
        # Not as a filter: a check must fail, not pass, when what it compares is absent.
        if not all(truths(evaluator.values(step.expressions[0], batch, step.line), evaluator.decimal)):
            raise Miss(step.message, line=step.line)
        yield batch


def _sort(step: Step, batches: Batches, around: Surroundings) -> Batches:
    evaluator = around.evaluator
    records = merged(batches, evaluator.budget.limits)
    order = list(range(records.size))
    for node in reversed(step.expressions):
        descends = node.op == "sign" and node.value == "-"
        column = evaluator.values(node.args[0] if descends else node, records, step.line)
        absent: list[int] = []
        if None in column or "" in column:
            is_present = [value is not None and value != "" for value in column]
            absent = [row for row in order if not is_present[row]]
            order = [row for row in order if is_present[row]]
            present_keys = iter(order_keys(list(compress(column, is_present)), evaluator.decimal))
            keys = [next(present_keys) if present else None for present in is_present]
        else:
            keys = order_keys(column, evaluator.decimal)
        order.sort(key=keys.__getitem__, reverse=descends)  # type: ignore[arg-type]
        order += absent
    for start in range(0, records.size, ROWS_AT_ONCE):
        yield records.take(order[start : start + ROWS_AT_ONCE])


def _first(step: Step, batches: Batches, around: Surroundings) -> Batches:
    left = step.number
    while left > 0 and (batch := next(batches, None)) is not None:
        yield batch.slice(0, left)
        left -= batch.size


def _last(step: Step, batches: Batches, around: Surroundings) -> Batches:
    kept: deque[Batch] = deque()
    size = 0
    for batch in batches:
        kept.append(batch)
        size += batch.size
        while kept and size - kept[0].size >= step.number:
            size -= kept.popleft().size
        check_held(min(size, step.number), around.evaluator.budget.limits)
    if kept:
        kept[0] = kept[0].slice(max(size - step.number, 0), kept[0].size)
    yield from kept


def _latest(records: Batch, keys: Sequence[str]) -> dict[Value, int]:
    """The row of the last record for each value, in the order that the values were first seen."""
    return dict(zip(records.keys(keys), range(records.size)))


def _unique(step: Step, batches: Batches, around: Surroundings) -> Batches:
    limits = around.evaluator.budget.limits

    def thinned(parts: list[Batch]) -> Batch:
        records = merged(parts, limits)
        return records.take(list(_latest(records, step.keys).values()))

    held: list[Batch] = []
    size = kept = 0
    for batch in batches:
        held.append(batch)
        size += batch.size
        if size > 2 * kept + 10_000:  # so memory follows the number of values, and time the number of records
            held = [thinned(held)]
            size = kept = held[0].size
    yield from thinned(held).in_parts()


def _group(step: Step, batches: Batches, around: Surroundings) -> Batches:
    evaluator = around.evaluator
    totals = Totals(((node, step.line) for node in step.expressions), evaluator)
    by_document, paths = step.keys == ("_path",), set(around.documents)
    seen: dict[Value, int] = {}  # each value, and its document
    for batch in batches:
        keys = batch.keys(step.keys)
        totals.add(batch, keys)
        seen.update(zip(keys, batch.column(DOCUMENT)) if "_path" in step.keys else dict.fromkeys(keys, 0))
        check_held(len(seen), evaluator.budget.limits)
        by_document = by_document and set(keys) <= paths  # a key of JSON named _path is not a document's path
    if by_document:
        seen = {path: index for index, path in enumerate(around.documents)}
    if not step.keys:
        seen = {(): 0}
    keys = list(seen)
    columns = [keys] if len(step.keys) == 1 else [[key[index] for key in keys] for index in range(len(step.keys))]
    groups = Batch(len(keys), dict(zip(step.keys, columns)) | {DOCUMENT: list(seen.values())})
    operands = groups.plus(totals.columns(keys))
    results = (evaluator.values(node, operands, step.line) for node in step.expressions)
    yield from groups.plus(dict(zip(step.targets, results))).in_parts()


def _compare(step: Step, batches: Batches, around: Surroundings) -> Batches:
    limits = around.evaluator.budget.limits
    last_two: dict[int, list[Batch]] = {}
    sizes: Counter[int] = Counter()
    for batch in batches:
        places = batch.column(DOCUMENT)
        for place in sorted(set(places))[-2:]:
            last_two.setdefault(place, []).append(batch.keep(list(map(place.__eq__, places))))
            sizes[place] += last_two[place][-1].size
            check_held(sizes[place], limits)
        last_two = {place: last_two[place] for place in sorted(last_two)[-2:]}
    if (count := len(around.documents)) < 2:
        raise Miss(f"@compare needs two documents, and there is {count}", "wait for a second run", step.line)
    older, newer = (merged(last_two.get(place, []), limits) for place in (count - 2, count - 1))
    both = merged([older, newer], limits)
    old_rows = _latest(older, step.keys)
    new_rows = _latest(newer, step.keys)
    gone = [row for key, row in old_rows.items() if key not in new_rows]
    records = both.take([older.size + row for row in new_rows.values()] + gone)
    before = [old_rows.get(key) for key in new_rows] + gone
    columns: dict[str, Column] = {
        old_column(name): [None if row is None else column[row] for row in before]
        for name, column in older.columns.items()
    }
    columns["_change"] = ["same" if key in old_rows else "new" for key in new_rows] + ["gone"] * len(gone)
    yield from records.plus(columns).in_parts()


def _pivot(step: Step, batches: Batches, around: Surroundings) -> Batches:
    limits = around.evaluator.budget.limits
    row_name, column_name, value_name = step.keys
    rows: dict[Value, None] = {}
    cells: dict[str, dict[Value, Value]] = {}
    for batch in batches:
        keys, headings = batch.keys([row_name]), batch.column(column_name)
        if None in headings:
            mend = f"give it a default, or add @where {column_name}"
            raise Miss(f"a record has no {quoted(column_name)}, so @pivot has no column for it", mend, step.line)
        rows.update(dict.fromkeys(keys))
        for key, heading, value in zip(keys, texts(headings), batch.column(value_name)):
            cells.setdefault(heading.lstrip(UNLISTED), {})[key] = value
        check_columns(len(cells), limits)
        check_held(len(rows), limits, len(cells))
    if row_name in cells:
        raise Miss(f"@pivot would have two columns named {quoted(row_name)}", "rename the row's field", step.line)
    columns: dict[str, Column] = {heading: list(map(column.get, rows)) for heading, column in cells.items()}
    yield from Batch(len(rows), {row_name: list(rows), **columns}).in_parts()


_STEPS: dict[str, Callable[[Step, Batches, Surroundings], Batches]] = {
    "where": _where,
    "let": _let,
    "check": _check,
    "sort": _sort,
    "first": _first,
    "last": _last,
    "unique": _unique,
    "group": _group,
    "compare": _compare,
    "pivot": _pivot,
}
