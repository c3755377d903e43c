"""Renders one page of a folder, with its blocks run under the policy for untrusted authors."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable
from typing import NamedTuple

from websed.engine.page import fill_page
from websed.engine.session import Run
from websed.errors import WebSedError
from websed.escaping.for_hosts import HostEscaper
from websed.hosts.site.links import Links
from websed.language.markers import BlockText
from websed.settings import Settings
from websed.sources.markdown_html import to_html
from websed.sources.wiki import Folder
from websed.text.markup import shown_text

INDEX = "index.html"


class Rendered(NamedTuple):
    title: str
    body: str
    errors: list[WebSedError]
    warnings: list[str]
    files: set[str]


def way_to_top(page: str) -> str:
    return "../" * page.count("/")


def render_page(
    wiki: Folder, page: str, settings: Settings, chosen: Callable[[BlockText], bool] | None = None, alone: bool = False
) -> Rendered:
    """A page that stands `alone` carries its images in it."""
    run, escaper = Run(settings, wiki, page=page), HostEscaper()
    title = posixpath.splitext(posixpath.basename(page))[0].replace("_", " ")
    try:
        source = wiki.text(page)
        filled = fill_page(source, run, escaper, chosen=chosen)
        html = escaper.rendered(filled.text, lambda text: to_html(text, "toc", "footnotes"), share_tokens=False)
    except WebSedError as error:
        return Rendered(title, escaper.written(escaper.failure(error)), [error], [], set())
    if not source.isascii() and re.search("[\udc80-\udcff]", source):
        filled.warnings.append("the page is not UTF-8, so some of its letters are lost; save it as UTF-8")
    links = Links(wiki, page, source, run.files_read, alone)
    if heading := re.search(r"(?s)<h1\b[^>]*>(.{1,5000}?)</h1>", html):
        title = shown_text(re.sub(r"(?s)<svg.*?</svg>", "", heading[1])) or title
    return Rendered(title, links.rewritten(html), filled.errors, filled.warnings + filled.notices, links.files)
