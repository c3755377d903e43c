"""Parses XML as it streams past, as forgivingly as the tools that write it need."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NoReturn
from xml.parsers import expat

from websed.errors import Miss
from websed.limits import Budget
from websed.text.xml_feeder import Feeder
from websed.text.xml_repair import repaired

_PROLOG = r"(?s)(?:\s++|<\?.*?\?>|<!--.*?-->|<!DOCTYPE(?:[^\[>]|\[.*?\])*+>)*+"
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
        return self.parser.CurrentLineNumber + self.feeder.lines_aside

    def check_depth(self, depth: int, what: str = "elements") -> None:
        """For a reader that keeps something for each open element."""
        self._limits.check("markup_depth", depth, f"the {what} nest too deeply")

    def collect_text(self, held: int = 0) -> None:
        """Until `take_text`. All other text is passed over, with no Python run for it.

        `held` is the length of the texts that this one will be joined to.
        """
        self._text = []
        self._text_size = held
        self.parser.CharacterDataHandler = self._add_text

    def take_text(self) -> str:
        self.parser.CharacterDataHandler = None
        parts, self._text = self._text, []
        return "".join(parts)

    def feed(self, data: bytes) -> None:
        """`data` is whole lines."""
        data = repaired(data)
        if not self._has_started:  # nothing may stand before an XML declaration
            content = data.lstrip()
            self.feeder.lines_aside += data.count(b"\n", 0, len(data) - len(content))
            self._has_started = bool(content)
            data = content
        try:
            self.feeder.feed(data)
        except expat.ExpatError as error:
            self._stop_at(error)

    def close(self) -> None:
        try:
            self.feeder.close()
        except expat.ExpatError as error:
            self._stop_at(error)
        self._stop()

    def _stop(self) -> None:
        """The handlers refer back to their reader, so the parser's buffer would wait for the collector of cycles."""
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
        """Only under a root with a prefix are prefixes taken off. Elsewhere they mark another vocabulary."""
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


def _ignore(*_: object) -> None:
    pass


def _refuse_entities(*_: object) -> NoReturn:
    raise Miss("it declares XML entities, which are never expanded", "remove its DOCTYPE with @sub")
