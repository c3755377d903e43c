"""Blocks, routes and settings that the tests of fetching share."""

from base64 import b64encode

import websed
from tests.conftest import block, spec

COUNT = spec(r"n=ran (\d+)")

HOST = websed.Settings(allow=("127.0.0.1",))


def counting(url, *lines):
    """A block that shows the number after `ran` in the log at `url`."""
    return block(url, r"n=ran (\d+)", *lines, output="%(n)s")


def guarded(login, body="ran 5\n"):
    """A route that asks for a password."""

    def route(handler):
        allowed = handler.headers["Authorization"] == "Basic " + b64encode(login.encode()).decode()
        handler.reply(body, 200 if allowed else 401)

    return route


class LargeLog:
    """A route that sends a long log, and counts how much of it was taken."""

    def __init__(self, megabytes, has_length=True):
        self.megabytes, self.has_length, self.sent, self.ended = megabytes, has_length, 0, False

    def __call__(self, handler):
        filler = b"." * 99 + b"\n"
        try:
            handler.head(**{"Content_Length": self.megabytes * 1_000_000 + 12} if self.has_length else {})
            handler.wfile.write(b"ran 1\n")
            for _ in range(self.megabytes * 10):
                self.sent += handler.wfile.write(filler * 1000)
            handler.wfile.write(b"ran 2\n")
        finally:
            self.ended = True


def in_host(page, settings=HOST):
    """Renders a page as a wiki does, for an author who is not trusted."""
    return websed.process_page(page, settings=settings).text
