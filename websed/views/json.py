"""`@view json`: one JSON value, or JSON Lines, perhaps through a JMESPath query."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

from websed.errors import Miss, WrongBlock, listing, quoted
from websed.limits import Budget, Limits
from websed.records.batch import ROWS_AT_ONCE, UNLISTED, Batch, check_columns
from websed.records.values import Column, with_exact_floats
from websed.text.chunks import Chunk
from websed.text.edits import chunks_of
from websed.views.base import Selector, View, ViewInput, selected_texts
from websed.views.json_query import compile_query, query_each
from websed.views.json_values import read_values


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
        for values in self._results(given):
            objects = _objects(values)
            for start in range(0, len(objects), ROWS_AT_ONCE):
                rows = objects[start : start + ROWS_AT_ONCE]
                columns = _columns(rows, given.budget.limits)
                columns = {name: with_exact_floats(column) for name, column in columns.items()}
                columns[UNLISTED + "_line"] = list(range(line, line + len(rows)))
                yield Batch(len(rows), columns)
                line += len(rows)

    def _results(self, given: ViewInput) -> Iterator[list[Any]]:
        """The document's values, or what the query finds in them."""
        first_value = None
        has_result = False
        for values in read_values(given.chunks, given.budget):
            if first_value is None:
                first_value = values[0]
            if self._query:
                values = query_each(self._query, values)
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
