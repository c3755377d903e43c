"""Turns a stream in any encoding into UTF-8, in chunks of whole lines."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from io import BytesIO
from typing import cast

from websed.errors import SourceError
from websed.limits import Limits
from websed.text.unpack import peek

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
