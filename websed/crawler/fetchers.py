"""Gets the pages and files of a site, whether that is on the web or in a folder.

`open_site` picks the `Fetcher`. On the web it obeys robots.txt, and a folder is read as a web server would give it. An
`Item` is what the crawler makes of each answer.
"""

from __future__ import annotations

import mimetypes
import os
import re
import time
from collections.abc import Iterator
from contextlib import closing
from html import escape
from typing import Any, NamedTuple, Protocol
from urllib.parse import quote, unquote, urljoin, urlsplit

from protego import Protego

from websed.crawler.links import base_of, canonical, is_file_url
from websed.errors import SourceError, quoted
from websed.limits import Budget
from websed.matching.chunks import gather
from websed.matching.decoding import peek
from websed.settings import Settings
from websed.sources.document import open_file
from websed.sources.http.client import Client
from websed.sources.http.request import (
    BadStatus,
    Credentials,
    Request,
    is_url,
    origin,
    split_credentials,
    without_query,
)
from websed.sources.wiki import Folder, in_natural_order

INDEX = "index.html"  # the file that stands for its folder

UNKNOWN_TYPE = "application/octet-stream"
# Parts of the media types of PDF and office files.
_OFFICE = ("/pdf", "/rtf", "/msword", "/vnd.ms-excel", "/vnd.ms-powerpoint", "officedocument", "opendocument")

AGENT = "WebSed"
# With the misspellings that Protego accepts.
_AGENT_LINE = re.compile(r"\s*+user(?:-|\s*+)agent[\s:]++([^#]+)", re.IGNORECASE)
_PRODUCT = re.compile(r"[\w-]+")

_ROBOTS_BYTES = 512_000  # the least that RFC 9309 asks a crawler to read
_LONGEST_DELAY = 86400  # a site can name a number that `sleep` would refuse


class Site(NamedTuple):
    """What is crawled: its fetcher, the URL to start at, and the base that its URLs lie under."""

    fetcher: Fetcher
    start_url: str
    base: str


class Fetched(NamedTuple):
    """A whole body, or else the URL that was given in its place."""

    headers: dict[str, str]
    data: bytes = b""
    redirect: str | None = None


class TooLarge(SourceError):
    """The item is passed over, but the link to it is not broken."""


class Fetcher(Protocol):
    """What the crawler needs of a site."""

    def allows(self, url: str) -> bool:
        """Whether the site lets a crawler have the URL."""

    def delay(self, url: str) -> float:
        """The seconds that the site wants between two requests."""

    def get(self, url: str, most_bytes: float, budget: Budget) -> Fetched:
        """Fetches one URL. Several threads call it at once.

        It follows no redirect, since the target may be outside the crawl.
        """


def open_site(start: str, settings: Settings) -> Site:
    """The site that starts at a URL, a folder or a file. Raises SourceError if `start` is none of these."""
    if is_url(start):
        url, credentials = split_credentials(start)
        start_url = canonical(url)
        return Site(WebFetcher(url, credentials, settings), start_url, base_of(start_url))

    path = _path_of(start) if is_file_url(start) else start
    if os.path.isdir(path):
        return _in_folder(path, "")
    if os.path.isfile(path):
        return _in_folder(*os.path.split(os.path.abspath(path)))
    if is_file_url(start):
        raise SourceError(f"there is no file or folder at {quoted(start, 300)}", "check its path")
    raise SourceError(f"{quoted(start, 300)} is neither a URL nor a folder", "start a URL with https://")


class WebFetcher:
    """Gets the URLs of a web site, as its robots.txt asks. Credentials go only to the origin of the start."""

    def __init__(self, start: str, credentials: Credentials | None, settings: Settings) -> None:
        self._start = start
        self._credentials = credentials
        self._settings = settings
        self._client = Client(settings)
        self._rules_by_url: dict[str, Protego] = {}
        self._last_request_ended = 0.0

    def allows(self, url: str) -> bool:
        rules = self._rules_for(url)
        return bool(rules.can_fetch(url, AGENT))

    def delay(self, url: str) -> float:
        if self._settings.offline:
            return 0
        seconds = self._rules_for(url).crawl_delay(AGENT) or 0
        return min(seconds, _LONGEST_DELAY)

    def get(self, url: str, most_bytes: float, budget: Budget) -> Fetched:
        self._wait_out_delay(url)
        request = self._request(url, follows_redirects=False)
        try:
            with closing(self._client.open(request, budget)) as response:
                head = response.head
                if head.status >= 300:
                    return Fetched({}, redirect=head.headers["location"])
                data = _read_whole(response.pieces, most_bytes, budget)
                return Fetched(head.headers, data)
        finally:
            self._last_request_ended = time.monotonic()

    def _wait_out_delay(self, url: str) -> None:
        """Sleeps until the next request is due. It needs no lock: with a delay, requests go one at a time."""
        delay = self.delay(url)
        if delay:
            seconds_left = self._last_request_ended + delay - time.monotonic()
            time.sleep(max(seconds_left, 0))

    def _request(self, url: str, follows_redirects: bool) -> Request:
        credentials = None
        if origin(url) == origin(self._start):
            credentials = self._credentials
        return Request(url, credentials, follows_redirects=follows_redirects)

    def _rules_for(self, url: str) -> Protego:
        robots_url = urljoin(url, "/robots.txt")
        if robots_url not in self._rules_by_url:
            text = self._read_robots(robots_url)
            self._rules_by_url[robots_url] = _parse_robots(text)
            self._last_request_ended = time.monotonic()
        return self._rules_by_url[robots_url]

    def _read_robots(self, url: str) -> str:
        budget = Budget(self._settings.limits).within("silence_seconds", "it")
        request = self._request(url, follows_redirects=True)
        try:
            with closing(self._client.open(request, budget)) as response:
                data, _ = peek(response.pieces, lambda start: len(start) >= _ROBOTS_BYTES)
        except SourceError as error:
            # A site with no robots.txt allows everything; one that cannot say allows nothing.
            if isinstance(error, BadStatus) or self._settings.offline:
                return ""
            raise SourceError(f"its robots.txt cannot be read: {error.cause}", error.mend) from None
        return data.decode("utf-8-sig", "replace")


class FolderFetcher:
    """Gets the files of a folder, as a web server would give them.

    A folder stands for its index.html, or else for a list of what it holds.
    """

    def __init__(self, folder: str) -> None:
        self._folder = Folder(folder)
        self._root = os.path.join(self._folder.root, "")  # with a slash at its end
        self.base = "file://" + quote(os.fsencode(self._root))

    def allows(self, url: str) -> bool:
        return True

    def delay(self, url: str) -> float:
        return 0

    def get(self, url: str, most_bytes: float, budget: Budget) -> Fetched:
        plain_url = without_query(url)
        full_path = unquote(plain_url.removeprefix("file://"), errors="surrogateescape")
        name = full_path.removeprefix(self._root)
        # The other spellings of a file redirect to one, so that it gives one item.
        if url != plain_url or os.path.basename(name) == INDEX:
            return Fetched({}, redirect=plain_url.removesuffix(INDEX))

        if not name or name.endswith("/"):
            if not self._folder.path(name + INDEX):
                return self._listing(name)
            name += INDEX

        path = self._folder.path(name)
        if not path:
            if self._folder.names(name):  # a folder, named without its slash
                return Fetched({}, redirect=url + "/")
            raise SourceError("there is no such file")

        with closing(open_file(path, name)) as document:
            data = _read_whole(document.pieces, most_bytes, budget)
        headers = {"content-type": _content_type(name), "content-length": str(len(data))}
        return Fetched(headers, data)

    def _listing(self, folder: str) -> Fetched:
        """A page with a link to each file and folder in the folder."""
        folder_path = os.path.join(self._root, folder)
        if folder and not os.path.isdir(folder_path):
            raise SourceError("there is no such folder")
        links = []
        for name in in_natural_order(self._folder.names(folder)):
            path = os.path.join(folder_path, name)
            target = quote(os.fsencode(name))
            # A symbolic link to a folder could lead in a circle.
            if os.path.isdir(path) and not os.path.islink(path):
                target += "/"
            elif not self._folder.path(folder + name):
                continue
            links.append(f'<a href="{target}">{escape(name)}</a>\n')
        data = "".join(links).encode(errors="replace")
        return Fetched({"content-type": "text/html; charset=utf-8"}, data)


class Item(dict[str, Any]):
    """One page or file of a crawl, with the keys that `websed crawl` prints.

    `data` holds its bytes, and `file_path` is where it is saved.
    """

    data = b""
    file_path = ""

    @classmethod
    def with_data(cls, data: bytes, file_path: str, **keys: Any) -> Item:
        """An item with these keys, its bytes and its path."""
        item = cls(keys)
        item.data = data
        item.file_path = file_path
        return item


def is_html(media_type: str) -> bool:
    """Whether the media type is HTML or XHTML."""
    return media_type in ("text/html", "application/xhtml+xml")


def has_links(media_type: str) -> bool:
    """Whether the crawler looks for links in this media type."""
    return is_html(media_type) or media_type == "text/css"


def is_text(media_type: str) -> bool:
    """Whether an item of this media type is decoded, to give its `_content`."""
    if media_type.startswith("text/"):
        return True
    if media_type.startswith("image/"):  # even SVG, which is XML
        return False
    return media_type.endswith(("json", "/xml", "+xml", "javascript"))


def item_type(media_type: str) -> str:
    """An item's `_type`: Image, Document or File."""
    if media_type.startswith("image/"):
        return "Image"
    if media_type.startswith("text/") or is_html(media_type):
        return "Document"
    if any(part in media_type for part in _OFFICE):
        return "Document"
    return "File"


def _read_whole(pieces: Iterator[bytes], most_bytes: float, budget: Budget) -> bytes:
    """Joins the pieces of a body, in time. Raises TooLarge past `most_bytes`."""

    def in_time() -> Iterator[bytes]:
        for piece in pieces:
            budget.check()
            yield piece

    def too_large() -> TooLarge:
        return TooLarge(f"it is larger than {most_bytes:,.0f} bytes")

    return gather(in_time(), most_bytes, too_large)


def _parse_robots(text: str) -> Protego:
    """Reads a robots.txt as it applies to WebSed."""
    return Protego.parse("\n".join(map(_with_exact_agent, text.splitlines())))


def _with_exact_agent(line: str) -> str:
    """Rewrites a User-agent line to name WebSed or another, since RFC 9309 compares whole product names.

    Protego would take `web` for WebSed, and miss `WebSed/1.0`.
    """
    found = _AGENT_LINE.match(line)
    if not found or found[1].strip() == "*":
        return line
    product = _PRODUCT.match(found[1].lstrip("*"))
    if product and product[0].lower() == AGENT.lower():
        return f"User-agent: {AGENT}"
    return "User-agent: another"


def _content_type(name: str) -> str:
    # Systems differ on these two, or do not know them.
    if name.endswith((".log", ".md")):
        return "text/plain"
    media_type, compression = mimetypes.guess_type(name)
    # For a.txt.gz, the type that is guessed is that of a.txt.
    if compression or not media_type:
        return UNKNOWN_TYPE
    return media_type


def _in_folder(folder: str, name: str) -> Site:
    fetcher = FolderFetcher(folder)
    start_url = fetcher.base + quote(os.fsencode(name))
    return Site(fetcher, canonical(start_url), canonical(fetcher.base))


def _path_of(file_url: str) -> str:
    """The path of a `file:` URL on this machine."""
    refusal = SourceError(f"{quoted(file_url, 300)} is not on this machine", "write it like file:///srv/docs/")
    try:
        parts = urlsplit(file_url)
    except ValueError:
        raise refusal from None
    if parts.netloc.lower() not in ("", "localhost"):
        raise refusal
    return unquote(parts.path, errors="surrogateescape")
