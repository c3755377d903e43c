"""Presets write their headings in Markdown, which Trac would show as text."""

from __future__ import annotations

import re

# A single # is left alone, since a line of text may well start with one.
_HEADING = re.compile(r"(?P<level>#{2,6}) (?P<title>\S.*)")
_OPENER = re.compile(r"\s*\{\{\{(?!.*\}\}\})")


def with_trac_headings(text: str) -> str:
    lines = []
    depth = 0  # of processors, whose text stays as it is
    for line in text.split("\n"):
        if _OPENER.match(line):
            depth += 1
        elif depth and line.strip() == "}}}":
            depth -= 1
        elif not depth and (heading := _HEADING.match(line)):
            marks = "=" * len(heading["level"])
            line = f"{marks} {heading['title']} {marks}"
        lines.append(line)
    return "\n".join(lines)
