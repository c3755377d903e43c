"""Looks for a failed test in JSON, lines of JSON or XML, of a format that WebSed does not read.

No tool is known by name, and nothing is parsed, so a file that is cut short is judged too.
"""

from __future__ import annotations

import heapq
import re
from collections.abc import Iterator

from websed.results.model import Problem
from websed.text.clean import count_lines

# These are matched in lower case. A quote with a backslash is within a text, where nothing counts.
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
_TEST_SIGNS = (b"test", b"specs", b"suite", b"scenario", b"assertion", b"pickle", b"nodeid")
_TOTAL_SIGNS = (b"fail", b"unexpected", b"error", b"aborted")
_FAILURE_SIGNS = (b"fail", b"broken", b"timeout", b"timed", b"crashed", b"error", b"exception", b"success", b"passed")
_RETRY_SIGNS = (b"retried", b"flaky")
_NEAR_BYTES = 60  # on each side


def _matches(pattern: bytes, signs: tuple[bytes, ...], text: bytes) -> Iterator[re.Match[bytes]]:
    search = re.compile(pattern).search
    done = 0
    for position in heapq.merge(*(_positions(sign, text) for sign in signs)):
        if position >= done and (found := search(text, max(position - _NEAR_BYTES, done), position + _NEAR_BYTES)):
            done = found.end()
            yield found


def _positions(sign: bytes, text: bytes) -> Iterator[int]:
    position = -1
    while (position := text.find(sign, position + 1)) >= 0:
        yield position


class UnreadReport:
    """Its totals decide, if it has any, since a failure may have been expected, or have passed on a retry."""

    def __init__(self) -> None:
        self._line = 1
        self._is_about_tests = False
        self._has_totals = False
        self._red_total: Problem | None = None
        self._first_failure: Problem | None = None
        self._failures_not_retried = 0

    def feed(self, data: bytes) -> None:
        """Whole lines."""
        text = data.lower()
        self._is_about_tests = self._is_about_tests or any(_matches(_NAMES_TESTS, _TEST_SIGNS, text))
        for total in _matches(_TOTAL, _TOTAL_SIGNS, text):
            self._has_totals |= bool(total["count"])
            if not self._red_total and (total["errors"] or total["count"].strip(b"0")):
                self._red_total = self._problem(data, total)
        if not self._has_totals:
            for failure in _matches(_FAILURE, _FAILURE_SIGNS, text):
                self._first_failure = self._first_failure or self._problem(data, failure)
                self._failures_not_retried += 1
            self._failures_not_retried -= sum(1 for _ in _matches(_RETRY, _RETRY_SIGNS, text))
        self._line += count_lines(data)

    def failure(self) -> Problem | None:
        """Once all is fed."""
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
