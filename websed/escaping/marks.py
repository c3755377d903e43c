"""Marks values off in the output, for the escapers that decide how to write one once they see the text around it."""

from __future__ import annotations

import re

from websed.escaping.base import Escaper

# Unicode keeps these code points for a program's own use.
MARK, BREAK, NEXT = "\ufdd0", "\ufdd1", "\ufdd2"


def as_one(texts: list[str]) -> str:
    """The texts as one, each after NEXT, with line breaks as BREAK so that a block's indent is not put into them."""
    text = NEXT + NEXT.join(texts)
    if text.count(NEXT) != len(texts) or MARK in text or BREAK in text:
        text = "".join(NEXT + re.sub(f"[{MARK}-{NEXT}]", "\ufffd", each) for each in texts)
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n", BREAK)


def taken_apart(text: str) -> list[str]:
    """The author's text and the values, in turn."""
    parts = text.split(MARK)
    return parts if len(parts) % 2 else [text]  # a page's own text may hold the mark


class MarkingEscaper(Escaper):
    def values(self, texts: list[str]) -> list[str]:
        return (MARK + as_one(texts)[1:].replace(NEXT, MARK + NEXT + MARK) + MARK).split(NEXT) if texts else []

    def cells(self, texts: list[str]) -> list[str]:
        return self.values(texts)
