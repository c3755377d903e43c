"""Searches the names of pages and what their authors wrote. No block is run, and none of its text is shown."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from html import escape
from typing import NamedTuple

from websed.errors import WebSedError
from websed.hosts.site.layout import asset
from websed.hosts.site.navigation import Body, html_name, label_of, relative_link
from websed.hosts.site.pages import title_of
from websed.hosts.site.sanitising import authors_html
from websed.language.pages import find_blocks
from websed.limits import Budget
from websed.matching.markup import shown_text
from websed.settings import Settings
from websed.sources.block_secrets import without_secrets
from websed.sources.wiki import Folder

_MOST_WORDS = 20
_BEFORE, _AFTER = 60, 140  # characters of an excerpt, around the first word found; search.js has the same
_PAGES_KEPT = 5000


class SearchEntry(NamedTuple):
    """What the search knows of one page."""

    page: str
    title: str
    text: str


def entry_for(wiki: Folder, page: str, settings: Settings) -> SearchEntry:
    """A page's entry, which is cached for as long as its text stays the same."""
    try:
        return _entry(page, wiki.text(page), settings)
    except WebSedError:  # the page says why, and can still be found by its name
        return SearchEntry(page, label_of(page), "")


@lru_cache(maxsize=_PAGES_KEPT)
def _entry(page: str, source: str, settings: Settings) -> SearchEntry:
    budget = Budget(settings.limits).within("page_seconds", "the page")
    html = authors_html(_without_blocks(source), settings, budget)
    return SearchEntry(page, title_of(page, html), " ".join(shown_text(html).split()))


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


def results(entries: Sequence[SearchEntry], query: str) -> Body:
    """A list of the pages that hold every word. Those with all in their name or title come first."""
    words = query.lower().split()[:_MOST_WORDS]
    found = [entry for entry in entries if _holds(" ".join(entry), words)]
    found.sort(key=lambda entry: not _holds(f"{entry.page} {entry.title}", words))
    noun = "page" if len(found) == 1 else "pages"
    status = f"{len(found)} {noun} with \u201c{query}\u201d" if words else "Every page"
    excerpts = [entry._replace(text=_excerpt(entry.text, words)) for entry in found]
    return Body("Search", _listed(excerpts, status))


def whole_index(entries: Sequence[SearchEntry]) -> Body:
    """The search page of a rendered site. It has the text of every page, since there is no server to search it."""
    status = "This is the text of every page. Search it with your browser\u2019s Find."
    return Body("Search", _listed(entries, status), asset("search.js"))


def _holds(text: str, words: list[str]) -> bool:
    return all(map(text.lower().__contains__, words))


def _excerpt(text: str, words: list[str]) -> str:
    first = re.search("|".join(map(re.escape, words)), text, re.IGNORECASE)
    position = first.start() if first else 0
    start, end = max(position - _BEFORE, 0), position + _AFTER
    return "\u2026" * (start > 0) + text[start:end] + "\u2026" * (end < len(text))


def _listed(entries: Sequence[SearchEntry], status: str) -> str:
    items = [
        f'<li><a href="{relative_link(html_name(page), "")}">{escape(title)}</a> '
        f"<small>{escape(page)}</small> <p>{escape(text)}</p></li>\n"
        for page, title, text in entries
    ]
    return f'<h1>Search</h1><p id="site-status">{escape(status)}</p><ul id="site-found">{"".join(items)}</ul>'
