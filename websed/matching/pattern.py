"""An author's regular expression, compiled to match within lines over a text of many, in bounded time.

`Pattern` is all that the rest of WebSed sees of the `regex` library. syntax.py rewrites the pattern so that no match
leaves its line, and parse_tree.py tells its size and the literals that it needs.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import islice, repeat
from typing import TYPE_CHECKING, Any

import regex

from websed.errors import WebSedError, WrongBlock, quoted
from websed.limits import Budget, Limits
from websed.matching.parse_tree import Alternatives, outline_of, required_literals
from websed.matching.syntax import NOT_PAST_LAST_LINE, confined, refuse_unconfined

if TYPE_CHECKING:
    from websed.matching.pcre import BulkMatcher

    Match = regex.Match[str]


# A last alternative, which moves the search on to the next line.
_OR_SKIP_LINE = r"|.*+\n?(*SKIP)(*FAIL)"
# An s among the flags that start a pattern, written together or apart.
_LEADING_DOT_ALL = r"(?:\(\?[\w-]+\)\s*)*\(\?\w*s[\w-]*\)"

MATCHES_AT_ONCE = 4096
_LARGEST_CACHED = 1000  # nodes of a compiled pattern

# Besides its own error, `regex` raises these for some wrong patterns.
_WRONG_PATTERN = (regex.error, ValueError, KeyError, OverflowError, RuntimeError)
# How the engine gives up on a search.
_RUNAWAY = (TimeoutError, MemoryError)


class Pattern:
    """A checked and compiled pattern. Raises WrongBlock, placed on `line`, if it is wrong or too large.

    The texts given to its methods are whole lines, each ending in a line feed. A search that runs away raises
    LimitExceeded.
    """

    def __init__(self, text: str, line: int | None, limits: Limits) -> None:
        self.text = text
        self.line = line
        try:
            forms = _cached_forms(text)
            self.size = forms.outline.size
            if self.size > limits.pattern_size:
                raise limits.too_big("pattern_size", f"the pattern {quoted(text)} is too large when compiled", line)
            refuse_unconfined(forms.outline, line)
            if self.size > _LARGEST_CACHED:
                forms = Forms(text)  # a copy of its own, so that the cache does not hold what is compiled
            self._forms = forms
            self.groups = forms.in_line.groups
            self.named_groups = dict(forms.in_line.groupindex)
        except RecursionError:
            raise WrongBlock(f"the pattern {quoted(text)} nests too deeply", "simplify it", line) from None
        except _WRONG_PATTERN as error:
            cause = f"bad pattern {quoted(text)}: {getattr(error, 'msg', error)}"
            raise WrongBlock(cause, "put \\ before a ( ) [ * + ? or \\ that stands for itself", line) from None

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles only the text, which a worker compiles anew. Its size has been allowed already."""
        return Pattern, (self.text, self.line, Limits(pattern_size=self.size))

    @property
    def required_literals(self) -> list[Alternatives]:
        """The literals by which the prefilter finds this pattern's lines."""
        return self._forms.required_literals

    def bulk_matcher(self) -> BulkMatcher:
        """A new matcher that runs this pattern in PCRE2, for one document."""
        from websed.matching.pcre import BulkMatcher

        return BulkMatcher(self._forms.outline, self.groups)

    def search(self, text: str, start: int, end: int, budget: Budget) -> Match | None:
        """The first match between two positions of the text."""
        if start > end or not end:  # an empty text has no line, not even for an empty match
            return None
        try:
            seconds = budget.for_pattern(end - start)
            # Keywords would slow each call. These are pos, endpos, concurrent, partial and timeout.
            return self._forms.in_line.search(text, start, end, budget.shares_process, False, seconds)
        except _RUNAWAY:
            raise self._runaway(budget) from None

    def search_each(self, text: str, starts: Iterable[int], ends: Iterable[int], budget: Budget) -> list[Match | None]:
        """The first match in each of many ranges. No range may run backwards, or end at 0."""
        search = self._forms.in_line.search
        concurrent = repeat(budget.shares_process)
        partial = repeat(False)
        seconds = budget.countdown(len(text))
        try:
            return list(map(search, repeat(text), starts, ends, concurrent, partial, seconds))
        except _RUNAWAY:
            raise self._runaway(budget) from None

    def matches(self, text: str, start: int, end: int, budget: Budget) -> Iterator[list[Match]]:
        """Every match, a bounded number at a time."""
        return self._scan(self._forms.in_line, text, start, end, budget)

    def first_in_each_line(self, text: str, budget: Budget, exact_ends: bool) -> Iterator[list[Match]]:
        """The first match in each line, a bounded number at a time.

        Without `exact_ends`, a match may run on to its line's end; its groups are right all the same.
        """
        if not exact_ends and self._forms.through_line_end:
            return self._scan(self._forms.through_line_end, text, 0, len(text), budget)
        return self._in_lists(self._line_by_line(text, budget), budget)

    def group_columns(self, text: str, budget: Budget) -> tuple[int, list[list[Any]]] | None:
        """The number of matching lines and a column for each group, without a match object for each line."""
        compiled = self._forms.through_line_end
        if compiled is None or self._forms.may_overlap:
            return None
        try:
            parts = compiled.split(text, 0, budget.shares_process, budget.for_pattern(len(text)))
        except _RUNAWAY:
            raise self._runaway(budget) from None
        # For each match, `parts` has the text before it and then its groups. The text after the last match ends it.
        step = 1 + self.groups
        lines = (len(parts) - 1) // step
        columns = [parts[group::step] for group in range(1, step)]
        return lines, columns

    @property
    def rewrites_across_lines(self) -> bool:
        """Whether `sub` must be given the whole document, since the pattern starts with (?s)."""
        return self._forms.sets_dot_all

    def sub(self, replacement: str, text: str, budget: Budget, most: int = 0) -> tuple[str, int]:
        """Replaces the matches, or only the first `most`. Returns the new text, and the number replaced."""
        compiled = self._forms.in_line
        if self.rewrites_across_lines:
            compiled = self._forms.across_lines
        if self._forms.may_overlap and self.groups:
            # A dry run holds the groups to the limit, before a replacement copies them.
            for _ in self._scan(compiled, text, 0, len(text), budget):
                pass
        try:
            seconds = budget.for_pattern(len(text))
            return compiled.subn(replacement, text, most, concurrent=budget.shares_process, timeout=seconds)
        except _RUNAWAY:
            raise self._runaway(budget) from None

    def check_replacement(self, replacement: str) -> None:
        """Raises WrongBlock now for what `sub` would only refuse once it has a match."""
        # A pattern with the same groups, all empty, is sure to match.
        empty_groups = ["()"] * self.groups
        for name, number in self.named_groups.items():
            empty_groups[number - 1] = f"(?P<{name}>)"
        try:
            regex.sub("".join(empty_groups), replacement, "")
        except (regex.error, IndexError, ValueError, OverflowError) as error:
            cause = f"bad replacement {quoted(replacement)}: {getattr(error, 'msg', error)}"
            raise WrongBlock(cause, r"write \1 or \g<name> for a group, and \\ for a backslash", self.line) from None

    def _scan(
        self, compiled: regex.Pattern[str], text: str, start: int, end: int, budget: Budget
    ) -> Iterator[list[Match]]:
        if start > end or not end:
            return iter(())
        seconds = budget.for_pattern(end - start)
        matches = compiled.finditer(text, start, end, concurrent=budget.shares_process, timeout=seconds)
        return self._in_lists(matches, budget)

    def _line_by_line(self, text: str, budget: Budget) -> Iterator[Match]:
        position = 0
        while match := self.search(text, position, len(text), budget):
            yield match
            position = text.index("\n", match.end()) + 1

    def _in_lists(self, matches: Iterator[Match], budget: Budget) -> Iterator[list[Match]]:
        """Groups the matches into lists, and holds what their groups capture to the limit."""
        captured = 0
        try:
            while some := list(islice(matches, MATCHES_AT_ONCE)):
                if self._forms.may_overlap:
                    captured += sum(end - start for match in some for start, end in match.regs[1:])
                    budget.limits.check("held_bytes", captured, f"the groups of {quoted(self.text)} hold too much")
                yield some
        except _RUNAWAY:
            raise self._runaway(budget) from None

    def _runaway(self, budget: Budget) -> WebSedError:
        """The error for a search that the engine gave up."""
        if budget.left() < 0.01:  # it was the block's or the page's time that ran out
            error = budget.expired()
            error.cause += f" in the pattern {quoted(self.text)}"
        else:
            error = budget.limits.passed("pattern_seconds", f"the pattern {quoted(self.text)} runs away")
            error.mend = "anchor it, or rewrite it so that each piece of text can match in one way only"
        return error.at(self.line)


class Forms:
    """The compiled forms of one pattern. Each is made on first use."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.outline = outline_of(text)
        # Groups in a lookaround may overlap, and so hold far more text than the document does.
        self.may_overlap = "(?=" in text or "(?<=" in text

    @cached_property
    def required_literals(self) -> list[Alternatives]:
        """The literals by which the prefilter finds the pattern's lines."""
        return required_literals(self.outline)

    @cached_property
    def in_line(self) -> regex.Pattern[str]:
        """The usual form, whose matches stay within one line."""
        if self.outline.may_be_empty:
            return self._compile(ending=NOT_PAST_LAST_LINE)
        return self._compile(ending="")

    @cached_property
    def through_line_end(self) -> regex.Pattern[str] | None:
        """A form that takes the rest of its line too, so that a scan finds one match a line."""
        if not self._can_be_extended:
            return None
        return self._compile(ending=r".*\n")

    @cached_property
    def sets_dot_all(self) -> bool:
        """Whether the pattern starts with the flag (?s)."""
        return re.match(_LEADING_DOT_ALL, self.text) is not None

    @cached_property
    def across_lines(self) -> regex.Pattern[str]:
        """The pattern as it was written, for a @sub over the whole document."""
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


_cached_forms = lru_cache(maxsize=512)(Forms)
