"""Says why a fetch failed, in WebSed's own words: those of the libraries quote URLs and headers, secrets included."""

from __future__ import annotations

import http.client
import re
import socket
import ssl
import time
from collections.abc import Mapping

import requests

from websed.errors import SourceError
from websed.http.headers import retry_after, whole_number
from websed.http.request import BadStatus, Gone, Head, Unavailable
from websed.limits import Limits

_ASK_LESS = "ask less often, with @cache"
_RATE_LIMIT_PREFIXES = ("x-ratelimit", "x-rate-limit", "ratelimit")
_YEAR_SECONDS = 365 * 86400


def caused_by(error: BaseException | None, *kinds: type[BaseException]) -> BaseException | None:
    """The first error of these kinds in the chain of causes. Each library wraps the errors of the one below it."""
    while error and not isinstance(error, kinds):
        error = error.__cause__ or error.__context__
    return error


def network_failure(error: BaseException, limits: Limits) -> SourceError:
    """A TLS failure may be an attack, so it is never `Unavailable`, which a stored copy would hide."""
    certificate_error = caused_by(error, ssl.SSLCertVerificationError)
    if certificate_error:
        reason = getattr(certificate_error, "verify_message", "")
        cause = f"its TLS certificate is not trusted: {reason}"
        return SourceError(cause, "the operator can name a private CA in network.ca_file")
    if caused_by(error, ssl.SSLError):
        return SourceError("no TLS connection could be made", "check that this port speaks https")
    if caused_by(error, TimeoutError):
        refusal = limits.passed("silence_seconds", "the server did not answer in time")
        return Unavailable(refusal.cause, refusal.mend)

    who = "the server"
    if isinstance(error, requests.exceptions.ProxyError):
        who = "the proxy"
    if caused_by(error, socket.gaierror):
        return Unavailable(f"the name of {who} was not found", "check its spelling")
    if caused_by(error, ConnectionRefusedError):
        return Unavailable(f"{who} refused the connection", "check that it is up, and its port")
    return Unavailable(f"the connection to {who} failed", "try again")


def is_rate_limit(headers: Mapping[str, str], body: bytes) -> bool:
    """Whether a 403 means what a 429 does. GitHub's secondary limits may show only in the body."""
    counts = (headers.get(f"{prefix}-remaining", "") for prefix in _RATE_LIMIT_PREFIXES)
    if "retry-after" in headers or 0 in map(whole_number, counts):
        return True
    return re.search(rb"(?i)rate[ _-]?limit", body) is not None


def bad_status(head: Head, is_own_origin: bool, is_rate_limited: bool) -> SourceError:
    status = head.status
    phrase = http.client.responses.get(status, "")
    cause = f"the server answered {status} {phrase}".strip()
    if is_rate_limited or status == 429:
        return Unavailable(f"{cause}, for a rate limit{_until(head.headers)}", _ASK_LESS)
    if status >= 500 or status == 408:
        return Unavailable(cause, "try again later")
    kind = Gone if status in (404, 410) else BadStatus
    return kind(cause, _mend_for(status, is_own_origin))


def _until(headers: Mapping[str, str]) -> str:
    """When a rate limit ends, if the server says."""
    wait = retry_after(headers)
    resets = (whole_number(headers.get(f"{prefix}-reset", "")) for prefix in _RATE_LIMIT_PREFIXES)
    reset = wait if wait > 0 else next(filter(None, resets), 0)
    # Some servers give a Unix time, and some the seconds that are left.
    if reset < _YEAR_SECONDS:
        reset += time.time()
    if not 0 < round(reset - time.time()) < _YEAR_SECONDS:
        return ""
    return time.strftime(" that ends at %Y-%m-%d %H:%M:%S UTC", time.gmtime(reset))


def only_a_part() -> Unavailable:
    cause = "the server answered 206 Partial Content, though the whole document was asked for"
    return Unavailable(cause, "try again, or check the server and any proxy")


def _mend_for(status: int, is_own_origin: bool) -> str:
    if status not in (401, 403):
        return "check the URL"
    if is_own_origin:
        return "check the credentials"
    return "credentials do not follow a redirect to another origin"
