"""`@view json`: one JSON value, or JSON Lines, perhaps through a JMESPath query."""

from __future__ import annotations

import json
import marshal
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

from websed.errors import Miss, WrongBlock, listing, quoted
from websed.limits import Budget, Limits
from websed.records.batch import ROWS_AT_ONCE, UNLISTED, Batch, check_columns
from websed.records.values import Column, with_exact_floats
from websed.spool import Spool
from websed.text.chunks import Chunk
from websed.text.edits import chunks_of
from websed.views.base import Selector, View, ViewInput, selected_texts
from websed.views.json_query import compile_query, query_each, works_item_by_item
from websed.views.json_values import Values, read_values

# A number of records, and their columns.
_Table = tuple[int, dict[str, Column]]


class JsonView(View):
    shadows_built_ins = True
    _query = ""

    def parse_argument(self, argument: str) -> None:
        try:
            compile_query(argument)
        except WrongBlock as error:
            raise error.at(self.line) from None
        self._query = argument

    def lines(self, chunks: Iterator[Chunk], select: Selector | None, budget: Budget) -> Iterator[Chunk]:
        if not select:
            yield from chunks
            return
        texts = selected_texts(chunks, select, budget)
        if len(texts) > 1:
            texts = list(map(_on_one_line, texts))
        yield from chunks_of("\n".join(texts))

    def records(self, given: ViewInput) -> Iterator[Batch]:
        line = 1
        for result in self._results(given):
            tables: Iterable[_Table]
            if isinstance(result, Spool):
                tables = _joined(map(marshal.loads, result))
            else:
                tables = _tables(result, given.budget.limits)
            for size, columns in tables:
                columns = {name: with_exact_floats(column) for name, column in columns.items()}
                columns[UNLISTED + "_line"] = list(range(line, line + size))
                yield Batch(size, columns)
                line += size

    def _spooled(self, slices: Iterator[Values], limits: Limits) -> Spool[bytes]:
        """The records of a long list wait for its end, or a block that takes only the first would miss a cut."""
        spool: Spool[bytes] = Spool()
        names: set[str] = set()
        count = 0
        for values in slices:
            if self._query:
                values = query_each(self._query, [values])
            tables = list(_tables(values, limits, count))
            values.clear()  # marshal is far quicker with what nothing else refers to
            for size, columns in tables:
                count += size
                names.update(columns)
                packed = marshal.dumps((size, columns))  # it is faster than pickle, and nests as deeply as JSON
                spool.append(packed, len(packed))
            check_columns(len(names), limits)  # short slices must not get round the limit
        return spool

    def _results(self, given: ViewInput) -> Iterator[Values | Spool[bytes]]:
        """The document's values, or what the query finds in them."""
        first_value: Any = None
        has_result = False
        can_slice = not self._query or works_item_by_item(self._query)
        digest = partial(self._spooled, limits=given.budget.limits) if can_slice else None
        for values in read_values(given.chunks, given.budget, digest):
            if isinstance(values, Spool):
                first_value, has_result = [], True
                yield values
                continue
            if first_value is None:
                first_value = values[0]
            if self._query:
                found = query_each(self._query, values)
                if given.is_paged and len(found) < len(values):  # such as an error where a later page should be
                    raise self._matched_nothing(values[-1])
                values = found
            elif not isinstance(first_value, dict | list):
                raise Miss(f"it holds only the value {quoted(first_value)}, and no records", "check the source")
            if values:
                has_result = True
                yield values
        if not has_result:
            raise self._matched_nothing(first_value)

    def _matched_nothing(self, first_value: Any) -> Miss:
        cause = f"the JMESPath {quoted(self._query)} matched nothing"
        if isinstance(first_value, dict):
            return Miss(cause, listing(list(first_value), "keys at its top"))
        return Miss(cause, "it is a list, so start with []")


def _on_one_line(text: str) -> str:
    """So that several elements read as JSON Lines. One that is not a single value is left as it is."""
    try:
        json.loads(text, parse_int=str)
    except (ValueError, RecursionError):
        return text
    return text.replace("\n", " ")


def _tables(values: Values, limits: Limits, rows_before: int = 0) -> Iterator[_Table]:
    """One ends at each multiple of ROWS_AT_ONCE."""
    objects = _objects(values)
    for start in range(-(rows_before % ROWS_AT_ONCE), len(objects), ROWS_AT_ONCE):
        if rows := objects[max(start, 0) : start + ROWS_AT_ONCE]:
            yield len(rows), _columns(rows, limits)


def _joined(tables: Iterable[_Table]) -> Iterator[_Table]:
    """As the whole list would give them, since a block that stops early lists only the fields that it has seen."""
    size = 0
    columns: dict[str, Column] = {}
    for rows, part in tables:
        for name in columns | part:
            if name not in columns:
                columns[name] = [None] * size
            columns[name] += part.get(name) or [None] * rows
        size += rows
        if size == ROWS_AT_ONCE:
            yield size, columns
            size, columns = 0, {}
    if size:
        yield size, columns


def _objects(values: list[Any]) -> list[dict[str, Any]]:
    """Lists are opened, and a bare value becomes the field `value`."""
    # The set of types shows, with no Python for each value, that as a rule there is nothing to do.
    types = set(map(type, values))
    while list in types:
        values = _flattened(values)
        types = set(map(type, values))
    if types <= {dict}:
        return values

    objects = []
    for value in values:
        if type(value) is dict:
            objects.append(value)
        elif value is not None:
            objects.append({"value": value})
    return objects


def _flattened(values: list[Any]) -> list[Any]:
    """Opens one level of lists."""
    flat = []
    for value in values:
        if type(value) is list:
            flat += value
        else:
            flat.append(value)
    return flat


def _columns(objects: list[dict[str, Any]], limits: Limits) -> dict[str, Column]:
    """A key loses any leading UNLISTED, so that a document cannot pass its fields off as WebSed's own."""
    # As a rule all have the same keys, and then they need not be gathered from each.
    first = objects[0]
    if set(map(len, objects)) == {len(first)}:
        check_columns(len(first), limits)
        with suppress(KeyError):  # as many keys, but other ones
            return {key.lstrip(UNLISTED): list(map(itemgetter(key), objects)) for key in first}

    keys = dict.fromkeys(chain.from_iterable(objects))
    check_columns(len(keys), limits)
    return {key.lstrip(UNLISTED): list(map(dict.get, objects, repeat(key))) for key in keys}
