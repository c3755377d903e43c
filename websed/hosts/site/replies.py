"""The live wiki's replies, and how they are handed to a WSGI server."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from http import HTTPStatus
from typing import IO, Any, NamedTuple

HTML = "text/html; charset=utf-8"
TEXT = "text/plain; charset=utf-8"

Environ = dict[str, Any]


class Reply(NamedTuple):
    status: int
    content_type: str
    body: bytes | IO[bytes]  # a file is open, and the server closes it
    headers: Sequence[tuple[str, str]] = ()

    def send(self, environ: Environ, start_response: Callable[..., Any]) -> Iterable[bytes]:
        headers = [
            ("Content-Type", self.content_type),
            ("Content-Length", str(self._size())),
            *self.headers,
            ("Cache-Control", "no-store"),  # only the server can tell whether a page is still right
            ("X-Content-Type-Options", "nosniff"),  # or a browser might take a log for HTML
        ]
        phrase = HTTPStatus(self.status).phrase
        start_response(f"{self.status} {phrase}", headers)

        if not isinstance(self.body, bytes):
            pieces: Iterable[bytes] = environ["wsgi.file_wrapper"](self.body)
            return pieces
        if environ["REQUEST_METHOD"] == "HEAD":
            return []
        return [self.body]

    def _size(self) -> int:
        if isinstance(self.body, bytes):
            return len(self.body)
        return os.fstat(self.body.fileno()).st_size


def refusal(status: int, why: str) -> Reply:
    return Reply(status, TEXT, f"{why}\n".encode(errors="replace"))
