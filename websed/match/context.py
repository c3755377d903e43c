"""Which match of each context field a record sees.

A record sees a statement's latest match that starts before it, unless a precursor has matched again since then.
With `case.precursor=suite`:

    suite A
    case 1
    FAILED      sees suite A and case 1
    suite B
    FAILED      sees suite B, and no case

This is worked out for many records at once. Each list below has an item for each record, and is made with `map`
where that saves running Python for each.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import TypeVar

from websed.match import precursors
from websed.match.search import Found, LongValue, MatchLog, Search
from websed.match.statement import Statement

# Positions before the excerpt's text, in their order.
_NO_MATCH = -2
_IN_EARLIER_EXCERPT = -1

Item = TypeVar("Item")


class Context:
    """Reads the logs of the searches whose values fill down into records. Precursors come before their fields."""

    def __init__(self, searches: list[Search]) -> None:
        self._searches = searches
        self.statements: list[Statement] = [search.statement for search in searches]

    def open_values(self) -> list[LongValue]:
        return [value for search in self._searches for value in search.open_values]

    def before(self, positions: Sequence[int]) -> list[Found]:
        """For each statement, what a record at each position sees."""
        found = []
        matched: dict[str, Sequence[object]] = {}
        for statement, log, numbers in self._visible_matches(positions):
            columns = [_look_up(column, numbers, None) for column in log.columns]
            searched = precursors.are_searched(statement, matched, len(positions))
            if statement.precursors:
                searched = list(map(any, zip(numbers, searched)))  # what has a match was searched for
            found.append(Found(columns, precursors.may_default(statement, numbers, searched)))
            for name in statement.names:
                matched[name] = precursors.are_precursors(statement, name, numbers, columns)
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
            changes = precursors.search_starts(statement, match_starts, last_changes)
            if statement.precursors:
                # A change later than the match is a precursor's, which clears it.
                numbers = [
                    number if start == change else 0 for number, start, change in zip(numbers, match_starts, changes)
                ]
            for name in statement.names:
                last_changes[name] = changes
            yield statement, log, numbers


def _look_up(items: Sequence[Item], numbers: Sequence[int], for_none: Item) -> list[Item]:
    """The item with each number, counting from 1."""
    numbered = [for_none, *items]
    return list(map(numbered.__getitem__, numbers))
