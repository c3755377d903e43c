"""Reads the headers of a response."""

from __future__ import annotations

import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

_SECRET_WORDS = ("cookie", "authorization", "token", "secret", "api-key", "session")


def is_secret(header: str) -> bool:
    name = header.lower()
    return any(word in name for word in _SECRET_WORDS)


def without_secrets(headers: Mapping[str, str]) -> dict[str, str]:
    """The headers that may be stored and shown, with their names in lower case."""
    return {name.lower(): value for name, value in headers.items() if not is_secret(name)}


def _timestamp(date: str) -> float | None:
    try:
        return parsedate_to_datetime(date).timestamp()
    except (ValueError, OverflowError):
        return None


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that the server asks a client to wait. It may give a number or a date."""
    text = headers.get("retry-after", "").strip()
    if text.isascii() and text.isdigit():
        return float(text)
    until = _timestamp(text)
    if until is None:
        return 0
    return until - time.time()


def validators(headers: Mapping[str, str]) -> dict[str, str]:
    """The request headers that ask whether a stored response with these headers has changed."""
    conditions = {}
    if "etag" in headers:
        conditions["If-None-Match"] = headers["etag"]
    modified = _timestamp(headers.get("last-modified", ""))
    served = _timestamp(headers.get("date", ""))
    # A log served in the second that it was written may have grown within that second (RFC 9110, 8.8.2.2).
    if modified is not None and (served is None or served > modified):
        conditions["If-Modified-Since"] = headers["last-modified"]
    return conditions
