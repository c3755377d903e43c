"""Gets the URLs of a web site, as its robots.txt asks."""

from __future__ import annotations

import time
from contextlib import closing
from urllib.parse import urljoin

from protego import Protego

from websed.crawler.fetcher import Fetched, read_whole
from websed.crawler.robots import AGENT, parse_robots
from websed.errors import SourceError
from websed.http.client import Client
from websed.http.policy import origin
from websed.http.request import BadStatus, Request
from websed.http.urls import Credentials
from websed.limits import Budget
from websed.settings import Settings
from websed.text.unpack import peek

_ROBOTS_BYTES = 512_000  # the least that RFC 9309 asks a crawler to read
_LONGEST_DELAY = 86400  # a site can name a number that `sleep` would refuse


class WebFetcher:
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
                data = read_whole(response.pieces, most_bytes, budget)
                return Fetched(head.headers, data)
        finally:
            self._last_request_ended = time.monotonic()

    def _wait_out_delay(self, url: str) -> None:
        """Needs no lock: when there is a delay, the crawler makes one request at a time."""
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
            self._rules_by_url[robots_url] = parse_robots(text)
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
