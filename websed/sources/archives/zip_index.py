"""Reads the list of a zip's members, and refuses one that is false, partial or too long."""

from __future__ import annotations

import io
import stat
import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

from websed.errors import SourceError, quoted
from websed.limits import Budget, Limits
from websed.sources.archives.contents import bomb, check_count, check_index, damaged, is_listed, tidy
from websed.sources.archives.shelf import Extent

_ENTRY_MARK = b"PK\1\2"
_SPLIT_MARK = b"PK\7\x08"
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # its mark, and the lengths of the name and the extra field
_END_BYTES = 66_000  # the records after the list, with the longest comment
_UTF8_FLAG = 0x800


def read_index(packed: Extent, budget: Budget) -> dict[str, tuple[zipfile.ZipInfo, Extent]]:
    """Each member by its name, with its packed bytes. The name of a folder ends with a slash."""
    files = {}
    with _as_damage():
        members = _members(packed, budget.limits)
        _check_layout(members, packed)
        for member in members:
            budget.check()
            data = _data_of(member, packed)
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
    try:
        yield
    except (zipfile.BadZipFile, NotImplementedError, OSError, ValueError, OverflowError, struct.error):
        raise damaged("zip", "damaged or cut short") from None


def _members(packed: Extent, limits: Limits) -> list[zipfile.ZipInfo]:
    file = _ExtentFile(packed)
    # zipfile has no public way to learn the list's size before all of it is loaded.
    end = zipfile._EndRecData(file)  # type: ignore[attr-defined]
    if not end:
        raise zipfile.BadZipFile
    count, size = end[4:6]
    if size > packed.size:
        raise zipfile.BadZipFile
    check_index(size, limits)
    tail = packed.read(max(packed.size - size - _END_BYTES, 0), packed.size)
    check_count(min(tail.count(_ENTRY_MARK), size // 46), limits)  # the stated count may be false
    members = zipfile.ZipFile(file).infolist()
    if (len(members) - count) % 0x10000:  # old tools let the count wrap
        raise zipfile.BadZipFile
    return sorted(members, key=lambda member: member.header_offset)


def _check_layout(members: list[zipfile.ZipInfo], packed: Extent) -> None:
    # A zip is read from its end. Cut short, it may end with a zip that it holds, which must not pass for the whole.
    mark = packed.read(0, 4)
    if members:
        is_whole = members[0].header_offset == (len(mark) if mark == _SPLIT_MARK else 0)
    else:
        is_whole = mark == b"PK\5\6"
    if not is_whole:
        raise zipfile.BadZipFile
    for member, following in pairwise(members):
        if member.header_offset + _LOCAL_HEADER.size + member.compress_size > following.header_offset:
            raise bomb("its members overlap")


def _data_of(member: zipfile.ZipInfo, packed: Extent) -> Extent:
    """A name has no checksum, so it is compared with its copy before the data."""
    mark, name_size, extra_size = _LOCAL_HEADER.unpack(packed.read(member.header_offset, _LOCAL_HEADER.size))
    name_start = member.header_offset + _LOCAL_HEADER.size
    start = name_start + name_size + extra_size
    is_same = mark == b"PK\3\4" and packed.read(name_start, name_size) == _stored_name(member)
    if not is_same or start + member.compress_size > packed.size:
        raise zipfile.BadZipFile
    return Extent(packed.shelf, packed.start + start, member.compress_size)


def _stored_name(member: zipfile.ZipInfo) -> bytes:
    return member.orig_filename.encode("utf-8" if member.flag_bits & _UTF8_FLAG else "cp437")


def _name_of(member: zipfile.ZipInfo) -> str:
    try:
        return _stored_name(member).decode()  # many tools write UTF-8 without saying so
    except UnicodeDecodeError:
        return member.filename


def is_link(member: zipfile.ZipInfo) -> bool:
    # Other modes say nothing: what `zip` reads from a pipe is marked as a pipe.
    return stat.S_ISLNK(member.external_attr >> 16 & 0xFFFF)


class _ExtentFile(io.RawIOBase):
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
