"""The summary of a runner that WebSed does not read, where it counts failed tests.

Such a line is told by having only numbers and the few words that all summaries use.
"""

from __future__ import annotations

import re

from websed.results.findings import Findings
from websed.results.log_format import Found, Log, LogRules, on
from websed.results.model import Problem, Run

_TESTS = frozenset(
    noun + ending for noun in ("test", "spec", "scenario", "example", "assertion", "doctest") for ending in ("", "s")
)
_PASSES = frozenset({"pass", "passed", "passes", "passing", "success", "successes"})
_OTHER_WORDS = """
    fail fails failed failing failure failures error errors errored broken crashed invalid unexpected issue issues
    skip skips skipped ignored excluded pending pendings omissions notifications todo todos disabled filtered flaky
    undefined untested ambiguous incomplete inconclusive risky blacklisted canceled cancelled aborted deprecated
    warn warning warnings ok succeeded successful total totals summary result results done complete completed finished
    executed run runs ran notrun case cases suite suites file files feature features step steps properties checks
    property measured of out with and in after was were is are to build locally remotely
    ms s m h sec secs second seconds min mins
"""
_WORDS = _TESTS | _PASSES | frozenset(_OTHER_WORDS.split())

_LONGEST_SUMMARY = 300
_WORD = r"[^\W\d]+"
_EXPECTED = r"\d+ (?:failed as expected|(?:expected|known) (?:fail|issue)\w*)|expected fail\w*:? *\d+"
_COUNT = r"(?<![\d.:])(?P<before>\d+)(?:(?: out of | of |/)\d+)? (?:(?:test|spec|scenario|example|case|suite)s? ){0,2}"
_RED = (
    rf"(?:{_COUNT}(?:unexpected )?)?\b(?:fail(?:s|ed|ing|ures?)?|errors?)\b"
    r"(?=(?P<colon> ?[:=])? *(?P<after>\d+)\b(?![.:]\d)|)"
)


def counts_failures(line: str) -> bool:
    """Whether the line is a summary of tests, of which some failed."""
    if len(line) > _LONGEST_SUMMARY:
        return False
    line = re.sub(_EXPECTED, "", line.lower())
    label, counts = _without_label(line)
    if not _has_red_count(counts):
        return False
    words = _words_of(counts)
    if words & _TESTS or "executed" in words:
        return True
    if label:
        return bool(words & _PASSES and _words_of(label) & _TESTS)
    is_row_of_table = "  " in line and "=" not in line  # as each count has a line of its own
    return bool(words & _PASSES) or (is_row_of_table and not words & {"error", "errors", "file", "files"})


def _words_of(text: str) -> set[str]:
    return set(re.findall(_WORD, text))


def _without_label(line: str) -> tuple[str, str]:
    """What has other words may come first, as in `[info] ` or `Firefox 140 (Linux): `."""
    others = [word.end() for word in re.finditer(_WORD, line) if word[0] not in _WORDS]
    if not others:
        return "", line
    mark = re.compile(r"[:\]] |$").search(line, others[-1])
    assert mark
    return line[: mark.end()], line[mark.end() :]


def _has_red_count(counts: str) -> bool:
    """A word between two numbers has the first in `1 failed 2 passed`, and the second in `passed 2 failed 0`."""
    ends_in_number = re.search(r"\d\W*$", counts)
    for found in re.finditer(_RED, counts):
        before, colon, after = found.groups()
        number = after if after and (colon or ends_in_number or not before) else before
        if number and int(number):
            return True
    return False


class UnreadSummaries(LogRules):
    """One counts only after the last run that was read. Before that run's end, it may be what a test printed."""

    def __init__(self, findings: Findings, log: Log) -> None:
        self._findings = findings
        self._log = log
        self._summary: Problem | None = None
        self._progress_then: tuple[Run | None, bool] = None, False

    @on(r"\*\*\* [1-9]\d* failures? (?:is |are )?detected in ", " fail")  # Boost
    @on(r"(?:[\d:]+ \+\d+(?: ~\d+)? -\d+: )?Some tests failed\.$", " fail")  # Dart and Flutter
    @on(r"\*\* TEST (?:EXECUTE )?FAILED \*\*$", " FAIL")  # Xcode
    def _verdict(self, found: Found) -> None:
        self._note()

    @on(
        r"(?i).{0,200}?(?:\d (?:\w+ ){0,2}fail|fail\w*\W+\d)",
        " fail",
        " Fail",
        " FAIL",
        "Fail:",
        "Failed:",
        "Failures:",
    )
    def _counts(self, found: Found) -> None:
        if counts_failures(self._log.text):
            self._note()

    def _note(self) -> None:
        message = "A tool whose results WebSed does not read counts failed tests."
        self._summary = Problem(message, self._log.number, self._log.text)
        self._progress_then = self._progress()

    def _progress(self) -> tuple[Run | None, bool]:
        run = self._findings.last_run
        return run, bool(run and run.has_ended)

    def close(self) -> None:
        """Before the formats are closed, which ends the runs that have no last line of their own."""
        if self._summary and self._progress() == self._progress_then:
            self._findings.note_unread_summary(self._summary)
