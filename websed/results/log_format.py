"""A format that is read from the lines of a console log, which other tools may have written to as well."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, ClassVar, Protocol, TypeVar

from websed.limits import Budget
from websed.results.base import Format
from websed.results.findings import Findings
from websed.results.model import Problem, Run

# A pattern sees only this much of a line, so that no line can make it slow.
LONGEST_MATCHED = 4000

Found = re.Match[str]
Handler = TypeVar("Handler", bound=Callable[[Any, Found], None])
# Is given each line in turn. It returns False for the first that is not its own, which the rules then see.
Follower = Callable[[str], bool]


def match(pattern: str, line: str) -> Found | None:
    """For a follower. As a rule matches: from the start, and on no more of the line than is safe."""
    return re.match(pattern, line[:LONGEST_MATCHED])


class Log(Protocol):
    """The log, at the line that is being read. Each line is without its CI prefix, colour and trailing space."""

    number: int
    text: str

    def follow(self, follower: Follower) -> None:
        """Gives it the next lines, and keeps them from every rule: what a test prints is never a result or a death."""

    def keep(self, lines: list[str], line: str) -> None:
        """Adds the line to the list, and counts it towards the limit on what is held."""

    def forget(self, lines: list[str]) -> None:
        """Empties a list that `keep` has filled."""

    def strip_label(self, label: str) -> None:
        """Takes it off the start of this line, which the rules then see again, and of every later one."""

    def lines_before(self) -> Iterator[str]:
        """The nearest first, for about a megabyte. For what a tool prints before anything shows which tool it is."""


class Rule:
    def __init__(self, pattern: str, signs: tuple[str, ...], only_passes: bool, handler: Callable[..., None]) -> None:
        self.signs = signs
        self.only_passes = only_passes
        self.handler = handler
        self._pattern = pattern

    @cached_property
    def match(self) -> Callable[[str, int, int], Found | None]:
        """Compiled only once one of its signs is seen, which for most rules is never."""
        return re.compile(self._pattern).match


def on(pattern: str, *signs: str, only_passes: bool = False) -> Callable[[Handler], Handler]:
    """Calls the method for each line whose start matches. Of one format's rules, only the first that matches is called.

    Every such line must hold one of the `signs`. They are looked for at the speed of memory, and Python runs only for
    the lines that have one, so choose texts that are rare in other tools' output.

    A rule that names `only_passes` and skips, which the totals count anyway, is left out if only failures are wanted,
    and until some run has begun.
    """

    def mark(handler: Handler) -> Handler:
        rules = vars(handler).setdefault("rules", [])
        rules.insert(0, Rule(pattern, signs, only_passes, handler))  # decorators are applied from the bottom up
        return handler

    return mark


class LogRules:
    """The methods that are marked with `on`, in the order that they are written."""

    rules: ClassVar[tuple[Rule, ...]] = ()

    def __init_subclass__(cls) -> None:
        own = [rule for member in vars(cls).values() for rule in getattr(member, "rules", ())]
        cls.rules = (*cls.rules, *own)


class LogFormat(Format, LogRules):
    def __init__(self, name: str, findings: Findings, budget: Budget, log: Log) -> None:
        super().__init__(name, findings, budget)
        self.log = log
        self.run: Run | None = None  # the latest, whether or not it has ended
        self.reset()

    def reset(self) -> None:
        """Sets up what the format keeps for one run. It is called before the first line, and by `begin`."""

    def close(self) -> None:
        """Is called at the end of the log."""

    @property
    def cut_short(self) -> str:
        return f"The log ends before {self.title}'s summary."

    @property
    def is_running(self) -> bool:
        return self.run is not None and not self.run.has_ended and not self.run.is_discarded

    def begin(self) -> Run:
        """A run starts at this line. If the last one has not ended, it stays cut short."""
        self.run = self.findings.begin(self.name, self.log.number, self.log.text, self.cut_short)
        self.reset()
        return self.run

    def running(self) -> Run:
        """The run that this line is part of. In a quiet mode, nothing may have marked its start."""
        if self.run and self.is_running:
            return self.run
        return self.begin()

    def problem(self, message: str) -> Problem:
        """One that this line shows."""
        return Problem(message, self.log.number, self.log.text)
