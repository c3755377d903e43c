"""How values, tables and messages are written for the place where the output goes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from websed.errors import WebSedError


class TableStyle(NamedTuple):
    """Rows are (start, between cells, end). `rule` stands for each column under the headings."""

    opening: str
    headings: tuple[str, str, str]
    rule: str
    row: tuple[str, str, str]
    closing: str


MARKDOWN_TABLE = TableStyle("", ("| ", " | ", " |\n"), "---", ("| ", " | ", " |\n"), "")
HTML_TABLE = TableStyle(
    "<table>\n", ("<tr><th>", "</th><th>", "</th></tr>\n"), "", ("<tr><td>", "</td><td>", "</td></tr>\n"), "</table>\n"
)


class Escaper:
    """Leaves values as they are. The kinds that keep them from becoming markup derive from this."""

    table = MARKDOWN_TABLE

    def values(self, texts: list[str]) -> list[str]:
        return texts

    def cells(self, texts: list[str]) -> list[str]:
        """For @table, whose markup is WebSed's own and must hold whatever the values are."""
        from websed.escaping.for_markdown import as_inline_text

        return as_inline_text(texts)

    def failure(self, error: WebSedError) -> str:
        return self.remark(f"WebSed error: {error}")

    def remark(self, text: str) -> str:
        return self.values([f"[{text}]"])[0]

    def finished(self, pieces: Iterable[str]) -> Iterator[str]:
        """The final text, from pieces that each end a line."""
        return iter(pieces)
