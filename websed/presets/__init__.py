"""The shipped presets. Each is a block, in a file beside this one."""

from __future__ import annotations

import os
from functools import cache

_FOLDER = os.path.dirname(__file__)


@cache
def preset_names() -> list[str]:
    return sorted(name.removesuffix(".websed") for name in os.listdir(_FOLDER) if name.endswith(".websed"))


@cache
def preset_text(name: str) -> str:
    with open(os.path.join(_FOLDER, name + ".websed"), encoding="utf-8") as file:
        return file.read()
