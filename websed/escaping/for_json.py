"""`--escape json`: the author's text is JSON, and a value stands within a string of it or as a value of its own."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator

from websed.escaping.marking import MarkingEscaper
from websed.escaping.marks import interleave, split_marked, with_line_feeds


class JsonEscaper(MarkingEscaper):
    keeps_returns = True

    def finished(self, pieces: Iterable[str]) -> Iterator[str]:
        in_string = False
        for piece in pieces:
            literals, values = split_marked(piece)
            written = []
            for literal, value in zip(literals, map(with_line_feeds, values)):
                in_string ^= _opens_or_closes_string(literal)
                written.append(_string(value)[1:-1] if in_string else _whole_value(value))
            in_string ^= _opens_or_closes_string(literals[-1])
            yield interleave(literals, written)


def _opens_or_closes_string(literal: str) -> bool:
    quotes = re.sub(r"\\.", "", literal).count('"')
    return quotes % 2 == 1


def _string(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)


def _whole_value(value: str) -> str:
    """A number, a truth value or an object stays one. Any other text becomes a string."""
    if not value:
        return "null"
    try:
        parsed = json.loads(value, parse_constant=str)
    except (ValueError, RecursionError):
        return _string(value)
    return _string(value) if isinstance(parsed, str) else value
