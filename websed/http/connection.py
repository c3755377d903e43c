"""Sends one request over a kept-alive connection, with the operator's proxy and CA certificates."""

from __future__ import annotations

import os
import ssl
from functools import cached_property, lru_cache
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import create_urllib3_context

from websed.errors import SourceError, quoted
from websed.http.cancellation import Cancellation
from websed.http.policy import is_allowed_name, may_connect, origin, private_address
from websed.http.pools import cancellable, pool_classes, resolve
from websed.settings import Settings

PER_HOST = 10  # connections
_MOST_HOSTS = 50  # whose connections are kept alive


class _Adapter(HTTPAdapter):
    """Used without a Session, which would bring cookies, .netrc and its own way with redirects."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(pool_connections=_MOST_HOSTS, pool_maxsize=PER_HOST)
        self._ca_file = settings.ca_file
        self._pool_classes = pool_classes(settings)
        self.poolmanager.pool_classes_by_scheme = self._pool_classes

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        manager = super().proxy_manager_for(proxy, **options)
        # SOCKS needs its own kind of connection.
        if not proxy.lower().startswith("socks"):
            manager.pool_classes_by_scheme = self._pool_classes
        return manager

    @cached_property
    def _tls_context(self) -> ssl.SSLContext:
        """Loading certificates is slow, so it is done once, and only for https."""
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
        """The one context does the verifying; requests would load the certificates again for each connection."""


def _load_certificates(context: ssl.SSLContext, path: str) -> None:
    try:
        if os.path.isdir(path):
            context.load_verify_locations(capath=path)
        else:
            context.load_verify_locations(cafile=path)
    except OSError:
        raise SourceError("cannot read the operator's CA certificates", "check network.ca_file") from None


@lru_cache(maxsize=16)
def _adapter(settings: Settings) -> _Adapter:
    """One for each set of settings, so that no connection is reused under a policy that would not have made it."""
    return _Adapter(settings)


def send(
    request: requests.PreparedRequest, settings: Settings, timeout: float, cancellation: Cancellation
) -> requests.Response:
    """Returns once the head has come. Neither a redirect nor a failure leads to a second request."""
    url = str(request.url)
    proxies = _proxies_for(url)
    if requests.utils.select_proxy(url, proxies):
        _check_proxied(url, settings)
    with cancellable(cancellation):
        return _adapter(settings).send(request, stream=True, timeout=timeout, proxies=proxies)


def _proxies_for(url: str) -> dict[str, str]:
    # The full look-up is slow, and most environments name no proxy.
    if not any(name.lower().endswith("_proxy") for name in os.environ):
        return {}
    proxies: dict[str, str] = requests.utils.get_environ_proxies(url)
    return proxies


def _check_proxied(url: str, settings: Settings) -> None:
    """The proxy makes the connection, so the name is judged by what it resolves to here."""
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
