"""Marked text: output in which each value stands between two marks, not yet escaped.

What is safe depends on the author's text around a value, and that is known only once the output is whole. So values
are marked first and escaped last. Marked text is an ordinary string, which can be joined, indented and spooled.

A column is handled as one joined string wherever it can be, so that no Python runs for each value.
"""

from __future__ import annotations

import re

# The marks are lone high surrogates. Text that is decoded from bytes never holds one, whereas a page may hold any
# real character. (Bytes that are not UTF-8 are kept as low surrogates, so those will not do.)
MARK = "\udbd0"  # before and after a value
BREAK = "\udbd1"  # a line feed in a value, which must not get the block's indent or the page's line ends
NEXT = "\udbd2"  # between the values of a joined column
RICH = "\udbd3"  # in a value that brings HTML of its own; see rich.py
# Seams: where a terminal starts a new line, and a wiki would not. They stand in the author's text.
LINE = "\udbd4"  # before each record of a listing, and after the last
TABLE = "\udbd5"  # before @table

MARKED_VALUE = f"{MARK}[^{MARK}]*{MARK}"
_ANY_MARK = re.compile(f"[{MARK}{BREAK}{NEXT}{RICH}{LINE}{TABLE}]")


def without_marks(text: str) -> str:
    """A value that a program or a parser made can hold a mark, and must not end itself early that way."""
    return _ANY_MARK.sub("\ufffd", text)


def without_seams(text: str) -> str:
    return text.replace(LINE, "").replace(TABLE, "")


def join_column(texts: list[str], keep_returns: bool = False) -> str:
    """The values with NEXT between them, and BREAK for their line breaks."""
    column = NEXT.join(texts)
    holds_next = column.count(NEXT) >= len(texts)
    if holds_next or any(mark in column for mark in (MARK, BREAK, RICH, LINE, TABLE)):
        column = NEXT.join(map(without_marks, texts))
    if not keep_returns and "\r" in column:
        column = column.replace("\r\n", "\n").replace("\r", "\n")
    return column.replace("\n", BREAK)


def mark_column(texts: list[str], keep_returns: bool = False) -> list[str]:
    """Each value between two marks."""
    if not texts:
        return []
    column = join_column(texts, keep_returns)
    marked = MARK + column.replace(NEXT, MARK + NEXT + MARK) + MARK
    return marked.split(NEXT)


def with_line_feeds(value: str) -> str:
    return value.replace(BREAK, "\n")


def split_marked(text: str) -> tuple[list[str], list[str]]:
    """The literals, which are the author's own text, and the values between them. There is one more literal."""
    parts = text.split(MARK)
    if len(parts) % 2 == 0:
        # A mark with no partner. Only a page that a program built can hold one.
        return [text], []
    return parts[::2], parts[1::2]


def interleave(literals: list[str], values: list[str]) -> str:
    """Puts together what `split_marked` took apart."""
    parts = [""] * (len(literals) + len(values))
    parts[::2] = literals
    parts[1::2] = values
    return "".join(parts)


def template_of(literals: list[str]) -> str:
    """The author's text with one MARK in the place of each value. Markup is looked for here, where no value is."""
    return MARK.join(literals)


def fill_template(template: str, values: list[str]) -> str:
    return interleave(template.split(MARK), values)
