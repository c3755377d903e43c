"""Parses XML as it streams past, as forgivingly as the tools that write it need."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NoReturn
from xml.parsers import expat

from websed.errors import Miss
from websed.limits import Limits

_PROLOG = r"(?s)(?:\s++|<\?.*?\?>|<!--.*?-->|<!DOCTYPE(?:[^\[>]|\[.*?\])*+>)*+"
# XML forbids these, but tools copy them from a test's output all the same.
_CONTROLS = bytes(code for code in range(32) if code not in b"\t\n\r")
_CUT_SHORT = {
    expat.errors.codes[text]
    for text in (
        expat.errors.XML_ERROR_NO_ELEMENTS,
        expat.errors.XML_ERROR_UNCLOSED_TOKEN,
        expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
    )
}


class BadXml(Miss):
    is_cut_short = False


def root_of(head: str) -> str | None:
    """The name of the first element, without its namespace's prefix. None if this is not XML."""
    found = re.match(_PROLOG + r"<(?:[\w.-]+:)?([A-Za-z_][\w.-]*)[\s/>]", head)
    return found[1] if found else None


class XmlStream:
    def __init__(
        self, start: Callable[[str, dict[str, str]], None], end: Callable[[str], None], limits: Limits
    ) -> None:
        self._limits = limits
        self._text: list[str] = []
        self._has_started = False
        self._parser = expat.ParserCreate("utf-8")
        self._parser.buffer_text = True
        self._parser.StartElementHandler = start
        self._parser.EndElementHandler = end
        self._parser.EntityDeclHandler = _refuse_entities

    @property
    def line(self) -> int:
        return self._parser.CurrentLineNumber

    def collect_text(self) -> None:
        """Until `take_text`. All other text is passed over, with no Python run for it."""
        self._text = []
        self._parser.CharacterDataHandler = self._text.append

    def take_text(self) -> str:
        self._parser.CharacterDataHandler = None
        return "".join(self._text)

    def feed(self, data: bytes) -> None:
        if not self._has_started:
            data = data.lstrip()  # nothing may stand before an XML declaration
            self._has_started = bool(data)
        self._parse(data.translate(None, _CONTROLS), is_last=False)

    def close(self) -> None:
        self._parse(b"", is_last=True)

    def _parse(self, data: bytes, is_last: bool) -> None:
        try:
            self._parser.Parse(data, is_last)
        except expat.ExpatError as error:
            bad = BadXml(str(error))
            bad.is_cut_short = error.code in _CUT_SHORT
            raise bad from None


def _refuse_entities(*_: object) -> NoReturn:
    raise Miss("it declares XML entities, which are never expanded", "remove its DOCTYPE with @sub")
