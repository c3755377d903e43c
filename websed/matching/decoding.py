"""Turns the bytes of a document into whole lines of UTF-8.

A document goes through `unpacked`, `as_utf8` and `whole_lines`, in that order. Each takes a stream of pieces and gives
one, so memory does not grow with the document. Compression is told by the first bytes, never by a file's name.

`file_part` and `unread_part` join several JSON files into one document. Each file has a heading, which is an object
with its name, and then its text.
"""

from __future__ import annotations

import codecs
from collections.abc import Callable, Iterator
from io import BytesIO
from itertools import chain
from typing import Any, cast

from websed.errors import SourceError
from websed.limits import Budget, Limits

HEAD_BYTES = 265  # up to the end of tar's signature

# The first bytes of each archive and compression format.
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

COMPRESSIONS = ("gzip", "bzip2", "xz")
PIECE_BYTES = 512 * 1024
_XZ_MEMORY = 256 * 1024 * 1024

# zlib is told the header to expect by the size of its window.
_WINDOWS = {"gzip": 31, "zlib": 15, "deflate": -15}

_NON_ASCII = bytes(range(128, 256))
_LONGEST_BOM = 4
# HTML must declare its encoding in its first 1024 bytes. More are read if they are at hand.
_LEAST_MARKUP_HEAD = 1024
_MOST_MARKUP_HEAD = 4096
_UNDECODED = "\udcff"

codecs.register_error("websed.bad_byte", lambda error: (_UNDECODED, cast(UnicodeDecodeError, error).end))

# For several JSON files joined into one document.
SEPARATOR = b"\x1e"  # between any two texts, as in RFC 7464
NAME_KEY = "joined file"
ERROR_KEY = "error"  # in the heading of a file that could not be read, which has no text


def unpacked(pieces: Iterator[bytes], budget: Budget) -> Iterator[bytes]:
    """Decompresses a stream if need be, within the limits on size and time. Raises SourceError if it is no text."""
    unread, pieces = _peek_format(bounded(without_compression(pieces, budget), budget))
    if unread in ("zip", "tar"):
        mend = "unpack it first; an archive is not opened inside another, nor a zip inside gzip, bzip2 or xz"
        raise SourceError(f"it holds {unread} data, which is not text", mend)
    if unread:
        mend = "unpack it first, and name the files in it; only one layer of gzip, bzip2 or xz is unpacked"
        raise SourceError(f"it holds {unread} data, which is not text", mend)
    return pieces


def as_utf8(pieces: Iterator[bytes], encoding: str | None, content_type: str | None, markup: bool) -> Iterator[bytes]:
    """Converts a stream to UTF-8, from `encoding` or else from the one that it declares.

    UTF-8 passes through unchecked: only the lines that matter are ever decoded.
    """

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


def whole_lines(pieces: Iterator[bytes], limits: Limits) -> Iterator[bytes]:
    """Cuts a stream anew so that each piece ends a line.

    A last line with no end is passed on only if the stream itself ended well.
    """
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


def decoded(data: bytes) -> str:
    """The text of a page or block as an editor saved it. A byte that is not UTF-8 is kept, as a surrogate."""
    encoding = charset(None, data)
    errors = "surrogateescape" if encoding == "utf-8" else "replace"
    return data.decode(encoding, errors).removeprefix("\ufeff")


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
    """Whether the encoding is UTF-8, by any of its names."""
    return codecs.lookup(encoding).name == "utf-8"


def _encoded(text: str) -> bytes:
    """The text in UTF-8. What could not be decoded becomes a byte that UTF-8 lacks, so it is noticed as a bad byte."""
    if _UNDECODED not in text:
        return text.encode(errors="replace")
    return b"\xff".join(part.encode(errors="replace") for part in text.split(_UNDECODED))


def _end_of_last_line(piece: bytes) -> int:
    """The position after the piece's last line end, or 0 if no line is known to end in it."""
    last_end = piece.rfind(b"\n")
    if last_end < 0:
        # A CR is known to stand alone only when two more bytes follow it.
        last_end = piece.rfind(b"\r", 0, -2)
    return last_end + 1


def peek(pieces: Iterator[bytes], enough: Callable[[bytes], bool]) -> tuple[bytes, Iterator[bytes]]:
    """Reads a stream until its start is `enough`. Returns that start, and the whole stream again."""
    head = b""
    while not enough(head):
        piece = next(pieces, None)
        if piece is None:
            break
        head += piece
    return head, chain([head], pieces)


def bounded(pieces: Iterator[bytes], budget: Budget) -> Iterator[bytes]:
    """Passes a stream on, until it passes the limit on a document's size or runs out of time."""
    size = 0
    for piece in pieces:
        size += len(piece)
        budget.limits.check("document_bytes", size, "the document is too large")
        budget.check()
        yield piece


def compression_of(head: bytes) -> str | None:
    """The name of the archive or compression format that starts with these bytes. None for anything else."""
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


def without_compression(pieces: Iterator[bytes], budget: Budget) -> Iterator[bytes]:
    """Takes one layer of gzip, bzip2 or xz off a stream, if it has one."""
    kind, pieces = _peek_format(pieces)
    return decompressed(pieces, kind, budget) if kind in COMPRESSIONS else pieces


def decompressed(pieces: Iterator[bytes], kind: str, budget: Budget, piece_bytes: int = PIECE_BYTES) -> Iterator[bytes]:
    """Decompresses a stream, a bounded piece at a time.

    `kind` is gzip, zlib, deflate (with no header), bzip2, xz or lzma.
    """
    return _decompress(pieces, kind, kind, budget, piece_bytes)


def inflated(pieces: Iterator[bytes], kind: str, budget: Budget) -> Iterator[bytes]:
    """Decompresses an HTTP body. `kind` is gzip or deflate, whose zlib header some servers leave off."""
    head, pieces = peek(pieces, lambda head: len(head) >= 2)
    if not head:
        return
    framing = "zlib" if kind != "gzip" and _has_zlib_header(head) else kind
    yield from _decompress(pieces, framing, kind, budget, PIECE_BYTES)


def _decompressor_of(kind: str) -> tuple[Callable[[], Any], type[Exception]]:
    """A function that makes a decompressor, and the error that it raises on damaged data."""
    if kind in _WINDOWS:
        from zlib_ng import zlib_ng as zlib  # the same interface, and faster

        return lambda: zlib.decompressobj(_WINDOWS[kind]), zlib.error  # type: ignore[return-value]
    if kind == "bzip2":
        import bz2

        return bz2.BZ2Decompressor, OSError
    import lzma

    return lambda: lzma.LZMADecompressor(memlimit=_XZ_MEMORY), lzma.LZMAError


def _peek_format(pieces: Iterator[bytes]) -> tuple[str | None, Iterator[bytes]]:
    """The archive or compression format of a stream, if any, and the whole stream again."""
    # A live stream may stop after one short line.
    head, pieces = peek(pieces, lambda head: len(head) >= HEAD_BYTES or b"\n" in head)
    return compression_of(head[:HEAD_BYTES]), pieces


def _has_zlib_header(head: bytes) -> bool:
    """Whether the method is 8 and the first two bytes are a multiple of 31, as RFC 1950 requires."""
    method = head[0] & 0x0F
    return method == 8 and int.from_bytes(head[:2]) % 31 == 0


def _decompress(pieces: Iterator[bytes], framing: str, kind: str, budget: Budget, piece_bytes: int) -> Iterator[bytes]:
    """Decompresses data in the format `framing`, which messages call `kind`."""
    new_decompressor, damage_error = _decompressor_of(framing)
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


def file_part(name: str, data: bytes | bytearray) -> bytes:
    """One JSON file's part of a joined document: its heading, and then its text."""
    return b"%s%s%s\n" % (_heading({NAME_KEY: name}), SEPARATOR, data.replace(SEPARATOR, b" "))


def unread_part(name: str, cause: str) -> bytes:
    """The part for a file that could not be read: a heading with the cause, and no text."""
    return _heading({NAME_KEY: name, ERROR_KEY: cause})


def _heading(fields: dict[str, str]) -> bytes:
    import json

    return json.dumps(fields).encode()
