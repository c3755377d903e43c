"""Bytes that one thread writes and several read, each at its own place."""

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
    def __init__(self) -> None:
        self.size = 0
        self.start = 0  # of the bytes that are still kept
        self._file: IO[bytes] = io.BytesIO()
        self._lock = threading.Lock()

    def append(self, data: bytes) -> None:
        with self._lock:
            if isinstance(self._file, io.BytesIO) and self.size + len(data) > MEMORY_BYTES:
                data, self.size = self._file.getvalue() + data, self.start
                self._file = tempfile.TemporaryFile()
                weakref.finalize(self, self._file.close)
            self._file.seek(self.size - self.start)
            self._file.write(data)
            self.size += len(data)

    def read(self, offset: int) -> bytes:
        with self._lock:
            self._file.seek(offset - self.start)
            return self._file.read(min(PIECE_BYTES, self.size - offset))

    def pieces(self) -> Iterator[bytes]:
        return map(self.read, range(0, self.size, PIECE_BYTES))

    def forget(self) -> None:
        """Reuses the space of all that is written so far, which nobody will read again."""
        with self._lock:
            self.start = self.size
