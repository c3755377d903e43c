"""The base of the escapers that must see the text around a value before they can write it."""

from __future__ import annotations

from collections.abc import Iterable

from websed.escaping.base import Escaper
from websed.escaping.marks import LINE, TABLE, mark_column


class MarkingEscaper(Escaper):
    """Only marks the values. A subclass escapes them, in `finished`."""

    # Whether a carriage return in a value stays as it is, rather than count as a line break.
    keeps_returns = False

    def values(self, texts: list[str]) -> list[str]:
        return mark_column(texts, self.keeps_returns)

    def cells(self, texts: list[str]) -> list[str]:
        return self.values(texts)


class WikiTextEscaper(MarkingEscaper):
    """For an author's text that a wiki renders, running its lines together. That is Markdown, unless overridden."""

    line_seam = LINE
    table_seam = TABLE

    def within_one_line(self, output: str) -> str:
        from websed.escaping.markdown_layout import within_one_line

        return within_one_line(output)

    def with_lines_apart(self, pieces: Iterable[str]) -> Iterable[str]:
        """Turns the seams into markup. It comes before anything else reads the marked text."""
        from websed.escaping.markdown_layout import with_lines_apart

        return with_lines_apart(pieces)
