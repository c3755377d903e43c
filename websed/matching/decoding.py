"""Turns a stream in any encoding into UTF-8, in chunks of whole lines."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Iterator
from io import BytesIO
from itertools import chain
from typing import Any, cast

from websed.errors import SourceError
from websed.limits import Budget, Limits

# Tells how a document is packed, by its first bytes.

HEAD_BYTES = 265  # up to the end of tar's signature

_SIGNATURES = {
    "gzip": (b"\x1f\x8b",),
    "xz": (b"\xfd7zXZ\0",),
    "zip": (b"PK\3\4", b"PK\5\6", b"PK\7\x08"),
    "7z": (b"7z\xbc\xaf\x27\x1c",),
    "zstd": (b"\x28\xb5\x2f\xfd", b"P*M\x18"),
    "rar": (b"Rar!\x1a\7",),
    "lz4": (b"\4\x22M\x18", b"\2!L\x18"),
    "lzip": (b"LZIP\1",),
    "lzma": (b"]\0\0",),
    "lzop": (b"\x89LZO\0",),
    "snappy": (b"\xff\6\0\0sNaPpY",),
    "zlib": (b"x\1", b"x\x9c", b"x\xda"),
    "compress": (b"\x1f\x9d",),
    "cab": (b"MSCF\0",),
    "ar": (b"!<arch>\n",),
    "rpm": (b"\xed\xab\xee\xdb",),
}
_EVERY_SIGNATURE = sum(_SIGNATURES.values(), ())
# Text may start with BZh too, so what follows is checked: the mark of a first block, or of the stream's end.
_BZIP2_MARKS = (b"1AY&SY", b"\x17rE8P\x90")
_TAR_MARKS = (b"ustar\x0000", b"ustar  \0")


def packing_of(head: bytes) -> str | None:
    """The name of the archive or compression that starts so. None for anything else."""
    # The oldest tar has no mark: a name padded with NUL is followed by a mode in digits.
    is_old_tar = head[98:100] == b"\0\0" and head[100:106].strip().isdigit()
    if head[257:265] in _TAR_MARKS or is_old_tar:
        return "tar"
    if head.startswith(b"BZh") and head[4:10] in _BZIP2_MARKS:
        return "bzip2"
    if head.startswith(b"07070") and head[:76].isalnum() and b"\0" in head:
        return "cpio"
    if not head.startswith(_EVERY_SIGNATURE):
        return None
    return next(name for name, signatures in _SIGNATURES.items() if head.startswith(signatures))


# Unpacks gzip, bzip2 and xz streams, a bounded piece at a time.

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


# Turns a stream in any encoding into UTF-8, in chunks of whole lines.

_NON_ASCII = bytes(range(128, 256))
_LONGEST_BOM = 4
# HTML must declare its encoding in its first 1024 bytes. More are read if they are at hand.
_LEAST_MARKUP_HEAD = 1024
_MOST_MARKUP_HEAD = 4096
_UNDECODED = "\udcff"

codecs.register_error("websed.bad_byte", lambda error: (_UNDECODED, cast(UnicodeDecodeError, error).end))


def charset(content_type: str | None, head: bytes, is_markup: bool = False) -> str:
    """The encoding that a byte-order mark, the header or the markup declares, else UTF-8."""
    if not content_type and not is_markup and head[:_LONGEST_BOM].isascii():
        return "utf-8"  # nothing declares one, and importing the library would be a tenth of a small job
    from w3lib.encoding import html_encoding, read_bom

    # The library obeys a <meta> in any text, and guesses from non-ASCII bytes; it is shown neither.
    _, bom = read_bom(head[:_LONGEST_BOM])
    if bom:
        return html_encoding(content_type, bom)
    if is_markup:
        return html_encoding(content_type, head[:_MOST_MARKUP_HEAD].translate(None, _NON_ASCII))
    return html_encoding(content_type, b"")


def is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name == "utf-8"


def as_utf8(pieces: Iterator[bytes], encoding: str | None, content_type: str | None, markup: bool) -> Iterator[bytes]:
    """UTF-8 passes through unchecked: only the lines that matter are ever decoded."""

    def shows_encoding(head: bytes) -> bool:
        if markup:
            return len(head) >= _LEAST_MARKUP_HEAD
        return len(head) >= _LONGEST_BOM or b"\n" in head  # a live stream may stop after one short line

    head, pieces = peek(pieces, shows_encoding)
    encoding = encoding or charset(content_type, head, markup)
    if not is_utf8(encoding):
        texts = codecs.iterdecode(pieces, encoding, "websed.bad_byte")
        pieces = map(_encoded, texts)
    try:
        yield from pieces
    except UnicodeError as error:
        raise SourceError(f"it cannot be read as {encoding}: {error}", "name its encoding with @encoding") from None


def _encoded(text: str) -> bytes:
    """What could not be decoded becomes a byte that UTF-8 lacks, so that it is noticed as such a byte is."""
    if _UNDECODED not in text:
        return text.encode(errors="replace")
    return b"\xff".join(part.encode(errors="replace") for part in text.split(_UNDECODED))


def whole_lines(pieces: Iterator[bytes], limits: Limits) -> Iterator[bytes]:
    """Each chunk ends a line. A last line with no end is passed on only if the stream itself ended well."""
    unfinished = BytesIO()  # which grows in place and gives up its bytes uncopied, so a very long line is held once
    for piece in pieces:
        cut = _end_of_last_line(piece)
        if cut:
            first_line_end = piece.find(piece[cut - 1])
            limits.check("held_bytes", unfinished.tell() + first_line_end, "a line is too long")
            if unfinished.tell():
                unfinished.write(memoryview(piece)[:cut])
                yield unfinished.getvalue()
                unfinished = BytesIO()
            else:
                yield piece[:cut]
        if cut < len(piece):
            unfinished.write(memoryview(piece)[cut:])
            limits.check("held_bytes", unfinished.tell(), "a line is too long")
    if unfinished.tell():
        if unfinished.getbuffer()[-1] != ord("\r"):
            unfinished.write(b"\n")
        yield unfinished.getvalue()


def _end_of_last_line(piece: bytes) -> int:
    """0 if no line is known to end in the piece."""
    last_end = piece.rfind(b"\n")
    if last_end < 0:
        # A CR is known to stand alone only when two more bytes follow it.
        last_end = piece.rfind(b"\r", 0, -2)
    return last_end + 1


def decoded(data: bytes) -> str:
    """A page or block as an editor saved it. A byte that is not UTF-8 is kept, as a surrogate."""
    encoding = charset(None, data)
    errors = "surrogateescape" if encoding == "utf-8" else "replace"
    return data.decode(encoding, errors).removeprefix("\ufeff")


# Several JSON files as one document: for each file a heading, which is an object with its name, and then its text.

SEPARATOR = b"\x1e"  # between any two texts, as in RFC 7464
NAME_KEY = "joined file"
ERROR_KEY = "error"  # in the heading of a file that could not be read, which has no text


def file_part(name: str, data: bytes | bytearray) -> bytes:
    return b"%s%s%s\n" % (_heading({NAME_KEY: name}), SEPARATOR, data.replace(SEPARATOR, b" "))


def unread_part(name: str, cause: str) -> bytes:
    return _heading({NAME_KEY: name, ERROR_KEY: cause})


def _heading(fields: dict[str, str]) -> bytes:
    import json

    return json.dumps(fields).encode()
