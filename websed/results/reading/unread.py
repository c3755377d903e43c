"""Notices failed tests in the output of tools that WebSed does not read, so that they never look green.

No tool is known by name. A report of JSON, lines of JSON or XML is searched and not parsed, so one that is cut short is
judged too. A summary in a log is told by having only numbers and the few words that all summaries use.
"""

from __future__ import annotations

import heapq
import re
from collections.abc import Iterator

from websed.matching.chunks import count_lines
from websed.results.format import Found, Log, LogRules, on
from websed.results.model import Findings, Problem, ToolRun

# For reports, in lower case. A quote with a backslash is within a text, where nothing counts.
_IS = rb'(?:"\s*:\s*"?|\s*=\s*["\']|>)'  # between a name and its value: in JSON, an attribute or an element
_TEST = rb"(?:test|spec(?=s)|suite|scenario|assertion|pickle|nodeid)"
_ABOUT_TESTS = rb'["<\s](?:[\w:-]{0,40}[_:-]|num|total|failed|passed|c?unit|open)?' + _TEST + rb"[\w-]{0,40}"
_NAMES_TESTS = rb'%s(?:"\s*:|=["\'])|<[\w:-]{0,40}%s|"type"\s*:\s*"%s"|opentest4j' % (_ABOUT_TESTS, _TEST, _TEST)
_TOTAL = (
    rb'["<\s](?:num_?|total_?|tests?_?(?:cases_?)?)?(?:failed|failures?|unexpected)'
    + rb"(?:_?(?:tests|testsuites|specs|count|total))?"
    + _IS
    + rb'(?P<count>\d+)\b|["\s](?:error|errors|test_cases_aborted)'
    + _IS
    + rb"(?P<errors>[1-9])"
)
_FAILURE = (
    rb"(?:status|outcome|result|state|verdict|event|action|_value|incident type)(?<!expectedstatus)"
    + _IS
    + rb'(?:fail|failed|failure|broken|timed_?out|timeout|crashed)["\'<]|outcome'
    + _IS
    + rb'error["\'<]|(?:"success|"passed| success)'
    + _IS
    + rb"false\b|<(?:failure|failedtest|\w{1,40}_test_failure)[\s/>]|<(?:error|fatalerror|exception) file="
)
_RETRY = rb'retried"\s*:\s*true|status"\s*:\s*"flaky"'

# Each match of those patterns holds one of these, near which alone it is looked for.
_TEST_LITERALS = (b"test", b"specs", b"suite", b"scenario", b"assertion", b"pickle", b"nodeid")
_TOTAL_LITERALS = (b"fail", b"unexpected", b"error", b"aborted")
_FAILURE_LITERALS = (
    b"fail",
    b"broken",
    b"timeout",
    b"timed",
    b"crashed",
    b"error",
    b"exception",
    b"success",
    b"passed",
)
_RETRY_LITERALS = (b"retried", b"flaky")
_NEAR_BYTES = 60  # on each side

# The words that summaries use.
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


class UnreadReport:
    """Looks for a failed test in a report of an unknown format.

    The report's totals decide, if it has any, since a failure may have been expected, or have passed on a retry.
    """

    def __init__(self) -> None:
        self._line = 1
        self._is_about_tests = False
        self._has_totals = False
        self._red_total: Problem | None = None
        self._first_failure: Problem | None = None
        self._failures_not_retried = 0

    def feed(self, data: bytes) -> None:
        """Searches some whole lines."""
        text = data.lower()
        self._is_about_tests = self._is_about_tests or any(_matches(_NAMES_TESTS, _TEST_LITERALS, text))
        for total in _matches(_TOTAL, _TOTAL_LITERALS, text):
            self._has_totals |= bool(total["count"])
            if not self._red_total and (total["errors"] or total["count"].strip(b"0")):
                self._red_total = self._problem(data, total)
        if not self._has_totals:
            for failure in _matches(_FAILURE, _FAILURE_LITERALS, text):
                self._first_failure = self._first_failure or self._problem(data, failure)
                self._failures_not_retried += 1
            self._failures_not_retried -= sum(1 for _ in _matches(_RETRY, _RETRY_LITERALS, text))
        self._line += count_lines(data)

    def failure(self) -> Problem | None:
        """The place that shows a failed test, if there is one. Call it once all is fed."""
        if not self._is_about_tests:
            return None
        if self._has_totals:
            return self._red_total
        return self._first_failure if self._failures_not_retried > 0 else None

    def _problem(self, data: bytes, found: re.Match[bytes]) -> Problem:
        start, end = found.span()
        before = data[max(start - _NEAR_BYTES, 0) : start + 1].rpartition(b"\n")[2]
        after = data[start + 1 : end + _NEAR_BYTES].partition(b"\n")[0]
        line = self._line + data.count(b"\n", 0, start + 1)
        message = "It shows a failed test, in a format that WebSed does not read."
        return Problem(message, line, (before + after).decode(errors="ignore").strip())


def _matches(pattern: bytes, literals: tuple[bytes, ...], text: bytes) -> Iterator[re.Match[bytes]]:
    """The pattern's matches in the text, which is searched only near the literals."""
    search = re.compile(pattern).search
    done = 0
    for position in heapq.merge(*(_positions(literal, text) for literal in literals)):
        if position >= done and (found := search(text, max(position - _NEAR_BYTES, done), position + _NEAR_BYTES)):
            done = found.end()
            yield found


def _positions(literal: bytes, text: bytes) -> Iterator[int]:
    position = -1
    while (position := text.find(literal, position + 1)) >= 0:
        yield position


class UnreadSummaries(LogRules):
    """Notes a log's red summary, unless it is within a run that was read, where a test may have printed it."""

    def __init__(self, findings: Findings, log: Log) -> None:
        self._findings = findings
        self._log = log
        # By the latest run then, and whether it had ended.
        self._summaries: dict[tuple[ToolRun | None, bool], Problem] = {}

    @on(r"\*\*\* [1-9]\d* failures? (?:is |are )?detected in ", " fail")  # Boost
    @on(r"(?:[\d:]+ \+\d+(?: ~\d+)? -\d+: )?Some tests failed\.$", " fail")  # Dart and Flutter
    @on(r"\*\* TEST (?:EXECUTE )?FAILED \*\*$", " FAIL")  # Xcode
    def _verdict(self, found: Found) -> None:
        self._note()

    @on(
        # The number is no part of a test's name, nor its seconds: a verbose log has many such lines.
        r"(?i).{0,200}?(?:\b\d++ (?:\w+ ){0,2}fail|fail\w*\W+\d++(?!\.\d+s))",
        " fail",
        " Fail",
        " FAIL",
        "Fail:",
        "Failed:",
        "Failures:",
    )
    def _counts(self, found: Found) -> None:
        if _counts_failures(self._log.text):
            self._note()

    def _note(self) -> None:
        message = "A tool whose results WebSed does not read counts failed tests."
        run = self._findings.last_run
        self._summaries[run, bool(run and run.has_ended)] = Problem(message, self._log.number, self._log.text)

    def close(self) -> None:
        """Notes the last summary that counts. Call it before the formats are closed.

        Closing them ends the runs that have no last line of their own, which would then seem to enclose whatever
        follows.
        """
        for (run, had_ended), summary in self._summaries.items():
            # A run that was discarded since may itself be what a test printed.
            if run is None or (run.has_ended == had_ended and not run.is_discarded):
                self._findings.note_unread_summary(summary)


def _counts_failures(line: str) -> bool:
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
    """Parts a line into a label with other words, such as `[info] ` or `Firefox 140 (Linux): `, and the rest."""
    others = [word.end() for word in re.finditer(_WORD, line) if word[0] not in _WORDS]
    if not others:
        return "", line
    mark = re.compile(r"[:\]] |$").search(line, others[-1])
    assert mark
    return line[: mark.end()], line[mark.end() :]


def _has_red_count(counts: str) -> bool:
    """Whether failures or errors are counted above zero.

    A word between two numbers has the first in `1 failed 2 passed`, and the second in `passed 2 failed 0`.
    """
    ends_in_number = re.search(r"\d\W*$", counts)
    for found in re.finditer(_RED, counts):
        before, colon, after = found.groups()
        number = after if after and (colon or ends_in_number or not before) else before
        if number and int(number):
            return True
    return False
