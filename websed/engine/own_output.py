"""Tells the output that `websed update` wrote from text that a person put between a block and an end mark."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from glob import escape

from websed.engine.planning import Library
from websed.errors import WebSedError, quoted
from websed.language.pages import MARGIN, BlockText, checksum, checksum_in, fences

_HEADING = rf"""(?mxi)
      ^ {MARGIN} (?P<hashes>\#{{1,6}}) [ \t]++ (?P<after_hashes>.+)
    | ^ {MARGIN} (?P<underlined>\S.*+) \n [ \t>]*+ (?P<line>=++|-++) [ \t]*+ $
    | <h(?P<level>[1-6]) [^<>]*+ > (?P<in_tag>[^<\n]*+)
"""
_PLACEHOLDER = r"%\(.*\)[-+ #0-9.,]*[a-zA-Z]"  # from the first to the last, since one may hold parentheses


def why_not_own(old: str, mark: str, new: str, block: BlockText, library: Library) -> str | None:
    """Why `old`, which stands above the end mark `mark`, may be a person's. None if `new` can take its place."""
    if checksum(old) in (checksum(""), checksum(new)):
        return None
    if expected := checksum_in(mark):
        return None if checksum(old) == expected else "is not what websed update wrote"
    heading = _foreign_heading(old, new, block, library)
    return heading and f"has the heading {quoted(heading)}, which the block does not write"


def _foreign_heading(old: str, new: str, block: BlockText, library: Library) -> str | None:
    """The first that neither the new output has, nor the block could have written from other results."""
    known = set(_headings(new))
    # A heading that is only a value could be anything, so it counts only under the one that the block puts above it.
    worded: set[str] = set()
    bare: set[tuple[str, str]] = set()
    for template in _templates(block, library):
        above = ""
        for heading in _headings(template):
            pattern = "*".join(map(escape, re.split(_PLACEHOLDER, heading)))
            if re.search(r"\w", pattern):
                worded.add(above := pattern)
            elif above:
                bare.add((above, pattern))

    above = ""
    for heading in _headings(old):
        if any(fnmatchcase(heading, pattern) for pattern in worded):
            above = heading
        elif heading not in known and not any(fnmatchcase(above, a) and fnmatchcase(heading, b) for a, b in bare):
            return heading
    return None


def _templates(block: BlockText, library: Library) -> Iterator[str]:
    """The output as its author wrote it, in the block and in those that it uses."""
    blocks = [block]
    used: set[str] = set()
    while blocks:
        text = "\n".join(line.text for line in blocks.pop().lines)
        statements, *template = re.split(r"(?m)^[ \t]*+---[ \t]*+$", text, maxsplit=1)
        yield from template
        for name in set(re.findall(r"(?m)^[ \t]*+@use[ \t]++(.*\S)", statements)) - used:
            used.add(name)
            with suppress(WebSedError):  # the block's own message tells of it
                blocks += library(name)[0]


def _headings(text: str) -> Iterator[str]:
    """Each as `## Title`, however it is written."""
    for found in re.finditer(_HEADING, _without_fences(re.sub(r"\r+\n?", "\n", text))):
        level = len(found["hashes"] or "") or int(found["level"] or 0) or (1 if "=" in found["line"] else 2)
        title = found["after_hashes"] or found["underlined"] or found["in_tag"]
        yield " ".join(["#" * level, *title.split()])


def _without_fences(text: str) -> str:
    parts, position = [], 0
    for opener, closer in fences(text):
        parts.append(text[position : opener.start()])
        position = closer.end() if closer else len(text)
    return "".join(parts) + text[position:]
