"""The functions that an expression can call: the built-in ones, the operator's own, `coalesce()` and `old()`.

A new built-in function takes `Arguments`, returns a column, and has a row in `FUNCTIONS`. Each imports the dates,
drawings or URLs that it needs, since most blocks need none. Functions over many records are in `aggregates.py`.
"""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

from websed.errors import Miss, WrongBlock, quoted
from websed.language.expressions.aggregates import AGGREGATES, AggregateCall
from websed.language.expressions.nodes import Call, Evaluation, Name, Rows
from websed.language.expressions.operators import chosen
from websed.records.batch import UNLISTED, Schema
from websed.records.environment import Environment, iso_time
from websed.records.values import NUMBER_TYPES, Column, Drawing, Number, Value, shown, texts
from websed.records.wording import filled, percent, plural, shortened, thousands
from websed.settings import load_extension

_MOST_PLACES = 200  # rounding to more would build an enormous power of ten


def kind_of_call(name: str) -> type[Call]:
    """The class of node for a call of this name."""
    if name in AGGREGATES:
        return AggregateCall
    if name in FUNCTIONS:
        return FunctionCall
    if name == "coalesce":
        return Coalesce
    if name == "old":
        return Old
    return ExtensionCall  # whether the operator has one of this name is found when the block is planned


def function_names() -> list[str]:
    """The names of all the built-in functions and aggregates."""
    return [*AGGREGATES, *FUNCTIONS, "coalesce", "old"]


class FunctionCall(Call):
    """A call of one of `FUNCTIONS`."""

    def check(self, schema: Schema) -> None:
        function = FUNCTIONS[self.name]
        if not function.least <= len(self.operands) <= function.most:
            raise WrongBlock(f"{self.name}() has the wrong number of arguments", f"write {function.usage}", self.line)

    def own_inputs(self) -> Sequence[str]:
        return FUNCTIONS[self.name].also_reads

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        function = FUNCTIONS[self.name]
        columns = [evaluation.of(operand, rows) for operand in self.operands]
        columns += [evaluation.field(name, rows) for name in function.also_reads]
        texts = [operand.text for operand in self.operands]
        return function.apply(Arguments(columns, texts, evaluation.environment, len(rows)))


class ExtensionCall(Call):
    """A call of one of the operator's functions, which is never given an absent value."""

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        environment = evaluation.environment
        function = load_extension(environment.extensions[self.name])

        def guarded(*values: Value) -> Value:
            environment.budget.check()
            try:
                result = function(*values)
            except Exception as error:
                raise Miss(f"{self.name}() failed: {type(error).__name__}: {quoted(error, 200)}") from None
            if result is None or isinstance(result, str | int | float | list):
                return result
            return str(result)

        if not self.operands:
            return [guarded()] * len(rows)
        return _where_present(guarded, *[evaluation.of(operand, rows) for operand in self.operands])


class Coalesce(Call):
    """`coalesce(a, b)`: the first argument that is not absent. Later ones are worked out only where needed."""

    def check(self, schema: Schema) -> None:
        if len(self.operands) < 2:
            raise WrongBlock("coalesce() has too few arguments", "write coalesce(x, fallback)", self.line)

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        column: Column = [None] * len(rows)
        for operand in self.operands:
            is_absent = [value is None for value in column]
            fallbacks = evaluation.of(operand, list(compress(rows, is_absent)))
            column = chosen(is_absent, fallbacks, [value for value in column if value is not None])
        return column


class Old(Call):
    """`old(x)`, which reads a column that @compare has added."""

    def check(self, schema: Schema) -> None:
        names_one_field = len(self.operands) == 1 and isinstance(self.operands[0], Name)
        if schema.compared is None or not names_one_field:
            raise WrongBlock(f"cannot work out {quoted(self.text)}", "write old(FIELD), below @compare", self.line)
        field = self.operands[0].text
        if schema.has(field) and field not in schema.compared:
            raise WrongBlock(f"{quoted(field)} has no old value", "define it above @compare", self.line)

    def evaluate(self, evaluation: Evaluation, rows: Rows) -> Column:
        return evaluation.field(old_column(self.operands[0].text), rows)

    def field_name(self) -> str | None:
        return self.operands[0].field_name() if self.operands else None


def old_column(name: str) -> str:
    """The name of the column in which @compare puts a field's earlier value."""
    return f"{UNLISTED}old {name.removeprefix(UNLISTED)}"


class Arguments(NamedTuple):
    """What a function is given: its arguments for a batch of records, as columns."""

    columns: list[Column]  # one for each argument, and then for each field that the function also reads
    texts: list[str]  # each argument as it was written, for messages
    environment: Environment
    size: int  # the number of records

    def numbers(self) -> list[Column]:
        """Every argument as numbers. A value that is not one is a miss."""
        return list(map(self.environment.numbers, self.columns, self.texts))


class Function(NamedTuple):
    """A built-in function: how it is called, and what works it out."""

    usage: str
    least: int  # arguments
    most: int
    apply: Callable[[Arguments], Column]
    also_reads: tuple[str, ...] = ()  # fields that the call does not name


def _format(arguments: Arguments) -> Column:
    rows = list(zip(*map(texts, arguments.columns)))
    size = sum(len(text) for row in rows for text in row)
    arguments.environment.limits.check("held_bytes", size, "format() makes too long a text")
    return [filled(template, values) for template, *values in rows]


def _shorten(arguments: Arguments) -> Column:
    lengths = arguments.environment.numbers(arguments.columns[1], arguments.texts[1])
    column = arguments.columns[0]
    is_plain = set(map(type, column)) == {str} and None not in lengths
    if is_plain and max(map(len, column)) <= min(lengths):  # the usual case
        return column
    return _where_present(lambda text, length: shortened(shown(text), int(length)), column, lengths)


def _round(arguments: Arguments) -> Column:
    def rounded(value: Number, digits: Number = 0) -> Number:
        return round(value, max(min(int(digits), _MOST_PLACES), -_MOST_PLACES))

    return _where_present(rounded, *arguments.numbers())


def _abs(arguments: Arguments) -> Column:
    return _where_present(abs, *arguments.numbers())


def _len(arguments: Arguments) -> Column:
    def length(value: Value) -> int:
        if isinstance(value, list | dict):
            return len(value)
        return len(shown(value))

    return _where_present(length, *arguments.columns)


def _lower(arguments: Arguments) -> Column:
    return _of_text(str.lower, arguments.columns[0])


def _upper(arguments: Arguments) -> Column:
    return _of_text(str.upper, arguments.columns[0])


def _join(arguments: Arguments) -> Column:
    size = 0

    def join(values: Value, separator: Value = ", ") -> str:
        nonlocal size
        parts = texts(values if isinstance(values, list) else [values])
        between = shown(separator)
        # Measured before it is built, since the separator is repeated.
        size += sum(map(len, parts)) + len(parts) * len(between)
        arguments.environment.limits.check("held_bytes", size, "join() makes too long a text")
        return between.join(parts)

    return _where_present(join, *arguments.columns)


def _url(arguments: Arguments) -> Column:
    from urllib.parse import urljoin

    def absolute(link: Value, base: str) -> Value:
        if isinstance(link, list):
            return [absolute(each, base) for each in link]
        link = shown(link).strip()
        if "://" not in base and link.startswith("../"):  # urljoin would drop what climbs above a relative base
            return posixpath.normpath(posixpath.join(posixpath.dirname(base), link))
        try:
            return urljoin(base, link)
        except ValueError:
            raise Miss(f"{arguments.texts[0]} is {quoted(link)}, which is not a link") from None

    links, bases = arguments.columns
    return _where_present(absolute, links, [base or "" for base in bases])


def _unquote(arguments: Arguments) -> Column:
    from urllib.parse import unquote

    return _of_text(unquote, arguments.columns[0])


def _seconds(arguments: Arguments) -> Column:
    from websed.records.times import seconds

    def read(text: str) -> float:
        length = seconds(text, arguments.environment.decimal)
        if length is None:
            mend = "it reads forms such as 698ms, 1m 3s and 0:01:39; a decimal comma needs '@decimal ,'"
            raise Miss(f"{arguments.texts[0]} is {quoted(text)}, which is not a length of time", mend)
        return length

    column = arguments.columns[0]
    if set(map(type, column)) <= NUMBER_TYPES:
        return column
    return _of_text(read, column)


def _date(arguments: Arguments) -> Column:
    from websed.records.times import iso_date

    return _of_text(iso_date, arguments.columns[0])


def _now(arguments: Arguments) -> Column:
    return [iso_time(arguments.environment.now)] * arguments.size


def _age(arguments: Arguments) -> Column:
    from websed.records.times import unix_time

    now = int(arguments.environment.now)
    return _of_text(lambda text: now - unix_time(text), arguments.columns[0])


def _day(arguments: Arguments) -> Column:
    from websed.records.times import day_text

    return _of_text(day_text, arguments.columns[0])


def _day_and_time(arguments: Arguments) -> Column:
    from websed.records.times import day_and_time_text

    return _of_text(day_and_time_text, arguments.columns[0])


def _duration(arguments: Arguments) -> Column:
    from websed.records.times import duration_text

    return _where_present(duration_text, *arguments.numbers())


def _thousands(arguments: Arguments) -> Column:
    return _where_present(partial(thousands, decimal=arguments.environment.decimal), *arguments.numbers())


def _percent(arguments: Arguments) -> Column:
    def share(part: Number, whole: Number, places: Number = 1) -> str | None:
        return percent(part, whole, places, arguments.environment.decimal)

    return _where_present(share, *arguments.numbers())


def _plural(arguments: Arguments) -> Column:
    def counted(count: Number, one: Value, many: Value = None) -> str:
        return plural(count, shown(one), shown(many), arguments.environment.decimal)

    counts, *nouns = arguments.columns
    return _where_present(counted, arguments.environment.numbers(counts, arguments.texts[0]), *nouns)


def _bar(arguments: Arguments) -> Column:
    from websed.records.charts import bar

    return _where_present(bar, *arguments.numbers())


def _mark(arguments: Arguments) -> Column:
    from websed.records.drawings import mark

    return _of_text(mark, arguments.columns[0])


def _banner(arguments: Arguments) -> Column:
    from websed.records import drawings
    from websed.records.times import iso_date, seconds, utc_moment

    def banner(verdict: Value, text: Value = None, time: Value = None, fresh: Value = None) -> Drawing | None:
        if verdict is None:
            return None
        # `iso_date` refuses what is no date: a banner that dropped it would never go stale.
        moment = utc_moment(iso_date(shown(time))) if shown(time) else None
        length = seconds(shown(fresh))
        if shown(fresh) and length is None:
            mend = 'give a length of time, such as "26h"'
            raise Miss(f"banner() cannot stay fresh for {quoted(shown(fresh))}", mend)
        return drawings.banner(shown(verdict), text, moment, length)

    return _drawn(banner, arguments)


def _strip(arguments: Arguments) -> Column:
    from websed.records.drawings import strips

    return strips(arguments.columns[0])


def _fold(arguments: Arguments) -> Column:
    from websed.records.drawings import fold

    return _drawn(fold, arguments)


def _link(arguments: Arguments) -> Column:
    from websed.records.drawings import link

    return _drawn(link, arguments)


def _where_present(function: Callable[..., Value], *columns: Column) -> Column:
    """Applies the function to each record's values. The result is absent if one of them is."""
    return [None if None in values else function(*values) for values in zip(*columns)]


def _of_text(function: Callable[[str], Value], column: Column) -> Column:
    """Applies the function once to each distinct text of a column. A list gives a list."""

    def of_value(value: Value) -> Value:
        if isinstance(value, list):
            return _of_text(function, value)
        return _of_text(function, [value])[0]

    if list in set(map(type, column)):
        return list(map(of_value, column))
    keys: Column = [None if value is None else text for value, text in zip(column, texts(column))]
    results = {text: function(text) for text in dict.fromkeys(keys) if text is not None}
    return list(map(results.get, keys))


def _drawn(draw: Callable[..., Value], arguments: Arguments) -> Column:
    """Makes a drawing for each record, and measures them as it goes, since one long text may stand in every record."""
    drawings, size = [], 0
    for drawing in map(draw, *arguments.columns):
        size += len(getattr(drawing, "html", ""))
        arguments.environment.limits.check("held_bytes", size, f"{draw.__name__}() makes too long a text")
        drawings.append(drawing)
    return drawings


FUNCTIONS = {
    "round": Function("round(x) or round(x, digits)", 1, 2, _round),
    "abs": Function("abs(x)", 1, 1, _abs),
    "len": Function("len(x)", 1, 1, _len),
    "lower": Function("lower(x)", 1, 1, _lower),
    "upper": Function("upper(x)", 1, 1, _upper),
    "join": Function("join(list, separator)", 1, 2, _join),
    "format": Function('format("{} of {}", a, b)', 1, 10, _format),
    "shorten": Function("shorten(text, length)", 2, 2, _shorten),
    "url": Function("url(link)", 1, 1, _url, also_reads=("_url",)),
    "unquote": Function("unquote(text)", 1, 1, _unquote),
    "seconds": Function("seconds(x)", 1, 1, _seconds),
    "date": Function("date(x)", 1, 1, _date),
    "now": Function("now()", 0, 0, _now),
    "age": Function("age(date)", 1, 1, _age),
    "day": Function("day(date)", 1, 1, _day),
    "day_and_time": Function("day_and_time(date)", 1, 1, _day_and_time),
    "duration": Function("duration(seconds)", 1, 1, _duration),
    "thousands": Function("thousands(x)", 1, 1, _thousands),
    "percent": Function("percent(part, whole) or percent(part, whole, digits)", 2, 3, _percent),
    "plural": Function('plural(n, "test") or plural(n, "child", "children")', 2, 3, _plural),
    "bar": Function("bar(part, whole)", 2, 2, _bar),
    "mark": Function("mark(status)", 1, 1, _mark),
    "banner": Function("banner(verdict, text) or banner(verdict, text, time, fresh)", 1, 4, _banner),
    "strip": Function("strip(results)", 1, 1, _strip),
    "fold": Function("fold(summary, text)", 2, 2, _fold),
    "link": Function("link(text, url)", 2, 2, _link),
}
