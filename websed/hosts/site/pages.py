"""Renders one page of a folder, with its blocks run under the policy for untrusted authors."""

from __future__ import annotations

import posixpath
import re
from typing import NamedTuple

from websed.engine.page import Chooser
from websed.errors import WebSedError
from websed.hosts.host_page import HostPage
from websed.hosts.site.links import Links
from websed.settings import Settings
from websed.sources.markdown_html import to_html
from websed.sources.wiki import Folder
from websed.text.markup import shown_text

INDEX = "index.html"
_UNDECODED_BYTE = "[\udc80-\udcff]"


class Rendered(NamedTuple):
    title: str
    body: str
    errors: list[WebSedError]
    warnings: list[str]
    files: set[str]


def way_to_top(page: str) -> str:
    return "../" * page.count("/")


def render_page(
    wiki: Folder, page: str, settings: Settings, chosen: Chooser | None = None, alone: bool = False
) -> Rendered:
    """A page that stands `alone` carries its images in it."""
    host = HostPage(wiki, settings, page)
    escaper = host.escaper
    try:
        source = wiki.text(page)
        filled = host.filled(source, chosen)
        budget = host.last_budget()
        html = escaper.rendered(filled.text, lambda text: to_html(text, budget, "toc", "footnotes"), share_tokens=False)
    except WebSedError as error:
        return Rendered(_title(page, ""), escaper.written(escaper.failure(error)), [error], [], set())

    warnings = filled.warnings + filled.notices
    if not source.isascii() and re.search(_UNDECODED_BYTE, source):
        warnings.append("the page is not UTF-8, so some of its letters are lost; save it as UTF-8")
    links = Links(wiki, page, source, host.paths_read, alone)
    return Rendered(_title(page, html), links.rewritten(html), filled.errors, warnings, links.files)


def _title(page: str, html: str) -> str:
    """Its first heading, or else its name."""
    if heading := re.search(r"(?s)<h1\b[^>]*>(.{1,5000}?)</h1>", html):
        without_drawings = re.sub(r"(?s)<svg.*?</svg>", "", heading[1])
        if title := shown_text(without_drawings):
            return title
    name, _ = posixpath.splitext(posixpath.basename(page))
    return name.replace("_", " ")
