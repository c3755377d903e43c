"""Writes the values in a fenced block of Markdown. Nothing can be escaped there, so the fence grows instead."""

from __future__ import annotations

import re

from websed.escaping.marks import BREAK, MARK, MARKED_VALUE


class FencedBlock:
    """Holds its lines back, as the length of the opening fence depends on every value in the block."""

    def __init__(self, first_line: str, fence: str) -> None:
        self._lines = [first_line]
        self._fence = fence
        self._character = fence[0]
        self._closer = re.compile(rf"[ \t>]*{fence}{self._character}*\s*$")
        self.is_closed = False

    def add(self, line: str, template: str) -> None:
        self._lines.append(line)
        # The template has no values in it, so only the author can close the block.
        self.is_closed = self._closer.match(template) is not None

    def written(self) -> str:
        marked = "".join(self._lines)
        if MARK not in marked:
            return marked

        fence = self._long_enough_fence(marked)
        first_line, *rest = self._lines
        first_line = re.sub(MARKED_VALUE, _as_language_name, first_line)
        first_line = first_line.replace(self._fence, fence, 1)
        if self.is_closed:
            rest[-1] = re.sub(self._fence + "+", fence, rest[-1], count=1)

        text = first_line + "".join(rest)
        return text.replace(MARK, "").replace(BREAK, self._line_break(first_line))

    def _long_enough_fence(self, marked: str) -> str:
        """Longer than any run of its character in the values."""
        # Joined, because two values side by side can make one run.
        values = "".join(re.findall(MARKED_VALUE, marked)).replace(MARK, "")
        runs: list[str] = re.findall(self._fence + "+", values)
        if not runs:
            return self._fence
        return max(runs, key=len) + self._character

    def _line_break(self, first_line: str) -> str:
        """A value's further lines must stay in the quote or the list item that holds the block."""
        before_fence = first_line[: first_line.index(self._fence)]
        indent = re.sub(r"[^\s>]", " ", before_fence)
        if first_line.endswith("\r\n"):
            return "\r\n" + indent
        return "\n" + indent


def _as_language_name(value: re.Match[str]) -> str:
    """After the opening fence, anything more could undo the fence or add attributes."""
    return re.sub(r"[^\w.+-]", "", value[0])
