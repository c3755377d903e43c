"""Parses HTML into a tree, and finds elements in it by CSS selector.

A long page is first tried by its *opening*, so that a block which needs only the top does not wait for the rest. An
element there is *settled* if no later text can change it. `tests/language/test_opening.py` checks that what is settled
equals the parse of the whole page.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain, dropwhile, takewhile

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from websed.errors import Miss, WebSedError, WrongBlock, quoted
from websed.language.views.kinds import HTML, JSON, looks_like, wrong_kind
from websed.limits import Budget
from websed.matching.chunks import BAD_BYTE, Chunk
from websed.matching.edits import chunks_of, whole_text, whole_text_and_damage
from websed.matching.markup import html_tree
from websed.processes import in_time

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

# Parentheses nest, and the selector engine cannot be interrupted.
_MOST_PARENTHESES = 50
_HIDDEN = "[hidden], [style*='display:none' i], [style*='display: none' i]"


def selected_lines(chunks: Iterator[Chunk], selector: str, line: int, budget: Budget) -> Iterator[Chunk]:
    """Yields the HTML of the matching elements, each starting a line.

    Those of the opening come before the rest is read.
    """
    opening, chunks = split_opening(chunks, selector)
    early = in_time(budget, _settled_html, opening, selector, line, budget) if opening else []
    early_text = "".join(html + "\n" for html in early)
    if BAD_BYTE in early_text:  # only the bytes tell whether it stands for a bad one
        early, early_text = [], ""
    yield from chunks_of(early_text)
    source, is_damaged = whole_text_and_damage(chunks, budget)
    rest = in_time(budget, _selected_html, source, selector, line, budget, len(early))
    yield from chunks_of(rest, early_text.count("\n") + 1, is_damaged)


def texts_in(chunks: Iterator[Chunk], selector: str, line: int, budget: Budget) -> list[str]:
    """The text in each matching element that has any, with its white space as written."""
    return in_time(budget, _texts_in, whole_text(chunks, budget), selector, line, budget)


def check_selector(selector: str, line: int) -> None:
    """Raises WrongBlock unless the selector is valid CSS that is safe to run."""
    if not _is_usable(selector):
        raise WrongBlock(f"bad CSS selector {quoted(selector)}", "write it like table#results or .row a", line)


def parse_page(text: str, budget: Budget) -> LexborHTMLParser:
    """Parses HTML as `html_tree` does, but a document of another kind is a miss. The parser accepts anything."""
    has_tag = re.search(r"<[a-zA-Z]", text)
    if not has_tag or looks_like(text) is JSON:
        raise wrong_kind(HTML, text)
    return html_tree(text, budget)


def selected(tree: LexborHTMLParser, selector: str, line: int) -> list[LexborNode]:
    """The matching elements, each once, or a miss if there is none. One inside another is already part of it."""
    nodes = tree.css(selector)
    if not nodes:
        raise Miss(f"@select {quoted(selector)} matched nothing", "check it against the page's source", line)

    if "," in selector:
        # An element is listed once for each alternative that it matches.
        by_identity = {node.mem_id: node for node in nodes}
        nodes = list(by_identity.values())
    if len(nodes) == 1:
        return nodes
    return without(nodes, tree.css(f":is({selector}) :is({selector})"))


def without(nodes: list[LexborNode], unwanted: list[LexborNode]) -> list[LexborNode]:
    """The nodes that are not among the unwanted ones."""
    if not unwanted:
        return nodes
    identities = {node.mem_id for node in unwanted}
    return [node for node in nodes if node.mem_id not in identities]


def remove_hidden(tree: LexborHTMLParser, text: str, within: str = "") -> None:
    """Takes the hidden elements out of the tree, or those inside what the selector `within` matches.

    `text` is the tree's source, which is far quicker to search.
    """
    if "hidden" in text or "none" in text:
        for node in hidden_elements(tree, within):
            if node.tag != "html":  # the root cannot be taken out
                unlink(node)


def hidden_elements(tree: LexborHTMLParser, within: str) -> list[LexborNode]:
    """The elements that an attribute or an inline style hides, inside what the selector `within` matches."""
    return tree.css(f"{within} :is({_HIDDEN})")


def unlink(node: LexborNode) -> None:
    """Takes a node out of the tree but leaves it whole, since a caller may still hold a node inside it."""
    node.decompose(recursive=False)


def split_opening(chunks: Iterator[Chunk], selector: str | None) -> tuple[str | None, Iterator[Chunk]]:
    """Returns the opening of a page, and the chunks of the whole page.

    The opening is None unless the page is long, and later text cannot change what the selector matches.
    """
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
    """The table less its open row. None if later text could change it other than by adding rows."""
    still_open = list(dropwhile(lambda node: node.tag not in _UNSETTLING_TAGS, _open_elements(tree)))
    if not still_open or still_open[0].mem_id != table.mem_id:
        return None
    for node in still_open[2:3]:  # after the table and its section
        node.decompose(recursive=False)
    return table


def _open_elements(tree: LexborHTMLParser) -> list[LexborNode]:
    """The elements that are open where the opening ends, from the root inwards.

    There are none unless the probe ends the body, which it does not within a script, say.
    """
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


def _settled_html(opening: str, selector: str, line: int, budget: Budget) -> list[str]:
    """The HTML of the matching elements that the opening settles."""
    try:
        tree = parse_page(opening + PROBE, budget)
        nodes = selected(tree, selector, line)
    except WebSedError:  # the whole page decides what is wrong
        return []
    return [node.html or "" for node in settled(nodes, tree)]


def _selected_html(source: str, selector: str, line: int, budget: Budget, already_given: int) -> str:
    """The HTML of the matching elements of the whole page, less those that the opening gave."""
    nodes = selected(parse_page(source, budget), selector, line)
    return "\n".join([node.html or "" for node in nodes[already_given:]])


def _texts_in(source: str, selector: str, line: int, budget: Budget) -> list[str]:
    tree = parse_page(source, budget)
    nodes = selected(tree, selector, line)
    for line_end in tree.css("br"):
        line_end.insert_before("\n")
    for block in tree.css("div, p, li"):
        block.insert_after("\n")
    texts = [node.text_lexbor().strip(" \n") for node in nodes]
    return [text for text in texts if text]


def _is_usable(selector: str) -> bool:
    if selector.count("(") > _MOST_PARENTHESES:
        return False
    try:
        # selectolax parses a selector only when it runs one.
        LexborHTMLParser("<p>").css(selector)
    except (SelectolaxError, ValueError):
        return False
    return True
