"""The web documents of one run. Blocks that ask for the same thing share one download."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from websed.errors import SourceError, quoted
from websed.http.download import READ_AHEAD, Download
from websed.http.request import Head, Request
from websed.limits import Budget
from websed.settings import Settings
from websed.text.unpack import inflated

LOOKED_UP_AHEAD = 32
KEPT_WHOLE = 16  # small finished downloads, in case a later block asks again


class Response(NamedTuple):
    """A body that is read as it arrives. Always close it."""

    head: Head
    pieces: Iterator[bytes]
    close: Callable[[], object]
    cache_state: str
    notice: str  # something that the page's reader must be told


class Client:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._downloads: dict[Request, Download] = {}
        self._expected: Counter[Request] = Counter()
        self._kept: dict[Request, Download] = {}

    def expect(self, requests: Sequence[Request]) -> set[Request]:
        """A download stays open until every block that was expected has come, or been excused.

        Returns those of the first few requests that need no fetch, and so no thread.
        """
        at_hand = set()
        with self._lock:
            self._expected.update(requests)
            for request in requests[:LOOKED_UP_AHEAD]:
                with suppress(SourceError):  # the block that asks will be told
                    if request not in self._downloads and self._download(request).is_at_hand():
                        at_hand.add(request)
        return at_hand

    def _download(self, request: Request) -> Download:
        download = self._downloads.get(request) or self._kept.get(request) or Download(request, self._settings)
        self._downloads[request] = download
        return download

    def excuse(self, requests: Iterable[Request]) -> None:
        for request in requests:
            with self._lock:
                self._expected[request] -= 1
            self._release(request, None)

    def open(self, request: Request, budget: Budget) -> Response:
        with self._lock:
            download = self._download(request)
            download.readers += 1
        try:
            head = download.head(budget)
        except BaseException:
            self._release(request, download)
            raise
        return Response(
            head,
            self._decoded(request, download, head, budget),
            lambda: self._release(request, download),
            download.state,
            download.notice,
        )

    def _decoded(self, request: Request, download: Download, head: Head, budget: Budget) -> Iterator[bytes]:
        pieces = download.pieces(budget)
        for coding in reversed(head.headers.get("content-encoding", "").lower().replace(",", " ").split()):
            if coding in ("br", "zstd", "compress"):
                raise SourceError(f"the server packed it as {quoted(coding)}, which was not asked for")
            if coding in ("gzip", "x-gzip", "deflate"):
                pieces = inflated(pieces, coding.removeprefix("x-"), budget)
        try:
            for piece in pieces:
                if download.is_shared and download.size > max(download.entry.largest_body, READ_AHEAD):
                    self._stop_sharing(request, download)
                yield piece
        except SourceError as error:
            if type(error) is SourceError:  # it was cut short in a way that only unpacking shows
                download.entry.remove()
            raise

    def _stop_sharing(self, request: Request, download: Download) -> None:
        with self._lock:
            if download.readers == 1 and self._expected[request] <= 1:
                download.is_shared = False
                del self._downloads[request]

    def _release(self, request: Request, held: Download | None) -> None:
        with self._lock:
            download = held or self._downloads.get(request)
            if download is None:
                return
            download.readers -= held is not None
            if download.readers or (download.is_shared and self._expected[request] > 0):
                return
            if download.is_shared:
                del self._downloads[request]
        download.abandon()
        if download.is_shared and download.is_whole and download.size <= READ_AHEAD:
            with self._lock:
                self._kept[request] = download
                if len(self._kept) > KEPT_WHOLE:
                    del self._kept[next(iter(self._kept))]
