"""What is asked of a server and what can come back, and the parts of a URL.

Every run imports this module, so it imports `urllib` only where a URL is taken apart.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from websed.errors import NotFound, SourceError, WrongBlock
from websed.masking import masked
from websed.matching.pattern import Pattern

if TYPE_CHECKING:
    from websed.matching.pattern import Pattern

Credentials = tuple[str, str]  # a user's name and password

SCHEMES = ("http", "https")

Origin = tuple[str, str, int]  # scheme, host and port


class Request(NamedTuple):
    """All that decides one fetch. Blocks whose requests are equal share it."""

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
        request = Request(without_fragment(url), cache_seconds=self.cache_seconds)
        if origin(url) != origin(self.url):
            return request
        return request._replace(credentials=self.credentials, headers=self.headers)

    def __repr__(self) -> str:
        # The other fields may hold secrets.
        return f"Request({masked(self.url)!r})"


def request_for(url: str, credentials: Credentials | None, fetching: Fetching) -> Request:
    """The request that a block makes for a URL, with those of its headers that may go there."""
    headers = [each for each in fetching.headers if not each.only_for or origin(each.only_for) == origin(url)]
    return Request(
        url=without_fragment(url),
        credentials=credentials,
        headers=tuple(headers),
        body=fetching.post,
        cache_seconds=fetching.cache_seconds,
    )


class Fetching(NamedTuple):
    """A block's @address, @header, @post, @cache and @timeout."""

    headers: tuple[Header, ...] = ()
    post: str | None = None
    cache_seconds: float | None = None
    timeout_seconds: float | None = None
    addresses: tuple[tuple[Pattern, str], ...] = ()


class Header(NamedTuple):
    """A block's @header."""

    name: str
    value: str
    only_for: str | None = None  # a URL, if the header may go to that origin alone

    def __repr__(self) -> str:
        # The value may be a secret.
        return f"Header({self.name!r})"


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
    """The server answered 404 or 410."""


def cancelled() -> SourceError:
    """The error of a download that no reader wants any more."""
    return SourceError("the download was given up")


def is_url(text: str) -> bool:
    """Whether a name is an http or https URL, which may have `name:password@` or `!` in front."""
    if "://" not in text:  # most names end here, with no pattern compiled
        return False
    return re.match(r"(?i)(?:.*@|!)?https?://", text) is not None


def origin(url: str) -> Origin:
    """The scheme, host and port of a URL, in a form that can be compared."""
    from urllib.parse import urlsplit

    parts = urlsplit(url)
    # With a dot at its end, a name means the same host.
    host = (parts.hostname or "").rstrip(".")
    default_port = 443 if parts.scheme == "https" else 80
    return parts.scheme, host, parts.port or default_port


def without_fragment(url: str) -> str:
    return url.partition("#")[0]


def without_query(url: str) -> str:
    return url.partition("?")[0]


def split_credentials(text: str) -> tuple[str, Credentials | None]:
    """The URL alone, and the name and password that stood in front of it or within it."""
    url, in_front = _split_in_front(text)
    url, within = _split_within(url)
    return url, in_front or within


def _split_in_front(text: str) -> tuple[str, Credentials | None]:
    """Splits `name:password@http://host/`, where the password stands as it is typed, with no escapes."""
    if re.match(r"(?i)https?://", text):
        return text, None
    found = re.match(r"(?i)(.*?)@(?=https?://)", text)
    if not found:
        return text, None
    user, _, password = found[1].partition(":")
    return text[found.end() :], (user, password)


def _split_within(url: str) -> tuple[str, Credentials | None]:
    """Splits `http://name:password@host/`, where the name and the password have percent escapes."""
    from urllib.parse import unquote, urlsplit

    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        raise _invalid_url() from None
    login, at_sign, host = parts.netloc.rpartition("@")
    # Parsers disagree on where a host with a blank or a backslash ends.
    if not parts.hostname or port == 0 or re.search(r"[\s\\]", host):
        raise _invalid_url()
    if not at_sign:
        return url, None

    user, _, password = login.partition(":")
    bare_url = url.replace(parts.netloc, host, 1)
    return bare_url, (unquote(user), unquote(password))


def _invalid_url() -> WrongBlock:
    # The text is not quoted, since the part that cannot be read may be a password.
    mend = "check its host and port; a password with / ? or # goes in front, as name:password@http://host/"
    return WrongBlock("the source is not a valid URL", mend)
