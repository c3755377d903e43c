"""The path fields of a source's name: `{run}`, or `{run:\\d+}` with a pattern."""

from __future__ import annotations

import re

from websed.errors import WrongBlock, quoted
from websed.http.urls import is_url
from websed.tuples import NamedTuple

_FIELD_START = r"\{([A-Za-z_]\w*+)(?=[:}])"
# In a URL, braces may be the server's own syntax, as in Jenkins' ?tree=builds{0,5}.
_FIELD_START_OR_QUERY = r"\{([A-Za-z]\w*+)(?=[:}])|[?#]"


class PathField(NamedTuple):
    name: str
    pattern: str | None = None


Piece = str | PathField


def split_fields(name: str) -> list[Piece]:
    """The fields of a name, and the text before, between and after them."""
    if "{" not in name:
        return [name]
    starts = re.compile(_FIELD_START_OR_QUERY if is_url(name) else _FIELD_START)
    pieces: list[Piece] = []
    position = 0
    while (found := starts.search(name, position)) and found[1]:
        end = _closing_brace(name, found.end())
        if end is None:
            break
        pattern = name[found.end() + 1 : end] if end > found.end() else None
        pieces += [name[position : found.start()], PathField(found[1], pattern)]
        position = end + 1
    return [*pieces, name[position:]]


def _closing_brace(name: str, start: int) -> int | None:
    depth = 1
    for found in re.compile(r"\\.|[{}]").finditer(name, start):
        depth += {"{": 1, "}": -1}.get(found[0], 0)
        if not depth:
            return found.start()
    return None


def field_names(name: str) -> tuple[str, ...]:
    return tuple(piece.name for piece in split_fields(name) if isinstance(piece, PathField))


def with_fields_as(stand_in: str, name: str) -> str:
    return "".join(piece if isinstance(piece, str) else stand_in for piece in split_fields(name))


def check_fields(name: str, line: int | None) -> None:
    seen = set()
    for field in split_fields(name):
        if isinstance(field, str):
            continue
        shown = f"the path field {quoted(field.name)}"
        if field.name.startswith("_"):
            raise WrongBlock(f"{shown} starts with _, as only built-in fields do", "rename it", line)
        if field.name in seen:
            raise WrongBlock(f"{shown} is given twice", "write * for one of them", line)
        if field.pattern == "":
            raise WrongBlock(f"{shown} has an empty pattern", "remove the colon", line)
        seen.add(field.name)
