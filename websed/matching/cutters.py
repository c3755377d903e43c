"""Cuts a text into records, and searches each record for its fields.

`LineCutter` is for record_line, and `RangeCutter` for record_start and record_end. Both work on all the records of an
excerpt at once where they can, and leave the loops over them to `map`. A block with no records and no `.in` statement
does not load this module.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress, repeat
from operator import add, le
from typing import TYPE_CHECKING

from websed.limits import Budget
from websed.matching.chunks import BAD_BYTE, Excerpt, holds
from websed.matching.pattern import Pattern
from websed.matching.state_machine import (
    NEVER,
    Captures,
    Context,
    LongValue,
    Observer,
    Search,
    SearchScope,
    end_patterns,
    ends_as_precursor,
    gathered,
    given_for,
    may_default,
    picks_first,
    search_starts,
)
from websed.matching.statement import Statement, group_column

if TYPE_CHECKING:
    from websed.matching.pattern import Match
    from websed.matching.pcre import BulkMatcher


LEAST_FOR_BULK = 300_000  # bytes, which `regex` matches in the time that it takes to load PCRE2


class Cut:
    """Records that start in one excerpt. Their own fields, or a value of their context, may still be open."""

    def __init__(self, size: int, own: list[Captures] | SearchScope) -> None:
        self.size = size
        self.own = own  # a SearchScope for as long as its one record is being read
        self.context: list[Captures] = []
        self.lines: list[int] | None = None
        self.waits_for: Sequence[LongValue] = ()

    def is_complete(self) -> bool:
        """Whether no later text could change the records."""
        if isinstance(self.own, SearchScope) and not all(search.is_settled for search in self.own.searches):
            return False
        return not any(value.is_open for value in self.waits_for)

    def own_fields(self) -> list[Captures]:
        """What each of the records' own statements has found."""
        if isinstance(self.own, SearchScope):
            return gathered([self.own])
        return self.own


class Cutter:
    """The base of the two cutters.

    `statements` are the record statement, then those that are searched in each record. `numbers` says whether the
    records' line numbers are wanted.
    """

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
        self._wants_line_numbers = numbers
        self._budget = budget
        self._observer = observer

    def patterns(self) -> tuple[list[Pattern], list[Pattern]]:
        """The leading and the following patterns for the prefilter, as `SearchScope.patterns` gives them."""
        return [self._head.pattern], []

    def cut(self, excerpt: Excerpt) -> Iterator[Cut]:
        """Gives the records that start in the excerpt."""
        raise NotImplementedError

    @property
    def can_give_rows(self) -> bool:
        """Whether all that is needed of a record is the groups of its line's match."""
        return False

    def rows(self, excerpt: Excerpt) -> bytes | None:
        """The excerpt's records, as a `BulkMatcher` gives them. None if `regex` must find them."""
        raise NotImplementedError

    def _search_records(
        self, excerpt: Excerpt, starts: Sequence[int], ends: Sequence[int], *given: Sequence[Match | None]
    ) -> Cut:
        """Searches records that both start and end in the excerpt."""
        found = search_ranges(self.statements, excerpt, starts, ends, given, self._budget, self._observer)
        return Cut(len(starts), found)

    def _add_context(self, cut: Cut, excerpt: Excerpt, starts: Sequence[int], context_ends: Sequence[int]) -> None:
        """Gives the records their line numbers, and the context that starts before `context_ends`."""
        cut.context = self._context.before(context_ends)
        cut.waits_for = self._context.open_values()
        if self._wants_line_numbers:
            cut.lines = excerpt.line_numbers(starts)


class LineCutter(Cutter):
    """Makes a record of each line that record_line matches. Its `rows` is the one way into PCRE2 (pcre.py)."""

    _bytes_seen = 0

    @property
    def _has_only_groups(self) -> bool:
        return len(self.statements) == 1 and not self._head.is_multi_line

    @property
    def can_give_rows(self) -> bool:
        needs_positions = self._wants_line_numbers or self._context.statements or self._observer
        return self._has_only_groups and not needs_positions

    @cached_property
    def _bulk(self) -> BulkMatcher:
        return self._head.pattern.bulk_matcher()

    def rows(self, excerpt: Excerpt) -> bytes | None:
        lines = excerpt.data
        self._bytes_seen += len(lines)
        if self._bytes_seen < LEAST_FOR_BULK or holds(lines, BAD_BYTE.encode()):
            return None
        return self._bulk.rows(lines)

    def cut(self, excerpt: Excerpt) -> Iterator[Cut]:
        head = self._head
        if not excerpt.may_match(head.pattern):
            return
        if self.can_give_rows and not excerpt.has_bad_bytes:
            cut = self._cut_without_positions(excerpt)
            if cut:
                yield cut
                return

        exact_ends = bool(head.as_precursor or self._observer)
        for matches in head.pattern.first_in_each_line(excerpt.text, self._budget, exact_ends):
            starts = [match.start() for match in matches]
            ends = _line_ends(excerpt.text, starts)
            if not self._has_only_groups:  # other fields are searched in the whole line
                starts = _line_starts(excerpt.text, starts)
            cut = self._search_records(excerpt, starts, ends, matches)
            self._add_context(cut, excerpt, starts, ends)
            yield cut

    def _cut_without_positions(self, excerpt: Excerpt) -> Cut | None:
        """Cuts in the fastest way, which makes no match objects. None if the pattern does not allow it."""
        rows = excerpt.chunk.rows
        if rows is None:
            rows = self.rows(excerpt)
        if rows is not None:
            groups = self._bulk.columns(rows)
            size = len(groups[0])
        elif split := self._head.pattern.group_columns(excerpt.text, self._budget):
            size, groups = split
        else:
            return None
        columns = [groups[field.group - 1] for field in self._head.fields]
        return Cut(size, [Captures(columns, [True] * size)])


class RangeCutter(Cutter):
    """Makes a record from each match of record_start, up to record_end or the next start.

    An excerpt's last record stays open, and is fed the excerpts that follow.
    """

    _last_record: Cut | None = None
    _unfed_head: Match | None = None  # the match that started it, until the record is first fed

    @property
    def _record_end(self) -> Pattern | None:
        for statement in self.statements:
            if statement.role == "record_end":
                return statement.pattern
        return None

    def patterns(self) -> tuple[list[Pattern], list[Pattern]]:
        leading = [self._head.pattern]
        if self._last_record and isinstance(self._last_record.own, SearchScope):
            leading_in_record, _ = self._last_record.own.patterns()
            leading += leading_in_record
        following = [statement.pattern for statement in self.statements[1:]]
        for statement in self.statements:
            following += end_patterns(statement)
        return leading, following

    def cut(self, excerpt: Excerpt) -> Iterator[Cut]:
        pattern = self._head.pattern
        size = len(excerpt.text)
        if excerpt.may_match(pattern):
            for heads in pattern.matches(excerpt.text, 0, size, self._budget):
                self._feed_last_record(excerpt, heads[0].start(), is_its_end=True)
                if len(heads) > 1:
                    yield self._records_between(excerpt, heads)
                yield self._start_record(excerpt, heads[-1])
        self._feed_last_record(excerpt, size, is_its_end=False)

    def _records_between(self, excerpt: Excerpt, heads: Sequence[Match]) -> Cut:
        """A record for each match of record_start but the last, whose end is not known yet."""
        boundaries = [head.start() for head in heads]
        starts = boundaries[:-1]
        ends = boundaries[1:]
        heads = heads[:-1]

        end_matches: Sequence[Match | None] = [None] * len(heads)
        if record_end := self._record_end:
            head_ends = [head.end() for head in heads]
            end_matches = record_end.search_each(excerpt.text, head_ends, ends, self._budget)
            ends = list(map(_end_of_record, end_matches, ends))

        cut = self._search_records(excerpt, starts, ends, heads, end_matches)
        self._add_context(cut, excerpt, starts, starts)
        return cut

    def _start_record(self, excerpt: Excerpt, head: Match) -> Cut:
        """Opens a record whose end is not known yet."""
        searches = [Search(statement, self._budget, self._observer) for statement in self.statements]
        cut = Cut(1, SearchScope(searches))
        self._add_context(cut, excerpt, [head.start()], [head.start()])
        self._last_record = cut
        self._unfed_head = head
        return cut

    def _feed_last_record(self, excerpt: Excerpt, end: int, is_its_end: bool) -> None:
        """Searches the open record up to `end`, and closes it if it ends there or sooner."""
        cut = self._last_record
        if cut is None or not isinstance(cut.own, SearchScope):  # there is none yet, or it has ended
            return
        head = self._unfed_head
        self._unfed_head = None

        start = head_end = 0  # for a record that started in an earlier excerpt
        if head:
            start, head_end = head.span()
        end_match = None
        if record_end := self._record_end:
            end_match = record_end.search(excerpt.text, head_end, end, self._budget)

        cut.own.feed(excerpt, start, _end_of_record(end_match, end), (head, end_match))
        if end_match or is_its_end:
            cut.own = cut.own_fields()


def search_ranges(
    statements: Sequence[Statement],
    excerpt: Excerpt,
    starts: Sequence[int],
    ends: Sequence[int],
    given: Sequence[Sequence[Match | None]],
    budget: Budget,
    observer: Observer | None,
) -> list[Captures]:
    """What each statement finds in each of many whole ranges of one text: records, or the values of a field.

    `given` is as for `SearchScope.feed`, with a match for each range.
    """
    if not observer and all(map(_needs_one_match, statements)):
        return _search_by_statement(statements, excerpt, starts, ends, given, budget)

    scopes = []
    for row, (start, end) in enumerate(zip(starts, ends)):
        scope = SearchScope([Search(statement, budget, observer) for statement in statements])
        scope.feed(excerpt, start, end, [matches[row] for matches in given])
        scopes.append(scope)
    return gathered(scopes)


def _needs_one_match(statement: Statement) -> bool:
    return picks_first(statement) and not statement.is_multi_line


def _search_by_statement(
    statements: Sequence[Statement],
    excerpt: Excerpt,
    starts: Sequence[int],
    ends: Sequence[int],
    given: Sequence[Sequence[Match | None]],
    budget: Budget,
) -> list[Captures]:
    """Finds each statement's first match in every range with one call, so no range needs its own state."""
    precursor_ends: dict[str, list[int]] = {}
    found = []
    for statement in statements:
        own_starts = search_starts(statement, starts, precursor_ends)
        if statement.role == "field":
            matches = _first_matches(statement.pattern, excerpt, own_starts, ends, budget)
        else:
            matches = given_for(statement, given)
        for name in statement.as_precursor:
            precursor_ends[name] = ends_as_precursor(statement, name, matches)

        columns = [group_column(excerpt, matches, field.group) for field in statement.fields]
        searched: Sequence[object] = [start != NEVER for start in own_starts]
        found.append(Captures(columns, may_default(statement, matches, searched)))
    return found


def _first_matches(
    pattern: Pattern, excerpt: Excerpt, starts: Sequence[int], ends: Sequence[int], budget: Budget
) -> Sequence[Match | None]:
    if not excerpt.may_match(pattern):
        return [None] * len(starts)

    # `search_each` takes no range that runs backwards or ends at 0. Ends rise, so only the first can be 0.
    is_valid = list(map(le, starts, ends))
    if ends[0] == 0:
        is_valid[0] = False
    matches = pattern.search_each(excerpt.text, compress(starts, is_valid), compress(ends, is_valid), budget)
    if len(matches) == len(ends):
        return matches

    # Put back a gap for each range that was left out.
    in_turn = iter(matches)
    return [next(in_turn) if valid else None for valid in is_valid]


def _line_starts(text: str, positions: Sequence[int]) -> list[int]:
    line_feeds_before = map(text.rfind, repeat("\n"), repeat(0), positions)
    return list(map(add, line_feeds_before, repeat(1)))


def _line_ends(text: str, positions: Sequence[int]) -> list[int]:
    line_feeds_after = map(text.index, repeat("\n"), positions)
    return list(map(add, line_feeds_after, repeat(1)))


def _end_of_record(end_match: Match | None, latest: int) -> int:
    """Where a record ends: after its match of record_end, with the line feed if the match reaches that far."""
    if not end_match:
        return latest
    end = end_match.end()
    if end_match.string.startswith("\n", end):
        end += 1
    return min(end, latest)
