"""Trac knows no comments, so a block that stands in one is given to it as a processor."""

from __future__ import annotations

from websed.hosts import find_blocks


def with_comments_as_processors(text: str) -> str:
    """Their last output is left out."""
    parts = []
    position = 0
    for block in find_blocks(text):
        if not block.last_output:
            continue
        lines = ["{{{#!WebSed", *(line.text for line in block.lines), "}}}", ""]
        line_feed = "" if block.padding is None else "\n"  # a processor must start its line
        parts += [text[position : block.start], line_feed, "\n".join(lines)]
        position = block.end
    return "".join(parts) + text[position:]
