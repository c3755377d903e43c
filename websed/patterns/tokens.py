"""Splits the text of a pattern into escapes, sets, comments, fuzzy constraints and single characters."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

_TOKEN = re.compile(
    r"""\\(?: [pPN]\{[^}]*\} | [pP]\w | x\w{2} | u\w{4} | U\w{8} | 0[0-7]{0,2} | . )
      | \(\?\#(?:\\.|[^)])*\)
      | \{ [\d<=+,]* [deis] [\d<=+,deis]* \}
      | .""",
    re.VERBOSE | re.DOTALL,
)


def tokens(pattern: str, end_of_set: Callable[[int], int | None]) -> Iterator[str]:
    """Sets may nest, so `end_of_set` is asked where one ends, given the position of its `[`."""
    position = 0
    while found := _TOKEN.match(pattern, position):
        end = found.end()
        if found[0] == "[":
            end = end_of_set(position) or end
        yield pattern[position:end]
        position = end


def flags_named(pattern: str, end_of_set: Callable[[int], int | None]) -> str:
    """The letters of the flags that are turned on anywhere, for the whole pattern or a part."""
    # An escape or a set may hold a bracket that opens nothing.
    outside = "".join(token if len(token) == 1 else "_" for token in tokens(pattern, end_of_set))
    return "".join(re.findall(r"\(\?([A-Za-z01\s]+)[-:)]", outside))
