"""`@view table`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from websed.errors import Miss
from websed.limits import Budget
from websed.machine.batch import Batch, check_columns, check_held
from websed.syntax.model import Line
from websed.text.edits import whole_text
from websed.values import Html
from websed.views import ViewInput
from websed.views.grid import batch_of, field_names
from websed.views.html import outermost, parse, prepare_for_text, selected, tidied
from websed.views.kinds import looks_like, wrong_kind

Cells = list[LexborNode | None]
_CELLS = ("td", "th")
_NEXT = "\ufdef"


class _Grid(NamedTuple):
    headings: list[Cells]
    body: list[Cells]


def records(given: ViewInput) -> Iterator[Batch]:
    budget = given.reader.budget
    text = whole_text(given.chunks, budget)
    tree = parse(text, budget)
    tables = _tables(tree, given.stage.reading.select)
    if not tables:
        if looks_like(text)[1] not in ("text", ""):
            raise wrong_kind("an HTML page", text)
        raise Miss("it has no table" + " in what @select chose" * bool(given.stage.reading.select), "try @view text")
    grids = [_grid(table, budget) for table in tables]
    wants_source = any(cell.form != "text" for cell in given.stage.cells)
    sources = [
        [[cell.inner_html if cell else None for cell in row] for row in grid.body] for grid in grids if wants_source
    ]
    prepare_for_text(tree, by_cell=True)
    for index, grid in enumerate(grids):
        names = field_names(_headings(grid.headings))
        rows = _texts(grid.body)
        if wants_source:
            _put_back_markup(rows, sources[index], names, given)
        kept = [number for number, row in enumerate(rows, 1) if any(row)]
        yield batch_of(names, list(map(list, zip_longest(*filter(any, rows)))), kept)


def _tables(tree: LexborHTMLParser, select: Line | None) -> list[LexborNode]:
    if not select:
        return tree.css("table")[:1]
    return [
        table
        for node in selected(tree, select)
        for table in ([node] if node.tag == "table" else outermost(node.css("table")))
    ]


def _grid(table: LexborNode, budget: Budget) -> _Grid:
    head: list[Cells] = []
    body: list[Cells] = []
    has_spans = table.css_first("[colspan], [rowspan]") is not None
    for section in table.iter():
        if section.tag in ("thead", "tbody"):
            rows = [[cell for cell in row.iter() if cell.tag in _CELLS] for row in section.iter() if row.tag == "tr"]
            (head if section.tag == "thead" else body).extend(_spread(rows, budget) if has_spans else rows)  # type: ignore[arg-type]
            check_columns(max(map(len, rows), default=0), budget.limits)
    body = [row for row in body if row]
    while not head and body and _is_title(body[0]) and len(body) > 1 and _is_headings(body[1]):
        del body[0]
    while (
        body
        and _is_headings(body[0])
        and (not head or any(cell in head[-1] for cell in body[0]) or _is_grouped(head[-1]))
    ):
        head.append(body.pop(0))
    if not head and body and not any(cell and cell.tag == "th" for cell in body[0]):
        head.append(body.pop(0))
    # Long tables repeat their headings.
    return _Grid(head, [row for row in body if not (row[-1] and row[-1].tag == "th" and _is_headings(row))])


def _is_headings(row: Cells) -> bool:
    marked = [cell is not None and cell.tag == "th" for cell in row]
    return any(marked) and all(is_th or not (cell and cell.text().strip()) for is_th, cell in zip(marked, row))


def _is_title(row: Cells) -> bool:
    return len({cell.mem_id for cell in row if cell}) == 1 and len(row) > 1


def _is_grouped(row: Cells) -> bool:
    return len({cell.mem_id for cell in row if cell}) < len(row)


def _span(cell: LexborNode, name: str, most: int) -> int:
    text = (cell.attrs.get(name) or "").strip()
    if not text.isdecimal():
        return 1
    return min(int(text[:9]), most) or (most if name == "rowspan" else 1)


def _spread(rows: list[list[LexborNode]], budget: Budget) -> list[Cells]:
    """Each cell in every place that it spans."""
    grid: list[Cells] = [[] for _ in rows]
    places = 0
    for top, row in enumerate(rows):
        left = 0
        for cell in row:
            while left < len(grid[top]) and grid[top][left] is not None:
                left += 1
            width, height = _span(cell, "colspan", 1000), _span(cell, "rowspan", len(rows) - top)
            places += width * height
            check_columns(left + width, budget.limits)
            check_held(places // 10, budget.limits)
            for spanned in grid[top : top + height]:
                spanned += [None] * (left + width - len(spanned))
                spanned[left : left + width] = [cell] * width
            left += width
    return grid


def _texts(rows: list[Cells]) -> list[list[str | None]]:
    texts = iter(
        tidied(_NEXT.join([cell.text().replace(_NEXT, "") for row in rows for cell in row if cell])).split(_NEXT)
    )
    return [[next(texts).strip() if cell else None for cell in row] for row in rows]


def _headings(rows: list[Cells]) -> list[str]:
    """Where headings stand in several rows, a column has all of those above it."""
    rows = [row for row in rows[:-1] if not _is_title(row)] + rows[-1:]
    texts = _texts(rows)
    columns = ([row[index] for row in texts if index < len(row)] for index in range(max(map(len, rows), default=0)))
    return [" ".join(dict.fromkeys(filter(None, column))) for column in columns]


def _put_back_markup(
    rows: list[list[str | None]], sources: list[list[str | None]], names: list[str], given: ViewInput
) -> None:
    for index in range(max(map(len, rows), default=0)):
        forms = {given.form(name) for name in (*names[index : index + 1], f"_{index + 1}")} - {"text"}
        for row, source in zip(rows, sources) if forms else ():
            if index < len(row) and (markup := source[index]) is not None:
                row[index] = Html(markup) if "html" in forms else markup
