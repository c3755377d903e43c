"""The store of results: a SQLite file of bundles. It is behind both `--keep` and the cache.

Only the runs that are asked for are read, so a report costs the same however many older ones the file holds. A history
may have been made by anyone: no statement of its own is ever run, and each value is checked.
"""

from __future__ import annotations

import hashlib
import json
import math
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from websed.errors import SourceError, WebSedError, printable
from websed.limits import Budget
from websed.records.documents import Dated, latest_time
from websed.records.labels import COMMIT, EXPECTED, ORIGINS, REPO, Claim
from websed.report.bundles import Bundle, Heading, Part
from websed.report.columns import damaged

APPLICATION_ID = int.from_bytes(b"WSed")
VERSION = 2
# A file must have exactly these statements, so not even their spacing may change within a version.
_SCHEMA = {
    "documents": "CREATE TABLE documents (id INTEGER PRIMARY KEY, run TEXT NOT NULL, position INTEGER NOT NULL, "
    "platform TEXT NOT NULL, fields TEXT NOT NULL, labels TEXT NOT NULL, time REAL, is_file_time INTEGER NOT NULL, "
    "records INTEGER NOT NULL, files BLOB NOT NULL)",
    "by_run": "CREATE INDEX by_run ON documents (run, position, is_file_time, time)",
    "roles": "CREATE TABLE roles (name TEXT NOT NULL, role TEXT NOT NULL, UNIQUE (name, role))",
    "names": "CREATE TABLE names (digest BLOB PRIMARY KEY, names BLOB NOT NULL)",
    "parts": "CREATE TABLE parts (document INTEGER NOT NULL, part INTEGER NOT NULL, names BLOB NOT NULL, "
    "results BLOB NOT NULL, details BLOB NOT NULL, PRIMARY KEY (document, part))",
    "by_names": "CREATE INDEX by_names ON parts (names)",
}
_TOLD = {"told": "CREATE TABLE told (recipient BLOB PRIMARY KEY, news BLOB NOT NULL)"}  # added by the first --notify
_WAIT_SECONDS = 120  # for another job that has the file
_LONGEST_STATEMENT = 100_000
_LONGEST_FIELDS = 100_000
_BYTES_FOR_A_ROW = 100
_YEAR_10000 = 253_402_300_800
_NONE = type(None)


class Locked(SourceError):
    """Another program has the file."""


class Tables:
    """One transaction on a file of any version. All that is read counts towards the limit on one document's size."""

    def __init__(self, connection: sqlite3.Connection, budget: Budget) -> None:
        self.connection = connection
        self.budget = budget
        self.bytes_read = 0

    def rows(self, query: str, values: Sequence[object], *types: type | tuple[type, ...]) -> Iterator[Any]:
        """The rows of a query. Each value is of the type that is given for it, which SQLite does not promise."""
        for row in self.connection.execute(query, values):
            if not all(map(isinstance, row, types)):
                raise damaged()
            self.bytes_read += _BYTES_FOR_A_ROW + sum(len(value) for value in row if isinstance(value, str | bytes))
            self.budget.limits.check("document_bytes", self.bytes_read, "the runs that are read are too large")
            yield row

    def pragma(self, name: str) -> int:
        return int(self.connection.execute(f"PRAGMA {name}").fetchone()[0])

    def require_schema(self, schema: dict[str, str]) -> None:
        """No query here names anything but these tables, so nothing that the file's maker wrote is ever run."""
        query = "SELECT name, sql FROM sqlite_master WHERE sql NOT NULL AND name NOT GLOB 'sqlite_stat[1-4]' LIMIT ?"
        if sorted(self.connection.execute(query, [len(schema) + 1]), key=str) != sorted(schema.items(), key=str):
            mend = "drop any table, view, index or trigger that was added, or restore it from a copy"
            raise SourceError("the history's tables have been altered", mend)


class Store:
    """The bundles in a file of the current version."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._execute = tables.connection.execute
        self._names: dict[bytes, bytes] = {}  # by digest
        self._has_told = bool(self._execute("SELECT 1 FROM sqlite_master WHERE name = 'told'").fetchone())
        tables.require_schema(_SCHEMA | _TOLD if self._has_told else _SCHEMA)

    @classmethod
    def create(cls, tables: Tables) -> Store:
        tables.connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        tables.connection.execute(f"PRAGMA user_version = {VERSION}")
        for statement in _SCHEMA.values():
            tables.connection.execute(statement)
        return cls(tables)

    def runs(self) -> dict[str, Dated | None]:
        """The time of each run."""
        query = "SELECT run, position, is_file_time, max(time) FROM documents GROUP BY run, position, is_file_time"
        return times_of_runs(self._tables.rows(query, (), str, int, int, (float, _NONE)))

    def roles(self) -> list[tuple[str, str]]:
        """The roles of all its documents, as `roles_in` gives them."""
        roles = list(self._tables.rows("SELECT name, role FROM roles ORDER BY rowid", (), str, str))
        if not all(_is_name(name) for name, _ in roles):
            raise damaged()
        return roles

    def has(self, run: str) -> bool:
        return self._execute("SELECT 1 FROM documents WHERE run = ?", [run]).fetchone() is not None

    def bundles(self, run: str) -> dict[int, Bundle]:
        """Those of one run, by their numbers."""
        query = (
            "SELECT id, platform, fields, labels, time, is_file_time, records, files FROM documents "
            "WHERE run = ? ORDER BY id"
        )
        rows = list(self._tables.rows(query, [run], int, str, str, str, (float, _NONE), int, int, bytes))
        return {
            number: Bundle(
                heading=Heading(run, platform, fields_in(fields), _claims_in(labels)),
                dated=_dated(time, is_file_time),
                files=files,
                records=records,
                parts=list(self._parts(number)),
            )
            for number, platform, fields, labels, time, is_file_time, records, files in rows
        }

    def _parts(self, document: int) -> Iterator[Part]:
        query = "SELECT names, results, details FROM parts WHERE document = ? ORDER BY part"
        for digest, results, details in list(self._tables.rows(query, [document], bytes, bytes, bytes)):
            if digest not in self._names:
                found = self._tables.rows("SELECT names FROM names WHERE digest = ?", [digest], bytes)
                [self._names[digest]] = next(found, [b""])
            yield Part(self._names[digest], results, details)

    def replace(self, run: str, removed: Iterable[int], added: Iterable[Bundle]) -> None:
        """Changes the bundles of one run, which keeps its place in the order of first storing."""
        query = "SELECT coalesce((SELECT position FROM documents WHERE run = ?), max(id) + 1, 1) FROM documents"
        [position] = next(self._tables.rows(query, [run], int))
        removed = list(removed)
        for bundle in added:
            self._add(bundle, position)
        self.remove(removed)

    def remove(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            digests = self._execute("SELECT names FROM parts WHERE document = ?", [number]).fetchall()
            self._execute("DELETE FROM documents WHERE id = ?", [number])
            self._execute("DELETE FROM parts WHERE document = ?", [number])
            unused = "DELETE FROM names WHERE digest = ?1 AND NOT EXISTS (SELECT 1 FROM parts WHERE names = ?1)"
            self._tables.connection.executemany(unused, digests)

    def told(self, recipient: bytes) -> bytes | None:
        """What `--notify` has told the URL with this hash."""
        if not self._has_told:
            return None
        found = self._tables.rows("SELECT news FROM told WHERE recipient = ?", [recipient], bytes)
        return next((news for [news] in list(found)), None)

    def set_told(self, recipient: bytes, news: bytes) -> None:
        if not self._has_told:
            self._execute(_TOLD["told"])
            self._has_told = True
        self._execute("INSERT OR REPLACE INTO told VALUES (?, ?)", (recipient, news))

    def clear_up(self) -> None:
        """Removes the tests of documents that were deleted by hand, whose numbers may be used again."""
        query = "SELECT DISTINCT document FROM parts WHERE document NOT IN (SELECT id FROM documents)"
        self.remove([number for [number] in self._execute(query)])

    def shrink_to(self, most_bytes: int) -> None:
        """Removes the oldest bundles until the file is no larger."""
        pragma = self._tables.pragma
        while (pragma("page_count") - pragma("freelist_count")) * pragma("page_size") > most_bytes:
            [oldest] = self._execute("SELECT min(id) FROM documents").fetchone()
            if oldest is None:
                return
            self.remove([oldest])

    def _add(self, bundle: Bundle, position: int) -> None:
        (run, platform, fields, claims), dated, files, records, parts = bundle
        time, is_file_time = (dated.seconds, dated.is_file_time) if dated else (None, False)
        row = run, position, platform, json.dumps(dict(fields)), json.dumps(claims), time, is_file_time, records, files
        number = self._execute("INSERT INTO documents VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid
        self._tables.connection.executemany("INSERT OR IGNORE INTO roles VALUES (?, ?)", roles_in(bundle.heading))
        for index, (names, results, details) in enumerate(parts):
            digest = hashlib.sha256(names).digest()
            self._execute("INSERT OR IGNORE INTO names VALUES (?, ?)", (digest, names))
            self._execute("INSERT INTO parts VALUES (?, ?, ?, ?, ?)", (number, index, digest, results, details))


def roles_in(heading: Heading) -> list[tuple[str, str]]:
    """Each name in a heading with its role: `field`, `label`, or `run` for a commit that names the run."""
    roles = [(name, "field") for name, _ in heading.fields]
    roles += [(claim.name, "label") for claim in heading.claims if _is_name(claim.name)]
    return roles + ([(COMMIT, "run")] if (COMMIT, heading.run) in heading.fields else [])


def times_of_runs(rows: Iterable[tuple[str, int, int, float | None]]) -> dict[str, Dated | None]:
    """The time of each run, from rows of its name, its position, and whether a time is a file's, with that time."""
    times: dict[str, Dated | None] = {}
    for run, position, is_file_time, time in rows:
        if not run:
            raise damaged()
        times[run] = latest_time([times.get(run), _dated(time, is_file_time, position)])
    return times


def _dated(time: float | None, is_file_time: int, position: int | None = None) -> Dated | None:
    if time is not None and not 0 <= time < _YEAR_10000:
        raise damaged()
    return None if time is None else Dated(time, bool(is_file_time), position=position)


def fields_in(text: str) -> tuple[tuple[str, str], ...]:
    """The fields of a document, less `run`, from the JSON object that holds them."""
    try:
        fields = json.loads(text[:_LONGEST_FIELDS])
        for name, value in fields.items():
            if not (_is_name(name) and value.encode() is not None):
                raise ValueError
    except (ValueError, AttributeError, IndexError, RecursionError):
        raise damaged() from None
    return tuple((name, value) for name, value in fields.items() if name != "run")


def _claims_in(text: str) -> tuple[Claim, ...]:
    """The claims of a document, from the JSON list that holds them. Whoever made the file may not have masked them."""
    try:
        claims = [Claim(*row) for row in json.loads(text[:_LONGEST_FIELDS])]
        if not all((name in (REPO, EXPECTED) or _is_name(name)) and origin in ORIGINS for name, _, origin in claims):
            raise ValueError
        return tuple(Claim.of(*claim) for claim in claims)
    except (ValueError, AttributeError, TypeError, RecursionError):
        raise damaged() from None


def _is_name(name: str) -> bool:
    return name.isidentifier() and name[0].isalpha()


@contextmanager
def transaction(file: str, budget: Budget, writes: bool, cache_wait: float | None = None) -> Iterator[Tables]:
    """Opens a file, which is made if it is to be written. If anything fails, nothing is changed.

    The cache gives `cache_wait`, the seconds to wait for another program. It can be made again, so it is not synced.
    """
    try:
        if writes:
            os.close(os.open(file, os.O_RDWR | os.O_CREAT, 0o600))
        address = f"{Path(file).absolute().as_uri()}?mode={'rw' if writes else 'ro'}"
        wait = max(min(budget.left(), _WAIT_SECONDS if cache_wait is None else cache_wait), 0)
        with closing(sqlite3.connect(address, timeout=wait, isolation_level=None, uri=True)) as connection:
            _restrict(connection, budget)
            if writes and cache_wait is not None:
                connection.execute("PRAGMA synchronous = OFF")
            connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            yield Tables(connection, budget)
            connection.execute("COMMIT")
    except (sqlite3.Error, UnicodeDecodeError, OSError) as error:
        budget.check()
        raise _explained(error, writes) from None


def erase_free_pages(file: str) -> None:
    """Shrinks a file, and with that erases what was once deleted from it. If that fails, it is as sound as before."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(file, timeout=_WAIT_SECONDS)) as connection:
        connection.execute("VACUUM")


def version_of(tables: Tables) -> int | None:
    """The version of a file's format. None if the file is blank."""
    if not any(map(tables.pragma, ("schema_version", "application_id", "user_version"))):
        return None
    if tables.pragma("application_id") != APPLICATION_ID:
        raise not_a_history()
    version = tables.pragma("user_version")
    if version > VERSION:
        cause = f"the history is of version {version}, and this WebSed knows only up to {VERSION}"
        raise SourceError(cause, "upgrade WebSed")
    return version


@contextmanager
def naming(label: str) -> Iterator[None]:
    """Puts the name of a file in front of any error."""
    try:
        yield
    except WebSedError as error:
        error.cause = f"{label}: {error.cause}"
        raise


def not_a_history() -> SourceError:
    return SourceError("it is not a history that --keep made", "name another file")


def _restrict(connection: sqlite3.Connection, budget: Budget) -> None:
    connection.setlimit(sqlite3.SQLITE_LIMIT_SQL_LENGTH, _LONGEST_STATEMENT)
    connection.setlimit(
        sqlite3.SQLITE_LIMIT_LENGTH, int(min(max(budget.limits.held_bytes, _LONGEST_FIELDS), 2**31 - 1))
    )
    if budget.left() < math.inf:
        connection.set_progress_handler(lambda: budget.left() <= 0, 1000)
    connection.execute("PRAGMA trusted_schema = OFF")
    connection.execute("PRAGMA cell_size_check = ON")
    connection.execute("PRAGMA cache_spill = OFF")  # so that the file is as it was, and readable, until the commit
    connection.execute("PRAGMA secure_delete = ON")  # what version 1 stored may hold secrets


def _explained(error: Exception, writes: bool) -> SourceError:
    if isinstance(error, OSError):
        return SourceError(f"cannot write the history: {error.strerror}", "check its folder, and the room there")
    code = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
    if code == "SQLITE_NOTADB":
        return not_a_history()
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_CONSTRAINT")):
        return damaged()
    if code.startswith("SQLITE_BUSY"):
        return Locked("another program keeps the history locked", "try again when it has finished")
    if code == "SQLITE_READONLY_ROLLBACK":
        return SourceError("a job was stopped while it stored a run", "the next --keep mends it, and nothing is lost")
    if writes:
        return SourceError(f"cannot write the history: {printable(error)}", "check its folder, and the room there")
    return SourceError(f"cannot read the history: {printable(error)}")
