"""Sends one request at a time, tries it again if it fails, and reads its body."""

from __future__ import annotations

import http.client
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress

import requests
import urllib3

from websed.errors import WebSedError
from websed.http import connection
from websed.http.cancellation import Cancellation
from websed.http.failures import caused_by, network_failure
from websed.http.headers import retry_after
from websed.http.policy import origin
from websed.http.request import Unavailable
from websed.http.verbose import log_response
from websed.settings import Settings
from websed.text.unpack import PIECE_BYTES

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
