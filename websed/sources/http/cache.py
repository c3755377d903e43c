"""Keeps whole responses in a SQLite file in the user's cache folder. If the cache fails, WebSed works without it.

An `CacheEntry` knows HTTP: what may be stored, and which secrets must stay out. Its `Slot` knows the tables, and
`_CacheFile` the file.
"""

from __future__ import annotations

import hashlib
import json
import os
import sqlite3
import tempfile
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any, NamedTuple, TypeVar

from websed.masking import MASK, Parameter, replace_secrets, secrets_in
from websed.matching.decoding import PIECE_BYTES
from websed.settings import Settings, user_folder
from websed.sources.http.headers import may_store, public_headers, replace_targets, without_signature
from websed.sources.http.policy import secret_headers
from websed.sources.http.request import Head, Request
from websed.sources.http.response import SharedBuffer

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

# The headers that change what is done with a copy.
_DECIDING_HEADERS = ("link", "etag", "last-modified", "cache-control", "expires", "age", "pragma", "vary")
_PROVISIONAL = ":provisional"  # stored among the headers, and no header can have this name


class CacheEntry:
    """The place of one request in the cache."""

    def __init__(self, request: Request, settings: Settings) -> None:
        self._slot = Slot(cache_key(request, settings), settings)
        self._url = request.url
        self._is_post = request.body is not None

    @property
    def was_locked(self) -> bool:
        return self._slot.was_locked

    def can_hold(self, size: int) -> bool:
        return not self._is_post and self._slot.can_hold(size)

    def read(self) -> Copy | None:
        """The stored copy, if there is one. A POST never has one."""
        stored = None if self._is_post else self._slot.read()
        if stored is None:
            return None
        redirected_to, headers = stored.head
        url, headers, _ = self._with_urls(Head(redirected_to or self._url, headers), _restore_tokens)
        # Earlier versions stored signed URLs whole.
        head = Head(without_signature(url, self._url), public_headers(headers))
        return Copy(head, stored.body, abs(stored.checked), is_outdated=stored.checked < 0)

    def write(self, head: Head, body: SharedBuffer) -> None:
        """Replaces the copy. If the response may not be kept, there is then none."""
        if head.status != 200 or not may_store(head.headers) or not self.can_hold(body.size):
            self.remove()
            return
        stored = self._with_urls(head, _withhold_tokens)
        redirected_to = None
        if head.url != self._url:
            redirected_to = stored.url
        self._slot.write([redirected_to, stored.headers], body)

    def _with_urls(self, head: Head, change: Callable[[str, str], str]) -> Head:
        """The head, with `change` applied to its own URL and to those in its Link header."""
        headers = dict(head.headers)
        if "link" in headers:
            headers["link"] = replace_targets(headers["link"], lambda target: change(target, self._url))
        return Head(change(head.url, self._url), headers)

    def confirm(self, copy: Copy, head: Head) -> None:
        """Notes that the server has just called the copy up to date, and that its head is now this one."""
        old, new = copy.head.headers, head.headers
        # A new head means writing the body again, so only one that changes what is done with the copy is kept.
        if any(old.get(name) != new.get(name) for name in _DECIDING_HEADERS):
            self.write(head, copy.body)
        else:
            self._slot.renew()

    def mark_provisional(self) -> None:
        """Notes that the copy may change, though it has a version. The mark stays until another body is stored."""
        copy = self.read()
        if copy and not copy.is_provisional and not copy.is_outdated:
            self.write(copy.head._replace(headers=copy.head.headers | {_PROVISIONAL: ""}), copy.body)

    def mark_outdated(self) -> None:
        """Notes that the server has begun to send another body."""
        self._slot.mark_outdated()

    def remove(self) -> None:
        self._slot.remove()


class Copy(NamedTuple):
    """A stored response."""

    head: Head
    body: SharedBuffer
    checked: float  # the Unix time at which the server last sent or confirmed it
    is_outdated: bool  # the server has begun to send another since

    @property
    def is_provisional(self) -> bool:
        """Whether it may change, though it was stored for a version."""
        return _PROVISIONAL in self.head.headers

    @property
    def age(self) -> float:
        return time.time() - self.checked


def cache_key(request: Request, settings: Settings) -> str:
    """The key of a request's copy. The text that is hashed is a stored format: a change to it orphans every copy."""
    headers = secret_headers(request, request.url, settings, is_own_origin=True)
    secrets = sorted(headers.items())
    # The policy is part of the key, or an author could read what the operator's own command had fetched.
    policy = (settings.trusted, settings.allow, settings.only, settings.credentials, settings.ca_file)
    text = ascii((request.url, request.follows_redirects, secrets, policy))
    if request.version is not None:
        text += ascii(request.version)
    return hashlib.sha256(text.encode()).hexdigest()


def _withhold_tokens(url: str, asked_url: str) -> str:
    """Replaces the tokens of the asked URL by marks, where a server repeats them in a redirect or a link.

    Whoever reads the copy has the tokens, so they need not be stored.
    """
    marks = {secret.decoded().value: mark for mark, secret in _tokens_by_mark(asked_url).items()}
    return replace_secrets(url, lambda secret: marks.get(secret.decoded().value, secret.value))


def _restore_tokens(url: str, asked_url: str) -> str:
    """Undoes `_withhold_tokens`."""
    tokens = _tokens_by_mark(asked_url)
    return replace_secrets(url, lambda secret: tokens.get(secret.value, secret).value)


def _tokens_by_mark(asked_url: str) -> dict[str, Parameter]:
    return {f"{MASK}{number}": secret for number, secret in enumerate(secrets_in(asked_url))}


class SlotContent(NamedTuple):
    """What a slot holds."""

    head: Any  # what JSON can hold
    body: SharedBuffer
    checked: float  # the Unix time at which it was written or renewed; negative if it is outdated


class Slot:
    """One place in the cache: a small head and a body, under a key. The oldest go when the cache is full."""

    def __init__(self, key: str, settings: Settings) -> None:
        self._file = _CacheFile(settings.cache_folder or user_folder("XDG_CACHE_HOME", "~/.cache"))
        self._key = key
        self._cache_bytes = settings.cache_bytes

    @property
    def was_locked(self) -> bool:
        return self._file.was_locked

    def can_hold(self, size: int) -> bool:
        """Whether a body is small enough.

        One may take a quarter of the cache, so that it cannot push out all others.
        """
        return size <= self._cache_bytes // 4

    def read(self) -> SlotContent | None:
        if not self._file.exists():
            return None
        return self._file.run(self._select)

    def write(self, head: Any, body: SharedBuffer) -> None:
        self._file.run(lambda connection: self._insert(connection, json.dumps(head), body))

    def renew(self) -> None:
        """Sets its age to zero."""
        self._file.run(self._reset_age)

    def mark_outdated(self) -> None:
        self._file.run(self._negate_time)

    def remove(self) -> None:
        if self._file.exists():
            self._file.run(self._delete)

    def _head_row(self, connection: sqlite3.Connection) -> Any:
        return connection.execute("SELECT id, checked, crc, head FROM heads WHERE key = ?", [self._key]).fetchone()

    def _select(self, connection: sqlite3.Connection) -> SlotContent | None:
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
        return SlotContent(json.loads(head_text), body, float(checked))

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


class _CacheFile:
    """The cache's SQLite file: made on first use, and made again if it is damaged."""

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
        """Builds the file under another name and links it into place, so that nobody finds it half made."""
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
