"""Turns a stream in any encoding into UTF-8, in chunks of whole lines."""

from __future__ import annotations

import codecs
from collections.abc import Iterator

from w3lib.encoding import html_encoding, read_bom

from websed.errors import SourceError
from websed.limits import Limits
from websed.text.unpack import peek

_NON_ASCII = bytes(range(128, 256))


def charset(content_type: str | None, head: bytes, is_markup: bool = False) -> str:
    """The encoding that a byte-order mark, the header or the markup declares, else UTF-8."""
    # The library obeys a <meta> in any text, and guesses from non-ASCII bytes; it is shown neither.
    declarations = head[:4096].translate(None, _NON_ASCII) if is_markup else b""
    return html_encoding(content_type, read_bom(head[:4])[1] or declarations)


def as_utf8(pieces: Iterator[bytes], encoding: str | None, content_type: str | None, markup: bool) -> Iterator[bytes]:
    """UTF-8 passes through unchecked: only the lines that matter are ever decoded."""
    head, pieces = peek(pieces, lambda head: len(head) >= 1024 if markup else len(head) >= 4 or b"\n" in head)
    encoding = encoding or charset(content_type, head, markup)
    if codecs.lookup(encoding).name != "utf-8":
        pieces = (text.encode(errors="replace") for text in codecs.iterdecode(pieces, encoding, "replace"))
    try:
        yield next(pieces, b"").removeprefix(codecs.BOM_UTF8)
        yield from pieces
    except UnicodeError as error:
        raise SourceError(f"it cannot be read as {encoding}: {error}", "name its encoding with @encoding") from None


def whole_lines(pieces: Iterator[bytes], limits: Limits) -> Iterator[bytes]:
    """Each chunk ends a line. A last line with no end is passed on only if the stream itself ended well."""
    unfinished: list[bytes | memoryview] = []
    held = 0
    for piece in pieces:
        # A CR is known to stand alone only when two more bytes follow it.
        cut = piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -2) + 1
        if cut:
            limits.check("held_bytes", held + piece.find(piece[cut - 1]), "a line is too long")
            chunk = b"".join([*unfinished, memoryview(piece)[:cut] if cut < len(piece) else piece])
            unfinished, held = [], 0
            yield chunk
        if cut < len(piece):
            unfinished.append(piece[cut:])
        held += len(piece) - cut
        limits.check("held_bytes", held, "a line is too long")
    if held:
        chunk = b"".join([*unfinished, b"" if bytes(unfinished[-1]).endswith(b"\r") else b"\n"])
        del unfinished
        yield chunk


def decoded(data: bytes) -> str:
    """A page or block as an editor saved it. A byte that is not UTF-8 is kept, as a surrogate."""
    encoding = charset(None, data)
    return data.decode(encoding, "surrogateescape" if encoding == "utf-8" else "replace").removeprefix("\ufeff")
