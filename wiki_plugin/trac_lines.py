"""Keeps the lines of a listing apart, where Trac would run them into one paragraph."""

from __future__ import annotations

import re

from websed.hosts import HOLDS_WIKI_TEXT, LINE, TABLE, without_seams

_ITEM = r"[\s>]*(?:[-*]|\d+\.|[a-zA-Z]\.|[ivxIVX]+\.)\s"
# Trac ends a paragraph at each of these by itself.
_NOT_TEXT = r"[\s>]*(?:$|\|\||\|-|=+\s|----|\{\{\{(?!.*\}\}\})|\}\}\}\s*$)"
_NEEDS_NO_BREAK = r"(?i)(?:\[\[br\]\]|\\\\|[,;]|::)\s*$"


def with_lines_apart(marked: str) -> str:
    lines: list[str] = []
    is_verbatim = [False]  # for the output, and then for each processor that is open
    for marked_line in marked.split("\n"):
        line = without_seams(marked_line)
        if lines and not is_verbatim[-1]:
            if TABLE in marked_line and lines[-1].endswith("||"):
                lines.append("")
            elif LINE in marked_line and _runs_on(lines[-1], line):
                lines[-1] += " [[BR]]"
        lines.append(line)

        if opener := re.match(r"\s*\{\{\{(?!.*\}\}\})\s*", line):
            is_verbatim.append(is_verbatim[-1] or not re.match(HOLDS_WIKI_TEXT, line[opener.end() :]))
        elif line.strip() == "}}}" and len(is_verbatim) > 1:
            is_verbatim.pop()
    return "\n".join(lines)


def _runs_on(above: str, below: str) -> bool:
    if re.match(_NOT_TEXT, above) or re.match(f"{_NOT_TEXT}|{_ITEM}", below) or re.search(_NEEDS_NO_BREAK, above):
        return False
    if re.match(_ITEM, above):
        return len(_margin(below)) > len(_margin(above))
    return _margin(below) == _margin(above)


def _margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t>"))]
