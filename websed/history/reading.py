"""Takes runs out of a history. It is done in one short transaction, so a job that stores one meanwhile does no harm."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from websed.errors import SourceError
from websed.history.database import Database, transaction
from websed.history.model import Heading, KeptDocument, Name, Note, Part
from websed.limits import Budget

# Given every document by its number, picks those to read.
Pick = Callable[[dict[int, Heading]], Iterable[int]]


class Snapshot(NamedTuple):
    field_names: tuple[str, ...]  # of all its documents, picked or not
    documents: list[KeptDocument]
    names: dict[int, Name]


def read(file: str, label: str, pick: Pick, budget: Budget) -> Snapshot:
    with transaction(file, label, budget, writes=False) as database:
        headings = database.headings()
        if not headings:
            raise SourceError("the history holds no runs", "store one with websed report --keep")
        field_names = tuple(dict.fromkeys(["run", *(name for each in headings.values() for name in each.fields)]))
        budget.limits.check("columns", len(field_names), "the history has too many fields")
        picked = list(pick(headings))
        budget.limits.check("documents", len(picked), "the history has too many documents")
        documents = [KeptDocument(headings[number], _parts(database, number)) for number in picked]
        names = {row[0]: row[1:] for row in database.rows("names")} if picked else {}
    return Snapshot(field_names, documents, names)


def _parts(database: Database, document: int) -> list[Part]:
    clause = "WHERE document = ? ORDER BY part"
    notes: dict[int, list[Note]] = {}
    for row in database.rows("notes", clause, [document]):
        notes.setdefault(row[1], []).append(row[2:])
    return [
        Part(repeats, bool(is_fault), names, results, notes.get(index, []))
        for _, index, repeats, is_fault, names, results in database.rows("parts", clause, [document])
    ]
