"""Puts the output of each block of a page in its place."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from websed.engine.scheduler import run_blocks
from websed.engine.session import Session
from websed.errors import FailedGate, WebSedError
from websed.language.pages import BlockText, find_blocks, with_margin
from websed.output.escaping.base import Escaper
from websed.output.escaping.marking import MarkingEscaper, is_prose, is_rows
from websed.output.escaping.marks import LINE, TABLE, without_marks
from websed.sources.block_secrets import without_secrets

# Fits the output of a block to its place in the page: a line of its own, a sentence, an item, a quote or a cell.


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


# Puts the output of each block of a page in its place.

Chooser = Callable[[BlockText], bool]


class FilledPage(NamedTuple):
    text: str  # its escaper has yet to finish it
    errors: list[WebSedError]
    warnings: list[str]
    notices: list[str]
    failed_gates: list[FailedGate]


def fill_page(
    text: str,
    session: Session,
    escaper: Escaper,
    fail_fast: bool = False,
    chosen: Chooser | None = None,
    shows_warnings: bool = False,
) -> FilledPage:
    """A block that is not `chosen` is skipped."""
    blocks = find_blocks(text)
    running = [block for block in blocks if not chosen or chosen(block)]
    if isinstance(escaper, MarkingEscaper) and without_marks(text) != text:
        # One in the author's text would turn values into text, and text into values.
        text = without_marks(text)
        running = [_without_marks(block) for block in running]
    results = run_blocks(running, session, escaper, fail_fast)
    result_at = {block.start: result for block, result in zip(running, results)}

    starts = [block.start for block in blocks] + [len(text)]
    parts = [without_secrets(text[: starts[0]])]
    unshown: list[str] = []
    for block, next_start in zip(blocks, starts[1:]):
        result = result_at.get(block.start)
        output = result.text if result else escaper.remark(f"The block {block.name} was skipped.") + "\n"
        written = text[block.start : block.end]
        if block.error and not block.last_output:  # where it ends is not known, so none of the page is dropped
            parts.append(in_place(output, block, written + "\n", escaper))
            following = without_secrets(text[block.start : next_start])
        else:
            parts.append(in_place(output, block, written, escaper))
            following = without_secrets(text[block.end : next_start])

        if result and shows_warnings:
            unshown += result.warnings
        # Warnings wait for the paragraph's end, where they cannot break a table, a link or a heading.
        if unshown and (end := _paragraph_end(following, written, next_start == len(text))) is not None:
            indent = "" if block.is_inline else block.indent
            following = following[:end] + warning_notes(unshown, escaper, indent) + following[end:]
            unshown = []
        parts.append(following)
    return FilledPage(
        text="".join(parts),
        errors=[result.error for result in results if result.error],
        warnings=list(dict.fromkeys(warning for result in results for warning in result.warnings)),
        notices=list(dict.fromkeys(notice for result in results for notice in result.notices)),
        failed_gates=[gate for result in results for gate in result.failed_gates],
    )


def _without_marks(block: BlockText) -> BlockText:
    return block._replace(lines=tuple(line._replace(text=without_marks(line.text)) for line in block.lines))


def warning_notes(warnings: Sequence[str], escaper: Escaper, indent: str = "") -> str:
    """A paragraph for each, to follow a paragraph of the page."""
    return "".join(f"\n\n{indent}{escaper.remark(f'Warning: {warning}')}\n" for warning in dict.fromkeys(warnings))


def _paragraph_end(following: str, written: str, is_last: bool) -> int | None:
    """Where the paragraph ends in the text that follows a block, if it does."""
    if written.endswith("\n") and re.match(r"[ \t\r]*\n", following):
        return 0
    if blank_line := re.search(r"\r?\n[ \t\r]*\n", following):
        return blank_line.start()
    return len(following) if is_last else None
