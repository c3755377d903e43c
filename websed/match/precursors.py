"""The rules of precursors and defaults.

Ranges are searched one at a time, or many at once with a column for each fact. Where that needs two forms of a rule,
they stand side by side.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from typing import TYPE_CHECKING, TypeVar

from websed.match.statement import Statement

if TYPE_CHECKING:
    from websed.patterns.pattern import Match

# Where a precursor that did not match ends. It lies past any text, so it wins every `max`.
NEVER = 1 << 62

Truth = TypeVar("Truth")  # for one range, or a column for many


# A statement is searched only once all its precursors have matched.


def is_searched(statement: Statement, matched_names: Set[str]) -> bool:
    return all(map(matched_names.__contains__, statement.precursors))


def are_searched(statement: Statement, matched: Mapping[str, Sequence[object]], size: int) -> Sequence[object]:
    """`matched` has a column for each precursor, which is true where it matched."""
    if not statement.precursors:
        return [True] * size
    columns = [matched[name] for name in statement.precursors]
    return list(map(all, zip(*columns)))


# It is searched from the latest of its precursors.


def search_start(statement: Statement, range_start: int, precursor_ends: Mapping[str, int]) -> int:
    """NEVER if the statement is not searched."""
    start = range_start
    for name in statement.precursors:
        start = max(start, precursor_ends.get(name, NEVER))
    return start


def search_starts(
    statement: Statement, range_starts: Sequence[int], precursor_ends: Mapping[str, Sequence[int]]
) -> Sequence[int]:
    if not statement.precursors:
        return range_starts
    columns = [precursor_ends[name] for name in statement.precursors]
    return list(map(max, range_starts, *columns))


# A match counts as a precursor only if the group of that name took part in it.


def ends_as_precursor(statement: Statement, name: str, matches: Sequence[Match | None]) -> list[int]:
    """Where each of the statement's matches ends, or NEVER if it does not count as the precursor `name`."""
    group = _deciding_group(statement, name)
    return [match.end() if match and match.start(group) >= 0 else NEVER for match in matches]


def counts_as_precursor(statement: Statement, name: str, match: Match) -> bool:
    return ends_as_precursor(statement, name, [match]) != [NEVER]


def are_precursors(
    statement: Statement, name: str, matched: Sequence[object], columns: Sequence[Sequence[object]]
) -> Sequence[object]:
    """The same, for matches of which only the values are kept: a column for each field."""
    if not _deciding_group(statement, name):
        return matched
    column = columns[statement.names.index(name)]
    return [value is not None for value in column]


def _deciding_group(statement: Statement, name: str) -> int:
    """The name of a lone group stands for its whole statement, as `record_start` does."""
    if statement.has_several_groups:
        for field in statement.fields:
            if field.name == name:
                return field.group
    return 0


# A default, or a count, stands in only for something that was looked for.


def may_default(statement: Statement, matched: Truth, searched: Truth) -> Truth:
    """`searched` must be true wherever `matched` is."""
    if statement.has_several_groups:
        # Their defaults are for the groups that a match leaves out, and must not hide that nothing matched.
        return matched
    return searched
