"""The tables of a history, and how one is opened. The file may have been made by anyone."""

from __future__ import annotations

import json
import math
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from websed.errors import SourceError, WebSedError, printable
from websed.history.header import APPLICATION_ID
from websed.history.model import ERRORS, Heading
from websed.history.parts import damaged, storable
from websed.limits import Budget
from websed.results.model import Fault

VERSION = 1
# A file must have exactly these statements, so not even their spacing may change within a version.
_TABLES = {
    "documents": "CREATE TABLE documents (id INTEGER PRIMARY KEY, run TEXT NOT NULL, platform TEXT NOT NULL, "
    "shard TEXT NOT NULL, attempt TEXT NOT NULL, fields TEXT NOT NULL, path TEXT NOT NULL, within TEXT, "
    "is_followed INTEGER NOT NULL, url TEXT, time REAL, is_file_time INTEGER NOT NULL, records INTEGER NOT NULL, "
    "passed INTEGER NOT NULL, failed INTEGER NOT NULL, skipped INTEGER NOT NULL, fault TEXT, "
    "is_log INTEGER NOT NULL, is_rough INTEGER NOT NULL, covered INTEGER, lines INTEGER, error_kind TEXT, error TEXT)",
    "names": "CREATE TABLE names (id INTEGER PRIMARY KEY, test TEXT, suite TEXT, name TEXT, format TEXT)",
    "parts": "CREATE TABLE parts (document INTEGER NOT NULL, part INTEGER NOT NULL, repeats INTEGER NOT NULL, "
    "is_fault INTEGER NOT NULL, names BLOB NOT NULL, results BLOB NOT NULL, PRIMARY KEY (document, part))",
    "notes": "CREATE TABLE notes (document INTEGER NOT NULL, part INTEGER NOT NULL, place INTEGER NOT NULL, "
    "kind TEXT, message TEXT, details TEXT, PRIMARY KEY (document, part, place))",
}
_TYPES = {"INTEGER": int, "REAL": float, "TEXT": str, "BLOB": bytes}
_WAIT_SECONDS = 120  # for another job that has the file
_LONGEST_STATEMENT = 100_000
_LONGEST_FIELDS = 100_000
_BYTES_FOR_A_ROW = 100
_YEAR_10000 = 253_402_300_800
_FAULTS = {None, *(fault.value for fault in Fault)}


def not_a_history() -> SourceError:
    return SourceError("it is not a history that --keep made", "name another file")


class Database:
    """One transaction. All that is read of it counts towards the limits."""

    def __init__(self, connection: sqlite3.Connection, budget: Budget) -> None:
        self.connection = connection
        self._budget = budget
        self._bytes_read = 0
        self._types: dict[str, list[tuple[type, ...]]] = {}

    def rows(self, table: str, clause: str = "", values: Sequence[object] = ()) -> Iterator[tuple[Any, ...]]:
        """Each value is of its column's type, which SQLite does not promise."""
        types = self._types_of(table)
        for row in self.connection.execute(f"SELECT * FROM {table} {clause}", values):
            if not all(map(isinstance, row, types)):
                raise damaged()
            self._bytes_read += _BYTES_FOR_A_ROW + sum(len(value) for value in row if isinstance(value, str | bytes))
            self._budget.limits.check("held_bytes", self._bytes_read, "too much of the history must be held at once")
            yield row

    def _types_of(self, table: str) -> list[tuple[type, ...]]:
        if table not in self._types:
            columns = self.connection.execute(f"PRAGMA table_info({table})")
            self._types[table] = [
                (_TYPES[kind],) if is_required else (_TYPES[kind], type(None))
                for _, _, kind, is_required, _, _ in columns
            ]
        return self._types[table]

    def headings(self) -> dict[int, Heading]:
        return {number: _heading_of(row) for number, *row in self.rows("documents", "ORDER BY id")}


def row_of(heading: Heading) -> tuple[object, ...]:
    return tuple(json.dumps(value) if value is heading.fields else value for value in heading)


def _heading_of(row: list[Any]) -> Heading:
    text = row[Heading._fields.index("fields")]
    try:
        fields = json.loads(text[:_LONGEST_FIELDS])
    except (ValueError, RecursionError):
        raise damaged() from None
    heading = Heading(*row)._replace(fields=fields)
    has_fields = isinstance(fields, dict) and all(map(_is_field, fields.items()))
    has_time = heading.time is None or 0 <= heading.time < _YEAR_10000
    has_words = heading.fault in _FAULTS and heading.error_kind in (None, *ERRORS)
    if not (heading.run and has_fields and has_time and has_words):
        raise damaged()
    return heading


def _is_field(field: tuple[str, object]) -> bool:
    name, value = field
    return name[:1].isalpha() and name.isidentifier() and isinstance(value, str) and value == storable(value)


@contextmanager
def transaction(file: str, label: str, budget: Budget, writes: bool) -> Iterator[Database]:
    """If anything fails, nothing is changed. `label` names the file in messages."""
    try:
        with closing(_connect(file, budget, writes)) as connection:
            connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            if writes and _is_blank(connection):
                _create(connection)
            _check_format(connection)
            yield Database(connection, budget)
            connection.execute("COMMIT")
    except (sqlite3.Error, UnicodeDecodeError) as error:
        budget.check()
        raise naming(label, _explained(error, writes)) from None
    except WebSedError as error:
        raise naming(label, error) from None


def _connect(file: str, budget: Budget, writes: bool) -> sqlite3.Connection:
    address = f"{Path(file).absolute().as_uri()}?mode={'rwc' if writes else 'ro'}"
    wait = max(min(budget.left(), _WAIT_SECONDS), 0)
    connection = sqlite3.connect(address, timeout=wait, isolation_level=None, uri=True)
    connection.setlimit(sqlite3.SQLITE_LIMIT_SQL_LENGTH, _LONGEST_STATEMENT)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, int(min(budget.limits.held_bytes, 2**31 - 1)))
    if budget.left() < math.inf:
        connection.set_progress_handler(lambda: budget.left() <= 0, 1000)
    connection.execute("PRAGMA trusted_schema = OFF")
    connection.execute("PRAGMA cell_size_check = ON")
    connection.execute("PRAGMA cache_spill = OFF")  # so that the file is as it was, and readable, until the commit
    return connection


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchone()[0])


def _is_blank(connection: sqlite3.Connection) -> bool:
    return not any(_pragma(connection, name) for name in ("schema_version", "application_id", "user_version"))


def _create(connection: sqlite3.Connection) -> None:
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {VERSION}")
    for statement in _TABLES.values():
        connection.execute(statement)


def _check_format(connection: sqlite3.Connection) -> None:
    if _pragma(connection, "application_id") != APPLICATION_ID:
        raise not_a_history()
    version = _pragma(connection, "user_version")
    if version > VERSION:
        cause = f"the history is of version {version}, and this WebSed knows only up to {VERSION}"
        raise SourceError(cause, "upgrade WebSed")
    # No query here names anything but these tables, so nothing that the file's maker wrote is ever run.
    query = "SELECT name, sql FROM sqlite_master WHERE sql NOT NULL AND name NOT GLOB 'sqlite_stat[1-4]' LIMIT ?"
    if version != VERSION or sorted(connection.execute(query, [len(_TABLES) + 1]), key=str) != sorted(_TABLES.items()):
        mend = "drop any table, view, index or trigger that was added, or restore it from a copy"
        raise SourceError("the history's tables have been altered", mend)


def _explained(error: Exception, writes: bool) -> SourceError:
    code = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
    if code == "SQLITE_NOTADB":
        return not_a_history()
    if code.startswith("SQLITE_CORRUPT"):
        return damaged()
    if code.startswith("SQLITE_BUSY"):
        return SourceError("another program keeps the history locked", "try again when it has finished")
    if code == "SQLITE_READONLY_ROLLBACK":
        return SourceError("a job was stopped while it stored a run", "the next --keep mends it, and nothing is lost")
    if writes:
        return SourceError(f"cannot write the history: {printable(error)}", "check its folder, and the room there")
    return SourceError(f"cannot read the history: {printable(error)}")


def naming(label: str, error: WebSedError) -> WebSedError:
    error.cause = f"{label}: {error.cause}"
    return error
