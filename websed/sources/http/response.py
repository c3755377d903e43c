"""A response that one thread writes as it arrives, and that other threads read, each at its own pace."""

from __future__ import annotations

import copy
import io
import tempfile
import threading
import weakref
from collections.abc import Iterator
from typing import IO

from websed.errors import WebSedError
from websed.limits import Budget
from websed.matching.decoding import PIECE_BYTES
from websed.sources.http.request import Head

MEMORY_BYTES = 1_000_000

# The writer pauses this many bytes ahead of the fastest reader, which may need no more.
READ_AHEAD = 2_000_000
# With one reader and no sharing, the buffer is emptied at this size, so that a large body does not fill the disk.
UNSHARED_BYTES = 4 * READ_AHEAD
# When its readers are done, a small body gets this long to end, so that it is cached and its connection kept.
GRACE_SECONDS = 0.1
# A writer that only waits for a later block goes on after this long, or it could hold its host's slot for ever.
IDLE_SECONDS = 1.0

_WHOLE_BODY = 1 << 62  # an offset beyond the end of any body
_LONGEST_WAIT = 3600  # a budget may be infinite, but a lock's timeout may not


class SharedResponse:
    """The head and the body of one download. The writer keeps only a little ahead of the fastest reader."""

    def __init__(self) -> None:
        # Guards all that follows. Readers wait on it for bytes, and the writer waits on it for readers.
        self._changed = threading.Condition()
        self._head: Head | None = None
        self._buffer = SharedBuffer()
        self._error: WebSedError | None = None
        self._has_ended = False
        self._is_abandoned = False
        self._is_shared = True
        self._readers = 0
        self._wanted_offset = 0  # the furthest that any reader has asked for

    @property
    def size(self) -> int:
        return self._buffer.size

    @property
    def has_head(self) -> bool:
        return self._head is not None

    @property
    def has_ended(self) -> bool:
        return self._has_ended

    @property
    def is_whole(self) -> bool:
        """Whether a new reader would get the body from its first byte to its last."""
        return self._has_ended and not self._error and self._buffer.start == 0

    @property
    def readers(self) -> int:
        return self._readers

    @property
    def is_shared(self) -> bool:
        return self._is_shared

    # The readers' side

    def add_reader(self) -> None:
        with self._changed:
            self._readers += 1

    def remove_reader(self) -> None:
        with self._changed:
            self._readers -= 1

    def stop_sharing(self) -> None:
        """Promises that the one reader stays the only one, so that what it has read need not be kept."""
        with self._changed:
            self._is_shared = False

    def wait_for_head(self, budget: Budget) -> Head:
        with self._changed:
            while not self._head:
                self._wait_for_writer(budget)
            return self._head

    def pieces(self, budget: Budget) -> Iterator[bytes]:
        """Yields the body as it arrives.

        The bytes before a failure come first, since they may be all that is needed.
        """
        offset = 0
        while True:
            with self._changed:
                self._wanted_offset = max(self._wanted_offset, offset)
                self._changed.notify_all()  # the writer may have paused
                while offset == self._buffer.size:
                    if self._has_ended and not self._error:
                        return
                    self._wait_for_writer(budget)
            # Outside the lock, so that a slow reader holds up nobody else.
            piece = self._buffer.read(offset)
            offset += len(piece)
            yield piece

    def _wait_for_writer(self, budget: Budget) -> None:
        if self._error:
            # Each reader gets an error of its own, to place on its own line.
            raise copy.copy(self._error)
        budget.check()
        self._changed.wait(min(budget.left(), _LONGEST_WAIT))

    def abandon(self) -> None:
        """Tells the writer that no reader is left, and that none will come."""
        with self._changed:
            if self._may_end_soon():
                self._changed.wait_for(lambda: self._has_ended or self._is_far_ahead(), GRACE_SECONDS)
            self._is_abandoned = True
            self._changed.notify_all()

    def _may_end_soon(self) -> bool:
        """Whether so little of the body may be left that it is worth a short wait."""
        if not self._head:
            return False
        length = self._head.headers.get("content-length", "")
        if not length:
            return True
        if not length.isdecimal():
            return False
        # `int` refuses thousands of digits, and twenty are enough to tell.
        unread = int(length[:20]) - self._wanted_offset
        return unread <= READ_AHEAD

    def _is_far_ahead(self) -> bool:
        return self._buffer.size - self._wanted_offset > READ_AHEAD

    # The writer's side

    def begin(self, head: Head) -> None:
        """Gives the readers the head."""
        with self._changed:
            self._head = head
            self._changed.notify_all()

    def append(self, piece: bytes) -> None:
        """Adds to the body. The writer calls `wait_for_readers` next, which wakes the readers."""
        self._buffer.append(piece)

    def wait_for_readers(self) -> bool:
        """Returns when the writer may go on, with whether anyone still wants the rest."""
        with self._changed:
            self._changed.notify_all()
            kept_bytes = self._buffer.size - self._buffer.start
            must_empty = not self._is_shared and kept_bytes > UNSHARED_BYTES
            while not self._is_abandoned and self._must_pause(must_empty):
                was_woken = self._changed.wait(IDLE_SECONDS)
                if not was_woken and not self._readers:
                    self._wanted_offset = _WHOLE_BODY
            if self._is_abandoned:
                return False
            if must_empty:
                self._buffer.forget()
            return True

    def _must_pause(self, must_empty: bool) -> bool:
        if must_empty:  # then the reader must first have had every byte
            return self._wanted_offset < self._buffer.size
        return self._is_far_ahead()

    def whole_body(self) -> SharedBuffer | None:
        """All that was written, unless some of it was dropped."""
        if self._buffer.start:
            return None
        return self._buffer

    def end(self, error: WebSedError | None) -> None:
        """Tells the readers that the body is whole, or why it never will be."""
        with self._changed:
            self._error = error
            self._has_ended = True
            self._changed.notify_all()

    def complete(self, head: Head, body: SharedBuffer) -> None:
        """Gives the whole response at once, in place of `begin`, `append` and `end`."""
        with self._changed:
            self._buffer = body
            self._head = head
            self.end(None)


class SharedBuffer:
    """Bytes that one thread writes and several read, each at its own offset.

    They start in memory, and move to a temporary file. Offsets count from the first byte that was ever written.
    """

    def __init__(self) -> None:
        self.size = 0
        self.start = 0  # the offset of the first byte that is still kept
        self._file: IO[bytes] = io.BytesIO()
        # The file has one position, so a seek and its read or write must not be parted.
        self._lock = threading.Lock()

    def append(self, data: bytes) -> None:
        with self._lock:
            if isinstance(self._file, io.BytesIO) and self.size + len(data) > MEMORY_BYTES:
                self._move_to_disk(self._file.getvalue())
            self._file.seek(self.size - self.start)
            self._file.write(data)
            self.size += len(data)

    def _move_to_disk(self, written: bytes) -> None:
        file = tempfile.TemporaryFile()
        # No reader knows that it is the last, so the file lives as long as the buffer.
        weakref.finalize(self, file.close)
        file.write(written)
        self._file = file

    def read(self, offset: int) -> bytes:
        with self._lock:
            length = min(PIECE_BYTES, self.size - offset)
            self._file.seek(offset - self.start)
            return self._file.read(length)

    def pieces(self) -> Iterator[bytes]:
        for offset in range(0, self.size, PIECE_BYTES):
            yield self.read(offset)

    def forget(self) -> None:
        """Reuses the space of all that is written so far, which nobody will read again."""
        with self._lock:
            self.start = self.size
