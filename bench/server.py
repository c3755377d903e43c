"""A slow site on loopback, in a process of its own: /MILLISECONDS/log/N, /MILLISECONDS/site/N, and /count."""

from __future__ import annotations

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from bench.timing import WEBSED, Command

PAGES = 1000


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1
    requests = 0

    def do_GET(self) -> None:
        status, body = (200, str(_Handler.requests)) if self.path == "/count" else (404, "")
        if found := re.fullmatch(r"/(\d+)/(log|site)/(\d*)", self.path):
            _Handler.requests += 1
            time.sleep(int(found[1]) / 1000)
            number = int(found[3] or 0)
            links = "".join(f'<a href="{n}">page {n}</a>' for n in range(4 * number + 1, min(4 * number + 5, PAGES)))
            status, body = (
                200,
                "<p>some words of a page</p>\n" * 200 + (links if found[2] == "site" else f"{number} passed\n"),
            )
        self.send_response(status)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def _started(command: Command) -> Iterator[tuple[str, int]]:
    """The URL that the process prints first, and its id."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        try:
            yield process.stderr.readline().split()[-1].rstrip("/"), process.pid
        finally:
            process.kill()


@contextmanager
def slow_site() -> Iterator[str]:
    with _started([sys.executable, "-m", "bench.server"]) as (url, _):
        yield url


@contextmanager
def live_wiki(folder: object) -> Iterator[tuple[str, int]]:
    with _started([WEBSED, "serve", str(folder), "--port", "0", "--allow", "127.0.0.1"]) as started:
        yield started


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    print(f"http://127.0.0.1:{server.server_port}", file=sys.stderr, flush=True)
    server.serve_forever()
