"""Masks the secrets of blocks in a stream of bytes, since any file of a wiki may be a copy of a page.

It works on bytes, before they are decoded, or an author could get round it with @encoding.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Generator, Iterator

import stringzilla

from websed.errors import SourceError
from websed.language.secrets import is_bare_block, masked_block, without_secrets
from websed.text.unpack import peek

_HEAD_BYTES = 4096
_REACH_BYTES = 1_000_000  # how far past its opener a block is looked for
_FEW_MARKS = 40
_SEAM_BYTES = 32  # the longest form of an opener's name
# These keep lines in an order of their own, so an opener says nothing of where its block is.
_EDITORS_OWN_FORMATS = (b"b0VIM ", b"Vim\x9fUnDo")
# By the bytes to a character. Big-endian text reads as little-endian from its first letter on.
_CODECS = {1: ("utf-8", "surrogateescape"), 2: ("utf-16-le", "surrogatepass"), 4: ("utf-32-le", "replace")}


def _spelled(word: bytes, width: int) -> bytes:
    return bytes(width - 1).join(bytes([letter]) for letter in word)


_NAMES = {width: b"(?i)" + _spelled(b"#!websed", width) for width in _CODECS}


def screened(pieces: Iterator[bytes], name: str) -> Iterator[bytes]:
    """`pieces` are those of the file `name`, unpacked. One with no block near it is passed on uncopied."""
    head, pieces = peek(pieces, lambda head: len(head) >= _HEAD_BYTES)
    if head.startswith(_EDITORS_OWN_FORMATS):
        raise SourceError("it is an editor's swap or undo file, which may hold passwords", "name the file itself")
    if _is_block_file(name, head[:_HEAD_BYTES]):
        pieces = _as_one_block(pieces)

    seam = b""  # the end of what was passed on, where an opener may have started
    for piece in pieces:
        if has_block(piece) or has_block(seam + piece[:_SEAM_BYTES]):
            piece = yield from _through_blocks(seam, piece, pieces)
        seam = (seam + piece[-_SEAM_BYTES:])[-_SEAM_BYTES:]
        yield piece


def _is_block_file(name: str, head: bytes) -> bool:
    narrow = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")
    if has_block(narrow):
        return False
    if re.search(r"(?i)\.websed\b[^/]*\Z", name):
        return True
    has_a_secrets_sign = b"@" in narrow or b"?" in narrow
    return has_a_secrets_sign and is_bare_block(narrow.decode(errors="replace"))


def _as_one_block(pieces: Iterator[bytes]) -> Iterator[bytes]:
    head, pieces = peek(pieces, lambda head: len(head) >= _REACH_BYTES)
    next(pieces)  # the head again
    # The NULs between the first two letters say how wide a character is.
    if letters := re.search(rb"[ -~](\0{3}|\0?)[ -~]", head):
        head = _masked_from(head, letters.start(), len(letters[1]) + 1, masked_block)
    yield head
    yield from pieces


def has_block(data: bytes) -> bool:
    """Whether one opens in it."""
    # A search for one byte is the fastest, so a piece with few marks is settled by looking at each.
    mark = -1
    for _ in range(_FEW_MARKS):
        mark = data.find(b"!", mark + 1)
        if mark < 0:
            return False
        if data[mark - 1] in b"#\0":
            break
    for width in _CODECS if b"\0" in data else (1,):
        if stringzilla.contains(data, _spelled(b"#!", width)):
            starts = (_spelled(start, width) for start in (b"#!W", b"#!w"))
            if any(stringzilla.contains(data, start) for start in starts) and re.search(_NAMES[width], data):
                return True
    return False


def _openers(data: bytes) -> list[int]:
    return [found.start() for name in _NAMES.values() for found in re.finditer(name, data)]


def _through_blocks(seam: bytes, piece: bytes, pieces: Iterator[bytes]) -> Generator[bytes, None, bytes]:
    """Reads on until the last opener is out of reach. Returns the last of what it has read, masked."""
    held = seam + piece
    sent = len(seam)
    while True:
        last = max(_openers(held), default=0)
        if last > sent:  # an opener ends the block before it
            yield _masked(held[:last])[sent:]
            held = held[last:]
            sent = 0
        following = next(pieces, None) if len(held) < _REACH_BYTES else None
        if following is None:
            return _masked(held)[sent:]
        held += following


def _masked(data: bytes) -> bytes:
    for width, name in _NAMES.items():
        if first := re.search(name, data):
            data = _masked_from(data, first.start(), width, without_secrets)
    return data


def _masked_from(data: bytes, start: int, width: int, mask: Callable[[str], str]) -> bytes:
    # Big-endian text ends within its last character, when read from a letter.
    padding = (start - len(data)) % width
    text = (data[start:] + bytes(padding)).decode(*_CODECS[width])
    masked_text = mask(text)
    if masked_text == text:
        return data
    encoded = masked_text.encode(*_CODECS[width])
    return data[:start] + encoded[: len(encoded) - padding]
