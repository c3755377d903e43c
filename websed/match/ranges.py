"""Searches many whole ranges of one text: the records that end within an excerpt, or the values of a field."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from operator import le
from typing import TYPE_CHECKING

from websed.limits import Budget
from websed.match import precursors
from websed.match.groups import group_column
from websed.match.precursors import NEVER
from websed.match.search import Found, Observer, Scope, Search, gathered, given_for, picks_first
from websed.match.statement import Statement
from websed.patterns.pattern import Pattern
from websed.text.chunks import Excerpt

if TYPE_CHECKING:
    from websed.patterns.pattern import Match


def search_ranges(
    statements: Sequence[Statement],
    excerpt: Excerpt,
    starts: Sequence[int],
    ends: Sequence[int],
    given: Sequence[Sequence[Match | None]],
    budget: Budget,
    observer: Observer | None,
) -> list[Found]:
    """What each statement finds in each range. `given` is as for `Scope.feed`, with a match for each range."""
    if not observer and all(map(_needs_one_match, statements)):
        return _search_by_statement(statements, excerpt, starts, ends, given, budget)

    scopes = []
    for row, (start, end) in enumerate(zip(starts, ends)):
        scope = Scope([Search(statement, budget, observer) for statement in statements])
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
) -> list[Found]:
    """The fast way: one call finds a statement's first match in every range, so no range needs its own state."""
    precursor_ends: dict[str, list[int]] = {}
    found = []
    for statement in statements:
        search_starts = precursors.search_starts(statement, starts, precursor_ends)
        if statement.role == "field":
            matches = _first_matches(statement.pattern, excerpt, search_starts, ends, budget)
        else:
            matches = given_for(statement, given)
        for name in statement.as_precursor:
            precursor_ends[name] = precursors.ends_as_precursor(statement, name, matches)

        columns = [group_column(excerpt, matches, field.group) for field in statement.fields]
        searched: Sequence[object] = [start != NEVER for start in search_starts]
        found.append(Found(columns, precursors.may_default(statement, matches, searched)))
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
