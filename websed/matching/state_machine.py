"""The state machine: what each statement has found so far in one document, or one record.

A `Search` is the state of one statement. A `SearchScope` feeds a range of text to the searches of a document or record.
`Context` tells which of their matches each record sees.

The rules of precursors and defaults are the functions at the end. Ranges are searched one at a time, or many at once
with a column for each fact, so a rule may have two forms, which stand side by side.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import repeat
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

from websed.limits import Budget
from websed.matching.chunks import BAD_BYTE, CHUNK_START, Excerpt, Range
from websed.matching.pattern import Pattern
from websed.matching.statement import Statement, Suspect, group_column
from websed.records.batch import check_held
from websed.records.values import Column

if TYPE_CHECKING:
    from websed.matching.pattern import Match


# Where a precursor that did not match ends. It lies past any text, so it wins every `max`.
NEVER = 1 << 62

LAST_CHARACTERS = 2000  # at the end of a range, where pick=last looks first

# Positions before the excerpt's text, in their order.
_NO_MATCH = -2
_IN_EARLIER_EXCERPT = -1

Item = TypeVar("Item")
Truth = TypeVar("Truth")  # for one range, or a column for many


class Observer(Protocol):
    """A listener that is told of every match that is taken, as --explain is."""

    def matched(self, statement: Statement, excerpt: Excerpt, matches: Sequence[Match], /) -> None:
        """Receives matches of the statement in the excerpt."""


class Captures(NamedTuple):
    """What a statement found in each of several records: a column for each field.

    `may_default` is true for the records in which a default or a count may stand in for an absent value.
    """

    columns: list[Column]
    may_default: Sequence[object]


class SearchScope:
    """The statements that are searched in one document or record, fed a range of text at a time."""

    def __init__(self, searches: list[Search]) -> None:
        self.searches = searches
        self._matched_precursors: set[str] = set()

    def feed(self, excerpt: Excerpt, start: int, end: int, given: Sequence[Match | None] = ()) -> None:
        """Searches one more range for each statement.

        `given` holds the match of record_line, or those of record_start and record_end, which set the range.
        """
        within = Range(excerpt, end, _stops_at_line_feed(given, end))
        # What matched in an earlier range ended before this one starts.
        precursor_ends = dict.fromkeys(self._matched_precursors, start)
        for search in self.searches:
            statement = search.statement
            first = search_start(statement, start, precursor_ends)
            if first != NEVER:
                search.advance(within, first, precursor_ends)
            if given and statement.role != "field":
                match = given_for(statement, given)
                if match:
                    search.take(within, match, precursor_ends)
        self._matched_precursors.update(precursor_ends)

    def patterns(self) -> tuple[list[Pattern], list[Pattern]]:
        """The leading patterns, which could match in the next line, and those that could follow one of them."""
        leading: list[Pattern] = []
        following: list[Pattern] = []
        for search in self.searches:
            statement = search.statement
            leading += [value.end_pattern for value in search.open_values]
            if not search.is_looking:
                continue
            if is_searched(statement, self._matched_precursors) and not search.open_values:
                leading.append(statement.pattern)
            else:
                following.append(statement.pattern)
            following += end_patterns(statement)
        return leading, following

    def may_default(self, search: Search) -> bool:
        """Whether a default or a count may stand in for what the search has not found."""
        matched = search.count > 0
        searched = matched or is_searched(search.statement, self._matched_precursors)
        return may_default(search.statement, matched, searched)


class Search:
    """One statement's state. With `logs`, it also keeps every match of the current excerpt, for context.

    `precursor_ends`, wherever it is passed, says where each precursor that has matched so far ended. A search adds
    its own names to it.
    """

    def __init__(self, statement: Statement, budget: Budget, observer: Observer | None, logs: bool = False) -> None:
        self.statement = statement
        self.count = 0
        self.open_values: list[LongValue] = []
        self.log: MatchLog | None = None
        if logs:
            self.log = MatchLog(len(statement.fields))
        self._budget = budget
        self._observer = None if statement.is_twin else observer
        self._picked: list[Column] = [[] for _ in statement.fields]
        self._field_counts = [0] * len(statement.fields)
        # The precursors that the latest match stands for. They end only when its long values do.
        self._pending_precursors: list[str] = []
        self._wants_every_match = logs or not picks_first(statement)

    @property
    def is_settled(self) -> bool:
        """Whether its one value for the whole text is known."""
        if not self.count or not picks_first(self.statement):
            return False
        first_is_open = self.count == 1 and self.open_values
        return not first_is_open

    @property
    def is_looking(self) -> bool:
        """Whether it has use for another match."""
        return self._wants_every_match or not self.count

    def advance(self, within: Range, start: int, precursor_ends: dict[str, int]) -> None:
        """Searches the range from `start`."""
        statement = self.statement
        if self.open_values:
            # They go on from an earlier chunk, and so take in the lines that were skipped at the start of this one.
            stops = [value.extend(within, CHUNK_START, self._budget) for value in self.open_values]
            start = max(stops)
            self._drop_closed_values(start, precursor_ends)

        if statement.role != "field":  # the cutter finds these matches
            return
        if not within.excerpt.may_match(statement.pattern):
            return
        if self._wants_every_match and not statement.is_multi_line:
            self._take_every(within, start, precursor_ends)
            return
        # One at a time, since the next search starts where a long value ends.
        while self.is_looking and not self.open_values:
            match = statement.pattern.search(within.excerpt.text, start, within.end, self._budget)
            if not match:
                return
            start = self.take(within, match, precursor_ends)

    def take(self, within: Range, match: Match, precursor_ends: dict[str, int]) -> int:
        """Takes one match, and returns where to look for the next."""
        statement = self.statement
        columns: list[Column] = []
        stops = []
        for field in statement.fields:
            if field.end_pattern and match.start(field.group) >= 0:
                value = LongValue(field.end_pattern)
                stops.append(value.extend(within, match.start(field.group), self._budget, match.start()))
                self.open_values.append(value)
                columns.append([value])
            else:
                columns.append(group_column(within.excerpt, [match], field.group))
        self._keep(within.excerpt, [match], columns)

        self._pending_precursors = [
            name for name in statement.as_precursor if counts_as_precursor(statement, name, match)
        ]
        stop = max(stops, default=match.end())
        self._drop_closed_values(stop, precursor_ends)
        return max(stop, match.start() + 1)  # an empty match must not be found again

    def _drop_closed_values(self, stop: int, precursor_ends: dict[str, int]) -> None:
        """Forgets the long values that have ended. Once all have, the match counts as a precursor."""
        self.open_values = [value for value in self.open_values if value.is_open]
        if not self.open_values:
            for name in self._pending_precursors:
                precursor_ends.setdefault(name, stop)

    def _take_every(self, within: Range, start: int, precursor_ends: dict[str, int]) -> None:
        statement = self.statement
        only_last_matters = statement.pick == "last" and not statement.as_precursor and not self._observer
        if only_last_matters:
            start = self._start_for_last(within, start)
        for matches in statement.pattern.matches(within.excerpt.text, start, within.end, self._budget):
            self._note_first_ends(matches, precursor_ends)
            columns = [group_column(within.excerpt, matches, field.group) for field in statement.fields]
            self._keep(within.excerpt, matches, columns)

    def _start_for_last(self, within: Range, start: int) -> int:
        """Where to start for pick=last. If the last few lines have a match, those before need no search."""
        text = within.excerpt.text
        near_end = max(within.end - LAST_CHARACTERS, start)
        line_start = text.rfind("\n", start, near_end) + 1
        if line_start and self.statement.pattern.search(text, line_start, within.end, self._budget):
            return line_start
        return start

    def _note_first_ends(self, matches: Sequence[Match], precursor_ends: dict[str, int]) -> None:
        """Adds to `precursor_ends` where each of the statement's names first matched."""
        for name in self.statement.as_precursor:
            if name in precursor_ends:
                continue
            first_end = min(ends_as_precursor(self.statement, name, matches))
            if first_end != NEVER:
                precursor_ends[name] = first_end

    def _keep(self, excerpt: Excerpt, matches: Sequence[Match], columns: list[Column]) -> None:
        """Keeps as much of the matches as the pick needs."""
        pick = self.statement.pick
        if pick in ("all", "sum"):
            for picked, column in zip(self._picked, columns):
                picked += column
            check_held(self.count + len(matches), self._budget.limits)
        elif pick == "count":
            for index, column in enumerate(columns):
                self._field_counts[index] += len(column) - column.count(None)
        elif pick == "last":
            self._picked = [column[-1:] for column in columns]
        elif not self.count:
            self._picked = [column[:1] for column in columns]
        self.count += len(matches)

        if self.log:
            self.log.extend([match.start() for match in matches], columns)
            check_held(len(self.log.starts), self._budget.limits)
        if self._observer:
            self._observer.matched(self.statement, excerpt, matches)

    def values(self) -> Column:
        """One value for each field, as its pick says."""
        pick = self.statement.pick
        if pick == "count":
            if len(self._field_counts) == 1:  # a lone field counts matches, even those that leave out its group
                return [self.count]
            return self._field_counts
        if pick in ("all", "sum"):
            return [present(picked) for picked in self._picked]
        return [picked[0] if picked else None for picked in self._picked]


class LongValue:
    """A value with an end pattern. It is open until that matches, or the text ends."""

    def __init__(self, end_pattern: Pattern) -> None:
        self.end_pattern = end_pattern
        self.is_open = True
        self._parts: list[str] = []
        self._size = 0
        self._is_suspect = False

    def extend(self, within: Range, start: int, budget: Budget, own_start: int = -1) -> int:
        """Takes the text from `start` up to the end pattern, or else the range's end. Returns where it stopped.

        The end pattern does not count at `own_start`, where the field's own match starts.
        """
        text = within.excerpt.text
        end_match = self.end_pattern.search(text, max(start, 0), within.end, budget)
        if end_match and end_match.start() == own_start:
            end_match = self.end_pattern.search(text, own_start + 1, within.end, budget)

        stop = within.end
        if end_match:
            self.is_open = False
            stop = end_match.start()

        if within.excerpt.has_bad_bytes:
            # Only its first and last lines can have a bad byte that the value itself does not show.
            edges = [own_start, stop - 1]
            self._is_suspect |= any(map(within.excerpt.is_in_damaged_line, edges))

        part = within.between(start, stop)
        self._is_suspect |= BAD_BYTE in part and within.excerpt.chunk.has_bad_bytes()
        self._parts.append(part)
        self._size += len(part)
        budget.limits.check("held_bytes", self._size, "a value with an end_pattern is too long")
        return stop

    def text(self) -> str:
        """The value so far, without blank lines at its ends, but with the first line's indent."""
        text = "".join(self._parts).rstrip()
        if text[:1].isspace():
            text = re.sub(r"\A\s*\n", "", text)
        return Suspect(text) if self._is_suspect else text


class MatchLog:
    """Where each match of a statement starts, and a column for each of its fields."""

    def __init__(self, fields: int) -> None:
        self.starts: list[int] = []
        self.columns: list[Column] = [[] for _ in range(fields)]

    def extend(self, starts: list[int], columns: list[Column]) -> None:
        """Adds matches, given as their starts and a column for each field."""
        self.starts += starts
        for logged, column in zip(self.columns, columns):
            logged += column

    def clear(self) -> None:
        """Forgets every match."""
        self.starts = []
        self.columns = [[] for _ in self.columns]


class Context:
    """Tells which match of each context field a record sees.

    A record sees a statement's latest match that starts before it, unless a precursor has matched again since then.
    With `case.precursor=suite`:

        suite A
        case 1
        FAILED      sees suite A and case 1
        suite B
        FAILED      sees suite B, and no case

    It reads the logs of `searches`, in which precursors come before their fields.
    """

    def __init__(self, searches: list[Search]) -> None:
        self._searches = searches
        self.statements: list[Statement] = [search.statement for search in searches]

    def open_values(self) -> list[LongValue]:
        """The long values whose end has not come yet."""
        return [value for search in self._searches for value in search.open_values]

    def before(self, positions: Sequence[int]) -> list[Captures]:
        """Finds the context of many records at once, with `map` in place of a loop over them.

        For each statement, what a record at each position sees.
        """
        found = []
        matched: dict[str, Sequence[object]] = {}
        for statement, log, numbers in self._visible_matches(positions):
            columns = [_look_up(column, numbers, None) for column in log.columns]
            searched = are_searched(statement, matched, len(positions))
            if statement.precursors:
                searched = list(map(any, zip(numbers, searched)))  # what has a match was searched for
            found.append(Captures(columns, may_default(statement, numbers, searched)))
            for name in statement.names:
                matched[name] = are_precursors(statement, name, numbers, columns)
        return found

    def end_excerpt(self, size: int) -> None:
        """Ends an excerpt of `size` characters. Each log keeps only the match that a later record could see."""
        for _, log, [number] in self._visible_matches([size]):
            columns = [_look_up(column, [number], None) for column in log.columns]
            log.clear()
            if number:
                log.extend([_IN_EARLIER_EXCERPT], columns)

    def _visible_matches(self, positions: Sequence[int]) -> Iterator[tuple[Statement, MatchLog, list[int]]]:
        """For each statement, the number in its log of the match that each position sees: from 1, or 0 for none."""
        # Where each name last got a value or lost it. That clears the fields that follow it, and so theirs in turn.
        last_changes: dict[str, Sequence[int]] = {}
        for search in self._searches:
            statement, log = search.statement, search.log
            assert log
            # The count of the matches before a position is also the number of the latest.
            numbers = list(map(bisect_left, repeat(log.starts), positions))
            match_starts = _look_up(log.starts, numbers, _NO_MATCH)
            changes = search_starts(statement, match_starts, last_changes)
            if statement.precursors:
                # A change later than the match is a precursor's, which clears it.
                numbers = [
                    number if start == change else 0 for number, start, change in zip(numbers, match_starts, changes)
                ]
            for name in statement.names:
                last_changes[name] = changes
            yield statement, log, numbers


def gathered(scopes: Sequence[SearchScope]) -> list[Captures]:
    """For each statement, what it found in each scope."""
    found = []
    searches_by_statement = zip(*[scope.searches for scope in scopes])
    for searches in searches_by_statement:
        rows = [search.values() for search in searches]
        columns = [list(column) for column in zip(*rows)]
        allowed = [scope.may_default(search) for scope, search in zip(scopes, searches)]
        found.append(Captures(columns, allowed))
    return found


def given_for(statement: Statement, given: Sequence[Item]) -> Item:
    """A record statement's own part of `given`: see `SearchScope.feed`."""
    if statement.role == "record_end":
        return given[1]
    return given[0]


def picks_first(statement: Statement) -> bool:
    """Whether the statement's value is its first match."""
    return statement.pick in (None, "first")


def end_patterns(statement: Statement) -> list[Pattern]:
    """The end patterns of the statement's fields."""
    return [field.end_pattern for field in statement.fields if field.end_pattern]


def present(values: Column) -> Column | None:
    """The values that are not absent. None if there are none, since an empty list is itself absent."""
    kept = [value for value in values if value is not None]
    return kept or None


def _stops_at_line_feed(given: Sequence[Match | None], end: int) -> bool:
    """Whether the record ends with the line of one of its own matches, and not where the next record starts."""
    if not given:
        return False
    closing_match = given[-1]
    if not closing_match:
        return False
    is_record_line = len(given) == 1
    # A range goes past the match of record_end only to take in its line feed.
    return is_record_line or closing_match.end() < end


def _look_up(items: Sequence[Item], numbers: Sequence[int], for_none: Item) -> list[Item]:
    """The item with each number, counting from 1."""
    numbered = [for_none, *items]
    return list(map(numbered.__getitem__, numbers))


def is_searched(statement: Statement, matched_names: Set[str]) -> bool:
    """Whether the statement is searched for, which it is only once all its precursors have matched."""
    return all(map(matched_names.__contains__, statement.precursors))


def are_searched(statement: Statement, matched: Mapping[str, Sequence[object]], size: int) -> Sequence[object]:
    """As `is_searched`, for many ranges. `matched` has a column for each precursor, true where it matched."""
    if not statement.precursors:
        return [True] * size
    columns = [matched[name] for name in statement.precursors]
    return list(map(all, zip(*columns)))


def search_start(statement: Statement, range_start: int, precursor_ends: Mapping[str, int]) -> int:
    """Where a statement's search starts: after the latest of its precursors. NEVER if it is not searched."""
    start = range_start
    for name in statement.precursors:
        start = max(start, precursor_ends.get(name, NEVER))
    return start


def search_starts(
    statement: Statement, range_starts: Sequence[int], precursor_ends: Mapping[str, Sequence[int]]
) -> Sequence[int]:
    """As `search_start`, for many ranges."""
    if not statement.precursors:
        return range_starts
    columns = [precursor_ends[name] for name in statement.precursors]
    return list(map(max, range_starts, *columns))


def ends_as_precursor(statement: Statement, name: str, matches: Sequence[Match | None]) -> list[int]:
    """Where each of the statement's matches ends, or NEVER if it does not count as the precursor `name`."""
    group = _deciding_group(statement, name)
    return [match.end() if match and match.start(group) >= 0 else NEVER for match in matches]


def counts_as_precursor(statement: Statement, name: str, match: Match) -> bool:
    """Whether a match counts as the precursor `name`, which it does only if that group took part in it."""
    return ends_as_precursor(statement, name, [match]) != [NEVER]


def are_precursors(
    statement: Statement, name: str, matched: Sequence[object], columns: Sequence[Sequence[object]]
) -> Sequence[object]:
    """As `counts_as_precursor`, for matches of which only the values are kept: a column for each field."""
    if not _deciding_group(statement, name):
        return matched
    column = columns[statement.names.index(name)]
    return [value is not None for value in column]


def _deciding_group(statement: Statement, name: str) -> int:
    """The group that must take part for `name` to count. A lone group's name stands for the whole match."""
    if statement.has_several_groups:
        for field in statement.fields:
            if field.name == name:
                return field.group
    return 0


def may_default(statement: Statement, matched: Truth, searched: Truth) -> Truth:
    """Whether a default or a count may stand in, which it may only for something that was looked for.

    `searched` must be true wherever `matched` is.
    """
    if statement.has_several_groups:
        # Their defaults are for the groups that a match leaves out, and must not hide that nothing matched.
        return matched
    return searched
