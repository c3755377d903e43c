"""The margin of a line: its indent, and the marks of the quotes and list items that it stands in."""

from __future__ import annotations

import re

BULLET = r"(?:[-*+]|\d{1,9}[.)])[ \t]+"
MARGIN = rf"(?:[^\S\n]*+(?:>|{BULLET})){{0,20}}+[^\S\n]*+"
_ITEM_INDENT = 4  # Python-Markdown takes no less, and CommonMark takes this too


def continued(margin: str) -> str:
    """The margin that keeps further lines in the same quote or item."""
    return re.sub(BULLET, lambda bullet: " " * max(len(bullet[0]), _ITEM_INDENT), margin)


def same_quotes(margin: str) -> str:
    """A pattern for the margin of a further line. Its quote marks may be left out, as in Markdown."""
    return rf"(?:(?:[ \t]*+>){{{margin.count('>')}}})?[ \t\xa0]*+"


def without_margin(line: str, margin: str) -> str:
    if line.startswith(margin):
        return line[len(margin) :]
    return re.sub(rf"\A(?:[ \t]*+>){{0,{margin.count('>')}}}[ \t]*", "", line)


def with_margin(text: str, margin: str) -> str:
    """An empty line gets only the quote marks, without which it would end the quote."""
    if not margin:
        return text
    *lines, last = text.split("\n")
    empty = margin.rstrip()
    lines = [margin + line if line else empty for line in lines]
    return "\n".join([*lines, last and margin + last])
