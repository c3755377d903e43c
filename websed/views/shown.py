"""The text that a browser shows: which elements count, and what becomes of white space.

A view first puts a mark wherever an element breaks the text. `lay_out` then collapses the white space of the whole
text at once, and turns the marks into line feeds and tabs.
"""

from __future__ import annotations

import re

from websed.text.clean import fast_pattern

# Elements whose content is never shown.
UNSHOWN_TAGS = ("head", "script", "style", "template", "noscript", "datalist", "iframe", "noembed", "noframes")
# Elements that start and end a line.
BLOCK_TAGS = (
    "address", "article", "aside", "blockquote", "br", "caption", "dd", "details", "div", "dl", "dt", "fieldset",
    "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "legend", "li",
    "main", "nav", "ol", "option", "p", "pre", "section", "summary", "table", "tr", "ul",
)  # fmt: skip

# The marks are control characters, so any that a document holds must be removed before it is marked.
MARKS = bytes(range(8))
_SEPARATOR = "\0"  # between texts that are laid out together
LINE_BREAK = "\1"  # at each edge of a block
CELL_BREAK = "\2"  # between two cells of a row
PRE_START = "\3"  # this pair is for `lay_out_each`, where no tags are left to show a <pre>
PRE_END = "\4"
# The white space in a <pre>, disguised so that it outlasts the collapsing of all other.
_KEPT_SPACE = "\5"
_KEPT_TAB = "\6"
_KEPT_LINE_FEED = "\7"

_DISGUISED = str.maketrans({" ": _KEPT_SPACE, "\t": _KEPT_TAB, "\n": _KEPT_LINE_FEED})
_MARKS_AS_SHOWN = {
    CELL_BREAK: "\t",
    _KEPT_SPACE: " ",
    _KEPT_TAB: "\t",
    _KEPT_LINE_FEED: "\n",
}
# A lone space is already right, and not matching it saves most of the replacements.
_WHITE_SPACE = r"[\t\n\f\r]\s*| \s+"
_LINE_BREAKS = f"(?: ?{LINE_BREAK})++ ?"


def replaced(pattern: str, replacement: str, data: bytes) -> bytes:
    return bytes(fast_pattern(pattern.encode()).sub(replacement.encode(), data))


def keep_white_space(preformatted: re.Match[bytes]) -> bytes:
    """A replacement for `re.sub`, given a match of a whole <pre>."""
    return preformatted[0].decode().translate(_DISGUISED).encode()


def lay_out(marked: bytes) -> str:
    """A line for each block or row, and a tab between cells."""
    marked = replaced(_WHITE_SPACE, " ", marked)
    text = replaced(_LINE_BREAKS, "\n", marked).decode()

    # A block at the edge of a cell does not break its row.
    text = _trim_around(CELL_BREAK, text)
    text = _trim_around(_SEPARATOR, text)
    text = text.strip(" \n")

    for mark, shown in _MARKS_AS_SHOWN.items():
        if mark in text:
            text = text.replace(mark, shown)
    return text


def lay_out_each(texts: list[str]) -> list[str]:
    """Lays out many short texts in one pass. A no-break space, which pads many a cell, is ordinary white space here."""
    if not texts:
        return []
    marked = _SEPARATOR.join(texts).replace("\xa0", " ").encode()
    if PRE_START.encode() in marked:
        marked = re.sub(f"(?s){PRE_START}.*?{PRE_END}".encode(), keep_white_space, marked)
        marked = marked.translate(None, (PRE_START + PRE_END).encode())
    return lay_out(marked).split(_SEPARATOR)


def _trim_around(mark: str, text: str) -> str:
    if mark not in text:
        return text
    for space in " \n":
        if space in text:
            text = text.replace(space + mark, mark)
            text = text.replace(mark + space, mark)
    return text
