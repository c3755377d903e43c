"""`--escape html`: the author's text is HTML already, so no host has to render it.

A drawing or a message brings HTML of its own, and so does an `as=html` value, once it has been sanitised.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from html import escape

from websed.errors import NotAnswered, WebSedError
from websed.limits import Budget
from websed.output.escaping.assets import asset_elements, needs_assets, with_styled_tables, with_table_starts_whole
from websed.output.escaping.base import TableStyle
from websed.output.escaping.html_places import RAW_TEXT_TAGS, has_spacing, write_html
from websed.output.escaping.marking import MarkingEscaper
from websed.output.escaping.marks import (
    BREAK,
    MARK,
    NEXT,
    RICH,
    RichMarks,
    interleave,
    split_marked,
    template_of,
    with_line_feeds,
)
from websed.output.escaping.messages import as_plain_text, error_box, headline, notice_box, waiting_box
from websed.processes import in_time
from websed.records.drawings import nowhere, with_file_links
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
    """Writes each value for its place in the author's HTML, and adds the style and the script if they are needed."""

    table = TableStyle(
        opening="<table>\n",
        headings=("<tr><th>", "</th><th>", "</th></tr>\n"),
        rule="",
        row=("<tr><td>", "</td><td>", "</td></tr>\n"),
        closing="</table>\n",
    )

    def __init__(self) -> None:
        self._rich = RichMarks()
        # These two only ever grow, so blocks may add to them from their threads.
        self._has_styled_drawings = False
        self._shared: set[str] = set()

    def prepared(self, texts: list[str], budget: Budget) -> list[str]:
        """Sanitises the `as=html` values of a whole column within the deadline."""
        if Html not in set(map(type, texts)):
            return texts
        prepared = {text: _SanitisedHtml(text) for text in texts if isinstance(text, Html)}
        cleaned = in_time(budget, _cleaned, list(prepared))
        for value, safe in zip(prepared.values(), cleaned):
            value.safe = safe
        return [prepared[text] if isinstance(text, Html) else text for text in texts]

    def values(self, texts: list[str]) -> list[str]:
        marked = super().values(texts)
        # Nearly every column is plain text, and this finds that out with no Python for each value.
        if set(map(type, texts)) <= {str}:
            return marked

        drawings = {id(text): text for text in texts if isinstance(text, Drawing)}
        drawn = {key: self._mark_drawing(drawing) for key, drawing in drawings.items()}
        for index, text in enumerate(texts):
            if isinstance(text, Drawing):
                marked[index] = drawn[id(text)]
            elif isinstance(text, Html):
                marked[index] = self._rich.marked(text, _sanitised(text))
        return marked

    def failure(self, error: WebSedError) -> str:
        if isinstance(error, NotAnswered):
            return self._rich.marked(headline(error), waiting_box(error))
        return self._rich.marked(as_plain_text(error), error_box(error))

    def remark(self, text: str) -> str:
        return self._rich.marked(text, notice_box(text))

    def finished(self, pieces: Iterable[str]) -> Iterator[str]:
        is_styled = False
        for html in with_table_starts_whole(self._written_pieces(pieces)):
            html = with_styled_tables(html, self._has_styled_drawings)
            is_styled = is_styled or needs_assets(html)
            yield html
        if is_styled:
            yield self._shared_html() + asset_elements()

    def _written_pieces(self, pieces: Iterable[str]) -> Iterator[str]:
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

    def _mark_drawing(self, drawing: Drawing) -> str:
        if needs_assets(drawing.html):
            self._has_styled_drawings = True
        self._shared.add(drawing.shared)
        return self._rich.marked(drawing, self._html_of(drawing))

    def _html_of(self, drawing: Drawing) -> str:
        """The drawing's HTML, less its links to files: where it will stand is not known, so none is sure to work."""
        return with_file_links(drawing.html, nowhere)

    def _shared_html(self) -> str:
        """The HTML that the drawings need once in a page."""
        return "".join(sorted(self._shared))

    def _read(self, values: list[str]) -> list[str]:
        """The values as they were before they were marked."""
        column = NEXT.join(values)
        if BREAK not in column and RICH not in column:
            return values
        read = {value: self._rich.read(with_line_feeds(value)) for value in set(values)}
        return list(map(read.__getitem__, values))


class _SanitisedHtml(Html):
    """An `as=html` value that carries its sanitised form."""

    safe: str


def _sanitised(value: Html) -> str:
    if isinstance(value, _SanitisedHtml):
        return value.safe
    return _cleaned([value])[0]


def _cleaned(fragments: list[str]) -> list[str]:
    import nh3

    return list(map(nh3.clean, fragments))
