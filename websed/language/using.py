"""Keeps the page and the number of each line that @use takes in, so that a mistake there can be found."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from websed.errors import WebSedError, WrongBlock, printable
from websed.language.pages import BlockText, Line


class UsedLine(int):
    """A line of another page. As a number it is that of the @use, which is where the block's own page shows it."""

    page: str
    number: int  # in that page

    @classmethod
    def of(cls, page: str, number: int, use: int = 0) -> UsedLine:
        line = cls(use)
        line.page, line.number = page, number
        return line

    def __bool__(self) -> bool:
        """It is a line, even if the @use is none that anyone typed."""
        return True


def of_page(page: str, block: BlockText) -> BlockText:
    """The block, with lines that know their page."""
    error = block.error
    return block._replace(
        lines=tuple(Line(UsedLine.of(page, number), text) for number, text in block.lines),
        error=error and WrongBlock(error.cause, error.mend, UsedLine.of(page, error.line or block.line)),
    )


def used_on(use: int, line: int) -> int:
    """The number for a line that the @use on line `use` takes in. A preset's lines have only that of the @use."""
    return UsedLine.of(line.page, line.number, use) if isinstance(line, UsedLine) else use


def place_of(line: int) -> str:
    """As in `line 3`, or `report.md, line 3`."""
    return f"{printable(line.page, 300)}, line {line.number}" if isinstance(line, UsedLine) else f"line {line}"


@contextmanager
def naming_pages() -> Iterator[None]:
    """Has an error on a line of another page name that page and line."""
    try:
        yield
    except WebSedError as error:
        if isinstance(error.line, UsedLine):
            error.cause, error.line = f"{place_of(error.line)}: {error.cause}", int(error.line)
        raise
