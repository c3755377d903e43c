"""Reads the rows and cells of an HTML table from the parsed page."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from selectolax.lexbor import LexborHTMLParser, LexborNode

from websed.language.views.dom import unlink
from websed.language.views.text import (
    BLOCK_TAGS,
    CELL_BREAK,
    LINE_BREAK,
    MARKS,
    PRE_END,
    PRE_START,
    UNSHOWN_TAGS,
    lay_out_each,
)
from websed.limits import Limits
from websed.records.batch import check_columns, check_held

# The parser's numbers for <td> and <th>. A node gives its number faster than its name.
_CELL_TAG_IDS = frozenset(cell.tag_id for cell in LexborHTMLParser("<table><td><th>").css("td, th"))
_BLOCK_TAGS = frozenset(BLOCK_TAGS)
_UNSHOWN_TAGS = frozenset(UNSHOWN_TAGS)
# Passing over the commonest elements is several times faster than a selector that lists all that need an edit.
# The table's own rows need no mark, and those of a table in a cell are reached through that table.
_MAY_NEED_EDIT = ":not(td, tr, a, span, th, b, i, img)"
_MARK = re.compile(f"[{MARKS.decode()}]")


class Cell:
    """A <td> or <th>. Where it spans several places, the same object stands in each."""

    __slots__ = ("_source", "node", "text")

    def __init__(self, node: LexborNode, text: str) -> None:
        self.node = node
        self.text = text
        self._source: str | None = None

    def __eq__(self, other: object) -> bool:
        """Whether the two are written alike."""
        return (
            isinstance(other, Cell)
            and self.text == other.text
            and self.is_heading == other.is_heading
            and self.node.attributes == other.node.attributes
            and self.source == other.source
        )

    @property
    def is_heading(self) -> bool:
        return self.node.tag == "th"

    @property
    def source(self) -> str:
        """The HTML inside it, less comments, scripts and hidden elements."""
        if self._source is None:
            self._source = _source_of(self.node)
        return self._source


# None fills a place that no cell reaches, to the left of one that spans down from above.
Row = list[Cell | None]


def texts_of(row: Row) -> list[str | None]:
    return [cell.text if cell else None for cell in row]


class Section:
    """A <thead> or <tbody>. Reading it edits the tree, so it can be read only once."""

    def __init__(self, node: LexborNode) -> None:
        self._node = node
        self.has_spans = node.css_first("[colspan], [rowspan]") is not None
        _mark_breaks(node)
        # For each row, the text of each cell.
        self.texts = _shown_texts(node)

    def first_rows(self, count: int) -> list[Row]:
        rows: list[Row] = []
        for row, texts in zip(_rows(self._node), self.texts[:count]):
            cells = [child for child in row.iter() if child.tag_id in _CELL_TAG_IDS]
            rows.append(list(map(Cell, cells, texts)))
        return rows


def _rows(section: LexborNode) -> Iterator[LexborNode]:
    # The parser also leaves comments, forms and inputs among rows, and among cells.
    return (child for child in section.iter() if child.tag == "tr")


def _shown_texts(section: LexborNode) -> list[list[str]]:
    """The hot path: one call into the tree for each cell, and one pass over the white space of them all."""
    texts = []
    row_bounds = [0]
    for row in _rows(section):
        for child in row.iter():
            if child.tag_id in _CELL_TAG_IDS:
                texts.append(child.text_lexbor())
        row_bounds.append(len(texts))

    shown = lay_out_each(texts)
    return [shown[start:end] for start, end in pairwise(row_bounds)]


def _mark_breaks(section: LexborNode) -> None:
    """Edits the few elements that are more than their text, so that a cell's plain text says all that it shows."""
    _remove_stray_marks(section)

    inner_tables = []
    for node in section.css(_MAY_NEED_EDIT):
        tag = node.tag
        if tag == "br":
            node.insert_before(LINE_BREAK)
        elif tag == "pre":
            node.insert_before(LINE_BREAK + PRE_START)
            node.insert_after(PRE_END + LINE_BREAK)
        elif tag in _BLOCK_TAGS:
            node.insert_before(LINE_BREAK)
            node.insert_after(LINE_BREAK)
            if tag == "table":
                inner_tables.append(node)
        elif tag in _UNSHOWN_TAGS:
            unlink(node)

    # Last, so that no script is left to stand between two cells.
    for table in inner_tables:
        for inner_section in table.iter():
            for row in _rows(inner_section):
                _mark_inner_row(row)


def _remove_stray_marks(section: LexborNode) -> None:
    """The page's own control characters would be taken for marks."""
    text = section.text_lexbor()
    if not any(chr(mark) in text for mark in MARKS):
        return
    text_nodes = [node for node in section.traverse(include_text=True) if node.is_text_node]
    for node in text_nodes:
        node.replace_with(_MARK.sub("", node.text()))


def _mark_inner_row(row: LexborNode) -> None:
    row.insert_before(LINE_BREAK)
    row.insert_after(LINE_BREAK)
    follows_cell = False
    for child in row.iter():
        if child.is_comment_node:
            continue
        is_cell = child.tag_id in _CELL_TAG_IDS
        if is_cell and follows_cell:
            child.insert_before(CELL_BREAK)
        follows_cell = is_cell


def _source_of(cell: LexborNode) -> str:
    html = cell.inner_html or ""
    if "<!--" in html:  # no selector finds comments, so they are walked to only where there are some
        comments = [node for node in cell.traverse() if node.is_comment_node]
        for comment in comments:
            unlink(comment)
        html = cell.inner_html or ""
    return _MARK.sub("", html)


# Fills in the places that `colspan` and `rowspan` cover.

_MOST_COLSPAN = 1000  # as in browsers
_PLACES_PER_RECORD = 10  # what `check_held` counts as one record
_LEADING_NUMBER = re.compile(r"\s*([0-9]{1,9})")


def fill_spans(rows: list[Row], limits: Limits) -> list[Row]:
    """Puts each cell in every place that it spans."""
    grid: list[Row] = [[] for _ in rows]
    spanned_places = 0
    for top, row in enumerate(rows):
        places = grid[top]
        left = 0
        for cell in filter(None, row):
            # Pass the places that cells from above have taken.
            while left < len(places) and places[left] is not None:
                left += 1

            width = height = 1
            attributes = cell.node.attributes
            if "colspan" in attributes or "rowspan" in attributes:
                width = _width(attributes.get("colspan"))
                height = _height(attributes.get("rowspan"), rows_left=len(rows) - top)
                # A few bytes of HTML can ask for millions of places, so check before making them.
                spanned_places += width * height
                check_columns(left + width, limits)
                check_held(spanned_places // _PLACES_PER_RECORD, limits)

            right = left + width
            for covered in grid[top : top + height]:
                covered += [None] * (right - len(covered))
                covered[left:right] = [cell] * width
            left = right
    return grid


def _width(colspan: str | None) -> int:
    width = max(_span(colspan), 1)
    return min(width, _MOST_COLSPAN)


def _height(rowspan: str | None, rows_left: int) -> int:
    height = _span(rowspan)
    if height == 0:  # HTML's way to say "to the end of the section"
        return rows_left
    return min(height, rows_left)


def _span(attribute: str | None) -> int:
    found = _LEADING_NUMBER.match(attribute or "")
    if not found:
        return 1
    return int(found[1])
