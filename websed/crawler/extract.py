"""Finds the links of a page or a style sheet, and gives each URL one spelling."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urljoin, urlsplit, urlunsplit

from requests.utils import requote_uri

from websed.limits import Budget
from websed.views.dom import html_tree

_LINKING = (
    "a[href], area[href], img[src], frame[src], iframe[src], link[href][rel~=stylesheet i], img[srcset], source[srcset]"
)
_IN_STYLE = r"""(?i)url\(\s*["']?([^"')\s]+)|@import\s+["']([^"']+)"""
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


@lru_cache(maxsize=4096)
def canonical(url: str) -> str:
    """Without its fragment, credentials or dot segments, and escaped in one way. Raises ValueError."""
    scheme, host, path, query, _ = urlsplit(requote_uri(url))
    host = host.rpartition("@")[2].lower().removesuffix(_DEFAULT_PORTS.get(scheme, ""))
    if "/." in path:
        path = urlsplit(urljoin("http://host/", "." + path)).path
    path = re.sub(r"%[0-9a-f]{2}", lambda escape: escape[0].upper(), path, flags=re.IGNORECASE)
    return urlunsplit((scheme, host, path or "/", query, ""))


def links_in_html(text: str, url: str, top: str, budget: Budget) -> dict[str, str]:
    """Each URL that the page points to, in order, with the text of its first link."""
    tree = html_tree(text, budget)
    if (base := tree.css_first("base[href]")) is not None:
        with suppress(ValueError):
            url = urljoin(url, (base.attrs["href"] or "").strip())

    def written() -> Iterator[tuple[str, str]]:
        for node in tree.css(_LINKING):
            attributes = node.attributes
            label = " ".join(node.text().split()) or attributes.get("alt") or attributes.get("title") or ""
            yield attributes.get("href") or attributes.get("src") or "", label
            yield from (
                (each.split()[0], label) for each in (attributes.get("srcset") or "").split(", ") if each.strip()
            )

    return _resolved(written(), url, top)


def links_in_style(text: str, url: str, top: str) -> dict[str, str]:
    return _resolved(((found[1] or found[2], "") for found in re.finditer(_IN_STYLE, text)), url, top)


def _resolved(written: Iterator[tuple[str, str]], base: str, top: str) -> dict[str, str]:
    """In a folder, a link that starts with a slash starts at `top`, as it would once the folder is served."""
    links: dict[str, str] = {}
    for link, label in written:
        with suppress(ValueError):
            if link.strip() and not link.startswith("#"):
                is_from_top = base.startswith("file:") and re.match(r"/(?!/)", link)
                target = canonical(urljoin(top, "." + link) if is_from_top else urljoin(base, link.strip()))
                links[target] = links.get(target) or label
    return links
