"""The base of the escapers that must see the text around a value before they can write it."""

from __future__ import annotations

from websed.escaping.base import Escaper
from websed.escaping.marks import mark_column


class MarkingEscaper(Escaper):
    """Only marks the values. A subclass escapes them, in `finished`."""

    # Whether a carriage return in a value stays as it is, rather than count as a line break.
    keeps_returns = False

    def values(self, texts: list[str]) -> list[str]:
        return mark_column(texts, self.keeps_returns)

    def cells(self, texts: list[str]) -> list[str]:
        return self.values(texts)
