"""Gets the response to one request: from the cache, or else from the server, in a thread of its own.

A reader never blocks on a socket, only on the shared response. So each reader keeps its own deadline, however slowly
the server sends, and one that gives up does not end the download for the others.
"""

from __future__ import annotations

import threading
from math import inf
from typing import TYPE_CHECKING

from websed.errors import SourceError, WebSedError
from websed.http.cache import Copy, Entry
from websed.http.request import BadStatus, Head, Request, Unavailable, cancelled
from websed.http.shared_response import READ_AHEAD, SharedResponse
from websed.limits import Budget
from websed.settings import Settings

if TYPE_CHECKING:
    from websed.http.sender import Sender

_TIME_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))
_SHORTEST_TIMEOUT = 0.01


def age_text(seconds: float) -> str:
    for unit, length in _TIME_UNITS:
        if seconds >= length:
            return _counted(int(seconds // length), unit)
    # An age is negative if the clock was set back.
    return _counted(int(max(seconds, 0)), "second")


def _counted(count: int, unit: str) -> str:
    if count == 1:
        return f"1 {unit}"
    return f"{count} {unit}s"


class Download:
    def __init__(self, request: Request, settings: Settings) -> None:
        self.response = SharedResponse()
        # These two are set before the head is given out, so a reader that has the head needs no lock for them.
        self.cache_state = ""
        self.notice = ""
        self._request = request
        self._settings = settings
        self._entry = Entry(request, settings)
        self._stored: Copy | None = None
        self._has_read_cache = False
        self._sender: Sender | None = None
        self._budgets: list[Budget] = []  # of every reader so far
        self._budgets_lock = threading.Lock()

    # In the readers' threads

    def head(self, budget: Budget) -> Head:
        """Waits for the head. The first reader to ask starts the download."""
        with self._budgets_lock:
            is_first = not self._budgets
            self._budgets.append(budget)
        try:
            if is_first and not self.try_cache():
                self._start()
        except BaseException:
            # Other readers would wait for ever.
            self.response.end(SourceError("the download could not start"))
            raise
        return self.response.wait_for_head(budget)

    def try_cache(self) -> bool:
        """Answers with the stored copy, if that may be used without asking. Returns whether no fetch is needed."""
        if not self._has_read_cache:
            self._stored = self._entry.read()
            self._has_read_cache = True
        stored = self._stored
        if stored and (self._settings.offline or self._is_fresh(stored)):
            self._answer_with(stored, f"from the cache, {age_text(stored.age)} old")
        return self.response.has_ended

    def _is_fresh(self, stored: Copy) -> bool:
        fresh_seconds = self._request.cache_seconds  # a block's @cache overrides all else
        if fresh_seconds is None:
            cache_control = stored.head.headers.get("cache-control", "")
            # A person who runs the command expects what the server has now.
            if self._settings.trusted or "no-cache" in cache_control:
                return False
            fresh_seconds = self._settings.cache_seconds
        return 0 <= stored.age < fresh_seconds

    def is_too_large_to_keep(self) -> bool:
        """Whether the body has outgrown both the cache, and what a client keeps for later blocks."""
        size = self.response.size
        return size > READ_AHEAD and not self._entry.can_hold(size)

    def remove_from_cache(self) -> None:
        self._entry.remove()

    def abandon(self) -> None:
        """Stops the download, for which no reader is left."""
        self.response.abandon()
        # That stops a thread that has paused, but not one that is blocked on its socket.
        if self._sender and not self.response.has_ended:
            self._sender.cancel()

    def _start(self) -> None:
        if self._settings.offline:
            mend = "fetch it whole once without --offline; a block that stops early in a large body stores nothing"
            self.response.end(SourceError("there is no stored copy", mend))
            return

        # Importing requests takes longer than all of a run that the cache answers.
        from websed.http.sender import Sender

        # A retry is worth waiting for as long as any reader is. The function holds the list and not `self`, so that
        # no reference cycle keeps the body's temporary file open.
        budgets = self._budgets
        self._sender = Sender(self._settings, lambda: max(budget.left() for budget in budgets))
        # A daemon, so that a thread which is stuck in a DNS look-up cannot keep the process alive.
        thread = threading.Thread(target=self._run, args=(self._sender,), daemon=True)
        thread.start()

    def _answer_with(self, stored: Copy, cache_state: str) -> None:
        self.cache_state = cache_state
        self.response.complete(stored.head, stored.body)

    # In the download's own thread

    def _run(self, sender: Sender) -> None:
        # Whatever is raised, the response must end, or its readers would go on waiting.
        error: WebSedError | None = SourceError("the download failed")
        try:
            self._fetch(sender)
            error = None
        except WebSedError as failure:
            error = self._recover(failure)
        except OSError as failure:
            error = SourceError(f"cannot keep the download: {failure.strerror}", "free some space for temporary files")
        finally:
            sender.close()
            self.response.end(error)

    def _fetch(self, sender: Sender) -> None:
        from websed.http.exchange import exchange  # late, as in `_start`

        stored = self._stored
        stored_head = stored.head if stored else None
        head = exchange(self._request, stored_head, sender, self._settings, self._head_seconds())
        if stored and head.status == 304:
            self._entry.confirm()
            self._answer_with(stored, "from the cache, revalidated")
            return
        if stored:
            # It is out of date now, whether or not the new body ends up whole.
            self._entry.remove()

        self.cache_state = "fetched"
        self.response.begin(head)
        if head.status < 300:  # a redirect that is not followed has no body
            self._receive_body(sender, head)

    def _receive_body(self, sender: Sender, head: Head) -> None:
        for piece in sender.body():
            self.response.append(piece)
            self._settings.limits.check("document_bytes", self.response.size, "the document is too large")
            if not self.response.wait_for_readers():
                raise cancelled()
        # The host's slot is freed first, since the cache may be slow.
        sender.close()
        body = self.response.whole_body()
        if body and head.status == 200:
            self._entry.write(head, body)

    def _fallback(self) -> Copy | None:
        """The copy that is shown if the server is unavailable. The command shows none, and fails."""
        if self._settings.trusted:
            return None
        return self._stored

    def _head_seconds(self) -> float:
        """With a copy to fall back on, half of the first reader's time is kept for using it."""
        if not self._fallback():
            return inf
        return max(self._budgets[0].left() / 2, _SHORTEST_TIMEOUT)

    def _recover(self, failure: WebSedError) -> WebSedError | None:
        """The error that readers get, or None if they get the stored copy instead."""
        # A document that is gone or forbidden must not live on in the cache.
        if self._stored and isinstance(failure, BadStatus) and not failure.is_temporary:
            self._entry.remove()

        fallback = self._fallback()
        # Once the head is out, a reader may have begun on the new body.
        if fallback and isinstance(failure, Unavailable) and not self.response.has_head:
            self.notice = f"showing a copy that is {age_text(fallback.age)} old: {failure.cause}"
            self._answer_with(fallback, "from the cache, stale")
            return None
        return failure
