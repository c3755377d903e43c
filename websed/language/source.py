"""The name of a source, as a block or a caller gives it."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from websed.errors import WrongBlock
from websed.http.urls import Credentials, is_url, split_credentials

STANDARD_INPUT = "-"


class SourceName(NamedTuple):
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
        return ()

    def is_pattern(self) -> bool:
        """A glob counts as several documents however many it matches, so that a block means the same every night."""
        if is_url(self.text) or not is_glob(self.text):
            return False
        return self.argument is None or not os.path.lexists(self.argument)


def is_glob(name: str) -> bool:
    return "*" in name or "?" in name or "[" in name


def parse_source(text: str, line: int | None = None, is_argument: bool = False) -> SourceName:
    if "\0" in text:
        raise WrongBlock("the source holds a NUL character", "save the text as UTF-8", line)
    if is_url(text):
        try:
            url, credentials = split_credentials(text.removeprefix("!"))
        except WrongBlock as error:
            raise error.at(line) from None
        return SourceName(url, line, credentials=credentials)
    name = text.removeprefix("!").strip()
    if not name:
        raise WrongBlock("the source is missing", "name a page, a file or a URL", line)
    return SourceName(name, line, raw=text.startswith("!"), argument=text if is_argument else None)
