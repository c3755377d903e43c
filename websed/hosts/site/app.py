"""A folder as a live wiki: a WSGI application."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any
from urllib.parse import quote, urlsplit

from websed.errors import SourceError, WebSedError
from websed.hosts.site.handouts import is_image, media_type, open_handout, published_file
from websed.hosts.site.layout import document, page_list, policy_for
from websed.hosts.site.names import html_name
from websed.hosts.site.pages import INDEX, render_page
from websed.hosts.site.policy import HEADER
from websed.hosts.site.replies import HTML, TEXT, Environ, Reply, refusal
from websed.hosts.site.try_routes import TRY_PAGE, TRY_SCRIPT, try_reply
from websed.settings import Settings
from websed.sources.wiki import MARKDOWN_SUFFIXES, Folder, is_markdown

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_PROXY_HEADERS = ("HTTP_FORWARDED", "HTTP_X_FORWARDED_FOR", "HTTP_X_FORWARDED_HOST", "HTTP_X_REAL_IP")

Navigation = list[tuple[str, str]]  # each link's text and target


class LiveWiki:
    """`loopback` is the address that it is bound to, if that is a loopback one. `names` are its other host names."""

    def __init__(self, wiki: Folder, settings: Settings, loopback: str | None, names: Sequence[str] = ()) -> None:
        self._wiki = wiki
        self._settings = settings
        self._local_names: set[str] = set()
        if loopback:
            self._local_names = {*LOOPBACK_NAMES, loopback}
        self._other_names = {name.lower() for name in names}
        # A file that is not an image is served only after a page has linked to it.
        self._linked_files: set[str] = set()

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
        return self._page_or_file(name, may_try)

    def _answers_to(self, host: str | None) -> bool:
        if not self._local_names:  # it is open to the network, under whatever name
            return True
        # Another site can point a name of its own at this machine, and would then count as the same origin.
        return host in self._local_names or host in self._other_names

    def _page_or_file(self, name: str, may_try: bool) -> Reply:
        navigation = _navigation(name, may_try)
        page = self._find_page(name)
        if page:
            return self._page(page, navigation)
        if name == INDEX:
            return self._default_index(navigation)

        if is_image(name) or name in self._linked_files:
            path = published_file(self._wiki, name)
            if path:
                return _file_reply(name, path, self._settings)

        # Without its slash, a folder's relative links would start one level too high.
        if self._wiki.path(f"{name}/index.md"):
            location = f"./{quote(os.fsencode(os.path.basename(name)))}/"
            return Reply(302, TEXT, b"", [("Location", location)])
        return self._html(404, "Not found", "<h1>No such page</h1>", _navigation(name, may_try=False))

    def _find_page(self, name: str) -> str | None:
        """A page answers to its own name, to its name in a static site, and to its name with no extension."""
        if is_markdown(name):
            candidates = [name]
        else:
            stem = name.removesuffix(".html")
            candidates = [stem + suffix for suffix in MARKDOWN_SUFFIXES]
        for candidate in candidates:
            if self._wiki.path(candidate):
                return os.path.normpath(candidate)
        return None

    def _page(self, page: str, navigation: Navigation) -> Reply:
        rendered = render_page(self._wiki, page, self._settings)
        self._linked_files |= rendered.files
        body = rendered.body
        if html_name(page) == INDEX:
            others = [other for other in self._wiki.pages() if other != page]
            body += page_list(others, {}, "h2")
        return self._html(200, rendered.title, body, navigation)

    def _default_index(self, navigation: Navigation) -> Reply:
        pages = list(self._wiki.pages())
        body = page_list(pages, {}, "h1") or "<p>There is no Markdown page here.</p>"
        return self._html(200, "Pages", body, navigation)

    def _html(self, status: int, title: str, body: str, navigation: Navigation) -> Reply:
        policy = policy_for(body, self._settings)
        headers = [(HEADER, policy)] if policy else []
        return Reply(status, HTML, document(title, body, policy, navigation), headers)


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


def _navigation(name: str, may_try: bool) -> Navigation:
    links = [("Index", "../" * name.count("/") or "./")]  # a proxy may put the wiki below any path
    if may_try:
        links.append(("Try a block", f"/{TRY_PAGE}"))
    return links


def _file_reply(name: str, path: str, settings: Settings) -> Reply:
    try:
        content = open_handout(path, settings)
    except SourceError as error:
        return refusal(403, f"This file is not handed out: {error}.")
    content_type = media_type(name)
    if content_type.startswith("text/plain") or name.endswith(".log"):
        content_type = TEXT
    # In a sandbox, a file that holds a script has no share in the wiki's origin.
    headers = [(HEADER, "sandbox")]
    return Reply(200, content_type, content, headers)
