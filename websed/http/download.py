"""One fetch, in a thread of its own, that any number of blocks read at their own pace."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from math import inf
from typing import TYPE_CHECKING

from websed.errors import SourceError, WebSedError
from websed.http.buffer import SharedBuffer
from websed.http.cache import Copy, Entry
from websed.http.request import BadStatus, Head, Request, Unavailable
from websed.limits import Budget
from websed.settings import Settings

if TYPE_CHECKING:
    from websed.http.exchange import Exchange

READ_AHEAD = 2_000_000
# When its readers are done, a small body gets this long to end, so that it is cached and its connection kept.
GRACE_SECONDS = 0.1
# A download that only waits for a later block goes on after this long, or it could hold its host's slot for ever.
IDLE_SECONDS = 1.0


def age_text(seconds: float) -> str:
    units = (("day", 86400), ("hour", 3600), ("minute", 60))
    unit, length = next((each for each in units if seconds >= each[1]), ("second", 1))
    count = int(max(seconds, 0) // length)
    return f"{count} {unit}{'' if count == 1 else 's'}"


class Download:
    def __init__(self, request: Request, settings: Settings) -> None:
        self.state = ""
        self.notice = ""
        self.readers = 0
        self.is_shared = True
        self.entry = Entry(request, settings)
        self._request, self._settings = request, settings
        self._changed = threading.Condition()
        self._head: Head | None = None
        self._buffer = SharedBuffer()
        self._error: WebSedError | None = None
        self._stored: Copy | None = None
        self._has_looked = self._has_started = self._has_ended = self._is_abandoned = False
        self._asked_for = 0
        self._budgets: list[Budget] = []
        self._exchange: Exchange | None = None

    @property
    def size(self) -> int:
        return self._buffer.size

    @property
    def is_whole(self) -> bool:
        return self._has_ended and not self._error and not self._buffer.start

    def head(self, budget: Budget) -> Head:
        with self._changed:
            self._budgets.append(budget)
            is_first, self._has_started = not self._has_started, True
        try:
            if is_first and not self.is_at_hand():
                self._start()
        except BaseException:
            self._end(SourceError("the download could not start"))  # or other readers would wait for ever
            raise
        with self._changed:
            while not self._head:
                self._wait(budget)
            return self._head

    def pieces(self, budget: Budget) -> Iterator[bytes]:
        offset = 0
        while True:
            with self._changed:
                self._asked_for = max(self._asked_for, offset)
                self._changed.notify_all()
                while offset == self._buffer.size:
                    if self._has_ended and not self._error:
                        return
                    self._wait(budget)
            piece = self._buffer.read(offset)
            offset += len(piece)
            yield piece

    def _wait(self, budget: Budget) -> None:
        if self._error:  # each reader gets its own, to place on its own line
            error = type(self._error)(self._error.cause, self._error.mend)
            vars(error).update(vars(self._error))
            raise error
        budget.check()
        self._changed.wait(min(budget.left(), 3600))

    def abandon(self) -> None:
        with self._changed:
            length = self._head.headers.get("content-length", "") if self._head else "no head"
            if not length or (length.isdecimal() and int(length[:20]) - self._asked_for <= READ_AHEAD):
                self._changed.wait_for(lambda: self._has_ended or self._is_far_ahead(), GRACE_SECONDS)
            self._is_abandoned = True
            self._changed.notify_all()
        if self._exchange and not self._has_ended:
            self._exchange.abort()

    def _is_far_ahead(self) -> bool:
        return self._buffer.size - self._asked_for > READ_AHEAD

    def is_at_hand(self) -> bool:
        """Whether a stored copy may be used without asking the server. If so, it is."""
        if not self._has_looked and self._request.body is None:
            self._stored, self._has_looked = self.entry.read(), True
        settings, stored, seconds = self._settings, self._stored, self._request.cache_seconds
        if stored and seconds is None:
            must_ask = settings.trusted or "no-cache" in stored.head.headers.get("cache-control", "")
            seconds = 0 if must_ask else settings.cache_seconds
        if stored and (settings.offline or 0 <= stored.age < (seconds or 0)):
            self._use(stored, f"from the cache, {age_text(stored.age)} old")
        return self._has_ended

    def _start(self) -> None:
        if self._settings.offline:
            mend = "fetch it whole once without --offline; a block that stops early in a large body stores nothing"
            self._end(SourceError("there is no stored copy", mend))
            return
        from websed.http.exchange import Exchange

        budgets = self._budgets
        self._exchange = Exchange(self._request, self._settings, lambda: max(each.left() for each in budgets))
        threading.Thread(target=self._run, args=(self._exchange, self._stored), daemon=True).start()

    def _use(self, copy: Copy, state: str) -> None:
        self._buffer, self.state, self._head = copy.body, state, copy.head
        self._end(None)

    def _end(self, error: WebSedError | None) -> None:
        with self._changed:
            self._error, self._has_ended = error, True
            self._changed.notify_all()

    def _run(self, exchange: Exchange, stored: Copy | None) -> None:
        fallback = None if self._settings.trusted else stored
        error: WebSedError | None = SourceError("the download failed")
        try:
            # With a copy to fall back on, half the time is kept for using it.
            head = exchange.open(stored and stored.head, max(self._budgets[0].left() / 2, 0.01) if fallback else inf)
            if stored and head.status == 304:
                self.entry.confirm()
                self._use(stored, "from the cache, revalidated")
            else:
                if stored:  # it is out of date now, whether or not the new body ends up whole
                    self.entry.remove()
                self._receive(exchange, head)
            error = None
        except WebSedError as failure:
            error = failure
            if stored and isinstance(failure, BadStatus) and failure.code != 429:
                self.entry.remove()
            if fallback and isinstance(failure, Unavailable) and not self._head:
                self.notice, error = f"showing a copy that is {age_text(fallback.age)} old: {failure.cause}", None
                self._use(fallback, "from the cache, stale")
        except OSError as failure:
            error = SourceError(f"cannot keep the download: {failure.strerror}", "free some space for temporary files")
        finally:
            exchange.close()
            self._end(error)

    def _receive(self, exchange: Exchange, head: Head) -> None:
        with self._changed:
            self.state, self._head = "fetched", head
            self._changed.notify_all()
        if head.status >= 300:
            return
        for piece in exchange.body():
            self._buffer.append(piece)
            self._settings.limits.check("document_bytes", self._buffer.size, "the document is too large")
            self._wait_for_readers()
        exchange.close()
        if head.status == 200 and not self._buffer.start:
            self.entry.write(head, self._buffer)

    def _wait_for_readers(self) -> None:
        with self._changed:
            self._changed.notify_all()
            # A large body with one reader passes through, and does not fill the disk.
            passes_through = not self.is_shared and self._buffer.size - self._buffer.start > 4 * READ_AHEAD
            while not self._is_abandoned and (
                self._asked_for < self._buffer.size if passes_through else self._is_far_ahead()
            ):
                if not self._changed.wait(IDLE_SECONDS) and not self.readers:
                    self._asked_for = 1 << 62
            if self._is_abandoned:
                raise SourceError("the download was given up")
            if passes_through:
                self._buffer.forget()
