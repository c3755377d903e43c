"""Reads a coverage report that lies among test results, for its total alone."""

from __future__ import annotations

from websed.errors import Miss
from websed.results.coverage.base import CoverageReader


class CoverageTotal:
    def __init__(self, reader: CoverageReader) -> None:
        self.total = 0, 0  # the lines that ran, and all
        self.is_whole = False  # both are known once it is closed
        self._reader = reader
        self._has_failed = False

    def feed(self, data: bytes) -> None:
        try:
            if not self._has_failed:
                self._reader.feed(data)
        except Miss:
            self._has_failed = True

    def close(self) -> None:
        if self._has_failed:
            return
        try:
            self._reader.close()
        except Miss:
            return
        self.is_whole = True
        files = list(self._reader.files())
        self.total = sum(covered for _, covered, _ in files), sum(lines for _, _, lines in files)
