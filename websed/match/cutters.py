"""Cuts a text into records."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import TYPE_CHECKING

from websed.limits import Budget
from websed.match.context import Context
from websed.match.ranges import search_ranges
from websed.match.search import Found, LongValue, Observer, Scope, Search, gathered
from websed.match.statement import Statement
from websed.patterns.pattern import Pattern
from websed.text.chunks import Excerpt

if TYPE_CHECKING:
    from websed.patterns.pattern import Match


class Cut:
    """Records that start in one piece. Their own fields, or a value of their context, may still be open."""

    def __init__(self, size: int, own: list[Found] | Scope) -> None:
        self.size = size
        self.own = own
        self.context: list[Found] = []
        self.lines: list[int] | None = None
        self.waits_for: Sequence[LongValue] = ()

    def is_complete(self) -> bool:
        if isinstance(self.own, Scope) and not all(search.is_settled for search in self.own.searches):
            return False
        return not any(value.is_open for value in self.waits_for)

    def own_fields(self) -> list[Found]:
        return gathered([self.own]) if isinstance(self.own, Scope) else self.own


class Cutter:
    """`statements` are the record statement, then those that are searched in each record."""

    def __init__(
        self,
        statements: Sequence[Statement],
        context: Context,
        numbers: bool,
        budget: Budget,
        observer: Observer | None,
    ) -> None:
        self.statements = statements
        self._head = statements[0]
        self._context = context
        self._numbers = numbers
        self._budget = budget
        self._observer = observer

    def patterns(self) -> tuple[list[Pattern], list[Pattern]]:
        """As for `Scope.patterns`."""
        return [self._head.pattern], []

    def cut(self, piece: Excerpt) -> Iterator[Cut]:
        raise NotImplementedError

    def _placed(self, cut: Cut, piece: Excerpt, starts: Sequence[int], context_ends: Sequence[int]) -> Cut:
        cut.context = self._context.before(context_ends)
        cut.waits_for = self._context.open_values()
        cut.lines = piece.line_numbers(starts) if self._numbers else None
        return cut

    def _whole(self, piece: Excerpt, starts: Sequence[int], ends: Sequence[int], *given: Sequence[Match | None]) -> Cut:
        return Cut(
            len(starts), search_ranges(self.statements, piece, starts, ends, given, self._budget, self._observer)
        )


class LineCutter(Cutter):
    """For record_line."""

    def cut(self, piece: Excerpt) -> Iterator[Cut]:
        head, text = self._head, piece.text
        if head.pattern in piece.hopeless:
            return
        is_alone = len(self.statements) == 1 and not head.is_multi_line
        needs_positions = self._numbers or self._context.statements or self._observer or not is_alone
        if not needs_positions and (columns := head.pattern.group_columns(text, self._budget)):
            size, groups = columns
            yield Cut(size, [Found([groups[field.group - 1] for field in head.fields], [True] * size)])
            return
        for matches in head.pattern.first_in_each_line(text, self._budget, bool(head.gates or self._observer)):
            starts = [match.start() for match in matches]
            ends = list(map((1).__add__, map(text.index, repeat("\n"), starts)))
            if not is_alone:
                starts = list(map((1).__add__, map(text.rfind, repeat("\n"), repeat(0), starts)))
            yield self._placed(self._whole(piece, starts, ends, matches), piece, starts, ends)


class RangeCutter(Cutter):
    """For record_start and record_end. The last record of a piece stays open, and is fed the pieces that follow."""

    _open: Cut | None = None
    _opening: Match | None = None

    @property
    def _end_pattern(self) -> Pattern | None:
        return next((each.pattern for each in self.statements if each.role == "record_end"), None)

    def patterns(self) -> tuple[list[Pattern], list[Pattern]]:
        leading = [self._head.pattern]
        if self._open and isinstance(self._open.own, Scope):
            leading += self._open.own.patterns()[0]
        ends = [field.end_pattern for each in self.statements for field in each.fields if field.end_pattern]
        return leading, [each.pattern for each in self.statements[1:]] + ends

    def cut(self, piece: Excerpt) -> Iterator[Cut]:
        text, head = piece.text, self._head.pattern
        for matches in () if head in piece.hopeless else head.matches(text, 0, len(text), self._budget):
            starts = [match.start() for match in matches]
            self._feed_open_record(piece, starts[0], is_its_end=True)
            if len(matches) > 1:
                yield self._placed(self._closed(piece, matches[:-1], starts), piece, starts[:-1], starts[:-1])
            searches = [Search(statement, self._budget, self._observer) for statement in self.statements]
            self._open, self._opening = Cut(1, Scope(searches)), matches[-1]
            yield self._placed(self._open, piece, starts[-1:], starts[-1:])
        self._feed_open_record(piece, len(text), is_its_end=False)

    def _closed(self, piece: Excerpt, heads: Sequence[Match], starts: list[int]) -> Cut:
        ends = starts[1:]
        stops: Sequence[Match | None] = [None] * len(heads)
        if self._end_pattern:
            stops = self._end_pattern.search_each(piece.text, [head.end() for head in heads], ends, self._budget)
            ends = [_end_after(stop, end) if stop else end for stop, end in zip(stops, ends)]
        return self._whole(piece, starts[:-1], ends, heads, stops)

    def _feed_open_record(self, piece: Excerpt, end: int, is_its_end: bool) -> None:
        cut, head, self._opening = self._open, self._opening, None
        if cut is None or not isinstance(cut.own, Scope):
            return
        start, after_head = head.span() if head else (0, 0)
        stop = self._end_pattern.search(piece.text, after_head, end, self._budget) if self._end_pattern else None
        cut.own.feed(piece, start, _end_after(stop, end) if stop else end, (head, stop))
        if stop or is_its_end:
            cut.own = cut.own_fields()


def _end_after(stop: Match, latest: int) -> int:
    """Where a record ends whose record_end matched: with its line feed, if the match reaches that far."""
    return min(stop.end() + stop.string.startswith("\n", stop.end()), latest)
