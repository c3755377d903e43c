"""Gets the response to a request: redirects, retries and revalidation, each hop under the policy."""

from __future__ import annotations

import http.client
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

import requests
import urllib3

from websed.errors import SourceError, WebSedError, printable, quoted
from websed.http import connection
from websed.http.failures import bad_status, caused_by, network_failure
from websed.http.headers import is_secret, retry_after, validators
from websed.http.policy import check_request, origin
from websed.http.request import Head, Request, secret_headers
from websed.http.urls import split_credentials
from websed.masking import MASK, masked
from websed.settings import Settings
from websed.text.unpack import PIECE_BYTES
from websed.version import VERSION

RETRY_WAITS = (0.1, 0.3, 0.9)
RETRY_STATUSES = (429, 502, 503, 504)
REDIRECTS = (301, 302, 303, 307, 308)
LONGEST_RETRY_AFTER = 60
_SHORT_BODY = 16384
_FAILURES = (OSError, ValueError, urllib3.exceptions.HTTPError, http.client.HTTPException)

_slots: dict[str, threading.BoundedSemaphore] = {}


class Exchange:
    """Runs in one thread; `abort` may come from another. `seconds_left` is that of the most patient reader."""

    def __init__(self, request: Request, settings: Settings, seconds_left: Callable[[], float]) -> None:
        self._request, self._settings, self._seconds_left = request, settings, seconds_left
        self._aborted = threading.Event()
        self._lock = threading.Lock()
        self._socket: Any = None
        self._response: requests.Response | None = None
        self._slot: threading.BoundedSemaphore | None = None

    def open(self, stored: Head | None, head_seconds: float) -> Head:
        """The final response's head. Its status is 304 if the stored copy is still right."""
        url, body = self._request.url, self._request.body
        is_own_origin = True
        for _ in range(int(self._settings.limits.redirects) + 1):
            prepared = self._prepared(url, body, is_own_origin, stored)
            url = str(prepared.url)
            response = self._with_retries(prepared, head_seconds)
            status, location = response.status_code, response.headers.get("location")
            headers = {name.lower(): value for name, value in response.headers.items() if not is_secret(name)}
            if 200 <= status < 300:
                return Head(url, headers, status)
            self._discard_body()
            if status == 304 and stored and stored.url == url:
                return Head(url, headers, status)
            if status not in REDIRECTS or not location:
                raise bad_status(status, is_own_origin)
            target = _redirect_target(url, location)
            if not self._request.follows_redirects:
                return Head(url, {"location": target}, status)
            is_own_origin = is_own_origin and origin(target) == origin(url)
            if body is not None and status in (307, 308) and not is_own_origin:
                raise SourceError("it redirects the POST to another origin", "name that URL as the source")
            url, body = target, body if status in (307, 308) else None
        raise self._settings.limits.passed("redirects", "there are too many redirects")

    def _prepared(
        self, url: str, body: str | None, is_own_origin: bool, stored: Head | None
    ) -> requests.PreparedRequest:
        headers = {"User-Agent": f"WebSed/{VERSION}", "Accept": "*/*", "Accept-Encoding": "gzip, deflate"}
        if body is not None:
            is_json = body.startswith(("{", "["))
            headers["Content-Type"] = "application/json" if is_json else "application/x-www-form-urlencoded"
        try:
            prepared = requests.Request("GET" if body is None else "POST", url, data=body and body.encode()).prepare()
            url = str(prepared.url)  # as the client reads it, which is what the policy must judge
            check_request(url, body is not None, self._settings)
            # Another URL may have the same tag or an older date, so validators go only to the one that gave them.
            headers |= validators(stored.headers) if stored and stored.url == url else {}
            secrets = secret_headers(self._request, url, is_own_origin, self._settings)
            for header in secrets.items():
                requests.utils.check_header_validity(header)
        except _FAILURES:
            raise SourceError("its URL or a header is not valid") from None
        prepared.headers.update(headers | secrets)
        self._log(">", f"{prepared.method} {masked(url)}", prepared.headers, secrets)
        return prepared

    def _with_retries(self, prepared: requests.PreparedRequest, head_seconds: float) -> requests.Response:
        waits = iter(RETRY_WAITS if prepared.method == "GET" else ())
        while True:
            wait = next(waits, None)
            try:
                response = self._send(prepared, head_seconds)
            except _FAILURES as error:
                self.close()
                if not (caused_by(error, ConnectionResetError, BrokenPipeError) and self._waited(wait)):
                    raise network_failure(error, self._settings.limits) from None
                continue
            if response.status_code not in RETRY_STATUSES or wait is None:
                return response
            self._discard_body()
            if not self._waited(max(wait, retry_after(response.headers))):
                return response

    def _waited(self, seconds: float | None) -> bool:
        if seconds is None or seconds >= min(self._seconds_left(), LONGEST_RETRY_AFTER):
            return False
        return not self._aborted.wait(seconds)

    def _send(self, prepared: requests.PreparedRequest, head_seconds: float) -> requests.Response:
        slot = _slots.setdefault(origin(str(prepared.url))[1], threading.BoundedSemaphore(connection.PER_HOST))
        while not slot.acquire(timeout=0.1):
            self._check_wanted()
        self._slot = slot
        self._check_wanted()
        silence = min(self._settings.limits.silence_seconds, 1e6)
        self._response = response = connection.send(prepared, self._settings, min(silence, head_seconds), self._watch)
        if self._socket and self._socket.fileno() >= 0:
            self._socket.settimeout(silence)
        self._log("<", f"{response.status_code} {printable(response.reason)}", response.headers, {})
        return response

    def _watch(self, connected: Any) -> None:
        with self._lock:
            self._socket = connected
        self._check_wanted()

    def _check_wanted(self) -> None:
        if self._aborted.is_set():
            raise SourceError("the download was given up")

    def body(self) -> Iterator[bytes]:
        """The bytes as sent, still compressed."""
        assert self._response is not None
        raw: Any = self._response.raw
        # urllib3 would hand the connection on with the last byte, while `abort` can still reach its socket.
        release, raw.release_conn = raw.release_conn, lambda: None
        try:
            while piece := raw.read1(PIECE_BYTES, decode_content=False):
                yield piece
        except _FAILURES as error:
            if caused_by(error, TimeoutError):
                raise network_failure(error, self._settings.limits) from None
            raise SourceError("the body was cut short", "try again") from None
        finally:
            raw.release_conn = release
        self._watch(None)
        release()

    def _discard_body(self) -> None:
        """Reads a short body so that the connection can be used again, and drops a long one."""
        length = self._response.raw.length_remaining if self._response is not None else None
        if length is not None and length <= _SHORT_BODY:
            with suppress(WebSedError):
                list(self.body())
        self.close()

    def abort(self) -> None:
        self._aborted.set()
        with self._lock:
            try:
                if self._socket:
                    socket.socket.shutdown(self._socket, socket.SHUT_RDWR)  # not TLS's own, which is not for threads
            except (OSError, TypeError):
                pass

    def close(self) -> None:
        with self._lock:
            self._socket = None
        response, slot, self._response, self._slot = self._response, self._slot, None, None
        if response is not None:
            response.close()
        if slot:
            slot.release()

    def _log(self, sign: str, first_line: str, headers: Mapping[str, Any], secrets: Mapping[str, str]) -> None:
        if self._settings.verbose:
            lines = [first_line] + [
                f"{name}: {MASK if name in secrets or is_secret(name) else printable(value, 500)}"
                for name, value in headers.items()
            ]
            sys.stderr.write("".join(f"{sign} {line}\n" for line in lines))


def _redirect_target(url: str, location: str) -> str:
    try:
        target = urljoin(url, location.encode("latin-1").decode(errors="replace"))
        scheme = origin(target)[0]
        if scheme in ("http", "https"):
            return split_credentials(target)[0].partition("#")[0]
    except (ValueError, WebSedError):
        raise SourceError("it redirects to a URL that is not valid") from None
    raise SourceError(f"it redirects to a {quoted(scheme)} URL", "only http and https are read")
