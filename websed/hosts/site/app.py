"""A folder as a live wiki: a WSGI application."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Sequence
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from websed.errors import WebSedError
from websed.hosts.site.layout import asset, document, page_list
from websed.hosts.site.links import html_name, is_image, media_type, published_file
from websed.hosts.site.pages import INDEX, render_page
from websed.hosts.site.trying import try_block
from websed.settings import Settings
from websed.sources.wiki import MARKDOWN_SUFFIXES, Folder, is_markdown

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_HTML, _TEXT = "text/html; charset=utf-8", "text/plain; charset=utf-8"
_TRY_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; frame-ancestors 'none'"
)
_FORWARDED = ("HTTP_FORWARDED", "HTTP_X_FORWARDED_FOR", "HTTP_X_FORWARDED_HOST", "HTTP_X_REAL_IP")

Environ = dict[str, Any]


class _Reply(NamedTuple):
    status: int
    content_type: str
    body: Any  # bytes, or an open file
    headers: Sequence[tuple[str, str]] = ()


def _refusal(status: int, why: str) -> _Reply:
    return _Reply(status, _TEXT, f"{why}\n".encode(errors="replace"))


class LiveWiki:
    """`loopback` is the address that it is bound to, if that is a loopback one. `names` are its other host names."""

    def __init__(self, wiki: Folder, settings: Settings, loopback: str | None, names: Sequence[str] = ()) -> None:
        self._wiki, self._settings = wiki, settings
        self._local_names = {*LOOPBACK_NAMES, loopback} if loopback else set()
        self._names = {name.lower() for name in names}
        self._linked_files: set[str] = set()

    def __call__(self, environ: Environ, start_response: Callable[..., Any]) -> Iterable[bytes]:
        try:
            reply = self._reply(environ)
        except WebSedError as error:
            reply = _refusal(500, str(error))
        except OSError as error:
            reply = _refusal(500, f"Cannot read that: {error.strerror}.")
        is_file = not isinstance(reply.body, bytes)
        size = os.fstat(reply.body.fileno()).st_size if is_file else len(reply.body)
        headers = [("Content-Type", reply.content_type), ("Content-Length", str(size)), *reply.headers]
        headers += [("Cache-Control", "no-store"), ("X-Content-Type-Options", "nosniff")]
        start_response(f"{reply.status} {HTTPStatus(reply.status).phrase}", headers)
        if environ["REQUEST_METHOD"] == "HEAD" and not is_file:
            return []
        body: Iterable[bytes] = environ["wsgi.file_wrapper"](reply.body) if is_file else [reply.body]
        return body

    def _reply(self, environ: Environ) -> _Reply:
        try:
            host = urlsplit("//" + environ.get("HTTP_HOST", "localhost")).hostname
        except ValueError:
            host = None
        # Another site can point a name of its own at this machine, and would then count as the same origin.
        if self._local_names and host not in self._local_names | self._names:
            return _refusal(403, "This wiki does not answer to that host name. The operator can add it with --name.")
        may_try = host in self._local_names and not any(header in environ for header in _FORWARDED)
        name = os.fsdecode(environ.get("PATH_INFO", "").encode("latin-1")).lstrip("/")
        if name in ("try", "try.js") and may_try:
            return self._try(name, environ)
        if environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return _refusal(404 if name == "try" else 405, "Only GET is answered here.")
        return self._page_or_file(name + INDEX if not name or name.endswith("/") else name, may_try)

    def _page_or_file(self, name: str, may_try: bool) -> _Reply:
        stem = name.removesuffix(".html")
        spellings = [name] if is_markdown(name) else [stem + suffix for suffix in MARKDOWN_SUFFIXES]
        page = next(filter(self._wiki.path, spellings), None)
        if page or name == INDEX:
            return _Reply(200, _HTML, self._page(page and os.path.normpath(page), may_try))
        if (is_image(name) or name in self._linked_files) and (path := published_file(self._wiki, name)):
            kind = media_type(name)
            is_text = kind.startswith("text/plain") or name.endswith(".log")
            # In a sandbox, a file that holds a script has no share in the wiki's origin.
            return _Reply(200, _TEXT if is_text else kind, open(path, "rb"), [("Content-Security-Policy", "sandbox")])
        if self._wiki.path(f"{name}/index.md"):
            return _Reply(302, _TEXT, b"", [("Location", f"/{quote(os.fsencode(name))}/")])
        return _Reply(404, _HTML, document("Not found", "<h1>No such page</h1>", [("Index", "/")]))

    def _page(self, page: str | None, may_try: bool) -> bytes:
        navigation = [("Index", "/"), *[("Try a block", "/try")] * may_try]
        title, body = "Pages", ""
        if page:
            rendered = render_page(self._wiki, page, self._settings)
            title, body = rendered.title, rendered.body
            self._linked_files |= rendered.files
        if not page or html_name(page) == INDEX:
            others = [each for each in self._wiki.pages() if each != page]
            body += page_list(others, {}, "h2" if page else "h1")
            if not page and not others:
                body = "<p>There is no Markdown page here.</p>"
        return document(title, body, navigation)

    def _try(self, name: str, environ: Environ) -> _Reply:
        own_origin = f"http://{environ.get('HTTP_HOST')}"
        is_post = environ["REQUEST_METHOD"] == "POST"
        site = environ.get("HTTP_SEC_FETCH_SITE", "same-origin") if is_post else "same-origin"
        if environ.get("HTTP_ORIGIN", own_origin) != own_origin or site != "same-origin":
            return _refusal(403, "The try page answers only its own origin.")
        if name == "try.js":
            return _Reply(200, "text/javascript; charset=utf-8", asset("try.js").encode())
        if not is_post:
            page = document("Try a block", asset("try.html"), [("Index", "/")])
            return _Reply(200, _HTML, page, [("Content-Security-Policy", _TRY_POLICY)])
        # No form, and no script of another origin, can send this type unasked.
        if not environ.get("CONTENT_TYPE", "").startswith("application/json"):
            return _refusal(415, "Send JSON.")
        try:
            asked = json.load(environ["wsgi.input"])
            block, sample = str(asked["block"]), str(asked.get("sample", ""))
        except (ValueError, KeyError, TypeError, RecursionError):
            return _refusal(400, 'Send {"block": "...", "sample": "..."}.')
        return _Reply(
            200, "application/json", json.dumps(try_block(block, sample, self._wiki, self._settings)).encode()
        )
