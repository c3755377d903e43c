"""A shortcut through XML that is mostly one empty element, over and over, as a report of passing tests is.

One pattern takes the elements that are written just as the first of them is, so no Python runs for each. The parser
reads all that lies between those stretches, and tells whether each stands where elements do: in a comment or in CDATA
it is only text. This changes nothing but the speed.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import compress, pairwise
from typing import NamedTuple

from websed.limits import Budget
from websed.matching.xml import XmlStream

_LEAST_BYTES = 16_000  # in less, looking for stretches costs more than it saves
_VALUE = r'[^"&<\t\n]*+'  # one that the parser would hand over just as it is written
_ELEMENT = r'<{0}(?: [a-z]{{1,20}}="{1}"){{1,8}}+ ?(?:/>|>[ \t\n]{{0,40}}+</{0}>)[ \t\n]{{0,40}}+'


class Rows(NamedTuple):
    """Which elements a reader takes as rows, and how."""

    tag: str
    telling: str  # an attribute that makes an element more than a row
    are_wanted: Callable[[], bool]  # at this point of the document
    add: Callable[[dict[str, list[str]], Sequence[int]], None]  # takes a column for each attribute, and the lines


class RowStream(XmlStream):
    """Calls `rows.add` for each stretch of like elements, and `start` and `end` for all others."""

    def __init__(
        self, start: Callable[[str, dict[str, str]], None], end: Callable[[str], None], budget: Budget, rows: Rows
    ) -> None:
        super().__init__(start, end, budget)
        self.bytes_fed = 0
        self._rows: Rows | None = rows
        # A mark while the parser is in CDATA, and one for good after a DOCTYPE, which may add attributes.
        marks: list[object] = []
        self._marks = marks
        self.parser.StartCdataSectionHandler = lambda: marks.append(None)
        self.parser.EndCdataSectionHandler = marks.pop
        self.parser.StartDoctypeDeclHandler = lambda *doctype: marks.append(doctype)

    def feed(self, data: bytes) -> None:
        self.bytes_fed += len(data)
        super().feed(data)

    def _stop(self) -> None:
        super()._stop()
        self._rows = None  # it refers back to the reader, as the handlers do

    def _parse(self, data: bytes) -> None:
        rows = self._rows
        text = data.decode() if len(data) >= _LEAST_BYTES else ""
        if not (text and rows and (shape := _Shape.first_in(text, rows))):
            self.feeder.feed(data)
            return
        cells = re.split(shape.pattern, text)
        width = len(shape.names) + 1
        # What stands before each element is empty within a stretch.
        *before, rest = cells[::width]
        starts = sorted({0, *compress(range(len(before)), before)})
        for first, end in pairwise([*starts, len(before)]):
            self.feeder.feed(before[first].encode())
            own = {name: cells[first * width + at : end * width : width] for at, name in enumerate(shape.names, 1)}
            self._take(rows, shape, own, end - first)
        self.feeder.feed(rest.encode())

    def _take(self, rows: Rows, shape: _Shape, columns: dict[str, list[str]], count: int) -> None:
        if self._marks or not self.feeder.is_between_tokens or not rows.are_wanted():
            self.feeder.feed("".join(map(shape.form.format, *columns.values())).encode())
            return
        line, height = self.line, shape.form.count("\n")
        rows.add(columns, range(line, line + count * height, height) if height else [line] * count)
        # The parser gets blanks in their place, so that its lines and columns stay true.
        if height:
            last = shape.form.format(*(column[-1] for column in columns.values()))
            self.feeder.feed(b"\n" * (count * height) + b" " * len(last.rpartition("\n")[2]))
        else:
            fixed = len(shape.form) - len("{}") * len(columns)
            self.feeder.feed(b" " * (count * fixed + sum(len("".join(column)) for column in columns.values())))


class _Shape(NamedTuple):
    """How an element is written, with the blanks after it."""

    form: str  # with {} for each value
    names: list[str]
    pattern: str

    @classmethod
    def first_in(cls, text: str, rows: Rows) -> _Shape | None:
        """That of the first element which another follows, since the blanks before a closing tag may differ."""
        found = re.search(_ELEMENT.format(rows.tag, _VALUE) + f"(?=<{rows.tag} )", text)
        if not found:
            return None
        form = re.sub('"[^"]*"', '"{}"', found[0])
        names = re.findall(" ([a-z]+)=", form)
        if rows.telling in names or len(set(names)) < len(names):
            return None
        return cls(form, names, f"({_VALUE})".join(map(re.escape, form.split("{}"))))
