"""The programs that run the Markdown extension. They tell it nothing, but their own processors know the page."""

from __future__ import annotations

import logging
import os
import posixpath
import sys
import time
from typing import Any, NoReturn
from urllib.parse import quote

from markdown import Markdown

from websed.hosts import (
    NO_LINKS,
    SCRIPT,
    STATIC_FOLDER,
    STYLE,
    Folder,
    HostEscaper,
    HostLinks,
    HostPage,
    WebSedError,
    asset_elements,
    name_in,
)
from wiki_plugin.markdown_rebuilds import keep_out_of_zensical_cache, zensical_watcher


def site_of(md: Markdown) -> Site:
    if "rendering_context" in md.preprocessors:
        return Zensical(md.preprocessors["rendering_context"])
    if "relpath" in md.treeprocessors:
        return MkDocs(md.treeprocessors["relpath"])
    return Site()


class Site:
    """Any application, of which nothing is known."""

    logger = "websed"
    project_folder = ""
    docs_folder = "."
    page: str | None = None

    def path(self, option: str) -> str:
        return os.path.join(self.project_folder, os.path.expanduser(option))

    def watch(self, paths: list[str]) -> None:
        """Has a change to one of them build the site again."""

    def report(self, messages: list[str]) -> None:
        for message in messages:
            logging.getLogger(self.logger).warning("%s: %s", self.page or "WebSed", message)

    def stop(self, error: WebSedError) -> NoReturn:
        raise error

    def footnote(self, escaper: HostEscaper) -> str:
        return ""

    def assets(self) -> str:
        return asset_elements()

    def links(self, page: HostPage, wiki: Folder) -> HostLinks:
        """The author of a link to a file knows whether the application publishes it. `link()` does not."""
        as_written = page.links(lambda name: _quoted(name) if wiki.path(name) else None)
        return NO_LINKS._replace(target=as_written.target)

    def _in_docs(self, wiki: Folder, name: str) -> str | None:
        """A file of the wiki, by its name in the docs folder."""
        docs = Folder(self.docs_folder)
        path = os.path.relpath(os.path.join(wiki.root, name), docs.root).replace(os.sep, "/")
        return path if wiki.path(name) and docs.path(path) else None


class MkDocs(Site):
    logger = "mkdocs.extension.websed"

    def __init__(self, processor: Any) -> None:
        self._config, self._files, self._file = processor.config, processor.files, processor.file
        self.project_folder = os.path.dirname(self._config.config_file_path or "")
        self.docs_folder = self._config.docs_dir
        self.page = self._file.src_uri

    def watch(self, paths: list[str]) -> None:
        # `mkdocs serve` reads this list once the first build is done.
        watched = self._config.watch
        watched.extend(path for path in paths if path not in watched and os.path.exists(path))

    def stop(self, error: WebSedError) -> NoReturn:
        from mkdocs.exceptions import PluginError

        raise PluginError(f"WebSed: {error}") from None

    def assets(self) -> str:
        """As files of the site, since MkDocs's search would index their text if it stood in the page."""
        style, script = self._published_asset(STYLE), self._published_asset(SCRIPT)
        return f'<link rel="stylesheet" href="{style}">\n<script src="{script}"></script>\n'

    def _published_asset(self, name: str) -> str | None:
        from mkdocs.structure.files import File

        path = f"assets/websed/{name}"
        if not self._files.get_file_from_path(path):
            file = File(path, STATIC_FOLDER, self._config.site_dir, self._config.use_directory_urls)
            file.abs_src_path = os.path.join(STATIC_FOLDER, name)
            self._files.append(file)
        return self._url_of(path)

    def links(self, page: HostPage, wiki: Folder) -> HostLinks:
        return page.links(lambda name: self._url_of(self._in_docs(wiki, name)), self._from_page)

    def _from_page(self, url: str) -> str:
        """As MkDocs treats a link that holds no value."""
        path = posixpath.normpath(posixpath.join(posixpath.dirname(self._file.src_uri), name_in(url)))
        found = self._url_of(path)
        _, sign, fragment = url.partition("#")
        return found + sign + fragment if found else url

    def _url_of(self, path: str | None) -> str | None:
        file = self._files.get_file_from_path(path) if path else None
        if not file or file.inclusion.is_excluded():
            return None
        return str(file.url_relative_to(self._file))


class Zensical(Site):
    def __init__(self, context: Any) -> None:
        self._config = context.config
        self.project_folder = self._config["root_dir"]
        self.docs_folder = self.path(self._config["docs_dir"])
        self.page = context.page.path
        self._meta = context.page.meta

    def watch(self, paths: list[str]) -> None:
        keep_out_of_zensical_cache(self._meta)
        if "serve" in sys.argv:
            source = os.path.join(self.docs_folder, self.page or "")
            zensical_watcher(self.path(self._config["site_dir"])).add(source, paths)

    def report(self, messages: list[str]) -> None:
        """Zensical counts only its own warnings, and does not pass on its command's options."""
        super().report(messages)
        is_strict = self._config.get("strict") or {"--strict", "-s"} & set(sys.argv)
        if messages and is_strict:
            self.stop(WebSedError(f"{self.page} has a block with an error or a warning, and the build is strict"))

    def stop(self, error: WebSedError) -> NoReturn:
        sys.tracebacklimit = 0  # Zensical ends with whatever is raised, and has no error that it shows plainly
        raise error from None

    def footnote(self, escaper: HostEscaper) -> str:
        """Zensical does not promise what keeps a page out of its cache, so the page says how old it is."""
        now = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())
        remark = escaper.remark(f"Results as of {now}.")
        return f"\n\n{remark}\n"

    def links(self, page: HostPage, wiki: Folder) -> HostLinks:
        """Zensical takes the links in the finished HTML to start at the page's source."""

        def from_source(name: str) -> str | None:
            path = self._in_docs(wiki, name)
            return path and _quoted(posixpath.relpath(path, posixpath.dirname(self.page or "") or "."))

        return page.links(from_source)


def _quoted(path: str) -> str:
    return quote(path, errors="surrogateescape")
