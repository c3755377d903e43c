"""Bytes that one thread writes and several read, each at its own offset."""

from __future__ import annotations

import io
import tempfile
import threading
import weakref
from collections.abc import Iterator
from typing import IO

from websed.text.unpack import PIECE_BYTES

MEMORY_BYTES = 1_000_000


class SharedBuffer:
    """Starts in memory and moves to a temporary file. Offsets count from the first byte that was ever written."""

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
