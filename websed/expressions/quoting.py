"""Quoted text and brackets, as expressions write them."""

import re
from collections.abc import Iterator

QUOTED_TEXT = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", '"': '"', "'": "'"}


def unquoted(text: str) -> str:
    """What a match of QUOTED_TEXT stands for."""
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), text[1:-1])


def outside_brackets(pattern: str, text: str, start: int = 0) -> Iterator[re.Match[str]]:
    """The matches that stand in neither brackets nor quotes."""
    depth = 0
    for found in re.compile(rf"(?P<wanted>{pattern})|{QUOTED_TEXT}|[()\"']").finditer(text, start):
        if found["wanted"] and not depth:
            yield found
        elif found[0] in ('"', "'"):  # a quote that is never closed
            return
        elif found[0] == "(":
            depth += 1
        elif found[0] == ")":
            depth -= 1
