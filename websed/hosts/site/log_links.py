"""Which links to the wiki's own files can work in a rendered page. The others become their text."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from urllib.parse import quote

from websed.errors import WebSedError
from websed.escaping.host_links import HostLinks, with_links_changed
from websed.hosts.host_page import HostPage, name_in
from websed.hosts.site.handouts import is_image, may_run_script, published_file
from websed.records.drawings.file_links import is_relative, nowhere
from websed.sources.wiki import Folder, is_markdown


def links_to_logs(
    host: HostPage, wiki: Folder, source: str, errors: Sequence[WebSedError], stands_alone: bool
) -> HostLinks:
    """They start at the wiki's folder. `Links` then makes them relative, and publishes the files."""
    # An error names its log, but that must not publish one which the author meant to keep from readers.
    links_its_logs = re.search(r"\b_url\b|@use\s+report\b", source)
    withheld = set() if links_its_logs else {name_in(error.url) for error in errors}

    def locate(name: str) -> str | None:
        if name in withheld:
            return None
        is_page = is_markdown(name) and wiki.path(name)
        is_markup = may_run_script(name)  # which only the author may publish
        may_publish = name in source or (not is_markup and (name in host.paths_read or is_image(name)))
        if is_page or (may_publish and published_file(wiki, name)):
            return "/" + quote(name, errors="surrogateescape")
        return None

    return host.links(nowhere if stands_alone else locate)


def without_links_to_wiki(html: str, wiki: Folder, page: str) -> str:
    """For a page that stands alone, and so may be moved or mailed."""

    def unless_in_wiki(url: str) -> str | None:
        if not is_relative(url.removeprefix("/")):
            return url
        for folder in (posixpath.dirname(page), ""):
            name = posixpath.normpath(posixpath.join(folder, name_in(url))).lstrip("/")
            if wiki.exact(name) or wiki.is_folder(name):
                return None
        return url

    return with_links_changed(html, unless_in_wiki)
