"""One place in the cache: a small head and a body, under a key. The oldest go when the cache is full."""

from __future__ import annotations

import json
import sqlite3
import time
import zlib
from typing import Any, NamedTuple

from websed.http.buffer import SharedBuffer
from websed.http.database import Database
from websed.settings import Settings, user_folder
from websed.text.unpack import PIECE_BYTES


class Stored(NamedTuple):
    head: Any  # what JSON can hold
    body: SharedBuffer
    checked: float  # the Unix time at which it was written or renewed; negative if it is outdated


class Slot:
    def __init__(self, key: str, settings: Settings) -> None:
        self._database = Database(settings.cache_folder or user_folder("XDG_CACHE_HOME", "~/.cache"))
        self._key = key
        self._cache_bytes = settings.cache_bytes

    @property
    def was_locked(self) -> bool:
        return self._database.was_locked

    def can_hold(self, size: int) -> bool:
        """One body may take a quarter of the cache, so that it cannot push out all the others."""
        return size <= self._cache_bytes // 4

    def is_filled(self) -> bool:
        return self._database.exists() and self._database.run(self._head_row) is not None

    def read(self) -> Stored | None:
        if not self._database.exists():
            return None
        return self._database.run(self._select)

    def write(self, head: Any, body: SharedBuffer) -> None:
        self._database.run(lambda connection: self._insert(connection, json.dumps(head), body))

    def renew(self) -> None:
        self._database.run(self._reset_age)

    def mark_outdated(self) -> None:
        self._database.run(self._negate_time)

    def remove(self) -> None:
        if self._database.exists():
            self._database.run(self._delete)

    def _head_row(self, connection: sqlite3.Connection) -> Any:
        return connection.execute("SELECT id, checked, crc, head FROM heads WHERE key = ?", [self._key]).fetchone()

    def _select(self, connection: sqlite3.Connection) -> Stored | None:
        # In one transaction, so that no other process replaces the body after the head is read.
        connection.execute("BEGIN")
        row = self._head_row(connection)
        if not row:
            return None
        row_id, checked, stored_crc, head_text = row

        # The body is copied out, so that a slow reader does not keep the database locked.
        body = SharedBuffer()
        crc = zlib.crc32(head_text.encode())
        with connection.blobopen("bodies", "body", row_id, readonly=True) as blob:
            while piece := blob.read(PIECE_BYTES):
                body.append(piece)
                crc = zlib.crc32(piece, crc)
        # SQLite checks its own structure, but not the bytes of a value.
        if crc != stored_crc:
            raise sqlite3.DatabaseError("a stored copy is damaged")
        return Stored(json.loads(head_text), body, float(checked))

    def _insert(self, connection: sqlite3.Connection, head_text: str, body: SharedBuffer) -> None:
        size = body.size + len(head_text)
        connection.execute("BEGIN IMMEDIATE")
        self._delete(connection)
        self._make_room(connection, size)

        # The blob is filled a piece at a time, so that the body is never whole in memory.
        inserted = connection.execute("INSERT INTO bodies (body) VALUES (zeroblob(?))", [body.size])
        row_id = inserted.lastrowid
        assert row_id is not None
        crc = zlib.crc32(head_text.encode())
        with connection.blobopen("bodies", "body", row_id) as blob:
            for piece in body.pieces():
                blob.write(piece)
                crc = zlib.crc32(piece, crc)

        row = (row_id, self._key, time.time(), size, crc, head_text)
        connection.execute("INSERT INTO heads VALUES (?, ?, ?, ?, ?, ?)", row)

    def _make_room(self, connection: sqlite3.Connection, size: int) -> None:
        """Deletes the oldest copies until `size` more bytes fit."""
        [page_count] = connection.execute("PRAGMA page_count").fetchone()
        [page_size] = connection.execute("PRAGMA page_size").fetchone()
        excess = page_count * page_size + size - self._cache_bytes
        while excess > 0:
            oldest = connection.execute("SELECT id, size FROM heads ORDER BY checked").fetchone()
            if not oldest:
                break
            row_id, freed = oldest
            connection.execute("DELETE FROM heads WHERE id = ?", [row_id])
            excess -= freed

    def _reset_age(self, connection: sqlite3.Connection) -> None:
        connection.execute("UPDATE heads SET checked = ? WHERE key = ?", [time.time(), self._key])

    def _negate_time(self, connection: sqlite3.Connection) -> None:
        # The schema has no column for it, and to every version a negative time is too old to reuse.
        connection.execute("UPDATE heads SET checked = -abs(checked) WHERE key = ?", [self._key])

    def _delete(self, connection: sqlite3.Connection) -> None:
        # A trigger deletes the body.
        connection.execute("DELETE FROM heads WHERE key = ?", [self._key])
