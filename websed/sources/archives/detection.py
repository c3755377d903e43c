"""Tells an archive by its first bytes. Every document passes here, so little is read and nothing large is copied."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from websed.errors import WebSedError
from websed.limits import Budget
from websed.text.packing import HEAD_BYTES, packing_of
from websed.text.unpack import COMPRESSIONS, decompressed

_HEAD_BYTES = 512
_SLICE_BYTES = 4096
_REACH_BYTES = 2_000_000  # bzip2 gives nothing before the end of its first block, of up to 900 kB
_TAR_SUFFIXES = (".tar", ".tgz", ".tbz2", ".txz", ".tar.gz", ".tar.bz2", ".tar.xz")


def detect(pieces: Iterator[bytes], name: str, budget: Budget) -> tuple[str | None, Iterator[bytes]]:
    """Gives "zip", "tar" or None, and the whole stream again."""
    stream = _Rewindable(pieces)
    kind = None
    with suppress(WebSedError):  # whoever reads the stream meets the error again
        kind = _kind_of(stream, name, budget)
    return kind, stream.rewound()


def _kind_of(stream: _Rewindable, name: str, budget: Budget) -> str | None:
    head = _head_of(stream.start())
    packing = packing_of(head)
    if packing == "zip":
        return packing
    if packing in COMPRESSIONS:
        head = _head_of(decompressed(stream.start(), packing, budget, _HEAD_BYTES))
    # An empty tar is nothing but NULs. So is many a log after a crash, and only the name tells them apart.
    is_empty_tar = head == bytes(HEAD_BYTES) and name.lower().endswith(_TAR_SUFFIXES)
    return "tar" if is_empty_tar or packing_of(head) == "tar" else None


def _head_of(pieces: Iterator[bytes]) -> bytes:
    head = b""
    for piece in pieces:
        head += piece[: HEAD_BYTES - len(head)]
        is_line_of_text = b"\n" in head and b"\0" not in head  # a live stream may stop after one
        if is_line_of_text or len(head) == HEAD_BYTES:
            break
    return head


class _Rewindable:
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
