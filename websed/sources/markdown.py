"""Renders the Markdown of a folder's pages as HTML, and caches the result."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from functools import lru_cache
from importlib import import_module
from xml.etree.ElementTree import Element

import markdown
from markdown import Extension, Markdown
from markdown.extensions.toc import slugify_unicode
from markdown.treeprocessors import Treeprocessor

from websed.errors import SourceError
from websed.limits import Budget
from websed.processes import in_time
from websed.records.values import field_names

EXTENSIONS = ("fenced_code", "tables", "sane_lists")
_OPTIONS = {"toc": {"slugify": slugify_unicode}}  # by default, an anchor keeps only ASCII
_LARGEST_CACHED = 100_000

_BEFORE_INLINE_MARKUP = 25  # a tree processor's priority
_CODE_ESCAPE_OR_MARK = r"`[^`]*+`|\\.|(?P<mark>[*_])"


def to_html(text: str, budget: Budget, *more_extensions: str) -> str:
    """Renders Markdown within the deadline, with any more of the library's extensions, by name."""
    return rendered_once(markdown_as_html, text, (more_extensions,), budget)


def rendered_once(render: Callable[..., str], text: str, options: tuple[Hashable, ...], budget: Budget) -> str:
    """`render(text, *options)`, within the deadline. A wiki renders the same text on every view, so it is kept."""
    kept = _place_for(render, text, options) if len(text) <= _LARGEST_CACHED else []
    if not kept:
        kept.append(in_time(budget, render, text, *options))
    return kept[0]


def markdown_as_html(text: str, more_extensions: tuple[str, ...], *own: Extension) -> str:
    """Renders Markdown with no deadline and no cache. `own` are extensions that are not the library's."""
    names = [*EXTENSIONS, *more_extensions]
    if "```" not in text and "~~~" not in text:  # it would import Pygments, to no end
        names.remove("fenced_code")
    try:
        return markdown.markdown(text, extensions=[*map(_extension, names), *own])
    except RecursionError:
        raise SourceError("the page's Markdown nests too deeply", "flatten its lists or quotes") from None


def with_plain_keys(text: str, *keys: str) -> str:
    """Renders a page for @lookup. In those columns, `net.*a*` and `__init__` are names, and not emphasis."""
    return markdown_as_html(text, (), _KeyExtension(keys))


@lru_cache(maxsize=64)
def _place_for(*key: Hashable) -> list[str]:
    """Where the HTML is kept. The cache holds the place, since the budget must be no part of its key."""
    return []


def _extension(name: str) -> Extension:
    """Makes one of the library's extensions. Given a name, it would search the entry points of every package."""
    module = import_module(f"markdown.extensions.{name}")
    extension: Extension = module.makeExtension(**_OPTIONS.get(name, {}))
    return extension


class _KeyExtension(Extension, Treeprocessor):
    """Escapes the marks of emphasis in some columns of each table, before inline markup is read."""

    def __init__(self, keys: tuple[str, ...]) -> None:
        super().__init__()
        self._keys = keys

    def extendMarkdown(self, md: Markdown) -> None:
        md.treeprocessors.register(self, "plain_keys", _BEFORE_INLINE_MARKUP)

    def run(self, root: Element) -> None:
        for table in root.iter("table"):
            names = field_names([heading.text or "" for heading in table.iter("th")])
            for key in set(self._keys).intersection(names):
                for cell in table.findall(f"tbody/tr/td[{names.index(key) + 1}]"):
                    cell.text = re.sub(_CODE_ESCAPE_OR_MARK, _escaped, cell.text or "")


def _escaped(found: re.Match[str]) -> str:
    return "\\" + found[0] if found["mark"] else found[0]
