"""Pools of urllib3 connections that go only where the policy allows, and that another thread can cancel."""

from __future__ import annotations

import http.client
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from queue import LifoQueue
from typing import Any

from urllib3 import HTTPConnectionPool, HTTPSConnectionPool
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.util.connection import create_connection

from websed.http.cancellation import Cancellation
from websed.http.policy import may_connect, private_address
from websed.settings import Settings

# urllib3 picks a connection deep inside a request, and takes no argument that would reach it.
_current_cancellation: ContextVar[Cancellation] = ContextVar("cancellation")


@contextmanager
def cancellable(cancellation: Cancellation) -> Iterator[None]:
    """A request that this thread sends meanwhile attaches its socket, until its connection is back in the pool."""
    token = _current_cancellation.set(cancellation)
    try:
        yield
    finally:
        _current_cancellation.reset(token)


def resolve(host: str, port: int) -> list[str]:
    answers = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    return [str(socket_address[0]) for *_, socket_address in answers]


class _Response(http.client.HTTPResponse):
    def _read_status(self) -> tuple[str, int, str]:
        """http.client passes over a 100, but takes any other interim response for the answer."""
        version, status, reason = super()._read_status()  # type: ignore[misc]
        if status < http.client.OK:
            status = http.client.CONTINUE
        return version, status, reason


class _Connection(HTTPConnection):
    response_class = _Response

    def __init__(self, *arguments: Any, settings: Settings, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._settings = settings
        self._cancellation: Cancellation | None = None

    def _new_conn(self) -> socket.socket:
        """Connects to the very address that was judged, so a name cannot change its answer in between.

        The method is private to urllib3, whose own SOCKS support overrides it too. The public `connect` would not
        do: it resolves the name, connects and starts TLS in one step.
        """
        failure: Exception = private_address(self.host)
        for address in resolve(self.host, self.port):
            # A proxy is the operator's choice, so it may be private.
            if not self.proxy and not may_connect(self.host, self.port, address, self._settings):
                continue
            try:
                return create_connection((address, self.port), self.timeout, socket_options=self.socket_options)
            except OSError as error:
                failure = error
        raise failure

    def getresponse(self) -> Any:
        self._cancellation = _current_cancellation.get()
        self._cancellation.attach(self.sock)
        return super().getresponse()

    def end_request(self) -> None:
        if self._cancellation:
            self._cancellation.detach()
            self._cancellation = None


class _SecureConnection(_Connection, HTTPSConnection):
    pass


class _IdleConnections(LifoQueue[Any]):
    """urllib3 puts a connection here as it reads the last byte of a body, and another thread may take it at once."""

    def put(self, item: _Connection | None, block: bool = True, timeout: float | None = None) -> None:
        if item is not None:  # None stands for a connection that is yet to be made
            # Otherwise a late cancellation of the last request would shut the socket under the next.
            item.end_request()
        super().put(item, block, timeout)


class _Pool(HTTPConnectionPool):
    ConnectionCls = _Connection
    QueueCls = _IdleConnections


class _SecurePool(HTTPSConnectionPool):
    ConnectionCls = _SecureConnection
    QueueCls = _IdleConnections


def pool_classes(settings: Settings) -> dict[str, Any]:
    """For a pool manager's `pool_classes_by_scheme`. A pool passes `settings` on to each connection that it makes."""
    return {
        "http": partial(_Pool, settings=settings),
        "https": partial(_SecurePool, settings=settings),
    }
