"""`@view json`: one JSON value, or JSON Lines, perhaps through a JMESPath query."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

from websed.errors import Miss, WrongBlock, listing, quoted
from websed.limits import Budget
from websed.records.batch import ROWS_AT_ONCE, UNLISTED, Batch, check_columns
from websed.records.values import Column
from websed.views.base import View, ViewInput
from websed.views.kinds import wrong_kind

_MOST_COPIES = 1000
_decode = json.JSONDecoder(parse_constant=lambda _: None, strict=False).raw_decode


@lru_cache(maxsize=64)
def _compiled(text: str) -> Any:
    import jmespath

    try:
        query = jmespath.compile(text)
        copies = _copies(query.parsed)
    except (ValueError, RecursionError):
        raise WrongBlock(f"bad JMESPath {quoted(text)}", "write it like jobs or data.runs[]") from None
    if copies > _MOST_COPIES:
        raise WrongBlock("this JMESPath copies its input too many times", "select fewer values")
    return query


def _copies(node: Any) -> int:
    """How many times over the query can repeat its input. `[@, @][]` doubles it, and nothing can interrupt that."""
    from math import prod

    if not isinstance(node, dict):
        return 1
    inner = [_copies(child) for child in node["children"]]
    return max(sum(inner), 1) if node["type"].startswith(("multi_select", "function")) else prod(inner)


class JsonView(View):
    shadows_built_ins = True
    _query = ""

    def parse_argument(self, argument: str) -> None:
        try:
            _compiled(argument)
        except WrongBlock as error:
            raise error.at(self.line) from None
        self._query = argument

    def records(self, given: ViewInput) -> Iterator[Batch]:
        query, budget = self._query, given.budget
        count = 0
        first, has_result = None, False
        for values in _values(given, budget):
            first = values[0] if first is None else first
            if query:
                values = [result for value in values if (result := _queried(query, value)) is not None]
            elif not isinstance(first, dict | list):
                raise Miss(f"it holds only the value {quoted(first)}, and no records", "check the source")
            has_result = has_result or bool(values)
            objects = _objects(values)
            for start in range(0, len(objects), ROWS_AT_ONCE):
                some = objects[start : start + ROWS_AT_ONCE]
                columns = _columns(some, budget)
                yield Batch(len(some), columns | {UNLISTED + "_line": list(range(count + 1, count + 1 + len(some)))})
                count += len(some)
        if not has_result:
            keys = (
                listing(list(first), "keys at its top") if isinstance(first, dict) else "it is a list, so start with []"
            )
            raise Miss(f"the JMESPath {quoted(query)} matched nothing", keys)


def _columns(objects: list[dict[str, Any]], budget: Budget) -> dict[str, Column]:
    if set(map(len, objects)) == {len(objects[0])}:
        with suppress(KeyError):  # as a rule, all have the same keys
            check_columns(len(objects[0]), budget.limits)
            return {name.lstrip(UNLISTED): list(map(itemgetter(name), objects)) for name in objects[0]}
    names = dict.fromkeys(chain.from_iterable(objects))
    check_columns(len(names), budget.limits)
    return {name.lstrip(UNLISTED): list(map(dict.get, objects, repeat(name))) for name in names}


def _queried(query: str, value: Any) -> Any:
    # A query on a list also suits JSON Lines, each of whose lines is then a list of one.
    value = [value] if query.startswith(("[?", "[]", "[*")) and isinstance(value, dict) else value
    try:
        return _compiled(query).search(value)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise Miss(f"the JMESPath does not fit the document: {quoted(error, 200)}") from None


def _objects(values: list[Any]) -> list[dict[str, Any]]:
    """Lists are opened, and a bare value becomes the field `value`."""
    while list in (kinds := set(map(type, values))):
        values = list(chain.from_iterable(value if type(value) is list else [value] for value in values))
    if kinds <= {dict}:
        return values
    return [value if type(value) is dict else {"value": value} for value in values if value is not None]


def _values(given: ViewInput, budget: Budget) -> Iterator[list[Any]]:
    """The values of each chunk, for as long as they end within it; after that, those of all the rest at once."""
    texts = (_without_lone_surrogates(chunk.text()) for chunk in given.chunks)
    head, lines_before, has_values = "", 0, False
    for text in texts:
        head = head or text[:2000]
        try:
            try:
                values = _parsed(text)
            except json.JSONDecodeError as error:
                if error.pos < len(text.rstrip()):
                    raise
                parts, size = [text], len(text)
                for more in texts:
                    parts.append(more)
                    size += len(more)
                    budget.limits.check("held_bytes", size, "the document is too large to hold whole")
                values = _parsed("".join(parts))
        except json.JSONDecodeError as error:
            raise wrong_kind("JSON", head, f"{error.msg} at its line {lines_before + error.lineno}") from None
        except (ValueError, RecursionError):
            raise Miss("the JSON nests too deeply, or holds a number that is too long") from None
        lines_before += text.count("\n")
        if values:
            has_values = True
            yield values
    if not has_values:
        raise wrong_kind("JSON", head)


def _parsed(text: str) -> list[Any]:
    values = []
    position, find_start = 0, re.compile(r"\S").search
    while start := find_start(text, position):
        value, position = _decode(text, start.start())
        values.append(value)
    return values


def _without_lone_surrogates(text: str) -> str:
    """JSON can spell half a character, which nothing could later write out."""
    if "\\" not in text or ("\\ud" not in text and "\\uD" not in text):
        return text
    whole = r"(?i)(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w"
    return re.sub(whole, lambda found: found[1] or "\\ufffd", text)
