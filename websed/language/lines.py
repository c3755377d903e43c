"""Lines of a block, each with its number in the page."""

from __future__ import annotations

import re
from collections.abc import Iterable

from websed.tuples import NamedTuple


class Line(NamedTuple):
    number: int
    text: str


def numbered_lines(text: str, first: int = 1) -> tuple[Line, ...]:
    lines = re.split(r"\r{0,2}\n|\r", text)
    if not lines[-1]:  # what follows the last line's end is no line
        lines.pop()
    return tuple(Line(number, line) for number, line in enumerate(lines, first))


def are_blank(lines: Iterable[Line]) -> bool:
    return not any(line.text.strip() for line in lines)
