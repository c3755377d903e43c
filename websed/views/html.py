"""@select and `@view text`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from websed.errors import Miss, WrongBlock, quoted
from websed.limits import Budget
from websed.syntax.model import Line, Reading
from websed.text.edits import chunks_of, whole_text
from websed.text.piece import Chunk
from websed.views.kinds import looks_like, wrong_kind

_CODE = "head, script, style, template, noscript, datalist"
_HIDDEN = "[hidden], [style*='display:none' i], [style*='display: none' i]"
_BLOCKS = (
    "address, article, aside, blockquote, br, caption, dd, details, div, dl, dt, fieldset, figcaption, figure, footer, "
    "form, h1, h2, h3, h4, h5, h6, header, hr, legend, li, main, nav, ol, option, p, pre, section, summary, table, ul"
)
# While the text is gathered, noncharacters stand for the breaks and spaces that must outlast the collapsing of others.
_LINE, _CELL, _SPACE, _TAB, _PRE_LINE, _ROW = map(chr, range(0xFDD0, 0xFDD6))
_KEPT_IN_PRE = str.maketrans({" ": _SPACE, "\t": _TAB, "\n": _PRE_LINE})


def check_selector(selector: str, line: int) -> None:
    try:
        if selector.count("(") > 50:
            raise ValueError
        LexborHTMLParser("<p>").css(selector)
    except (SelectolaxError, ValueError):
        raise WrongBlock(
            f"bad CSS selector {quoted(selector)}", "write it like table#results or .row a", line
        ) from None


def parse(text: str, budget: Budget) -> LexborHTMLParser:
    if not re.search(r"<[a-zA-Z]", text) or looks_like(text)[1] == "json":
        raise wrong_kind("an HTML page", text)
    return html_tree(text, budget)


def html_tree(text: str, budget: Budget) -> LexborHTMLParser:
    _check_depth(text, budget)
    return LexborHTMLParser(text)


def _check_depth(text: str, budget: Budget) -> None:
    """The parser cannot be interrupted, and its time grows with the square of the depth."""
    if text.count("<") <= budget.limits.markup_depth:
        return
    from collections import Counter
    from itertools import accumulate

    self_closing = "area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr|p|li|dd|dt|option|t[rdh]|tbody"
    tags = re.findall(rf"(?i)<(?!/?(?:{self_closing})[\s/>])(/?)[a-z]", text)
    if Counter(tags)[""] > budget.limits.markup_depth:
        depth = max(accumulate(map({"": 1, "/": -1}.__getitem__, tags), lambda a, b: max(a + b, 0)))
        budget.limits.check("markup_depth", depth, "the HTML nests too deeply")


def selected(tree: LexborHTMLParser, select: Line) -> list[LexborNode]:
    """The matching elements. One inside another is already part of it."""
    nodes = outermost(tree.css(select.text))
    if not nodes:
        raise Miss(
            f"@select {quoted(select.text)} matched nothing", "check it against the page's source", select.number
        )
    return nodes


def outermost(nodes: list[LexborNode]) -> list[LexborNode]:
    chosen = {node.mem_id: node for node in nodes}
    is_within: dict[int, bool] = {}

    def has_chosen_ancestor(node: LexborNode) -> bool:
        path = []
        parent = node.parent
        while parent is not None and parent.mem_id not in chosen and parent.mem_id not in is_within:
            path.append(parent.mem_id)
            parent = parent.parent
        answer = parent is not None and (parent.mem_id in chosen or is_within[parent.mem_id])
        is_within.update(dict.fromkeys(path, answer))
        return answer

    return [node for node in chosen.values() if not has_chosen_ancestor(node)]


def prepare_for_text(tree: LexborHTMLParser, by_cell: bool) -> None:
    """Changes the tree so that `tidied(node.text())` is what a browser shows.

    With `by_cell`, only what is inside cells is changed: a table or row that a script would unfold still counts.
    """

    def within(selectors: str) -> list[LexborNode]:
        each = selectors.split(", ")
        return tree.css(", ".join(f"{cell} {one}" for cell in ("td", "th") for one in each) if by_cell else selectors)

    for node in outermost(within(f"{_CODE}, {_HIDDEN}")):
        node.remove()
    for pre in outermost(tree.css("pre, textarea")):
        for node in [each for each in pre.traverse(include_text=True) if each.is_text_node]:
            node.replace_with((node.text_content or "").translate(_KEPT_IN_PRE))
    for node in _once(tree.css(_BLOCKS)):
        node.insert_before(_LINE)
        node.insert_after(_LINE)
    for node in _once(within("tr")):
        node.insert_before(_ROW)
    for node in _once(within("td + td, td + th, th + td, th + th")):
        node.insert_before(_CELL)


def _once(nodes: list[LexborNode]) -> Iterable[LexborNode]:
    """An element is found once for each selector that it matches."""
    return {node.mem_id: node for node in nodes}.values()


def tidied(text: str) -> str:
    """Collapses white space, and turns the marks into line feeds and tabs."""
    text = " ".join(text.replace("\xa0", _SPACE).split())
    for mark in (_LINE, _ROW, _CELL):
        text = text.replace(" " + mark, mark).replace(mark + " ", mark)
    if _LINE in text:  # a block at the edge of a cell does not break its row
        text = re.sub(f"{_LINE}++({_CELL}?)", lambda found: found[1] or _LINE, text).replace(_CELL + _LINE, _CELL)
    text = "\n".join(filter(None, text.replace(_ROW, _LINE).split(_LINE)))
    return text.replace(_CELL, "\t").replace(_TAB, "\t").replace(_SPACE, " ").replace(_PRE_LINE, "\n")


def selected_lines(chunks: Iterator[Chunk], reading: Reading, budget: Budget) -> Iterator[Chunk]:
    tree = parse(whole_text(chunks, budget), budget)
    nodes = selected(tree, reading.select) if reading.select else [node for node in [tree.root] if node]
    if not reading.view:
        yield from chunks_of("".join(f"{node.html}\n" for node in nodes))
        return
    prepare_for_text(tree, by_cell=False)
    texts = (node.text().translate(_KEPT_IN_PRE) if node.tag == "script" else node.text() for node in nodes)
    yield from chunks_of(tidied(_LINE.join(texts)))
