"""Which link targets a scraped value may make, and what it may be within code."""

from __future__ import annotations

import re

_WEB_SCHEMES = ("http", "https")
_SCHEMES_THAT_RUN_CODE = ("javascript", "vbscript", "data")


def _scheme(target: str) -> str | None:
    # Browsers pass over spaces and control characters around and within a scheme.
    as_read = re.sub(r"[\x00-\x20]", "", target).lower()
    found = re.match(r"([a-z][a-z0-9+.-]*):", as_read)
    if not found:
        return None
    return found[1]


def is_web_url(target: str) -> bool:
    return _scheme(target) in _WEB_SCHEMES


def is_safe_target(target: str, authors_start: str) -> bool:
    """`authors_start` is the part of the target that stands before its first value."""
    scheme = _scheme(target)
    if scheme is None or scheme in _WEB_SCHEMES:
        return True
    if scheme in _SCHEMES_THAT_RUN_CODE:
        return False
    # Another scheme, such as mailto:, is the author's to choose and never a source's.
    return scheme == _scheme(authors_start)


def as_code(value: str) -> str:
    """In a script or a style, a value stays only if it is a number, a colour or a bare word."""
    if re.fullmatch(r"-?[0-9.]+%?|#?[a-zA-Z0-9]+", value):
        return value
    return ""
