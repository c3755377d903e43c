"""A folder as a live wiki: the WSGI application of `websed serve`."""

from __future__ import annotations

import os
import posixpath
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from tempfile import TemporaryFile
from time import monotonic
from typing import IO, Any
from urllib.parse import parse_qsl, quote, urlsplit

from websed.errors import SourceError, WebSedError
from websed.hosts.site.handouts import UNKNOWN_TYPE, is_image, media_type, open_handout, published_file
from websed.hosts.site.layout import HTML, POLICY_HEADER, TEXT, Environ, Reply, refusal
from websed.hosts.site.logs import POLICY, RAW_TEXT, log_behind, raw_text, shared_files, viewer_files
from websed.hosts.site.navigation import (
    INDEX,
    SEARCH,
    Body,
    Frame,
    Framed,
    SiteContents,
    folder_index,
    html_name,
    index_of,
    page_named,
)
from websed.hosts.site.pages import Rendered
from websed.hosts.site.search import LiveSearch
from websed.hosts.site.try_routes import TRY_PAGE, TRY_SCRIPT, try_reply
from websed.hosts.site.views import PROGRESS, RUN, Views, render_without_waiting, with_waiting
from websed.settings import Settings
from websed.sources.document import COMPRESSED_SUFFIXES
from websed.sources.wiki import Folder

_SNIFFED_BYTES = 1024
_VIEWER_TYPES = {".html": HTML, ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8"}
_KEPT_VIEWERS = 8  # each is about a fifth of its log

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_PROXY_HEADERS = ("HTTP_FORWARDED", "HTTP_X_FORWARDED_FOR", "HTTP_X_FORWARDED_HOST", "HTTP_X_REAL_IP")
_QUICK_WALK_SECONDS = 0.05
_VIEWING_FOR_EACH_WALK = 20


class LiveWiki:
    """Answers requests for a wiki's pages, its search, its files, its logs and the try page.

    `loopback` is the address that it is bound to, if that is a loopback one. `names` are its other host names.
    """

    def __init__(self, wiki: Folder, settings: Settings, loopback: str | None, names: Sequence[str] = ()) -> None:
        self._wiki = wiki
        self._settings = settings
        self._local_names: set[str] = set()
        if loopback:
            self._local_names = {*LOOPBACK_NAMES, loopback}
        self._other_names = {name.lower() for name in names}
        self._views = Views(wiki, settings)
        self._search = LiveSearch(wiki, settings, self._views)
        self._files = _LinkedFiles(wiki, settings)
        self._known_contents = SiteContents([])
        self._contents_expire = 0.0

    def __call__(self, environ: Environ, start_response: Callable[..., Any]) -> Iterable[bytes]:
        try:
            reply = self._reply(environ)
        except WebSedError as error:
            reply = refusal(500, str(error))
        except OSError as error:
            reply = refusal(500, f"Cannot read that: {error.strerror}.")
        return reply.send(environ, start_response)

    def _reply(self, environ: Environ) -> Reply:
        host = _host_name(environ)
        if not self._answers_to(host):
            return refusal(403, "This wiki does not answer to that host name. The operator can add it with --name.")

        # The try page is for the person at this machine, and a proxy makes everyone look like them.
        may_try = host in self._local_names and not _is_proxied(environ)
        name = _requested_name(environ)
        if may_try and name in (TRY_PAGE, TRY_SCRIPT):
            return try_reply(name, environ, self._wiki, self._settings)

        if environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
            status = 404 if name == TRY_PAGE else 405
            return refusal(status, "Only GET is answered here.")
        if not name or name.endswith("/"):
            name += INDEX
        query = dict(parse_qsl(environ.get("QUERY_STRING", "")))
        if name == PROGRESS:
            return Reply(200, TEXT, self._views.progress(query.get(RUN, "")).encode())
        is_browser = "text/html" in environ.get("HTTP_ACCEPT", "")
        return self._page_or_file(self._wiki.as_stored(name), query, may_try, is_browser)

    def _answers_to(self, host: str | None) -> bool:
        if not self._local_names:  # it is open to the network, under whatever name
            return True
        # Another site can point a name of its own at this machine, and would then count as the same origin.
        return host in self._local_names or host in self._other_names

    def _page_or_file(self, name: str, query: Mapping[str, str], may_try: bool, is_browser: bool) -> Reply:
        contents = self._contents()
        more_links = f'<a href="/{TRY_PAGE}">Try a block</a>' if may_try else ""
        frame = Frame(contents, self._settings, more_links)
        folder = posixpath.dirname(name)

        if page := page_named(self._wiki, name.removesuffix(".html")):
            return self._page(page, frame, query.get(RUN, ""), is_browser)
        if name == SEARCH:
            return _html(200, frame.around(name, self._search.results(contents.pages, query.get("q", ""))))
        if name == index_of(folder) and contents.has_folder(folder):
            return _html(200, frame.around(name, folder_index(contents, folder)))
        if reply := self._files.reply(name, contents.pages) or self._files.viewer_reply(name, contents.pages):
            return reply

        # Without its slash, a folder's relative links would start one level too high.
        if contents.has_folder(name):
            location = f"./{quote(os.fsencode(os.path.basename(name)))}/"
            return Reply(302, TEXT, b"", [("Location", location)])
        return _html(404, frame.around(name, Body("Not found", "<h1>No such page</h1>")))

    def _contents(self) -> SiteContents:
        """The wiki's pages by folder.

        Every page shows them, so a wiki with many logs to walk through is not walked for every view.
        """
        started = monotonic()
        if started >= self._contents_expire:
            self._known_contents = SiteContents.of(self._wiki)
            took = monotonic() - started
            if took > _QUICK_WALK_SECONDS:
                self._contents_expire = started + took * _VIEWING_FOR_EACH_WALK
        return self._known_contents

    def _page(self, page: str, frame: Frame, awaited: str, is_browser: bool) -> Reply:
        rendered, waiting = self._views.view(page, awaited, shows_progress=is_browser)
        self._files.note(rendered)
        name = html_name(page)
        body = Body(rendered.title, rendered.body)
        if waiting or awaited:
            body = with_waiting(body, name, waiting)
        return _html(200, frame.around(name, body))


def _html(status: int, framed: Framed) -> Reply:
    headers = [(POLICY_HEADER, framed.policy)] if framed.policy else []
    return Reply(status, HTML, framed.html, headers)


def _is_proxied(environ: Environ) -> bool:
    # With no settings, nginx adds no header, but it speaks HTTP/1.0, which no browser does.
    return environ.get("SERVER_PROTOCOL") == "HTTP/1.0" or any(header in environ for header in _PROXY_HEADERS)


def _host_name(environ: Environ) -> str | None:
    host_and_port: str = environ.get("HTTP_HOST", "localhost")
    try:
        return urlsplit("//" + host_and_port).hostname
    except ValueError:
        return None


def _requested_name(environ: Environ) -> str:
    # WSGI gives the bytes of the path as Latin-1, whatever they are.
    path = environ.get("PATH_INFO", "").encode("latin-1")
    return os.fsdecode(path).lstrip("/")


class _LinkedFiles:
    """The files that a live wiki hands out: its images, those that a page links to, and the viewers of its logs."""

    def __init__(self, wiki: Folder, settings: Settings) -> None:
        self._wiki = wiki
        self._settings = settings
        self._linked: set[str] = set()
        self._logs: set[str] = set()
        self._viewer = lru_cache(_KEPT_VIEWERS)(self._new_viewer)
        self._surveyed: set[tuple[str, float | None]] = set()  # pages, each with its time
        self._surveying = threading.Lock()

    def note(self, rendered: Rendered) -> None:
        """Notes what a page that has been shown links to."""
        self._linked.update(rendered.files)
        self._logs.update(rendered.logs)

    def reply(self, name: str, pages: Iterable[str]) -> Reply | None:
        """The file, or None if there is no such file for readers."""
        path = published_file(self._wiki, name)
        if not path or not (is_image(name) or self._is_linked_from(pages, name, self._linked)):
            return None
        try:
            content = open_handout(path, self._settings)
        except SourceError as error:
            return refusal(403, f"This file is not handed out: {error}.")
        # In a sandbox, a file that holds a script has no share in the wiki's origin.
        return Reply(200, _content_type(name, content), content, [(POLICY_HEADER, "sandbox")])

    def viewer_reply(self, name: str, pages: Iterable[str]) -> Reply | None:
        """A file of the log viewer, or None if there is no such file for readers."""
        log = log_behind(name)
        if not log:
            return _viewer_file(name, shared_files())
        path = published_file(self._wiki, log)
        if not path or not self._is_linked_from(pages, log, self._logs):
            return None
        if posixpath.basename(name) == RAW_TEXT:
            text = TemporaryFile()
            text.writelines(raw_text(log, path, self._settings))
            text.seek(0)
            return Reply(200, TEXT, text, [(POLICY_HEADER, "sandbox")])
        status = os.stat(path)
        return _viewer_file(name, self._viewer(log, path, (status.st_ino, status.st_size, status.st_ctime_ns)))

    def _new_viewer(self, log: str, path: str, version: object) -> dict[str, bytes]:
        """The files of a log's viewer. `version` is for the cache, which must miss once the log has changed."""
        # A packed log is refused if it holds a secret, and a browser would not show it anyway.
        is_published = log in self._linked and not log.endswith(COMPRESSED_SUFFIXES)
        return dict(viewer_files(log, path, self._settings, is_published))

    def _is_linked_from(self, pages: Iterable[str], name: str, noted: set[str]) -> bool:
        """Whether any of the pages links to the file, which puts it among the `noted`.

        A reader's link may be older than this process. Each page is looked at once, whatever is asked for.
        """
        if name in noted:
            return True
        with self._surveying:
            for page in pages:
                if name in noted:
                    break
                if not self._wiki.path(page):  # it has just been removed
                    continue
                version = page, self._wiki.modified(page)
                if version not in self._surveyed:
                    self._surveyed.add(version)
                    self.note(render_without_waiting(self._wiki, page, self._settings))
        return name in noted


def _viewer_file(name: str, files: dict[str, bytes]) -> Reply | None:
    if name not in files:
        return None
    return Reply(200, _VIEWER_TYPES[posixpath.splitext(name)[1]], files[name], [(POLICY_HEADER, POLICY)])


def _content_type(name: str, content: IO[bytes]) -> str:
    """The type to serve a file as. A log is shown as text, whatever its ending."""
    known = media_type(name)
    if known == "text/plain" or name.endswith(".log"):
        return TEXT
    if known != UNKNOWN_TYPE or name.endswith(COMPRESSED_SUFFIXES):
        return known
    start = content.read(_SNIFFED_BYTES)
    content.seek(0)
    return known if b"\0" in start else TEXT
