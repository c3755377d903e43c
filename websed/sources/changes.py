"""Notices that a file is cut or rewritten while it is read. One that only grows is fine."""

from __future__ import annotations

import os

from websed.errors import changed_meanwhile
from websed.files import read_at


class ChangeWatch:
    """Is shown each piece of one open file, and the empty one at its end, as soon as it is read."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._status = os.fstat(descriptor)
        self._first_and_latest: list[tuple[int, bytes]] = []  # pieces, each with its position

    def check(self, position: int, piece: bytes) -> None:
        before = self._status
        now = self._status = os.fstat(self._descriptor)
        if now.st_size < before.st_size:
            raise changed_meanwhile("shrank")

        latest = (position, piece)
        was_written = (now.st_size, now.st_mtime_ns) != (before.st_size, before.st_mtime_ns)
        if was_written and not all(self._still_holds(*each) for each in [*self._first_and_latest, latest]):
            raise changed_meanwhile()
        self._first_and_latest[1:] = [latest]

    def _still_holds(self, position: int, piece: bytes) -> bool:
        return read_at(self._descriptor, len(piece), position) == piece
