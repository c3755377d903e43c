"""Unpacks gzip, bzip2 and xz streams, a bounded piece at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from websed.errors import SourceError
from websed.limits import Budget

PIECE_BYTES = 512 * 1024
_XZ_MEMORY = 256 * 1024 * 1024


def peek(pieces: Iterator[bytes], enough: Callable[[bytes], bool]) -> tuple[bytes, Iterator[bytes]]:
    """The start of a stream, and the whole stream again."""
    head = b""
    while not enough(head) and (piece := next(pieces, None)) is not None:
        head += piece
    return head, chain([head], pieces)


def unpacked(pieces: Iterator[bytes], budget: Budget) -> Iterator[bytes]:
    """The stream's own bytes, or those packed in it, held to the limits on size and time."""
    head, pieces = peek(pieces, lambda head: len(head) >= 10 or b"\n" in head)
    if head.startswith(b"\x1f\x8b"):
        pieces = inflated(pieces, "gzip", budget)
    elif head.startswith(b"BZh") and head[4:10] in (b"1AY&SY", b"\x17rE8P\x90"):
        import bz2

        pieces = _unpack(pieces, bz2.BZ2Decompressor, (OSError,), "bzip2", budget)
    elif head.startswith(b"\xfd7zXZ\0"):
        import lzma

        pieces = _unpack(pieces, lambda: lzma.LZMADecompressor(memlimit=_XZ_MEMORY), (lzma.LZMAError,), "xz", budget)
    return bounded(pieces, budget)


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
    has_zlib_header = head[:1] and head[0] & 15 == 8 and int.from_bytes(head[:2]) % 31 == 0
    window = 31 if kind == "gzip" else 15 if has_zlib_header else -15
    if head:
        yield from _unpack(pieces, lambda: zlib.decompressobj(window), (zlib.error,), kind, budget)  # type: ignore[arg-type]


def _unpack(
    pieces: Iterator[bytes], start: Callable[[], Any], damage: tuple[type[Exception], ...], kind: str, budget: Budget
) -> Iterator[bytes]:
    member = start()
    for data in pieces:
        budget.check()
        more = bool(data)
        while more:
            if member.eof:  # files joined with cat hold several members, perhaps with padding between
                if not (data := data.lstrip(b"\0")):
                    break
                member = start()
            try:
                out = member.decompress(data, PIECE_BYTES)
            except damage:
                raise SourceError(f"the {kind} data is damaged", "fetch or pack it again") from None
            yield out
            data = member.unused_data if member.eof else getattr(member, "unconsumed_tail", b"")
            more = bool(data) or (len(out) == PIECE_BYTES and not member.eof)
    if not member.eof:
        raise SourceError(f"the {kind} data is cut short", "fetch or pack it again")
