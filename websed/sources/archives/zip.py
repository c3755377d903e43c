"""Unpacks the members of a zip, a bounded piece at a time, which `zipfile` does not do for bzip2 and LZMA."""

from __future__ import annotations

import zipfile
from collections.abc import Collection, Iterator

from zlib_ng.zlib_ng import crc32

from websed.errors import SourceError, quoted
from websed.limits import MB, Budget
from websed.sources.archives.contents import Entry, bomb, check_size, damaged
from websed.sources.archives.shelf import Extent, borrowed_shelf
from websed.sources.archives.zip_index import is_link, read_index
from websed.text.unpack import decompressed

_ENCRYPTED_FLAG = 0x1
_LZMA_END_FLAG = 0x2
_LONGEST_PATH = 4096
_REPACK = "pack it again with the usual method, deflate"


class ZipContents:
    def __init__(self, pieces: Iterator[bytes], budget: Budget) -> None:
        self._unpacked_size = 0
        with borrowed_shelf() as shelf:
            members = read_index(shelf.put(_bounded(pieces, budget)), budget)
        self.links: dict[str, str] = {}
        self.folders: set[str] = set()
        self._files: dict[str, tuple[zipfile.ZipInfo, Extent]] = {}
        for name, (member, data) in members.items():
            if name.endswith("/"):
                self.folders.add(name.removesuffix("/"))
            elif is_link(member):
                self.links[name] = _target_of(member, data, budget)
            else:
                self._files[name] = member, data

    @property
    def names(self) -> Collection[str]:
        return self._files.keys()

    def unpack(self, names: Collection[str], budget: Budget) -> dict[str, Entry]:
        files = {name: self._files[name] for name in names}
        self._unpacked_size += sum(member.file_size for member, _ in files.values())
        check_size(self._unpacked_size, budget.limits)
        with borrowed_shelf() as shelf:
            return {name: Entry(shelf.put(_verified(*file, budget))) for name, file in files.items()}


def _bounded(pieces: Iterator[bytes], budget: Budget) -> Iterator[bytes]:
    size = 0
    for piece in pieces:
        size += len(piece)
        check_size(size, budget.limits)
        budget.check()
        yield piece


def _target_of(link: zipfile.ZipInfo, data: Extent, budget: Budget) -> str:
    if link.file_size > _LONGEST_PATH:
        raise damaged("zip", f"damaged in {quoted(link.filename)}")
    return b"".join(_verified(link, data, budget)).decode(errors="surrogateescape")


def _verified(member: zipfile.ZipInfo, data: Extent, budget: Budget) -> Iterator[bytes]:
    size = checksum = 0
    for piece in _unpacked(member, data, budget):
        budget.check()
        size += len(piece)
        if size > member.file_size + MB:  # less may come of mere damage
            raise bomb(f"{quoted(member.filename)} is larger than it says")
        checksum = crc32(piece, checksum)
        yield piece
    if (size, checksum) != (member.file_size, member.CRC):
        raise damaged("zip", f"damaged in {quoted(member.filename)}")


def _unpacked(member: zipfile.ZipInfo, data: Extent, budget: Budget) -> Iterator[bytes]:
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
    """A zip has four bytes of its own before LZMA's five of properties. A .lzma file has the size after them."""
    size = b"\xff" * 8 if member.flag_bits & _LZMA_END_FLAG else member.file_size.to_bytes(8, "little")
    yield data.read(4, 5) + size
    yield from Extent(data.shelf, data.start + 9, data.size - 9).pieces()
