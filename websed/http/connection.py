"""Sends one request, over a kept-alive connection to an address that the policy allows."""

from __future__ import annotations

import os
import socket
import ssl
import threading
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3 import HTTPConnectionPool, HTTPSConnectionPool
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.util import create_urllib3_context
from urllib3.util.connection import create_connection

from websed.errors import SourceError, quoted
from websed.http.policy import is_allowed_name, may_connect, origin, private_address
from websed.settings import Settings

PER_HOST = 10

# urllib3 makes connections deep inside a request, so this is how they learn whom they work for.
_sender = threading.local()


def _addresses(host: str, port: int) -> list[str]:
    return [str(info[4][0]) for info in socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)]


class _Guarded(HTTPConnection):
    def _new_conn(self) -> socket.socket:
        """Connects to the very address that was judged, so a name cannot change its answer in between."""
        found = _addresses(self.host, self.port)
        allowed = [each for each in found if self.proxy or may_connect(self.host, self.port, each, _sender.settings)]
        failure: Exception = private_address(self.host)
        for address in allowed:
            try:
                return create_connection((address, self.port), self.timeout, socket_options=self.socket_options)
            except OSError as error:
                failure = error
        raise failure

    def getresponse(self) -> Any:
        _sender.on_socket(self.sock)
        return super().getresponse()


class _GuardedSecure(_Guarded, HTTPSConnection):
    pass


class _Pool(HTTPConnectionPool):
    ConnectionCls = _Guarded


class _SecurePool(HTTPSConnectionPool):
    ConnectionCls = _GuardedSecure


class _Adapter(HTTPAdapter):
    """Used without a Session, which would bring cookies, .netrc and its own way with redirects."""

    def __init__(self, ca_file: str | None) -> None:
        super().__init__(pool_connections=50, pool_maxsize=PER_HOST)
        self._ca_file = ca_file
        self.poolmanager.pool_classes_by_scheme = {"http": _Pool, "https": _SecurePool}

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        manager = super().proxy_manager_for(proxy, **options)
        if not proxy.lower().startswith("socks"):
            manager.pool_classes_by_scheme = self.poolmanager.pool_classes_by_scheme
        return manager

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = create_urllib3_context()
        context.load_default_certs()
        usual = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
        for file in filter(None, (requests.utils.DEFAULT_CA_BUNDLE_PATH, usual, self._ca_file)):
            try:
                context.load_verify_locations(**{"capath" if os.path.isdir(file) else "cafile": file})
            except OSError:
                raise SourceError("cannot read the operator's CA certificates", "check network.ca_file") from None
        return context

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        return host, {**pool, "ssl_context": self._tls} if host["scheme"] == "https" else pool

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """The one context does the verifying; requests would load the certificates again for each connection."""


@lru_cache(maxsize=16)
def _adapter(settings: Settings) -> _Adapter:
    """One for each set of settings, so that no connection is reused under a policy that would not have made it."""
    return _Adapter(settings.ca_file)


def send(
    request: requests.PreparedRequest, settings: Settings, timeout: float, on_socket: Callable[[Any], None]
) -> requests.Response:
    """`on_socket` is given the socket before the wait for an answer, so that another thread can end that wait."""
    url = str(request.url)
    has_proxies = any(name.lower().endswith("_proxy") for name in os.environ)
    proxies = requests.utils.get_environ_proxies(url) if has_proxies else {}
    if requests.utils.select_proxy(url, proxies):
        _check_proxied(url, settings)
    _sender.settings, _sender.on_socket = settings, on_socket
    return _adapter(settings).send(request, stream=True, timeout=timeout, proxies=proxies)


def _check_proxied(url: str, settings: Settings) -> None:
    """The proxy makes the connection, so the name is judged by what it resolves to here."""
    _, host, port = origin(url)
    if is_allowed_name(host, port, settings):
        return
    try:
        addresses = _addresses(host, port)
    except OSError:
        cause = f"{quoted(host)} cannot be resolved, so it is not known to be public"
        raise SourceError(cause, "the operator can add it to network.allow") from None
    if not all(may_connect(host, port, address, settings) for address in addresses):
        raise private_address(host)
