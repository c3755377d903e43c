"""What an aggregate must say of itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, ClassVar

from websed.records.environment import Environment
from websed.records.values import Column, Value, present_values

State = Any
EVERYTHING = ()  # the key of the one group that holds all records


class Aggregate:
    """One call of an aggregate, with a state for each group.

    Records arrive in parts. Each part gets a state from `start`, and `merge` joins the states, so no part is kept.
    """

    # If true, its argument is a condition, which may be left out.
    takes_condition: ClassVar[bool] = False
    # If set, it takes two or more arguments, as shown here, and each value is a tuple of them.
    row_usage: ClassVar[str] = ""
    row_names: Sequence[str] = ()  # those arguments, as they were written

    def __init__(self, argument: str, environment: Environment) -> None:
        self.argument = argument  # as it was written, for messages
        self.environment = environment
        self.states: dict[Value, State] = {}

    def start(self, values: Column) -> State:
        """The state of some values. There is at least one, and none is absent or empty."""
        raise NotImplementedError

    def merge(self, earlier: State, later: State) -> State:
        raise NotImplementedError

    def result(self, state: State) -> Value:
        return state

    def add(self, column: Column, keys: Sequence[Value] | None) -> None:
        """`keys` has each record's group, or is None if they are all in one."""
        for key, values in _grouped(column, keys).items():
            present = present_values(values)
            if not present:
                continue
            state = self.start(present)
            if key in self.states:
                state = self.merge(self.states[key], state)
            self.states[key] = state

    def value(self, key: Value) -> Value:
        """Absent for a group that had no value."""
        if key not in self.states:
            return None
        return self.result(self.states[key])


def _grouped(column: Column, keys: Sequence[Value] | None) -> dict[Value, Column]:
    if keys is None:
        return {EVERYTHING: column}
    groups: dict[Value, Column] = defaultdict(list)
    for key, value in zip(keys, column):
        groups[key].append(value)
    return groups
