"""`@view table`: a record for each body row of an HTML table.

The tables are found in the parsed page, or in its opening if it is long (see `dom.py`). The text of each cell is laid
out as `text.py` does it, spans are filled in, and the rows of headings are told from the data.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile, zip_longest
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from websed.errors import Miss, WebSedError
from websed.language.views.base import Selector, View, ViewInput, batch_of
from websed.language.views.dom import (
    PROBE,
    cut_to_whole_rows,
    hidden_elements,
    parse_page,
    remove_hidden,
    selected,
    settled,
    split_opening,
    unlink,
    without,
)
from websed.language.views.kinds import CSV, FEED, HTML, JSON, JUNIT, looks_like, wrong_kind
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
from websed.limits import Budget, Limits
from websed.matching.chunks import Chunk
from websed.matching.edits import whole_text
from websed.processes import each_in_time, in_time
from websed.records.batch import Batch, check_columns, check_held
from websed.records.values import Html, Value, field_names

_MOST_ROWS_OF_HEADINGS = 8
LATEST_HEAD = 100  # after this many rows, a <thead> gives no headings
# Only here is what is hidden left out: a table or a row that a script would unfold still counts.
_CELLS = ":is(td, th)"

# The parser's numbers for <td> and <th>. A node gives its number faster than its name.
_CELL_TAG_IDS = frozenset(cell.tag_id for cell in LexborHTMLParser("<table><td><th>").css("td, th"))
_BLOCK_TAGS = frozenset(BLOCK_TAGS)
_UNSHOWN_TAGS = frozenset(UNSHOWN_TAGS)
# Passing over the commonest elements is several times faster than a selector that lists all that need an edit.
# The table's own rows need no mark, and those of a table in a cell are reached through that table.
_MAY_NEED_EDIT = ":not(td, tr, a, span, th, b, i, img)"
_MARK = re.compile(f"[{MARKS.decode()}]")

_MOST_COLSPAN = 1000  # as in browsers
_PLACES_PER_RECORD = 10  # what `check_held` counts as one record
_LEADING_NUMBER = re.compile(r"\s*([0-9]{1,9})")


class TableView(View):
    """Reads the first table of a page, or those that @select finds."""

    is_markup = True

    def lines(self, chunks: Iterator[Chunk], select: Selector | None, budget: Budget) -> Iterator[Chunk]:
        """Leaves the text as it is. Here @select chooses tables, which `records` does in the parsed page."""
        return chunks

    def records(self, given: ViewInput) -> Iterator[Batch]:
        opening, chunks = split_opening(given.chunks, given.select.text if given.select else None)
        tables, first_rows = (
            in_time(given.budget, _read_opening, opening, given.without_chunks()) if opening else ([], None)
        )
        yield from tables
        if first_rows:
            yield first_rows
        elif tables and not given.select:  # only the first table is wanted
            return
        source = whole_text(chunks, given.budget)
        rows_given = first_rows.size if first_rows else 0
        yield from each_in_time(given.budget, _read_page, source, given.without_chunks(), len(tables), rows_given)


def _read_opening(opening: str, given: ViewInput) -> tuple[list[Batch], Batch | None]:
    """The tables that have ended in the opening, and the first records of the next one, if it is still open."""
    try:
        tree = parse_page(opening + PROBE, given.budget)
        tables = _find_tables(tree, given.select)
        ended = settled(tables, tree)
        growing = cut_to_whole_rows(tables[len(ended)], tree) if len(ended) < len(tables) else None
        remove_hidden(tree, opening, within=_CELLS)
        if hidden_elements(tree, within=_CELLS):  # spelt so that only a word in later text would have it removed
            return [], None
        batches = [_batch(_read_rows(table, given), given) for table in ended]
        return batches, _first_records(_read_rows(growing, given), given) if growing else None
    except WebSedError:  # the whole page decides what is wrong
        return [], None


def _first_records(rows: _TableRows, given: ViewInput) -> Batch | None:
    """The records that are certain in a table that goes on.

    Its headings must be beyond doubt, and so must whether a row repeats them.
    """
    texts = [*map(_texts_of, rows.body), *rows.rest]
    if len(rows.body) < 2 or len(texts) <= LATEST_HEAD:
        return None
    headings = list(map(_texts_of, rows.head))
    certain = len(list(takewhile(lambda row: row not in headings, texts)))
    batch = _batch(rows._replace(body=rows.body[:certain], rest=rows.rest[: max(certain - len(rows.body), 0)]), given)
    return batch if batch.size else None


def _read_page(source: str, given: ViewInput, tables_given: int, rows_given: int) -> Iterator[Batch]:
    """Yields the records of each table in the whole page, less those that the opening gave."""
    tree = parse_page(source, given.budget)
    tables = _find_tables(tree, given.select)
    if not tables:
        raise _no_table(source, given.select)

    remove_hidden(tree, source, within=_CELLS)
    for table in tables[tables_given:]:
        batch = _batch(_read_rows(table, given), given)
        yield batch.slice(rows_given, batch.size) if rows_given else batch
        rows_given = 0


def _find_tables(tree: LexborHTMLParser, select: Selector | None) -> list[LexborNode]:
    if not select:
        first = tree.css_first("table")
        return [first] if first else []

    tables = []
    for node in selected(tree, select.text, select.line):
        if node.tag == "table":
            tables.append(node)
        else:
            tables += _outermost_tables(node)
    return tables


def _outermost_tables(node: LexborNode) -> list[LexborNode]:
    tables = node.css("table")
    inner = []
    for table in tables:
        _itself, *inside = table.css("table")
        inner += inside
    return without(tables, inner)


def _no_table(source: str, select: Selector | None) -> Miss:
    """The miss for a page that has no table."""
    if looks_like(source) in (CSV, FEED, JSON, JUNIT):
        return wrong_kind(HTML, source)
    cause = "it has no table"
    if select:
        cause += " in what @select chose"
    return Miss(cause, "try @view text")


class _Cell:
    """A <td> or <th>. Where it spans several places, the same object stands in each."""

    __slots__ = ("_source", "node", "text")

    def __init__(self, node: LexborNode, text: str) -> None:
        self.node = node
        self.text = text
        self._source: str | None = None

    def __eq__(self, other: object) -> bool:
        """Whether the two are written alike."""
        return (
            isinstance(other, _Cell)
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
_Row = list[_Cell | None]


class _RowGroup:
    """A <thead> or <tbody>. Reading it edits the tree, so it can be read only once."""

    def __init__(self, node: LexborNode) -> None:
        self._node = node
        self.has_spans = node.css_first("[colspan], [rowspan]") is not None
        _mark_breaks(node)
        # For each row, the text of each cell.
        self.texts = _shown_texts(node)

    def first_rows(self, count: int) -> list[_Row]:
        """The first rows, with an object for each cell."""
        rows: list[_Row] = []
        for row, texts in zip(_row_nodes(self._node), self.texts[:count]):
            cells = [child for child in row.iter() if child.tag_id in _CELL_TAG_IDS]
            rows.append(list(map(_Cell, cells, texts)))
        return rows


class _TableRows(NamedTuple):
    """The rows of a table, from the top down."""

    head: list[_Row]
    body: list[_Row]
    # The rest of a long body, where only the text matters. An object for each cell would take most of the time.
    rest: list[list[Value]]


def _read_rows(table: LexborNode, given: ViewInput) -> _TableRows:
    wants_markup = any(form != "text" for form in given.forms.values())
    rows = _TableRows(head=[], body=[], rest=[])
    for node in table.iter():
        if node.tag not in ("thead", "tbody"):
            continue
        is_head = node.tag == "thead"
        section = _RowGroup(node)

        rows_as_cells = _MOST_ROWS_OF_HEADINGS
        if is_head or section.has_spans or wants_markup:
            rows_as_cells = len(section.texts)
        first_rows = section.first_rows(rows_as_cells)
        if section.has_spans:
            first_rows = _fill_spans(first_rows, given.budget.limits)

        if rows.rest:  # all that follows joins it, to keep the order
            rows.rest.extend(map(_texts_of, first_rows))
        elif is_head and len(rows.body) <= LATEST_HEAD:
            rows.head.extend(row for row in first_rows if row)
        else:
            rows.body.extend(row for row in first_rows if row)
        rows.rest.extend(section.texts[rows_as_cells:])

    _move_headings(rows.head, rows.body)
    return rows


def _batch(rows: _TableRows, given: ViewInput) -> Batch:
    """The records of a table, with fields named for its headings."""
    names = field_names(_column_headings(rows.head))
    body_width = max(map(len, rows.body), default=0)
    forms = [_form(number, names, given) for number in range(1, body_width + 1)]

    # Long tables repeat their headings, which are no data.
    records = [list(map(_value, row, forms)) for row in rows.body if row not in rows.head]
    records += rows.rest
    if rows.head:
        headings = _texts_of(rows.head[-1])
        if headings in rows.rest:
            records = [record for record in records if record != headings]

    check_columns(max(map(len, records), default=0), given.budget.limits)
    records = list(filter(any, records))  # a blank row is no record
    columns = [list(column) for column in zip_longest(*records)]
    lines = list(range(1, len(records) + 1))
    return batch_of(names, columns, lines)


def _form(number: int, names: list[str], given: ViewInput) -> str:
    """The setting `as` of a column, which the block may give by its number or by its name."""
    forms = {given.form(f"_{number}")}
    if number <= len(names):
        forms.add(given.form(names[number - 1]))

    if "html" in forms:
        return "html"
    if forms == {"text"}:
        return "text"
    return "source"


def _value(cell: _Cell | None, form: str) -> Value:
    """What a cell holds, in the form that the block asks for."""
    if cell is None:
        return None
    if form == "text":
        return cell.text
    if form == "html":
        return Html(cell.source)
    return cell.source


def _texts_of(row: _Row) -> list[str | None]:
    return [cell.text if cell else None for cell in row]


def _move_headings(head: list[_Row], body: list[_Row]) -> None:
    """Moves the rows of headings that start `body` to `head`, which holds the rows of any <thead>."""
    if not head:
        while len(body) > 1 and _is_title(body[0]) and _is_headings(body[1]):
            del body[0]

    while body and _is_headings(body[0]) and _needs_more_headings(head):
        head.append(body.pop(0))

    # Many tables have their headings in <td>. But a row that mixes <th> and <td> is a label and its values.
    if not head and body and not _has_heading(body[0]):
        head.append(body.pop(0))


def _column_headings(head: list[_Row]) -> list[str]:
    """The heading of each column. Stacked headings are joined, but a title over all the columns is left out."""
    upper_rows = [row for row in head[:-1] if _count_cells(row) > 1]
    rows = upper_rows + head[-1:]

    headings = []
    for column in zip_longest(*map(_texts_of, rows)):
        # A cell that spans rows stands in each of them, but is said once.
        parts = dict.fromkeys(text for text in column if text)
        headings.append(" ".join(parts))
    return headings


def _needs_more_headings(head: list[_Row]) -> bool:
    """Whether the next row may be headings too: one that spans columns needs it to tell them apart."""
    if not head:
        return True
    last_row = head[-1]
    return _count_cells(last_row) < len(last_row)


def _is_title(row: _Row) -> bool:
    return len(row) > 1 and _count_cells(row) == 1


def _has_heading(row: _Row) -> bool:
    return any(cell and cell.is_heading for cell in row)


def _is_headings(row: _Row) -> bool:
    """Whether a row is all headings. An empty <td> may stand among them, as in the corner above labels."""
    has_data = any(cell and cell.text and not cell.is_heading for cell in row)
    return _has_heading(row) and not has_data


def _count_cells(row: _Row) -> int:
    """The number of cells in a row. Each counts once, however many places it spans."""
    return len(set(map(id, row)))


def _row_nodes(section: LexborNode) -> Iterator[LexborNode]:
    # The parser also leaves comments, forms and inputs among rows, and among cells.
    return (child for child in section.iter() if child.tag == "tr")


def _shown_texts(section: LexborNode) -> list[list[str]]:
    """The text that each cell shows, row by row.

    This is the hot path: one call into the tree for each cell, and one pass over the white space of them all.
    """
    texts = []
    row_bounds = [0]
    for row in _row_nodes(section):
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
            for row in _row_nodes(inner_section):
                _mark_inner_row(row)


def _remove_stray_marks(section: LexborNode) -> None:
    """Removes the page's own control characters, which would be taken for marks."""
    text = section.text_lexbor()
    if not any(chr(mark) in text for mark in MARKS):
        return
    text_nodes = [node for node in section.traverse(include_text=True) if node.is_text_node]
    for node in text_nodes:
        node.replace_with(_MARK.sub("", node.text()))


def _mark_inner_row(row: LexborNode) -> None:
    """Marks the breaks in a row of a table that stands in a cell."""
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


def _fill_spans(rows: list[_Row], limits: Limits) -> list[_Row]:
    """Puts each cell in every place that it spans."""
    grid: list[_Row] = [[] for _ in rows]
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
    """The number in a `colspan` or `rowspan`, or 1 if it has none."""
    found = _LEADING_NUMBER.match(attribute or "")
    if not found:
        return 1
    return int(found[1])
