"""Renders the Markdown of a folder's pages."""

from __future__ import annotations

from functools import lru_cache

import markdown

from websed.errors import SourceError

EXTENSIONS = ("fenced_code", "tables", "sane_lists")
_LARGEST_CACHED = 100_000


def to_html(text: str, *more_extensions: str) -> str:
    return (_cached if len(text) <= _LARGEST_CACHED else _to_html)(text, more_extensions)


def _to_html(text: str, more_extensions: tuple[str, ...]) -> str:
    # Full module names spare a search of every installed package's entry points.
    extensions = [f"markdown.extensions.{name}" for name in (*EXTENSIONS, *more_extensions)]
    try:
        return markdown.markdown(text, extensions=extensions)
    except RecursionError:
        raise SourceError("the page's Markdown nests too deeply", "flatten its lists or quotes") from None


_cached = lru_cache(maxsize=64)(_to_html)
