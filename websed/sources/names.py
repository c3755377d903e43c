"""Parses the name of a source, as a block or a caller gives it.

A name may hold path fields, such as `{run}`, or `{run:[0-9]+}` with a pattern. Each matches a part of a path, and gives
its value to the records of that document.
"""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from websed.errors import WrongBlock, quoted
from websed.sources.http.request import Credentials, is_url, split_credentials, without_fragment, without_query

_FIELD_START = r"\{([A-Za-z_]\w*+)(?=[:}])"
# In a URL, braces may be the server's own syntax, as in Jenkins' ?tree=builds{0,5}.
_FIELD_START_OR_QUERY = r"\{([A-Za-z]\w*+)(?=[:}])|[?#]"

STANDARD_INPUT = "-"
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tbz", ".tar.xz", ".txz")


class PathField(NamedTuple):
    """A `{name}` or a `{name:pattern}` in the name of a source."""

    name: str
    pattern: str | None = None


Piece = str | PathField


class SourceName(NamedTuple):
    """The name of a source, with its credentials and its `!` taken off."""

    text: str  # never holds credentials
    line: int | None = None
    raw: bool = False  # whether it had a ! in front
    credentials: Credentials | None = None
    argument: str | None = None  # as a caller typed it; only a caller may name any file

    def __repr__(self) -> str:
        return f"SourceName({self.text!r})"

    @property
    def prefix(self) -> str:
        """The `ci` of `ci:logs/*.log`, or empty if the name has none."""
        found = re.match(r"([A-Za-z][\w+-]*):", self.text) if ":" in self.text else None
        return found[1] if found else ""

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of its path fields."""
        names = field_names(self.text)
        return () if names and self._is_callers_file() else names

    def is_pattern(self) -> bool:
        """Whether the name may stand for several documents.

        A glob counts as several however many it matches, so that a block means the same every night.
        """
        if self.fields:
            return True
        if is_url(self.text):
            return is_archive_name(without_query(without_fragment(self.text)))
        if self.text.endswith("/") or is_archive_name(self.text) or passes_through_archive(self.text):
            return True
        return is_glob(self.text) and not self._is_callers_file()

    def _is_callers_file(self) -> bool:
        return self.argument is not None and os.path.lexists(self.argument)


def parse_source(text: str, line: int | None = None, is_argument: bool = False) -> SourceName:
    """Parses and checks a name. `is_argument` says that a caller gave it, and not a block."""
    if "\0" in text:
        raise WrongBlock("the source holds a NUL character", "save the text as UTF-8", line)
    if is_url(text):
        try:
            url, credentials = split_credentials(text.removeprefix("!"))
        except WrongBlock as error:
            raise error.at(line) from None
        _check_fields(url, line)
        if re.match("[^/]*//[^/]*\0", with_fields_as("\0", url)):
            raise WrongBlock("a path field stands in the URL's host", "name each host with its own @source", line)
        return SourceName(url, line, credentials=credentials)
    name = text.removeprefix("!").strip()
    if not name:
        raise WrongBlock("the source is missing", "name a page, a file or a URL", line)
    source = SourceName(name, line, raw=text.startswith("!"), argument=text if is_argument else None)
    if source.fields:
        _check_fields(name, line)
    return source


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


def field_names(name: str) -> tuple[str, ...]:
    return tuple(piece.name for piece in split_fields(name) if isinstance(piece, PathField))


def with_fields_as(stand_in: str, name: str) -> str:
    """The name, with `stand_in` in place of each path field."""
    return "".join(piece if isinstance(piece, str) else stand_in for piece in split_fields(name))


def is_glob(name: str) -> bool:
    return "*" in name or "?" in name or "[" in name


def is_archive_name(name: str) -> bool:
    return name.lower().endswith(ARCHIVE_SUFFIXES)


def passes_through_archive(name: str) -> bool:
    """Whether one of the name's folders is an archive, as in `night.zip/unit.log`."""
    return any(map(is_archive_name, name.split("/")[:-1]))


def _closing_brace(name: str, start: int) -> int | None:
    """The position of the brace that closes a field, whose pattern may hold braces of its own."""
    depth = 1
    for found in re.compile(r"\\.|[{}]").finditer(name, start):
        depth += {"{": 1, "}": -1}.get(found[0], 0)
        if not depth:
            return found.start()
    return None


def _check_fields(name: str, line: int | None) -> None:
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
