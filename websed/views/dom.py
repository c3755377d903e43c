"""Parses HTML, for @select and `@view text`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from websed.errors import Miss, WrongBlock, quoted
from websed.limits import Budget
from websed.text.chunks import Chunk
from websed.text.edits import chunks_of, whole_text
from websed.views.kinds import looks_like, wrong_kind

_HIDDEN = "[hidden], [style*='display:none' i], [style*='display: none' i]"
_NEED_NO_END = "area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr|p|li|dd|dt|option|t[rdh]|tbody"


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
    if budget.shares_process and text.count("<") > budget.limits.markup_depth:
        _check_depth(text, budget)
    return LexborHTMLParser(text)


def _check_depth(text: str, budget: Budget) -> None:
    """The parser cannot be interrupted, and its time grows with the square of the depth."""
    still_open: Counter[str] = Counter()
    depth = 0
    for closes, name in re.findall(
        rf"<(?!/?(?:{_NEED_NO_END})[\s/>])(/?)([a-z][^\s/<>]*+)(?![^<>]*+(?<=/)>)", text.lower()
    ):
        step = -(still_open[name] > 0) if closes else 1
        still_open[name] += step
        depth += step
        if depth > budget.limits.markup_depth:
            raise budget.limits.passed("markup_depth", "the HTML nests too deeply")


def _outermost(tree: LexborHTMLParser, selector: str) -> list[LexborNode]:
    """The matching elements, each once. One inside another is already part of it."""
    nodes = tree.css(selector)
    if "," in selector:
        nodes = list({node.mem_id: node for node in nodes}.values())
    inner = {node.mem_id for node in tree.css(f":is({selector}) :is({selector})")} if len(nodes) > 1 else ()
    return [node for node in nodes if node.mem_id not in inner] if inner else nodes


def selected(tree: LexborHTMLParser, selector: str, line: int) -> list[LexborNode]:
    if nodes := _outermost(tree, selector):
        return nodes
    raise Miss(f"@select {quoted(selector)} matched nothing", "check it against the page's source", line)


def remove_hidden(tree: LexborHTMLParser, text: str, within: str = "") -> None:
    """`text` is the tree's source, which is far quicker to search."""
    if "hidden" in text or "none" in text:
        for node in tree.css(f"{within} :is({_HIDDEN})"):
            node.decompose(recursive=False)


def selected_lines(chunks: Iterator[Chunk], selector: str, line: int, budget: Budget) -> Iterator[Chunk]:
    tree = parse(whole_text(chunks, budget), budget)
    yield from chunks_of("\n".join([node.html or "" for node in selected(tree, selector, line)]))
