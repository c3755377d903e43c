"""Gives each URL one spelling, so that no page is fetched twice."""

from __future__ import annotations

import re
from functools import lru_cache
from urllib.parse import urljoin, urlsplit, urlunsplit

from requests.utils import requote_uri

_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
_ESCAPE = re.compile(r"%[0-9a-f]{2}", re.IGNORECASE)


def is_file_url(text: str) -> bool:
    return text.lower().startswith("file:/")


@lru_cache(maxsize=4096)  # the pages of a site repeat the same links
def canonical(url: str) -> str:
    """Without its fragment, credentials or dot segments, and escaped in one way. Raises ValueError."""
    scheme, authority, path, query, _fragment = urlsplit(requote_uri(url))
    host = authority.rpartition("@")[2].lower()
    host = host.removesuffix(_DEFAULT_PORTS.get(scheme, ""))
    if scheme == "file" and host == "localhost":
        host = ""
    if "/." in path:
        path = _without_dot_segments(path)
    path = _ESCAPE.sub(lambda escape: escape[0].upper(), path)
    return urlunsplit((scheme, host, path or "/", query, ""))


def _without_dot_segments(path: str) -> str:
    # The standard library does this only while it resolves a relative link, so the path is made into one.
    resolved = urljoin("http://host/", "." + path)
    return urlsplit(resolved).path
