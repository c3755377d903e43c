"""Watches for a death in a log whose tests the block finds with its own patterns."""

from __future__ import annotations

from websed.errors import Miss
from websed.limits import Budget
from websed.results.findings import Findings, as_cause
from websed.results.reading.log_reader import LogReader
from websed.text.chunks import Chunk


class DeathWatch:
    def __init__(self, budget: Budget, only_at_end: bool) -> None:
        self._findings = Findings(wants_passes=False)
        self._log = LogReader((), self._findings, budget)
        self._only_at_end = only_at_end

    def watch(self, chunk: Chunk) -> Chunk:
        self._log.feed(chunk.clean().data)
        return chunk

    def check(self) -> None:
        """Once every chunk has passed. Raises Miss if there was a death."""
        findings = self._findings
        if death := findings.final_death(self._log.number) if self._only_at_end else findings.death:
            raise Miss(as_cause(death), "to judge the tests alone, end the text before it with @to")
