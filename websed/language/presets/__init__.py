"""The shipped presets. Each is a block or a page of blocks, in a file beside this one."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cache

from websed.language.pages import BlockText, bare_block, find_blocks

_FOLDER = os.path.dirname(__file__)


@cache
def preset_names() -> list[str]:
    """The names that `@use` takes, in alphabetical order."""
    return sorted(name.removesuffix(".websed") for name in os.listdir(_FOLDER) if name.endswith(".websed"))


@cache
def preset_text(name: str) -> str:
    """The text of a preset's file."""
    with open(os.path.join(_FOLDER, name + ".websed"), encoding="utf-8") as file:
        return file.read()


@cache
def preset_blocks(name: str) -> list[BlockText]:
    """The blocks of a preset: those of its page, or the whole file as one."""
    text = preset_text(name)
    return find_blocks(text) or [bare_block(text)]


def marked_as_shipped(page: str, blocks: Sequence[BlockText]) -> list[BlockText]:
    """The blocks of a page, each marked if the preset of that name has one with the same lines."""

    def lines_of(block: BlockText) -> list[str]:
        return [line.text.rstrip() for line in block.lines]

    shipped = list(map(lines_of, preset_blocks(page))) if page in preset_names() else []
    return [block._replace(is_as_shipped=lines_of(block) in shipped) for block in blocks]
