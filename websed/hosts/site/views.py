"""Views of live pages, which do not wait long for the web.

A page is run in a thread of its own, and its views share that run. A view that tires of waiting takes the results that
the run has so far. For the rest it uses stored copies, and the reader's browser comes back for more. A page that was
made from local files alone is cached for a short while.
"""

from __future__ import annotations

import gc
import posixpath
import threading
import time
from concurrent.futures import Future, wait
from html import escape
from math import inf
from time import monotonic
from typing import NamedTuple

from websed.errors import SourceError
from websed.hosts import HostPage
from websed.hosts.site.layout import asset
from websed.hosts.site.navigation import Body, relative_link
from websed.hosts.site.pages import Rendered, render_in, title_of
from websed.settings import Settings, has_loaded_any
from websed.sources.wiki import Folder, WatchedFolder

# A page also depends on the clock, as when a run turns stale, so it is cached only long enough to spare the server.
_VIEWING_FOR_EACH_RUN = 20
MOST_SECONDS = 10
QUICK_SECONDS = 0.005
_MOST_CHARACTERS = 100_000_000

PATIENCE_SECONDS = 3
LONG_READ_SECONDS = 5  # after which a browser is told how far the reading of local files has got
MOST_WAITING = 48  # views; the server needs more threads than this
# A late run's result is shown to anyone at first, and then only to those who waited for it.
_SHARED_SECONDS = 8
_KEPT_SECONDS = 60
_POLL_SECONDS = 0.1
_LARGE_PAGE_SECONDS = 1

RUN = "websed-run"  # in a query: the run that a reader has waited for
PROGRESS = "websed-progress"  # the name at which a page that waits asks after its run


class Waiting(NamedTuple):
    """The run that a page waits for, and how far it had got when the page was made."""

    run: str
    progress: str
    is_reading: bool  # local files, and not the web


class PageView(NamedTuple):
    """A page as one reader gets it, and what it waits for if it still lacks results from the web."""

    rendered: Rendered
    waiting: Waiting | None = None


class Views:
    """Gives readers the pages of a live wiki. Threads share it."""

    def __init__(self, wiki: Folder, settings: Settings) -> None:
        self._wiki = wiki
        self._settings = settings
        self._lock = threading.Lock()
        self._runs: dict[tuple[str, str], _PageRun] = {}  # by the page's name and text
        self._cache = _PageCache()
        self._waiting = threading.Semaphore(MOST_WAITING)

    def view(self, page: str, awaited: str = "", shows_progress: bool = False) -> PageView:
        """`awaited` names the run that this reader has waited for. Only a browser `shows_progress`, and comes back."""
        if cached := self._cache.get(page):
            return PageView(cached)
        run, is_own = self._run_of(page, awaited)
        if self._waiting.acquire(blocking=False):  # or else the server would have no thread for other pages
            run.wait_until_due()
            self._waiting.release()
        run.wait_while_local(LONG_READ_SECONDS if shows_progress else inf)

        waiting = run.waiting()
        if waiting:
            run.was_late = True
            if waiting.is_reading:
                return PageView(_page_of_progress(page, len(run.host.paths_read)), waiting)
        else:
            rendered = run.outcome.result()
            if is_own or self._cache.get(page) is rendered or (awaited == run.name and run.is_current()):
                return PageView(rendered)
        # Local files may have changed since the run read them, so their blocks are run again.
        return PageView(render_in(run.host.so_far(), self._wiki, page, self._settings), waiting)

    def progress(self, name: str) -> str:
        """A text that changes whenever the run of that name has more results. It is empty once the run has ended."""
        with self._lock:
            waiting = next((run.waiting() for run in self._runs.values() if run.name == name), None)
        return waiting.progress if waiting else ""

    def _run_of(self, page: str, awaited: str) -> tuple[_PageRun, bool]:
        """The page's current run, and whether this view started it."""
        try:
            key = page, self._wiki.text(page)
        except SourceError:  # the run will say why
            key = page, ""
        with self._lock:
            self._runs = {each: run for each, run in self._runs.items() if run.serves(run.name)}
            is_new = key not in self._runs or not self._runs[key].serves(awaited)
            if is_new:
                wiki = self._cache.wiki_for(page, self._wiki)
                self._runs[key] = _PageRun(wiki, page, self._settings, self._cache)
            return self._runs[key], is_new


def render_without_waiting(wiki: Folder, page: str, settings: Settings) -> Rendered:
    """Renders a page from local files and stored copies."""
    return render_in(HostPage(wiki, settings, page).so_far(), wiki, page, settings)


def _page_of_progress(page: str, files: int) -> Rendered:
    title = title_of(page, "")
    return Rendered(title, f"<h1>{escape(title)}</h1><p>Files read so far: {files:,}.</p>", [], [], set(), set())


def with_waiting(body: Body, name: str, waiting: Waiting | None) -> Body:
    """Has a page say that it waits, and come back for the rest. `name` is the page's, in the site.

    Once it has all, the script only takes the run out of its address.
    """
    if not waiting:
        return body._replace(script=asset("waiting.js"))
    query = f"?{RUN}={waiting.run}"
    url = relative_link(PROGRESS, posixpath.dirname(name)) + query
    news = "A source has not answered yet, so results may be missing or old."
    if waiting.is_reading:
        news = "This page is being made from its files."
    bar = (
        f'<p id="site-waiting" role="status" data-run="{waiting.run}" data-progress="{waiting.progress}" '
        f'data-url="{url}"><span>{news}</span> '
        f'<a href="{query}">Look again</a></p>'
    )
    return body._replace(html=bar + body.html, script=asset("waiting.js"), asks_server=True)


class _CountingPage(HostPage):
    @property
    def blocks_answered(self) -> int:
        """How many of the blocks that may wait for the web have their results."""
        return len(self._session.remote_results)


class _PageRun:
    """One rendering of a page, in a thread of its own."""

    def __init__(self, wiki: Folder, page: str, settings: Settings, cache: _PageCache) -> None:
        self.name = str(time.time_ns())
        self.host = _CountingPage(wiki, settings, page)
        self.outcome: Future[Rendered] = Future()
        self.was_late = False
        self._cache = cache
        self._wiki = wiki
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
        if self._ended - self._started > _LARGE_PAGE_SECONDS:
            gc.collect()  # the reports of earlier views stand in cycles, and the collector seldom comes by itself

    def waiting(self) -> Waiting | None:
        if self.outcome.done():
            return None
        if self.host.has_used_the_web:
            return Waiting(self.name, str(self.host.blocks_answered), is_reading=False)
        return Waiting(self.name, f"{len(self.host.paths_read)} files", is_reading=True)

    def is_current(self) -> bool:
        """Whether it was made from local files alone, and none has changed."""
        return not self.host.has_used_the_web and isinstance(self._wiki, WatchedFolder) and self._wiki.is_unchanged()

    def serves(self, awaited: str) -> bool:
        """Whether it is new enough for a reader who has waited for that run, or for none."""
        if self.was_late:
            return time.monotonic() < self._ended + (_KEPT_SECONDS if awaited == self.name else _SHARED_SECONDS)
        return not self.outcome.done()

    def wait_until_due(self) -> None:
        wait([self.outcome], max(self._due - time.monotonic(), 0))

    def wait_while_local(self, age: float) -> None:
        """Waits until the run ends, turns to the web or has that age, since nothing can stand in for local files."""
        while not self.outcome.done() and not self.host.has_used_the_web and time.monotonic() < self._started + age:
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
