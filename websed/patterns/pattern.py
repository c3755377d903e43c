"""A compiled pattern that matches within lines, over a text of many, in bounded time."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import islice, repeat
from typing import TYPE_CHECKING, Any

import regex

from websed.errors import WebSedError, WrongBlock, quoted
from websed.limits import Budget, Limits
from websed.patterns.confine import NOT_PAST_LAST_LINE, confined
from websed.patterns.tree import Clue, Tree

if TYPE_CHECKING:
    Match = regex.Match[str]

MATCHES_AT_ONCE = 4096
_LARGEST_CACHED = 1000


class _Compiled:
    """The forms of one pattern. Each is made on first use."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tree = Tree(text)
        self.size = self.tree.size()
        # Groups in a lookaround may overlap, and so hold far more text than the document does.
        self.may_overlap = "(?=" in text or "(?<=" in text

    @cached_property
    def clues(self) -> list[Clue]:
        return self.tree.clues()

    def _compile(self, ending: str) -> regex.Pattern[str]:
        # Inside the group that confines it, a leading (?a) would no longer hold for the whole pattern.
        flags = self.tree.flags & (regex.ASCII | regex.LOCALE)
        # Else the engine would try a pattern that starts with ^ at every character of a line that it has failed on.
        skip = r"|.*+\n?(*SKIP)(*FAIL)" if self.is_plain and self.tree.starts_line() else ""
        return regex.compile(confined(self.text, self.tree) + ending + skip, flags, cache_pattern=False)

    @property
    def is_plain(self) -> bool:
        """Whether more can be put after the pattern without changing what it finds."""
        return not (self.tree.recursive or self.tree.flags & (regex.POSIX | regex.BESTMATCH | regex.ENHANCEMATCH))

    @cached_property
    def in_line(self) -> regex.Pattern[str]:
        guard = NOT_PAST_LAST_LINE if self.tree.may_be_empty() else ""
        return self._compile(guard)

    @cached_property
    def through_line_end(self) -> regex.Pattern[str] | None:
        """Takes the rest of its line too, so that a scan finds one match a line."""
        return self._compile(r".*\n") if self.is_plain else None

    @cached_property
    def across_lines(self) -> regex.Pattern[str]:
        return regex.compile(self.text, regex.MULTILINE, cache_pattern=False)


_cached = lru_cache(maxsize=512)(_Compiled)


class Pattern:
    """Texts given to these methods are whole lines, each ending in a line feed."""

    def __init__(self, text: str, line: int | None, limits: Limits) -> None:
        self.text = text
        self.line = line
        try:
            forms = _cached(text)
            self.size = forms.size
            if self.size > limits.pattern_size:
                raise limits.too_big("pattern_size", f"the pattern {quoted(text)} is too large when compiled", line)
            if forms.tree.flags & regex.REVERSE:
                raise WrongBlock("a pattern cannot search backwards with (?r)", "use pick=last", line)
            self._forms = forms if self.size <= _LARGEST_CACHED else _Compiled(text)
            self.groups = self._forms.in_line.groups
            self.named_groups = dict(self._forms.in_line.groupindex)
        except RecursionError:
            raise WrongBlock(f"the pattern {quoted(text)} nests too deeply", "simplify it", line) from None
        except (regex.error, ValueError, KeyError, OverflowError, RuntimeError) as error:
            cause = f"bad pattern {quoted(text)}: {getattr(error, 'msg', error)}"
            raise WrongBlock(cause, "put \\ before a ( ) [ * + ? or \\ that stands for itself", line) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Pattern, (self.text, self.line, Limits(pattern_size=self.size))

    @property
    def clues(self) -> list[Clue]:
        return self._forms.clues

    def search(self, text: str, start: int, end: int, budget: Budget) -> Match | None:
        if start > end or not end:
            return None
        try:
            seconds = budget.for_pattern(end - start)
            return self._forms.in_line.search(text, start, end, budget.shares_process, False, seconds)
        except (TimeoutError, MemoryError):
            raise self._runaway(budget) from None

    def search_each(self, text: str, starts: Iterable[int], ends: Iterable[int], budget: Budget) -> list[Match | None]:
        """The first match in each of many ranges. None may run backwards, or end at 0."""
        search, concurrent = self._forms.in_line.search, repeat(budget.shares_process)
        seconds = budget.countdown(len(text))
        try:
            return list(map(search, repeat(text), starts, ends, concurrent, repeat(False), seconds))
        except (TimeoutError, MemoryError):
            raise self._runaway(budget) from None

    def matches(self, text: str, start: int, end: int, budget: Budget) -> Iterator[list[Match]]:
        """Every match, a bounded number at a time."""
        return self._in_lists(self._scan(self._forms.in_line, text, start, end, budget), budget)

    def first_in_each_line(self, text: str, budget: Budget, exact_ends: bool) -> Iterator[list[Match]]:
        """Without `exact_ends`, a match may run on to its line's end; its groups are right all the same."""
        if not exact_ends and self._forms.through_line_end:
            return self._in_lists(self._scan(self._forms.through_line_end, text, 0, len(text), budget), budget)
        return self._in_lists(self._line_by_line(text, budget), budget)

    def group_columns(self, text: str, budget: Budget) -> tuple[int, list[list[Any]]] | None:
        """The number of matching lines and a column for each group, without a match object for each line."""
        if self._forms.through_line_end is None or self._forms.may_overlap:
            return None
        try:
            parts = self._forms.through_line_end.split(text, 0, budget.shares_process, budget.for_pattern(len(text)))
        except (TimeoutError, MemoryError):
            raise self._runaway(budget) from None
        step = self.groups + 1
        return len(parts) // step if self.groups else len(parts) - 1, [parts[i::step] for i in range(1, step)]

    @property
    def rewrites_across_lines(self) -> bool:
        return self.text.startswith("(?s)")

    def sub(self, replacement: str, text: str, budget: Budget, most: int = 0) -> tuple[str, int]:
        """The new text, and the number of matches that were replaced."""
        compiled = self._forms.across_lines if self.rewrites_across_lines else self._forms.in_line
        if self._forms.may_overlap and self.groups:
            deque(self._in_lists(self._scan(compiled, text, 0, len(text), budget), budget), maxlen=0)
        try:
            seconds = budget.for_pattern(len(text))
            return compiled.subn(replacement, text, most, concurrent=budget.shares_process, timeout=seconds)
        except (TimeoutError, MemoryError):
            raise self._runaway(budget) from None

    def check_replacement(self, replacement: str) -> None:
        """Raises WrongBlock now for what `sub` would only refuse once it has a match."""
        groups = {number: name for name, number in self.named_groups.items()}
        twin = "".join(f"(?P<{groups[n]}>)" if n in groups else "()" for n in range(1, self.groups + 1))
        try:
            regex.sub(twin, replacement, "")
        except (regex.error, IndexError, ValueError, OverflowError) as error:
            cause = f"bad replacement {quoted(replacement)}: {getattr(error, 'msg', error)}"
            raise WrongBlock(cause, r"write \1 or \g<name> for a group, and \\ for a backslash", self.line) from None

    def _scan(self, compiled: regex.Pattern[str], text: str, start: int, end: int, budget: Budget) -> Iterable[Match]:
        if start > end or not end:
            return ()
        seconds = budget.for_pattern(end - start)
        return compiled.finditer(text, start, end, concurrent=budget.shares_process, timeout=seconds)

    def _line_by_line(self, text: str, budget: Budget) -> Iterator[Match]:
        position = 0
        while match := self.search(text, position, len(text), budget):
            yield match
            position = text.index("\n", match.end()) + 1

    def _in_lists(self, matches: Iterable[Match], budget: Budget) -> Iterator[list[Match]]:
        matches = iter(matches)
        captured = 0
        try:
            while some := list(islice(matches, MATCHES_AT_ONCE)):
                if self._forms.may_overlap:
                    captured += sum(end - start for match in some for start, end in match.regs[1:])
                    budget.limits.check("held_bytes", captured, f"the groups of {quoted(self.text)} hold too much")
                yield some
        except (TimeoutError, MemoryError):
            raise self._runaway(budget) from None

    def _runaway(self, budget: Budget) -> WebSedError:
        if budget.left() < 0.01:
            error = budget.expired()
            error.cause += f" in the pattern {quoted(self.text)}"
        else:
            error = budget.limits.passed("pattern_seconds", f"the pattern {quoted(self.text)} runs away")
            error.mend = "anchor it, or rewrite it so that each piece of text can match in one way only"
        return error.at(self.line)
