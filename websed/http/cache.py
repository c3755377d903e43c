"""Whole responses, kept in SQLite in the user's cache folder. If the cache fails, WebSed works without it."""

from __future__ import annotations

import hashlib
import json
import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import closing, suppress
from typing import NamedTuple, TypeVar

from websed.http.buffer import SharedBuffer
from websed.http.request import Head, Request, secret_headers
from websed.settings import Settings, user_folder
from websed.text.unpack import PIECE_BYTES

Outcome = TypeVar("Outcome")

FILE_NAME = "http-1.sqlite"
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS heads (id INTEGER PRIMARY KEY, key TEXT UNIQUE, checked REAL, size INT, crc INT, head TEXT);
CREATE INDEX IF NOT EXISTS by_age ON heads (checked, size);
CREATE TABLE IF NOT EXISTS bodies (id INTEGER PRIMARY KEY, body BLOB);
CREATE TRIGGER IF NOT EXISTS forget AFTER DELETE ON heads BEGIN DELETE FROM bodies WHERE id = old.id; END;
COMMIT;
"""
_NOT_DAMAGE = tuple(f"SQLITE_{name}" for name in ("BUSY", "LOCKED", "FULL", "READONLY", "CANTOPEN", "IOERR"))

# Threads take turns here, since SQLite would make the one that waits sleep.
_turn = threading.Lock()


class Copy(NamedTuple):
    head: Head
    body: SharedBuffer
    age: float  # seconds since the server last vouched for it


class Entry:
    """The place of one request in the cache."""

    def __init__(self, request: Request, settings: Settings) -> None:
        self._url = request.url
        self._most_bytes = settings.cache_bytes
        self.largest_body = settings.cache_bytes // 4 if request.body is None else -1
        self._path = os.path.join(settings.cache_folder or user_folder("XDG_CACHE_HOME", "~/.cache"), FILE_NAME)
        # The policy is part of the key, or an author could read what the operator's own command had fetched.
        policy = settings.trusted, settings.allow, settings.only, settings.credentials, settings.ca_file
        secrets = sorted(secret_headers(request, request.url, True, settings).items())
        self._key = hashlib.sha256(
            ascii((request.url, request.follows_redirects, secrets, policy)).encode()
        ).hexdigest()

    def read(self) -> Copy | None:
        def read(database: sqlite3.Connection) -> Copy | None:
            database.execute("BEGIN")
            row = database.execute("SELECT id, checked, crc, head FROM heads WHERE key = ?", [self._key]).fetchone()
            if not row:
                return None
            number, checked, expected, head = row
            body, crc = SharedBuffer(), zlib.crc32(head.encode())
            with database.blobopen("bodies", "body", number, readonly=True) as blob:
                while piece := blob.read(PIECE_BYTES):
                    body.append(piece)
                    crc = zlib.crc32(piece, crc)
            if crc != expected:
                raise sqlite3.DatabaseError("a stored copy is damaged")
            url, headers = json.loads(head)
            return Copy(Head(url or self._url, headers), body, time.time() - checked)

        return self._use(read) if os.path.exists(self._path) else None

    def write(self, head: Head, body: SharedBuffer) -> None:
        if body.size > self.largest_body or "no-store" in head.headers.get("cache-control", "").lower():
            return
        # The URL that was asked for is left out: its query may hold a token.
        text = json.dumps([None if head.url == self._url else head.url, head.headers])

        def write(database: sqlite3.Connection) -> None:
            database.execute("BEGIN IMMEDIATE")
            database.execute("DELETE FROM heads WHERE key = ?", [self._key])
            self._make_room(database, body.size + len(text))
            number = database.execute("INSERT INTO bodies (body) VALUES (zeroblob(?))", [body.size]).lastrowid or 0
            crc = zlib.crc32(text.encode())
            with database.blobopen("bodies", "body", number) as blob:
                for piece in body.pieces():
                    blob.write(piece)
                    crc = zlib.crc32(piece, crc)
            row = number, self._key, time.time(), body.size + len(text), crc, text
            database.execute("INSERT INTO heads VALUES (?, ?, ?, ?, ?, ?)", row)

        self._use(write)

    def _make_room(self, database: sqlite3.Connection, size: int) -> None:
        pages, page_size = (database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "page_size"))
        excess = pages * page_size + size - self._most_bytes
        while excess > 0 and (oldest := database.execute("SELECT id, size FROM heads ORDER BY checked").fetchone()):
            database.execute("DELETE FROM heads WHERE id = ?", oldest[:1])
            excess -= oldest[1]

    def confirm(self) -> None:
        self._use(lambda db: db.execute("UPDATE heads SET checked = ? WHERE key = ?", [time.time(), self._key]))

    def remove(self) -> None:
        if os.path.exists(self._path):
            self._use(lambda database: database.execute("DELETE FROM heads WHERE key = ?", [self._key]))

    def _use(self, action: Callable[[sqlite3.Connection], Outcome]) -> Outcome | None:
        for _ in range(2):
            try:
                with _turn, closing(self._connect()) as database, database:
                    return action(database)
            except OSError:
                break
            except (sqlite3.DatabaseError, ValueError, AttributeError) as error:
                if getattr(error, "sqlite_errorname", "").startswith(_NOT_DAMAGE):
                    break
                for suffix in ("", "-journal"):
                    with suppress(OSError):
                        os.remove(self._path + suffix)
        return None

    def _connect(self) -> sqlite3.Connection:
        if not os.path.exists(self._path):
            import tempfile

            # Built aside and linked into place, so that nobody finds it half made. mkstemp keeps it private.
            os.makedirs(os.path.dirname(self._path), 0o700, exist_ok=True)
            descriptor, draft = tempfile.mkstemp(dir=os.path.dirname(self._path))
            os.close(descriptor)
            try:
                with closing(sqlite3.connect(draft)) as database, suppress(FileExistsError):
                    database.executescript("PRAGMA synchronous = OFF;" + _SCHEMA)
                    os.link(draft, self._path)
            finally:
                os.remove(draft)
        database = sqlite3.connect(self._path, timeout=5, isolation_level=None)
        try:
            database.execute("PRAGMA synchronous = OFF")  # a crash can at worst damage it, and then it is rebuilt
        except sqlite3.Error:
            database.close()
            raise
        return database
