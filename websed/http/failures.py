"""Says why a fetch failed, in WebSed's own words: those of the libraries quote URLs and headers, secrets included."""

from __future__ import annotations

import http.client
import socket
import ssl

import requests

from websed.errors import SourceError
from websed.http.request import BadStatus, Unavailable
from websed.limits import Limits


def caused_by(error: BaseException | None, *kinds: type[BaseException]) -> BaseException | None:
    while error and not isinstance(error, kinds):
        error = error.__cause__ or error.__context__
    return error


def network_failure(error: BaseException, limits: Limits) -> SourceError:
    if certificate := caused_by(error, ssl.SSLCertVerificationError):
        cause = f"its TLS certificate is not trusted: {getattr(certificate, 'verify_message', '')}"
        return SourceError(cause, "the operator can name a private CA in network.ca_file")
    if caused_by(error, ssl.SSLError):
        return SourceError("no TLS connection could be made", "check that this port speaks https")
    if caused_by(error, TimeoutError):
        refusal = limits.passed("silence_seconds", "the server did not answer in time")
        return Unavailable(refusal.cause, refusal.mend)
    who = "the proxy" if isinstance(error, requests.exceptions.ProxyError) else "the server"
    if caused_by(error, socket.gaierror):
        return Unavailable(f"the name of {who} was not found", "check its spelling")
    if caused_by(error, ConnectionRefusedError):
        return Unavailable(f"{who} refused the connection", "check that it is up, and its port")
    return Unavailable(f"the connection to {who} failed", "try again")


def bad_status(status: int, is_own_origin: bool) -> SourceError:
    cause = f"the server answered {status} {http.client.responses.get(status, '')}".strip()
    if status >= 500:
        return Unavailable(cause, "try again later")
    mend = "check the URL"
    if status in (401, 403):
        mend = "check the credentials" if is_own_origin else "credentials do not follow a redirect to another origin"
    error = BadStatus(cause, "ask less often, with @cache" if status == 429 else mend)
    error.code = status
    return error
