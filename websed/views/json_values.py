"""Reads JSON values from a stream: one value, or many in a row, as in JSON Lines."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, TypeVar

from websed.errors import Miss, WebSedError
from websed.limits import Budget
from websed.text.chunks import Chunk
from websed.text.clean import count_lines
from websed.text.gather import gather_document
from websed.views.json_lists import is_long_list, slices
from websed.views.kinds import HEAD_SIZE, JSON, wrong_kind

# NaN and Infinity are read as absent, and a string may hold raw control characters.
_decode = json.JSONDecoder(parse_constant=lambda _: None, strict=False).raw_decode
_find_start = re.compile(r"\S").search
_MOST_BYTES_OF_CHARACTER = 6  # as an escape
_SURROGATE_ESCAPE = r"""(?ix)
    (?P<harmless>
        \\\\                                # an escaped backslash, which starts no escape
      | \\ud[89ab]\w\w \\ud[c-f]\w\w        # both halves of a character
    )
  | \\ud[89a-f]\w\w
"""


Values = list[Any]
Digest = TypeVar("Digest")


def read_values(
    chunks: Iterator[Chunk], budget: Budget, digest: Callable[[Iterator[Values]], Digest] | None
) -> Iterator[Values | Digest]:
    """The values of each chunk, for as long as they end within it; after that, those of all the rest at once.

    In place of a long list comes what `digest` makes of its slices.
    """
    head = ""
    lines_before = 0
    has_values = False
    for chunk in chunks:
        data = chunk.clean().data
        if not head:
            head = _text_of(data[: _MOST_BYTES_OF_CHARACTER * HEAD_SIZE])[:HEAD_SIZE]

        try:
            values = _digested(data, digest) or _parse_unless_cut(_text_of(data))
            if values is None:
                data = gather_document(chain([data], (later.clean().data for later in chunks)), budget.limits)
                values = _digested(data, digest) or _parse(_text_of(data))
        except json.JSONDecodeError as error:
            raise wrong_kind(JSON, head, f"{error.msg} at its line {lines_before + error.lineno}") from None
        except (ValueError, RecursionError):
            raise Miss("the JSON nests too deeply, or holds a number that is too long") from None

        lines_before += count_lines(data)
        if values:
            has_values = True
            yield values
    if not has_values:
        raise wrong_kind(JSON, head)


def _digested(data: bytes, digest: Callable[[Iterator[Values]], Digest] | None) -> Digest | None:
    """None unless it is one long list with nothing wrong. The parse of the whole then finds the first fault."""
    if not digest or not is_long_list(data):
        return None
    try:
        return digest(slices(data, _items))
    except (ValueError, RecursionError, WebSedError):
        return None


def _items(data: bytes) -> Values:
    lists: list[Values] = _parse(_text_of(data))
    [items] = lists
    if not items:
        raise ValueError("a comma with no item")
    return items


def _text_of(data: bytes) -> str:
    return _without_lone_surrogates(data.decode(errors="replace"))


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
