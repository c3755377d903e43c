"""What a value is, and how it reads as text, as a number, as a condition and in a sort.

Most functions here take a column, and first ask which types it holds: that is one pass in C, and as a rule it shows
that no Python need run for each value.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

# None (absent), text, a number, a truth value or a list of these; from JSON, also an object.
Value = Any
Column = list[Value]
Number = int | float

_LONGEST_JOINED = 50_000_000
_LARGEST_NUMBER = 1e200  # only JSON can bring a larger one, and arithmetic on it would overflow
_LARGEST_WHOLE = 1e18  # a float up to this prints with no exponent
_LARGEST_EXACT = 1e15  # beyond this, a float would round a whole number
_SPACES = "\u00a0\u2009\u202f"  # that may stand between thousands
_MINUS = "\u2212"


class Html(str):
    """Scraped HTML that a wiki shows as such, once it is sanitised."""


class Drawing(str):
    """Symbols and words, with a picture of the same thing for hosts that show HTML."""

    html = ""
    markdown = ""  # the bare HTML that GitHub shows, if that is more than the text
    shared = ""  # HTML that the page needs once, however many drawings bring it

    @classmethod
    def of(cls, text: str, html: str, markdown: str = "") -> Drawing:
        """A drawing with this text and these pictures."""
        drawing = cls(text)
        drawing.html = html
        drawing.markdown = markdown
        return drawing


class RunResult(str):
    """A status, or `none`, that knows its run: an item of the `results` of @history, or a `verdict` of @runs.

    Everything but `strip()` takes it for plain text.
    """

    run: str = ""
    url: str | None = None

    @classmethod
    def of(cls, status: str, run: str, url: str | None) -> RunResult:
        """A status with the name and the link of its run."""
        result = cls(status)
        result.run = run
        result.url = url
        return result


class ExactFloat(float):
    """A number as a source wrote it. Unlike a result it has no rounding error to hide, so it keeps every digit."""

    __slots__ = ()


# A truth value is not a number, though Python counts it as one.
NUMBER_TYPES = frozenset({int, float, ExactFloat})


def shown(value: Value) -> str:
    """The value as a page prints it. An absent one is empty."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        if _is_whole(value):
            return str(int(value))
        # Twelve digits hide the rounding errors of arithmetic.
        return repr(value) if isinstance(value, ExactFloat) else f"{value:.12g}"
    if isinstance(value, list):
        return ", ".join(map(shown, value))
    if isinstance(value, dict):
        import json

        return json.dumps(value, ensure_ascii=False)
    return str(value)


def plain(value: Value) -> Value:
    """The value as other programs take it: a number is the one that prints."""
    if isinstance(value, list):
        return list(map(plain, value))
    if not isinstance(value, float):
        return value
    if abs(value) >= _LARGEST_NUMBER:
        return shown(value)
    printed = float(shown(value))
    return int(printed) if _is_whole(printed) else printed


def joined(column: Column, separator: str = "") -> str | None:
    """The column as one text, which is the quick way to look at all its values.

    None unless all are text, and few enough: one long value may stand in every record.
    """
    try:
        if sum(map(len, column)) > _LONGEST_JOINED:
            return None
        return separator.join(column)
    except TypeError:
        return None


def texts(column: Column) -> list[str]:
    """What `shown` gives for each value of a column."""
    types = _types(column)
    if types <= {str, Html, Drawing}:
        return column
    if types <= {str, type(None)}:
        return [value or "" for value in column]
    if types == {int}:
        return list(map(str, column))
    if list not in types:
        return list(map(shown, column))
    # One long list may stand in every record, so each object is shown once.
    distinct = dict(zip(map(id, column), column))
    text_of = {key: shown(value) for key, value in distinct.items()}
    return list(map(text_of.__getitem__, map(id, column)))


@cache
def _number_pattern(decimal: str) -> re.Pattern[str]:
    """The pattern of a number as a report prints it, with this decimal mark."""
    other_mark = "." if decimal == "," else ","
    whole = rf"(?:(?!0)\d{{1,3}}(?:[{other_mark}{_SPACES}]\d{{3}}){{1,30}}|\d{{1,100}})"
    digits = rf"(?:{whole}(?:[{decimal}]\d{{0,100}})?|[{decimal}]\d{{1,100}})"
    return re.compile(rf"\s*([-+{_MINUS}]?{digits}(?:[eE][-+]?\d\d?)?)\s*+%?\s*")


@cache
def _to_python(decimal: str) -> dict[int, str | None]:
    """A table for `str.translate`, which drops the marks between thousands."""
    return str.maketrans({**dict.fromkeys(",." + _SPACES), decimal: ".", _MINUS: "-"})


def number(value: Value, decimal: str = ".") -> Number | None:
    """The value as a number, or None if it is not one."""
    if isinstance(value, str):
        found = _number_pattern(decimal).fullmatch(value)
        if not found:
            return None
        digits = found[1].translate(_to_python(decimal))
        return int(digits) if digits.lstrip("+-").isdigit() else float(digits)
    if isinstance(value, int | float) and abs(value) < _LARGEST_NUMBER:
        return value
    return None


def quick_numbers(column: Column, decimal: str) -> Column | None:
    """What `number` gives for each value, if the column is simple enough to convert in one go."""
    text = joined(column)
    if text is None:
        return column if are_numbers_below(column, _LARGEST_NUMBER) else None

    # Python also reads forms that are no numbers here, such as `1_000` and `nan`.
    allowed = b"0123456789-." if decimal == "." else b"0123456789-"
    if not text.isascii() or text.encode().translate(None, allowed):
        return None
    try:
        converted = list(map(float if "." in text else int, column))
    except ValueError:
        return None
    if converted and not -_LARGEST_EXACT < min(converted) <= max(converted) < _LARGEST_EXACT:
        return None
    return converted


def all_numbers(column: Column, decimal: str) -> Column | None:
    """The column as numbers, if every value in it is one."""
    numbers = quick_numbers(column, decimal)
    if numbers is not None:
        return numbers
    numbers = []
    for value in column:
        converted = number(value, decimal)
        if converted is None:
            return None
        numbers.append(converted)
    return numbers


def truths(column: Column, decimal: str) -> Column:
    """Something true or false for each value: absent, empty and zero are false, `0` as text too."""
    if not any(issubclass(each, str) for each in _types(column)):
        return column
    distinct = {value for value in column if isinstance(value, str)}
    zeros = {text for text in distinct if "0" in text and number(text, decimal) == 0}
    if not zeros:
        return column
    return [value and not (isinstance(value, str) and value in zeros) for value in column]


def natural_key(text: str) -> str:
    """A key that sorts `build-9` before `build-10`, and letters whatever their case."""
    parts = re.split(r"0*([0-9]+)", text.casefold())
    # Each number gets its length in front, as one character, so a shorter one sorts first.
    parts[1::2] = [f"0{chr(min(len(digits), 0xD000))}{digits}" for digits in parts[1::2]]
    return "".join(parts) + "\0" + text  # the text itself settles a tie


def order_keys(present: Column, decimal: str) -> Column:
    """Keys that order values as numbers if all are, else in natural order."""
    numbers = all_numbers(present, decimal)
    if numbers is not None:
        return numbers
    present = texts(present)
    keys = {text: natural_key(text) for text in set(present)}
    return list(map(keys.__getitem__, present))


def as_keys(column: Column) -> Column:
    """Keys that are equal where the values read the same: 1 and "1" are one key, and true is another."""
    types = _types(column)
    if types <= {str, type(None)}:
        return column
    if type(None) not in types:
        return texts(column)
    return [None if value is None else shown(value) for value in column]


def with_exact_floats(column: Column) -> Column:
    """Marks each float of a source's column as an `ExactFloat`."""
    types = _types(column)
    if types == {float}:
        return list(map(ExactFloat, column))
    if types.isdisjoint((float, list)):
        return column
    return list(map(_exact, column))


def _exact(value: Value) -> Value:
    if type(value) is float:
        return ExactFloat(value)
    if type(value) is list and float in _types(value):
        return [ExactFloat(item) if type(item) is float else item for item in value]
    return value


def present_values(column: Column) -> Column:
    """The values that aggregates see: lists are opened, and absent and empty values are skipped."""
    types = _types(column)
    if types == {str}:
        return list(filter(None, column))
    if list in types:
        column = [item for value in column for item in (value if isinstance(value, list) else [value])]
    return [value for value in column if value is not None and value != ""]


def are_numbers_below(column: Column, size: float) -> bool:
    """Whether each value is absent, or a number that is surely smaller. One call checks both the types and the size."""
    with suppress(TypeError, OverflowError):
        return math.hypot(*column) < size
    with suppress(TypeError, OverflowError):
        return math.hypot(*(value for value in column if value is not None)) < size
    return False


def _types(column: Column) -> set[type]:
    return set(map(type, column))


def _is_whole(value: float) -> bool:
    return value.is_integer() and abs(value) < _LARGEST_WHOLE


def field_names(headings: Sequence[str]) -> list[str]:
    """The names of a table's columns.

    A blank heading leaves its column with just its number, and a repeated one gets `_2`, `_3` and so on.
    """
    names = []
    taken = set()
    last_suffix: dict[str, int] = {}  # so that many equal headings do not each count up from 2
    for number, heading in enumerate(headings, 1):
        stem = re.sub(r"[\W_]+", "_", heading.lower()).strip("_")
        if not stem:
            stem = f"_{number}"

        name = stem
        while name in taken:
            last_suffix[stem] = last_suffix.get(stem, 1) + 1
            name = f"{stem}_{last_suffix[stem]}"
        names.append(name)
        taken.add(name)
    return names
