"""Gets the response to one request: from the cache, or else from the server, in a thread of its own.

A reader never blocks on a socket, only on the shared response. So each reader keeps its own deadline, however slowly
the server sends, and one that gives up does not end the download for the others.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from itertools import chain
from math import inf
from typing import TYPE_CHECKING

from websed.errors import NotAnswered, SourceError, WebSedError
from websed.limits import Budget
from websed.masking import public_url
from websed.records.copies import OFFLINE, StoredCopy, age_text
from websed.settings import Settings
from websed.sources.http.cache import CacheEntry, Copy
from websed.sources.http.headers import check_whole, confirmed, leaves_the_end_in_doubt, lifetime
from websed.sources.http.request import BadStatus, Head, Request, Unavailable, cancelled
from websed.sources.http.response import READ_AHEAD, SharedBuffer, SharedResponse

if TYPE_CHECKING:
    from websed.sources.http.sender import Sender

_NO_ANSWER_YET = "the server has not answered yet"
# While its server is being asked, a copy this young may still be gone by. An older one may well hide a new run.
_RECENT_SECONDS = 600
_FAILURES_OF_AN_OUTAGE = 5
_SECONDS_OF_AN_OUTAGE = 10
_MOST_FAILURES = 10_000
_SHORTEST_TIMEOUT = 0.01
_SHARE_FOR_THE_COPY = 0.2  # of a reader's time, which a slow body may not use up


# Why a copy last had to stand in for each URL, until its server answers. It outlasts a page, for the next view of it.
_failures: dict[str, str] = {}


class ServerRecord:
    """How one server has fared with the requests of one page."""

    def __init__(self) -> None:
        self.has_answered = False
        self.failures: list[str] = []
        self.seconds_lost = 0.0  # in the longest wait that failed

    @property
    def is_down(self) -> bool:
        """If so, to wait for each of its hundred logs in turn would only use up the page's time."""
        is_lasting = len(self.failures) >= _FAILURES_OF_AN_OUTAGE or self.seconds_lost >= _SECONDS_OF_AN_OUTAGE
        return is_lasting and bool(self.failures) and not self.has_answered


class Download:
    """The fetch of one request, whose `response` any number of readers share."""

    def __init__(self, request: Request, settings: Settings, server: ServerRecord) -> None:
        self.response = SharedResponse()
        # These three are set before the head is given out, so a reader that has the head needs no lock for them.
        self.cache_state = ""
        self.stand_in: StoredCopy | None = None
        self.checked = 0.0
        self._request = request
        self._url = public_url(request.url)
        self._server = server
        self._settings = settings
        self._entry = CacheEntry(request, settings)
        self._stored: Copy | None = None
        self._has_read_cache = False
        self._is_replacing_copy = False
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
        if stored and ((is_fresh := self._is_fresh(stored)) or self._settings.offline):
            if not is_fresh:
                self._stand_in(stored, "the server has a newer one" if stored.is_outdated else OFFLINE)
            self._answer_with(stored, f"from the cache, {age_text(stored.age)} old")
        return self.response.has_ended

    def answer_meanwhile(self, asked: float) -> None:
        """Ends without a fetch, since another download has been asking the server from the Unix time `asked`."""
        if self.try_cache():
            return
        stored = self._stored
        if not stored:
            self.response.end(NotAnswered(_NO_ANSWER_YET))
            return
        if cause := _failures.get(self._url):
            self._stand_in(stored, cause)
        elif stored.is_outdated or stored.checked < asked:
            is_recent = not stored.is_outdated and 0 <= stored.age < _RECENT_SECONDS
            self._stand_in(stored, _NO_ANSWER_YET, is_in_doubt=not is_recent)
        self._answer_with(stored, "from the cache, meanwhile")

    def _is_fresh(self, stored: Copy) -> bool:
        if stored.is_outdated or stored.checked < self._request.not_before:
            return False
        fresh_seconds = self._request.cache_seconds  # a block's @cache overrides what the server says
        if self._request.version is not None and fresh_seconds != 0 and not stored.is_provisional:
            return True
        if fresh_seconds is None:
            # A person who runs the command expects what the server has now.
            if self._settings.trusted:
                return False
            fresh_seconds = min(self._settings.cache_seconds, lifetime(stored.head.headers))
        return 0 <= stored.age < fresh_seconds

    def is_too_large_to_keep(self) -> bool:
        """Whether the body has outgrown both the cache, and what a client keeps for later blocks."""
        size = self.response.size
        return size > READ_AHEAD and not self._entry.can_hold(size)

    def remove_from_cache(self) -> None:
        self._entry.remove()

    def abandon(self) -> None:
        """Stops the download, which no reader wants any more."""
        self.response.abandon()
        # That stops a thread that has paused, but not one that is blocked on its socket.
        if self._sender and not self.response.has_ended:
            self._sender.cancel()
            # A block that was done early has seen a newer document, so the old one must not come back.
            has_timed_out = any(budget.left() <= 0 for budget in self._budgets)
            if self._is_replacing_copy and not has_timed_out:
                self._entry.remove()

    def _no_copy(self) -> SourceError:
        if self._entry.was_locked:
            return SourceError("another process has locked the cache", "try again when it is done")
        mend = "fetch it whole once without --offline; a block that stops early in a large body stores nothing"
        return SourceError("there is no stored copy", mend)

    def _start(self) -> None:
        if self._settings.offline:
            self.response.end(self._no_copy())
            return
        if self._server.is_down and self._fallback():
            self._recover(Unavailable(self._server.failures[-1]))
            return

        # Importing requests takes longer than all of a run that the cache answers.
        from websed.sources.http.sender import Sender

        # A retry is worth waiting for as long as any reader is. The function holds the list and not `self`, so that
        # no reference cycle keeps the body's temporary file open.
        budgets = self._budgets
        self._sender = Sender(self._settings, lambda: max(budget.left() for budget in budgets))
        # A daemon, so that a thread which is stuck in a DNS look-up cannot keep the process alive.
        thread = threading.Thread(target=self._run, args=(self._sender,), daemon=True)
        thread.start()

    def _stand_in(self, stored: Copy, cause: str, is_in_doubt: bool = True) -> None:
        self.stand_in = StoredCopy(self._url, stored.checked, cause, is_in_doubt)

    def _answer_with(self, stored: Copy, cache_state: str) -> None:
        self.cache_state = cache_state
        self.checked = stored.checked
        self.response.complete(stored.head, stored.body)

    # In the download's own thread

    def _run(self, sender: Sender) -> None:
        """Fetches the response, and ends it whatever happens."""
        # Whatever is raised, the response must end, or its readers would go on waiting.
        error: WebSedError | None = SourceError("the download failed")
        started = time.monotonic()
        try:
            self._fetch(sender)
            error = None
        except WebSedError as failure:
            self._server.seconds_lost = max(self._server.seconds_lost, time.monotonic() - started)
            error = self._recover(failure)
        except OSError as failure:
            error = SourceError(f"cannot keep the download: {failure.strerror}", "free some space for temporary files")
        finally:
            sender.close()
            self.response.end(error)

    def _fetch(self, sender: Sender) -> None:
        """Asks the server, and then either confirms the stored copy or receives a new body."""
        stored = self._stored
        stored_head = stored.head if stored else None
        head = sender.exchange(self._request, stored_head, self._head_seconds())
        if stored and head.status == 304 and leaves_the_end_in_doubt(stored.head.headers, head.headers):
            head = sender.exchange(self._request, None, self._head_seconds())
        self.checked = time.time()
        self._server.has_answered = True
        _failures.pop(self._url, None)
        if stored and head.status == 304:
            self._revalidated(stored, head)
            return
        if stored:
            # It is kept until the new body is whole, but only to be shown under a notice.
            self._entry.mark_outdated()
            self._is_replacing_copy = True

        self.cache_state = "fetched"
        if head.status >= 300:  # a redirect that is not followed has no body
            self.response.begin(head)
            self._store(head, None)
        elif self._fallback():
            self._receive_held_back(sender, head)
        else:
            self._receive_shared(sender, head, sender.body())

    def _revalidated(self, stored: Copy, not_modified: Head) -> None:
        head = stored.head._replace(headers=confirmed(stored.head.headers, not_modified.headers))
        self._entry.confirm(stored, head)
        self._answer_with(Copy(head, stored.body, self.checked, is_outdated=False), "from the cache, revalidated")

    def _receive_held_back(self, sender: Sender, head: Head) -> None:
        """Receives the whole body before readers get any, so that the stored copy can still take its place."""
        budget = self._budgets[0]
        longest_silence = self._head_seconds()
        deadline = time.monotonic() + budget.left() * (1 - _SHARE_FOR_THE_COPY)
        body = SharedBuffer()
        pieces = sender.body()
        while self._entry.can_hold(body.size):
            seconds_left = deadline - time.monotonic()
            if seconds_left <= 0:
                raise Unavailable("the server did not send it all in time")
            sender.limit_silence(min(longest_silence, seconds_left))
            piece = next(pieces, None)
            if piece is None:
                sender.close()
                self._store(head, body)
                self.response.complete(head, body)
                return
            body.append(piece)
            self._check_size(body.size)
        # It will never be stored, and a block may need only its start.
        sender.limit_silence(inf)
        self._receive_shared(sender, head, chain(body.pieces(), pieces))

    def _receive_shared(self, sender: Sender, head: Head, pieces: Iterator[bytes]) -> None:
        """Passes the body on to the readers as it arrives."""
        self.response.begin(head)
        for piece in pieces:
            self.response.append(piece)
            self._check_size(self.response.size)
            if not self.response.wait_for_readers():
                raise cancelled()
        # The host's slot is freed first, since the cache may be slow.
        sender.close()
        self._store(head, self.response.whole_body())

    def _check_size(self, size: int) -> None:
        self._settings.limits.check("document_bytes", size, "the document is too large")

    def _store(self, head: Head, body: SharedBuffer | None) -> None:
        """Puts the body in the cache. With no body to keep, the old copy is removed."""
        # Unpacking twice is worth it to protect a copy, or if only the connection's end marked the body's.
        is_framed = "content-length" in head.headers or "transfer-encoding" in head.headers
        if body and (self._stored or not is_framed):
            check_whole(body, head, self._settings.limits)
        self._is_replacing_copy = False
        if body:
            self._entry.write(head, body)
        elif self._stored:
            self._entry.remove()

    def _fallback(self) -> Copy | None:
        """The copy that is shown if the server is unavailable. The command shows none, and fails."""
        if self._settings.trusted:
            return None
        return self._stored

    def _head_seconds(self) -> float:
        """How long to wait for the head. With a copy to fall back on, half of the first reader's time is kept."""
        if not self._fallback():
            return inf
        return max(self._budgets[0].left() / 2, _SHORTEST_TIMEOUT)

    def _recover(self, failure: WebSedError) -> WebSedError | None:
        """The error that readers get, or None if they get the stored copy instead."""
        # A document that is gone or forbidden must not live on in the cache.
        if isinstance(failure, BadStatus):
            self._server.has_answered = True
            if self._stored:
                self._entry.remove()

        fallback = self._fallback()
        # Once the head is out, a reader may have begun on the new body.
        if fallback and isinstance(failure, Unavailable) and not self.response.has_head:
            self._server.failures.append(failure.cause)
            if len(_failures) >= _MOST_FAILURES:
                _failures.clear()
            _failures[self._url] = failure.cause
            self._stand_in(fallback, failure.cause)
            self._answer_with(fallback, "from the cache, stale")
            return None
        return failure
