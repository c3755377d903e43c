"""What two blocks must have in common, to share the tests that one of them has read."""

from __future__ import annotations


class ReadingKey:
    """Give it each line that takes effect, with those of used blocks in their place."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._judge: str | None = None

    def add(self, line: str) -> None:
        self._lines.append(line)

    def add_step(self, line: str, judges_runs: bool) -> None:
        if self._judge:
            return
        if judges_runs:
            self._judge = line
        else:
            self._lines.append(line)

    def lines(self) -> tuple[str, ...]:
        """Empty for a block with no @runs or @history."""
        return (*self._lines, self._judge) if self._judge else ()
