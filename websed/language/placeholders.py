"""Parses text with `%(EXPR)s` in it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from websed.errors import WrongBlock, quoted
from websed.expressions.base import Expression
from websed.expressions.operands import Name, NameOrExpression
from websed.expressions.parser import QUOTED_TEXT, parse_expression
from websed.language.lines import Line
from websed.language.sections import Parts, Placeholder
from websed.limits import Limits

# What the heading of a column or a key in JSON may look like, though no expression could name it.
_ODD_NAME = r"[\w @$:/.+-]+"
# A space is one of Python's flags, but `%(n) days` is far more likely to be a slip than `% d`.
_CONVERSION = r"(?! [a-z]{2})[-+ #0]*+(?P<width>[0-9]*)(?:\.(?P<precision>[0-9]*))?[sdifegx]"


def parse_text(lines: Iterable[Line], limits: Limits) -> Parts:
    """Texts that follow one another become one."""
    parts: list[str | Placeholder] = []
    found = (part for line in lines for part in _parts_of(line, limits) if part)
    for is_text, run in groupby(found, key=lambda part: isinstance(part, str)):
        if is_text:
            parts.append("".join(map(str, run)))
        else:
            parts += run
    return tuple(parts)


def _parts_of(line: Line, limits: Limits) -> Iterator[str | Placeholder]:
    position = 0
    while found := re.compile(r"%[%(]").search(line.text, position):
        yield line.text[position : found.start()]
        if found[0] == "%%":
            yield "%"
            position = found.end()
        else:
            placeholder, position = _placeholder(line, found.start(), limits)
            yield placeholder
    yield line.text[position:] + "\n"


def _placeholder(line: Line, start: int, limits: Limits) -> tuple[Placeholder, int]:
    """The placeholder whose % is at `start`, and where it ends."""
    closed = _after_closing_bracket(line, start)
    conversion = re.compile(_CONVERSION).match(line.text, closed)
    if not conversion:
        cause = f"the placeholder {quoted(line.text[start:closed])} has no conversion"
        raise WrongBlock(cause, "end it with s, or with one of d i f e g x for a number", line.number)
    format = "%" + conversion[0]
    for size in filter(None, conversion.group("width", "precision")):
        if len(size) > 9 or int(size) > limits.field_width:
            raise limits.too_big("field_width", f"the placeholder {quoted(format)} is too wide", line.number)
    inner = line.text[start + len("%(") : closed - len(")")].strip()
    return Placeholder(name_or_expression(inner, line.number, limits), format), conversion.end()


def _after_closing_bracket(line: Line, start: int) -> int:
    depth = 0
    for found in re.compile(rf"{QUOTED_TEXT}|[()\"']").finditer(line.text, start):
        if found[0] in ('"', "'"):  # a quote that is never closed
            break
        if found[0] == "(":
            depth += 1
        elif found[0] == ")":
            depth -= 1
        if not depth:
            return found.end()
    cause = f"the placeholder {quoted(line.text[start:])} is never closed"
    raise WrongBlock(cause, "close its quotes and end it with )s, or write %% for a percent sign", line.number)


def name_or_expression(text: str, line: int, limits: Limits) -> Expression:
    """A placeholder that is exactly a field's name is that field, and which names there are is known only later."""
    if not re.fullmatch(_ODD_NAME, text):
        return parse_expression(text, line, limits)
    try:
        expression = parse_expression(text, line, limits)
    except WrongBlock:
        return Name(text, line)
    if isinstance(expression, Name):
        return expression
    return NameOrExpression(text, line, expression)
