"""Pages that were just made, to show again for as long as nothing that they were made from has changed."""

from __future__ import annotations

from time import monotonic
from typing import NamedTuple

from websed.hosts.site.pages import Rendered
from websed.sources.watching import WatchedFolder

# A page also depends on the clock, as when a run turns stale, so it is kept only long enough to spare the server.
_VIEWING_FOR_EACH_RUN = 20
MOST_SECONDS = 10
_MOST_CHARACTERS = 100_000_000


class _Recent(NamedTuple):
    rendered: Rendered
    wiki: WatchedFolder
    expires: float


class RecentPages:
    """Threads share it. Its dictionary is replaced and never changed, so at worst a page is not kept."""

    def __init__(self) -> None:
        self._pages: dict[str, _Recent] = {}

    def get(self, page: str) -> Rendered | None:
        recent = self._pages.get(page)
        if recent and monotonic() < recent.expires and recent.wiki.is_unchanged():
            return recent.rendered
        return None

    def keep(self, page: str, rendered: Rendered, wiki: WatchedFolder, started: float) -> None:
        """For a page that was made from that folder alone."""
        now = monotonic()
        expires = started + min((now - started) * _VIEWING_FOR_EACH_RUN, MOST_SECONDS)
        pages = {name: recent for name, recent in self._pages.items() if now < recent.expires}
        pages[page] = _Recent(rendered, wiki, expires)
        if sum(len(recent.rendered.body) for recent in pages.values()) <= _MOST_CHARACTERS:
            self._pages = pages
