"""Finds the links of a page or a style sheet."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urljoin

from websed.crawler.scope import canonical
from websed.language.views.dom import html_tree
from websed.limits import Budget
from websed.processes import in_time

_LINKING_ELEMENTS = (
    "a[href], area[href], img[src], frame[src], iframe[src], link[href][rel~=stylesheet i], img[srcset], source[srcset]"
)
# url(a.png), with or without quotes, or @import "a.css"
_LINK_IN_STYLE = r"""(?i)url\(\s*["']?([^"')\s]+)|@import\s+["']([^"']+)"""

_WrittenLink = tuple[str, str]  # its target as it is written, and its text


class Links(NamedTuple):
    labels: dict[str, str]  # each URL that the page points to, in order, with the text of its first link
    fragments: list[tuple[str, str]]  # the URL and the fragment of each link that has one
    anchors: frozenset[str] | None = None  # the fragments that the page itself offers, if it is HTML


def links_in_html(text: str, url: str, site_base: str, budget: Budget) -> Links:
    return in_time(budget, _links_in_html, text, url, site_base, budget)


def _links_in_html(text: str, url: str, site_base: str, budget: Budget) -> Links:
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


def links_in_style(text: str, url: str, site_base: str) -> Links:
    written = []
    for found in re.finditer(_LINK_IN_STYLE, text):
        target = found[1] or found[2]
        written.append((target, ""))
    return _resolve_all(written, url, site_base)


def _resolve_all(written: Iterable[_WrittenLink], page_url: str, site_base: str) -> Links:
    links = Links({}, [])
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
