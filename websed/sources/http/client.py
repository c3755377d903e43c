"""Opens the web documents of one run. Blocks that ask for the same thing share one download.

Blocks run in several threads, and start at different times. So a page says beforehand what each will ask for, and a
download stays open until it has no reader and no block is expected.
"""

from __future__ import annotations

import re
import threading
from codecs import BOM_UTF8
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from websed.errors import SourceError, WebSedError, quoted
from websed.limits import Budget
from websed.matching.chunks import gather
from websed.matching.decoding import bounded, peek
from websed.records.copies import CopyNotice, StoredCopy
from websed.settings import Settings
from websed.sources.http.download import Download, ServerRecord
from websed.sources.http.headers import decoded_body, is_signed, next_link, target_of
from websed.sources.http.request import Fetching, Head, Origin, Request, cancelled, origin
from websed.sources.http.response import READ_AHEAD

LOOKED_UP_AHEAD = 32  # requests; each copy that is found takes memory or a file until its block has run
KEPT_WHOLE = 16  # small finished downloads, in case a later block asks again

_NO_CONTENT = 204
_SNIFFED_BYTES = 1024
_JSON_START = rb"(?:\xef\xbb\xbf)?\s*+[\[{]"


class Client:
    """Gives each request its response, from a download that is under way, one that has ended, or a new one."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # Guards the tables. Readers are added and removed under it too, so that none can join a download that
        # is about to be abandoned. It is never held during a wait for the network.
        self._lock = threading.Lock()
        self._joinable: dict[Request, Download] = {}
        self._finished: dict[Request, Download] = {}  # oldest first
        self._expected: Counter[Request] = Counter()
        self._is_cancelled = False
        self._servers: defaultdict[Origin, ServerRecord] = defaultdict(ServerRecord)
        # The stored copies among the listings that a source's name was matched against, by that name and its fetching.
        self.stored_listings: dict[tuple[str, Fetching], list[StoredCopy]] = {}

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
        """Lets go of the requests of a block that has ended, whether or not it opened them."""
        for request in requests:
            with self._lock:
                self._expected[request] -= 1
                download = self._joinable.get(request)
                if download is None or not self._remove_if_unused(request, download):
                    continue
            self._finish(request, download)

    def open(self, request: Request, budget: Budget) -> Response:
        """Waits for the head of the response. Its body is read as it arrives."""
        with self._lock:
            if self._is_cancelled:
                raise cancelled()
            download = self._download_for(request)
            download.response.add_reader()
        close = partial(self._close_reader, request, download)
        try:
            head = download.head(budget)
        except BaseException:
            close()
            raise
        pieces = self._body(request, download, head, budget)
        return Response(head, pieces, close, download.cache_state, download.stand_in, download.checked)

    def cancel(self) -> None:
        """Stops the downloads that are under way, and refuses any more. It may be called from any thread."""
        with self._lock:
            self._is_cancelled = True
            downloads = list(self._joinable.values())
        for download in downloads:
            download.abandon()

    def _download_for(self, request: Request) -> Download:
        """Finds or makes the download of a request. Needs the lock."""
        download = self._joinable.get(request) or self._finished.get(request)
        if download is None:
            download = self._new_download(request)
        self._joinable[request] = download
        return download

    def _new_download(self, request: Request) -> Download:
        return Download(request, self._settings, self._servers[origin(request.url)])

    def _body(self, request: Request, download: Download, head: Head, budget: Budget) -> Iterator[bytes]:
        pieces = decoded_body(download.response.pieces(budget), head, budget)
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
        """Drops a download that nobody reads or expects. Needs the lock. If True, the caller must `_finish` it."""
        if download.response.readers:
            return False
        if not download.response.is_shared:  # then it has left the table already
            return True
        if self._expected[request] > 0:
            return False
        del self._joinable[request]
        return True

    def _finish(self, request: Request, download: Download) -> None:
        """Ends a download, and keeps it if it is small and whole.

        Must not have the lock, since it may wait a moment.
        """
        download.abandon()
        response = download.response
        if response.is_shared and response.is_whole and response.size <= READ_AHEAD:
            with self._lock:
                self._finished[request] = download
                if len(self._finished) > KEPT_WHOLE:
                    oldest = next(iter(self._finished))
                    del self._finished[oldest]


class StoredClient(Client):
    """Answers at once from the cache, for a view that cannot wait for a fetch which goes on elsewhere.

    `asked` is the Unix time at which that fetch began.
    """

    def __init__(self, settings: Settings, asked: float) -> None:
        super().__init__(settings)
        self._asked = asked

    def _new_download(self, request: Request) -> Download:
        download = super()._new_download(request)
        download.answer_meanwhile(self._asked)
        return download


class Response(NamedTuple):
    """A body that is read as it arrives. Always close it."""

    head: Head
    pieces: Iterator[bytes]
    close: Callable[[], object]
    cache_state: str
    stand_in: StoredCopy | None  # if it is not known to be what the server has now
    checked: float  # the Unix time at which the server sent or confirmed it


class Pages:
    """Reads a JSON reply and the pages that its Link header leads to as one stream. Always close it.

    A page is fetched only when the stream is read past the one before it.
    """

    def __init__(self, client: Client, request: Request, budget: Budget) -> None:
        self._client = client
        self._budget = budget
        self._request = request
        self._response = client.open(request, budget)
        self._is_open = True
        self._number = 1
        self._seen: set[str] = set()
        self._stand_ins = [self._response.stand_in]
        self.first = self._response

    def notice(self) -> str:
        """What the reader must be told of the pages that have been read so far."""
        return CopyNotice.of(list(filter(None, self._stand_ins)))

    @property
    def has_next(self) -> bool:
        return self._next_link() is not None

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._response.close()

    def pieces(self) -> Iterator[bytes]:
        """Yields the bytes of every page. A reply that is not JSON has only its first."""
        pieces = self.first.pieces
        media_type = self.first.head.headers.get("content-type", "").partition(";")[0].lower()
        if self._next_link() is None or "html" in media_type:
            yield from pieces
            return
        # Some servers call their JSON plain text.
        start, pieces = peek(pieces, lambda start: len(start) >= _SNIFFED_BYTES)
        if "json" not in media_type and not re.match(_JSON_START, start):
            yield from pieces
            return

        yield self._whole(pieces)
        while (link := self._next_link()) is not None:
            try:
                yield self._next_page(link)
            except WebSedError as error:
                error.cause = f"page {self._number}: {error.cause}"
                raise

    def _next_link(self) -> str | None:
        return next_link(self._response.head.headers.get("link", ""))

    def _whole(self, pieces: Iterator[bytes]) -> bytes:
        """A page as one piece of whole lines, or a reader would need the next page to find where its value ends."""
        limits = self._budget.limits
        too_large = partial(limits.passed, "held_bytes", "one page of the reply is too large")
        page = gather(bounded(pieces, self._budget), limits.held_bytes, too_large)
        if page.endswith(b"\n"):
            return page
        return page + b"\n"

    def _next_page(self, link: str) -> bytes:
        self._number += 1
        self._open(link)
        page = self._whole(self._response.pieces)
        if self._response.head.status != _NO_CONTENT and not re.match(_JSON_START, page):
            raise SourceError("it is not JSON in UTF-8", "check that the server lets you read every page")
        self._stand_ins.append(self._response.stand_in)
        return page.removeprefix(BOM_UTF8)

    def _open(self, link: str) -> None:
        limits = self._budget.limits
        limits.check("json_pages", self._number, "the reply has too many pages")
        earlier = self._response
        self._seen |= {self._request.url, earlier.head.url}
        url = target_of(link, earlier.head.url, "its link leads to")
        self._check_place(url)

        # An older copy than that of the page before would lack the records that have since moved onto it.
        request = self._request.leading_to(url)
        self._request = request._replace(not_before=earlier.checked, version=self._request.version)
        self.close()
        self._response = self._client.open(self._request, self._budget)
        self._is_open = True
        found_at = self._response.head.url
        self._check_origin(found_at)
        if not is_signed(found_at, url):  # signed URLs of one place look alike
            self._check_place(found_at)

    def _check_place(self, url: str) -> None:
        """Refuses a page on another origin, or one that has been read already."""
        self._check_origin(url)
        if url in self._seen:
            raise SourceError("it leads back to an earlier page", "the server's Link header must be mended")

    def _check_origin(self, url: str) -> None:
        if origin(url) != origin(self.first.head.url):
            scheme, host, port = origin(url)
            place = quoted(f"{scheme}://{host}:{port}")
            raise SourceError(f"it is on another origin, {place}", "name the source by that origin, if you trust it")
