"""The state machine: what each statement has found so far in one document, or one record."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from websed.limits import Budget
from websed.match.statement import Statement
from websed.patterns.pattern import Pattern
from websed.records.batch import check_held
from websed.records.values import Column
from websed.text.chunks import CHUNK_START, Excerpt

if TYPE_CHECKING:
    from websed.patterns.pattern import Match

LAST_CHARACTERS = 2000  # characters in which to look for a last match first


class Observer(Protocol):
    """Is told of every match that is taken."""

    def matched(self, statement: Statement, piece: Excerpt, matches: Sequence[Match]) -> None: ...


class Found(NamedTuple):
    """What a statement found in each of several records: a column for each field.

    `may_default` is false where the statement was never searched for, or has several groups and never matched.
    """

    columns: list[Column]
    may_default: Sequence[object]


class LongValue:
    """A value with an end pattern. It is open until that matches, or the text ends."""

    def __init__(self, end_pattern: Pattern) -> None:
        self.end_pattern = end_pattern
        self.is_open = True
        self._parts: list[str] = []
        self._size = 0

    def extend(self, piece: Excerpt, start: int, end: int, budget: Budget, own_start: int = -1) -> int:
        """Takes the text up to the end pattern, or else to `end`. Returns where it stopped."""
        stop = self.end_pattern.search(piece.text, max(start, 0), end, budget)
        if stop and stop.start() == own_start:
            stop = self.end_pattern.search(piece.text, own_start + 1, end, budget)
        if stop:
            self.is_open, end = False, stop.start()
        self._parts.append(piece.between(start, end))
        self._size += len(self._parts[-1])
        budget.limits.check("held_bytes", self._size, "a value with an end_pattern is too long")
        return end

    def text(self) -> str:
        text = "".join(self._parts).rstrip()
        return re.sub(r"\A\s*\n", "", text) if text[:1].isspace() else text


class Search:
    """One statement's state. With `logs`, it also keeps every match of the current piece, for context."""

    def __init__(self, statement: Statement, budget: Budget, observer: Observer | None, logs: bool = False) -> None:
        self.statement = statement
        self.count = 0
        self.open_values: list[LongValue] = []
        self.log: tuple[list[int], list[Column]] | None = ([], [[] for _ in statement.fields]) if logs else None
        self._budget = budget
        self._observer = observer
        self._picked: list[Column] = [[] for _ in statement.fields]
        self._counts = [0] * len(statement.fields)
        self._waiting_gates: list[str] = []
        self._goes_on = logs or statement.pick not in (None, "first")

    @property
    def is_settled(self) -> bool:
        """Whether its one value for the whole text is known."""
        if self.statement.pick not in (None, "first") or not self.count:
            return False
        return not (self.open_values and self.count == 1)

    @property
    def is_looking(self) -> bool:
        return self._goes_on or not self.count

    def advance(self, piece: Excerpt, start: int, end: int, gates: dict[str, int]) -> None:
        """Searches `start:end`, and enters in `gates` where its first matches ended."""
        statement, text = self.statement, piece.text
        if self.open_values:
            start = max([value.extend(piece, CHUNK_START, end, self._budget) for value in self.open_values])
            self._close(start, gates)
        if statement.role != "field" or statement.pattern in piece.hopeless:
            return
        if self._goes_on and not statement.is_multi_line:
            self._take_every(piece, start, end, gates)
            return
        while self.is_looking and not self.open_values:
            if not (match := statement.pattern.search(text, start, end, self._budget)):
                return
            start = self.take(piece, match, end, gates)

    def take(self, piece: Excerpt, match: Match, end: int, gates: dict[str, int]) -> int:
        """Takes one match, and returns where to look for the next."""
        values: list[Column] = []
        stops = []
        for field in self.statement.fields:
            if field.end_pattern and match.start(field.group) >= 0:
                value = LongValue(field.end_pattern)
                stops.append(value.extend(piece, match.start(field.group), end, self._budget, match.start()))
                self.open_values.append(value)
                values.append([value])
            else:
                values.append([match[field.group]])
        self._keep(piece, [match], values)
        self._waiting_gates = [name for name in self.statement.gates if self._took_part(name, match)]
        stop = max(stops, default=match.end())
        self._close(stop, gates)
        return max(stop, match.start() + 1)

    def _close(self, stop: int, gates: dict[str, int]) -> None:
        self.open_values = [value for value in self.open_values if value.is_open]
        if not self.open_values:
            for name in self._waiting_gates:
                gates.setdefault(name, stop)

    def _took_part(self, name: str, match: Match) -> bool:
        return match.start(gate_group(self.statement, name)) >= 0

    def _take_every(self, piece: Excerpt, start: int, end: int, gates: dict[str, int]) -> None:
        statement, text = self.statement, piece.text
        if statement.pick == "last" and not statement.gates and not self._observer:
            late = text.rfind("\n", start, max(end - LAST_CHARACTERS, start)) + 1
            if late and statement.pattern.search(text, late, end, self._budget):
                start = late
        for matches in statement.pattern.matches(text, start, end, self._budget):
            for name in statement.gates:
                if name not in gates and (first := next((m for m in matches if self._took_part(name, m)), None)):
                    gates[name] = first.end()
            self._keep(piece, matches, [[match[field.group] for match in matches] for field in statement.fields])

    def _keep(self, piece: Excerpt, matches: Sequence[Match], values: list[Column]) -> None:
        pick = self.statement.pick
        if pick in ("all", "sum"):
            for picked, column in zip(self._picked, values):
                picked += column
            check_held(self.count + len(matches), self._budget.limits)
        elif pick == "count":
            self._counts = [count + len(column) - column.count(None) for count, column in zip(self._counts, values)]
        elif pick == "last" or not self.count:
            self._picked = [column[-1:] if pick == "last" else column[:1] for column in values]
        self.count += len(matches)
        if self.log:
            self.log[0].extend([match.start() for match in matches])
            for logged, column in zip(self.log[1], values):
                logged += column
            check_held(len(self.log[0]), self._budget.limits)
        if self._observer:
            self._observer.matched(self.statement, piece, matches)

    def values(self) -> Column:
        """One value for each field, as its pick says."""
        pick = self.statement.pick
        if pick == "count":
            return [self.count] if len(self._counts) == 1 else self._counts
        if pick in ("all", "sum"):
            return [[value for value in picked if value is not None] or None for picked in self._picked]
        return [picked[0] if picked else None for picked in self._picked]


def gate_group(statement: Statement, name: str) -> int:
    """The group that must take part in a match for the precursor `name` to have matched."""
    return next((field.group for field in statement.fields if field.name == name and statement.has_several_groups), 0)


class Scope:
    """The statements that are searched in one document or record, fed a range of text at a time."""

    def __init__(self, searches: list[Search]) -> None:
        self.searches = searches
        self._passed: set[str] = set()

    def feed(self, piece: Excerpt, start: int, end: int, given: Sequence[Match | None] = ()) -> None:
        """`given` holds the match of record_line, or those of record_start and record_end, which set the range."""
        gates = dict.fromkeys(self._passed, start)
        closer = given[-1] if given else None
        piece.record_ends_at = end if closer and (len(given) == 1 or closer.end() < end) else -1
        for search in self.searches:
            statement = search.statement
            if all(name in gates for name in statement.precursors):
                search.advance(piece, max([start, *map(gates.__getitem__, statement.precursors)]), end, gates)
            if given and statement.role != "field" and (match := given[statement.role == "record_end"]):
                search.take(piece, match, end, gates)
        self._passed.update(gates)
        piece.record_ends_at = -1

    def patterns(self) -> tuple[list[Pattern], list[Pattern]]:
        """Those that could match in the next line, and those that could once one of the first has."""
        leading: list[Pattern] = []
        following: list[Pattern] = []
        for search in self.searches:
            statement = search.statement
            leading += [value.end_pattern for value in search.open_values]
            if search.is_looking:
                is_armed = self._passed.issuperset(statement.precursors) and not search.open_values
                (leading if is_armed else following).append(statement.pattern)
                following += [field.end_pattern for field in statement.fields if field.end_pattern]
        return leading, following

    def may_default(self, search: Search) -> bool:
        statement = search.statement
        return bool(search.count) or (
            self._passed.issuperset(statement.precursors) and not statement.has_several_groups
        )


def gathered(scopes: Sequence[Scope]) -> list[Found]:
    """For each statement, what it found in each scope."""
    return [
        Found(
            list(map(list, zip(*[search.values() for search in searches]))),
            [scope.may_default(search) for scope, search in zip(scopes, searches)],
        )
        for searches in zip(*[scope.searches for scope in scopes])
    ]
