"""Which URLs belong to the site that is crawled."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urljoin, urlsplit, urlunsplit

from requests.utils import requote_uri

from websed.errors import WrongBlock
from websed.limits import Budget
from websed.matching.pattern import Pattern
from websed.sources.http.policy import origin
from websed.sources.http.request import is_url, split_credentials, without_query

# Gives each URL one spelling, so that no page is fetched twice.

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


# Which URLs belong to the site that is crawled.

LONGEST_URL = 4000  # ends a site whose links grow without end
# A `..` beside an escaped slash outlives `canonical`, and a server may still go up a folder for it.
_PARENT_SEGMENT = re.compile(r"(?i)(?:/|%2f|%5c)\.\.(?:%2f|%5c|/|$)")
_EXTENSION = re.compile(r"\.[a-zA-Z]\w*$")  # it starts with a letter, so v1.2 has none


class Scope:
    def __init__(
        self, base: str, aliases: Sequence[str], ignored: Sequence[Pattern], new_budget: Callable[[], Budget]
    ) -> None:
        self._aliases = [_alias_base(alias) for alias in aliases]
        self.base = base
        self._ignored = ignored
        self._new_budget = new_budget

    def move_to(self, url: str) -> None:
        """Where the start redirects out of its base, say to https, the site is the one that it leads to."""
        if not url.startswith(self.base):
            self._aliases.append(self.base)
            self.base = base_of(url)

    def own_url(self, url: str) -> str | None:
        """The URL with the site's base in place of any alias, or None if it is outside the site."""
        longest = ""
        for base in (self.base, *self._aliases):
            is_under = url.startswith(base) or url + "/" == base
            if is_under and len(base) > len(longest):
                longest = base
        if not longest:
            return None
        return self.base + url[len(longest) :]

    def path_of(self, own_url: str) -> str:
        return own_url[len(self.base) :]

    def file_path_of(self, own_url: str) -> str:
        """As `path_of`, but a start with no slash at its end keeps its name, though it is its own base."""
        if own_url.startswith(self.base):
            return self.path_of(own_url)
        return own_url.removeprefix(urljoin(self.base, ".."))

    def includes(self, own_url: str) -> bool:
        if len(own_url) > LONGEST_URL or _PARENT_SEGMENT.search(own_url):
            return False
        if self._is_ignored(own_url):
            return False
        return origin(own_url) == origin(self.base)

    def _is_ignored(self, own_url: str) -> bool:
        # Patterns match within a line, so one search tries both the URL and its path.
        lines = f"{own_url}\n{self.path_of(own_url)}\n"
        return any(pattern.search(lines, 0, len(lines), self._new_budget()) for pattern in self._ignored)


def _alias_base(alias: str) -> str:
    with suppress(ValueError):
        if is_url(alias):
            url, _credentials = split_credentials(alias)
            return base_of(canonical(url))
        if is_file_url(alias):
            return base_of(canonical(alias))
    raise WrongBlock("an alias must be a URL", "write it like https://www.example.org/docs/ or file:///srv/docs/")


def base_of(url: str) -> str:
    """The folder of a URL that names a file, and otherwise the URL itself as a folder."""
    url = without_query(url)
    last_segment = urlsplit(url).path.rpartition("/")[2]
    if not last_segment or _EXTENSION.search(last_segment):
        return urljoin(url, ".")
    return url + "/"
