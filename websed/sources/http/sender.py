"""Sends one request at a time, tries it again if it fails, and reads its body."""

from __future__ import annotations

import http.client
import re
import socket
import ssl
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

import requests
import urllib3

from websed.errors import SourceError, WebSedError, printable
from websed.limits import Limits
from websed.masking import MASK, masked
from websed.matching.decoding import PIECE_BYTES
from websed.settings import Settings
from websed.sources.http import connection
from websed.sources.http.connection import Cancellation
from websed.sources.http.headers import is_secret, retry_after, whole_number
from websed.sources.http.policy import origin
from websed.sources.http.request import BadStatus, Gone, Head, Unavailable

# Says why a fetch failed, in WebSed's own words: those of the libraries quote URLs and headers, secrets included.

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


# Shows requests and responses for --verbose, with their secrets masked.

_LONGEST_VALUE = 500


def log_request(request: requests.PreparedRequest, secret_names: Collection[str]) -> None:
    url = masked(str(request.url))
    _log(">", f"{request.method} {url}", request.headers, secret_names)


def log_response(response: requests.Response) -> None:
    reason = printable(response.reason)
    _log("<", f"{response.status_code} {reason}", response.headers, secret_names=())


def _log(sign: str, first_line: str, headers: Mapping[str, Any], secret_names: Collection[str]) -> None:
    lines = [f"{sign} {first_line}\n"]
    for name, value in headers.items():
        shown = printable(value, _LONGEST_VALUE)
        if name in secret_names or is_secret(name):
            shown = MASK
        lines.append(f"{sign} {name}: {shown}\n")
    # One write, so that the lines of two threads do not mix.
    sys.stderr.write("".join(lines))


# Sends one request at a time, tries it again if it fails, and reads its body.

RETRY_WAITS = (0.1, 0.3, 0.9)
RETRY_STATUSES = (429, 502, 503, 504)
LONGEST_RETRY_AFTER = 60
# All that the libraries raise. The errors of requests are OSErrors.
LIBRARY_ERRORS = (OSError, ValueError, urllib3.exceptions.HTTPError, http.client.HTTPException)

_SHORT_BODY = 16384
_LONGEST_TIMEOUT = 1e6  # a limit may be infinite, but a socket's timeout may not
_POLL_SECONDS = 0.1
_REFUSAL_SECONDS = 2

# Each request holds one of its host's slots, so that the whole process keeps to PER_HOST at a time.
_slots_by_host: dict[str, threading.BoundedSemaphore] = {}


class Sender:
    """Runs in one thread; only `cancel` may come from another. Always close it."""

    def __init__(self, settings: Settings, seconds_left: Callable[[], float]) -> None:
        self._settings = settings
        self._seconds_left = seconds_left
        self._cancellation = Cancellation()
        self._response: requests.Response | None = None
        self._held_slot: threading.BoundedSemaphore | None = None

    def send(self, request: requests.PreparedRequest, head_seconds: float) -> requests.Response:
        """The last response, whatever its status. `head_seconds` bounds each wait for the server until then."""
        # A POST may have had its effect even though it failed.
        waits = iter(RETRY_WAITS if request.method == "GET" else ())
        while True:
            wait = next(waits, None)  # None on the last attempt
            try:
                response = self._send_once(request, head_seconds)
            except LIBRARY_ERRORS as error:
                self.close()
                was_reset = caused_by(error, ConnectionResetError, BrokenPipeError)
                if was_reset and wait is not None and self._wait_to_retry(wait):
                    continue
                raise network_failure(error, self._settings.limits) from None

            if wait is None or response.status_code not in RETRY_STATUSES:
                return response
            self.discard_body()
            wait = max(wait, retry_after(response.headers))
            if not self._wait_to_retry(wait):
                return response

    def _wait_to_retry(self, seconds: float) -> bool:
        """Whether to try again: not if the wait is too long, or if nobody wants the answer any more."""
        if seconds >= min(self._seconds_left(), LONGEST_RETRY_AFTER):
            return False
        return self._cancellation.sleep(seconds)

    def _send_once(self, request: requests.PreparedRequest, head_seconds: float) -> requests.Response:
        self._acquire_slot(str(request.url))
        silence_seconds = min(self._settings.limits.silence_seconds, _LONGEST_TIMEOUT)
        head_timeout = min(silence_seconds, head_seconds)
        response = connection.send(request, self._settings, head_timeout, self._cancellation)
        self._response = response
        # The shorter timeout was for the head alone.
        self._cancellation.set_timeout(silence_seconds)
        if self._settings.verbose:
            log_response(response)
        return response

    def _acquire_slot(self, url: str) -> None:
        _, host, _ = origin(url)
        # `setdefault` is atomic, so two threads cannot end up with a semaphore each.
        slots = _slots_by_host.setdefault(host, threading.BoundedSemaphore(connection.PER_HOST))
        # Nothing can interrupt the wait for a semaphore, so it is made in short steps.
        while not slots.acquire(timeout=_POLL_SECONDS):
            self._cancellation.check()
        self._held_slot = slots
        self._cancellation.check()

    def body(self) -> Iterator[bytes]:
        """The bytes as sent, still compressed."""
        assert self._response is not None
        raw = self._response.raw
        try:
            # `read1` gives what has come, where `read` would wait for a full piece.
            while piece := raw.read1(PIECE_BYTES, decode_content=False):
                yield piece
        except LIBRARY_ERRORS as error:
            if caused_by(error, TimeoutError):
                raise network_failure(error, self._settings.limits) from None
            raise Unavailable("the body was cut short", "try again") from None
        # If a body has no stated length, a socket that `cancel` has shut looks just like its end.
        self._cancellation.check()

    def limit_silence(self, seconds: float) -> None:
        """Bounds each further wait for the body."""
        self._cancellation.set_timeout(min(seconds, self._settings.limits.silence_seconds, _LONGEST_TIMEOUT))

    def start_of_body(self) -> bytes:
        """What a refusal says of itself, unpacked. It is not worth a long wait, or a failure."""
        assert self._response is not None
        self.limit_silence(_REFUSAL_SECONDS)
        try:
            return bytes(self._response.raw.read(_SHORT_BODY, decode_content=True))
        except LIBRARY_ERRORS:
            return b""
        finally:
            self.close()

    def discard_body(self) -> None:
        """Reads a short body so that the connection can be used again, and drops a long one."""
        if self._response is not None:
            length = self._response.raw.length_remaining
            if length is not None and length <= _SHORT_BODY:
                with suppress(WebSedError):
                    list(self.body())
        self.close()

    def cancel(self) -> None:
        self._cancellation.cancel()

    def close(self) -> None:
        """Ends the request that is under way, if there is one. Another may be sent afterwards."""
        self._cancellation.detach()
        if self._response is not None:
            self._response.close()
            self._response = None
        if self._held_slot:
            self._held_slot.release()
            self._held_slot = None
