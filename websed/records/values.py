"""What a value is, and how it reads as text, as a number, as a condition and in a sort."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

# None (absent), text, a number, a truth value or a list of these; from JSON, also an object.
Value = Any
Column = list[Value]
Number = int | float

_LONGEST_JOINED = 50_000_000
_LARGEST_NUMBER = 1e200  # only JSON can bring a larger one, and arithmetic on it would overflow


class Html(str):
    """Scraped HTML that a wiki shows as such, once it is sanitised."""


class Drawing(str):
    """Block characters, with a picture of the same thing for hosts that show HTML."""

    svg = ""


def shown(value: Value) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e18 else f"{value:.12g}"
    if isinstance(value, list):
        return ", ".join(map(shown, value))
    if isinstance(value, dict):
        import json

        return json.dumps(value, ensure_ascii=False)
    return str(value)


def plain(value: Value) -> Value:
    """The value as other programs take it: a number is the one that prints."""
    if isinstance(value, float):
        if abs(value) >= _LARGEST_NUMBER:
            return shown(value)
        value = float(shown(value))
        return int(value) if value.is_integer() and abs(value) < 1e18 else value
    return list(map(plain, value)) if isinstance(value, list) else value


def joined(column: Column, separator: str = "") -> str | None:
    """The column as one text, which is the quick way to look at all its values.

    None unless all are text, and few enough: one long value may stand in every record.
    """
    try:
        return separator.join(column) if sum(map(len, column)) <= _LONGEST_JOINED else None
    except TypeError:
        return None


def texts(column: Column) -> list[str]:
    kinds = set(map(type, column))
    if kinds <= {str, Html, Drawing}:
        return column
    if list in kinds:  # one long list may stand in every record
        once = {key: shown(value) for key, value in dict(zip(map(id, column), column)).items()}
        return list(map(once.__getitem__, map(id, column)))
    return list(map(str if kinds == {int} else shown, column))


@cache
def _number_pattern(decimal: str) -> re.Pattern[str]:
    thousands = "[" + ",."[decimal == ","] + "\u00a0\u2009\u202f]"
    whole = rf"(?:(?!0)\d{{1,3}}(?:{thousands}\d{{3}}){{1,30}}|\d{{1,100}})"
    digits = rf"(?:{whole}(?:[{decimal}]\d{{0,100}})?|[{decimal}]\d{{1,100}})"
    return re.compile(rf"\s*([-+\u2212]?{digits}(?:[eE][-+]?\d\d?)?)\s*+%?\s*")


@cache
def _to_python(decimal: str) -> dict[int, str | None]:
    return {**dict.fromkeys(map(ord, ",.\u00a0\u2009\u202f")), ord(decimal): ".", 0x2212: "-"}


def number(value: Value, decimal: str = ".") -> Number | None:
    """The value as a number, or None if it is not one."""
    if isinstance(value, str):
        if not (found := _number_pattern(decimal).fullmatch(value)):
            return None
        digits = found[1].translate(_to_python(decimal))
        return int(digits) if digits.lstrip("+-").isdigit() else float(digits)
    return value if isinstance(value, int | float) and abs(value) < _LARGEST_NUMBER else None


def quick_numbers(column: Column, decimal: str) -> Column | None:
    """What `number` gives for each value, if the column is simple enough to convert in one go."""
    text = joined(column)
    if text is None:
        are_numbers = set(map(type, column)) <= {int, float, bool, type(None)}
        return column if are_numbers and max(map(abs, filter(None, column)), default=0) < _LARGEST_NUMBER else None
    if not text.isascii() or text.encode().translate(None, b"0123456789-." if decimal == "." else b"0123456789-"):
        return None
    try:
        converted = list(map(float if "." in text else int, column))
    except ValueError:
        return None
    # Beyond this, a float would round a whole number that `number` keeps exactly.
    return converted if not converted or -1e15 < min(converted) <= max(converted) < 1e15 else None


def all_numbers(column: Column, decimal: str) -> Column | None:
    """The column as numbers, if every value in it is one."""
    if (numbers := quick_numbers(column, decimal)) is not None:
        return numbers
    numbers = []
    for value in column:
        if (converted := number(value, decimal)) is None:
            return None
        numbers.append(converted)
    return numbers


def truths(column: Column, decimal: str) -> Column:
    """Something true or false for each value: absent, empty and zero are false, `0` as text too."""
    kinds = set(map(type, column))
    if not any(issubclass(kind, str) for kind in kinds):
        return column
    zeros = {value for value in set(filter(_is_text, column)) if "0" in value and number(value, decimal) == 0}
    return [value and not (isinstance(value, str) and value in zeros) for value in column] if zeros else column


def _is_text(value: Value) -> bool:
    return isinstance(value, str)


def natural_key(text: str) -> str:
    """Sorts `build-9` before `build-10`, and letters whatever their case."""
    parts = re.split(r"0*([0-9]+)", text.casefold())
    parts[1::2] = [f"0{chr(min(len(digits), 0xD000))}{digits}" for digits in parts[1::2]]
    return "".join(parts) + "\0" + text


def order_keys(present: Column, decimal: str) -> Column:
    """Keys that order values as numbers if all are, else in natural order."""
    if (numbers := all_numbers(present, decimal)) is not None:
        return numbers
    present = texts(present)
    keys = {text: natural_key(text) for text in set(present)}
    return list(map(keys.__getitem__, present))


def hashable(column: Column) -> Column:
    """The column with lists and objects as text, so that its values can be keys."""
    if not set(map(type, column)).isdisjoint((list, dict)):
        return [shown(value) if isinstance(value, list | dict) else value for value in column]
    return column


def present_values(column: Column) -> Column:
    """The values that aggregates see: lists are opened, and absent and empty values are skipped."""
    kinds = set(map(type, column))
    if kinds == {str}:
        return list(filter(None, column))
    if list in kinds:
        column = [item for value in column for item in (value if isinstance(value, list) else [value])]
    return [value for value in column if value is not None and value != ""]
