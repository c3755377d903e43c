"""Parses what follows @each and @table: columns or keys, and then `where CONDITION first N`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from websed.errors import WrongBlock, quoted
from websed.expressions.base import Expression
from websed.expressions.operands import Name
from websed.expressions.placeholders import name_or_expression
from websed.expressions.quoting import QUOTED_TEXT, outside_brackets, unquoted
from websed.language.sections import Selection
from websed.limits import Limits
from websed.steps.arguments import parse_count

# A field may be named where. Then a comma or an operator stands before it, or no condition comes after it.
_WHERE = r"""(?:^|(?<=[\w)"'])\s++)where\b(?=\s*+[^,=])"""
_HEADING = rf"(?:(?P<word>\w+)|(?P<quoted>{QUOTED_TEXT}))\s*=(?!=)"


def split_selection(text: str, what: str, line: int, limits: Limits) -> tuple[str, Selection]:
    """The text before the selection, and the selection."""
    first = None
    words = text.rsplit(None, 2)
    # A field may be named first, as in `where first > 1`; then what follows it is an operator.
    if len(words) >= 2 and words[-2] == "first" and words[-1][0].isalnum():
        first = parse_count(words[-1], f"{what} first", line)
        text = "".join(words[:-2])
    where = next(outside_brackets(_WHERE, text), None)
    if where is None:
        return text, Selection(None, first)
    from websed.expressions.parser import parse_expression

    return text[: where.start()], Selection(parse_expression(text[where.end() :], line, limits), first)


def parse_columns(text: str, line: int, limits: Limits) -> dict[str, Expression]:
    """The columns of @table, by heading."""
    columns: dict[str, Expression] = {}
    for item in _between_commas(text) if text else ():
        heading, column = _column(item.strip(), line, limits)
        if columns.setdefault(heading, column) is not column:
            raise WrongBlock(f"two columns have the heading {quoted(heading)}", "rename or remove one", line)
    return columns


def _column(text: str, line: int, limits: Limits) -> tuple[str, Expression]:
    heading = text
    if found := re.match(_HEADING, text):
        heading = found["word"] or unquoted(found["quoted"])
        text = text[found.end() :].strip()
    if not text:
        raise WrongBlock("@table has an empty column", 'write @table a, "Heading"=b', line)
    if re.fullmatch(r"\w+", text):  # @pivot may name a field 2026
        return heading, Name(text, line)
    return heading, name_or_expression(text, line, limits)


def _between_commas(text: str) -> Iterator[str]:
    start = 0
    for comma in outside_brackets(",", text):
        yield text[start : comma.start()]
        start = comma.end()
    yield text[start:]
