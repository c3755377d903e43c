"""The functions of a value."""

from __future__ import annotations

import posixpath
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from websed.errors import Miss, quoted
from websed.extensions import load_extension
from websed.language.model import Node
from websed.records.drawings import bar
from websed.records.values import Column, Number, Value, shown, texts

if TYPE_CHECKING:
    from websed.expressions.evaluator import Evaluator


class Call(NamedTuple):
    """A call, with a column for each argument and the URL of each record's document."""

    node: Node
    columns: list[Column]
    urls: Column
    evaluator: Evaluator

    def numbers(self) -> list[Column]:
        return [self.evaluator.numbers(column, arg.text) for column, arg in zip(self.columns, self.node.args)]


class Function(NamedTuple):
    usage: str
    least: int
    most: int
    apply: Callable[[Call], Column]


def _where_present(function: Callable[..., Value], *columns: Column) -> Column:
    return [None if None in values else function(*values) for values in zip(*columns)]


def _of_text(function: Callable[[str], Value], column: Column) -> Column:
    """Each distinct text is worked out once. A list gives a list."""
    if list in set(map(type, column)):
        return [_of_text(function, v) if isinstance(v, list) else _of_text(function, [v])[0] for v in column]
    keys = [None if value is None else text for value, text in zip(column, texts(column))]
    results = {text: function(text) for text in dict.fromkeys(keys) if text is not None}
    return list(map(results.get, keys))  # type: ignore[arg-type]


def _round(value: Number, digits: Number = 0) -> Number:
    return round(value, max(min(int(digits), 200), -200))


def _join(call: Call) -> Column:
    size = 0

    def join(values: Value, separator: Value = ", ") -> str:
        nonlocal size
        parts, separator = texts(values if isinstance(values, list) else [values]), shown(separator)
        size += sum(map(len, parts)) + len(parts) * len(separator)
        call.evaluator.budget.limits.check("held_bytes", size, "join() makes too long a text")
        return str(separator.join(parts))

    return _where_present(join, *call.columns)


def _url(call: Call) -> Column:
    from urllib.parse import urljoin

    def absolute(link: Value, base: str) -> Value:
        if isinstance(link, list):
            return [absolute(each, base) for each in link]
        try:
            link = shown(link).strip()
            if "://" not in base and link.startswith("../"):  # urljoin would drop what climbs above a relative base
                return posixpath.normpath(posixpath.join(posixpath.dirname(base), link))
            return urljoin(base, link)
        except ValueError:
            raise Miss(f"{call.node.args[0].text} is {quoted(link)}, which is not a link") from None

    return _where_present(absolute, call.columns[0], [url or "" for url in call.urls])


def _seconds(call: Call) -> Column:
    from websed.records.times import seconds

    def read(text: str) -> float:
        if (length := seconds(text, call.evaluator.decimal)) is None:
            mend = "it reads forms such as 698ms, 1m 3s and 0:01:39; a decimal comma needs '@decimal ,'"
            raise Miss(f"{call.node.args[0].text} is {quoted(text)}, which is not a length of time", mend)
        return length

    column = call.columns[0]
    return column if set(map(type, column)) <= {int, float} else _of_text(read, column)


def _date(call: Call) -> Column:
    from websed.records.times import iso_date

    return _of_text(iso_date, call.columns[0])


def _length(value: Value) -> int:
    return len(value if isinstance(value, list | dict) else shown(value))


FUNCTIONS = {
    "round": Function("round(x) or round(x, digits)", 1, 2, lambda call: _where_present(_round, *call.numbers())),
    "abs": Function("abs(x)", 1, 1, lambda call: _where_present(abs, *call.numbers())),
    "len": Function("len(x)", 1, 1, lambda call: _where_present(_length, *call.columns)),
    "lower": Function("lower(x)", 1, 1, lambda call: _of_text(str.lower, call.columns[0])),
    "upper": Function("upper(x)", 1, 1, lambda call: _of_text(str.upper, call.columns[0])),
    "join": Function("join(list, separator)", 1, 2, _join),
    "url": Function("url(link)", 1, 1, _url),
    "seconds": Function("seconds(x)", 1, 1, _seconds),
    "date": Function("date(x)", 1, 1, _date),
    "bar": Function("bar(part, whole)", 2, 2, lambda call: _where_present(bar, *call.numbers())),
}


def call_extension(call: Call) -> Column:
    """One of the operator's functions. It is not called with an absent value."""
    name = call.node.value
    function = load_extension(call.evaluator.extensions[name])

    def guarded(*values: Value) -> Value:
        call.evaluator.budget.check()
        try:
            result = function(*values)
        except Exception as error:
            raise Miss(f"{name}() failed: {type(error).__name__}: {quoted(error, 200)}") from None
        return result if result is None or isinstance(result, str | int | float | list) else str(result)

    return _where_present(guarded, *call.columns) if call.columns else [guarded()] * len(call.urls)
