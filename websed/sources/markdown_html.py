"""Renders the Markdown of a folder's pages."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import lru_cache
from importlib import import_module

import markdown
from markdown.extensions.toc import slugify_unicode

from websed.deadline import in_time
from websed.errors import SourceError
from websed.limits import Budget

EXTENSIONS = ("fenced_code", "tables", "sane_lists")
_OPTIONS = {"toc": {"slugify": slugify_unicode}}  # by default, an anchor keeps only ASCII
_LARGEST_CACHED = 100_000


def to_html(text: str, budget: Budget, *more_extensions: str) -> str:
    return rendered_once(markdown_as_html, text, (more_extensions,), budget)


def rendered_once(render: Callable[..., str], text: str, options: tuple[Hashable, ...], budget: Budget) -> str:
    """`render(text, *options)`, within the deadline. A wiki renders the same text on every view, so it is kept."""
    kept = _place_for(render, text, options) if len(text) <= _LARGEST_CACHED else []
    if not kept:
        kept.append(in_time(budget, render, text, *options))
    return kept[0]


@lru_cache(maxsize=64)
def _place_for(*key: Hashable) -> list[str]:
    """Where the HTML is kept. The cache holds the place, since the budget must be no part of its key."""
    return []


def markdown_as_html(text: str, more_extensions: tuple[str, ...], *own: markdown.Extension) -> str:
    names = [*EXTENSIONS, *more_extensions]
    if "```" not in text and "~~~" not in text:  # it would import Pygments, to no end
        names.remove("fenced_code")
    try:
        return markdown.markdown(text, extensions=[*map(_extension, names), *own])
    except RecursionError:
        raise SourceError("the page's Markdown nests too deeply", "flatten its lists or quotes") from None


def _extension(name: str) -> markdown.Extension:
    """Given a name, the library would search the entry points of every installed package."""
    module = import_module(f"markdown.extensions.{name}")
    extension: markdown.Extension = module.makeExtension(**_OPTIONS.get(name, {}))
    return extension
