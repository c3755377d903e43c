"""How values, tables and messages are written for the place where the output goes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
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


class Dress:
    """Leaves values as they are. The kinds that keep them from becoming markup derive from this."""

    table = MARKDOWN_TABLE

    def values(self, texts: list[str]) -> list[str]:
        return texts

    def cells(self, texts: list[str]) -> list[str]:
        """For @table, whose markup is WebSed's own and must hold whatever the values are."""
        from websed.output.markdown import as_inline_text

        return as_inline_text(texts)

    def failure(self, error: WebSedError) -> str:
        return self.remark(f"WebSed error: {error}")

    def remark(self, text: str) -> str:
        return self.values([f"[{text}]"])[0]

    def finished(self, pieces: Iterable[str]) -> Iterator[str]:
        """The final text, from pieces that each end a line."""
        return iter(pieces)


def dress_for(escape: str | None) -> Dress:
    if escape == "markdown":
        from websed.output.markdown import MarkdownDress

        return MarkdownDress()
    if escape == "html":
        from websed.output.html import HtmlDress

        return HtmlDress()
    return Dress()


def interleaved(size: int, parts: Sequence[str | Sequence[str]]) -> str:
    """`size` rows, each made of the parts in turn: a text as it is, or the row's entry of a column."""
    cells = [part if isinstance(part, str) else "" for part in parts] * size
    for index, part in enumerate(parts):
        if not isinstance(part, str):
            cells[index :: len(parts)] = part
    return "".join(cells)


def row_parts(style: tuple[str, str, str], cells: Sequence[Sequence[str]]) -> list[str | Sequence[str]]:
    start, between, end = style
    return [start, *list(chain.from_iterable((between, cell) for cell in cells))[1:], end]
