"""Masks the secrets in blocks, within a text or a stream of bytes, and leaves all else as it is.

A block counts wherever it opens, since one that cannot run, or is only shown, holds the same password.

Any file of a wiki may be a copy of a page, so files are screened too. That works on bytes, before they are decoded, or
an author could get round it with @encoding.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Generator, Iterator

import stringzilla

from websed.errors import SourceError
from websed.masking import masked
from websed.matching.decoding import peek

# Wider than what runs: Trac lets the name stand on the next line, and a mistyped opener hides nothing.
# One that a backtick follows is only mentioned.
_OPENER = r"(?:<<<|\{\{\{|(?P<comment>!--)|&lt;|\A)[\s>]{0,40}#!(?i:websed)(?::[\w.-]++)?+(?![\w`])"
_CLOSER = r">>>|\}\}\}"
_COMMENT_CLOSER = "-->"
_LINE = r"[^\r\n]+"
# What a quote, a list or a patch puts before a line.
_MARGIN = r"[\s>|*+\ufeff-]*+"
_BLANK_LINE = r"(?:\r*+\n|\r)[ \t>]*+[\r\n]"

_SECRET_DIRECTIVE = r"@(?:header|post|source|lookup|known|against)[ \t]"
_LOGIN = r"[^\s:@]++:(?!//).*@(?i:https?)://\S*\Z"
_URL = r"!?(?i:https?)://\S*\Z"
_SPEC_LINE = r"@[a-z]+[ \t]|[\w.]+=|---\Z"

_HEAD_BYTES = 4096
_REACH_BYTES = 1_000_000  # how far past its opener a block is looked for
_FEW_MARKS = 40
_SEAM_BYTES = 32  # the longest form of an opener's name
# These keep lines in an order of their own, so an opener says nothing of where its block is.
_EDITORS_OWN_FORMATS = (b"b0VIM ", b"Vim\x9fUnDo")
# By the bytes to a character. Big-endian text reads as little-endian from its first letter on.
_CODECS = {1: ("utf-8", "surrogateescape"), 2: ("utf-16-le", "surrogatepass"), 4: ("utf-32-le", "replace")}
_NAMES = {width: b"(?i)" + ("\0" * (width - 1)).join("#!websed").encode() for width in _CODECS}


def without_secrets(text: str, is_kept: Callable[[int], bool] | None = None) -> str:
    """Masks the secrets of every block in a text.

    `is_kept` is given the position of each opener, and says whether that block stays as it is.
    """
    text = _with_blocks_masked(text, is_kept)
    if "\0" in text and not is_kept:
        # UTF-16 with no byte-order mark is read with NULs between its letters, and a browser drops those.
        narrow = text.replace("\0", "")
        if (safe := _with_blocks_masked(narrow, None)) != narrow:
            return safe
    return text


def masked_block(text: str) -> str:
    """Masks the secrets in a text that is all one block's."""
    return re.sub(_LINE, lambda line: _masked_line(line[0]), text)


def screened(pieces: Iterator[bytes], name: str) -> Iterator[bytes]:
    """Masks the secrets of blocks in the decompressed bytes of the file `name`.

    A piece with no block near it is passed on uncopied.
    """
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


def has_block(data: bytes) -> bool:
    """Whether a block opens in these bytes, in UTF-8, UTF-16 or UTF-32."""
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


def _with_blocks_masked(text: str, is_kept: Callable[[int], bool] | None) -> str:
    if "#!" not in text:
        return text
    openers = list(re.finditer(_OPENER, text))
    starts = [opener.start() for opener in openers] + [len(text)]
    parts = [text[: starts[0]]]
    for opener, end in zip(openers, starts[1:]):
        rest = text[opener.end() : end]
        if not is_kept or not is_kept(opener.start()):
            rest = _after_opener(rest, _COMMENT_CLOSER if opener["comment"] else _CLOSER)
        parts += [opener[0], rest]
    return "".join(parts)


def _is_bare_block(head: str) -> bool:
    """Whether a text that starts so reads as a block with no opener, and may have a secret."""
    stripped = (line.strip() for line in head.splitlines())
    lines = [line for line in stripped if line and not line.startswith("#")]
    first, second = [*lines, "", ""][:2]
    if re.match(_LOGIN, first):
        return True
    goes_on_as_spec = re.match(_SPEC_LINE, second) is not None
    if re.match(_URL, first) and goes_on_as_spec:
        return True
    starts_as_block = re.match(rf"{_SPEC_LINE}|{_URL}", first) or (goes_on_as_spec and " " not in first)
    return bool(starts_as_block) and any(re.match(_SECRET_DIRECTIVE, line) for line in lines)


def _after_opener(text: str, closer: str) -> str:
    """Masks the block with which `text` starts. The text runs up to the next opener."""
    first_line = re.split(r"[\r\n]", text, maxsplit=1)[0]
    if closers := list(re.finditer(closer, first_line)):
        end = closers[-1].start()
    elif closing_line := re.search(rf"[\r\n][ \t\xa0>]*(?:{closer})[ \t\xa0]*+(?![^\r\n])", text):
        end = closing_line.start()
    else:
        return _never_closed(text)
    return masked_block(text[:end]) + text[end:]


def _never_closed(text: str) -> str:
    """Masks a block with no end: its first paragraph, and after that each line that only a block would have."""
    margin = _margin_of(text)
    blank = re.compile(_BLANK_LINE).search(text, len(margin))
    end = blank.start() if blank else len(text)

    def masked_if_of_a_block(line: re.Match[str]) -> str:
        if re.match(rf"{_MARGIN}(?:{_SECRET_DIRECTIVE}|{_LOGIN})", line[0].rstrip()):
            return _masked_line(line[0])
        return line[0]

    return masked_block(text[:end]) + re.sub(_LINE, masked_if_of_a_block, text[end:])


def _masked_line(line: str) -> str:
    # A password with a space in it is known only at the start of a line.
    margin = _margin_of(line)
    return margin + masked(line[len(margin) :])


def _margin_of(text: str) -> str:
    found = re.match(_MARGIN, text)
    assert found  # it may be empty
    return found[0]


def _spelled(word: bytes, width: int) -> bytes:
    """An ASCII word in an encoding with `width` bytes to a character."""
    return bytes(width - 1).join(bytes([letter]) for letter in word)


def _is_block_file(name: str, head: bytes) -> bool:
    """Whether the file is one block with no opener, by its name or by how it starts."""
    narrow = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")
    if has_block(narrow):
        return False
    if re.search(r"(?i)\.websed\b[^/]*\Z", name):
        return True
    may_hold_a_secret = b"@" in narrow or b"?" in narrow
    return may_hold_a_secret and _is_bare_block(narrow.decode(errors="replace"))


def _as_one_block(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Masks the start of a file that is all one block."""
    head, pieces = peek(pieces, lambda head: len(head) >= _REACH_BYTES)
    next(pieces)  # the head again
    # The NULs between the first two letters say how wide a character is.
    if letters := re.search(rb"[ -~](\0{3}|\0?)[ -~]", head):
        head = _masked_from(head, letters.start(), len(letters[1]) + 1, masked_block)
    yield head
    yield from pieces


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
    """Masks the blocks in some bytes, whatever the width of their characters."""
    for width, name in _NAMES.items():
        if first := re.search(name, data):
            data = _masked_from(data, first.start(), width, without_secrets)
    return data


def _masked_from(data: bytes, start: int, width: int, mask: Callable[[str], str]) -> bytes:
    """Decodes the bytes from `start` on, masks the text, and encodes it as it was."""
    # Big-endian text ends within its last character, when read from a letter.
    padding = (start - len(data)) % width
    text = (data[start:] + bytes(padding)).decode(*_CODECS[width])
    masked_text = mask(text)
    if masked_text == text:
        return data
    encoded = masked_text.encode(*_CODECS[width])
    return data[:start] + encoded[: len(encoded) - padding]
