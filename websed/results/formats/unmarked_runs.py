"""Notices that a log ends in a run which nothing has marked the start of, after another run has ended."""

from __future__ import annotations

from itertools import islice

from websed.results.log_format import Found, LogFormat, match, on
from websed.results.model import Problem

# A row of progress, perhaps cut in its percentage. The second form is Mocha's.
_MARKS = r"(?:[.FEsSxXRu*]+(?: +\[[ \d%]*)?|  [.․,!]+)$"
_RED_MARKS = rf"(?=.*[FE!])(?=.*[.․]|FF|EE){_MARKS}"
_RED_SIGNS = ("..F", "..E", "..!", "F..", "E..", "!..", "․!", "!․", "FF\n", "EE\n")
_SHORT_RED_SIGNS = tuple(pair + end for mark in "FE!" for pair in (f".{mark}", f"{mark}.") for end in ("\n", "  "))
_MOST_ROWS = 20  # that are looked through for what came before them

_RUNNERS = (
    "pytest", "py.test", "-m unittest", "manage.py test", "rspec", "mocha", "jest", "vitest", "phpunit", "prove",
    "go test", "cargo test", "cargo nextest run", "dotnet test", "npm test", "yarn test",
)  # fmt: skip
_LAUNCHER = r"(?:(?:uv|poetry|pipenv|pdm|coverage) run |bundle exec |npx |python[\d.]* (?:-m )?)"
_FOLDER = r"(?:[^\s=]*/)?"
# As a CI server or `set -x` echoes it. One whose output goes elsewhere rightly shows none.
_COMMAND = (
    rf"(?:\$|\++) (?:\w+=\S* ){{0,20}}(?:{_FOLDER}{_LAUNCHER}){{0,3}}{_FOLDER}(?:{'|'.join(_RUNNERS)})(?: [^>|&]*)?$"
)
_COMMAND_SIGNS = tuple(before + runner for runner in _RUNNERS for before in (" ", "bin/", " ./"))


def _is_calm(line: str) -> bool:
    """Whether it is empty, or a row of marks that shows no failure."""
    return not line or (bool(match(_MARKS, line)) and not match(_RED_MARKS, line))


class UnmarkedRuns(LogFormat):
    """For the tools that may print only dots until their summary."""

    _unmarked_start: Problem | None = None
    _unmarked_end = 0  # the last line of what may be such a run
    _last_run_end: int | None = None
    _red_row: Problem | None = None  # the last that is surely of a new run of this tool

    def close(self) -> None:
        super().close()
        runs = self.findings.runs
        if runs and self._red_row and runs[-1].line < self._red_row.line:
            runs[-1].fail(self._red_row)
        if runs and self._unmarked_start and self._unmarked_end == self.log.number:
            if runs[-1].has_ended:
                runs[-1].die(self._unmarked_start)
            else:  # the marks may be its own, and then it has a better reason to give
                runs[-1].fail(self._unmarked_start)

    @on(_RED_MARKS, *_RED_SIGNS, *_SHORT_RED_SIGNS)
    def _red_marks(self, found: Found) -> None:
        for distance, line in enumerate(islice(self.log.lines_before(), _MOST_ROWS), 1):
            if self.log.number - distance == self._last_run_end or (self.name in line and match(_COMMAND, line)):
                self._red_row = self.problem("Another run of tests shows a failure, and has no summary.")
                break
            if not _is_calm(line):
                break
        self._sign_of_run(found)

    @on(_COMMAND, *_COMMAND_SIGNS)
    def _sign_of_run(self, found: Found) -> None:
        self._note_unmarked_start()
        self.log.follow(self._read_marks)

    def follow_marks(self) -> None:
        """Call it at a run's last line: any row of dots that comes next is another run's."""
        self._unmarked_start = None
        self._last_run_end = self.log.number
        self.log.follow(self._read_marks)

    def _read_marks(self, line: str) -> bool:
        if not _is_calm(line):
            return False
        if line not in ("", "...") and not self._unmarked_start:
            self._note_unmarked_start()
        self._unmarked_end = self.log.number
        return True

    def _note_unmarked_start(self) -> None:
        self._unmarked_start = self.problem("Another run of tests starts, and the log ends before its summary.")
        self._unmarked_end = self.log.number
