"""What is asked of a server, and what can come back. Every run imports this module, so it stays light."""

from __future__ import annotations

from typing import TYPE_CHECKING

from websed.errors import NotFound, SourceError
from websed.http.urls import Credentials, without_fragment
from websed.masking import masked
from websed.tuples import NamedTuple

if TYPE_CHECKING:
    from websed.patterns.pattern import Pattern


class Header(NamedTuple):
    name: str
    value: str
    only_for: str | None = None  # a URL, if the header may go to that origin alone

    def __repr__(self) -> str:
        # The value may be a secret.
        return f"Header({self.name!r})"


class Fetching(NamedTuple):
    """A block's @address, @header, @post, @cache and @timeout."""

    headers: tuple[Header, ...] = ()
    post: str | None = None
    cache_seconds: float | None = None
    timeout_seconds: float | None = None
    addresses: tuple[tuple[Pattern, str], ...] = ()


class Request(NamedTuple):
    """Blocks whose requests are equal share one fetch."""

    url: str
    credentials: Credentials | None = None
    headers: tuple[Header, ...] = ()
    body: str | None = None  # with one, the request is a POST
    cache_seconds: float | None = None
    follows_redirects: bool = True
    not_before: float = 0  # a copy from before this Unix time is not reused without asking
    version: str | None = None  # a copy that was stored for this version is never out of date, unless provisional

    def leading_to(self, url: str) -> Request:
        """A GET of a URL that the response names. Credentials and headers stay on their origin."""
        from websed.http.policy import origin  # which a run that reads only files never needs

        request = Request(without_fragment(url), cache_seconds=self.cache_seconds)
        if origin(url) != origin(self.url):
            return request
        return request._replace(credentials=self.credentials, headers=self.headers)

    def __repr__(self) -> str:
        # The other fields may hold secrets.
        return f"Request({masked(self.url)!r})"


class Head(NamedTuple):
    """What is kept of a response, beside its body. Header names are in lower case, and cookies are left out."""

    url: str
    headers: dict[str, str]
    status: int = 200


class Unavailable(SourceError):
    """The network or the server failed, so an earlier copy may stand in."""


class BadStatus(SourceError):
    """The server answered that the document cannot be had."""


class Gone(BadStatus, NotFound):
    """404 or 410."""


def cancelled() -> SourceError:
    return SourceError("the download was given up")


def request_for(url: str, credentials: Credentials | None, fetching: Fetching) -> Request:
    from websed.http.policy import origin  # which a run that reads only files never needs

    headers = []
    for header in fetching.headers:
        if not header.only_for or origin(header.only_for) == origin(url):
            headers.append(header)
    return Request(
        url=without_fragment(url),
        credentials=credentials,
        headers=tuple(headers),
        body=fetching.post,
        cache_seconds=fetching.cache_seconds,
    )
