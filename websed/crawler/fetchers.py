"""Gets one URL of the site that is crawled: from the web, politely, or from a folder as a server would."""

from __future__ import annotations

import mimetypes
import os
import time
from collections.abc import Iterator
from contextlib import closing
from html import escape
from typing import NamedTuple, Protocol
from urllib.parse import quote, unquote, urljoin

from protego import Protego

from websed.errors import SourceError
from websed.http.client import Client
from websed.http.policy import origin
from websed.http.request import BadStatus, Request
from websed.http.urls import Credentials
from websed.limits import Budget
from websed.settings import Settings
from websed.sources.document import open_file
from websed.sources.wiki import Folder, in_natural_order

AGENT = "WebSed"
_ROBOTS_BYTES = 512_000  # the least that RFC 9309 asks a crawler to read


class Response(NamedTuple):
    headers: dict[str, str]
    data: bytes = b""
    redirect: str | None = None


class TooLarge(SourceError):
    pass


class Fetcher(Protocol):
    def allows(self, url: str) -> bool: ...

    def delay(self, url: str) -> float:
        """The seconds that the site wants between two requests."""

    def get(self, url: str, most_bytes: float, budget: Budget) -> Response: ...


def _whole(pieces: Iterator[bytes], most_bytes: float, budget: Budget) -> bytes:
    parts, size = [], 0
    for piece in pieces:
        parts.append(piece)
        size += len(piece)
        budget.check()
        if size > most_bytes:
            raise TooLarge(f"it is larger than {most_bytes:,.0f} bytes")
    return b"".join(parts)


class WebFetcher:
    def __init__(self, start: str, credentials: Credentials | None, settings: Settings) -> None:
        self._credentials = credentials
        self._start, self._settings = start, settings
        self._web = Client(settings)
        self._robots: dict[str, Protego] = {}
        self._last_request = 0.0

    def _request(self, url: str, follows_redirects: bool) -> Request:
        credentials = self._credentials if origin(url) == origin(self._start) else None
        return Request(url, credentials, follows_redirects=follows_redirects)

    def _rules(self, url: str) -> Protego:
        robots = urljoin(url, "/robots.txt")
        if robots not in self._robots:
            data = b""
            try:
                budget = Budget(self._settings.limits).within("silence_seconds", "it")
                with closing(self._web.open(self._request(robots, True), budget)) as document:
                    while len(data) < _ROBOTS_BYTES and (piece := next(document.pieces, None)) is not None:
                        data += piece
            except SourceError as error:
                # A site with no robots.txt allows everything; one that cannot say allows nothing.
                is_missing = isinstance(error, BadStatus) and error.code != 429
                if not (is_missing or self._settings.offline):
                    raise SourceError(f"its robots.txt cannot be read: {error.cause}", error.mend) from None
            self._robots[robots] = Protego.parse(data.decode("utf-8-sig", "replace"))
            self._last_request = time.monotonic()
        return self._robots[robots]

    def allows(self, url: str) -> bool:
        return bool(self._rules(url).can_fetch(url, AGENT))

    def delay(self, url: str) -> float:
        return 0 if self._settings.offline else min(self._rules(url).crawl_delay(AGENT) or 0, 86400)

    def get(self, url: str, most_bytes: float, budget: Budget) -> Response:
        if delay := self.delay(url):  # then there is only one request at a time
            time.sleep(max(self._last_request + delay - time.monotonic(), 0))
        try:
            with closing(self._web.open(self._request(url, False), budget)) as document:
                head = document.head
                if head.status >= 300:
                    return Response({}, redirect=head.headers["location"])
                return Response(head.headers, _whole(document.pieces, most_bytes, budget))
        finally:
            self._last_request = time.monotonic()


class FolderFetcher:
    """A folder stands for its index.html, or else for a list of what it holds."""

    def __init__(self, folder: str) -> None:
        self._folder = Folder(folder)
        self.base = "file://" + quote(os.fsencode(os.path.join(self._folder.root, "")))

    def allows(self, url: str) -> bool:
        return True

    def delay(self, url: str) -> float:
        return 0

    def get(self, url: str, most_bytes: float, budget: Budget) -> Response:
        name = unquote(url.partition("?")[0].removeprefix("file://"), errors="surrogateescape")
        name = name.removeprefix(os.path.join(self._folder.root, ""))
        if "?" in url or os.path.basename(name) == "index.html":
            return Response({}, redirect=url.partition("?")[0].removesuffix("index.html"))
        if not name or name.endswith("/"):
            if not self._folder.path(name + "index.html"):
                return self._listing(name)
            name += "index.html"
        if not (path := self._folder.path(name)):
            if self._folder.names(name):
                return Response({}, redirect=url + "/")
            raise SourceError("there is no such file")
        kind, packing = mimetypes.guess_type(name)
        kind = "text/plain" if name.endswith((".log", ".md")) else None if packing else kind
        with closing(open_file(path, name)) as document:
            data = _whole(document.pieces, most_bytes, budget)
        return Response({"content-type": kind or "application/octet-stream", "content-length": str(len(data))}, data)

    def _listing(self, folder: str) -> Response:
        links = []
        if folder and not os.path.isdir(os.path.join(self._folder.root, folder)):
            raise SourceError("there is no such folder")
        for name in in_natural_order(self._folder.names(folder)):
            path = os.path.join(self._folder.root, folder, name)
            is_folder = os.path.isdir(path) and not os.path.islink(path)
            if is_folder or self._folder.path(folder + name):
                links.append(f'<a href="{quote(os.fsencode(name))}{"/" * is_folder}">{escape(name)}</a>\n')
        return Response({"content-type": "text/html; charset=utf-8"}, "".join(links).encode(errors="replace"))
