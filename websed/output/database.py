"""Writes records into a table of an SQLite database, in one transaction."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from typing import NamedTuple

from websed.errors import Miss, SourceError, WrongBlock, quoted
from websed.language.linker import no_field
from websed.records.batch import Batch
from websed.records.values import Column, Value, joined, plain, shown


class Table(NamedTuple):
    path: str
    name: str
    keys: Sequence[str] = ()


def _quote(name: str) -> str:
    return '"' + name.replace('"', '""').replace("\0", "") + '"'


def _stored(value: Value) -> Value:
    value = plain(value)
    if isinstance(value, list):
        import json

        return json.dumps(value, ensure_ascii=False)
    return shown(value) if isinstance(value, dict) or (isinstance(value, int) and abs(value) >= 1 << 63) else value


def _column(column: Column) -> Column:
    return column if joined(column) is not None else list(map(_stored, column))


def store(table: Table, names: Sequence[str], batches: Iterable[Batch], finish: Callable[[], None]) -> None:
    """`finish` raises if the block fails after all. With keys, a record updates the row that has them."""
    for key in table.keys:
        if names and key not in names:
            raise no_field(key, names, None)
    if len({name.lower() for name in names}) < len(names):
        raise WrongBlock("two fields differ only in case, which SQLite does not tell apart", "rename or @hide one")
    is_new = not os.path.exists(table.path)
    try:
        with closing(sqlite3.connect(table.path, timeout=60, isolation_level=None)) as database, database:
            database.execute("BEGIN IMMEDIATE")
            insert = _prepare(database, table, names) if names else None
            for batch in batches:
                for key in table.keys:
                    if None in batch.column(key):
                        raise Miss(f"a record has no {quoted(key)}, which is a key", "give it a default, or add @where")
                if insert:
                    database.executemany(insert, zip(*[_column(batch.column(name)) for name in names]))
            finish()
    except sqlite3.IntegrityError as error:
        mend = "give the --key that the table was made with, or remove the rows that repeat"
        raise WrongBlock(f"the rows of {quoted(table.name)} do not fit its key: {error}", mend) from None
    except (sqlite3.Error, UnicodeEncodeError) as error:
        raise SourceError(f"cannot write {table.path}: {error}") from None
    finally:
        with suppress(OSError):
            if is_new and not os.path.getsize(table.path):
                os.remove(table.path)


def _prepare(database: sqlite3.Connection, table: Table, names: Sequence[str]) -> str:
    """Makes the table and any columns that it lacks, and returns the statement that adds a record."""
    name, columns = _quote(table.name), ", ".join(map(_quote, names))
    database.execute(f"CREATE TABLE IF NOT EXISTS {name} ({columns})")
    present = {row[0].lower() for row in database.execute("SELECT name FROM pragma_table_info(?)", [table.name])}
    for column in names:
        if column.lower() not in present:
            database.execute(f"ALTER TABLE {name} ADD COLUMN {_quote(column)}")
    insert = f"INSERT INTO {name} ({columns}) VALUES ({', '.join('?' * len(names))})"
    if not table.keys:
        return insert
    keys = ", ".join(map(_quote, sorted(set(table.keys))))
    database.execute(f"CREATE UNIQUE INDEX IF NOT EXISTS {_quote(f'{table.name} by {keys}')} ON {name} ({keys})")
    updates = ", ".join(f"{column} = excluded.{column}" for column in map(_quote, names))
    return f"{insert} ON CONFLICT ({keys}) DO UPDATE SET {updates}"
