"""The names and numbers in the attributes of XML reports."""

from __future__ import annotations

import re
from collections.abc import Mapping
from math import inf

# A suite's name is copied into that of each of its tests, so a small file could otherwise fill the memory.
LONGEST_SCOPE = 1000


def qualified(scope: str | None, name: str | None) -> str | None:
    if scope and name:
        return f"{scope[-LONGEST_SCOPE:]}.{name}"
    return name or scope


def count(attributes: Mapping[str, str], *names: str) -> int:
    """The sum of those that are there, and are counts."""
    texts = [attributes[name].strip() for name in names if name in attributes]
    return sum(int(text) for text in texts if text.isascii() and text.isdigit() and len(text) <= 9)


def seconds(text: str | None) -> float | None:
    """Tools write `1.5`, `1,5`, `1,234.5` and `1.234,5`, as their locale has it."""
    if not text:
        return None
    if "," in text:
        whole, _, fraction = text.replace(",", ".").rpartition(".")
        text = re.sub(r"[.\s]", "", whole) + "." + fraction
    try:
        length = float(text)
    except ValueError:
        return None
    return length if 0 <= length < inf else None
