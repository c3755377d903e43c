"""What working out a value depends on, beside its record: the decimal mark, the limits and the clock."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from websed.errors import Miss, quoted
from websed.limits import Budget
from websed.records.values import Column, Value, number, quick_numbers, shown

_stopped_at: ContextVar[float | None] = ContextVar("stopped_at", default=None)


class Environment:
    """The settings and the time under which one block works out its values."""

    def __init__(self, decimal: str, budget: Budget, extensions: Mapping[str, str], at: float | None = None) -> None:
        self.decimal = decimal  # the block's decimal mark
        self.budget = budget
        self.limits = budget.limits
        self.extensions = extensions  # the `module:attribute` of each of the operator's functions in the block
        self.now = now() if at is None else at

    def numbers(self, column: Column, what: str) -> Column:
        """The column as numbers. Absent values stay absent, and any other is a miss that names `what`."""
        numbers = quick_numbers(column, self.decimal)
        if numbers is not None:
            return numbers
        numbers = [number(value, self.decimal) for value in column]
        if numbers.count(None) == column.count(None):
            return numbers
        bad = next(value for value, converted in zip(column, numbers) if converted is None and value is not None)
        raise Miss(f"{what} is {quoted(shown(bad))}, which is not a number", self._mend(bad))

    def _mend(self, value: Value) -> str:
        if self.decimal == "." and number(value, ",") is not None:
            return "if the comma is its decimal mark, add '@decimal ,'"
        if self.decimal == "," and number(value, ".") is not None:
            return "remove @decimal"
        if isinstance(value, list):
            return "use len() or sum(), or another pick"
        return "capture only the digits, or leave such values out with @where"


def now() -> float:
    """The time in seconds since 1970. In a thread or process that only reads documents, use `Environment.now`."""
    stopped_at = _stopped_at.get()
    if stopped_at is not None:
        return stopped_at
    epoch = os.environ.get("SOURCE_DATE_EPOCH", "")
    if re.fullmatch(r"[0-9]{1,11}", epoch):
        return float(epoch)
    return time.time()


@contextmanager
def stopped_clock() -> Iterator[None]:
    """Makes `now` give one time throughout."""
    token = _stopped_at.set(now())
    try:
        yield
    finally:
        _stopped_at.reset(token)


def iso_time(unix_seconds: float | None) -> str | None:
    """A time in UTC, as in 2026-01-31T02:00:00Z."""
    if unix_seconds is None:
        return None
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(unix_seconds))
