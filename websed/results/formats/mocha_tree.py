"""The tree that Mocha's `spec` reporter prints, in which only the indent tells a suite from a test's own output."""

from __future__ import annotations

import re

from websed.results.formats.spec_log import indent_of
from websed.results.model import Status, Test

# What a stack trace or a printed object looks like, and a title does not.
_OUTPUT = r"at .*[):0-9]$|[\]}'\"]\W*$|[\w$]+: (?:['\"\[{0-9]|true|false|null|undefined)|.*[,{\[;]$|[0-9]+\) "
_DEEPEST = 50


class Tree:
    def __init__(self) -> None:
        self.tests: list[Test] = []
        # The number of tests before the latest line that looks like the top of a run.
        self.top: int | None = None
        self._suites: list[str] = []

    def read(self, lines: list[str], first_number: int) -> None:
        """The lines between two marked tests, which hold the suites' titles and the pending tests."""
        for index, line in enumerate(lines):
            depth, is_odd = divmod(indent_of(line) - 2, 2)
            title = line.strip()
            if is_odd or not 0 <= depth <= min(len(self._suites), _DEEPEST) or re.match(_OUTPUT, title[:200]):
                continue
            if title.startswith("- "):
                self.add(title[2:], "skipped", depth, first_number + index)
                continue
            self._suites[depth:] = [title]
            # Mocha starts with two empty lines, and puts none between a title and its first test.
            above = lines[max(index - 2, 0) : index]
            if depth == 0 and above == ["", ""] and all(lines[index:]):
                self.top = len(self.tests)

    def add(self, title: str, status: Status, depth: int, line: int) -> Test:
        suites = self._suites[:depth]
        test = Test(" ".join([*suites, title]), status, line, " ".join(suites) or None, title)
        self.tests.append(test)
        return test

    def having(self, status: Status, start: int = 0) -> list[Test]:
        return [test for test in self.tests[start:] if test.status == status]
