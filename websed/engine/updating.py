"""Rewrites the last output of each block that stands in a comment, and nothing else of the page."""

from __future__ import annotations

import re
from collections.abc import Callable

from websed.engine.block_result import BlockResult
from websed.engine.placing import with_line_ends
from websed.engine.scheduler import run_blocks
from websed.engine.session import Session
from websed.escaping.for_markdown import MarkdownEscaper
from websed.escaping.markdown_layout import HTML_BLOCK_START
from websed.language.end_marks import END_MARK, with_fence_closed, without_forged_marks
from websed.language.margins import MARGIN, with_margin
from websed.language.markers import BlockText, find_blocks
from websed.tuples import NamedTuple

_UNDECODED_BYTE = "[\udc80-\udcff]"


class UpdatedPage(NamedTuple):
    text: str
    results: list[BlockResult]


def update_page(text: str, new_session: Callable[[], Session]) -> UpdatedPage:
    blocks = _commented_blocks(text)
    page = _updated(text, blocks, new_session())
    # A message names lines of the page. If they have moved, it would be wrong, and the next update would change it.
    moves = zip(blocks, _commented_blocks(page.text), page.results)
    if any(result.error and before.line != after.line for before, after, result in moves):
        return _updated(page.text, _commented_blocks(page.text), new_session())
    return page


def _commented_blocks(text: str) -> list[BlockText]:
    return [block for block in find_blocks(text) if block.is_comment]


def _updated(text: str, blocks: list[BlockText], session: Session) -> UpdatedPage:
    escaper = MarkdownEscaper()
    results = run_blocks(blocks, session, escaper)
    has_unknown_encoding = re.search(_UNDECODED_BYTE, text) is not None
    parts = []
    position = 0
    open_tag = ""
    for block, result in zip(blocks, results):
        if not block.last_output:  # it is never closed
            continue
        open_tag = _open_tag(open_tag + text[position : block.start])
        output = _written(result.text, block, escaper, open_tag)
        if has_unknown_encoding:  # character references read the same in any
            output = output.encode("ascii", "xmlcharrefreplace").decode()

        start, end = block.last_output
        if end == block.end:
            output += END_MARK if block.is_inline else f"{block.indent}{END_MARK}\n"
        if not block.is_inline and text[start - 1] not in "\r\n":  # the page ends at the comment
            output = "\n" + output.removesuffix("\n")
        comment = text[block.start : start]
        parts += [text[position:start], with_line_ends(output, like=comment if "\n" in comment else text)]
        position = end
    return UpdatedPage("".join(parts) + text[position:], results)


def _open_tag(text: str) -> str:
    """A line that stands for the block of HTML in which the text ends, if it does. Values are escaped for that."""
    lowered = text.lower()
    if lowered.rfind("<pre") > lowered.rfind("</pre") and re.search(rf"(?m)^{MARGIN}<pre\b", lowered):
        return "<pre>\n"
    last_paragraph = re.split(r"\n[ \t\r>]*+\n", text)[-1]
    return "<div>\n" if re.search(f"(?m)^{HTML_BLOCK_START}", last_paragraph) else ""


def _written(marked: str, block: BlockText, escaper: MarkdownEscaper, open_tag: str) -> str:
    if block.is_inline:
        marked = escaper.within_one_line(marked)
        if not block.follows_text:  # the comment makes HTML of its line
            open_tag = open_tag or "<div>\n"
    output = "".join(escaper.finished([open_tag, marked])).removeprefix(open_tag)
    output = re.sub(_UNDECODED_BYTE, "\ufffd", without_forged_marks(output))
    if block.is_inline:
        return output
    return with_margin(with_fence_closed(output), block.indent)
