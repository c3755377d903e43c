"""Reads the headers of a response."""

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
from websed.masking import masked_parameters
from websed.matching.decoding import bounded, inflated
from websed.sources.http.policy import origin
from websed.sources.http.request import SCHEMES, Head, Unavailable, split_credentials, without_fragment
from websed.sources.http.response import SharedBuffer

_SECRET_WORDS = ("cookie", "authorization", "token", "secret", "api-key", "session")
# A 304 has no body, so it cannot speak for these.
_OF_THE_BODY = ("content-length", "content-type", "content-encoding", "content-range", "transfer-encoding")


def is_secret(header: str) -> bool:
    name = header.lower()
    return any(word in name for word in _SECRET_WORDS)


def without_secrets(headers: Mapping[str, str]) -> dict[str, str]:
    """The headers that may be stored and shown, with their names in lower case."""
    kept = {name.lower(): value for name, value in headers.items() if not is_secret(name)}
    # A link must still be followed, and a tag sent back.
    return {name: value if name in ("link", "etag") else masked_parameters(value) for name, value in kept.items()}


def confirmed(stored: Mapping[str, str], not_modified: Mapping[str, str]) -> dict[str, str]:
    """A copy's headers after a 304, which may bring a new link or lifetime (RFC 9111, 3.2)."""
    kept = {name: value for name, value in stored.items() if name != "age"}
    return kept | {name: value for name, value in not_modified.items() if name not in _OF_THE_BODY}


def whole_number(text: str) -> float | None:
    digits = text.strip()
    if digits.isascii() and digits.isdigit():
        return float(digits)
    return None


def is_whole_range(headers: Mapping[str, str]) -> bool:
    """Whether a 206 holds the document from its first byte to its last."""
    found = re.fullmatch(r"(?i)bytes 0-([0-9]{1,18})/([0-9]{1,18})", headers.get("content-range", "").strip())
    if not found:
        return False
    last, size = map(int, found.groups())
    # Without the length, nothing would show that the body fell short of its range.
    return last + 1 == size == whole_number(headers.get("content-length", ""))


def timestamp(date: str) -> float | None:
    try:
        return parsedate_to_datetime(date).timestamp()
    except (ValueError, OverflowError):
        return None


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


# Reads the Link header (RFC 8288), which may be several headers joined by commas.

# A comma or a semicolon within <> or quotes parts nothing.
_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_LINK = rf'<([^<>]*+)>((?:{_QUOTED}|[^,"<])*+)'
_ATTRIBUTE = rf';\s*+([^\s=;]++)\s*+(?:=\s*+({_QUOTED}|[^;"]*+))?'


def next_link(header: str) -> str | None:
    """The target of the first link whose relation is `next`, as it is written."""
    for target, text in re.findall(_LINK, header):
        attributes = _attributes(text)
        relations = attributes.get("rel", "").lower().split()
        # With an anchor, it is the next page of something else.
        if "next" in relations and not attributes.get("anchor"):
            return str(target).strip()
    return None


def leaves_the_end_in_doubt(stored: Mapping[str, str], not_modified: Mapping[str, str]) -> bool:
    """A full last page stays the same when another is added after it, and a 304 need not repeat its links."""
    if "link" not in stored or "link" in not_modified:
        return False
    return "json" in stored.get("content-type", "").lower() and next_link(stored["link"]) is None


def _attributes(text: str) -> dict[str, str]:
    attributes: dict[str, str] = {}
    for name, value in re.findall(_ATTRIBUTE, text):
        attributes.setdefault(name.lower(), value.strip().strip("\"'"))  # only the first of a name counts
    return attributes


def replace_targets(header: str, new_target: Callable[[str], str]) -> str:
    return re.sub(_LINK, lambda link: f"<{new_target(link[1])}>{link[2]}", header)


# What a server says of storing and reusing its response (RFC 9111).

_DIRECTIVE = r'([\w-]++)\s*+(?:=\s*+("[^"]*+"|[^,\s]*+))?'


def _directives(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    text = headers.get("cache-control", "").lower()
    return [(name, value.strip('"')) for name, value in re.findall(_DIRECTIVE, text)]


def may_store(headers: Mapping[str, str]) -> bool:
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


def _until_expiry(headers: Mapping[str, str]) -> float:
    expires = timestamp(headers["expires"])
    served = timestamp(headers.get("date", ""))
    if expires is None or served is None:  # as in Expires: 0
        return 0
    return expires - served


# Where a Location or Link header leads.


def target_of(written: str, base: str, how: str) -> str:
    """A server cannot choose credentials or another scheme. `how` starts a message, as in "it redirects to"."""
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


# Undoes a body's Content-Encoding.


def decompressed(pieces: Iterator[bytes], head: Head, budget: Budget) -> Iterator[bytes]:
    """Each reader unpacks for itself, so that the buffer and the cache hold the smaller, packed bytes."""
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
    """A body can be cut short in a way that only unpacking shows."""
    if "content-encoding" not in head.headers:
        return
    budget = Budget(limits)
    try:
        deque(bounded(decompressed(body.pieces(), head, budget), budget), maxlen=0)
    except LimitExceeded:
        return  # a reader that gets so far is told
    except SourceError as error:
        raise Unavailable(error.cause, error.mend) from None
