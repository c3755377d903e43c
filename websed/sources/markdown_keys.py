"""Renders a page for @lookup. In its column of keys, `net.*a*` and `__init__` are names, and not emphasis."""

from __future__ import annotations

import re
from typing import Any
from xml.etree.ElementTree import Element

from markdown import Extension, Markdown
from markdown.treeprocessors import Treeprocessor

from websed.limits import Budget
from websed.sources.markdown_html import markdown_as_html, rendered_once
from websed.sources.wiki import Folder
from websed.views.grid import field_names

_BEFORE_INLINE_MARKUP = 25
_CODE_ESCAPE_OR_MARK = r"`[^`]*+`|\\.|(?P<mark>[*_])"


class PlainKeys:
    """The same wiki, rendered otherwise."""

    def __init__(self, folder: Folder, key: str) -> None:
        self._folder = folder
        self._key = key

    def __getattr__(self, name: str) -> Any:
        return getattr(self._folder, name)

    def to_html(self, text: str, page: str, budget: Budget) -> str:
        return rendered_once(_with_plain_keys, text, (self._key,), budget)


def _with_plain_keys(text: str, key: str) -> str:
    return markdown_as_html(text, (), _KeyExtension(key))


class _KeyExtension(Extension, Treeprocessor):
    def __init__(self, key: str) -> None:
        super().__init__()
        self._key = key

    def extendMarkdown(self, md: Markdown) -> None:
        md.treeprocessors.register(self, "plain_keys", _BEFORE_INLINE_MARKUP)

    def run(self, root: Element) -> None:
        for table in root.iter("table"):
            names = field_names([heading.text or "" for heading in table.iter("th")])
            if self._key in names:
                for cell in table.findall(f"tbody/tr/td[{names.index(self._key) + 1}]"):
                    cell.text = re.sub(_CODE_ESCAPE_OR_MARK, _escaped, cell.text or "")


def _escaped(found: re.Match[str]) -> str:
    return "\\" + found[0] if found["mark"] else found[0]
