"""Puts the output of each block of a page in its place."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from websed.engine.scheduler import run_blocks
from websed.engine.session import Session
from websed.errors import WebSedError
from websed.escaping.base import Escaper
from websed.language.markers import BlockText, find_blocks
from websed.masking import masked

Chooser = Callable[[BlockText], bool]


class FilledPage(NamedTuple):
    text: str  # its escaper has yet to finish it
    errors: list[WebSedError]
    warnings: list[str]
    notices: list[str]


def fill_page(
    text: str, session: Session, escaper: Escaper, fail_fast: bool = False, chosen: Chooser | None = None
) -> FilledPage:
    """A block that is not `chosen` is skipped."""
    blocks = find_blocks(text)
    running = [block for block in blocks if not chosen or chosen(block)]
    results = run_blocks(running, session, escaper, fail_fast)
    outputs = {block.start: result.text for block, result in zip(running, results)}

    parts = []
    position = 0
    for block in blocks:
        written = text[block.start : block.end]
        output = outputs.get(block.start)
        if output is None:
            output = escaper.remark(f"The block {block.name} was skipped.") + "\n"
        if block.error and output:  # where it ends is not known, so none of the page's text is dropped
            output += masked(written.lstrip(" \t")).replace("\r\n", "\n")
        parts += [text[position : block.start], _in_place(output, block, written)]
        position = block.end
    return FilledPage(
        text="".join(parts) + text[position:],
        errors=[result.error for result in results if result.error],
        warnings=list(dict.fromkeys(warning for result in results for warning in result.warnings)),
        notices=list(dict.fromkeys(notice for result in results for notice in result.notices)),
    )


def _in_place(output: str, block: BlockText, written: str) -> str:
    """With the block's indent and the page's line ends."""
    if block.is_inline or not written.endswith(("\n", "\r")):
        output = output.removesuffix("\n")
    if block.indent:
        output = re.sub(r"(?m)^(?=.)", block.indent, output)
    line_end = re.search(r"\r?\n|\r(?!\r)", written)
    if line_end and line_end[0] != "\n":
        output = output.replace("\n", line_end[0])
    return output
