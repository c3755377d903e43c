"""The web documents of one run. Blocks that ask for the same thing share one download.

Blocks run in several threads, and start at different times. So a page says beforehand what each will ask for, and a
download stays open until it has no reader and no block is expected.
"""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from websed.errors import SourceError
from websed.limits import Budget
from websed.settings import Settings
from websed.sources.http.download import Download
from websed.sources.http.headers import decompressed
from websed.sources.http.request import Head, Request
from websed.sources.http.response import READ_AHEAD

LOOKED_UP_AHEAD = 32  # requests; each copy that is found takes memory or a file until its block has run
KEPT_WHOLE = 16  # small finished downloads, in case a later block asks again


class Response(NamedTuple):
    """A body that is read as it arrives. Always close it."""

    head: Head
    pieces: Iterator[bytes]
    close: Callable[[], object]
    cache_state: str
    notice: str  # something that the page's reader must be told
    checked: float  # the Unix time at which the server sent or confirmed it


class Client:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # Guards the three tables. Readers are added and removed under it too, so that none can join a download that
        # is about to be abandoned. It is never held during a wait for the network.
        self._lock = threading.Lock()
        self._joinable: dict[Request, Download] = {}
        self._finished: dict[Request, Download] = {}  # oldest first
        self._expected: Counter[Request] = Counter()

    def expect(self, requests: Sequence[Request]) -> set[Request]:
        """Keeps the download of each request open until `stop_expecting` is called for it.

        Returns those of the first few requests that need no fetch, and so no thread.
        """
        answered = set()
        with self._lock:
            self._expected.update(requests)
            for request in requests[:LOOKED_UP_AHEAD]:
                if request in self._joinable:
                    continue
                with suppress(SourceError):  # the block that asks will be told
                    if self._download_for(request).try_cache():
                        answered.add(request)
        return answered

    def stop_expecting(self, requests: Iterable[Request]) -> None:
        """For the requests of a block that has ended, whether or not it opened them."""
        for request in requests:
            with self._lock:
                self._expected[request] -= 1
                download = self._joinable.get(request)
                if download is None or not self._remove_if_unused(request, download):
                    continue
            self._finish(request, download)

    def open(self, request: Request, budget: Budget) -> Response:
        with self._lock:
            download = self._download_for(request)
            download.response.add_reader()
        close = partial(self._close_reader, request, download)
        try:
            head = download.head(budget)
        except BaseException:
            close()
            raise
        pieces = self._body(request, download, head, budget)
        return Response(head, pieces, close, download.cache_state, download.notice, download.checked)

    def _download_for(self, request: Request) -> Download:
        """Needs the lock."""
        download = self._joinable.get(request) or self._finished.get(request)
        if download is None:
            download = self._new_download(request)
        self._joinable[request] = download
        return download

    def _new_download(self, request: Request) -> Download:
        return Download(request, self._settings)

    def _body(self, request: Request, download: Download, head: Head, budget: Budget) -> Iterator[bytes]:
        pieces = decompressed(download.response.pieces(budget), head, budget)
        try:
            for piece in pieces:
                if download.response.is_shared and download.is_too_large_to_keep():
                    self._stop_sharing_if_alone(request, download)
                yield piece
        except SourceError as error:
            # A body may have been stored, yet be cut short in a way that only unpacking shows. The subclasses, such
            # as a passed limit, say nothing against the body.
            if type(error) is SourceError and download.response.is_whole:
                download.remove_from_cache()
            raise

    def _stop_sharing_if_alone(self, request: Request, download: Download) -> None:
        with self._lock:
            # The block that is reading may itself be the one that is expected.
            if download.response.readers == 1 and self._expected[request] <= 1:
                download.response.stop_sharing()
                del self._joinable[request]

    def _close_reader(self, request: Request, download: Download) -> None:
        with self._lock:
            download.response.remove_reader()
            is_unused = self._remove_if_unused(request, download)
        if is_unused:
            self._finish(request, download)

    def _remove_if_unused(self, request: Request, download: Download) -> bool:
        """Needs the lock. If it returns True, the caller must `_finish` the download."""
        if download.response.readers:
            return False
        if not download.response.is_shared:  # then it has left the table already
            return True
        if self._expected[request] > 0:
            return False
        del self._joinable[request]
        return True

    def _finish(self, request: Request, download: Download) -> None:
        """Must not have the lock, since abandoning may wait a moment for the body to end."""
        download.abandon()
        response = download.response
        if response.is_shared and response.is_whole and response.size <= READ_AHEAD:
            with self._lock:
                self._finished[request] = download
                if len(self._finished) > KEPT_WHOLE:
                    oldest = next(iter(self._finished))
                    del self._finished[oldest]


# Answers at once from the cache, for a view that cannot wait for a fetch which goes on elsewhere.


class StoredClient(Client):
    """`asked` is the Unix time at which that fetch began."""

    def __init__(self, settings: Settings, asked: float) -> None:
        super().__init__(settings)
        self._asked = asked

    def _new_download(self, request: Request) -> Download:
        download = Download(request, self._settings)
        download.answer_meanwhile(self._asked)
        return download
