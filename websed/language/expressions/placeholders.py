"""Placeholders such as `%(passed)d`: how they are found in a text, and how they format a value.

The output of a block uses `segments_of`. Steps that take a quoted text use `parse_template`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from websed.errors import Miss, WebSedError, WrongBlock, quoted
from websed.language.expressions.nodes import Expression, Name, NameOrExpression, outside_brackets
from websed.limits import Limits
from websed.records.batch import Batch
from websed.records.environment import Environment
from websed.records.values import Column, Number, Value, texts

# What the heading of a column or a key in JSON may look like, though no expression could name it.
_ODD_NAME = r"[\w @$:/.+-]+"
# A space is one of Python's flags, but `%(n) days` is far more likely to be a slip than `% d`.
_CONVERSION = r"(?! [a-z]{2})[-+ #0]*+(?P<width>[0-9]*)(?:\.(?P<precision>[0-9]*))?[sdifegx]"
_WHOLE_CONVERSIONS = ("d", "i", "x")


class Placeholder(NamedTuple):
    """One `%(EXPR)s`: an expression, and the format of its value."""

    expression: Expression
    format: str  # as for Python's % operator

    def formatted(self, column: Column, environment: Environment) -> Column:
        """The expression's values as the format writes them. A plain `%s` leaves them as they are."""
        expression, format = self
        if format == "%s":
            return column
        if format.endswith("s"):
            return list(map(format.__mod__, texts(column)))
        try:
            return _formatted_numbers(format, environment.numbers(column, expression.text))
        except WebSedError as error:
            raise error.at(expression.line) from None
        except OverflowError:
            raise Miss(f"{expression.text} is too large a number", line=expression.line) from None


class Template:
    """A quoted text with placeholders, as @follow and the message of @check take it."""

    def __init__(self, parts: Sequence[str | Placeholder]) -> None:
        self.parts = parts
        self._placeholders = [part for part in parts if isinstance(part, Placeholder)]
        self.expressions = tuple(placeholder.expression for placeholder in self._placeholders)

    def values(self, batch: Batch, environment: Environment) -> list[tuple[Value, ...]]:
        """For each record, the formatted value of each placeholder. An absent value stays absent."""
        columns = [_formatted(placeholder, batch, environment) for placeholder in self._placeholders]
        if not columns:
            return [()] * batch.size
        return list(zip(*columns))

    def filled(self, texts: Iterable[str]) -> str:
        """The text, with one of `texts` in the place of each placeholder."""
        remaining = iter(texts)
        return "".join(part if isinstance(part, str) else next(remaining) for part in self.parts)


def parse_template(text: str, line: int, limits: Limits) -> Template:
    """Parses the quoted text of a step, or raises WrongBlock."""
    parts = []
    for part in filter(None, segments_of(text, line, limits)):
        if isinstance(part, Placeholder) and isinstance(either := part.expression, NameOrExpression):
            part = part._replace(expression=_DataNameOrExpression(either.text, line, *either.operands))
        parts.append(part)
    return Template(parts)


def segments_of(text: str, line: int, limits: Limits) -> Iterator[str | Placeholder]:
    """Splits a text into its placeholders and the literal text between them."""
    position = 0
    while found := re.compile(r"%[%(]").search(text, position):
        yield text[position : found.start()]
        if found[0] == "%%":
            yield "%"
            position = found.end()
        else:
            placeholder, position = _placeholder(text, line, found.start(), limits)
            yield placeholder
    yield text[position:]


def name_or_expression(text: str, line: int, limits: Limits) -> Expression:
    """Parses the inside of a placeholder.

    One that is exactly a field's name, such as `build-id`, is that field. Which fields there are is known only later,
    so a text that could be either keeps both meanings.
    """
    if text.isascii() and text.isidentifier():  # most are, and then the parser need not be loaded
        return Name(text, line)
    from websed.language.expressions.parser import parse_expression

    if not re.fullmatch(_ODD_NAME, text):
        return parse_expression(text, line, limits)
    try:
        expression = parse_expression(text, line, limits)
    except WrongBlock:
        return Name(text, line)
    if isinstance(expression, Name):
        return expression
    return NameOrExpression(text, line, expression)


def _placeholder(text: str, line: int, start: int, limits: Limits) -> tuple[Placeholder, int]:
    """The placeholder whose % is at `start`, and where it ends."""
    closed = _after_closing_bracket(text, line, start)
    conversion = re.compile(_CONVERSION).match(text, closed)
    if not conversion:
        cause = f"the placeholder {quoted(text[start:closed])} has no conversion"
        raise WrongBlock(cause, "end it with s, or with one of d i f e g x for a number", line)
    format = "%" + conversion[0]
    for size in filter(None, conversion.group("width", "precision")):
        if len(size) > 9 or int(size) > limits.field_width:
            raise limits.too_big("field_width", f"the placeholder {quoted(format)} is too wide", line)
    inner = text[start + len("%(") : closed - len(")")].strip()
    return Placeholder(name_or_expression(inner, line, limits), format), conversion.end()


def _after_closing_bracket(text: str, line: int, start: int) -> int:
    if closing := next(outside_brackets(r"\)", text, start + len("%(")), None):
        return closing.end()
    cause = f"the placeholder {quoted(text[start:].rstrip())} is never closed"
    raise WrongBlock(cause, "close its quotes and end it with )s, or write %% for a percent sign", line)


class _DataNameOrExpression(NameOrExpression):
    """A placeholder in a step, of which the planner checks just the expression's names.

    Only the data can bring a field such as `build-id`.
    """

    def own_names(self) -> Sequence[str]:
        return ()

    def own_inputs(self) -> Sequence[str]:
        return (self.text,)


def _formatted(placeholder: Placeholder, batch: Batch, environment: Environment) -> Column:
    values = placeholder.expression.values(batch, environment)
    formatted = placeholder.formatted(values, environment)
    return [None if value is None else text for value, text in zip(values, formatted)]


def _formatted_numbers(format: str, numbers: Column) -> list[str]:
    if format.endswith(_WHOLE_CONVERSIONS) and set(map(type, numbers)) != {int}:
        numbers = list(map(_whole, numbers))
    if None not in numbers:
        return list(map(format.__mod__, numbers))
    # An absent number keeps its width, so that columns stay in line.
    has_width = format[1:].lstrip("-+ #0")[:1].isdigit()
    blank = " " * len(format % 0) if has_width else ""
    return [blank if number is None else format % number for number in numbers]


def _whole(value: Number | None) -> int | None:
    """Cuts off the fraction, as Python does, but not for a rounding error: 0.29 * 100 is 29."""
    if value is None:
        return None
    return int(round(value, 9))
