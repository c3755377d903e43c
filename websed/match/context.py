"""Which match of each context field a record sees."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from itertools import repeat

from websed.match.search import Found, LongValue, Search
from websed.match.statement import Statement

_EARLIER = -1  # the position of a match in an earlier piece
_NOWHERE = -2


class Context:
    """Reads the logs of the searches whose values fill down into records. Precursors come before their fields."""

    def __init__(self, searches: list[Search]) -> None:
        self._searches = searches
        self._owner = {name: index for index, search in enumerate(searches) for name in search.statement.names}

    @property
    def statements(self) -> list[Statement]:
        return [search.statement for search in self._searches]

    def open_values(self) -> list[LongValue]:
        return [value for search in self._searches for value in search.open_values]

    def before(self, positions: Sequence[int]) -> list[Found]:
        """For each statement, its latest match that starts before each position and has not been cleared."""
        return [found for found, _ in self._seen(positions)]

    def _seen(self, positions: Sequence[int]) -> list[tuple[Found, Sequence[object]]]:
        changed: list[list[int]] = []  # where each statement, or a precursor of it, last matched
        seen: list[tuple[Found, Sequence[object]]] = []
        for search in self._searches:
            assert search.log
            starts, columns = search.log
            rows = list(map(bisect_left, repeat(starts), positions))  # one past the match, and 0 for none
            latest = list(map([_NOWHERE, *starts].__getitem__, rows))
            searched: Sequence[object] = [True] * len(rows)
            if precursors := [self._owner[name] for name in search.statement.precursors]:
                cleared = list(map(max, repeat(_NOWHERE), *[changed[index] for index in precursors]))
                rows = [row if start >= since else 0 for row, start, since in zip(rows, latest, cleared)]
                latest = list(map(max, latest, cleared))
                searched = list(map(any, zip(rows, map(all, zip(*[seen[index][1] for index in precursors])))))
            changed.append(latest)
            values = [list(map([None, *column].__getitem__, rows)) for column in columns]
            seen.append((Found(values, rows if search.statement.has_several_groups else searched), rows))
        return seen

    def end_piece(self, size: int) -> None:
        """Keeps only what a record in a later piece could see."""
        for search, (found, [is_set]) in zip(self._searches, self._seen([size])):
            search.log = ([_EARLIER], found.columns) if is_set else ([], [[] for _ in found.columns])
