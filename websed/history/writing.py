"""Adds runs to a history, in one transaction."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from websed.errors import printable
from websed.history.database import Database, row_of, transaction
from websed.history.model import Heading, KeptDocument, Name
from websed.history.parts import renumbered
from websed.history.replacing import changes, slot_of
from websed.limits import Budget


def store(file: str, documents: Sequence[KeptDocument], names: Iterable[Name], budget: Budget) -> None:
    """`names` are in the order of the numbers that the documents' parts use."""
    runs: dict[str, list[KeptDocument]] = {}
    for document in documents:
        runs.setdefault(document.heading.run, []).append(document)
    with transaction(file, printable(file, 300), budget, writes=True) as database:
        stored: dict[str, dict[int, Heading]] = {}
        for number, heading in database.headings().items():
            stored.setdefault(heading.run, {})[number] = heading
        removed: list[int] = []
        added: list[KeptDocument] = []
        for run, found in runs.items():
            replaced, slots = changes(stored.get(run, {}), [document.heading for document in found])
            removed += replaced
            added += [document for document in found if slot_of(document.heading) in slots]
        _remove(database, removed)
        name_numbers = _add_names(database, names)
        for document in added:
            _add(database, document, name_numbers)


def _add_names(database: Database, names: Iterable[Name]) -> list[int]:
    known = {row[1:]: row[0] for row in database.rows("names")}
    statement = "INSERT INTO names VALUES (NULL, ?, ?, ?, ?)"
    return [known.get(name) or database.connection.execute(statement, name).lastrowid or 0 for name in names]


def _remove(database: Database, numbers: list[int]) -> None:
    """It also clears up after documents that were deleted by hand, whose numbers may be used again."""
    database.connection.executemany("DELETE FROM documents WHERE id = ?", zip(numbers))
    for table in ("parts", "notes"):
        database.connection.execute(f"DELETE FROM {table} WHERE document NOT IN (SELECT id FROM documents)")


def _add(database: Database, document: KeptDocument, name_numbers: list[int]) -> None:
    connection = database.connection
    row = row_of(document.heading)
    number = connection.execute(f"INSERT INTO documents VALUES (NULL{', ?' * len(row)})", row).lastrowid
    for index, part in enumerate(document.parts):
        values = part.repeats, part.is_fault, renumbered(part.names, name_numbers), part.results
        connection.execute("INSERT INTO parts VALUES (?, ?, ?, ?, ?, ?)", (number, index, *values))
        rows = ((number, index, *note) for note in part.notes)
        connection.executemany("INSERT INTO notes VALUES (?, ?, ?, ?, ?, ?)", rows)
