"""Renders the Markdown of a folder's pages."""

from __future__ import annotations

from functools import lru_cache

import markdown

from websed.deadline import in_time
from websed.errors import SourceError
from websed.limits import Budget

EXTENSIONS = ("fenced_code", "tables", "sane_lists")
_LARGEST_CACHED = 100_000


def to_html(text: str, budget: Budget, *more_extensions: str) -> str:
    kept = _place_for(text, more_extensions) if len(text) <= _LARGEST_CACHED else []
    if not kept:
        kept.append(in_time(budget, _to_html, text, more_extensions))
    return kept[0]


@lru_cache(maxsize=64)
def _place_for(text: str, more_extensions: tuple[str, ...]) -> list[str]:
    """Where the text's HTML is kept. The cache holds the place, since the budget must be no part of its key."""
    return []


def _to_html(text: str, more_extensions: tuple[str, ...]) -> str:
    # Full module names spare a search of every installed package's entry points.
    extensions = [f"markdown.extensions.{name}" for name in (*EXTENSIONS, *more_extensions)]
    try:
        return markdown.markdown(text, extensions=extensions)
    except RecursionError:
        raise SourceError("the page's Markdown nests too deeply", "flatten its lists or quotes") from None
