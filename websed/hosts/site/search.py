"""Searches the names of pages, what their authors wrote, what their blocks show, and the tests of their reports.

Of a block's output only single words are kept, so a result never repeats a verdict, which may have changed since.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Sequence
from concurrent.futures import Future, wait
from functools import lru_cache, partial
from html import escape
from math import inf
from time import monotonic
from typing import NamedTuple
from unicodedata import normalize

from websed.errors import WebSedError
from websed.hosts.site.layout import asset
from websed.hosts.site.navigation import Body, html_name, label_of, relative_link
from websed.hosts.site.pages import title_of
from websed.hosts.site.sanitising import authors_html
from websed.hosts.site.views import PATIENCE_SECONDS, Views
from websed.language.pages import find_blocks
from websed.limits import Budget
from websed.matching.markup import shown_text
from websed.output.findable import Findable, findable_in, fragment_for
from websed.records.wording import plural
from websed.settings import Settings
from websed.sources.block_secrets import without_secrets
from websed.sources.wiki import Folder
from websed.threads import DaemonThreads

_MOST_WORDS = 20
# search.js has the same three.
_BEFORE, _AFTER = 60, 140  # characters of an excerpt, around the first word found
_MOST_NAMED = 10  # tests or words of one page
_LONGEST_OUTPUT = 100_000  # characters of a page's distinct words
_PAGES_KEPT = 5000
_PAGES_AT_ONCE = 4
_SEARCHING_FOR_EACH_RUN = 20
_UNSHOWN = r"(?s)<(template|noscript)\b.*?(?:</\1>|\Z)"
_counted = partial(plural, many=None, decimal=".")


class Shown(NamedTuple):
    """What the search knows of a page once its blocks have run."""

    words: str = ""
    tests: Findable = Findable()

    @classmethod
    def of(cls, html: str, entry: SearchEntry) -> Shown:
        """From the page's HTML, less the words that its entry has already."""
        text = shown_text(re.sub(_UNSHOWN, "", html).replace("><", "> <"))
        known = set(f"{entry.title} {entry.text}".split())
        words = (word for word in dict.fromkeys(normalize("NFC", text).split()) if word not in known)
        return cls(" ".join(words)[:_LONGEST_OUTPUT], findable_in(html))


class SearchEntry(NamedTuple):
    """What the search knows of one page."""

    page: str
    title: str
    text: str = ""
    has_blocks: bool = False
    shown: Shown = Shown()

    @property
    def url(self) -> str:
        return relative_link(html_name(self.page), "")


def entry_for(wiki: Folder, page: str, settings: Settings, html: str = "") -> SearchEntry:
    """A page's entry. Without its `html`, that has only what the author wrote."""
    try:
        entry = _entry(page, wiki.text(page), settings)
    except WebSedError:  # the page says why, and can still be found by its name
        return SearchEntry(page, label_of(page))
    return entry._replace(shown=Shown.of(html, entry)) if html and entry.has_blocks else entry


@lru_cache(maxsize=_PAGES_KEPT)
def _entry(page: str, source: str, settings: Settings) -> SearchEntry:
    budget = Budget(settings.limits).within("page_seconds", "the page")
    html = authors_html(_without_blocks(source), settings, budget)
    title = title_of(page, html)
    text = " ".join(shown_text(html).split())
    if html.startswith("<h1"):
        text = text.removeprefix(title).lstrip()
    return SearchEntry(page, title, normalize("NFC", text), bool(find_blocks(source)))


def _without_blocks(source: str) -> str:
    blocks = find_blocks(source)
    starts = [0, *(block.end for block in blocks)]
    ends = [*(block.start for block in blocks), len(source)]
    parts = []
    for start, end, block in zip(starts, ends, [*blocks, None]):
        parts.append(without_secrets(source[start:end]))
        if block and block.error:  # where it ends is not known
            break
    return " ".join(parts)


class _Reading(NamedTuple):
    """What one view of a page showed."""

    shown: Shown = Shown()
    expires: float = -inf
    is_whole: bool = False


class LiveSearch:
    """The search of a live wiki, which views the pages that have blocks. Threads share it.

    A page is viewed again only once twenty times as long as it took has passed.
    """

    def __init__(self, wiki: Folder, settings: Settings, views: Views) -> None:
        self._wiki = wiki
        self._settings = settings
        self._views = views
        self._threads = DaemonThreads(_PAGES_AT_ONCE)
        self._lock = threading.Lock()
        self._viewing: dict[str, Future[None]] = {}
        self._readings: dict[str, _Reading] = {}

    def results(self, pages: Sequence[str], query: str) -> Body:
        entries = [entry_for(self._wiki, page, self._settings) for page in pages]
        if not query.split():
            return _results(entries, query)
        viewing = self._view_again([entry.page for entry in entries if entry.has_blocks])
        wait(viewing.values(), PATIENCE_SECONDS)
        readings = {page: self._readings.get(page, _Reading()) for page in viewing}
        unfinished = sum(not (viewing[page].done() and each.is_whole) for page, each in readings.items())
        entries = [entry._replace(shown=readings.get(entry.page, _Reading()).shown) for entry in entries]
        return _results(entries, query, unfinished)

    def _view_again(self, pages: Sequence[str]) -> dict[str, Future[None]]:
        """Starts a view of each page that is due for one, and forgets the pages that are gone."""
        with self._lock:
            for page in self._viewing.keys() - set(pages):
                del self._viewing[page]
                self._readings.pop(page, None)
            for page in pages:
                is_due = monotonic() >= self._readings.get(page, _Reading()).expires
                if page not in self._viewing or (is_due and self._viewing[page].done()):
                    self._viewing[page] = self._threads.submit(self._view, page)
            return self._viewing.copy()

    def _view(self, page: str) -> None:
        started = monotonic()
        rendered, waiting = self._views.view(page)
        shown = Shown.of(rendered.body, entry_for(self._wiki, page, self._settings))
        expires = -inf if waiting else started + (monotonic() - started) * _SEARCHING_FOR_EACH_RUN
        self._readings[page] = _Reading(shown, expires, is_whole=not waiting)


def _results(entries: Sequence[SearchEntry], query: str, unfinished: int = 0) -> Body:
    """A list of the pages that hold every word. Those with all in their name or title come first."""
    words = _folded(query).split()[:_MOST_WORDS]
    found = [entry for entry in entries if _holds(_whole_text(entry), words)]
    found.sort(key=lambda entry: not _holds(f"{entry.page} {entry.title}", words))
    status = f"{_counted(len(found), 'page')} with \u201c{query}\u201d" if words else "Every page"
    if unfinished:
        status += f". The results of {_counted(unfinished, 'page')} are still being read, so search again for more."
    items = [_item(entry, _excerpt(entry.text, words), _hits(entry, query, words)) for entry in found]
    notes = _unlisted(entries, "#" + fragment_for(query)) if words else ""
    return Body("Search", _listed(items, status) + notes, query=query)


def whole_index(entries: Sequence[SearchEntry]) -> Body:
    """The search page of a rendered site. It has the text of every page, since there is no server to search it."""
    status = "This is the text of every page. Search it with your browser\u2019s Find."
    items = []
    for entry in entries:
        tests = "".join(f"<span>{escape(name)}</span> " for name in entry.shown.tests.names)
        shown = f'<p hidden>{escape(entry.shown.words)}</p> <p class="site-tests">{tests}</p>'
        items.append(_item(entry, entry.text, shown))
    return Body("Search", _listed(items, status) + _unlisted(entries, ""), asset("search.js"))


def _folded(text: str) -> str:
    return normalize("NFC", text).lower()


def _holds(text: str, words: list[str]) -> bool:
    return all(map(_folded(text).__contains__, words))


def _whole_text(entry: SearchEntry) -> str:
    return " ".join((entry.page, entry.title, entry.text, entry.shown.words, *entry.shown.tests.names))


def _excerpt(text: str, words: list[str]) -> str:
    first = re.search("|".join(map(re.escape, words)), text, re.IGNORECASE)
    position = first.start() if first else 0
    start, end = max(position - _BEFORE, 0), position + _AFTER
    return "\u2026" * (start > 0) + text[start:end] + "\u2026" * (end < len(text))


def _hits(entry: SearchEntry, query: str, words: list[str]) -> str:
    """Links to the page's tests that hold every word, or else the words of its output that hold any."""
    if names := [name for name in entry.shown.tests.names if _holds(name, words)]:
        labels = [(name, name) for name in names[:_MOST_NAMED]]
        if len(names) > _MOST_NAMED:
            labels.append((query, f"and {len(names) - _MOST_NAMED} more"))
        links = (f'<a href="{entry.url}#{fragment_for(text)}">{escape(label)}</a>' for text, label in labels)
        return f'<p class="site-tests">{"".join(links)}</p>'
    hits = [each for each in entry.shown.words.split() if any(map(_folded(each).__contains__, words))]
    return f"<p>In its results: {escape(' '.join(hits[:_MOST_NAMED]))}</p>" if hits else ""


def _item(entry: SearchEntry, text: str, shown: str) -> str:
    heading = f'<a href="{entry.url}">{escape(entry.title)}</a> <small>{escape(entry.page)}</small>'
    return f"<li>{heading} <p>{escape(text)}</p> {shown}</li>\n"


def _unlisted(entries: Sequence[SearchEntry], fragment: str) -> str:
    """A note for each page with more tests than are searched here."""
    return "".join(
        f'<p class="site-unlisted">{escape(entry.title)} has {_counted(entry.shown.tests.unlisted, "more test")} than '
        f'this search holds. <a href="{entry.url}{fragment}">Search its report</a></p>\n'
        for entry in entries
        if entry.shown.tests.unlisted
    )


def _listed(items: Sequence[str], status: str) -> str:
    return f'<h1>Search</h1><p id="site-status">{escape(status)}</p><ul id="site-found">{"".join(items)}</ul>'
