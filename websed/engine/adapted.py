"""A wiki's own copy of a preset that is a page of blocks, as `report` is.

Such a page is a document and not just a library: its text is shown with the outputs of its blocks, in the page's order.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from websed.errors import WrongBlock
from websed.language.pages import BlockText, are_blank, find_blocks
from websed.language.parser import NOTHING_FOUND, split_block
from websed.language.planner import Plan
from websed.language.presets import marked_as_shipped, preset_blocks
from websed.language.spec import If
from websed.language.using import UsedLine
from websed.output.escaping.marks import without_marks, without_seams
from websed.sources.block_secrets import without_secrets

_FRONT_MATTER = r"\A---\n(?:\w[\w-]*:.*\n)(?:.*\n)*?---(?:\n|\Z)"
_ONLY_COMMENTS = r"(?s)(?:\s*+(?><!--.*?-->))*+\s*+"
_LAST_HEADING = r"(?m)^(?:#{1,6}|={1,6})[ \t].*\Z"  # as Markdown or Trac has it


def refuse_if_meant_as(preset: str, blocks: Sequence[BlockText]) -> None:
    """For a page that cannot be used whole. If it is a copy of the preset, to pass over it would hide the slip."""
    shipped = {block.name for block in preset_blocks(preset)}
    parts = {block: split_block(block) for block in blocks if not block.error}
    if not any(
        block.name in shipped and not own.source and any(line.text.startswith("@use report:") for line in own.spec)
        for block, own in parts.items()
    ):
        return
    for block in blocks:
        if not block.name:
            mend = "each block of this page needs one, as in <<<#!WebSed:ours"
            raise block.error or WrongBlock("this block has no name", mend, block.line)
        if block in parts and (source := parts[block].source):
            mend = f"remove it: the blocks of this page read the source of the block that says @use {preset}"
            raise WrongBlock("this is a source", mend, source.number)


def as_adapted(preset: str, blocks: Sequence[BlockText], text: str) -> list[BlockText]:
    """The blocks of the page, marked. One below the page's own text belongs there, so no other block may draw it."""
    marked = marked_as_shipped(preset, blocks)
    first = next((block for block in marked if _has_output(block)), None)
    marked = [
        block._replace(is_as_shipped=False) if above and block is not first else block
        for block, above in zip(marked, _prose(text, blocks))
    ]
    # One block alone would be taken in without its page.
    return [preset_blocks("report")[0], *marked] if len(marked) == 1 and first else marked


def with_prose(text: str, outputs: Sequence[tuple[Plan, str]]) -> Iterator[str]:
    """The paragraphs of the page `text`, with the outputs of those of its blocks that ran."""
    ran = {plan.spec.line.number: (plan, output) for plan, output in outputs if isinstance(plan.spec.line, UsedLine)}
    blocks = find_blocks(text)
    *prose, last = _prose(text, blocks)
    for above, block in zip(prose, blocks):
        if block.line not in ran:
            yield re.sub(_LAST_HEADING, "", above).rstrip() if _has_output(block) else above
            continue
        plan, output = ran[block.line]
        yield above
        # Its author has said when it is to be left out, but cannot take the page's heading with it.
        may_be_empty = any(isinstance(section, If) for section in plan.output) and not re.search(_LAST_HEADING, above)
        yield output if may_be_empty or without_seams(output).strip() else NOTHING_FOUND
    yield last


def _has_output(block: BlockText) -> bool:
    return bool(block.error) or not are_blank(split_block(block).output)


def _prose(text: str, blocks: Sequence[BlockText]) -> list[str]:
    """The text above each block, and that below the last."""
    starts, ends = [0, *(block.end for block in blocks)], [*(block.start for block in blocks), len(text)]
    pieces = [re.sub(r"\r+\n?", "\n", text[start:end]) for start, end in zip(starts, ends)]
    pieces[0] = re.sub(_FRONT_MATTER, "", pieces[0].removeprefix("\ufeff"))
    return [
        "" if re.fullmatch(_ONLY_COMMENTS, piece) else without_marks(without_secrets(piece)).strip("\n").rstrip()
        for piece in pieces
    ]
