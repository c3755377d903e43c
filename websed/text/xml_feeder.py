"""Gives expat a document in time that grows only with its length.

Before version 2.6, expat scans an unfinished token from its start whenever it gets more, and Python gives it at most
1 MB at once. So a long comment is cut into short ones, and the rest of a long attribute is read on the side.
"""

from __future__ import annotations

import os
import re
from typing import Any
from xml.parsers import expat

from websed.limits import Budget

_PIECE_BYTES = 256 * 1024
_LONGEST_REFERENCE = 32
_OPEN_ATTRIBUTE = rb"""(?x)
    < [^!?] [^"']*+
    (?: (?: "[^"]*+" | '[^']*+' ) [^"']*+ )*+   # the attributes that are whole
    (["'])
"""


class Feeder:
    """Raises ExpatError if the XML is broken."""

    def __init__(self, parser: expat.XMLParserType, budget: Budget) -> None:
        self.lines_aside = 0  # to add to the parser's line numbers
        self._parser = parser
        self._budget = budget
        self._start: Any = None  # the parser's own handler, while an element waits for its rests
        self._bytes_fed = 0
        self._unfinished = b""  # the token that the parser is in

        self._quote = b""  # that will end the attribute which is being set aside
        self._aside = bytearray()
        self._key = os.urandom(16).hex()  # stands for a rest in what the parser sees
        self._rests: list[str] = []
        self._lines_in_rests = 0

    def feed(self, data: bytes) -> None:
        """`data` is whole lines."""
        start = 0
        while start < len(data):
            self._budget.check()
            end = _end_of_piece(data, start)
            piece = data[start:end]
            if self._quote:
                piece = self._set_aside(piece)
            if piece:
                self._parse(piece)
                self._shorten_token()
            start = end

    def close(self) -> None:
        self._parser.Parse(b"", True)

    def _parse(self, piece: bytes) -> None:
        self._parser.Parse(piece, False)
        self._bytes_fed += len(piece)
        unread = self._bytes_fed - self._parser.CurrentByteIndex
        self._unfinished = (self._unfinished + piece)[-unread:] if unread > 0 else b""

    def _shorten_token(self) -> None:
        token = self._unfinished
        # A version that puts off its scans is linear already, and may be behind what it was given.
        if len(token) < _PIECE_BYTES or expat.version_info >= (2, 6):
            return
        if token.startswith(b"<!--") and not token.endswith(b"--"):
            self._parse(b" --><!--" + b"-" * token.endswith(b"-"))
        elif token.startswith(b"<?") and not token.endswith(b"?"):
            self._parse(b"?><?more ")
        elif attribute := re.match(_OPEN_ATTRIBUTE, token):
            self._quote = attribute[1]

    def _set_aside(self, piece: bytes) -> bytes:
        """Returns what the parser is to see of the piece."""
        inside, quote, after = piece.partition(self._quote)
        self._aside += inside
        self._budget.limits.check("held_bytes", len(self._aside), "an attribute is too long")
        if not quote:
            return b""

        self._rests.append(self._attribute_value(b"<a v=" + quote + self._aside + quote + b"/>"))
        self._lines_in_rests += self._aside.count(b"\n")
        self._aside.clear()
        self._quote = b""
        if self._start is None:
            self._start = self._parser.StartElementHandler
            self._parser.StartElementHandler = self._start_with_rests
        return self._key.encode() + quote + after

    def _attribute_value(self, element: bytes) -> str:
        # This wrapper of expat hands over all at once, but cannot tell the line of an element.
        from xml.etree import ElementTree

        try:
            return ElementTree.fromstring(element).attrib["v"]
        except ElementTree.ParseError as broken:
            error = expat.ExpatError()
            error.code, error.lineno, error.offset = broken.code, self._parser.CurrentLineNumber, 0
            raise error from None

    def _start_with_rests(self, tag: str, attributes: dict[str, str]) -> None:
        for name, value in attributes.items():
            if value.endswith(self._key):
                attributes[name] = value.removesuffix(self._key) + self._rests.pop(0)
        start, self._start = self._start, None
        self._parser.StartElementHandler = start
        start(tag, attributes)
        self.lines_aside += self._lines_in_rests
        self._lines_in_rests = 0


def _end_of_piece(data: bytes, start: int) -> int:
    """Never within a character, or a reference such as `&amp;`."""
    end = start + _PIECE_BYTES
    if end >= len(data):
        return len(data)
    reference = data.rfind(b"&", end - _LONGEST_REFERENCE, end)
    if reference >= 0:
        return reference
    while data[end] & 0xC0 == 0x80:  # it continues a UTF-8 character
        end -= 1
    return end
