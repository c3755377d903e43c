"""Which link targets a scraped value may make."""

from __future__ import annotations

import re

_RUNS_CODE = ("javascript", "vbscript", "data")


def _scheme(target: str) -> str | None:
    # Browsers pass over spaces and control characters around and within a scheme.
    found = re.match(r"([a-z][a-z0-9+.-]*):", re.sub(r"[\x00-\x20]", "", target).lower())
    return found[1] if found else None


def is_web_url(target: str) -> bool:
    return _scheme(target) in ("http", "https")


def is_safe_target(target: str, authors_start: str) -> bool:
    """True of http, https and relative targets, and of a scheme such as mailto: that the author wrote out."""
    scheme = _scheme(target)
    return scheme in (None, "http", "https") or (scheme == _scheme(authors_start) and scheme not in _RUNS_CODE)
