"""Tells a zip or a tar from other documents, and gives its members as sources.

An archive is known by its first bytes. Every document passes here, so little is read, nothing large is copied, and the
code that unpacks is imported only for an archive.
"""

from __future__ import annotations

import posixpath
import time
from _thread import allocate_lock
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from websed.errors import SourceError, WebSedError, quoted
from websed.limits import Budget
from websed.matching.decoding import COMPRESSIONS, HEAD_BYTES, compression_of, decompressed
from websed.records.values import natural_key
from websed.sources.base import Opener, PickMembers, Source
from websed.sources.document import Document, type_of

if TYPE_CHECKING:
    from websed.sources.archive_members import ArchiveContents, UnpackedFile

_DECOMPRESSED_PIECE_BYTES = 512
_SLICE_BYTES = 4096
_REACH_BYTES = 2_000_000  # bzip2 gives nothing before the end of its first block, of up to 900 kB
_TAR_SUFFIXES = (".tar", ".tgz", ".tbz2", ".txz", ".tar.gz", ".tar.bz2", ".tar.xz")

_YEAR_2001 = 978_307_200  # reproducible builds set times to 1970, 1980 or 2000
_MOST_AHEAD_OF_UTC = 14 * 3600  # seconds, in any time zone


def open_archive(
    source: Source, document: Document, budget: Budget, wanted: PickMembers | None = None
) -> list[Member] | Document:
    """The members that `wanted` picks, or all, in natural order. If it is no archive, the document, still unread."""
    kind, pieces = _detect(document.pieces, document.path, budget)
    if kind is None:
        return document._replace(pieces=pieces)

    from websed.sources.tar import TarContents
    from websed.sources.zip import ZipContents

    try:
        contents = ZipContents(pieces, budget) if kind == "zip" else TarContents(pieces, budget)
        archive = Archive(source, document, contents, budget)
    finally:
        document.close()
    return archive.members(wanted, budget)


class Member(Source):
    """A file in an archive."""

    may_be_archive = False  # one inside another is refused when it is read

    def __init__(self, archive: Archive, name: str) -> None:
        super().__init__(f"{archive.source.path}/{name}")
        self.name = name  # its path inside the archive
        self.fields = dict(archive.source.fields)
        self._archive = archive

    def open(self, opener: Opener, budget: Budget) -> Document:
        unpacked = self._archive.unpacked(self.name, budget)
        whole = self._archive.document
        dated = unpacked if _has_credible_time(unpacked, whole.modified) else whole
        return whole._replace(
            path=self.path,
            pieces=unpacked.extent.pieces(),
            type=type_of(self.name),
            modified=dated.modified,
            has_zone=dated.has_zone,
            screen=self._screened,
        )

    def neighbour(self, path: str) -> Member:
        from websed.sources.archive_members import tidy

        name = tidy(posixpath.join(posixpath.dirname(self.name), path)) if path else self.name
        return Member(self._archive, name)

    def _screened(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        whole = self._archive.document
        if not whole.is_screened:
            return pieces
        from websed.sources.block_secrets import screened

        # The archive's screen goes by the archive's name, which does not show that a member is a block file.
        return whole.screen(screened(pieces, self._archive.real_name(self.name)))


class Archive:
    """What the members of one archive share."""

    def __init__(self, source: Source, document: Document, contents: ArchiveContents, budget: Budget) -> None:
        """Takes over from `document`, which has been read to its end."""
        from websed.sources.archive_members import ArchiveTree

        self.source = source
        self.document = Document(
            document.path,
            document.url,
            iter(()),
            cache_state=document.cache_state,
            modified=document.modified,
            notice=document.notice,
            screen=document.screen,
        )
        self._contents = contents
        self._tree = ArchiveTree(contents, budget, str)
        self._files: dict[str, UnpackedFile] = {}
        self._lock = allocate_lock()

    def members(self, wanted: PickMembers | None, budget: Budget) -> list[Member]:
        """Unpacks the members that `wanted` picks, or all, and gives them in natural order."""
        from websed.sources.archive_members import check_size

        paths = sorted(wanted(self._tree) if wanted else self._all_paths(), key=natural_key)
        files = [real for real in map(self._tree.resolved, paths) if real and real in self._contents.names]
        self._files = self._contents.unpack(dict.fromkeys(files), budget)
        check_size(sum(self._files[file].extent.size for file in files), budget.limits)  # links multiply it
        return [Member(self, path) for path in paths]

    def _all_paths(self) -> list[str]:
        """Every file, and each broken link that may hide results. A link to another member would only repeat it."""
        if not self._contents.links:
            return list(self._contents.names)
        from websed.sources.folders import is_stray_link

        lost = [link for link in self._contents.links if not self._tree.is_reached(link)]
        return [*self._contents.names, *(link for link in lost if not is_stray_link(self._tree, link))]

    def real_name(self, path: str) -> str:
        """The path of the member that a link leads to, or else `path` itself."""
        return self._tree.resolved(path) or path

    def unpacked(self, path: str, budget: Budget) -> UnpackedFile:
        """The file at a path, through any links. Raises SourceError if there is none."""
        name = self._tree.resolved(path)
        if name is None or name not in self._contents.names:
            if target := self._tree.link_target(path):
                cause = f"it is a link to {quoted(target, 200)}, which is not a file in the archive"
                raise SourceError(cause, "pack what it leads to, as tar -h does")
            raise SourceError("the archive has no such file")
        with self._lock:
            if name not in self._files:  # a link leads to a member that was not wanted at first
                self._files |= self._contents.unpack([name], budget)
            return self._files[name]


def _has_credible_time(unpacked: UnpackedFile, archive_time: float | None) -> bool:
    """Whether a member's own time is neither a reproducible build's, nor later than the archive's."""
    latest = time.time() if archive_time is None else archive_time
    if not unpacked.has_zone:
        latest += _MOST_AHEAD_OF_UTC
    return unpacked.modified is not None and _YEAR_2001 <= unpacked.modified < latest


def _detect(pieces: Iterator[bytes], name: str, budget: Budget) -> tuple[str | None, Iterator[bytes]]:
    """Gives "zip", "tar" or None, and the whole stream again."""
    stream = _Rewindable(pieces)
    kind = None
    with suppress(WebSedError):  # whoever reads the stream meets the error again
        kind = _kind_of(stream, name, budget)
    return kind, stream.rewound()


def _kind_of(stream: _Rewindable, name: str, budget: Budget) -> str | None:
    head = _head_of(stream.start())
    compression = compression_of(head)
    if compression == "zip":
        return compression
    if compression in COMPRESSIONS:
        head = _head_of(decompressed(stream.start(), compression, budget, _DECOMPRESSED_PIECE_BYTES))
    # An empty tar is nothing but NULs. So is many a log after a crash, and only the name tells them apart.
    is_empty_tar = head == bytes(HEAD_BYTES) and name.lower().endswith(_TAR_SUFFIXES)
    return "tar" if is_empty_tar or compression_of(head) == "tar" else None


def _head_of(pieces: Iterator[bytes]) -> bytes:
    """The first bytes of a stream, and no more than are needed to tell its kind."""
    head = b""
    for piece in pieces:
        head += piece[: HEAD_BYTES - len(head)]
        is_line_of_text = b"\n" in head and b"\0" not in head  # a live stream may stop after one
        if is_line_of_text or len(head) == HEAD_BYTES or compression_of(head) in COMPRESSIONS:
            break
    return head


class _Rewindable:
    """A stream whose start can be read several times."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces
        self._seen: list[bytes] = []
        self._error: WebSedError | None = None

    def start(self) -> Iterator[bytes]:
        """The first bytes, in small slices."""
        size = 0
        for piece in self._remembered():
            for offset in range(0, len(piece), _SLICE_BYTES):
                if size + offset > _REACH_BYTES:
                    return
                yield piece[offset : offset + _SLICE_BYTES]
            size += len(piece)

    def rewound(self) -> Iterator[bytes]:
        """The whole stream from its first byte, with any error that was met in it."""
        self._seen.reverse()
        while self._seen:
            yield self._seen.pop()
        if self._error:
            raise self._error
        yield from self._pieces

    def _remembered(self) -> Iterator[bytes]:
        yield from self._seen
        try:
            for piece in self._pieces:
                self._seen.append(piece)
                yield piece
        except WebSedError as error:
            self._error = error
            raise
