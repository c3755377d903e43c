"""The shipped presets. Each is a block or a page of blocks, in a file beside this one."""

from __future__ import annotations

import os
from functools import cache

from websed.language.pages import BlockText, bare_block, find_blocks

_FOLDER = os.path.dirname(__file__)


@cache
def preset_names() -> list[str]:
    return sorted(name.removesuffix(".websed") for name in os.listdir(_FOLDER) if name.endswith(".websed"))


@cache
def preset_text(name: str) -> str:
    with open(os.path.join(_FOLDER, name + ".websed"), encoding="utf-8") as file:
        return file.read()


@cache
def preset_blocks(name: str) -> list[BlockText]:
    text = preset_text(name)
    return find_blocks(text) or [bare_block(text)]
