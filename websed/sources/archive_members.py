"""What zip and tar have in common: names, limits and errors."""

from __future__ import annotations

import os
import posixpath
import threading
import weakref
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from tempfile import SpooledTemporaryFile
from typing import NamedTuple, Protocol

from websed.errors import LimitExceeded, SourceError
from websed.limits import MB, Budget, Limits
from websed.matching.decoding import PIECE_BYTES
from websed.records.batch import MEMORY_BYTES

_INDEX_BYTES_PER_MEMBER = 500


class Entry(NamedTuple):
    """A file of an archive, unpacked."""

    extent: Extent
    modified: float | None = None
    has_zone: bool = True  # as in `Document`


class Contents(Protocol):
    links: dict[str, str]  # the symbolic links, each with its target as it spells it
    folders: set[str]  # those that are listed themselves

    @property
    def names(self) -> Collection[str]:
        """Of the files."""

    def unpack(self, names: Collection[str], budget: Budget) -> dict[str, Entry]: ...


def tidy(name: str) -> str:
    """A path from the archive's top, which `..` cannot leave."""
    return posixpath.normpath("/" + name.replace("\\", "/")).lstrip("/")


def is_listed(name: str) -> bool:
    """As in a folder, dot-files are not. `name` is tidy."""
    return all(part and not part.startswith(".") and part != "__MACOSX" for part in name.split("/"))


def check_size(size: int, limits: Limits) -> None:
    limits.check("archive_bytes", size, "the archive is too large")


def check_count(members: int, limits: Limits) -> None:
    limits.check("archive_members", members, "the archive has too many members")


def check_index(size: int, limits: Limits) -> None:
    """`size` is that of the names and attributes of all members, which are held in memory."""
    if size > max(limits.archive_members * _INDEX_BYTES_PER_MEMBER, MB):
        raise limits.passed("archive_members", "the archive's list of members is too long")


def damaged(kind: str, how: str = "damaged") -> SourceError:
    return SourceError(f"the {kind} archive is {how}", "fetch or pack it again")


def bomb(sign: str) -> LimitExceeded:
    return LimitExceeded(f"the archive could unpack to any size, since {sign}", "pack it again, as plain files")


# Holds the bytes of archives in nameless files, which stay in memory while they are small.
#
# Archives share these shelves, so that a thousand of them do not need a thousand descriptors.
# A shelf is freed with the last extent on it.

_FULL_BYTES = 256 * MB

# The shelves that have room and no writer.
_idle: weakref.WeakSet[Shelf] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


class Extent(NamedTuple):
    shelf: Shelf
    start: int
    size: int

    def read(self, offset: int, size: int) -> bytes:
        return self.shelf.read(self.start + offset, max(min(size, self.size - offset), 0))

    def pieces(self) -> Iterator[bytes]:
        for offset in range(0, self.size, PIECE_BYTES):
            yield self.read(offset, PIECE_BYTES)


class Shelf:
    """Has one writer at a time, and any number of readers."""

    def __init__(self) -> None:
        self.size = 0
        self.failure = ""  # after one, what was written before may be lost too
        self._file = SpooledTemporaryFile(MEMORY_BYTES)
        self._lock = threading.Lock()
        weakref.finalize(self, _discard, self._file)

    def put(self, pieces: Iterable[bytes]) -> Extent:
        start = self.size
        for piece in pieces:
            with self._at(self.size):
                self._file.write(piece)
                self._file.flush()
            self.size += len(piece)
        return Extent(self, start, self.size - start)

    def read(self, position: int, size: int) -> bytes:
        if not size:
            return b""
        with self._at(position):
            return self._file.read(size)

    def cut_back(self, size: int) -> None:
        with self._at(size):
            self._file.truncate()
        self.size = size

    @contextmanager
    def _at(self, position: int) -> Iterator[None]:
        with self._lock:
            self._check()
            try:
                self._file.seek(position)
                yield
            except OSError as error:
                self.failure = f"cannot hold the archive in a temporary file: {error.strerror}"
            self._check()

    def _check(self) -> None:
        if self.failure:
            raise LimitExceeded(self.failure, "set TMPDIR to a folder with room")


def _discard(file: SpooledTemporaryFile[bytes]) -> None:
    with suppress(OSError):  # on a full disk, closing tries the last write again
        file.close()


@contextmanager
def borrowed_shelf() -> Iterator[Shelf]:
    """A shelf to write on. If the writer fails, what it wrote is taken off."""
    try:
        shelf = _idle.pop()
    except KeyError:
        shelf = Shelf()
    start = shelf.size
    try:
        yield shelf
    except Exception:
        shelf.cut_back(start)
        raise
    finally:
        if shelf.size < _FULL_BYTES and not shelf.failure:
            _idle.add(shelf)
