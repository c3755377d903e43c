"""The links that a crawl has seen, and those that it has yet to follow."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

from websed.errors import SourceError


class Link(NamedTuple):
    url: str  # as it was first seen, before any redirect
    order: int  # 0 for the start
    depth: int
    backlinks: list[dict[str, str]]  # the item holds this very list, so it gains those that are found later

    def add_backlink(self, page_url: str, text: str) -> None:
        # A page's links are added together, so a repeat can only be of the last one.
        if self.backlinks and self.backlinks[-1]["url"] == page_url:
            return
        self.backlinks.append({"url": page_url, "text": text})

    def merge_backlinks(self, other: Link) -> None:
        known = {backlink["url"] for backlink in self.backlinks}
        for backlink in other.backlinks:
            if backlink["url"] not in known:
                self.backlinks.append(backlink)


class Frontier:
    """Used by one thread only, so that the order is the same on every run."""

    def __init__(self, start_url: str) -> None:
        self.start = Link(start_url, order=0, depth=0, backlinks=[])
        self._seen = {start_url: self.start}  # the targets of redirects too
        self._redirects: dict[str, str] = {}
        self._queue: deque[Link] = deque()
        self._last_order = 0

    @property
    def waiting(self) -> int:
        return len(self._queue)

    def find(self, url: str) -> Link | None:
        return self._seen.get(url)

    def add(self, url: str, depth: int) -> Link:
        self._last_order += 1
        link = Link(url, self._last_order, depth, backlinks=[])
        self._seen[url] = link
        self._queue.append(link)
        return link

    def pop(self) -> Link:
        return self._queue.popleft()

    def add_redirect(self, url: str, target: str) -> None:
        """Raises if it closes a loop, whose other parts may have been met by way of other links."""
        last = target
        while last != url and last in self._redirects:
            last = self._redirects[last]
        if last == url:
            self._redirects.pop(url, None)
            raise SourceError("it redirects in a loop")
        self._redirects[url] = target

    def claim(self, link: Link, target: str) -> bool:
        """Whether `link` is the one to fetch the URL that it redirects to. If another is, that gets its backlinks."""
        owner = self._seen.setdefault(target, link)
        if owner is link:
            return True
        owner.merge_backlinks(link)
        self._seen[link.url] = owner
        return False
