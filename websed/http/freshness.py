"""What a server says of storing and reusing its response (RFC 9111)."""

from __future__ import annotations

import re
from collections.abc import Mapping
from math import inf

from websed.http.headers import timestamp, whole_number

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
