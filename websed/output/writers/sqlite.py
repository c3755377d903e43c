"""`-o FILE.db`: adds the records to a table, in one transaction."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing

from websed.errors import Miss, SourceError, WrongBlock, quoted
from websed.output.filling import Filler, RunningBlock
from websed.output.writers.base import Writer
from websed.records.batch import Batch, no_field, spooled
from websed.records.values import Column, Value, joined, plain, shown

_LOCK_SECONDS = 60
_LARGEST_INTEGER = (1 << 63) - 1


class SqliteWriter(Writer):
    """Adds a row for each record. With keys, a record updates the row that has them."""

    keeps_own_file = True

    def write(self, block: RunningBlock, filler: Filler) -> Iterator[str]:
        names, batches = self.fields_and_records(block, filler)
        self._check_names(names)
        path = self.destination.path
        if not os.path.exists(path):
            # A failure must leave no file, and one cannot be removed again: another writer may have opened it by then.
            batches = iter(spooled(self._with_keys(batches)))
            block.finish()
        try:
            with closing(sqlite3.connect(path, timeout=_LOCK_SECONDS, isolation_level=None)) as database, database:
                database.execute("BEGIN IMMEDIATE")
                self._add(database, names, batches)
                block.finish()
        except sqlite3.IntegrityError as error:
            cause = f"the rows of {quoted(self.destination.table)} do not fit its key: {error}"
            mend = "give the --key that the table was made with, or remove the rows that repeat"
            raise WrongBlock(cause, mend) from None
        except (sqlite3.Error, UnicodeEncodeError) as error:
            raise SourceError(f"cannot write {path}: {error}") from None
        return iter(())

    def _check_names(self, names: Sequence[str]) -> None:
        for key in self.destination.keys:
            if names and key not in names:
                raise no_field(key, names, None)
        if len({_folded(name) for name in names}) < len(names):
            raise WrongBlock("two fields differ only in case, which SQLite does not tell apart", "rename or @hide one")

    def _with_keys(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Passes the batches on, and raises Miss at a record that lacks a key."""
        for batch in batches:
            for key in self.destination.keys:
                if None in batch.column(key):
                    raise Miss(f"a record has no {quoted(key)}, which is a key", "give it a default, or add @where")
            yield batch

    def _add(self, database: sqlite3.Connection, names: Sequence[str], batches: Iterable[Batch]) -> None:
        insert = self._prepare(database, names) if names else None
        for batch in self._with_keys(batches):
            if insert:
                database.executemany(insert, zip(*[_stored_column(batch.column(name)) for name in names]))

    def _prepare(self, database: sqlite3.Connection, names: Sequence[str]) -> str:
        """Makes the table and any columns that it lacks, and returns the statement that adds a record."""
        table = _quote(self.destination.table)
        columns = ", ".join(map(_quote, names))
        database.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")
        rows = database.execute("SELECT name FROM pragma_table_info(?)", [self.destination.table])
        present = {_folded(name) for (name,) in rows}
        for name in names:
            if _folded(name) not in present:
                database.execute(f"ALTER TABLE {table} ADD COLUMN {_quote(name)}")

        insert = f"INSERT INTO {table} ({columns}) VALUES ({', '.join('?' * len(names))})"
        if not self.destination.keys:
            return insert
        updates = ", ".join(f"{column} = excluded.{column}" for column in map(_quote, names))
        return f"{insert} ON CONFLICT ({self._unique_key(database)}) DO UPDATE SET {updates}"

    def _unique_key(self, database: sqlite3.Connection) -> str:
        """Makes the index that finds a record's row, and returns what it is on."""
        table = self.destination.table
        columns = [_quote(key) for key in sorted(set(self.destination.keys))]
        by_type = ", ".join(columns)
        by_value = ", ".join(map(_as_number_if_one, columns))

        def create(name: str, key: str) -> str:
            database.execute(f"CREATE UNIQUE INDEX IF NOT EXISTS {_quote(name)} ON {_quote(table)} ({key})")
            return key

        try:
            return create(f"{table} by value of {by_type}", by_value)
        except sqlite3.IntegrityError:
            # The table already has a row for 1 and another for "1". Both are the user's, so they stay apart.
            return create(f"{table} by {by_type}", by_type)


def _quote(name: str) -> str:
    return '"' + name.replace('"', '""').replace("\0", "") + '"'


def _folded(name: str) -> bytes:
    """The name as SQLite compares it, which ignores the case of ASCII letters alone."""
    return name.encode(errors="replace").lower()


def _as_number_if_one(column: str) -> str:
    """SQL for a key in which 1 and "1" are equal, since a pattern gives text where JSON gives a number."""
    number = f"CAST({column} AS NUMERIC)"
    return f"(CASE WHEN CAST({number} AS TEXT) = {column} THEN {number} ELSE {column} END)"


def _stored_column(column: Column) -> Column:
    is_all_text = joined(column) is not None
    if is_all_text:
        return column
    return list(map(_stored, column))


def _stored(value: Value) -> Value:
    """The value for a cell. What SQLite has no type for is stored as text."""
    value = plain(value)
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, dict) or (isinstance(value, int) and abs(value) > _LARGEST_INTEGER):
        return shown(value)
    return value
