"""Real servers on loopback: one that a test scripts, and WebSed's own."""

import re
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(Seen(self))
        route = self.server.routes.get(self.path) or self.server.routes.get("*")
        with suppress(OSError):
            if callable(route):
                route(self)
            else:
                self.reply(route or "nothing here", 200 if route else 404)

    do_POST = do_GET

    def reply(self, body="", status=200, **headers):
        data = body if isinstance(body, bytes) else body.encode()
        self.head(status, Content_Length=len(data), **headers)
        self.wfile.write(data)

    def head(self, status=200, **headers):
        self.send_response(status)
        for name, value in ({"Content_Type": "text/plain"} | headers).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.close_connection |= "Content_Length" not in headers

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True
        self.connection.close()

    def log_message(self, *_):
        pass


class Seen:
    def __init__(self, handler):
        self.method, self.path, self.headers, self.body = handler.command, handler.path, handler.headers, handler.body
        self.client_port = handler.client_address[1]


class Server(ThreadingHTTPServer):
    """`routes` maps a path, or *, to a body or to a function of the handler."""

    request_queue_size = 128

    def __init__(self, tls=None, host="127.0.0.1"):
        super().__init__((host, 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.routes, self.seen = {}, []
        self.host = f"{host}:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def paths(self):
        return [each.path for each in self.seen]

    def handle_error(self, *_):
        pass

    def stop(self):
        self.shutdown()
        self.socket.close()


def redirect(target, status=302):
    return lambda handler: handler.reply("", status, Location=target)


def html(body):
    return lambda handler: handler.reply(body, Content_Type="text/html; charset=utf-8")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command, **options):
    with subprocess.Popen([str(part) for part in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def serving(folder, *arguments):
    """`websed serve`; gives its URL."""
    command = [sys.executable, "-m", "websed", "serve", folder, "--port", "0", *arguments]
    with running(command, stderr=subprocess.PIPE, text=True) as process:
        yield "http://127.0.0.1:" + re.search(r":(\d+)/", process.stderr.readline())[1]
