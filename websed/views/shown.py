"""The text that a browser shows for HTML which the parser has written out again.

In such HTML every element is closed, names are in lower case, and `<` and `>` stand only around tags.
"""

from __future__ import annotations

import re

from websed.text.clean import fast_pattern, without_bytes

_CODE = "head|script|style|template|noscript|datalist|iframe|noembed|noframes"
_BLOCKS = (
    "address|article|aside|blockquote|br|caption|dd|details|div|dl|dt|fieldset|figcaption|figure|footer|form|h[1-6]"
    "|header|hr|legend|li|main|nav|ol|option|p|pre|section|summary|table|tr|ul"
)
_MARKS = bytes(range(1, 8))
# Control characters stand for the breaks and spaces that must outlast the collapsing of all others.
_LINE, _CELL, _SPACE, _TAB, _PRE_LINE, ROW_MARK, CELL_MARK = map(chr, _MARKS)
_KEPT_IN_PRE = str.maketrans({" ": _SPACE, "\t": _TAB, "\n": _PRE_LINE})
_RESTORED = {
    _CELL: "\t", _TAB: "\t", _SPACE: " ", _PRE_LINE: "\n", "&nbsp;": " ", "&lt;": "<", "&gt;": ">", "&amp;": "&",
}  # fmt: skip


def replaced(pattern: str, replacement: str, html: bytes) -> bytes:
    return bytes(fast_pattern(pattern.encode()).sub(replacement.encode(), html))


def without_code(html: str) -> bytes:
    """Less its comments and scripts, in which anything may stand, and any mark that it happens to hold."""
    data = without_bytes(html.encode(), _MARKS)
    return replaced(rf"(?s)<(?:!--.*?-->|({_CODE})(?=[ >]).*?</\1>)", "", data)


def shown_lines(html: bytes) -> str:
    """A line for each block or row, and a tab between cells. ROW_MARK and CELL_MARK stay, with no space around them."""
    if b"<pre" in html:
        html = re.sub(rb"(?s)<pre[ >].*?</pre>", lambda pre: pre[0].decode().translate(_KEPT_IN_PRE).encode(), html)
    html = replaced(r"(?i)</t[dh]>\s*<t[dh]\b[^>]*>", _CELL, html)
    html = replaced(rf"(?i)</?(?:{_BLOCKS})(?![\w-])[^>]*>", _LINE, html)
    html = replaced(r"[\t\n\f\r]\s*| \s+", " ", replaced("<[^>]*>", "", html))
    # A block at the edge of a cell does not break its row.
    text = replaced(f"(?: ?{_LINE})++ ?", "\n", html).decode()
    for mark in filter(text.__contains__, (_CELL, ROW_MARK, CELL_MARK)):
        for space in " \n":
            text = text.replace(space + mark, mark).replace(mark + space, mark)
    text = text.strip(" \n")
    for mark, character in _RESTORED.items():
        text = text.replace(mark, character) if mark[0] in text else text
    return text
