"""`@view text`: HTML as a browser shows it.

Nearly every element of a page breaks its text. Marking each in the tree takes a Python call, so this view has the
parser print the page and marks that with a few patterns. They can be simple, since in printed HTML every element is
closed, names are in lower case, and `<` and `>` stand only around tags.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from websed.deadline import in_time
from websed.limits import Budget
from websed.text.chunks import Chunk
from websed.text.clean import without_bytes
from websed.text.edits import chunks_of, whole_text_and_damage
from websed.views.base import Selector, View
from websed.views.dom import parse_page, remove_hidden, selected
from websed.views.shown import (
    BLOCK_TAGS,
    CELL_BREAK,
    LINE_BREAK,
    MARKS,
    UNSHOWN_TAGS,
    keep_white_space,
    lay_out,
    replaced,
)

_COMMENT_OR_UNSHOWN = rf"(?s)<(?:!--.*?-->|({'|'.join(UNSHOWN_TAGS)})(?=[ >]).*?</\1>)"
_PRE_ELEMENT = rb"(?s)<pre[ >].*?</pre>"
_BETWEEN_CELLS = r"(?i)</t[dh]>\s*<t[dh]\b[^>]*>"
_BLOCK_TAG = rf"(?i)</?(?:{'|'.join(BLOCK_TAGS)})(?![\w-])[^>]*>"
_ANY_TAG = "<[^>]*>"
# All that the parser prints. `&amp;` is last, so that what it gives is not read again.
_ENTITIES = {"&nbsp;": " ", "&lt;": "<", "&gt;": ">", "&amp;": "&"}


class TextView(View):
    gives_records = False
    is_markup = True

    def lines(self, chunks: Iterator[Chunk], select: Selector | None, budget: Budget) -> Iterator[Chunk]:
        source, had_bad_bytes = whole_text_and_damage(chunks, budget)
        yield from chunks_of(in_time(budget, _shown, source, select, budget), 1, had_bad_bytes)


def _shown(source: str, select: Selector | None, budget: Budget) -> str:
    tree = parse_page(source, budget)
    if select:
        nodes = selected(tree, select.text, select.line)
    else:
        assert tree.root  # the parser always supplies <html>
        nodes = [tree.root]
    # After selecting, so that a hidden element can still be asked for by name.
    remove_hidden(tree, source)

    html = "<br>".join([node.html or "" for node in nodes])
    return _unescaped(lay_out(_marked(html)))


def _marked(printed: str) -> bytes:
    """The text alone, with marks where its tags broke it."""
    html = without_bytes(printed.encode(), MARKS)
    # These go first, since anything may stand in them, even what looks like a tag.
    html = replaced(_COMMENT_OR_UNSHOWN, "", html)
    if b"<pre" in html:
        html = re.sub(_PRE_ELEMENT, keep_white_space, html)
    html = replaced(_BETWEEN_CELLS, CELL_BREAK, html)
    html = replaced(_BLOCK_TAG, LINE_BREAK, html)
    return replaced(_ANY_TAG, "", html)


def _unescaped(text: str) -> str:
    if "&" in text:
        for entity, character in _ENTITIES.items():
            text = text.replace(entity, character)
    return text
