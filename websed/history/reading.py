"""Takes runs out of a history. It is done in one short transaction, so a job that stores one meanwhile does no harm."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import NamedTuple

from websed.errors import SourceError
from websed.history.database import Database, naming, not_a_history, transaction
from websed.history.header import APPLICATION_ID, application_of, has_write_ahead_log
from websed.history.model import Heading, KeptDocument, Name, Note, Part
from websed.limits import Budget

# Given every document by its number, picks those to read.
Pick = Callable[[dict[int, Heading]], Iterable[int]]


class Snapshot(NamedTuple):
    field_names: tuple[str, ...]  # of all its documents, picked or not
    documents: list[KeptDocument]
    names: dict[int, Name]


def read(file: str, label: str, pick: Pick, budget: Budget) -> Snapshot:
    if application_of(file) != APPLICATION_ID:
        raise naming(label, not_a_history())
    if has_write_ahead_log(file):
        raise SourceError(f"{label}: the history is in WAL mode", "set PRAGMA journal_mode = DELETE on it")
    with transaction(file, label, budget, writes=False) as database:
        changed = _last_change(file)
        headings = database.headings()
        if not headings:
            raise SourceError("the history holds no runs", "store one with websed report --keep")
        field_names = tuple(dict.fromkeys(["run", *(name for each in headings.values() for name in each.fields)]))
        budget.limits.check("columns", len(field_names), "the history has too many fields")
        picked = list(pick(headings))
        budget.limits.check("documents", len(picked), "the history has too many documents")
        documents = [KeptDocument(headings[number], _parts(database, number)) for number in picked]
        names = {row[0]: row[1:] for row in database.rows("names")} if picked else {}
        # Another thread that closes the file takes this process's lock on it away.
        if _last_change(file) != changed:
            raise SourceError("the history changed while it was read", "try again")
    return Snapshot(field_names, documents, names)


def _last_change(file: str) -> float | None:
    try:
        return os.path.getmtime(file)
    except OSError:
        return None


def _parts(database: Database, document: int) -> list[Part]:
    clause = "WHERE document = ? ORDER BY part"
    notes: dict[int, list[Note]] = {}
    for row in database.rows("notes", clause, [document]):
        notes.setdefault(row[1], []).append(row[2:])
    return [
        Part(repeats, bool(is_fault), names, results, notes.get(index, []))
        for _, index, repeats, is_fault, names, results in database.rows("parts", clause, [document])
    ]
