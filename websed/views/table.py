"""`@view table`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import repeat, zip_longest
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from websed.errors import Miss
from websed.limits import Budget, Limits
from websed.records.batch import Batch, check_columns, check_held
from websed.records.values import Html, Value
from websed.text.chunks import Chunk
from websed.text.edits import whole_text
from websed.views.base import Selector, View, ViewInput
from websed.views.dom import parse, remove_hidden, selected
from websed.views.grid import batch_of, field_names
from websed.views.kinds import looks_like, wrong_kind
from websed.views.shown import CELL_MARK, ROW_MARK, replaced, shown_lines, without_code

_MOST_ROWS_OF_HEADINGS = 8


class _Cell(NamedTuple):
    text: str
    is_heading: bool
    attributes: str
    source: str


Row = list[_Cell | None]


class TableView(View):
    is_markup = True

    def lines(self, chunks: Iterator[Chunk], select: Selector | None, budget: Budget) -> Iterator[Chunk]:
        """Here @select chooses tables, which `records` does in the parsed page."""
        return chunks

    def records(self, given: ViewInput) -> Iterator[Batch]:
        text, select = whole_text(given.chunks, given.budget), given.select
        tree = parse(text, given.budget)
        if not (tables := _tables(tree, select)):
            if looks_like(text)[1] not in ("text", ""):
                raise wrong_kind("an HTML page", text)
            raise Miss("it has no table" + " in what @select chose" * bool(select), "try @view text")
        # Only within cells: a table or a row that a script would unfold still counts.
        remove_hidden(tree, text, within=":is(td, th)")
        for table in tables:
            yield _batch(_inner_tables_aside(without_code(table.inner_html or "")), given)


def _tables(tree: LexborHTMLParser, select: Selector | None) -> list[LexborNode]:
    if not select:
        return [table for table in [tree.css_first("table")] if table]
    return [
        table for node in selected(tree, *select) for table in ([node] if node.tag == "table" else _tables_in(node))
    ]


def _tables_in(node: LexborNode) -> list[LexborNode]:
    tables = node.css("table")
    inner = {each.mem_id for table in tables for each in table.css("table") if each.mem_id != table.mem_id}
    return [table for table in tables if table.mem_id not in inner]


def _inner_tables_aside(html: bytes) -> bytes:
    """The tags of a table inside a cell go into upper case, so that only the outer table's are in lower."""
    depth = 0

    def aside(tag: re.Match[bytes]) -> bytes:
        nonlocal depth
        depth += (tag[0] == b"<table") - (tag[0] == b"</table")
        return tag[0].upper() if depth else tag[0]

    return re.sub(rb"</?t(?:able|head|body|foot|[rdh])(?=[ >])", aside, html) if b"<table" in html else html


def _batch(table: bytes, given: ViewInput) -> Batch:
    limits = given.budget.limits
    keeps_markup = any(form != "text" for form in given.forms.values())
    head: list[Row] = []
    body: list[Row] = []
    plain: list[list[Value]] = []  # the rest of a long table, where only the text of the cells matters
    for name, section in _sections(table):
        texts = _texts(section)
        has_spans = b"span=" in section
        count = len(texts) if has_spans or keeps_markup or name == b"thead" else _MOST_ROWS_OF_HEADINGS
        rows = _cells(section, texts[:count])
        rows = _spread(rows, limits) if has_spans else rows
        if plain:
            plain += _as_text(rows)
        else:
            (head if name == b"thead" else body).extend(filter(None, rows))
        plain += texts[count:]
    _move_headings(head, body)
    names = field_names(_headings(head))
    forms = [{given.form(name), given.form(f"_{n}")} - {"text"} for n, name in enumerate(names, 1)]
    forms += [{given.form(f"_{n + 1}")} - {"text"} for n in range(len(names), max(map(len, body), default=0))]
    values = [[_value(cell, form) for cell, form in zip(row, forms)] for row in body if row not in head] + plain
    if head and (repeated := _as_text(head)[-1]) in plain:  # long tables repeat their headings
        values = [row for row in values if row != repeated]
    check_columns(max(map(len, values), default=0), limits)
    values = list(filter(any, values))
    return batch_of(names, list(map(list, zip_longest(*values))), list(range(1, len(values) + 1)))


def _sections(table: bytes) -> Iterator[tuple[bytes, bytes]]:
    position = 0
    while found := re.compile(rb"<(thead|tbody)[ >]").search(table, position):
        position = table.find(b"</" + found[1] + b">", found.end())
        yield found[1], table[found.start() : position if position >= 0 else None]
        position = max(position, found.end())


def _texts(section: bytes) -> list[list[Value]]:
    marked = replaced(r"(?:</t[dh]>\s*)?<t[dh](?: [^>]*)?>", CELL_MARK, replaced("<tr(?: [^>]*)?>", ROW_MARK, section))
    text = shown_lines(replaced(r"&nbsp;|</tr>", " ", marked))
    return list(map(str.split, text.replace(ROW_MARK + CELL_MARK, ROW_MARK).split(ROW_MARK)[1:], repeat(CELL_MARK)))


def _cells(section: bytes, texts: list[list[Value]]) -> list[Row]:
    rows = re.finditer(rb"(?s)<tr[ >].*?</tr>", section)
    found = (re.findall(r"(?s)<(t[dh])((?: [^>]*)?)>(.*?)</\1>", row[0].decode()) for row in rows)
    return [
        [_Cell(text, tag == "th", attributes, source) for text, (tag, attributes, source) in zip(row_texts, cells)]
        for row_texts, cells in zip(texts, found)
    ]


def _as_text(rows: list[Row]) -> list[list[Value]]:
    return [[cell and cell.text for cell in row] for row in rows]


def _value(cell: _Cell | None, forms: set[str]) -> Value:
    return cell and (Html(cell.source) if "html" in forms else cell.source if forms else cell.text)


def _span(cell: _Cell, name: str, most: int) -> int:
    found = re.search(rf' {name}="\s*([0-9]{{1,9}})', cell.attributes)
    return (min(int(found[1]), most) or (most if name == "rowspan" else 1)) if found else 1


def _spread(rows: list[Row], limits: Limits) -> list[Row]:
    """Each cell in every place that it spans."""
    grid: list[Row] = [[] for _ in rows]
    places = 0
    for top, row in enumerate(rows):
        left = 0
        for cell in filter(None, row):
            while left < len(grid[top]) and grid[top][left] is not None:
                left += 1
            width = height = 1
            if "span=" in cell.attributes:
                width, height = _span(cell, "colspan", 1000), _span(cell, "rowspan", len(rows) - top)
                places += width * height
                check_columns(left + width, limits)
                check_held(places // 10, limits)
            for spanned in grid[top : top + height]:
                spanned += [None] * (left + width - len(spanned))
                spanned[left : left + width] = [cell] * width
            left += width
    return grid


def _move_headings(head: list[Row], body: list[Row]) -> None:
    """Without a thead, the headings are the first rows of th cells, or else the first row if it has no th at all."""
    while not head and len(body) > 1 and _distinct(body[0]) == 1 < len(body[0]) and _is_headings(body[1]):
        del body[0]  # a title
    while body and _is_headings(body[0]) and (not head or _distinct(head[-1]) < len(head[-1])):
        head.append(body.pop(0))
    if not head and body and not any(cell and cell.is_heading for cell in body[0]):
        head.append(body.pop(0))


def _is_headings(row: Row) -> bool:
    cells = list(filter(None, row))
    return any(cell.is_heading for cell in cells) and all(cell.is_heading or not cell.text for cell in cells)


def _distinct(row: Row) -> int:
    return len(set(map(id, row)))


def _headings(rows: list[Row]) -> list[str]:
    """Where headings stand in several rows, a column has all of those above it, but for a title over them all."""
    rows = [row for row in rows[:-1] if _distinct(row) > 1] + rows[-1:]
    return [" ".join(dict.fromkeys(filter(None, column))) for column in zip_longest(*_as_text(rows))]
