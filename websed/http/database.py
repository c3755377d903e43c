"""The cache's SQLite file: made on first use, and made again if it is damaged."""

from __future__ import annotations

import os
import sqlite3
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TypeVar

Result = TypeVar("Result")

# A stored format, which other versions of WebSed read. A new schema needs a new file name.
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

# Errors of the disk or of another process, which say nothing against the file.
_NOT_DAMAGE = (
    "SQLITE_BUSY",
    "SQLITE_LOCKED",
    "SQLITE_FULL",
    "SQLITE_READONLY",
    "SQLITE_CANTOPEN",
    "SQLITE_IOERR",
)
_ATTEMPTS = 2  # the second is on a new file

# SQLite polls for its own lock, and sleeps in between. A thread that waits for this one wakes at once.
_lock = threading.Lock()

_WAIT_SECONDS = 1.0  # for another process
# After a wait in vain there is none for this long, or every block of a page would wait in its turn.
_IMPATIENT_SECONDS = 30
_impatient_until: dict[str, float] = {}  # by path


class Database:
    def __init__(self, folder: str) -> None:
        self._path = os.path.join(folder, FILE_NAME)
        self.was_locked = False

    def exists(self) -> bool:
        return os.path.exists(self._path)

    def run(self, action: Callable[[sqlite3.Connection], Result]) -> Result | None:
        """Runs the action and commits. Gives None if the file cannot be used, since WebSed works without it."""
        for _ in range(_ATTEMPTS):
            try:
                with _lock:
                    return self._run_once(action)
            except OSError:
                return None
            # The last two come from a damaged row, whose values are not what was stored.
            except (sqlite3.DatabaseError, ValueError, AttributeError) as error:
                name = getattr(error, "sqlite_errorname", "")
                if name.startswith(_NOT_DAMAGE):
                    return None
                self._delete()
        return None

    def _run_once(self, action: Callable[[sqlite3.Connection], Result]) -> Result:
        try:
            with closing(self._connect()) as connection, connection:
                return action(connection)
        except sqlite3.OperationalError as error:
            if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                self.was_locked = True
                _impatient_until[self._path] = time.monotonic() + _IMPATIENT_SECONDS
            raise

    def _wait_seconds(self) -> float:
        if time.monotonic() < _impatient_until.get(self._path, 0):
            return 0
        return _WAIT_SECONDS

    def _connect(self) -> sqlite3.Connection:
        if not self.exists():
            self._create()
        connection = sqlite3.connect(self._path, timeout=self._wait_seconds(), isolation_level=None)
        try:
            # A crash can at worst damage the file, and then it is made again.
            connection.execute("PRAGMA synchronous = OFF")
            # A head that an earlier version stored may hold a signed URL, which must go when its row does.
            connection.execute("PRAGMA secure_delete = FAST")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _create(self) -> None:
        """The file is built under another name and linked into place, so that nobody finds it half made."""
        folder = os.path.dirname(self._path)
        os.makedirs(folder, 0o700, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=folder)  # which only its owner can read
        os.close(descriptor)
        try:
            with closing(sqlite3.connect(draft)) as connection:
                connection.executescript("PRAGMA synchronous = OFF;" + _SCHEMA)
                with suppress(FileExistsError):  # another process was faster
                    os.link(draft, self._path)
        finally:
            os.remove(draft)

    def _delete(self) -> None:
        for path in (self._path, self._path + "-journal"):
            with suppress(OSError):
                os.remove(path)
