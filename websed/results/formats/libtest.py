"""What one of Rust's test binaries prints, from "running 4 tests" to "test result:"."""

from __future__ import annotations

import re
from collections import defaultdict

from websed.results.log_format import LONGEST_MATCHED, Log
from websed.results.model import Run, Status, Test, Totals

_STATUSES: dict[str, Status] = {"ok": "passed", "bench": "passed", "FAILED": "failed", "ignored": "skipped"}
# test cart::adds - should panic ... ok
_TEST = r"test (?P<name>\S.*?)(?: - should panic| - compile fail| - compile)? \.\.\.(?: (?P<rest>.*)|$)"
_STATUS = (
    r"(?P<word>ok|FAILED|ignored|bench)(?:, (?P<reason>.*)|: .*| \(.*\))?(?: <(?P<seconds>[0-9]{1,9}\.[0-9]+)s>)?$"
)
_PANIC = r"thread '(?P<thread>.*?)' (?:\([0-9]+\) )?panicked at (?P<rest>.*)"
_AFTER_PANIC = ("note: ", "stack backtrace:")
_LINES_IN_MESSAGE = 4


class Binary:
    def __init__(self, run: Run, planned: int, log: Log) -> None:
        self.run = run
        self._log = log
        self.planned = planned
        self.is_in_report = False  # below the results, where what the tests printed is shown
        self._tests: dict[str, Test] = {}
        self._output: defaultdict[str, list[str]] = defaultdict(list)
        self._speaker: str | None = None  # whose output this is
        self._awaited: str | None = None  # a test whose own output stands between its name and its result
        self._title = ""  # "failures:" or "successes:"
        self._listed: dict[str, int] | None = None  # the names right below that title, and their lines
        self._surely_own: set[str] = set()  # names that no captured output can have made up

    def read(self, text: str, line: int) -> None:
        head = text[:LONGEST_MATCHED]
        if text in ("failures:", "successes:"):
            self._title = text
            self._listed = {}
        elif self._title and (heading := re.match(r"---- (.+) stdout ----$", head)):
            self._begin_output(heading[1], line)
        elif self._listed is not None and re.match(r"    \S", text):
            self._listed[text.strip()] = line
        elif self.is_in_report or not self._read_result(head, line):
            self._keep_output(text)

    def is_ended_by(self, totals: Totals) -> bool:
        """A test may print the summary of another run."""
        if self.is_in_report and self._surely_own.isdisjoint(self._listed or ()):
            return False
        was_stopped_early = totals.failed > 0 and sum(totals) < self.planned  # by --fail-fast
        return sum(totals) == self.planned or (was_stopped_early and bool(self._listed))

    def end(self, totals: Totals) -> None:
        """Drops what only looked like a result, as far as the summary shows it."""
        failures = (self._listed or {}) if self._title == "failures:" and totals.failed else {}
        for name, line in failures.items():
            self._note(name, "failed", line)
        if len(failures) == totals.failed:
            self._drop([name for name in self._named("failed") if name not in failures])
        passes = self._named("passed")
        if len(passes) > totals.passed:  # trybuild lists its files as if they were tests
            self._drop([name for name in passes if ".rs" in name])
        self.run.end(totals)

    def report(self, suite: str | None) -> None:
        for name, test in self._tests.items():
            test.suite = suite
            test.test = "::".join(filter(None, [suite, name]))
            if test.status == "failed":
                test.details = "\n".join(self._output[name])
                test.message = panic_message(self._output[name]) or "It failed with no message."
            self.run.add(test)

    def _named(self, status: Status) -> list[str]:
        return [name for name, test in self._tests.items() if test.status == status]

    def _drop(self, names: list[str]) -> None:
        for name in names:
            del self._tests[name]

    def _note(self, name: str, status: Status, line: int) -> Test:
        test = self._tests.setdefault(name, Test(name, status, line, name=name))
        if status == "failed":
            test.status = status
        return test

    def _begin_output(self, name: str, line: int) -> None:
        if not self.is_in_report:
            self._surely_own = {name, *self._tests}
        self.is_in_report = True
        self._listed = None
        self._speaker = name
        if self._title == "failures:" and name not in self._tests:
            self._note(name, "failed", line)

    def _read_result(self, text: str, line: int) -> bool:
        if terse := re.match(r"(\S.*) --- FAILED$", text):
            self._note(terse[1], "failed", line)
            return True
        if started := re.match(_TEST, text):
            self._awaited = self._speaker = started["name"].rstrip()
            text = started["rest"] or ""
        result = re.match(_STATUS, text)
        if result and self._awaited:
            test = self._note(self._awaited, _STATUSES[result["word"]], line)
            test.message = result["reason"]
            test.duration = float(result["seconds"]) if result["seconds"] else None
            if test.status != "failed":
                self._log.forget(self._output.pop(self._awaited, []))
            self._awaited = self._speaker = None
        elif started:
            self._keep_output(text)
        return bool(started or result)

    def _keep_output(self, text: str) -> None:
        # With --nocapture, only its thread tells whose panic this is.
        if not self.is_in_report and not self._awaited and (panic := re.match(_PANIC, text[:LONGEST_MATCHED])):
            self._speaker = panic["thread"]
        if self._speaker and self._title != "successes:":
            self._log.keep(self._output[self._speaker], text)


def panic_message(output: list[str]) -> str | None:
    """What a failed test panicked with, or the error that it returned, or else the first thing that it printed."""
    lines = [text[:LONGEST_MATCHED].strip() for text in output]
    for number, text in enumerate(lines):
        if panic := re.match(_PANIC, text):
            return _panic_text(panic["rest"], lines[number + 1 : number + 1 + _LINES_IN_MESSAGE])
    errors = (text for text in lines if text.startswith(("Error: ", "error", "note: test did not panic")))
    return next(errors, None) or next(filter(None, lines), None)


def _panic_text(rest: str, following: list[str]) -> str:
    # Before Rust 1.73 the text began on this line, in quotes. Now only the place does.
    parts = [rest] if rest.startswith("'") else []
    for text in following:
        if not text or text.startswith(_AFTER_PANIC):
            break
        parts.append(text)
    return " ".join(parts) or f"panicked at {rest}"
