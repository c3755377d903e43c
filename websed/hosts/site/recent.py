"""Pages that were just made, to show again for as long as nothing that they were made from has changed."""

from __future__ import annotations

from time import monotonic
from typing import NamedTuple

from websed.hosts.site.pages import Rendered
from websed.sources.watching import WatchedFolder
from websed.sources.wiki import Folder

# A page also depends on the clock, as when a run turns stale, so it is kept only long enough to spare the server.
_VIEWING_FOR_EACH_RUN = 20
MOST_SECONDS = 10
QUICK_SECONDS = 0.005
_MOST_CHARACTERS = 100_000_000


class _Recent(NamedTuple):
    rendered: Rendered
    wiki: WatchedFolder
    expires: float


class RecentPages:
    """Threads share it. Its dictionary of pages is replaced and never changed, so at worst a page is not kept."""

    def __init__(self) -> None:
        self._pages: dict[str, _Recent] = {}
        self._quick: set[str] = set()

    def wiki_for(self, page: str, wiki: Folder) -> Folder:
        """The folder to make the page from. It is watched, unless that would take about as long as the page does."""
        return wiki if page in self._quick else WatchedFolder(wiki.root)

    def get(self, page: str) -> Rendered | None:
        recent = self._pages.get(page)
        if recent and monotonic() < recent.expires and recent.wiki.is_unchanged():
            return recent.rendered
        return None

    def keep(self, page: str, rendered: Rendered, wiki: Folder, started: float) -> None:
        """For a page that was made from that folder alone."""
        now = monotonic()
        if now - started < QUICK_SECONDS:
            self._quick.add(page)
            return
        self._quick.discard(page)
        if not isinstance(wiki, WatchedFolder):
            return
        expires = started + min((now - started) * _VIEWING_FOR_EACH_RUN, MOST_SECONDS)
        pages = {name: recent for name, recent in self._pages.items() if now < recent.expires}
        pages[page] = _Recent(rendered, wiki, expires)
        if sum(len(recent.rendered.body) for recent in pages.values()) <= _MOST_CHARACTERS:
            self._pages = pages
