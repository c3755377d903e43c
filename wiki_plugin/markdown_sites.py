"""The programs that run the Markdown extension: MkDocs, Zensical, or any other.

They tell it nothing, but their own processors know the page. A site builder would also keep a page whose text has not
changed, so each is made to run the page's blocks again.
"""

from __future__ import annotations

import logging
import os
import posixpath
import re
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, NoReturn
from urllib.parse import quote

from markdown import Markdown

from websed.hosts import (
    NO_LINKS,
    SCRIPT,
    STYLE,
    Folder,
    HostLinks,
    HostPage,
    WebSedError,
    asset_elements,
    has_opener,
    name_in,
    needs_assets,
    page_assets,
    page_script,
    page_style,
    static_text,
)

_JSON_DEPTH = 128  # serde_json writes any depth, and refuses to read this one
_AT_FDCWD, _UTIME_OMIT = -100, (1 << 30) - 2  # from Linux's headers
_POLL_SECONDS = 1
_REFRESH_SECONDS = 300  # for results on the web, and for those that go stale by their age


def site_of(md: Markdown) -> SiteBuilder:
    """The program that is converting this page, known by its processors."""
    if "rendering_context" in md.preprocessors:
        return Zensical(md.preprocessors["rendering_context"])
    if "relpath" in md.treeprocessors:
        return MkDocs(md.treeprocessors["relpath"])
    return SiteBuilder()


class SiteBuilder:
    """Any application, of which nothing is known. Its subclasses know more."""

    logger = "websed"
    project_folder = ""
    docs_folder = "."
    page: str | None = None
    draws_details_as_notes = False  # as Material does, even in an error's box

    def path(self, option: str) -> str:
        return os.path.join(self.project_folder, os.path.expanduser(option))

    def watch(self, paths: list[str]) -> None:
        """Has a change to one of them build the site again."""

    def report(self, messages: list[str]) -> None:
        """Logs the errors and warnings of the page's blocks."""
        for message in messages:
            logging.getLogger(self.logger).warning("%s: %s", self.page or "WebSed", message)

    def stop(self, error: WebSedError) -> NoReturn:
        """Ends the build with this error."""
        raise error

    def footnote(self) -> str:
        """HTML to add at the end of a page that has blocks."""
        return ""

    def needs_assets(self, html: str) -> bool:
        return needs_assets(html) or (self.draws_details_as_notes and 'class="websed-error"' in html)

    def with_assets(self, html: str) -> str:
        """The page's HTML, with what brings in WebSed's style and script."""
        return html + asset_elements()

    def links(self, page: HostPage, wiki: Folder) -> HostLinks:
        """Where links to the wiki's files lead.

        The author of a link to a file knows whether the application publishes it. `link()` does not.
        """
        as_written = page.links(lambda name: _quoted(name) if wiki.path(name) else None)
        return NO_LINKS._replace(target=as_written.target)

    def _in_docs(self, wiki: Folder, name: str) -> str | None:
        """A file of the wiki, by its name in the docs folder."""
        docs = Folder(self.docs_folder)
        path = os.path.relpath(os.path.join(wiki.root, name), docs.root).replace(os.sep, "/")
        return path if wiki.path(name) and docs.path(path) else None


class MkDocs(SiteBuilder):
    """MkDocs, whose processor for relative paths has the settings, the site's files and the page."""

    logger = "mkdocs.extension.websed"
    draws_details_as_notes = True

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

    def with_assets(self, html: str) -> str:
        """Adds the styles and the scripts as files of the site. In a page, MkDocs's search would index their text."""
        elements = self._elements("websed", static_text(STYLE), static_text(SCRIPT))
        if page_assets() in html:
            elements += self._elements("report", page_style(), page_script())
        return html.replace(page_assets(), "") + elements

    def _elements(self, name: str, style: str, script: str) -> str:
        from mkdocs.structure.files import File

        urls = []
        for path, text in ((f"assets/websed/{name}.css", style), (f"assets/websed/{name}.js", script)):
            if not self._files.get_file_from_path(path):
                file = File(path, None, self._config.site_dir, self._config.use_directory_urls)
                file.content_string = text
                self._files.append(file)
            urls.append(self._url_of(path))
        return '<link rel="stylesheet" href="{}">\n<script src="{}"></script>\n'.format(*urls)

    def links(self, page: HostPage, wiki: Folder) -> HostLinks:
        return page.links(lambda name: self._url_of(self._in_docs(wiki, name)), self._from_page)

    def _from_page(self, url: str) -> str:
        """Leads a link to where MkDocs would if it held no value."""
        path = posixpath.normpath(posixpath.join(posixpath.dirname(self._file.src_uri), name_in(url)))
        found = self._url_of(path)
        _, hash_mark, fragment = url.partition("#")
        return found + hash_mark + fragment if found else url

    def _url_of(self, path: str | None) -> str | None:
        file = self._files.get_file_from_path(path) if path else None
        if not file or file.inclusion.is_excluded():
            return None
        return str(file.url_relative_to(self._file))


class Zensical(SiteBuilder):
    """Zensical, whose rendering context has the settings and the page."""

    draws_details_as_notes = True

    def __init__(self, context: Any) -> None:
        self._config = context.config
        self.project_folder = self._config["root_dir"]
        self.docs_folder = self.path(self._config["docs_dir"])
        self.page = context.page.path
        self._meta = context.page.meta

    def watch(self, paths: list[str]) -> None:
        _keep_out_of_zensical_cache(self._meta)
        if "serve" in sys.argv:
            source = os.path.join(self.docs_folder, self.page or "")
            _zensical_watcher(self.path(self._config["site_dir"])).add(source, paths)

    def report(self, messages: list[str]) -> None:
        """Logs the messages, and stops a strict build.

        Zensical counts only its own warnings, and does not pass on its command's options.
        """
        super().report(messages)
        is_strict = self._config.get("strict") or {"--strict", "-s"} & set(sys.argv)
        if messages and is_strict:
            self.stop(WebSedError(f"{self.page} has a block with an error or a warning, and the build is strict"))

    def stop(self, error: WebSedError) -> NoReturn:
        sys.tracebacklimit = 0  # Zensical ends with whatever is raised, and has no error that it shows plainly
        raise error from None

    def footnote(self) -> str:
        """Says how old the page is, since Zensical does not promise what keeps a page out of its cache."""
        now = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())
        return f'\n<p data-search-exclude><small style="opacity:.75">Results as of {now}.</small></p>\n'

    def links(self, page: HostPage, wiki: Folder) -> HostLinks:
        """Makes links start at the page's source, as Zensical takes those in the finished HTML to do."""
        is_left_out = self._left_out()

        def from_source(name: str) -> str | None:
            path = self._in_docs(wiki, name)
            if not path or is_left_out(path):
                return None
            return _quoted(posixpath.relpath(path, posixpath.dirname(self.page or "") or "."))

        return page.links(from_source)

    def _left_out(self) -> Callable[[str], bool]:
        """Tells whether the site lacks a file of the docs folder. Zensical keeps its list of files from Python."""
        from pathspec import GitIgnoreSpec

        excluded = GitIgnoreSpec.from_lines(["/templates/", *(self._config.get("exclude_docs") or "").splitlines()])
        drafts = GitIgnoreSpec.from_lines((self._config.get("draft_docs") or "").splitlines())
        plugin = self._config.get("plugins", {}).get("exclude", {}).get("config", {})
        globs, patterns = (plugin["glob"], plugin["regex"]) if plugin.get("enabled") else ((), ())

        return lambda path: (
            excluded.match_file(path)
            or (drafts.match_file(path) and "serve" not in sys.argv)
            or any(fnmatchcase(path, glob) for glob in globs)
            or any(re.match(pattern, path) for pattern in patterns)
        )


def _quoted(path: str) -> str:
    return quote(path, errors="surrogateescape")


def rebuild_in_dirty_mkdocs() -> None:
    """Has `mkdocs build --dirty` count each page with blocks as modified.

    MkDocs loads its Markdown extensions before it builds, but has no hook for what `--dirty` skips.
    """
    if files := sys.modules.get("mkdocs.structure.files"):
        _count_blocks_as_modified(files.File)


@cache
def _count_blocks_as_modified(file_class: Any) -> None:
    is_newer = file_class.is_modified

    def is_modified(file: Any) -> bool:
        return is_newer(file) or (file.is_documentation_page() and _may_have_blocks(file.abs_src_path))

    file_class.is_modified = is_modified


def _may_have_blocks(path: str) -> bool:
    with open(path, encoding="utf-8", errors="replace") as file:
        text = file.read()
    return has_opener(text) or "-8<-" in text or "{%" in text  # a snippet or an include may bring one


def _keep_out_of_zensical_cache(meta: dict[str, Any]) -> None:
    """Makes a page's metadata too deep to read.

    Zensical stores a page with its metadata as JSON, and renders it again if it cannot read that back.
    """
    nested: list[Any] = []
    for _ in range(_JSON_DEPTH):
        nested = [nested]
    meta["websed_uncached"] = nested


class _Watcher:
    """Has `zensical serve` render a page again when a file changes that its blocks may read."""

    def __init__(self, site_folder: str) -> None:
        self._site = os.path.realpath(site_folder)
        self._pages: dict[str, tuple[frozenset[str], float]] = {}  # what each may read, and when it did
        self._states: dict[str, int] = {}
        threading.Thread(target=self._watch, daemon=True).start()

    def add(self, page: str, paths: Iterable[str]) -> None:
        watched = frozenset(paths)
        for path in watched - self._states.keys():
            self._states[path] = self._state(path)
        self._pages[page] = (watched, time.monotonic())

    def _watch(self) -> None:
        while True:
            started = time.monotonic()
            states = {path: self._state(path) for path in self._states.copy()}
            changed = {path for path, state in states.items() if state != self._states[path]}
            self._states.update(states)
            for page, (paths, rendered) in self._pages.copy().items():
                if paths & changed or started - rendered > _REFRESH_SECONDS:
                    self._pages[page] = (paths, started)
                    _nudge(page)
            time.sleep(max(_POLL_SECONDS, 10 * (time.monotonic() - started)))  # a large tree is walked less often

    def _state(self, path: str) -> int:
        """A number that changes when any file at or below the path does."""
        files = [path] if os.path.isfile(path) else []
        for folder, folders, names in os.walk(os.path.realpath(path)):
            folders[:] = [name for name in folders if name[0] != "." and os.path.join(folder, name) != self._site]
            files += [os.path.join(folder, name) for name in names if name[0] != "."]
        return hash(frozenset(map(_version, files)))


def _version(file: str) -> tuple[str, int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return file, status.st_mtime_ns, status.st_size


def _nudge(page: str) -> None:
    """Tells a file's watchers of a change, by setting its times to what they are."""
    with suppress(OSError):
        status = os.stat(page)
        if sys.platform == "linux":
            import ctypes

            # Zensical heeds only IN_MODIFY. Linux sends that if the access time is left out, which os.utime cannot do.
            times = (ctypes.c_long * 4)(0, _UTIME_OMIT, *divmod(status.st_mtime_ns, 10**9))
            ctypes.CDLL(None).utimensat(_AT_FDCWD, os.fsencode(page), times, 0)
        else:
            os.utime(page, ns=(status.st_atime_ns, status.st_mtime_ns))


_zensical_watcher = cache(_Watcher)
