"""Reads the head of a response: its secrets, lifetime (RFC 9111), links (RFC 8288) and Content-Encoding."""

from __future__ import annotations

import re
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from email.utils import parsedate_to_datetime
from math import inf
from urllib.parse import urljoin

from websed.errors import LimitExceeded, SourceError, WebSedError, quoted
from websed.limits import Budget, Limits
from websed.masking import MASK, masked_parameters, secrets_in
from websed.matching.decoding import bounded, inflated
from websed.sources.http.request import (
    SCHEMES,
    Head,
    Unavailable,
    origin,
    split_credentials,
    without_fragment,
    without_query,
)
from websed.sources.http.response import SharedBuffer

_SECRET_WORDS = ("cookie", "authorization", "token", "secret", "api-key", "session")
# A 304 has no body, so it cannot speak for these.
_OF_THE_BODY = ("content-length", "content-type", "content-encoding", "content-range", "transfer-encoding")

# A comma or a semicolon within <> or quotes parts nothing.
_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_LINK = rf'<([^<>]*+)>((?:{_QUOTED}|[^,"<])*+)'
_ATTRIBUTE = rf';\s*+([^\s=;]++)\s*+(?:=\s*+({_QUOTED}|[^;"]*+))?'

_DIRECTIVE = r'([\w-]++)\s*+(?:=\s*+("[^"]*+"|[^,\s]*+))?'


def is_secret(header: str) -> bool:
    """Whether a header of this name may hold a secret."""
    name = header.lower()
    return any(word in name for word in _SECRET_WORDS)


def public_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """The headers that may be stored and shown, with their names in lower case."""
    kept = {name.lower(): value for name, value in headers.items() if not is_secret(name)}
    # A link must still be followed, and a tag sent back.
    return {name: value if name in ("link", "etag") else masked_parameters(value) for name, value in kept.items()}


def is_signed(url: str, asked_url: str) -> bool:
    """Whether a redirect has put a secret in the URL."""
    asked = {secret.decoded() for secret in secrets_in(asked_url)}
    return any(secret.decoded() not in asked for secret in secrets_in(url))


def without_signature(url: str, asked_url: str) -> str:
    """Cuts a signed URL down to its place, which relative links need. It still counts as signed."""
    if not is_signed(url, asked_url):
        return url
    place = masked_parameters(without_query(url))
    return f"{place}?signature={MASK}"


def may_store(headers: Mapping[str, str]) -> bool:
    """Whether the server lets the response be stored."""
    return "no-store" not in dict(_directives(headers))


def lifetime(headers: Mapping[str, str]) -> float:
    """The seconds from its arrival for which the server lets a response be reused. Infinite if it does not say."""
    directives = _directives(headers)
    names = dict(directives).keys()
    has_pragma = "no-cache" in headers.get("pragma", "").lower()
    if "no-cache" in names or has_pragma or "*" in headers.get("vary", ""):
        return 0

    spent_on_the_way = whole_number(headers.get("age", "")) or 0
    # An age that cannot be read counts as none, and of two the shorter holds.
    ages = [whole_number(value) or 0 for name, value in directives if name in ("max-age", "s-maxage")]
    if ages:
        return min(ages) - spent_on_the_way
    if "expires" in headers:
        return _until_expiry(headers) - spent_on_the_way
    if "must-revalidate" in names or "proxy-revalidate" in names:
        return 0
    return inf


def _directives(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    """The names and values in Cache-Control."""
    text = headers.get("cache-control", "").lower()
    return [(name, value.strip('"')) for name, value in re.findall(_DIRECTIVE, text)]


def _until_expiry(headers: Mapping[str, str]) -> float:
    expires = timestamp(headers["expires"])
    served = timestamp(headers.get("date", ""))
    if expires is None or served is None:  # as in Expires: 0
        return 0
    return expires - served


def validators(headers: Mapping[str, str]) -> dict[str, str]:
    """The request headers that ask whether a stored response with these headers has changed."""
    conditions = {}
    if "etag" in headers:
        conditions["If-None-Match"] = headers["etag"]
    modified = timestamp(headers.get("last-modified", ""))
    served = timestamp(headers.get("date", ""))
    # A log served in the second that it was written may have grown within that second (RFC 9110, 8.8.2.2).
    if modified is not None and (served is None or served > modified):
        conditions["If-Modified-Since"] = headers["last-modified"]
    return conditions


def confirmed(stored: Mapping[str, str], not_modified: Mapping[str, str]) -> dict[str, str]:
    """A copy's headers after a 304, which may bring a new link or lifetime (RFC 9111, 3.2)."""
    kept = {name: value for name, value in stored.items() if name != "age"}
    return kept | {name: value for name, value in not_modified.items() if name not in _OF_THE_BODY}


def next_link(header: str) -> str | None:
    """The target of the first link whose relation is `next`, as it is written. Commas join several Link headers."""
    for target, text in re.findall(_LINK, header):
        attributes = _attributes(text)
        relations = attributes.get("rel", "").lower().split()
        # With an anchor, it is the next page of something else.
        if "next" in relations and not attributes.get("anchor"):
            return str(target).strip()
    return None


def leaves_the_end_in_doubt(stored: Mapping[str, str], not_modified: Mapping[str, str]) -> bool:
    """Whether a 304 leaves it open that the last page of a JSON reply is still the last.

    A full last page stays the same when another is added after it, and a 304 need not repeat its links.
    """
    if "link" not in stored or "link" in not_modified:
        return False
    return "json" in stored.get("content-type", "").lower() and next_link(stored["link"]) is None


def replace_targets(header: str, new_target: Callable[[str], str]) -> str:
    """A Link header, with `new_target` applied to each of its URLs."""
    return re.sub(_LINK, lambda link: f"<{new_target(link[1])}>{link[2]}", header)


def _attributes(text: str) -> dict[str, str]:
    attributes: dict[str, str] = {}
    for name, value in re.findall(_ATTRIBUTE, text):
        attributes.setdefault(name.lower(), value.strip().strip("\"'"))  # only the first of a name counts
    return attributes


def target_of(written: str, base: str, how: str) -> str:
    """The URL that a Location or a Link header leads to. A server cannot choose credentials or another scheme.

    `how` starts a message, as in "it redirects to".
    """
    try:
        # http.client reads headers as Latin-1, but servers write a URL in UTF-8.
        link = written.encode("latin-1").decode(errors="replace")
        target = urljoin(base, link)
        scheme, _, _ = origin(target)
        if scheme in SCHEMES:
            target, _credentials = split_credentials(target)
            return without_fragment(target)
    except (ValueError, WebSedError):
        raise SourceError(f"{how} a URL that is not valid") from None
    raise SourceError(f"{how} a {quoted(scheme)} URL", "only http and https are read")


def decoded_body(pieces: Iterator[bytes], head: Head, budget: Budget) -> Iterator[bytes]:
    """Undoes a body's Content-Encoding.

    Each reader does so for itself, so that the buffer and the cache hold the smaller, compressed bytes.
    """
    header = head.headers.get("content-encoding", "")
    codings = header.lower().replace(",", " ").split()
    # They are listed in the order in which they were applied. A word that is no compression is passed over.
    for coding in reversed(codings):
        if coding in ("br", "zstd", "compress"):
            raise SourceError(f"the server packed it as {quoted(coding)}, which was not asked for")
        if coding in ("gzip", "x-gzip", "deflate"):
            pieces = inflated(pieces, coding.removeprefix("x-"), budget)
    return pieces


def check_whole(body: SharedBuffer, head: Head, limits: Limits) -> None:
    """Raises `Unavailable` if a body is cut short in a way that only decompressing shows."""
    if "content-encoding" not in head.headers:
        return
    budget = Budget(limits)
    try:
        deque(bounded(decoded_body(body.pieces(), head, budget), budget), maxlen=0)
    except LimitExceeded:
        return  # a reader that gets so far is told
    except SourceError as error:
        raise Unavailable(error.cause, error.mend) from None


def is_whole_range(headers: Mapping[str, str]) -> bool:
    """Whether a 206 holds the document from its first byte to its last."""
    found = re.fullmatch(r"(?i)bytes 0-([0-9]{1,18})/([0-9]{1,18})", headers.get("content-range", "").strip())
    if not found:
        return False
    last, size = map(int, found.groups())
    # Without the length, nothing would show that the body fell short of its range.
    return last + 1 == size == whole_number(headers.get("content-length", ""))


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that the server asks a client to wait. It may give a number or a date."""
    text = headers.get("retry-after", "").strip()
    seconds = whole_number(text)
    if seconds is not None:
        return seconds
    until = timestamp(text)
    if until is None:
        return 0
    return until - time.time()


def timestamp(date: str) -> float | None:
    """An HTTP date as Unix time. None if it cannot be read."""
    try:
        return parsedate_to_datetime(date).timestamp()
    except (ValueError, OverflowError):
        return None


def whole_number(text: str) -> float | None:
    """The value of a header that is only digits, or else None."""
    digits = text.strip()
    if digits.isascii() and digits.isdigit():
        return float(digits)
    return None
