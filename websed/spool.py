"""Keeps items for a second pass, on disk once they are many."""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO, Generic, TypeVar

Item = TypeVar("Item")

MEMORY_BYTES = 4_000_000


class _EscapedText:
    """Is pickled as ASCII, and loads as the text itself."""

    def __init__(self, text: str) -> None:
        self._escaped = text.encode("unicode_escape")

    def __reduce__(self) -> tuple[type[str], tuple[bytes, str]]:
        return str, (self._escaped, "unicode_escape")


def _quick_to_load(item: object) -> object:
    """Pickle calls an error handler for each surrogate that it loads, and marked text has two for each value."""
    if isinstance(item, str) and not item.isascii():
        try:
            item.encode()
        except UnicodeEncodeError:
            return _EscapedText(item)
    return item


class Spool(Generic[Item]):
    def __init__(self, memory_bytes: int = MEMORY_BYTES) -> None:
        self._memory_bytes = memory_bytes
        self._recent: list[Item] = []
        self._recent_bytes = 0
        self._file: IO[bytes] | None = None
        self._dumps = 0

    def append(self, item: Item, size: int) -> None:
        self._recent.append(item)
        self._recent_bytes += size
        if self._recent_bytes > self._memory_bytes:
            import pickle
            import tempfile
            import weakref

            if self._file is None:
                self._file = tempfile.TemporaryFile()
                weakref.finalize(self, self._file.close)
            pickle.dump(list(map(_quick_to_load, self._recent)), self._file)
            self._recent, self._recent_bytes, self._dumps = [], 0, self._dumps + 1

    def __iter__(self) -> Iterator[Item]:
        if self._file is not None:
            import pickle

            position = 0  # its own, since another pass may start during this one
            for _ in range(self._dumps):
                self._file.seek(position)
                items = pickle.load(self._file)
                position = self._file.tell()
                yield from items
        yield from self._recent
