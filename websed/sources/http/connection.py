"""Sends one request over a kept-alive connection, with the operator's proxy and CA certificates.

The pools are urllib3's, changed in two ways: a connection goes only where the policy allows, and another thread can
cancel it.
"""

from __future__ import annotations

import http.client
import os
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property, lru_cache, partial
from queue import LifoQueue
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3 import HTTPConnectionPool, HTTPSConnectionPool
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.util import create_urllib3_context
from urllib3.util.connection import create_connection

from websed.errors import SourceError, quoted
from websed.settings import Settings
from websed.sources.http.policy import is_allowed_name, may_connect, private_address
from websed.sources.http.request import cancelled, origin

# urllib3 picks a connection deep inside a request, and takes no argument that would reach it.
_current_cancellation: ContextVar[Cancellation] = ContextVar("cancellation")

PER_HOST = 10  # connections
_MOST_HOSTS = 50  # whose connections are kept alive


def send(
    request: requests.PreparedRequest, settings: Settings, timeout: float, cancellation: Cancellation
) -> requests.Response:
    """Sends a request, and returns once the head has come. Neither a redirect nor a failure leads to a second one."""
    url = str(request.url)
    proxies = _proxies_for(url)
    if requests.utils.select_proxy(url, proxies):
        _check_proxied(url, settings)
    with _cancellable(cancellation):
        return _adapter(settings).send(request, stream=True, timeout=timeout, proxies=proxies)


class Cancellation:
    """Lets one thread stop a request that another is waiting on.

    A thread that is blocked on a socket sees no flag, so `cancel` also shuts the socket that is attached.
    """

    def __init__(self) -> None:
        self._is_cancelled = threading.Event()
        self._socket: socket.socket | None = None
        # Held while the socket is shut, so that once `detach` returns, the socket is safe to use for something else.
        self._lock = threading.Lock()

    def cancel(self) -> None:
        """Stops the request. This is the one method that is called from another thread."""
        self._is_cancelled.set()
        # The socket may be closed already; and TLS within a proxy's TLS is no real socket, which is the TypeError.
        with self._lock, suppress(OSError, TypeError):
            if self._socket:
                # A TLS socket's own `shutdown` is not safe while another thread reads.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def check(self) -> None:
        """Raises if the request has been cancelled."""
        if self._is_cancelled.is_set():
            raise cancelled()

    def sleep(self, seconds: float) -> bool:
        """Waits, and says whether all the time passed with no call of `cancel`."""
        return not self._is_cancelled.wait(seconds)

    def attach(self, connected: socket.socket | None) -> None:
        """Names the socket that `cancel` is to shut."""
        with self._lock:
            self._socket = connected
        # A `cancel` that came just before this had no socket to shut.
        self.check()

    def detach(self) -> None:
        with self._lock:
            self._socket = None

    def set_timeout(self, seconds: float) -> None:
        """Sets how long each read of the attached socket may block."""
        with self._lock:
            if self._socket and self._socket.fileno() >= 0:
                self._socket.settimeout(seconds)


@contextmanager
def _cancellable(cancellation: Cancellation) -> Iterator[None]:
    """Makes a request that this thread sends meanwhile attach its socket, until its connection is back in the pool."""
    token = _current_cancellation.set(cancellation)
    try:
        yield
    finally:
        _current_cancellation.reset(token)


def _proxies_for(url: str) -> dict[str, str]:
    # The full look-up is slow, and most environments name no proxy.
    if not any(name.lower().endswith("_proxy") for name in os.environ):
        return {}
    proxies: dict[str, str] = requests.utils.get_environ_proxies(url)
    return proxies


def _check_proxied(url: str, settings: Settings) -> None:
    """Refuses a private host behind a proxy. The proxy connects, so the name is judged by what it resolves to here."""
    _, host, port = origin(url)
    if is_allowed_name(host, port, settings):
        return
    try:
        addresses = resolve(host, port)
    except OSError:
        cause = f"{quoted(host)} cannot be resolved, so it is not known to be public"
        raise SourceError(cause, "the operator can add it to network.allow") from None
    # The proxy may pick any of them.
    for address in addresses:
        if not may_connect(host, port, address, settings):
            raise private_address(host)


def resolve(host: str, port: int) -> list[str]:
    """The IP addresses of a host."""
    answers = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    return [str(socket_address[0]) for *_, socket_address in answers]


@lru_cache(maxsize=16)
def _adapter(settings: Settings) -> _Adapter:
    """The adapter for these settings. No connection is reused under a policy that would not have made it."""
    return _Adapter(settings)


class _Adapter(HTTPAdapter):
    """Holds the pools. It is used without a Session, which would bring cookies, .netrc and its own redirects."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(pool_connections=_MOST_HOSTS, pool_maxsize=PER_HOST)
        self._ca_file = settings.ca_file
        self._pool_classes = _pool_classes_for(settings)
        self.poolmanager.pool_classes_by_scheme = self._pool_classes

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        manager = super().proxy_manager_for(proxy, **options)
        # SOCKS needs its own kind of connection.
        if not proxy.lower().startswith("socks"):
            manager.pool_classes_by_scheme = self._pool_classes
        return manager

    @cached_property
    def _tls_context(self) -> ssl.SSLContext:
        """The trusted certificates. Loading them is slow, so it is done once, and only for https."""
        context = create_urllib3_context()
        context.load_default_certs()
        from_environment = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
        for path in (requests.utils.DEFAULT_CA_BUNDLE_PATH, from_environment, self._ca_file):
            if path:
                _load_certificates(context, path)
        return context

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, pool_options = super().build_connection_pool_key_attributes(request, verify, cert)
        if host["scheme"] == "https":
            return host, {**pool_options, "ssl_context": self._tls_context}
        return host, pool_options

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """Does nothing: the one context verifies, and requests would load the certificates for each connection."""


def _load_certificates(context: ssl.SSLContext, path: str) -> None:
    try:
        if os.path.isdir(path):
            context.load_verify_locations(capath=path)
        else:
            context.load_verify_locations(cafile=path)
    except OSError:
        raise SourceError("cannot read the operator's CA certificates", "check network.ca_file") from None


def _pool_classes_for(settings: Settings) -> dict[str, Any]:
    """A pool manager's `pool_classes_by_scheme`. A pool passes `settings` on to each connection that it makes."""
    return {
        "http": partial(_Pool, settings=settings),
        "https": partial(_SecurePool, settings=settings),
    }


class _Response(http.client.HTTPResponse):
    def _read_status(self) -> tuple[str, int, str]:
        """Reads any interim status as 100. http.client passes over that, but takes the others for the answer."""
        version, status, reason = super()._read_status()  # type: ignore[misc]
        if status < http.client.OK:
            status = http.client.CONTINUE
        return version, status, reason


class _Connection(HTTPConnection):
    """A connection that keeps to the address policy, and can be cancelled."""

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
    """A pool's queue, which ends a connection's request as it takes the connection back.

    urllib3 puts a connection here as it reads the last byte of a body, and another thread may take it at once.
    """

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
