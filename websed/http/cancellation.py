"""Lets one thread stop a request that another thread is waiting on."""

from __future__ import annotations

import socket
import threading
from contextlib import suppress

from websed.http.request import cancelled


class Cancellation:
    """A thread that is blocked on a socket sees no flag, so `cancel` also shuts the socket that is attached."""

    def __init__(self) -> None:
        self._is_cancelled = threading.Event()
        self._socket: socket.socket | None = None
        # Held while the socket is shut, so that once `detach` returns, the socket is safe to use for something else.
        self._lock = threading.Lock()

    def cancel(self) -> None:
        """The one method that is called from another thread."""
        self._is_cancelled.set()
        # The socket may be closed already; and TLS within a proxy's TLS is no real socket, which is the TypeError.
        with self._lock, suppress(OSError, TypeError):
            if self._socket:
                # A TLS socket's own `shutdown` is not safe while another thread reads.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def check(self) -> None:
        if self._is_cancelled.is_set():
            raise cancelled()

    def sleep(self, seconds: float) -> bool:
        """Whether all the time passed with no call of `cancel`."""
        return not self._is_cancelled.wait(seconds)

    def attach(self, connected: socket.socket | None) -> None:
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
