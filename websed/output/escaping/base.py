"""How values, tables and messages are written for the place where the output goes.

A message on a page is for a reader who did not write the block, and has no command line.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from websed.errors import WebSedError
from websed.limits import Budget

_ADVICE_FOR_THE_COMMAND = (
    r"--explain shows [^;]*(?:; )?"
    r"|, which --root sets"
    r"|--allow \S+, or "
    r"|\Atry --jobs 1\Z"
    r"| without --offline"
)


class TableStyle(NamedTuple):
    """The markup of @table."""

    opening: str
    headings: tuple[str, str, str]  # start, between cells, end
    rule: str  # stands under each heading; empty if the markup has no such line
    row: tuple[str, str, str]
    closing: str


MARKDOWN_TABLE = TableStyle(
    opening="",
    headings=("| ", " | ", " |\n"),
    rule="---",
    row=("| ", " | ", " |\n"),
    closing="",
)


class Escaper:
    """Leaves values as they are. The escapers that keep them from becoming markup derive from this.

    Output is made in two steps. While blocks run, they pass what they scraped through `values`, `cells`, `failure`
    and `remark`. Blocks run in threads, so these four must be safe there. The same escaper then gets the whole text in
    `finished`.
    """

    table = MARKDOWN_TABLE
    # For markup that joins lines: what a listing marks its seams with. See marks.py.
    line_seam = ""
    table_seam = ""

    def prepared(self, texts: list[str], budget: Budget) -> list[str]:
        """Does ahead of `values` or `cells` any work that must be held to the block's deadline."""
        return texts

    def values(self, texts: list[str]) -> list[str]:
        """A column of values, as they are to stand in the author's text."""
        return texts

    def cells(self, texts: list[str]) -> list[str]:
        """A column of @table, whose markup is WebSed's own and must hold whatever the values are."""
        # Imported here because start-up is most of a small job, and few jobs print a table.
        from websed.output.escaping.markdown_text import escape_inline

        return escape_inline(texts)

    def failure(self, error: WebSedError) -> str:
        """What stands in the place of a block that failed."""
        return self.remark(f"WebSed error: {error}")

    def remark(self, text: str) -> str:
        """A notice from WebSed. It may quote a source, so it counts as a value."""
        [remark] = self.values([f"[{text}]"])
        return remark

    def within_one_line(self, output: str) -> str:
        """The output of a block that stands in a table's cell."""
        return output

    def finished(self, pieces: Iterable[str]) -> Iterator[str]:
        """The final text, from pieces that each end a line."""
        return iter(pieces)


def headline(error: WebSedError) -> str:
    """One sentence that tells a reader what the error means for the page."""
    return f"{error.subject} {error.meaning}."


def as_plain_text(error: WebSedError) -> str:
    """The headline, and then the details for the block's author."""
    return f"{headline(error)} WebSed error: {details_in_page(error)}"


def details_in_page(error: WebSedError) -> str:
    """The error's line, cause and mend, for an author who has no command line."""
    return str(WebSedError(error.cause, mend_in_page(error), error.line))


def mend_in_page(error: WebSedError) -> str:
    """The error's mend, less any advice about the command's options."""
    return re.sub(_ADVICE_FOR_THE_COMMAND, "", error.mend)
