"""Unpacks gzip, bzip2 and xz streams, a bounded piece at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from websed.errors import SourceError
from websed.limits import Budget
from websed.text.packing import HEAD_BYTES, packing_of

PIECE_BYTES = 512 * 1024
_XZ_MEMORY = 256 * 1024 * 1024

# zlib is told the header to expect by the size of its window.
_GZIP_WINDOW = 31
_ZLIB_WINDOW = 15
_HEADERLESS_WINDOW = -15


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
    packing, pieces = _peek_packing(pieces)
    if packing == "gzip":
        pieces = inflated(pieces, "gzip", budget)
    elif packing == "bzip2":
        import bz2

        pieces = _unpack(pieces, bz2.BZ2Decompressor, (OSError,), "bzip2", budget)
    elif packing == "xz":
        import lzma

        pieces = _unpack(pieces, lambda: lzma.LZMADecompressor(memlimit=_XZ_MEMORY), (lzma.LZMAError,), "xz", budget)

    unread, pieces = _peek_packing(bounded(pieces, budget))  # such as the tar in a .tar.gz
    if unread:
        mend = "unpack it first, and name the files in it; only one layer of gzip, bzip2 or xz is unpacked"
        raise SourceError(f"it holds {unread} data, which is not text", mend)
    return pieces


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
    from zlib_ng import zlib_ng as zlib  # the same interface, and faster

    head, pieces = peek(pieces, lambda head: len(head) >= 2)
    if not head:
        return
    if kind == "gzip":
        window = _GZIP_WINDOW
    elif _has_zlib_header(head):
        window = _ZLIB_WINDOW
    else:
        window = _HEADERLESS_WINDOW
    yield from _unpack(pieces, lambda: zlib.decompressobj(window), (zlib.error,), kind, budget)  # type: ignore[arg-type]


def _has_zlib_header(head: bytes) -> bool:
    """RFC 1950: the method is 8, and the first two bytes are a multiple of 31."""
    method = head[0] & 0x0F
    return method == 8 and int.from_bytes(head[:2]) % 31 == 0


def _unpack(
    pieces: Iterator[bytes],
    new_decompressor: Callable[[], Any],
    damage_errors: tuple[type[Exception], ...],
    kind: str,
    budget: Budget,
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
                output = decompressor.decompress(data, PIECE_BYTES)
            except damage_errors:
                raise SourceError(f"the {kind} data is damaged", "fetch or pack it again") from None
            yield output
            data = _unread_input(decompressor)
            has_more_output = len(output) == PIECE_BYTES and not decompressor.eof
    if not decompressor.eof:
        raise SourceError(f"the {kind} data is cut short", "fetch or pack it again")


def _unread_input(decompressor: Any) -> bytes:
    if decompressor.eof:
        return bytes(decompressor.unused_data)
    # zlib hands back what it has not read yet; bz2 and lzma keep it themselves.
    return getattr(decompressor, "unconsumed_tail", b"")
