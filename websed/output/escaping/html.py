"""`--escape html`: the author's text is HTML already, so no host has to render it.

A drawing brings HTML of its own, and so does an `as=html` value, once it has been sanitised. WebSed's errors and
notices become boxes.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from html import escape
from urllib.parse import unquote

from websed.errors import NotAnswered, WebSedError, printable
from websed.limits import Budget
from websed.output.escaping.assets import asset_elements, needs_assets, with_styled_tables, with_table_starts_whole
from websed.output.escaping.base import TableStyle, as_plain_text, headline, mend_in_page
from websed.output.escaping.html_places import RAW_TEXT_TAGS, has_spacing, is_web_url, write_html
from websed.output.escaping.marking import MarkingEscaper
from websed.output.escaping.marks import (
    BREAK,
    MARK,
    NEXT,
    RICH,
    RichMarks,
    RichValue,
    interleave,
    split_marked,
    template_of,
    with_line_feeds,
)
from websed.processes import in_time
from websed.records.drawings import file_link, is_relative, nowhere, with_file_links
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

_RED = "#d1242f"
_AMBER = "#bf8700"
_GREY = "#818b98"
_BRIEFS = {"error": "⚠ no result", "waiting": "… waiting", "notice": "⚠"}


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


def error_box(error: WebSedError) -> str:
    """A red box with the headline and a link to the log. The details for the author are folded away."""
    body = f"<strong>{escape(headline(error))}</strong>{_link_to_log(error.url)}"
    body += f'<details><summary style="cursor:pointer">WebSed error</summary>{_for_the_author(error)}</details>'
    # Anywhere else a <details> would end the paragraph that the box stands in, and a link would end a link.
    return _box("error", _RED, f'<object role="none">{body}</object>')


def waiting_box(error: NotAnswered) -> str:
    """A grey box for a source that has not answered yet."""
    return _box("waiting", _GREY, f"<strong>{escape(headline(error))}</strong> There is no result until it does.")


def notice_box(text: str) -> str:
    """An amber box for a notice or a warning."""
    return _box("notice", _AMBER, escape(text, quote=False))


def brief_of(value: str) -> str | None:
    """The few words that stand for a box in a heading. None if the value is no box."""
    box = re.match(r'<span class="websed-(\w+)" role="alert"', value.html) if isinstance(value, RichValue) else None
    return _BRIEFS[box[1]] if box else None


def _link_to_log(url: str) -> str:
    if is_web_url(url):
        return f' <a href="{escape(url)}">See the log</a>'
    if is_relative(url):  # where the host cannot link to it, its name is left
        return f" See {file_link(url, escape(printable(unquote(url), 300)))}"
    return ""


def _for_the_author(error: WebSedError) -> str:
    html = escape(error.cause, quote=False)
    if error.line:
        html = f"On line {error.line}: {html}"
    if mend := mend_in_page(error):
        sentence = mend[0].upper() + mend[1:]
        html += f'<br><span class="websed-mend">{escape(sentence)}</span>'
    return html


def _box(kind: str, colour: str, body: str) -> str:
    # The style is inline because a host has no style sheet of ours. A span can stand within a sentence.
    tint = colour + "1f"  # nearly transparent, to suit both light and dark pages
    style = f"display:inline-block;margin:.2em 0;padding:.4em .8em;border-left:4px solid {colour};background:{tint}"
    return f'<span class="websed-{kind}" role="alert" style="{style}">{body}</span>'
