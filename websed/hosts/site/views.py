"""Views of live pages, which do not wait long for the web.

A page is run in a thread of its own, and its views share that run. A view that tires of waiting takes the results that
the run has so far. For the rest it uses stored copies, and the reader's browser comes back for more. A page that was
made from local files alone is cached for a short while.
"""

from __future__ import annotations

import posixpath
import threading
import time
from concurrent.futures import Future, wait
from math import inf
from time import monotonic
from typing import NamedTuple

from websed.errors import SourceError
from websed.hosts import HostPage
from websed.hosts.site.navigation import Body, relative_link
from websed.hosts.site.pages import Rendered, render_in
from websed.settings import Settings, has_loaded_any
from websed.sources.wiki import Folder, WatchedFolder

# A page also depends on the clock, as when a run turns stale, so it is cached only long enough to spare the server.
_VIEWING_FOR_EACH_RUN = 20
MOST_SECONDS = 10
QUICK_SECONDS = 0.005
_MOST_CHARACTERS = 100_000_000

PATIENCE_SECONDS = 3
REFRESH_SECONDS = 3
MOST_WAITING = 48  # views; the server needs more threads than this
_KEPT_SECONDS = 2 * REFRESH_SECONDS + 2  # so that every reader who was told to come back finds the result
_POLL_SECONDS = 0.1

# This keeps the reader's place, and waits while they type or have the menu open.
_RELOAD_SCRIPT = f"""const reloading = setInterval(() => {{
  if (document.querySelector("input:focus, :popover-open")) return;
  clearInterval(reloading);
  location.reload();
}}, {REFRESH_SECONDS * 1000});"""


class PageView(NamedTuple):
    """A page as one reader gets it, and whether it still lacks results from the web."""

    rendered: Rendered
    is_waiting: bool


class Views:
    """Gives readers the pages of a live wiki. Threads share it."""

    def __init__(self, wiki: Folder, settings: Settings) -> None:
        self._wiki = wiki
        self._settings = settings
        self._lock = threading.Lock()
        self._runs: dict[tuple[str, str], _PageRun] = {}  # by the page's name and text
        self._cache = _PageCache()
        self._waiting = threading.Semaphore(MOST_WAITING)

    def view(self, page: str) -> PageView:
        if cached := self._cache.get(page):
            return PageView(cached, False)
        run, is_own = self._run_of(page)
        if self._waiting.acquire(blocking=False):  # or else the server would have no thread for other pages
            run.wait_until_due()
            self._waiting.release()
        run.wait_while_local()

        is_waiting = not run.outcome.done()
        if is_waiting:
            run.was_late = True
        else:
            rendered = run.outcome.result()
            if is_own or self._cache.get(page) is rendered:
                return PageView(rendered, False)
        # Local files may have changed since the run read them, so their blocks are run again.
        return PageView(render_in(run.host.so_far(), self._wiki, page, self._settings), is_waiting)

    def _run_of(self, page: str) -> tuple[_PageRun, bool]:
        """The page's current run, and whether this view started it."""
        try:
            key = page, self._wiki.text(page)
        except SourceError:  # the run will say why
            key = page, ""
        with self._lock:
            self._runs = {each: run for each, run in self._runs.items() if not run.is_over}
            is_new = key not in self._runs
            if is_new:
                wiki = self._cache.wiki_for(page, self._wiki)
                self._runs[key] = _PageRun(wiki, page, self._settings, self._cache)
            return self._runs[key], is_new


def render_without_waiting(wiki: Folder, page: str, settings: Settings) -> Rendered:
    """Renders a page from local files and stored copies."""
    return render_in(HostPage(wiki, settings, page).so_far(), wiki, page, settings)


def reloading(body: Body, name: str) -> Body:
    """Makes a page come back for the results that it still lacks. `name` is the page's, in the site."""
    # Without a target, a browser whose address has a #fragment would only scroll there.
    target = relative_link(name, posixpath.dirname(name))
    refresh = f'<noscript><meta http-equiv="refresh" content="{REFRESH_SECONDS}; url={target}"></noscript>'
    return body._replace(html=refresh + body.html, script=_RELOAD_SCRIPT)


class _PageRun:
    """One rendering of a page, in a thread of its own."""

    def __init__(self, wiki: Folder, page: str, settings: Settings, cache: _PageCache) -> None:
        self.host = HostPage(wiki, settings, page)
        self.outcome: Future[Rendered] = Future()
        self.was_late = False
        self._cache = cache
        self._started = time.monotonic()
        self._due = self._started + PATIENCE_SECONDS
        self._ended = inf
        threading.Thread(target=self._render, args=(wiki, page, settings), daemon=True).start()

    def _render(self, wiki: Folder, page: str, settings: Settings) -> None:
        try:
            rendered = render_in(self.host, wiki, page, settings)
            if not (rendered.errors or self.host.has_used_the_web or has_loaded_any()):
                self._cache.keep(page, rendered, wiki, self._started)
            self.outcome.set_result(rendered)
        except Exception as error:  # it is the views' to report
            self.outcome.set_exception(error)
        self._ended = time.monotonic()

    @property
    def is_over(self) -> bool:
        if self.was_late:
            return time.monotonic() > self._ended + _KEPT_SECONDS
        return self.outcome.done()

    def wait_until_due(self) -> None:
        wait([self.outcome], max(self._due - time.monotonic(), 0))

    def wait_while_local(self) -> None:
        """Waits until the run ends or turns to the web, since nothing can stand in for work on local files."""
        while not self.outcome.done() and not self.host.has_used_the_web:
            wait([self.outcome], _POLL_SECONDS)


class _CachedPage(NamedTuple):
    rendered: Rendered
    wiki: WatchedFolder
    expires: float


class _PageCache:
    """Pages that were just made, to show again while nothing that they were made from has changed.

    Threads share it. Its dictionary of pages is replaced and never changed, so at worst a page is not kept.
    """

    def __init__(self) -> None:
        self._pages: dict[str, _CachedPage] = {}
        self._quick: set[str] = set()

    def wiki_for(self, page: str, wiki: Folder) -> Folder:
        """The folder to make the page from. It is watched, unless that would take about as long as the page does."""
        return wiki if page in self._quick else WatchedFolder(wiki.root)

    def get(self, page: str) -> Rendered | None:
        cached = self._pages.get(page)
        if cached and monotonic() < cached.expires and cached.wiki.is_unchanged():
            return cached.rendered
        return None

    def keep(self, page: str, rendered: Rendered, wiki: Folder, started: float) -> None:
        """Caches a page that was made from that folder alone."""
        now = monotonic()
        if now - started < QUICK_SECONDS:
            self._quick.add(page)
            return
        self._quick.discard(page)
        if not isinstance(wiki, WatchedFolder):
            return
        expires = started + min((now - started) * _VIEWING_FOR_EACH_RUN, MOST_SECONDS)
        pages = {name: cached for name, cached in self._pages.items() if now < cached.expires}
        pages[page] = _CachedPage(rendered, wiki, expires)
        if sum(len(cached.rendered.body) for cached in pages.values()) <= _MOST_CHARACTERS:
            self._pages = pages
