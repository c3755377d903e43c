"""`@view table`: a record for each body row of an HTML table."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile, zip_longest
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from websed.errors import Miss, WebSedError
from websed.language.views.base import (
    CSV,
    FEED,
    HTML,
    JSON,
    JUNIT,
    Selector,
    View,
    ViewInput,
    batch_of,
    field_names,
    looks_like,
    wrong_kind,
)
from websed.language.views.dom import (
    PROBE,
    cut_to_whole_rows,
    hidden_elements,
    parse_page,
    remove_hidden,
    selected,
    settled,
    split_opening,
    without,
)
from websed.language.views.table_cells import Cell, Row, Section, fill_spans, texts_of
from websed.limits import Budget
from websed.matching.chunks import Chunk
from websed.matching.edits import whole_text
from websed.processes import each_in_time, in_time
from websed.records.batch import Batch, check_columns
from websed.records.values import Html, Value

# Tells the headings of an HTML table from its data.


def move_headings(head: list[Row], body: list[Row]) -> None:
    """Moves the rows of headings that start `body` to `head`, which holds the rows of any <thead>."""
    if not head:
        while len(body) > 1 and _is_title(body[0]) and _is_headings(body[1]):
            del body[0]

    while body and _is_headings(body[0]) and _needs_more_headings(head):
        head.append(body.pop(0))

    # Many tables have their headings in <td>. But a row that mixes <th> and <td> is a label and its values.
    if not head and body and not _has_heading(body[0]):
        head.append(body.pop(0))


def column_headings(head: list[Row]) -> list[str]:
    """Where headings stand in several rows, a column has all of those above it, but for a title over them all."""
    upper_rows = [row for row in head[:-1] if _count_cells(row) > 1]
    rows = upper_rows + head[-1:]

    headings = []
    for column in zip_longest(*map(texts_of, rows)):
        # A cell that spans rows stands in each of them, but is said once.
        parts = dict.fromkeys(text for text in column if text)
        headings.append(" ".join(parts))
    return headings


def _needs_more_headings(head: list[Row]) -> bool:
    """A heading that spans columns leaves it to the next row to tell them apart."""
    if not head:
        return True
    last_row = head[-1]
    return _count_cells(last_row) < len(last_row)


def _is_title(row: Row) -> bool:
    return len(row) > 1 and _count_cells(row) == 1


def _has_heading(row: Row) -> bool:
    return any(cell and cell.is_heading for cell in row)


def _is_headings(row: Row) -> bool:
    """An empty <td> may stand among headings, as in the corner above a column of labels."""
    has_data = any(cell and cell.text and not cell.is_heading for cell in row)
    return _has_heading(row) and not has_data


def _count_cells(row: Row) -> int:
    """A cell counts once, however many places it spans."""
    return len(set(map(id, row)))


# `@view table`: a record for each body row of an HTML table.

_MOST_ROWS_OF_HEADINGS = 8
LATEST_HEAD = 100  # after this many rows, a <thead> gives no headings
# Only here is what is hidden left out: a table or a row that a script would unfold still counts.
_CELLS = ":is(td, th)"


class TableView(View):
    is_markup = True

    def lines(self, chunks: Iterator[Chunk], select: Selector | None, budget: Budget) -> Iterator[Chunk]:
        """Here @select chooses tables, which `records` does in the parsed page."""
        return chunks

    def records(self, given: ViewInput) -> Iterator[Batch]:
        opening, chunks = split_opening(given.chunks, given.select.text if given.select else None)
        tables, first_rows = in_time(given.budget, _settled, opening, given.without_chunks()) if opening else ([], None)
        yield from tables
        if first_rows:
            yield first_rows
        elif tables and not given.select:  # only the first table is wanted
            return
        source = whole_text(chunks, given.budget)
        rows_given = first_rows.size if first_rows else 0
        yield from each_in_time(given.budget, _tables, source, given.without_chunks(), len(tables), rows_given)


def _settled(opening: str, given: ViewInput) -> tuple[list[Batch], Batch | None]:
    """The tables that have ended, and the first records of the next one, if it is still open."""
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


def _first_records(rows: _Rows, given: ViewInput) -> Batch | None:
    """Of a table that goes on. Its headings must be beyond doubt, and so must whether a row repeats them."""
    texts = [*map(texts_of, rows.body), *rows.rest]
    if len(rows.body) < 2 or len(texts) <= LATEST_HEAD:
        return None
    headings = list(map(texts_of, rows.head))
    certain = len(list(takewhile(lambda row: row not in headings, texts)))
    batch = _batch(rows._replace(body=rows.body[:certain], rest=rows.rest[: max(certain - len(rows.body), 0)]), given)
    return batch if batch.size else None


def _tables(source: str, given: ViewInput, tables_given: int, rows_given: int) -> Iterator[Batch]:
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
    if looks_like(source) in (CSV, FEED, JSON, JUNIT):
        return wrong_kind(HTML, source)
    cause = "it has no table"
    if select:
        cause += " in what @select chose"
    return Miss(cause, "try @view text")


class _Rows(NamedTuple):
    """The rows of a table, from the top down."""

    head: list[Row]
    body: list[Row]
    # The rest of a long body, where only the text matters. An object for each cell would take most of the time.
    rest: list[list[Value]]


def _read_rows(table: LexborNode, given: ViewInput) -> _Rows:
    wants_markup = any(form != "text" for form in given.forms.values())
    rows = _Rows(head=[], body=[], rest=[])
    for node in table.iter():
        if node.tag not in ("thead", "tbody"):
            continue
        is_head = node.tag == "thead"
        section = Section(node)

        rows_as_cells = _MOST_ROWS_OF_HEADINGS
        if is_head or section.has_spans or wants_markup:
            rows_as_cells = len(section.texts)
        first_rows = section.first_rows(rows_as_cells)
        if section.has_spans:
            first_rows = fill_spans(first_rows, given.budget.limits)

        if rows.rest:  # all that follows joins it, to keep the order
            rows.rest.extend(map(texts_of, first_rows))
        elif is_head and len(rows.body) <= LATEST_HEAD:
            rows.head.extend(row for row in first_rows if row)
        else:
            rows.body.extend(row for row in first_rows if row)
        rows.rest.extend(section.texts[rows_as_cells:])

    move_headings(rows.head, rows.body)
    return rows


def _batch(rows: _Rows, given: ViewInput) -> Batch:
    names = field_names(column_headings(rows.head))
    body_width = max(map(len, rows.body), default=0)
    forms = [_form(number, names, given) for number in range(1, body_width + 1)]

    # Long tables repeat their headings, which are no data.
    records = [list(map(_value, row, forms)) for row in rows.body if row not in rows.head]
    records += rows.rest
    if rows.head:
        headings = texts_of(rows.head[-1])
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


def _value(cell: Cell | None, form: str) -> Value:
    if cell is None:
        return None
    if form == "text":
        return cell.text
    if form == "html":
        return Html(cell.source)
    return cell.source
