"""Puts the output of each block of a page in its place."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from websed.engine.placing import in_place
from websed.engine.scheduler import run_blocks
from websed.engine.session import Session
from websed.errors import FailedGate, WebSedError
from websed.escaping.base import Escaper
from websed.escaping.marking import MarkingEscaper
from websed.escaping.marks import without_marks
from websed.language.markers import BlockText, find_blocks
from websed.language.secrets import without_secrets
from websed.tuples import NamedTuple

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
