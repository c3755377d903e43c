"""Parses XML as it streams past, as forgivingly as the tools that write it need.

`XmlStream` first replaces what XML forbids, since tools copy it from a test's output all the same. `Feeder` then gives
the text to expat, in time that grows only with its length. A document that declares entities is refused.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any, NoReturn
from xml.parsers import expat

from websed.errors import Miss
from websed.limits import Budget
from websed.matching.chunks import ESCAPE, with_line_feeds, without_bytes

_PIECE_BYTES = 256 * 1024
_LONGEST_REFERENCE = 32
_OPEN_ATTRIBUTE = rb"""(?x)
    < [^!?] [^"']*+
    (?: (?: "[^"]*+" | '[^']*+' ) [^"']*+ )*+   # the attributes that are whole
    (["'])
"""

_REPLACEMENT = "\ufffd".encode()
_CONTROLS = bytes(code for code in range(32) if code not in b"\t\n\r")
# These pad a file or mark its end, where not even a replacement may stand.
_PADDING = b"\x00\x1a"
_SURROGATES = range(0xD800, 0xE000)
# Fewer than a terminal knows: a stray escape must not take with it the `<`, `"` or `]` that follows.
_TERMINAL_SEQUENCE = rb"""\x1b(?:\[[0-9;:?]*+[A-Za-z]|\(B|\][^\x07\x1b\n<>"']*+(?:\x07|\x1b\\))"""
# It passes over the common references, such as `&#10;`, so that no Python runs for them.
_SUSPECT_REFERENCES = rb"""(?x)
    &\# (?: (?P<colour> (?: 0*+27 | x0*+1[bB] ) ; \[ [0-9;]*+ m )
          | (?P<high> 0*+5[56][0-9]{3} | x0*+[dD][89abAB][0-9a-fA-F]{2} ) ;
            &\# (?P<low> 0*+5[67][0-9]{3} | x0*+[dD][c-fC-F][0-9a-fA-F]{2} ) ;
          | (?P<single> 0*(?: [0-8] | 1[124-9] | 2[0-9] | 3[01] ) | [0-9]{5,20}
                      | x0*(?: [0-8bcefBCEF] | 1[0-9a-fA-F] ) | x[0-9a-fA-F]{4,20} ) ;
        )
"""

# What may stand before the root element.
_PROLOG = r"(?s)(?:\s++|<\?.*?\?>|<!--.*?-->|<!DOCTYPE(?:[^\[>]|\[.*?\])*+>)*+"
# The errors of a document that only ends too soon.
_CUT_SHORT = {
    expat.errors.codes[text]
    for text in (
        expat.errors.XML_ERROR_NO_ELEMENTS,
        expat.errors.XML_ERROR_UNCLOSED_TOKEN,
        expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
    )
}


class BadXml(Miss):
    """The document is not well-formed XML. `is_cut_short` if it only ends too soon."""

    is_cut_short = False


class XmlStream:
    """Calls `start` and `end` for each element. Raises BadXml if the document is broken."""

    def __init__(
        self, start: Callable[[str, dict[str, str]], None], end: Callable[[str], None], budget: Budget
    ) -> None:
        self.has_stopped = False  # at the document's end, or where it is broken
        self._start = start
        self._end = end
        self._limits = budget.limits
        self._text: list[str] = []
        self._text_size = 0
        self._has_started = False
        # `line` is made of these two. They are public for a reader that cannot afford a call for each element.
        self.parser = expat.ParserCreate("utf-8", intern=None)  # sharing the names of tags costs more than it saves
        self.feeder = Feeder(self.parser, budget)
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self._start_root
        self.parser.EntityDeclHandler = _refuse_entities

    @property
    def line(self) -> int:
        """The document's line that the parser is at."""
        return self.parser.CurrentLineNumber + self.feeder.lines_aside

    def check_depth(self, depth: int, what: str = "elements") -> None:
        """Raises past limits.markup_depth. It is for a reader that keeps something for each open element."""
        self._limits.check("markup_depth", depth, f"the {what} nest too deeply")

    def collect_text(self, held: int = 0) -> None:
        """Collects text until `take_text`. All other text is passed over, with no Python run for it.

        `held` is the length of the texts that this one will be joined to.
        """
        self._text = []
        self._text_size = held
        self.parser.CharacterDataHandler = self._add_text

    def take_text(self) -> str:
        """Stops collecting, and returns the text since `collect_text`."""
        self.parser.CharacterDataHandler = None
        parts, self._text = self._text, []
        return "".join(parts)

    def feed(self, data: bytes) -> None:
        """Parses more of the document. `data` is whole lines."""
        data = _repaired(data)
        if not self._has_started:  # nothing may stand before an XML declaration
            content = data.lstrip()
            self.feeder.lines_aside += data.count(b"\n", 0, len(data) - len(content))
            self._has_started = bool(content)
            data = content
        try:
            self._parse(data)
        except expat.ExpatError as error:
            self._stop_at(error)

    def _parse(self, data: bytes) -> None:
        self.feeder.feed(data)

    def close(self) -> None:
        """Ends the document. Raises BadXml if it is not whole."""
        try:
            self.feeder.close()
        except expat.ExpatError as error:
            self._stop_at(error)
        self._stop()

    def _stop(self) -> None:
        """Drops the handlers.

        They refer back to their reader, so the parser's buffer would wait for the collector of cycles.
        """
        self.has_stopped = True
        self.parser.StartElementHandler = self.parser.EndElementHandler = self.parser.CharacterDataHandler = None
        self._start = self._end = _ignore

    def _stop_at(self, error: expat.ExpatError) -> NoReturn:
        self._stop()
        line = error.lineno + self.feeder.lines_aside
        bad = BadXml(f"{expat.ErrorString(error.code)}: line {line}, column {error.offset}")
        bad.is_cut_short = error.code in _CUT_SHORT
        raise bad from None

    def _start_root(self, tag: str, attributes: dict[str, str]) -> None:
        """Handles the root element, and sets the handlers for the rest.

        Only under a root with a prefix are prefixes taken off. Elsewhere they mark another vocabulary.
        """
        start, end = self._start, self._end
        if ":" in tag:
            start, end = self._start_unprefixed, self._end_unprefixed
        self.parser.StartElementHandler = start
        self.parser.EndElementHandler = end
        start(tag, attributes)

    def _start_unprefixed(self, tag: str, attributes: dict[str, str]) -> None:
        self._start(tag.rpartition(":")[2], attributes)

    def _end_unprefixed(self, tag: str) -> None:
        self._end(tag.rpartition(":")[2])

    def _add_text(self, text: str) -> None:
        self._text.append(text)
        self._text_size += len(text)
        self._limits.check("held_bytes", self._text_size, "the details of a test are too long")


def root_of(head: str) -> str | None:
    """The name of the first element, without its namespace's prefix. None if this is not XML."""
    found = re.match(_PROLOG + r"<(?:[\w.-]+:)?([A-Za-z_][\w.-]*)[\s/>]", head)
    return found[1] if found else None


def _ignore(*_: object) -> None:
    pass


def _refuse_entities(*_: object) -> NoReturn:
    raise Miss("it declares XML entities, which are never expanded", "remove its DOCTYPE with @sub")


class Feeder:
    """Gives expat a document in linear time. Raises ExpatError if the XML is broken.

    Before version 2.6, expat scans an unfinished token from its start whenever it gets more, and Python gives it at
    most 1 MB at once. So a long comment is cut into short ones, and the rest of a long attribute is read on the side.
    """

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
        """Parses more of the document. `data` is whole lines."""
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

    @property
    def is_between_tokens(self) -> bool:
        """Whether the parser has dealt with all that it was given."""
        return not self._unfinished

    def close(self) -> None:
        """Tells the parser that the document has ended."""
        self._parser.Parse(b"", True)

    def _parse(self, piece: bytes) -> None:
        self._parser.Parse(piece, False)
        self._bytes_fed += len(piece)
        unread = self._bytes_fed - self._parser.CurrentByteIndex
        self._unfinished = (self._unfinished + piece)[-unread:] if unread > 0 else b""

    def _shorten_token(self) -> None:
        """Ends a long comment or instruction and opens another, or starts to set a long attribute aside."""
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
        """Keeps the rest of a long attribute from the parser, and returns what it is to see of the piece."""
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
        """Handles the start of an element, with the rests of its long attributes put back."""
        for name, value in attributes.items():
            if value.endswith(self._key):
                attributes[name] = value.removesuffix(self._key) + self._rests.pop(0)
        start, self._start = self._start, None
        self._parser.StartElementHandler = start
        start(tag, attributes)
        self.lines_aside += self._lines_in_rests
        self._lines_in_rests = 0


def _end_of_piece(data: bytes, start: int) -> int:
    """Where the next piece for the parser ends: never within a character, or a reference such as `&amp;`."""
    end = start + _PIECE_BYTES
    if end >= len(data):
        return len(data)
    reference = data.rfind(b"&", end - _LONGEST_REFERENCE, end)
    if reference >= 0:
        return reference
    while data[end] & 0xC0 == 0x80:  # it continues a UTF-8 character
        end -= 1
    return end


def _repaired(data: bytes) -> bytes:
    """Whole lines as sound UTF-8, without colour or what XML forbids. Their number stays the same."""
    data = with_line_feeds(data)
    if ESCAPE in data:
        data = re.sub(_TERMINAL_SEQUENCE, b"", data)
    if not data.isascii():
        text = data.decode(errors="replace")
        data = text.replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd").encode()
    if len(without_bytes(data, _CONTROLS)) < len(data):
        as_one_byte = bytes.maketrans(_CONTROLS, bytes(len(_CONTROLS)))
        data = data.translate(as_one_byte, _PADDING).replace(b"\0", _REPLACEMENT)
    if b"#" in data:
        data = re.sub(_SUSPECT_REFERENCES, _repaired_reference, data)
    return data


def _repaired_reference(found: re.Match[bytes]) -> bytes:
    if found["colour"]:
        return b""
    if found["high"]:  # Java and .NET write each half of a UTF-16 pair as a reference
        halves = chr(_code(found["high"])) + chr(_code(found["low"]))
        return halves.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace").encode()
    if _is_allowed(_code(found["single"])):
        return found[0]
    return _REPLACEMENT


def _code(digits: bytes) -> int:
    if digits.startswith(b"x"):
        return int(digits[1:], 16)
    return int(digits.lstrip(b"0") or b"0")


def _is_allowed(code: int) -> bool:
    if code < 32:
        return code not in _CONTROLS
    return code <= 0x10FFFF and code not in _SURROGATES and code not in (0xFFFE, 0xFFFF)
