"""The opening of a long page, and which of its elements no later text can change.

`tests/test_opening.py` holds what is settled equal to the parse of the whole page.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain, dropwhile, takewhile

from selectolax.lexbor import LexborHTMLParser, LexborNode

from websed.text.chunks import Chunk

OPENING_BYTES = 256 * 1024
# The opening is parsed twice if the rest is needed too, so a shorter page is simply read whole.
LONG_PAGE_BYTES = 4 * OPENING_BYTES

_END_COMMENT = "<!--websed: end of the opening-->"
# The comment lands in the innermost open element. The tag removes the body, if a later one could still do so.
PROBE = _END_COMMENT + "<frameset>"
# While one of these is open, what it holds is not settled. Stray content of a table is put before it, a misplaced end
# tag of a formatting element moves what is in it, and a <select> copies its chosen option.
_UNSETTLING_TAGS = frozenset([
    "table", "select",
    "a", "b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong", "tt", "u",
])  # fmt: skip
# Each part must name its tag, since a later <html> or <body> tag can give those two any class, id or attribute.
_COMPOUND = r"""(?:
    (?:html|body) (?![\w-])
  | (?! (?:html|body) (?![\w-]) ) [a-z][\w-]*+ (?: [.\#][\w-]++ | \[ [^\[\]\\]*+ \] )*+
)"""
_BY_ANCESTORS = rf"(?aix) {_COMPOUND} (?: [\ >,]++ {_COMPOUND} )*+"


def split_opening(chunks: Iterator[Chunk], selector: str | None) -> tuple[str | None, Iterator[Chunk]]:
    """The opening, if the page is long and later text cannot change what the selector matches; and the whole page."""
    read = []
    size = 0
    for chunk in chunks:
        read.append(chunk.clean())
        size += len(read[-1].data)
        if size > LONG_PAGE_BYTES:
            break
    whole = chain(read, chunks)
    if size <= LONG_PAGE_BYTES or (selector and not re.fullmatch(_BY_ANCESTORS, selector)):
        return None, whole

    start = b"".join(chunk.data[:OPENING_BYTES] for chunk in read)[:OPENING_BYTES]
    before_last_tag, _, _ = start.rpartition(b"<")
    opening = before_last_tag.decode(errors="replace")
    if _END_COMMENT in opening:
        return None, whole
    return opening, whole


def settled(nodes: list[LexborNode], tree: LexborHTMLParser) -> list[LexborNode]:
    """The first of the nodes, up to one that later text could change or precede. The tree is of an opening + PROBE."""
    still_open = _open_elements(tree)
    if not still_open:
        return []
    unsettled = {node.mem_id for node in still_open}
    outermost = next((node for node in still_open if node.tag in _UNSETTLING_TAGS), None)
    if outermost:
        unsettled.update(node.mem_id for node in outermost.traverse())
    return list(takewhile(lambda node: node.mem_id not in unsettled, nodes))


def cut_to_whole_rows(table: LexborNode, tree: LexborHTMLParser) -> LexborNode | None:
    """The table less its open row, if later text can change it only by adding rows."""
    still_open = list(dropwhile(lambda node: node.tag not in _UNSETTLING_TAGS, _open_elements(tree)))
    if not still_open or still_open[0].mem_id != table.mem_id:
        return None
    for node in still_open[2:3]:  # after the table and its section
        node.decompose(recursive=False)
    return table


def _open_elements(tree: LexborHTMLParser) -> list[LexborNode]:
    """From the root inwards. Empty unless the probe ends the body, which it does not within a script, say."""
    path = []
    node = tree.root
    while node is not None:
        path.append(node)
        node = node.last_child
    *elements, last = path
    is_in_body = len(elements) > 1 and elements[1].tag == "body"
    if is_in_body and last.is_comment_node and last.html == _END_COMMENT:
        return elements
    return []
