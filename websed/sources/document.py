"""Documents as lazy streams of bytes, made from a file, a pipe or a text.

A log may be written to while it is read, or between two readings. `_ChangeWatch` notices the first, and `fingerprint`
the second.
"""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from websed.errors import SourceError, changed_meanwhile
from websed.files import read_at
from websed.matching.decoding import PIECE_BYTES

COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz")
FOLDER_MEND = "to read the files in it, end the name with /*"
_NEAR_BYTES = 4096
_TYPES = {
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".xml", ".rss", ".atom", ".rdf", ".svg"), "xml"),
}

# A file system's clock is coarse, so a file that has just changed could change again and keep its times.
SETTLING_SECONDS = 2.5
_SAMPLE_BYTES = 2048
# A log that is written through a memory map is made in advance, and filling it need not change its times.
_UNWRITTEN = bytes(_SAMPLE_BYTES)


class Document(NamedTuple):
    """An open document: its bytes, which can be read once, and what is known of it."""

    path: str
    url: str
    pieces: Iterator[bytes]
    type: str = "text"  # or "html" or "xml"
    content_type: str | None = None
    close: Callable[[], object] = lambda: None
    cache_state: str = ""
    is_searched: bool = False  # whether it was found by searching a folder or an archive
    is_paged: bool = False  # if so, each of its JSON values is one page of a reply
    modified: float | None = None  # its file time or Last-Modified, as Unix time
    has_zone: bool = True  # if not, `modified` is a local time of an unknown zone, given as if it were UTC
    notice: Callable[[], str] = str  # what the page's reader must be told, which is known once it has been read
    screen: Callable[[Iterator[bytes]], Iterator[bytes]] = iter  # takes secrets out of its bytes, once unpacked
    parsed: object = None  # what a view has stored of it, if it has that in place of bytes
    descriptor: int | None = None  # that its pieces are read from, just as they are

    @property
    def is_screened(self) -> bool:
        return self.screen is not iter


def open_file(file: str, path: str) -> Document:
    """Opens a file as a document. `path` is the name that messages and `_path` show."""
    try:
        stream = open(file, "rb", buffering=0)
    except OSError as error:
        mend = FOLDER_MEND if isinstance(error, IsADirectoryError) else ""
        raise SourceError(f"cannot read it: {error.strerror}", mend) from None
    descriptor = stream.fileno()
    document = Document(path, relative_url(path), read_descriptor(descriptor), type_of(path), close=stream.close)
    return document._replace(modified=file_time(descriptor), descriptor=descriptor)


def of_text(text: str | bytes, path: str, type: str = "text") -> Document:
    """Makes a document of a text or of bytes. A text is decoded already, whatever charset its markup declares."""
    starts = range(0, len(text), PIECE_BYTES)
    if isinstance(text, bytes):
        return Document(path, relative_url(path), (text[start : start + PIECE_BYTES] for start in starts), type)
    pieces = (_encoded(text[start : start + PIECE_BYTES]) for start in starts)
    return Document(path, relative_url(path), pieces, type, "text/plain; charset=utf-8")


def read_descriptor(descriptor: int) -> Iterator[bytes]:
    """Yields the bytes of an open file or pipe, in pieces.

    Each read gives what is there, so a pipe that stays open does not hold back what it has sent.
    """
    try:
        if not hasattr(os, "pread") or not stat.S_ISREG(os.fstat(descriptor).st_mode):
            yield from iter(partial(os.read, descriptor, PIECE_BYTES), b"")
            return
        watch = _ChangeWatch(descriptor)
        while True:
            position = os.lseek(descriptor, 0, os.SEEK_CUR)  # it is moved past what workers have read
            piece = os.read(descriptor, piece_end(descriptor, position) - position)
            watch.check(position, piece)
            if not piece:
                return
            yield piece
    except OSError as error:
        raise SourceError(f"cannot read it: {error.strerror}") from None


def piece_end(descriptor: int, start: int) -> int:
    """Where a file's piece ends. Readers that start at different places soon agree on this.

    It is at a line's end if one is near, since the piece then need not be copied to join it to the next.
    """
    boundary = (start // PIECE_BYTES + 1) * PIECE_BYTES
    rest_of_line = read_at(descriptor, _NEAR_BYTES, boundary).find(b"\n") + 1
    return boundary + rest_of_line


class _ChangeWatch:
    """Notices that a file is cut or rewritten while it is read. One that only grows is fine."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._status = os.fstat(descriptor)
        self._first_and_latest: list[tuple[int, bytes]] = []  # pieces, each with its position

    def check(self, position: int, piece: bytes) -> None:
        """Raises if the file has changed.

        Call it with each piece as soon as it is read, and with the empty last one.
        """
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


def file_time(file: int | str) -> float | None:
    """When a file was last changed. None for a pipe or a terminal, whose time says nothing of what it gives."""
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_mtime if stat.S_ISREG(status.st_mode) else None


class Fingerprint(NamedTuple):
    """A value that changes whenever a file does."""

    place: tuple[int, int]  # on this machine
    content: tuple[object, ...]  # the same on any machine that shares the file

    @classmethod
    def of(cls, status: os.stat_result, *samples: bytes) -> Fingerprint:
        return cls((status.st_dev, status.st_ino), (status.st_size, status.st_mtime_ns, status.st_ctime_ns, *samples))


def has_settled(status: os.stat_result) -> bool:
    """Whether any further change to a file will show in its times."""
    return os.name == "posix" and time.time() - status.st_ctime >= SETTLING_SECONDS


def fingerprint(file: str, least_bytes: int = 0) -> Fingerprint | None:
    """A file's fingerprint, taken without reading all of it.

    None if the file is smaller than `least_bytes`, or if a change to it might not show.

    The kernel sets the change time at each `write`, and no program can set it back. Some network and FUSE file systems
    have none of their own, so the file's two ends count too.
    """
    try:
        status = os.stat(file)
        if not stat.S_ISREG(status.st_mode) or status.st_size < least_bytes or not has_settled(status):
            return None
        with open(file, "rb", buffering=0) as stream:
            starts = (0, max(status.st_size - _SAMPLE_BYTES, 0))
            ends = [read_at(stream.fileno(), _SAMPLE_BYTES, start) for start in starts]
    except OSError:
        return None
    if ends[-1].endswith(_UNWRITTEN):
        return None
    return Fingerprint.of(status, *ends)


def type_of(name: str, content_type: str | None = None) -> str:
    """A document's type: "html", "xml" or "text". The Content-Type decides, or the name if that says only "bytes"."""
    media = media_type_of(content_type)
    if "html" in media:
        return "html"
    if media.endswith(("/xml", "+xml")):
        return "xml"
    if media and not media.endswith(("octet-stream", "gzip", "bzip2", "xz")):
        return "text"
    stem, extension = os.path.splitext(name.lower())
    return _TYPES.get(os.path.splitext(stem)[1] if extension in COMPRESSED_SUFFIXES else extension, "text")


def media_type_of(content_type: str | None) -> str:
    """A Content-Type without its parameters, in lower case."""
    return (content_type or "").partition(";")[0].strip().lower()


def relative_url(path: str) -> str:
    """A path as a link. The server's own folders are not shown."""
    if path.isascii() and path.replace("/", "").replace(".", "").replace("-", "").replace("_", "").isalnum():
        return path
    from urllib.parse import quote

    return quote(os.fsencode(path))


def _encoded(text: str) -> bytes:
    """Encodes text as UTF-8. A page's bytes that were not UTF-8 come back as they were, for @encoding to read."""
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="surrogatepass")
