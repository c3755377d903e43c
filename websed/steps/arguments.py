"""Parses what several steps take: counts, names and expressions."""

from __future__ import annotations

import re
from collections.abc import Iterable

from websed.errors import WrongBlock, quoted
from websed.expressions.base import Expression
from websed.expressions.operands import Name
from websed.limits import Limits


def parse_count(text: str, what: str, line: int) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise WrongBlock(f"{what} needs a whole number, not {quoted(text)}", f"write {what} 10", line)
    return int(text)


def parse_names(text: str, what: str, line: int) -> tuple[str, ...]:
    names = tuple(name.strip() for name in text.split(","))
    if not all(re.fullmatch(r"\w+", name) for name in names):
        raise WrongBlock(f"{what} needs names of fields, not {quoted(text)}", "put commas between them", line)
    return names


def parse_roles(text: str, what: str, line: int, roles: tuple[str, ...]) -> tuple[str, ...]:
    """One name for each role."""
    names = parse_names(text, what, line)
    if len(names) != len(roles):
        raise WrongBlock(f"{what} has the wrong number of fields", f"write {what} {', '.join(roles)}", line)
    return names


def parse_expressions(text: str, line: int, limits: Limits) -> tuple[Expression, ...]:
    from websed.expressions.parser import parse_list

    items = parse_list(text, line, limits)
    if any(target for target, _ in items):
        raise WrongBlock(f"unexpected '=' in {quoted(text)}", "write == to compare", line)
    return tuple(expression for _, expression in items)


def fields(names: Iterable[str], line: int) -> tuple[Expression, ...]:
    """The names as a step's `reads`."""
    return tuple(Name(name, line) for name in names)


def check_new_name(name: str, line: int) -> None:
    if name.startswith("_") and name != "_time":  # a list of builds knows better than a file when each was made
        raise WrongBlock(f"the name {quoted(name)} starts with _", "such names are WebSed's own; choose another", line)
