"""Looks for a failed test in JSON, lines of JSON or XML, of a format that WebSed does not read.

No tool is known by name, and nothing is parsed, so a file that is cut short is judged too.
"""

from __future__ import annotations

import re

from websed.results.model import Problem
from websed.text.clean import count_lines

# These are matched in lower case. A quote with a backslash is within a text, where nothing counts.
_IS = rb'(?:"\s*:\s*"?|\s*=\s*["\']|>)'  # between a name and its value: in JSON, an attribute or an element
_TEST = rb"(?:test|spec(?=s)|suite|scenario|assertion|pickle|nodeid)"
_ABOUT_TESTS = rb'["<\s](?:[\w:-]{0,40}[_:-]|num|total|failed|passed|c?unit|open)?' + _TEST + rb"[\w-]{0,40}"
_NAMES_TESTS = rb'%s(?:"\s*:|=["\'])|<[\w:-]{0,40}%s|"type"\s*:\s*"%s"|opentest4j' % (_ABOUT_TESTS, _TEST, _TEST)
_TOTAL = (
    rb'["<\s](?:num_?|total_?|tests?_?(?:cases_?)?)?(?:failed|failures|unexpected)(?:_?(?:tests|specs|count|total))?'
    + _IS
    + rb'(?P<count>\d+)\b|["\s](?:error|errors|test_cases_aborted)'
    + _IS
    + rb"(?P<errors>[1-9])"
)
_FAILURE = (
    rb"(?:status|outcome|result|state|verdict|event|_value|incident type)(?<!expectedstatus)"
    + _IS
    + rb'(?:fail|failed|failure|broken|timed_?out|timeout|crashed)["\'<]|outcome'
    + _IS
    + rb'error["\'<]|(?:"success|"passed| success)'
    + _IS
    + rb"false\b|<(?:failure|failedtest|\w{1,40}_test_failure)[\s/>]|<(?:error|fatalerror|exception) file="
)
_RETRY = rb'retried"\s*:\s*true|status"\s*:\s*"flaky"'
_EVIDENCE_BYTES = 60  # on each side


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
        self._is_about_tests = self._is_about_tests or bool(re.search(_NAMES_TESTS, text))
        for total in re.finditer(_TOTAL, text):
            self._has_totals |= bool(total["count"])
            if not self._red_total and (total["errors"] or total["count"].strip(b"0")):
                self._red_total = self._problem(data, total)
        if not self._has_totals:
            for failure in re.finditer(_FAILURE, text):
                self._first_failure = self._first_failure or self._problem(data, failure)
                self._failures_not_retried += 1
            self._failures_not_retried -= len(re.findall(_RETRY, text))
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
        before = data[max(start - _EVIDENCE_BYTES, 0) : start + 1].rpartition(b"\n")[2]
        after = data[start + 1 : end + _EVIDENCE_BYTES].partition(b"\n")[0]
        line = self._line + data.count(b"\n", 0, start + 1)
        message = "It shows a failed test, in a format that WebSed does not read."
        return Problem(message, line, (before + after).decode(errors="ignore").strip())
