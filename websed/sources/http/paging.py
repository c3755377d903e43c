"""Reads a JSON reply and the pages that follow it as one stream."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from websed.errors import SourceError, WebSedError, quoted
from websed.limits import Budget
from websed.matching.chunks import gather
from websed.matching.decoding import bounded, peek
from websed.sources.http.credentials import is_signed
from websed.sources.http.headers import next_link, target_of
from websed.sources.http.policy import origin
from websed.sources.http.request import Request

if TYPE_CHECKING:
    from websed.sources.http.client import Client

_NO_CONTENT = 204
_SNIFFED_BYTES = 1024
_JSON_START = rb"(?:\xef\xbb\xbf)?\s*+[\[{]"


class Pages:
    """A page is fetched only when the stream is read past the one before it. Always close it."""

    def __init__(self, client: Client, request: Request, budget: Budget) -> None:
        self._client = client
        self._budget = budget
        self._request = request
        self._response = client.open(request, budget)
        self._is_open = True
        self._number = 1
        self._seen: set[str] = set()
        self._notices: dict[str, str] = {}  # by their cause, so that many pages do not repeat one
        self.first = self._response

    @property
    def notice(self) -> str:
        """Of the pages that have been read so far."""
        notices = [self.first.notice, *self._notices.values()]
        return "; ".join(filter(None, notices))

    @property
    def has_next(self) -> bool:
        return self._next_link() is not None

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._response.close()

    def pieces(self) -> Iterator[bytes]:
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
        """One piece of whole lines, or a reader would need the next page to find where this one's value ends."""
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
        if notice := self._response.notice:
            self._notices.setdefault(notice, f"page {self._number}: {notice}")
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
        self._check_origin(url)
        if url in self._seen:
            raise SourceError("it leads back to an earlier page", "the server's Link header must be mended")

    def _check_origin(self, url: str) -> None:
        if origin(url) != origin(self.first.head.url):
            scheme, host, port = origin(url)
            place = quoted(f"{scheme}://{host}:{port}")
            raise SourceError(f"it is on another origin, {place}", "name the source by that origin, if you trust it")
