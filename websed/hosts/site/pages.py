"""Renders one page of a folder, with its blocks run under the policy for untrusted authors."""

from __future__ import annotations

import posixpath
import re
from typing import NamedTuple

from websed.engine.page import Chooser, warning_notes
from websed.errors import WebSedError
from websed.hosts.host_page import HostPage
from websed.hosts.site.inputs import WatchedWiki
from websed.hosts.site.links import Links
from websed.hosts.site.sanitising import authors_html
from websed.settings import Settings
from websed.sources.wiki import Folder
from websed.text.markup import shown_text

INDEX = "index.html"
_UNDECODED_BYTE = "[\udc80-\udcff]"


class Rendered(NamedTuple):
    title: str
    body: str
    errors: list[WebSedError]
    warnings: list[str]
    files: set[str]  # that it needs beside it
    inputs: set[str]  # the names of all that it was made from


def way_to_top(page: str) -> str:
    return "../" * page.count("/")


def render_page(
    wiki: Folder, page: str, settings: Settings, chosen: Chooser | None = None, alone: bool = False
) -> Rendered:
    """A page that stands `alone` carries its images in it."""
    watched = WatchedWiki(wiki)
    host = HostPage(watched, settings, page)
    escaper = host.escaper
    try:
        source = watched.text(page)
        filled = host.filled(source, chosen)
        html = escaper.rendered(
            filled.text, lambda text: authors_html(text, settings, "toc", "footnotes"), share_tokens=False
        )
    except WebSedError as error:
        message = escaper.written(escaper.failure(error))
        return Rendered(_title(page, ""), message, [error], [], set(), watched.names | host.paths_read)

    links = Links(wiki, page, source, host.paths_read, settings, alone)
    body = links.rewritten(html)
    page_warnings = links.warnings
    if not source.isascii() and re.search(_UNDECODED_BYTE, source):
        page_warnings.append("the page is not UTF-8, so some of its letters are lost; save it as UTF-8")
    return Rendered(
        title=_title(page, html),
        body=body + escaper.written(warning_notes(page_warnings, escaper)),
        errors=filled.errors,
        warnings=filled.warnings + filled.notices + page_warnings,
        files=links.files,
        inputs=watched.names | host.paths_read | links.inputs,
    )


def _title(page: str, html: str) -> str:
    """Its first heading, or else its name."""
    if heading := re.search(r"(?s)<h1\b[^>]*>(.{1,5000}?)</h1>", html):
        without_drawings = re.sub(r"(?s)<svg.*?</svg>", "", heading[1])
        if title := shown_text(without_drawings):
            return title
    name, _ = posixpath.splitext(posixpath.basename(page))
    return name.replace("_", " ")
