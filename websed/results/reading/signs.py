"""Finds many short texts in a chunk at once."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

import stringzilla

# One search for each sign is the quicker way until it has gone through about this much in all, which takes as long as
# importing the library that searches for them all in one pass.
_BYTES_WORTH_AN_IMPORT = 100_000_000


class SignSearch:
    """Threads share it."""

    def __init__(self, signs: Sequence[bytes]) -> None:
        self._signs = signs
        self._searched = 0
        self._local = threading.local()  # a compiled database has scratch space, which threads cannot share

    def hits(self, data: bytes) -> list[tuple[int, int]]:
        """The position of each hit's last byte, and the number of its sign, in the order of their positions."""
        self._searched += len(data) * len(self._signs)
        if self._searched < _BYTES_WORTH_AN_IMPORT:
            return sorted(self._one_by_one(data))
        return sorted(self._in_one_pass(data))

    def _one_by_one(self, data: bytes) -> list[tuple[int, int]]:
        hits = []
        for number, sign in enumerate(self._signs):
            position = stringzilla.find(data, sign)
            while position >= 0:
                hits.append((position + len(sign) - 1, number))
                position = data.find(sign, position + 1)
        return hits

    def _in_one_pass(self, data: bytes) -> list[tuple[int, int]]:
        hits = []

        def on_hit(number: int, _start: int, end: int, _flags: int, _context: object) -> None:
            hits.append((end - 1, number))

        self._database().scan([data], match_event_handler=on_hit)
        return hits

    def _database(self) -> Any:
        if not hasattr(self._local, "database"):
            import hyperscan

            # The usual mode also builds a table for tiny inputs, which takes 40 MB and 50 ms for this many signs.
            database = hyperscan.Database(mode=hyperscan.HS_MODE_VECTORED)
            database.compile(expressions=list(self._signs), ids=list(range(len(self._signs))), flags=0, literal=True)
            self._local.database = database
        return self._local.database
