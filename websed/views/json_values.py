"""Reads JSON values from a stream: one value, or many in a row, as in JSON Lines."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from websed.errors import Miss
from websed.limits import Budget
from websed.text.chunks import Chunk
from websed.text.edits import whole_text
from websed.views.kinds import HEAD_SIZE, JSON, wrong_kind

# NaN and Infinity are read as absent, and a string may hold raw control characters.
_decode = json.JSONDecoder(parse_constant=lambda _: None, strict=False).raw_decode
_find_start = re.compile(r"\S").search
_SURROGATE_ESCAPE = r"""(?ix)
    (?P<harmless>
        \\\\                                # an escaped backslash, which starts no escape
      | \\ud[89ab]\w\w \\ud[c-f]\w\w        # both halves of a character
    )
  | \\ud[89a-f]\w\w
"""


def read_values(chunks: Iterator[Chunk], budget: Budget) -> Iterator[list[Any]]:
    """The values of each chunk, for as long as they end within it; after that, those of all the rest at once."""
    head = ""
    lines_before = 0
    has_values = False
    for chunk in chunks:
        text = _without_lone_surrogates(chunk.text())
        if not head:
            head = text[:HEAD_SIZE]

        try:
            values = _parse_unless_cut(text)
            if values is None:
                all_the_rest = whole_text(chain([chunk], chunks), budget)
                values = _parse(_without_lone_surrogates(all_the_rest))
        except json.JSONDecodeError as error:
            raise wrong_kind(JSON, head, f"{error.msg} at its line {lines_before + error.lineno}") from None
        except (ValueError, RecursionError):
            raise Miss("the JSON nests too deeply, or holds a number that is too long") from None

        lines_before += text.count("\n")
        if values:
            has_values = True
            yield values
    if not has_values:
        raise wrong_kind(JSON, head)


def _parse_unless_cut(text: str) -> list[Any] | None:
    """None if the text ends in the middle of a value."""
    try:
        return _parse(text)
    except json.JSONDecodeError as error:
        if error.pos < len(text.rstrip()):
            raise
        return None


def _parse(text: str) -> list[Any]:
    values = []
    position = 0
    while start := _find_start(text, position):
        value, position = _decode(text, start.start())
        values.append(value)
    return values


def _without_lone_surrogates(text: str) -> str:
    """JSON can spell half a character, which nothing could later write out."""
    # The search for one character is by far the quickest, and as a rule settles it.
    if "\\" not in text:
        return text
    if "\\ud" not in text and "\\uD" not in text:
        return text
    return re.sub(_SURROGATE_ESCAPE, lambda found: found["harmless"] or "\\ufffd", text)
