"""Fits the output of a block to its place in the page: a line of its own, a sentence, an item, a quote or a cell."""

from __future__ import annotations

import re

from websed.escaping.base import Escaper
from websed.escaping.markdown_layout import is_prose, is_rows
from websed.escaping.marks import LINE, TABLE
from websed.language.margins import with_margin
from websed.language.markers import BlockText


def in_place(output: str, block: BlockText, written: str, escaper: Escaper) -> str:
    """`written` is the text of the page that the output replaces."""
    if block.is_in_cell and not is_rows(output):
        output = escaper.within_one_line(output)
    output = _without_needless_seams(output)
    if block.follows_text:
        # A table cannot start within a sentence.
        output = "\n" + output if output.startswith(TABLE) else output.lstrip(LINE)
    text = output.rstrip(LINE)
    last_seam = output[len(text) :]
    ends_line = written.endswith(("\n", "\r"))
    if not ends_line:
        text = text.removesuffix("\n")
    elif block.padding is not None and not text.endswith("\n"):
        text += "\n"  # the bullet before it must not join the next line
    text = with_margin(text, block.indent)
    if block.padding is not None:
        is_one_line = "\n" not in text.rstrip("\n")
        text = ("" if is_one_line else block.padding) + text.removeprefix(block.indent)
    return with_line_ends(text, written) + (last_seam if ends_line else "")


def _without_needless_seams(output: str) -> str:
    """A single record may be part of the page's own sentence."""
    if LINE not in output:
        return output
    inner = output.strip(LINE)
    return inner if LINE not in inner and is_prose(inner.partition("\n")[0]) else output


def with_line_ends(output: str, like: str) -> str:
    line_end = re.search(r"\r{0,2}\n|\r", like)
    return output.replace("\n", line_end[0]) if line_end else output
