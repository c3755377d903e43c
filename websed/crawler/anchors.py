"""Finds the links to a part of a page that the page does not have."""

from __future__ import annotations

from collections.abc import Iterator
from urllib.parse import unquote

from websed.crawler.frontier import Frontier


class Anchors:
    """A link may be seen before its page, so links are judged when the crawl ends."""

    def __init__(self, frontier: Frontier) -> None:
        self._frontier = frontier
        self._names_by_page: dict[int, frozenset[str]] = {}  # by the order of the page's link
        self._first_holders: dict[tuple[str, str], str] = {}  # by the link's target and fragment

    def add_page(self, order: int, names: frozenset[str]) -> None:
        self._names_by_page[order] = names

    def add_link(self, target: str, fragment: str, page_url: str) -> None:
        name = fragment.partition(":~:")[0]  # what follows is text for the browser to find
        is_route = name.startswith(("/", "!"))  # for a script
        if name and name.lower() != "top" and not is_route:
            self._first_holders.setdefault((target, name), page_url)

    def missing(self) -> Iterator[tuple[str, str]]:
        """Each such link, and the first page that holds it. Only HTML pages that were read are judged."""
        for (target, name), page_url in self._first_holders.items():
            link = self._frontier.find(target)
            names = self._names_by_page.get(link.order) if link else None
            if names is not None and name not in names and unquote(name) not in names:
                yield f"{target}#{name}", page_url
