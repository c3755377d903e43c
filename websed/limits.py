"""The operator's limits, and the clock that holds a run to them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import repeat
from math import inf
from time import monotonic
from typing import NamedTuple

from websed.errors import LimitExceeded, WrongBlock

MB = 1_000_000
_GRACE_SECONDS = 2


class Limits(NamedTuple):
    """The most time, memory and size that a page may take. The defaults suit a wiki whose authors are not trusted."""

    block_seconds: float = 30
    page_seconds: float = 30
    pattern_seconds: float = 5
    silence_seconds: float = 30
    block_bytes: int = 200_000
    blocks: int = 1_000
    pattern_size: int = 50_000
    steps: int = 100
    expression_depth: int = 100
    field_width: int = 10_000
    number_digits: int = 100
    document_bytes: int = 1_000 * MB
    held_bytes: int = 150 * MB
    archive_bytes: int = 1_000 * MB
    archive_members: int = 10_000
    documents: int = 10_000
    json_pages: int = 100
    crawl_pages: int = 10_000
    records: int = 1_000_000
    columns: int = 2_000
    output_bytes: int = 20 * MB
    markup_depth: int = 5_000
    page_depth: int = 10
    redirects: int = 10

    def passed(self, setting: str, what: str) -> LimitExceeded:
        """The error for a limit that was passed. `what` says what was too much."""
        return LimitExceeded(*self._refusal(setting, what))

    def too_big(self, setting: str, what: str, line: int | None = None) -> WrongBlock:
        """As `passed`, when the block itself is at fault."""
        return WrongBlock(*self._refusal(setting, what), line)

    def _refusal(self, setting: str, what: str) -> tuple[str, str]:
        return f"{what} (limits.{setting} is {getattr(self, setting):_})", "the operator can raise it in websed.toml"

    def check(self, setting: str, amount: float, what: str) -> None:
        """Raises LimitExceeded if the amount is over the limit `setting`."""
        if amount > getattr(self, setting):
            raise self.passed(setting, what)


# A person running the command waits as long as they like, and brings far larger inputs.
COMMAND_LIMITS = Limits(
    block_seconds=inf,
    page_seconds=inf,
    blocks=100_000,
    document_bytes=8_000 * MB,
    archive_bytes=8_000 * MB,
    archive_members=100_000,
    documents=1_000_000,
    json_pages=10_000,
    records=5_000_000,
    output_bytes=4_000 * MB,
)


class Budget:
    """The time that is left for some work, and the limit that set it."""

    def __init__(self, limits: Limits, shares_process: bool = False) -> None:
        self.limits = limits
        # Matching is faster while it keeps the interpreter's lock, but then nothing else in the process runs.
        self.shares_process = shares_process
        self._deadline = inf
        self._refusal = ("", "")

    def within(self, setting: str, what: str, own_seconds: float | None = None) -> Budget:
        """A budget that also ends at the limit `setting`, or after a block's own @timeout if that is sooner."""
        seconds = getattr(self.limits, setting)
        error = self.limits.passed(setting, f"{what} ran out of time")
        refusal = error.cause, error.mend
        if own_seconds is not None and own_seconds < seconds:
            seconds, refusal = own_seconds, (f"{what} ran out of time (@timeout is {own_seconds:g}s)", "allow it more")
        if monotonic() + seconds >= self._deadline:
            return self
        inner = Budget(self.limits, self.shares_process)
        inner._deadline, inner._refusal = monotonic() + seconds, refusal
        return inner

    def with_grace(self) -> Budget:
        """This budget with at least a moment left, for a page to show its blocks once they have used up its time."""
        longer = Budget(self.limits, self.shares_process)
        longer._deadline = max(self._deadline, monotonic() + _GRACE_SECONDS)
        longer._refusal = self._refusal
        return longer

    def left(self) -> float:
        """The seconds until the deadline, which may be infinite or negative."""
        return self._deadline - monotonic()

    def expired(self) -> LimitExceeded:
        """The error for this budget's running out."""
        return LimitExceeded(*self._refusal)

    def check(self) -> None:
        """Raises LimitExceeded if the time is up."""
        if monotonic() >= self._deadline:
            raise self.expired()

    def for_pattern(self, characters: int) -> float:
        """Seconds for one search. An honest pattern needs far less than the second per MB that is added."""
        return max(min(self.limits.pattern_seconds + characters / MB, self._deadline - monotonic()), 1e-6)

    def countdown(self, characters: int) -> Iterator[float]:
        """Seconds for each of many searches that share the time of one."""
        end = monotonic() + self.for_pattern(characters)
        return map(max, map(end.__sub__, iter(monotonic, None)), repeat(1e-6))
