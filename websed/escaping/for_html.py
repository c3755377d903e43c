"""`--escape html`: the author's text is HTML already, so no host has to render it.

Drawings, sanitised HTML and messages are rich values: they bring HTML of their own. Between its marks, one reads

    RICH key text RICH html

That HTML is written as it is, so the key is a secret of one escaper, and neither a page nor a source can forge it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from html import escape

from websed.errors import WebSedError
from websed.escaping.base import TableStyle
from websed.escaping.html_messages import error_box, notice_box
from websed.escaping.html_places import RAW_TEXT_TAGS, has_spacing, write_html
from websed.escaping.marking import MarkingEscaper
from websed.escaping.marks import (
    BREAK,
    MARK,
    NEXT,
    RICH,
    interleave,
    join_column,
    split_marked,
    template_of,
    with_line_feeds,
)
from websed.escaping.sanitising import sanitised, with_sanitised
from websed.escaping.tokens import RichValue
from websed.limits import Budget
from websed.records.values import Drawing, Html

_REST_OF_TAG_WITHOUT_VALUES = rf"""(?:[^<>"'{MARK}]|"[^"<>{MARK}]*"|'[^'<>{MARK}]*')*+>"""
# Where a value needs more than escaping.
_SPECIAL_PLACE = re.compile(
    r"<(?:"
    r"!--"  # a comment
    rf"|(?i:pre|{RAW_TEXT_TAGS})\b"  # an element whose text is not read as usual
    rf"|(?!{_REST_OF_TAG_WITHOUT_VALUES})"  # a tag that holds a value, or may
    r")"
)


class HtmlEscaper(MarkingEscaper):
    table = TableStyle(
        opening="<table>\n",
        headings=("<tr><th>", "</th><th>", "</th></tr>\n"),
        rule="",
        row=("<tr><td>", "</td><td>", "</td></tr>\n"),
        closing="</table>\n",
    )

    def __init__(self) -> None:
        self._rich_prefix = RICH + os.urandom(8).hex()

    def prepared(self, texts: list[str], budget: Budget) -> list[str]:
        return with_sanitised(texts, budget)

    def values(self, texts: list[str]) -> list[str]:
        marked = super().values(texts)
        # Nearly every column is plain text, and this finds that out with no Python for each value.
        if set(map(type, texts)) <= {str}:
            return marked

        for index, text in enumerate(texts):
            if isinstance(text, Drawing):
                marked[index] = self._mark_rich(text, text.svg)
            elif isinstance(text, Html):
                marked[index] = self._mark_rich(text, sanitised(text))
        return marked

    def failure(self, error: WebSedError) -> str:
        return self._mark_rich(f"WebSed error: {error}", error_box(error))

    def remark(self, text: str) -> str:
        return self._mark_rich(text, notice_box(text))

    def finished(self, pieces: Iterable[str]) -> Iterator[str]:
        pieces = iter(pieces)
        for piece in pieces:
            literals, values = split_marked(piece)
            if _SPECIAL_PLACE.search(template_of(literals)):
                # Such a place may run on into later pieces, so all that is left is written as one.
                yield self.written(piece + "".join(pieces))
                return

            column = NEXT.join(values)
            if RICH in column or BREAK in column or has_spacing(column):
                yield write_html(literals, self._read(values))
            elif values:
                # The usual case, and the fast one: all the values are escaped at once.
                yield interleave(literals, escape(column).split(NEXT))
            else:
                yield piece

    def written(self, marked: str) -> str:
        """The final text, from marked HTML that is all at hand."""
        literals, values = split_marked(marked)
        return write_html(literals, self._read(values))

    def _mark_rich(self, text: str, html: str) -> str:
        both = join_column([text, html], keep_returns=True).replace(NEXT, RICH)
        return f"{MARK}{self._rich_prefix}{both}{MARK}"

    def _read(self, values: list[str]) -> list[str]:
        """The values as they were before they were marked."""
        column = NEXT.join(values)
        if BREAK not in column and RICH not in column:
            return values
        return [self._read_one(value) for value in values]

    def _read_one(self, value: str) -> str:
        value = with_line_feeds(value)
        if not value.startswith(self._rich_prefix):
            return value
        text, _, html = value.removeprefix(self._rich_prefix).partition(RICH)
        rich = RichValue(text)
        rich.html = html
        return rich
