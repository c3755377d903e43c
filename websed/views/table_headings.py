"""Tells the headings of an HTML table from its data."""

from __future__ import annotations

from itertools import zip_longest

from websed.views.table_cells import Row, texts_of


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
