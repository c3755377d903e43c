"""The newest run, in the few words that a title or a badge has room for."""

from __future__ import annotations

from typing import Any

from websed.errors import printable

Record = dict[str, Any]


class NewestRun:
    def __init__(self, record: Record) -> None:
        """`record` is the last of @runs."""
        self.name = record["run"]
        self.verdict: str = record["verdict"]
        self.problem: str | None = record["problem"]
        self.time: str | None = record["_time"]
        self._record = record

    @property
    def title(self) -> str:
        what = f"run {printable(self.name)}" if self.name else "test report"
        return f"{self.verdict.capitalize()}: {what}"

    @property
    def date(self) -> str | None:
        return self.time and self.time.partition("T")[0]

    @property
    def counts(self) -> str:
        counts = {word: self._record[word] for word in ("failed", "broken", "passed", "skipped")}
        counts["failed"] -= counts["broken"]  # as the page does, since a broken record is no test
        return ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
