"""Minitest."""

from __future__ import annotations

from websed.results.log_format import Found, LogFormat, on
from websed.results.model import Totals


class Minitest(LogFormat):
    title = "Minitest"

    @on(r"Run options: .*--seed", "Run options: ")
    def _start(self, found: Found) -> None:
        self.begin()

    @on(
        r"(\d{1,9}) (?:runs|tests), \d+ assertions, (\d{1,9}) failures, (\d{1,9}) errors, (\d{1,9}) skips",
        " assertions, ",
    )
    def _summary(self, found: Found) -> None:
        ran, failed, errors, skipped = map(int, found.groups())
        self.running().end(Totals(ran - failed - errors - skipped, failed, errors, skipped))
