"""`@view text`: HTML as a browser shows it.

First a *mark* is put wherever an element breaks the text. Then the white space of the whole text is collapsed at once,
and the marks become line feeds and tabs. `@view table` lays out its cells in the same way, with `lay_out_each`.

Nearly every element of a page breaks its text. Marking each in the tree takes a Python call, so this view has the
parser print the page and marks that with a few patterns. They can be simple, since in printed HTML every element is
closed, names are in lower case, and `<` and `>` stand only around tags.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from websed.language.views.base import Selector, View
from websed.language.views.dom import parse_page, remove_hidden, selected
from websed.limits import Budget
from websed.matching.chunks import Chunk, fast_pattern, without_bytes
from websed.matching.edits import chunks_of, whole_text_and_damage
from websed.processes import in_time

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

_COMMENT_OR_UNSHOWN = rf"(?s)<(?:!--.*?-->|({'|'.join(UNSHOWN_TAGS)})(?=[ >]).*?</\1>)"
_PRE_ELEMENT = rb"(?s)<pre[ >].*?</pre>"
_BETWEEN_CELLS = r"(?i)</t[dh]>\s*<t[dh]\b[^>]*>"
_BLOCK_TAG = rf"(?i)</?(?:{'|'.join(BLOCK_TAGS)})(?![\w-])[^>]*>"
_ANY_TAG = "<[^>]*>"
# All that the parser prints. `&amp;` is last, so that what it gives is not read again.
_ENTITIES = {"&nbsp;": " ", "&lt;": "<", "&gt;": ">", "&amp;": "&"}


class TextView(View):
    """Rewrites a page as the text that it shows, which statements then search."""

    gives_records = False
    is_markup = True

    def lines(self, chunks: Iterator[Chunk], select: Selector | None, budget: Budget) -> Iterator[Chunk]:
        source, had_bad_bytes = whole_text_and_damage(chunks, budget)
        yield from chunks_of(in_time(budget, _shown, source, select, budget), 1, had_bad_bytes)


def _shown(source: str, select: Selector | None, budget: Budget) -> str:
    """The text that a page, or what @select chooses in it, shows."""
    tree = parse_page(source, budget)
    if select:
        nodes = selected(tree, select.text, select.line)
    else:
        assert tree.root  # the parser always supplies <html>
        nodes = [tree.root]
    # After selecting, so that a hidden element can still be asked for by name.
    remove_hidden(tree, source)

    html = "<br>".join([node.html or "" for node in nodes])
    return _unescaped(_lay_out(_marked(html)))


def _marked(printed: str) -> bytes:
    """The text alone, with marks where its tags broke it."""
    html = without_bytes(printed.encode(), MARKS)
    # These go first, since anything may stand in them, even what looks like a tag.
    html = _replaced(_COMMENT_OR_UNSHOWN, "", html)
    if b"<pre" in html:
        html = re.sub(_PRE_ELEMENT, _keep_white_space, html)
    html = _replaced(_BETWEEN_CELLS, CELL_BREAK, html)
    html = _replaced(_BLOCK_TAG, LINE_BREAK, html)
    return _replaced(_ANY_TAG, "", html)


def _unescaped(text: str) -> str:
    if "&" in text:
        for entity, character in _ENTITIES.items():
            text = text.replace(entity, character)
    return text


def lay_out_each(texts: list[str]) -> list[str]:
    """Lays out many short texts in one pass. A no-break space, which pads many a cell, is ordinary white space here."""
    if not texts:
        return []
    marked = _SEPARATOR.join(texts).replace("\xa0", " ").encode()
    if PRE_START.encode() in marked:
        marked = re.sub(f"(?s){PRE_START}.*?{PRE_END}".encode(), _keep_white_space, marked)
        marked = marked.translate(None, (PRE_START + PRE_END).encode())
    return _lay_out(marked).split(_SEPARATOR)


def _lay_out(marked: bytes) -> str:
    """Turns marked text into a line for each block or row, with a tab between cells."""
    marked = _replaced(_WHITE_SPACE, " ", marked)
    text = _replaced(_LINE_BREAKS, "\n", marked).decode()

    # A block at the edge of a cell does not break its row.
    text = _trim_around(CELL_BREAK, text)
    text = _trim_around(_SEPARATOR, text)
    text = text.strip(" \n")

    for mark, shown in _MARKS_AS_SHOWN.items():
        if mark in text:
            text = text.replace(mark, shown)
    return text


def _replaced(pattern: str, replacement: str, data: bytes) -> bytes:
    return bytes(fast_pattern(pattern.encode()).sub(replacement.encode(), data))


def _keep_white_space(preformatted: re.Match[bytes]) -> bytes:
    """Disguises the white space in a match of a whole <pre>, as a replacement for `re.sub`."""
    return preformatted[0].decode().translate(_DISGUISED).encode()


def _trim_around(mark: str, text: str) -> str:
    """Drops a space and a line feed on each side of a mark."""
    if mark not in text:
        return text
    for space in " \n":
        if space in text:
            text = text.replace(space + mark, mark)
            text = text.replace(mark + space, mark)
    return text
