"""Reads the headers of a response."""

from __future__ import annotations

import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

_SECRET_WORDS = ("cookie", "authorization", "token", "secret", "api-key", "session")


def is_secret(header: str) -> bool:
    return any(word in header.lower() for word in _SECRET_WORDS)


def _moment(text: str | None) -> float | None:
    try:
        return parsedate_to_datetime(text or "").timestamp()
    except (ValueError, OverflowError):
        return None


def retry_after(headers: Mapping[str, str]) -> float:
    text = headers.get("retry-after", "").strip()
    return float(text) if text.isascii() and text.isdigit() else (_moment(text) or 0) - time.time()


def validators(headers: Mapping[str, str]) -> dict[str, str]:
    conditions = {"If-None-Match": headers["etag"]} if "etag" in headers else {}
    modified, served = _moment(headers.get("last-modified")), _moment(headers.get("date"))
    # A log served in the second that it was written may have grown within that second (RFC 9110, 8.8.2.2).
    if modified is not None and (served is None or served > modified):
        conditions["If-Modified-Since"] = headers["last-modified"]
    return conditions
