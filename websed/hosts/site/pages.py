"""Renders one page of a folder, with its blocks run under the policy for untrusted authors."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

from websed.engine.page import Chooser, warning_notes
from websed.errors import FailedGate, WebSedError
from websed.hosts import HostPage
from websed.hosts.site.links import LinkRewriter, links_to_logs, without_links_to_wiki
from websed.hosts.site.navigation import label_of
from websed.hosts.site.sanitising import authors_html
from websed.matching.markup import shown_text
from websed.settings import Settings
from websed.sources.wiki import Folder

_UNDECODED_BYTE = "[\udc80-\udcff]"


class Rendered(NamedTuple):
    """A page as HTML, without the document around it, and with what went wrong."""

    title: str
    body: str
    errors: list[WebSedError]
    warnings: list[str]
    files: set[str]  # that it needs beside it
    inputs: set[str]  # the names of all that it was made from
    failed_gates: Sequence[FailedGate] = ()
    logs: Collection[str] = ()  # that it opens in the viewer


def render_page(
    wiki: Folder, page: str, settings: Settings, chosen: Chooser | None = None, alone: bool = False
) -> Rendered:
    """Runs a page's blocks and renders it. A page that stands `alone` carries its images in it."""
    host = HostPage(wiki, settings, page)
    return render_in(host, wiki, page, settings, chosen, alone)


def render_in(
    host: HostPage, wiki: Folder, page: str, settings: Settings, chosen: Chooser | None = None, alone: bool = False
) -> Rendered:
    """As `render_page`, in a view that the caller has made and can watch."""
    escaper = host.escaper
    try:
        source = wiki.text(page)
        filled = host.filled(source, chosen)
        to_html = partial(authors_html, settings=settings, budget=host.last_budget(), extensions=("toc", "footnotes"))
        logs = links_to_logs(host, wiki, source, filled.errors, settings, alone)
        html = escaper.rendered(filled.text, to_html, share_tokens=False, links=logs)
    except WebSedError as error:
        message = escaper.written(escaper.failure(error))
        return Rendered(title_of(page, ""), message, [error], [], set(), host.files_read)

    links = LinkRewriter(wiki, page, source, host.paths_read, settings, alone)
    body = links.rewritten(html)
    if alone:
        body = without_links_to_wiki(body, wiki, page)
    page_warnings = links.warnings
    if not source.isascii() and re.search(_UNDECODED_BYTE, source):
        page_warnings.append("the page is not UTF-8, so some of its letters are lost; save it as UTF-8")
    return Rendered(
        title=title_of(page, html),
        body=body + escaper.written(warning_notes(page_warnings, escaper)),
        errors=filled.errors,
        warnings=filled.warnings + filled.notices + page_warnings,
        files=links.files,
        inputs=host.files_read | set(filter(None, map(wiki.path, links.inputs))),
        failed_gates=filled.failed_gates,
        logs=links.logs,
    )


def title_of(page: str, html: str) -> str:
    """A page's title: its first heading, or else its name."""
    if heading := re.search(r"(?s)<h1\b[^>]*>(.{1,5000}?)</h1>", html):
        without_drawings = re.sub(r"(?s)<svg.*?</svg>", "", heading[1])
        if title := shown_text(without_drawings):
            return title
    return label_of(page)
