"""What zip and tar have in common: the names of members, their links, their limits, and where their bytes are held.

Nothing is extracted. Bytes go to spools: nameless files, which stay in memory while they are small. Archives share the
spools, so that a thousand archives do not need a thousand descriptors. A spool is freed with the last extent on it.
"""

from __future__ import annotations

import os
import posixpath
import threading
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from tempfile import SpooledTemporaryFile
from typing import NamedTuple, Protocol

from websed.errors import LimitExceeded, SourceError
from websed.limits import MB, Budget, Limits
from websed.matching.decoding import PIECE_BYTES
from websed.records.batch import MEMORY_BYTES
from websed.sources.walk import FolderEntry, Item, ListedTree

_INDEX_BYTES_PER_MEMBER = 500

_FULL_BYTES = 256 * MB

# The spools that have room and no writer.
_idle: weakref.WeakSet[AppendOnlyFile] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)

_MOST_LINKS = 40  # in one path, as in Linux
_DEEPEST = 200


class ArchiveContents(Protocol):
    """What a zip or a tar holds, by tidy names."""

    links: dict[str, str]  # the symbolic links, each with its target as it spells it
    folders: set[str]  # those that are listed themselves

    @property
    def names(self) -> Collection[str]:
        """The names of the files."""

    def unpack(self, names: Collection[str], budget: Budget) -> dict[str, UnpackedFile]:
        """Gives these files, checked and ready to be read."""


class UnpackedFile(NamedTuple):
    """A file of an archive, unpacked."""

    extent: Extent
    modified: float | None = None
    has_zone: bool = True  # as in `Document`


class ArchiveTree(ListedTree[Item]):
    """The members of an archive as folders, in which a symbolic link may lead to another member, and never out."""

    follows_links = False

    def __init__(
        self, contents: ArchiveContents, budget: Budget, item_at: Callable[[str], Item], prefix: str = ""
    ) -> None:
        paths = [*contents.names, *contents.links]
        if any(path.count("/") > _DEEPEST for path in paths):
            raise SourceError(f"the archive has folders over {_DEEPEST} deep", "pack only the results")
        super().__init__(paths, item_at, prefix)
        self.contents = contents
        self._budget = budget
        self._targets: dict[str, str | None] = {}  # of the links that have been followed

    def entries(self, folder: str) -> list[FolderEntry]:
        real = self.resolved(folder)
        return [] if real is None else [self._as_link(real, entry) or entry for entry in super().entries(real)]

    def _as_link(self, folder: str, entry: FolderEntry) -> FolderEntry | None:
        path = posixpath.join(folder, entry.name)
        if entry.is_folder or path not in self.contents.links:
            return None
        return FolderEntry(entry.name, self._is_folder(self.resolved(path)), is_link=True)

    def _is_folder(self, real: str | None) -> bool:
        return real in self._folders or real in self.contents.folders

    def real_path(self, path: str) -> str:
        real = self.resolved(path)
        return "/" + (path if real is None else real)

    def link_target(self, path: str) -> str:
        folder, name = posixpath.split(path)
        return self.contents.links.get(posixpath.join(self.resolved(folder) or "", name), "")

    def is_reached(self, path: str) -> bool:
        real = self.resolved(path)
        return real in self.contents.names or self._is_folder(real)

    def resolved(self, path: str, start: str = "", depth: int = 0) -> str | None:
        """The path from the top, through no link. None if it leaves the archive, or its links loop."""
        if not self.contents.links:
            return path
        if path.startswith("/") or path.count("/") > _DEEPEST or depth > _MOST_LINKS:
            return None
        real = start
        for part in path.split("/"):
            self._budget.check()
            if part == "..":
                if not real:
                    return None
                real = posixpath.dirname(real)
            elif part not in ("", "."):
                real = posixpath.join(real, part)
                if real in self.contents.links and real not in self._folders:
                    if (target := self._followed(real, depth)) is None:
                        return None
                    real = target
        return real

    def _followed(self, link: str, depth: int) -> str | None:
        if link not in self._targets:
            self._targets[link] = self.resolved(self.contents.links[link], posixpath.dirname(link), depth + 1)
        return self._targets[link]


def tidy(name: str) -> str:
    """A path from the archive's top, which `..` cannot leave."""
    return posixpath.normpath("/" + name.replace("\\", "/")).lstrip("/")


def is_listed(name: str) -> bool:
    """Whether a member with this tidy name is shown. As in a folder, dot-files are not."""
    return all(part and not part.startswith(".") and part != "__MACOSX" for part in name.split("/"))


def check_size(size: int, limits: Limits) -> None:
    limits.check("archive_bytes", size, "the archive is too large")


def check_count(members: int, limits: Limits) -> None:
    limits.check("archive_members", members, "the archive has too many members")


def check_index(size: int, limits: Limits) -> None:
    """Refuses too long a list of members. `size` is that of their names and attributes, which are held in memory."""
    if size > max(limits.archive_members * _INDEX_BYTES_PER_MEMBER, MB):
        raise limits.passed("archive_members", "the archive's list of members is too long")


def damaged(kind: str, how: str = "damaged") -> SourceError:
    return SourceError(f"the {kind} archive is {how}", "fetch or pack it again")


def bomb(reason: str) -> LimitExceeded:
    """The error for an archive that could unpack to any size."""
    return LimitExceeded(f"the archive could unpack to any size, since {reason}", "pack it again, as plain files")


class Extent(NamedTuple):
    """A range of bytes on a spool."""

    spool: AppendOnlyFile
    start: int
    size: int

    def read(self, offset: int, size: int) -> bytes:
        return self.spool.read(self.start + offset, max(min(size, self.size - offset), 0))

    def pieces(self) -> Iterator[bytes]:
        for offset in range(0, self.size, PIECE_BYTES):
            yield self.read(offset, PIECE_BYTES)


class AppendOnlyFile:
    """A nameless file that is only appended to. It has one writer at a time, and any number of readers."""

    def __init__(self) -> None:
        self.size = 0
        self.failure = ""  # after one, what was written before may be lost too
        self._file = SpooledTemporaryFile(MEMORY_BYTES)
        self._lock = threading.Lock()
        weakref.finalize(self, _discard, self._file)

    def put(self, pieces: Iterable[bytes]) -> Extent:
        """Appends the pieces, and gives their extent."""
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
        """Holds the file at a position. An error of the disk fails this use, and every later one."""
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


@contextmanager
def borrowed_spool() -> Iterator[AppendOnlyFile]:
    """Lends a spool to write on. If the writer fails, what it wrote is taken off."""
    try:
        spool = _idle.pop()
    except KeyError:
        spool = AppendOnlyFile()
    start = spool.size
    try:
        yield spool
    except Exception:
        spool.cut_back(start)
        raise
    finally:
        if spool.size < _FULL_BYTES and not spool.failure:
            _idle.add(spool)


def _discard(file: SpooledTemporaryFile[bytes]) -> None:
    with suppress(OSError):  # on a full disk, closing tries the last write again
        file.close()
