"""Whole responses, kept in the user's cache folder. If the cache fails, WebSed works without it."""

from __future__ import annotations

import hashlib
import json
import sqlite3
import time
import zlib
from collections.abc import Callable
from typing import NamedTuple

from websed.http.buffer import SharedBuffer
from websed.http.credentials import secret_headers
from websed.http.database import Database
from websed.http.freshness import may_store
from websed.http.headers import without_secrets
from websed.http.link_header import replace_targets
from websed.http.request import Head, Request
from websed.http.signing import restore_tokens, withhold_tokens, without_signature
from websed.settings import Settings, user_folder
from websed.text.unpack import PIECE_BYTES

_DECIDING_HEADERS = ("link", "etag", "last-modified", "cache-control", "expires", "age", "pragma", "vary")


class Copy(NamedTuple):
    head: Head
    body: SharedBuffer
    checked: float  # the Unix time at which the server last sent or confirmed it
    is_outdated: bool  # the server has begun to send another since

    @property
    def age(self) -> float:
        return time.time() - self.checked


def cache_key(request: Request, settings: Settings) -> str:
    """The text that is hashed is a stored format: any change to it orphans every stored copy."""
    headers = secret_headers(request, request.url, settings, is_own_origin=True)
    secrets = sorted(headers.items())
    # The policy is part of the key, or an author could read what the operator's own command had fetched.
    policy = (settings.trusted, settings.allow, settings.only, settings.credentials, settings.ca_file)
    text = ascii((request.url, request.follows_redirects, secrets, policy))
    if request.version is not None:
        text += ascii(request.version)
    return hashlib.sha256(text.encode()).hexdigest()


class Entry:
    """The place of one request in the cache."""

    def __init__(self, request: Request, settings: Settings) -> None:
        folder = settings.cache_folder or user_folder("XDG_CACHE_HOME", "~/.cache")
        self._database = Database(folder)
        self._key = cache_key(request, settings)
        self._url = request.url
        self._is_post = request.body is not None
        self._cache_bytes = settings.cache_bytes

    @property
    def was_locked(self) -> bool:
        return self._database.was_locked

    def can_hold(self, size: int) -> bool:
        """One body may take a quarter of the cache, so that it cannot push out all the others."""
        return not self._is_post and size <= self._cache_bytes // 4

    def read(self) -> Copy | None:
        if self._is_post or not self._database.exists():
            return None
        return self._database.run(self._select)

    def write(self, head: Head, body: SharedBuffer) -> None:
        """Replaces the copy. If the response may not be kept, there is then none."""
        if head.status != 200 or not may_store(head.headers) or not self.can_hold(body.size):
            self.remove()
            return
        stored = self._with_urls(head, withhold_tokens)
        redirected_to = None
        if head.url != self._url:
            redirected_to = stored.url
        head_text = json.dumps([redirected_to, stored.headers])
        self._database.run(lambda connection: self._insert(connection, head_text, body))

    def _with_urls(self, head: Head, change: Callable[[str, str], str]) -> Head:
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
            self._database.run(self._reset_age)

    def mark_outdated(self) -> None:
        self._database.run(self._negate_time)

    def remove(self) -> None:
        if self._database.exists():
            self._database.run(self._delete)

    def _select(self, connection: sqlite3.Connection) -> Copy | None:
        # In one transaction, so that no other process replaces the body after the head is read.
        connection.execute("BEGIN")
        found = connection.execute("SELECT id, checked, crc, head FROM heads WHERE key = ?", [self._key])
        row = found.fetchone()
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

        redirected_to, headers = json.loads(head_text)
        url, headers, _ = self._with_urls(Head(redirected_to or self._url, headers), restore_tokens)
        # Earlier versions stored signed URLs whole.
        head = Head(without_signature(url, self._url), without_secrets(headers))
        return Copy(head, body, abs(checked), is_outdated=checked < 0)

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
