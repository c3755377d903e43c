"""Parses lines of output with `%(EXPR)s` in them."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby

from websed.expressions.placeholders import Placeholder, parts_of
from websed.language.lines import Line
from websed.language.sections import Parts
from websed.limits import Limits


def parse_text(lines: Iterable[Line], limits: Limits) -> Parts:
    """Texts that follow one another become one."""
    parts: list[str | Placeholder] = []
    found = (part for line in lines for part in parts_of(line.text + "\n", line.number, limits) if part)
    for is_text, run in groupby(found, key=lambda part: isinstance(part, str)):
        if is_text:
            parts.append("".join(map(str, run)))
        else:
            parts += run
    return tuple(parts)
