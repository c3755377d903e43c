"""Searches many whole ranges of one text: the records that end within a piece, or the values of a field."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from operator import le
from typing import TYPE_CHECKING

from websed.limits import Budget
from websed.match.search import Found, Observer, Scope, Search, gate_group, gathered
from websed.match.statement import Statement
from websed.text.chunks import Excerpt

if TYPE_CHECKING:
    from websed.patterns.pattern import Match

_NEVER = 1 << 62  # where a precursor that did not match ends


def search_ranges(
    statements: Sequence[Statement],
    piece: Excerpt,
    starts: Sequence[int],
    ends: Sequence[int],
    given: Sequence[Sequence[Match | None]],
    budget: Budget,
    observer: Observer | None,
) -> list[Found]:
    """What each statement finds in each range. `given` is as for `Scope.feed`, with a match for each range."""
    if observer or any(each.is_multi_line or each.pick not in (None, "first") for each in statements):
        scopes = []
        for row, (start, end) in enumerate(zip(starts, ends)):
            scopes.append(Scope([Search(statement, budget, observer) for statement in statements]))
            scopes[-1].feed(piece, start, end, [matches[row] for matches in given])
        return gathered(scopes)

    # Each statement needs just its first match in each range, and one call finds them all.
    gates: dict[str, list[int]] = {}
    found = []
    for statement in statements:
        begins = (
            list(map(max, starts, *map(gates.__getitem__, statement.precursors))) if statement.precursors else starts
        )
        if statement.role == "field" and statement.pattern in piece.hopeless:
            matches: Sequence[Match | None] = [None] * len(starts)
        elif statement.role == "field":
            matches = _first_matches(statement, piece.text, begins, ends, budget)
        else:
            matches = given[statement.role == "record_end"]
        for name in statement.gates:
            group = gate_group(statement, name)
            gates[name] = [match.end() if match and match.start(group) >= 0 else _NEVER for match in matches]
        may_default = matches if statement.has_several_groups else list(map(_NEVER.__gt__, begins))
        found.append(
            Found([[match and match[field.group] for match in matches] for field in statement.fields], may_default)
        )
    return found


def _first_matches(
    statement: Statement, text: str, begins: Sequence[int], ends: Sequence[int], budget: Budget
) -> Sequence[Match | None]:
    searched = list(map(le, begins, ends))
    searched[0] = searched[0] and ends[0] > 0
    matches = statement.pattern.search_each(text, compress(begins, searched), compress(ends, searched), budget)
    if len(matches) == len(ends):
        return matches
    in_turn = iter(matches)
    return [next(in_turn) if was_searched else None for was_searched in searched]
