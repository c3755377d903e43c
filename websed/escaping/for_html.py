"""`--escape html`: the author's text is HTML already, so no host has to render it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from html import escape

from websed.errors import WebSedError
from websed.escaping.base import HTML_TABLE
from websed.escaping.marks import BREAK, MARK, NEXT, MarkingEscaper, taken_apart
from websed.escaping.tokens import RAW_TEXT_TAGS, Tokens

# Where a value needs more than escaping: in a tag, or in an element whose text is not read as usual.
_PLAIN_TAG = rf"""(?:[^<>"'{MARK}]|"[^"<>{MARK}]*"|'[^'<>{MARK}]*')*+>"""
_SPECIAL_PLACE = re.compile(rf"<(?:!--|(?i:pre|{RAW_TEXT_TAGS})\b|(?!{_PLAIN_TAG}))")


class HtmlEscaper(MarkingEscaper):
    table = HTML_TABLE

    def __init__(self) -> None:
        self._tokens = Tokens()  # for messages, drawings and HTML, and for values in special places

    def values(self, texts: list[str]) -> list[str]:
        return super().values(texts) if set(map(type, texts)) <= {str} else self._tokens.values(texts)

    def failure(self, error: WebSedError) -> str:
        return self._tokens.failure(error)

    def remark(self, text: str) -> str:
        return self._tokens.remark(text)

    def finished(self, pieces: Iterable[str]) -> Iterator[str]:
        pieces = iter(pieces)
        for piece in pieces:
            parts = taken_apart(piece)
            skeleton, values = MARK.join(parts[::2]), NEXT.join(parts[1::2])
            if _SPECIAL_PLACE.search(skeleton):
                yield self._swapped(taken_apart(piece + "".join(pieces)))  # such a place may run on into later pieces
            elif self._tokens.are_in(skeleton) or any(map(values.__contains__, (BREAK, "  ", "\t"))):
                yield self._swapped(parts)
            else:
                parts[1::2] = escape(values).split(NEXT) if len(parts) > 1 else []
                yield "".join(parts)

    def _swapped(self, parts: list[str]) -> str:
        parts[1::2] = self._tokens.values([value.replace(BREAK, "\n") for value in parts[1::2]])
        return self._tokens.swapped("".join(parts))
