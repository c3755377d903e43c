"""Sends a request, follows its redirects, tries it again if it fails, and reads its body.

Redirects are followed by hand, so that each hop meets the policy. A failure is told in WebSed's own words, since those
of the libraries quote URLs and headers, secrets included. This module imports `requests`, so it is loaded only when a
server must be asked.
"""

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
from typing import Any, NamedTuple

import requests
import urllib3

from websed.errors import SourceError, WebSedError, printable
from websed.limits import Limits
from websed.masking import MASK, masked
from websed.matching.decoding import PIECE_BYTES
from websed.settings import Settings
from websed.sources.http import connection
from websed.sources.http.connection import Cancellation
from websed.sources.http.headers import (
    is_secret,
    is_whole_range,
    public_headers,
    retry_after,
    target_of,
    validators,
    whole_number,
    without_signature,
)
from websed.sources.http.policy import check_request, secret_headers
from websed.sources.http.request import BadStatus, Gone, Head, Request, Unavailable, origin
from websed.version import VERSION

_ASK_LESS = "ask less often, with @cache"
_RATE_LIMIT_PREFIXES = ("x-ratelimit", "x-rate-limit", "ratelimit")
_YEAR_SECONDS = 365 * 86400
_LONGEST_LOGGED_VALUE = 500

RETRY_WAITS = (0.1, 0.3, 0.9)
RETRY_STATUSES = (429, 502, 503, 504)
LONGEST_RETRY_AFTER = 60
# All that the libraries raise. The errors of requests are OSErrors.
_LIBRARY_ERRORS = (OSError, ValueError, urllib3.exceptions.HTTPError, http.client.HTTPException)

_SHORT_BODY = 16384
_LONGEST_TIMEOUT = 1e6  # a limit may be infinite, but a socket's timeout may not
_POLL_SECONDS = 0.1
_REFUSAL_SECONDS = 2

# Each request holds one of its host's slots, so that the whole process keeps to PER_HOST at a time.
_slots_by_host: dict[str, threading.BoundedSemaphore] = {}

REDIRECTS = (301, 302, 303, 307, 308)
_REDIRECTS_THAT_KEEP_THE_BODY = (307, 308)  # the others make a GET of a POST
_USUAL_HEADERS = {
    "User-Agent": f"WebSed/{VERSION}",
    "Accept": "*/*",
    "Accept-Encoding": "gzip, deflate",
}


class Sender:
    """Sends one request at a time, in one thread; only `cancel` may come from another. Always close it."""

    def __init__(self, settings: Settings, seconds_left: Callable[[], float]) -> None:
        self._settings = settings
        self._seconds_left = seconds_left
        self._cancellation = Cancellation()
        self._response: requests.Response | None = None
        self._held_slot: threading.BoundedSemaphore | None = None

    def exchange(self, request: Request, stored: Head | None, head_seconds: float) -> Head:
        """Follows a request through its redirects, and gives the last head, whose body `body` then yields.

        Its status is 304 if the copy with the head `stored` is still right.
        """
        hop = _Hop(request.url, request.body, is_own_origin=True)
        for _ in range(int(self._settings.limits.redirects) + 1):
            prepared = _prepare(request, hop, stored, self._settings)
            url = str(prepared.url)
            response = self.send(prepared, head_seconds)
            status = response.status_code
            head = Head(without_signature(url, request.url), public_headers(response.headers), status)
            if status == 206 and "Range" not in prepared.headers:
                if not is_whole_range(head.headers):
                    cause = "the server answered 206 Partial Content, though the whole document was asked for"
                    raise Unavailable(cause, "try again, or check the server and any proxy")
                return head._replace(status=200)
            if 200 <= status < 300:
                return head

            is_rate_limited = status == 403 and _is_rate_limit(head.headers, self._start_of_body())
            self._discard_body()
            if status == 304 and stored and stored.url == url:
                return head

            location = response.headers.get("location")
            if status not in REDIRECTS or not location:
                raise _bad_status(head, hop.is_own_origin, is_rate_limited)
            target = target_of(location, url, "it redirects to")
            if not request.follows_redirects:
                return Head(url, {"location": target}, status)
            hop = _next_hop(hop, url, target, status)
        raise self._settings.limits.passed("redirects", "there are too many redirects")

    def send(self, request: requests.PreparedRequest, head_seconds: float) -> requests.Response:
        """Sends one hop, with retries, and gives the last response, whatever its status.

        `head_seconds` bounds each wait for the server until the head has come.
        """
        # A POST may have had its effect even though it failed.
        waits = iter(RETRY_WAITS if request.method == "GET" else ())
        while True:
            wait = next(waits, None)  # None on the last attempt
            try:
                response = self._send_once(request, head_seconds)
            except _LIBRARY_ERRORS as error:
                self.close()
                was_reset = _caused_by(error, ConnectionResetError, BrokenPipeError)
                if was_reset and wait is not None and self._wait_to_retry(wait):
                    continue
                raise _network_failure(error, self._settings.limits) from None

            if wait is None or response.status_code not in RETRY_STATUSES:
                return response
            self._discard_body()
            wait = max(wait, retry_after(response.headers))
            if not self._wait_to_retry(wait):
                return response

    def _wait_to_retry(self, seconds: float) -> bool:
        """Waits, and says whether to try again: not if the wait is too long, or if nobody wants the answer."""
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
            _log_response(response)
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
        """Yields the body's bytes as they were sent, still compressed."""
        assert self._response is not None
        raw = self._response.raw
        try:
            # `read1` gives what has come, where `read` would wait for a full piece.
            while piece := raw.read1(PIECE_BYTES, decode_content=False):
                yield piece
        except _LIBRARY_ERRORS as error:
            if _caused_by(error, TimeoutError):
                raise _network_failure(error, self._settings.limits) from None
            raise Unavailable("the body was cut short", "try again") from None
        # If a body has no stated length, a socket that `cancel` has shut looks just like its end.
        self._cancellation.check()

    def limit_silence(self, seconds: float) -> None:
        """Bounds each further wait for the body."""
        self._cancellation.set_timeout(min(seconds, self._settings.limits.silence_seconds, _LONGEST_TIMEOUT))

    def _start_of_body(self) -> bytes:
        """What a refusal says of itself, unpacked. It is not worth a long wait, or a failure."""
        assert self._response is not None
        self.limit_silence(_REFUSAL_SECONDS)
        try:
            return bytes(self._response.raw.read(_SHORT_BODY, decode_content=True))
        except _LIBRARY_ERRORS:
            return b""
        finally:
            self.close()

    def _discard_body(self) -> None:
        """Reads a short body so that the connection can be used again, and drops a long one."""
        if self._response is not None:
            length = self._response.raw.length_remaining
            if length is not None and length <= _SHORT_BODY:
                with suppress(WebSedError):
                    list(self.body())
        self.close()

    def cancel(self) -> None:
        """Stops the request from another thread, even if it is blocked on its socket."""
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


class _Hop(NamedTuple):
    """One request in a chain of redirects."""

    url: str
    body: str | None
    is_own_origin: bool  # whether every hop so far went to the origin that the block named


def _next_hop(hop: _Hop, sent_url: str, target: str, status: int) -> _Hop:
    """The request that a redirect asks for."""
    # Once another origin has chosen the URL, the secrets stay behind, even if it leads back.
    is_own_origin = hop.is_own_origin and origin(target) == origin(sent_url)
    if status not in _REDIRECTS_THAT_KEEP_THE_BODY:
        return _Hop(target, None, is_own_origin)
    if hop.body is not None and not is_own_origin:
        raise SourceError("it redirects the POST to another origin", "name that URL as the source")
    return _Hop(target, hop.body, is_own_origin)


def _prepare(request: Request, hop: _Hop, stored: Head | None, settings: Settings) -> requests.PreparedRequest:
    """Builds one hop's request, with its headers and secrets, if the policy allows it."""
    headers = dict(_USUAL_HEADERS)
    if hop.body is not None:
        headers["Content-Type"] = _content_type(hop.body)
    try:
        prepared = _bare_request(hop).prepare()
        # The policy must judge the URL as requests has rewritten it, since that is where the request goes.
        url = str(prepared.url)
        check_request(url, hop.body is not None, settings)
        # Another URL may have the same tag or an older date, so validators go only to the one that gave them.
        if stored and stored.url == url:
            headers |= validators(stored.headers)
        secrets = secret_headers(request, url, settings, is_own_origin=hop.is_own_origin)
        for header in secrets.items():
            requests.utils.check_header_validity(header)
    except _LIBRARY_ERRORS:
        raise SourceError("its URL or a header is not valid") from None
    prepared.headers.update(headers | secrets)
    if settings.verbose:
        _log_request(prepared, secrets)
    return prepared


def _bare_request(hop: _Hop) -> requests.Request:
    if hop.body is None:
        return requests.Request("GET", hop.url)
    return requests.Request("POST", hop.url, data=hop.body.encode())


def _content_type(body: str) -> str:
    if body.startswith(("{", "[")):
        return "application/json"
    return "application/x-www-form-urlencoded"


def _caused_by(error: BaseException | None, *kinds: type[BaseException]) -> BaseException | None:
    """The first error of these kinds in the chain of causes. Each library wraps the errors of the one below it."""
    while error and not isinstance(error, kinds):
        error = error.__cause__ or error.__context__
    return error


def _network_failure(error: BaseException, limits: Limits) -> SourceError:
    """The error for a failure of the network.

    A TLS failure may be an attack, so it is never `Unavailable`, which a stored copy would hide.
    """
    certificate_error = _caused_by(error, ssl.SSLCertVerificationError)
    if certificate_error:
        reason = getattr(certificate_error, "verify_message", "")
        cause = f"its TLS certificate is not trusted: {reason}"
        return SourceError(cause, "the operator can name a private CA in network.ca_file")
    if _caused_by(error, ssl.SSLError):
        return SourceError("no TLS connection could be made", "check that this port speaks https")
    if _caused_by(error, TimeoutError):
        refusal = limits.passed("silence_seconds", "the server did not answer in time")
        return Unavailable(refusal.cause, refusal.mend)

    who = "the server"
    if isinstance(error, requests.exceptions.ProxyError):
        who = "the proxy"
    if _caused_by(error, socket.gaierror):
        return Unavailable(f"the name of {who} was not found", "check its spelling")
    if _caused_by(error, ConnectionRefusedError):
        return Unavailable(f"{who} refused the connection", "check that it is up, and its port")
    return Unavailable(f"the connection to {who} failed", "try again")


def _is_rate_limit(headers: Mapping[str, str], body: bytes) -> bool:
    """Whether a 403 means what a 429 does. GitHub's secondary limits may show only in the body."""
    counts = (headers.get(f"{prefix}-remaining", "") for prefix in _RATE_LIMIT_PREFIXES)
    if "retry-after" in headers or 0 in map(whole_number, counts):
        return True
    return re.search(rb"(?i)rate[ _-]?limit", body) is not None


def _bad_status(head: Head, is_own_origin: bool, is_rate_limited: bool) -> SourceError:
    """The error for a status that gives no document. It is `Unavailable` if the trouble may pass."""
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


def _mend_for(status: int, is_own_origin: bool) -> str:
    if status not in (401, 403):
        return "check the URL"
    if is_own_origin:
        return "check the credentials"
    return "credentials do not follow a redirect to another origin"


def _log_request(request: requests.PreparedRequest, secret_names: Collection[str]) -> None:
    url = masked(str(request.url))
    _log(">", f"{request.method} {url}", request.headers, secret_names)


def _log_response(response: requests.Response) -> None:
    reason = printable(response.reason)
    _log("<", f"{response.status_code} {reason}", response.headers, secret_names=())


def _log(arrow: str, first_line: str, headers: Mapping[str, Any], secret_names: Collection[str]) -> None:
    """Shows a request or a response for --verbose, with its secrets masked."""
    lines = [f"{arrow} {first_line}\n"]
    for name, value in headers.items():
        shown = printable(value, _LONGEST_LOGGED_VALUE)
        if name in secret_names or is_secret(name):
            shown = MASK
        lines.append(f"{arrow} {name}: {shown}\n")
    # One write, so that the lines of two threads do not mix.
    sys.stderr.write("".join(lines))
