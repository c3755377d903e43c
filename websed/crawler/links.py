"""Finds the links of a page or a style sheet, and tells which of them belong to the site that is crawled.

Every URL is first given one spelling, by `canonical`, so that no page is fetched twice.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import urljoin, urlsplit, urlunsplit

from requests.utils import requote_uri

from websed.errors import WrongBlock
from websed.limits import Budget
from websed.matching.markup import html_tree
from websed.matching.pattern import Pattern
from websed.processes import in_time
from websed.sources.http.request import is_url, origin, split_credentials, without_query

_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
_ESCAPE = re.compile(r"%[0-9a-f]{2}", re.IGNORECASE)

LONGEST_URL = 4000  # ends a site whose links grow without end
# A `..` beside an escaped slash outlives `canonical`, and a server may still go up a folder for it.
_PARENT_SEGMENT = re.compile(r"(?i)(?:/|%2f|%5c)\.\.(?:%2f|%5c|/|$)")
_EXTENSION = re.compile(r"\.[a-zA-Z]\w*$")  # it starts with a letter, so v1.2 has none

_LINKING_ELEMENTS = (
    "a[href], area[href], img[src], frame[src], iframe[src], link[href][rel~=stylesheet i], img[srcset], source[srcset]"
)
# url(a.png), with or without quotes, or @import "a.css"
_LINK_IN_STYLE = r"""(?i)url\(\s*["']?([^"')\s]+)|@import\s+["']([^"']+)"""

_WrittenLink = tuple[str, str]  # its target as it is written, and its text


class PageLinks(NamedTuple):
    """The links of one page or style sheet, as whole URLs."""

    labels: dict[str, str]  # each URL that the page points to, in order, with the text of its first link
    fragments: list[tuple[str, str]]  # the URL and the fragment of each link that has one
    anchors: frozenset[str] | None = None  # the fragments that the page itself offers, if it is HTML


def links_in_html(text: str, url: str, site_base: str, budget: Budget) -> PageLinks:
    """The links and anchors of an HTML page, parsed within the budget's time."""
    return in_time(budget, _links_in_html, text, url, site_base, budget)


def links_in_style(text: str, url: str, site_base: str) -> PageLinks:
    """The links of a style sheet: its `url()` and `@import`."""
    written = []
    for found in re.finditer(_LINK_IN_STYLE, text):
        target = found[1] or found[2]
        written.append((target, ""))
    return _resolve_all(written, url, site_base)


class SiteScope:
    """Which URLs belong to the site: those under its base or an alias of it, unless they are ignored."""

    def __init__(
        self, base: str, aliases: Sequence[str], ignored: Sequence[Pattern], new_budget: Callable[[], Budget]
    ) -> None:
        self._aliases = [_alias_base(alias) for alias in aliases]
        self.base = base
        self._ignored = ignored
        self._new_budget = new_budget

    def move_to(self, url: str) -> None:
        """Follows a redirect of the start. If that leaves the base, say for https, the site is the one it leads to."""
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
        """The part of one of the site's URLs that follows the base."""
        return own_url[len(self.base) :]

    def file_path_of(self, own_url: str) -> str:
        """As `path_of`, but a start with no slash at its end keeps its name, though it is its own base."""
        if own_url.startswith(self.base):
            return self.path_of(own_url)
        return own_url.removeprefix(urljoin(self.base, ".."))

    def includes(self, own_url: str) -> bool:
        """Whether a URL that `own_url` gave is to be crawled."""
        if len(own_url) > LONGEST_URL or _PARENT_SEGMENT.search(own_url):
            return False
        if self._is_ignored(own_url):
            return False
        return origin(own_url) == origin(self.base)

    def _is_ignored(self, own_url: str) -> bool:
        # Patterns match within a line, so one search tries both the URL and its path.
        lines = f"{own_url}\n{self.path_of(own_url)}\n"
        return any(pattern.search(lines, 0, len(lines), self._new_budget()) for pattern in self._ignored)


@lru_cache(maxsize=4096)  # the pages of a site repeat the same links
def canonical(url: str) -> str:
    """The URL without its fragment, credentials or dot segments, and escaped in one way. Raises ValueError."""
    scheme, authority, path, query, _fragment = urlsplit(requote_uri(url))
    host = authority.rpartition("@")[2].lower()
    host = host.removesuffix(_DEFAULT_PORTS.get(scheme, ""))
    if scheme == "file" and host == "localhost":
        host = ""
    if "/." in path:
        path = _without_dot_segments(path)
    path = _ESCAPE.sub(lambda escape: escape[0].upper(), path)
    return urlunsplit((scheme, host, path or "/", query, ""))


def base_of(url: str) -> str:
    """The folder of a URL that names a file, and otherwise the URL itself as a folder."""
    url = without_query(url)
    last_segment = urlsplit(url).path.rpartition("/")[2]
    if not last_segment or _EXTENSION.search(last_segment):
        return urljoin(url, ".")
    return url + "/"


def is_file_url(text: str) -> bool:
    """Whether the text is a `file:` URL."""
    return text.lower().startswith("file:/")


def _without_dot_segments(path: str) -> str:
    # The standard library does this only while it resolves a relative link, so the path is made into one.
    resolved = urljoin("http://host/", "." + path)
    return urlsplit(resolved).path


def _alias_base(alias: str) -> str:
    with suppress(ValueError):
        if is_url(alias):
            url, _credentials = split_credentials(alias)
            return base_of(canonical(url))
        if is_file_url(alias):
            return base_of(canonical(alias))
    raise WrongBlock("an alias must be a URL", "write it like https://www.example.org/docs/ or file:///srv/docs/")


def _links_in_html(text: str, url: str, site_base: str, budget: Budget) -> PageLinks:
    tree = html_tree(text, budget)
    base_element = tree.css_first("base[href]")
    if base_element is not None:
        base = base_element.attrs["href"] or ""
        with suppress(ValueError):
            url = urljoin(url, base.strip())
    elements = tree.css(_LINKING_ELEMENTS)
    links = _resolve_all(_links_of(elements), url, site_base)
    ids = [element.attributes.get("id") for element in tree.css("[id]")]
    names = [element.attributes.get("name") for element in tree.css("a[name]")]
    return links._replace(anchors=frozenset(filter(None, ids + names)))


def _links_of(elements: Iterable[Any]) -> Iterator[_WrittenLink]:
    for element in elements:
        attributes = element.attributes
        text = " ".join(element.text().split())
        label = text or attributes.get("alt") or attributes.get("title") or ""
        target = attributes.get("href") or attributes.get("src") or ""
        yield target, label

        # As in srcset="small.png 1x, large.png 2x". A comma with no blank after it may be part of a URL.
        candidates = attributes.get("srcset") or ""
        for candidate in candidates.split(", "):
            words = candidate.split()
            if words:
                yield words[0], label


def _resolve_all(written: Iterable[_WrittenLink], page_url: str, site_base: str) -> PageLinks:
    links = PageLinks({}, [])
    for link, label in written:
        if not link.strip():
            continue
        try:
            target = canonical(_resolve(link, page_url, site_base))
        except ValueError:  # it is no URL at all
            continue
        if fragment := link.strip().partition("#")[2]:
            links.fragments.append((target, fragment))
        if not link.startswith("#") and not links.labels.get(target):
            links.labels[target] = label
    return links


def _resolve(link: str, page_url: str, site_base: str) -> str:
    # In a folder, a link with one slash in front starts at the folder, as it would once the folder is served.
    if page_url.startswith("file:") and link.startswith("/") and not link.startswith("//"):
        return urljoin(site_base, "." + link)
    return urljoin(page_url, link.strip())
