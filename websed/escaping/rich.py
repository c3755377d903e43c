"""Rich values bring HTML of their own: drawings, sanitised HTML and messages. Between its marks, one reads

    RICH key text RICH html

That HTML is written as it is, so the key is a secret of one escaper, and neither a page nor a source can forge it.
"""

from __future__ import annotations

import os

from websed.escaping.marks import MARK, NEXT, RICH, join_column


class RichValue(str):
    """A value with HTML to show in its place. Where no element can stand, as in an attribute, it is its text."""

    html = ""

    @classmethod
    def of(cls, text: str, html: str) -> RichValue:
        value = cls(text)
        value.html = html
        return value


class RichMarks:
    def __init__(self) -> None:
        self._prefix = RICH + os.urandom(8).hex()

    def marked(self, text: str, html: str, keep_returns: bool = True) -> str:
        both = join_column([text, html], keep_returns).replace(NEXT, RICH)
        return f"{MARK}{self._prefix}{both}{MARK}"

    def read(self, value: str) -> str:
        """`value` is what stood between two marks."""
        if not value.startswith(self._prefix):
            return value
        text, _, html = value.removeprefix(self._prefix).partition(RICH)
        return RichValue.of(text, html)
