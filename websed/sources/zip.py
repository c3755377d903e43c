"""Reads a zip: checks its list of members, and unpacks those that are wanted.

`zipfile` only parses the list, which is refused if it is false, partial or too long. Members are unpacked here, a
bounded piece at a time, which `zipfile` does not do for bzip2 and LZMA.
"""

from __future__ import annotations

import io
import stat
import struct
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import pairwise

from zlib_ng.zlib_ng import crc32

from websed.errors import SourceError, quoted
from websed.limits import MB, Budget, Limits
from websed.matching.decoding import decompressed
from websed.sources.archive_members import (
    Extent,
    UnpackedFile,
    bomb,
    borrowed_spool,
    check_count,
    check_index,
    check_size,
    damaged,
    is_listed,
    tidy,
)

_ENTRY_MARK = b"PK\1\2"
_SPLIT_MARK = b"PK\7\x08"
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # its mark, and the lengths of the name and the extra field
_END_BYTES = 66_000  # the records after the list, with the longest comment
_UTF8_FLAG = 0x800

_ENCRYPTED_FLAG = 0x1
_LZMA_END_FLAG = 0x2
_EXTRA_HEADER = struct.Struct("<HH")  # of each block in a member's extra field: its tag and its size
_TIMESTAMP_TAG = 0x5455  # Info-ZIP's extended timestamp: a byte of flags, and then Unix times
_MODIFIED_FLAG = 0x1
_LONGEST_PATH = 4096
_REPACK = "pack it again with the usual method, deflate"


class ZipContents:
    """The members of a zip. The whole zip is spooled first, since its list is at its end."""

    def __init__(self, pieces: Iterator[bytes], budget: Budget) -> None:
        self._unpacked_size = 0
        with borrowed_spool() as spool:
            members = _read_index(spool.put(_bounded(pieces, budget)), budget)
        self.links: dict[str, str] = {}
        self.folders: set[str] = set()
        self._files: dict[str, tuple[zipfile.ZipInfo, Extent]] = {}
        for name, (member, data) in members.items():
            if name.endswith("/"):
                self.folders.add(name.removesuffix("/"))
            elif _is_link(member):
                self.links[name] = _target_of(member, data, budget)
            else:
                self._files[name] = member, data

    @property
    def names(self) -> Collection[str]:
        return self._files.keys()

    def unpack(self, names: Collection[str], budget: Budget) -> dict[str, UnpackedFile]:
        files = {name: self._files[name] for name in names}
        self._unpacked_size += sum(member.file_size for member, _ in files.values())
        check_size(self._unpacked_size, budget.limits)
        with borrowed_spool() as spool:
            return {
                name: UnpackedFile(spool.put(_verified(member, data, budget)), *_time_of(member))
                for name, (member, data) in files.items()
            }


def _read_index(whole: Extent, budget: Budget) -> dict[str, tuple[zipfile.ZipInfo, Extent]]:
    """Each member by its name, with its compressed bytes. The name of a folder ends with a slash."""
    files = {}
    with _as_damage():
        members = _members(whole, budget.limits)
        _check_layout(members, whole)
        for member in members:
            budget.check()
            data = _data_of(member, whole)
            name = tidy(_name_of(member))
            if not is_listed(name):
                continue
            if member.orig_filename.endswith(("/", "\\")):
                name += "/"
            elif name in files:
                raise SourceError(f"the archive has two files named {quoted(name)}", "pack them under different names")
            files[name] = member, data
    return files


@contextmanager
def _as_damage() -> Iterator[None]:
    """Turns whatever `zipfile` raises into the error for a damaged archive."""
    try:
        yield
    except (zipfile.BadZipFile, NotImplementedError, OSError, ValueError, OverflowError, struct.error):
        raise damaged("zip", "damaged or cut short") from None


def _members(whole: Extent, limits: Limits) -> list[zipfile.ZipInfo]:
    """Loads the list, if it is within the limits, in the order of the members' data."""
    file = _ExtentFile(whole)
    # zipfile has no public way to learn the list's size before all of it is loaded.
    end = zipfile._EndRecData(file)  # type: ignore[attr-defined]
    if not end:
        raise zipfile.BadZipFile
    count, size = end[4:6]
    if size > whole.size:
        raise zipfile.BadZipFile
    check_index(size, limits)
    tail = whole.read(max(whole.size - size - _END_BYTES, 0), whole.size)
    check_count(min(tail.count(_ENTRY_MARK), size // 46), limits)  # the stated count may be false
    members = zipfile.ZipFile(file).infolist()
    if (len(members) - count) % 0x10000:  # old tools let the count wrap
        raise zipfile.BadZipFile
    return sorted(members, key=lambda member: member.header_offset)


def _check_layout(members: list[zipfile.ZipInfo], whole: Extent) -> None:
    """Refuses a zip whose members do not start at its start, or overlap."""
    # A zip is read from its end. Cut short, it may end with a zip that it holds, which must not pass for the whole.
    mark = whole.read(0, 4)
    if members:
        is_whole = members[0].header_offset == (len(mark) if mark == _SPLIT_MARK else 0)
    else:
        is_whole = mark == b"PK\5\6"
    if not is_whole:
        raise zipfile.BadZipFile
    for member, following in pairwise(members):
        if member.header_offset + _LOCAL_HEADER.size + member.compress_size > following.header_offset:
            raise bomb("its members overlap")


def _data_of(member: zipfile.ZipInfo, whole: Extent) -> Extent:
    """A member's compressed bytes. Its name has no checksum, so it is compared with the copy before the data."""
    mark, name_size, extra_size = _LOCAL_HEADER.unpack(whole.read(member.header_offset, _LOCAL_HEADER.size))
    name_start = member.header_offset + _LOCAL_HEADER.size
    start = name_start + name_size + extra_size
    is_same = mark == b"PK\3\4" and whole.read(name_start, name_size) == _stored_name(member)
    if not is_same or start + member.compress_size > whole.size:
        raise zipfile.BadZipFile
    return Extent(whole.spool, whole.start + start, member.compress_size)


def _stored_name(member: zipfile.ZipInfo) -> bytes:
    return member.orig_filename.encode("utf-8" if member.flag_bits & _UTF8_FLAG else "cp437")


def _name_of(member: zipfile.ZipInfo) -> str:
    try:
        return _stored_name(member).decode()  # many tools write UTF-8 without saying so
    except UnicodeDecodeError:
        return member.filename


def _is_link(member: zipfile.ZipInfo) -> bool:
    # Other modes say nothing: what `zip` reads from a pipe is marked as a pipe.
    return stat.S_ISLNK(member.external_attr >> 16 & 0xFFFF)


def _target_of(link: zipfile.ZipInfo, data: Extent, budget: Budget) -> str:
    if link.file_size > _LONGEST_PATH:
        raise damaged("zip", f"damaged in {quoted(link.filename)}")
    return b"".join(_verified(link, data, budget)).decode(errors="surrogateescape")


def _time_of(member: zipfile.ZipInfo) -> tuple[float | None, bool]:
    """When a member was last changed, and whether that has a zone. A DOS time has none, and is given as if in UTC."""
    for tag, block in _extra_blocks(member.extra):
        if tag == _TIMESTAMP_TAG and len(block) >= 5 and block[0] & _MODIFIED_FLAG:
            return int.from_bytes(block[1:5], "little"), True
    try:
        return datetime(*member.date_time, tzinfo=UTC).timestamp(), False
    except ValueError:  # some tools write zeros
        return None, False


def _extra_blocks(extra: bytes) -> Iterator[tuple[int, bytes]]:
    """The tag and the data of each block in a member's extra field."""
    end = 0
    while (start := end + _EXTRA_HEADER.size) <= len(extra):
        tag, size = _EXTRA_HEADER.unpack_from(extra, end)
        end = start + size
        yield tag, extra[start:end]


def _bounded(pieces: Iterator[bytes], budget: Budget) -> Iterator[bytes]:
    size = 0
    for piece in pieces:
        size += len(piece)
        check_size(size, budget.limits)
        budget.check()
        yield piece


def _verified(member: zipfile.ZipInfo, data: Extent, budget: Budget) -> Iterator[bytes]:
    """Yields a member's bytes, and raises if their size or checksum is not the one that the list states."""
    size = checksum = 0
    for piece in _decompressed(member, data, budget):
        budget.check()
        size += len(piece)
        if size > member.file_size + MB:  # less may come of mere damage
            raise bomb(f"{quoted(member.filename)} is larger than it says")
        checksum = crc32(piece, checksum)
        yield piece
    if (size, checksum) != (member.file_size, member.CRC):
        raise damaged("zip", f"damaged in {quoted(member.filename)}")


def _decompressed(member: zipfile.ZipInfo, data: Extent, budget: Budget) -> Iterator[bytes]:
    method = member.compress_type
    if member.flag_bits & _ENCRYPTED_FLAG:
        raise SourceError(f"{quoted(member.filename)} in the archive is encrypted", "pack it again with no password")
    if method == zipfile.ZIP_STORED or not data.size:
        return data.pieces()
    if method == zipfile.ZIP_DEFLATED:
        return decompressed(data.pieces(), "deflate", budget)
    if method == zipfile.ZIP_BZIP2:
        return decompressed(data.pieces(), "bzip2", budget)
    if method == zipfile.ZIP_LZMA:
        return decompressed(_as_lzma_file(member, data), "lzma", budget)
    raise SourceError(
        f"{quoted(member.filename)} in the archive is packed by method {method}, which is not read", _REPACK
    )


def _as_lzma_file(member: zipfile.ZipInfo, data: Extent) -> Iterator[bytes]:
    """Rewrites a member's data as a .lzma file.

    A zip has four bytes of its own before LZMA's five of properties. A .lzma file has the size after them.
    """
    size = b"\xff" * 8 if member.flag_bits & _LZMA_END_FLAG else member.file_size.to_bytes(8, "little")
    yield data.read(4, 5) + size
    yield from Extent(data.spool, data.start + 9, data.size - 9).pieces()


class _ExtentFile(io.RawIOBase):
    """An extent as a file that `zipfile` can seek in."""

    def __init__(self, extent: Extent) -> None:
        self._extent = extent
        self._position = 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = (0, self._position, self._extent.size)[whence] + offset
        if position < 0:
            raise OSError("before the start")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        data = self._extent.read(self._position, self._extent.size if size < 0 else size)
        self._position += len(data)
        return data
