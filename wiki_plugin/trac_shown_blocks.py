"""Masks the blocks of a Trac page that Trac shows as text or code, and never hands to WebSed."""

from __future__ import annotations

import re

from websed.hosts import HOLDS_WIKI_TEXT, without_secrets

# A processor's name may stand on the line below its braces.
_MARK = re.compile(r"(?m)^[ \t]*+(?:(?P<open>\{\{\{)(?![^\n]*\}\}\})(?:\s*+(?P<processor>#![\w-]+))?|\}\}\}[ \t\r]*$)")


def with_shown_blocks_masked(text: str) -> str:
    return without_secrets(text, is_kept=_running_blocks(text).__contains__)


def _running_blocks(text: str) -> set[int]:
    """Where each block that Trac will run starts."""
    starts = set()
    is_shown = [False]  # for the page, and then for each block that is open
    for mark in _MARK.finditer(text):
        if not mark["open"]:
            if len(is_shown) > 1:
                is_shown.pop()
            continue
        processor = mark["processor"] or ""
        if processor.lower() == "#!websed" and not is_shown[-1]:
            starts.add(mark.start("open"))
        is_shown.append(is_shown[-1] or not re.match(HOLDS_WIKI_TEXT, processor))
    return starts
