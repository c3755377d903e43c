"""What the logs of Jest, Vitest, Mocha and RSpec have in common."""

from __future__ import annotations

import re
import textwrap

from websed.limits import Budget
from websed.results.findings import Findings
from websed.results.log_format import Log, LogFormat
from websed.results.model import Run, Test, Totals


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def counts_in(summary: str) -> dict[str, int]:
    """Of "1 failed, 2 passed", by their words."""
    return {word: int(number) for number, word in re.findall(r"\b([0-9]{1,9}) (?:tests? )?([a-z]+)", summary)}


def seconds_of(milliseconds: str | None) -> float | None:
    if milliseconds is None:
        return None
    return int(milliseconds) / 1000


class SpecLog(LogFormat):
    def __init__(self, name: str, findings: Findings, budget: Budget, log: Log) -> None:
        self.unended: list[Run] = []  # several, if they run side by side
        self.details: dict[Test, list[list[str]]] = {}
        super().__init__(name, findings, budget, log)

    def begin(self) -> Run:
        run = super().begin()
        self.unended.append(run)
        return run

    def end(self, totals: Totals | None = None) -> Run:
        """Ends the latest run. What follows is part of the one before it, if that has not ended."""
        run = self.running()
        run.end(totals)
        self.unended.pop()
        if self.unended:
            self.run = self.unended[-1]
        return run

    def discard(self) -> None:
        if self.is_running:
            self.end().discard()

    def fail_to_start(self, message: str) -> None:
        self.end().fail(self.problem(message))

    def add_details(self, test: Test, lines: list[str]) -> None:
        """The list may still grow, and other tests may share it."""
        self.details.setdefault(test, []).append(lines)

    def message_of(self, lines: list[str]) -> str | None:
        """None stands for the first of the lines."""
        return None

    def close(self) -> None:
        worded: dict[tuple[int, ...], tuple[str, str | None]] = {}  # thousands of tests may share one long error
        for test, parts in self.details.items():
            key = tuple(map(id, parts))
            if key not in worded:
                self.budget.check()
                lines = [line for part in parts for line in part]
                worded[key] = textwrap.dedent("\n".join(lines)), self.message_of(lines)
            test.details, test.message = worded[key]
