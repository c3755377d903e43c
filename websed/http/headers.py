"""Reads the headers of a response."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from websed.masking import masked_parameters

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
