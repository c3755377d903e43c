"""The compiled forms of one pattern. Each is made on first use."""

from __future__ import annotations

import re
from functools import cached_property

import regex

from websed.patterns.confine import NOT_PAST_LAST_LINE, confined
from websed.patterns.literals import Alternatives
from websed.patterns.tree import outline_of

# A last alternative, which moves the search on to the next line.
_OR_SKIP_LINE = r"|.*+\n?(*SKIP)(*FAIL)"
# An s among the flags that start a pattern, written together or apart.
_LEADING_DOT_ALL = r"(?:\(\?[\w-]+\)\s*)*\(\?\w*s[\w-]*\)"


class Forms:
    def __init__(self, text: str) -> None:
        self.text = text
        self.outline = outline_of(text)
        # Groups in a lookaround may overlap, and so hold far more text than the document does.
        self.may_overlap = "(?=" in text or "(?<=" in text

    @cached_property
    def required_literals(self) -> list[Alternatives]:
        return self.outline.required_literals()

    @cached_property
    def in_line(self) -> regex.Pattern[str]:
        if self.outline.may_be_empty:
            return self._compile(ending=NOT_PAST_LAST_LINE)
        return self._compile(ending="")

    @cached_property
    def through_line_end(self) -> regex.Pattern[str] | None:
        """Takes the rest of its line too, so that a scan finds one match a line."""
        if not self._can_be_extended:
            return None
        return self._compile(ending=r".*\n")

    @cached_property
    def sets_dot_all(self) -> bool:
        return re.match(_LEADING_DOT_ALL, self.text) is not None

    @cached_property
    def across_lines(self) -> regex.Pattern[str]:
        return regex.compile(self.text, regex.MULTILINE, cache_pattern=False)

    @property
    def _can_be_extended(self) -> bool:
        """Whether more can be put after the pattern without changing what it finds."""
        return not self.outline.may_recurse

    def _compile(self, ending: str) -> regex.Pattern[str]:
        text = confined(self.outline) + ending
        if self.outline.starts_line and self._can_be_extended:
            # Else the engine would try the ^ at every character of a line that it has failed on.
            text += _OR_SKIP_LINE
        # Inside the group that confines it, a leading (?a) would no longer hold for the whole pattern.
        flags = self.outline.flags & (regex.ASCII | regex.LOCALE)
        return regex.compile(text, flags, cache_pattern=False)
