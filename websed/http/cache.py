"""Whole responses, kept in the user's cache folder. If the cache fails, WebSed works without it."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable
from typing import NamedTuple

from websed.http.buffer import SharedBuffer
from websed.http.credentials import secret_headers
from websed.http.freshness import may_store
from websed.http.headers import without_secrets
from websed.http.link_header import replace_targets
from websed.http.request import Head, Request
from websed.http.signing import restore_tokens, withhold_tokens, without_signature
from websed.http.slot import Slot
from websed.settings import Settings

_DECIDING_HEADERS = ("link", "etag", "last-modified", "cache-control", "expires", "age", "pragma", "vary")
_PROVISIONAL = ":provisional"  # stored among the headers, and no header can have this name


class Copy(NamedTuple):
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
        self._slot = Slot(cache_key(request, settings), settings)
        self._url = request.url
        self._is_post = request.body is not None

    @property
    def was_locked(self) -> bool:
        return self._slot.was_locked

    def can_hold(self, size: int) -> bool:
        return not self._is_post and self._slot.can_hold(size)

    def read(self) -> Copy | None:
        stored = None if self._is_post else self._slot.read()
        if stored is None:
            return None
        redirected_to, headers = stored.head
        url, headers, _ = self._with_urls(Head(redirected_to or self._url, headers), restore_tokens)
        # Earlier versions stored signed URLs whole.
        head = Head(without_signature(url, self._url), without_secrets(headers))
        return Copy(head, stored.body, abs(stored.checked), is_outdated=stored.checked < 0)

    def write(self, head: Head, body: SharedBuffer) -> None:
        """Replaces the copy. If the response may not be kept, there is then none."""
        if head.status != 200 or not may_store(head.headers) or not self.can_hold(body.size):
            self.remove()
            return
        stored = self._with_urls(head, withhold_tokens)
        redirected_to = None
        if head.url != self._url:
            redirected_to = stored.url
        self._slot.write([redirected_to, stored.headers], body)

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
            self._slot.renew()

    def mark_provisional(self) -> None:
        """The mark stays until the server sends another body."""
        copy = self.read()
        if copy and not copy.is_provisional and not copy.is_outdated:
            self.write(copy.head._replace(headers=copy.head.headers | {_PROVISIONAL: ""}), copy.body)

    def mark_outdated(self) -> None:
        self._slot.mark_outdated()

    def remove(self) -> None:
        self._slot.remove()
