"""Unpacks gzip, bzip2 and xz streams, a bounded piece at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from websed.errors import SourceError
from websed.limits import Budget
from websed.text.packing import HEAD_BYTES, packing_of

COMPRESSIONS = ("gzip", "bzip2", "xz")
PIECE_BYTES = 512 * 1024
_XZ_MEMORY = 256 * 1024 * 1024

# zlib is told the header to expect by the size of its window.
_WINDOWS = {"gzip": 31, "zlib": 15, "deflate": -15}


def peek(pieces: Iterator[bytes], enough: Callable[[bytes], bool]) -> tuple[bytes, Iterator[bytes]]:
    """The start of a stream, and the whole stream again."""
    head = b""
    while not enough(head):
        piece = next(pieces, None)
        if piece is None:
            break
        head += piece
    return head, chain([head], pieces)


def unpacked(pieces: Iterator[bytes], budget: Budget) -> Iterator[bytes]:
    """The stream's own bytes, or those packed in it, held to the limits on size and time."""
    unread, pieces = _peek_packing(bounded(without_compression(pieces, budget), budget))
    if unread in ("zip", "tar"):
        mend = "unpack it first; an archive is not opened inside another, nor a zip inside gzip, bzip2 or xz"
        raise SourceError(f"it holds {unread} data, which is not text", mend)
    if unread:
        mend = "unpack it first, and name the files in it; only one layer of gzip, bzip2 or xz is unpacked"
        raise SourceError(f"it holds {unread} data, which is not text", mend)
    return pieces


def without_compression(pieces: Iterator[bytes], budget: Budget) -> Iterator[bytes]:
    packing, pieces = _peek_packing(pieces)
    return decompressed(pieces, packing, budget) if packing in COMPRESSIONS else pieces


def decompressed(pieces: Iterator[bytes], kind: str, budget: Budget, piece_bytes: int = PIECE_BYTES) -> Iterator[bytes]:
    """`kind` is gzip, zlib, deflate (with no header), bzip2, xz or lzma."""
    return _unpack(pieces, *_decompressor_of(kind), kind, budget, piece_bytes)


def _decompressor_of(kind: str) -> tuple[Callable[[], Any], type[Exception]]:
    """How to make one, and what it raises on damage."""
    if kind in _WINDOWS:
        from zlib_ng import zlib_ng as zlib  # the same interface, and faster

        return lambda: zlib.decompressobj(_WINDOWS[kind]), zlib.error  # type: ignore[return-value]
    if kind == "bzip2":
        import bz2

        return bz2.BZ2Decompressor, OSError
    import lzma

    return lambda: lzma.LZMADecompressor(memlimit=_XZ_MEMORY), lzma.LZMAError


def _peek_packing(pieces: Iterator[bytes]) -> tuple[str | None, Iterator[bytes]]:
    # A live stream may stop after one short line.
    head, pieces = peek(pieces, lambda head: len(head) >= HEAD_BYTES or b"\n" in head)
    return packing_of(head[:HEAD_BYTES]), pieces


def bounded(pieces: Iterator[bytes], budget: Budget) -> Iterator[bytes]:
    size = 0
    for piece in pieces:
        size += len(piece)
        budget.limits.check("document_bytes", size, "the document is too large")
        budget.check()
        yield piece


def inflated(pieces: Iterator[bytes], kind: str, budget: Budget) -> Iterator[bytes]:
    """`kind` is gzip or deflate, as in HTTP, where some servers leave off deflate's zlib header."""
    head, pieces = peek(pieces, lambda head: len(head) >= 2)
    if not head:
        return
    framing = "zlib" if kind != "gzip" and _has_zlib_header(head) else kind
    yield from _unpack(pieces, *_decompressor_of(framing), kind, budget, PIECE_BYTES)


def _has_zlib_header(head: bytes) -> bool:
    """RFC 1950: the method is 8, and the first two bytes are a multiple of 31."""
    method = head[0] & 0x0F
    return method == 8 and int.from_bytes(head[:2]) % 31 == 0


def _unpack(
    pieces: Iterator[bytes],
    new_decompressor: Callable[[], Any],
    damage_error: type[Exception],
    kind: str,
    budget: Budget,
    piece_bytes: int,
) -> Iterator[bytes]:
    decompressor = new_decompressor()
    for data in pieces:
        budget.check()
        has_more_output = False
        while data or has_more_output:
            if decompressor.eof:  # files joined with cat hold several members, perhaps with padding between
                data = data.lstrip(b"\0")
                if not data:
                    break
                decompressor = new_decompressor()
            try:
                output = decompressor.decompress(data, piece_bytes)
            except damage_error:
                raise SourceError(f"the {kind} data is damaged", "fetch or pack it again") from None
            yield output
            data = _unread_input(decompressor)
            has_more_output = len(output) == piece_bytes and not decompressor.eof
    if not decompressor.eof:
        raise SourceError(f"the {kind} data is cut short", "fetch or pack it again")


def _unread_input(decompressor: Any) -> bytes:
    if decompressor.eof:
        return bytes(decompressor.unused_data)
    # zlib hands back what it has not read yet; bz2 and lzma keep it themselves.
    return getattr(decompressor, "unconsumed_tail", b"")
