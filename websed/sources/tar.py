"""Reads a tar archive in one pass.

`tarfile` only parses the headers here. Its own reader takes a cut or a damaged header for the archive's end,
and reads extended headers of any size into memory.
"""

from __future__ import annotations

import tarfile
from collections.abc import Collection, Iterator

from websed.limits import MB, Budget
from websed.matching.decoding import without_compression
from websed.sources.archive_members import (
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

_BLOCK_BYTES = tarfile.BLOCKSIZE
_END_BLOCK = bytes(_BLOCK_BYTES)
_PAX_TYPES = (tarfile.XHDTYPE, tarfile.SOLARIS_XHDTYPE)
_EXTENSION_TYPES = (*_PAX_TYPES, tarfile.XGLTYPE, tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK)
_TYPES_WITHOUT_DATA = (tarfile.LNKTYPE, tarfile.SYMTYPE, tarfile.DIRTYPE, tarfile.CHRTYPE, tarfile.BLKTYPE)
_MOST_EXTENSIONS = 8  # of one member
_MOST_PADDING_BYTES = 16 * MB


class TarContents:
    """The members of a tar. All are spooled as they pass, since a stream cannot be read twice."""

    def __init__(self, pieces: Iterator[bytes], budget: Budget) -> None:
        self.links: dict[str, str] = {}
        self.folders: set[str] = set()
        self._files: dict[str, UnpackedFile] = {}
        reader = _TarReader(without_compression(pieces, budget), budget)
        with borrowed_spool() as spool:
            for header in reader.headers():
                data = reader.data(0 if header.type in _TYPES_WITHOUT_DATA else header.size)
                self._add(header, UnpackedFile(spool.put(data), header.mtime) if header.isreg() else None)
                for _ in data:
                    pass
        # Until now, a hard link could have led to a dot-file.
        self._files = {name: file for name, file in self._files.items() if is_listed(name)}
        self.links = {name: target for name, target in self.links.items() if is_listed(name)}

    def _add(self, header: tarfile.TarInfo, file: UnpackedFile | None) -> None:
        name = tidy(header.name)
        link = header.linkname if header.issym() else None
        if header.islnk():  # a second name for an earlier member
            file = self._files.get(tidy(header.linkname))
            link = self.links.get(tidy(header.linkname), "/" + header.linkname)
        # A later member replaces one of the same name: that is how a tar is updated.
        if file:
            self._files[name] = file
            self.links.pop(name, None)
        elif link is not None:
            self.links[name] = link
            self._files.pop(name, None)
        elif header.isdir() and is_listed(name):
            self.folders.add(name)

    @property
    def names(self) -> Collection[str]:
        return self._files.keys()

    def unpack(self, names: Collection[str], budget: Budget) -> dict[str, UnpackedFile]:
        return {name: self._files[name] for name in names}


class _TarReader:
    """Takes a tar's stream apart into headers and data, within the limits."""

    def __init__(self, pieces: Iterator[bytes], budget: Budget) -> None:
        self._pieces = pieces
        self._budget = budget
        self._piece = b""
        self._offset = 0  # in the piece
        self._size = 0
        self._index_size = 0

    def headers(self) -> Iterator[tarfile.TarInfo]:
        """Yields each member's header. The caller reads the member's data before it asks for the next."""
        count = 0
        while header := self._extended_header():
            count += 1
            check_count(count, self._budget.limits)
            yield header
        self._check_end()

    def data(self, size: int) -> Iterator[bytes]:
        """Yields a member's data, and passes over the padding after it."""
        yield from self._take(size)
        self._read(-size % _BLOCK_BYTES)

    def _extended_header(self) -> tarfile.TarInfo | None:
        """The next member's header, with its pax and GNU extensions applied. None at the archive's end."""
        attributes: dict[bytes, bytes] = {}
        for _ in range(_MOST_EXTENSIONS):
            block = self._read(_BLOCK_BYTES)
            if block == _END_BLOCK and not attributes:
                return None
            try:
                header = tarfile.TarInfo.frombuf(block, "utf-8", "surrogateescape")
                if header.type not in _EXTENSION_TYPES:
                    return _extended(header, attributes)
                attributes |= self._attributes(header)
            except (tarfile.HeaderError, ValueError):
                raise damaged("tar") from None
        raise bomb("a member has header after header")

    def _attributes(self, extension: tarfile.TarInfo) -> dict[bytes, bytes]:
        self._index_size += extension.size
        check_index(self._index_size, self._budget.limits)
        if extension.size > MB:
            raise bomb("a member has a header of over 1 MB")
        data = b"".join(self.data(extension.size))
        if extension.type == tarfile.GNUTYPE_LONGNAME:
            return {b"path": data.partition(b"\0")[0]}
        if extension.type == tarfile.GNUTYPE_LONGLINK:
            return {b"linkpath": data.partition(b"\0")[0]}
        return dict(_pax_records(data)) if extension.type in _PAX_TYPES else {}

    def _check_end(self) -> None:
        """Reads to the very end, where the compression has its checksum."""
        padding = 0
        piece: bytes | None = self._read(_BLOCK_BYTES) + self._piece[self._offset :]
        while piece is not None:
            if piece.strip(b"\0"):
                raise damaged("tar", "damaged: it goes on after its end")
            padding += len(piece)
            if padding > _MOST_PADDING_BYTES:
                raise bomb("its padding goes on and on")
            piece = next(self._pieces, None)

    def _read(self, size: int) -> bytes:
        return b"".join(self._take(size))

    def _take(self, size: int) -> Iterator[bytes]:
        if size < 0:
            raise damaged("tar")
        self._size += size
        check_size(self._size, self._budget.limits)
        while size:
            self._budget.check()
            if self._offset == len(self._piece):
                piece = next(self._pieces, None)
                if piece is None:
                    raise damaged("tar", "cut short")
                self._piece, self._offset = piece, 0
            part = self._piece[self._offset : self._offset + size]
            self._offset += len(part)
            size -= len(part)
            yield part


def _extended(header: tarfile.TarInfo, attributes: dict[bytes, bytes]) -> tarfile.TarInfo:
    """The header, with the name, link, size and time that its extensions give."""
    if header.type == tarfile.GNUTYPE_SPARSE or any(key.startswith(b"GNU.sparse.") for key in attributes):
        raise bomb("it has a sparse member")
    if path := attributes.get(b"path"):
        header.name = path.decode(errors="surrogateescape")
    if target := attributes.get(b"linkpath"):
        header.linkname = target.decode(errors="surrogateescape")
    if size := attributes.get(b"size"):
        header.size = int(size)
    if modified := attributes.get(b"mtime"):
        header.mtime = float(modified)
    return header


def _pax_records(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yields keys and values. A record is `LENGTH KEY=VALUE` and a newline, all of which the length counts."""
    start = 0
    while start < len(data):
        space = data.index(b" ", start)
        end = start + int(data[start:space])
        if end <= space or data[end - 1 : end] != b"\n":
            raise ValueError("a pax record has a false length")
        key, value = data[space + 1 : end - 1].split(b"=", 1)
        yield key, value
        start = end
