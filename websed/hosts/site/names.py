"""What a page is called in a site, and which page a name means."""

from __future__ import annotations

import posixpath
from itertools import product
from urllib.parse import quote

from websed.sources.wiki import Folder, is_markdown

INDEX = "index.html"
SEARCH = "websed-search.html"
_ENDINGS = (".md", ".markdown", ".MD", ".Md", ".mD", ".Markdown", ".MARKDOWN")


def html_name(page: str) -> str:
    return posixpath.splitext(page)[0] + ".html"


def index_of(folder: str) -> str:
    return posixpath.normpath(posixpath.join(folder, INDEX))


def label_of(name: str) -> str:
    """Of a page or a folder."""
    label = posixpath.basename(name)
    if is_markdown(label):
        label, _ = posixpath.splitext(label)
    return label.replace("_", " ")


def relative_link(name: str, folder: str) -> str:
    """Links are relative, since a site may stand below any path."""
    path = posixpath.relpath(f"/{name}", f"/{folder}")
    return quote(path, errors="surrogateescape")


def page_named(wiki: Folder, name: str) -> str | None:
    """A page answers to its own name and to that with no ending. As in other wikis, a space stands for _ or -."""
    folder, asked = posixpath.split(name)
    spellings = dict.fromkeys(asked.replace(" ", space) for space in " _-")
    endings = [""] if is_markdown(asked) else _ENDINGS
    for spelling, ending in product(spellings, endings):
        page = posixpath.join(folder, spelling + ending)
        if wiki.path(page):
            return posixpath.normpath(page)
    return None
