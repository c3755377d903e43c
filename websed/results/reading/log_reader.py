"""Shows each format the lines of a log that hold one of its signs. No Python runs for any other line."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import stringzilla

from websed.limits import Budget
from websed.results.findings import Findings
from websed.results.formats import LOG_FORMATS
from websed.results.log_format import LONGEST_MATCHED, Follower, LogFormat, LogRules, Rule
from websed.results.reading.endings import Endings
from websed.results.reading.prefixes import time_in_prefix, without_label, without_prefix
from websed.results.reading.signs import SignSearch

_LOOK_BACK_BYTES = 1_000_000
_LINES_BETWEEN_CHECKS = 256


class _RuleBook:
    """The rules of some formats, each with the number of the format that it belongs to."""

    def __init__(self, kinds: Sequence[type[LogRules]], wants_passes: bool) -> None:
        self._rules = [
            (owner, rule)
            for owner, kind in enumerate(kinds)
            for rule in kind.rules
            if wants_passes or not rule.only_passes
        ]
        self._signs = list(dict.fromkeys(sign for _, rule in self._rules for sign in rule.signs))
        self.search = SignSearch([sign.encode() for sign in self._signs])
        self.rules_for = lru_cache(maxsize=4096)(self._rules_for)

    def _rules_for(self, sign_numbers: frozenset[int]) -> list[tuple[int, Rule]]:
        signs = {self._signs[number] for number in sign_numbers}
        return [(owner, rule) for owner, rule in self._rules if not signs.isdisjoint(rule.signs)]


@lru_cache(maxsize=64)
def _rule_book(names: tuple[str, ...], wants_passes: bool) -> _RuleBook:
    return _RuleBook([*map(LOG_FORMATS.__getitem__, names), Endings], wants_passes)


class LogReader:
    """Feed it clean chunks of whole lines. It is the `Log` that its formats see."""

    def __init__(self, names: tuple[str, ...], findings: Findings, budget: Budget) -> None:
        self.number = 0
        self.text = ""
        self._findings = findings
        self._budget = budget
        self._names = names
        self._book = _rule_book(names, wants_passes=False)
        self._awaits_run = findings.wants_passes  # until one begins, no line can be a pass
        self._formats: list[LogFormat] = [LOG_FORMATS[name](name, findings, budget, self) for name in names]
        self._owners: list[LogRules] = [*self._formats, Endings(findings, self)]
        self._follower: Follower | None = None
        self._kept_bytes = 0
        self._labels: set[str] = set()

        self._data = b""
        self._line_start = 0  # of the line that is being read
        self._position = 0  # of the first line that is not yet counted
        self._earlier: deque[bytes] = deque()

    def follow(self, follower: Follower) -> None:
        self._follower = follower

    def keep(self, lines: list[str], line: str) -> None:
        lines.append(line)
        self._kept_bytes += len(line) + 1
        self._budget.limits.check("held_bytes", self._kept_bytes, "the tests' own output is too large")

    def forget(self, lines: list[str]) -> None:
        self._kept_bytes -= sum(map(len, lines)) + len(lines)
        lines.clear()

    def strip_label(self, label: str) -> None:
        self._labels.add(label)
        self.text = without_label(self.text, self._labels)

    def lines_before(self) -> Iterator[str]:
        room = _LOOK_BACK_BYTES
        for data, end in [(self._data, self._line_start), *((data, len(data)) for data in reversed(self._earlier))]:
            while end and room > 0:
                start = data.rfind(b"\n", 0, end - 1) + 1
                yield self._text_of(data[start:end])
                room -= end - start
                end = start

    def feed(self, data: bytes) -> None:
        self._keep_for_looking_back(self._data)
        self._data = data
        self._position = 0
        self._read_lines_with_signs()
        self._follow_up_to(len(data))
        self.number += stringzilla.count(data, b"\n", self._position) if self._position < len(data) else 0

    def _read_lines_with_signs(self) -> None:
        offset = self._position
        for count, (start, signs) in enumerate(self._lines_with_signs(self._data[offset:])):
            if count % _LINES_BETWEEN_CHECKS == 0:
                self._budget.check()
            self._follow_up_to(offset + start)
            self._move_to(offset + start)
            if not self._is_followed():
                self._apply_rules(signs)
            if self._awaits_run and self._findings.has_runs:
                self._awaits_run = False
                self._book = _rule_book(self._names, wants_passes=True)
                self._read_lines_with_signs()
                return

    def close(self) -> None:
        self._findings.note_time(self._last_time())
        for format in self._formats:
            format.close()

    def _keep_for_looking_back(self, data: bytes) -> None:
        earlier = self._earlier
        earlier.append(data)
        if len(earlier) > 1 and len(data) < _LOOK_BACK_BYTES // 16 > len(earlier[-2]):  # a pipe gives small pieces
            earlier.append(b"".join(reversed([earlier.pop(), earlier.pop()])))
        while sum(map(len, earlier)) - len(earlier[0]) >= _LOOK_BACK_BYTES:
            earlier.popleft()

    def _lines_with_signs(self, data: bytes) -> Iterable[tuple[int, list[int]]]:
        """The start of each such line, and the numbers of its signs."""
        lines: dict[int, list[int]] = {}
        signs: list[int] = []
        end = 0
        for position, sign in self._book.search.hits(data):
            if position >= end:
                end = data.find(b"\n", position) + 1
                signs = lines[data.rfind(b"\n", 0, position) + 1] = []
            signs.append(sign)
        return lines.items()

    def _move_to(self, start: int) -> None:
        data = self._data
        end = data.index(b"\n", start) + 1
        self.number += 1
        if start > self._position:
            self.number += stringzilla.count(data, b"\n", self._position, start)
        self.text = self._text_of(data[start:end])
        self._line_start = start
        self._position = end

    def _text_of(self, line: bytes) -> str:
        text = without_prefix(line.decode(errors="replace"))
        return without_label(text, self._labels) if self._labels else text

    def _follow_up_to(self, end: int) -> None:
        """No line before `end` has a sign, so only a follower wants them."""
        while self._follower and self._position < end:
            self._move_to(self._position)
            self._is_followed()
            if self.number % _LINES_BETWEEN_CHECKS == 0:
                self._budget.check()

    def _is_followed(self) -> bool:
        follower = self._follower
        if follower is None:
            return False
        if not follower(self.text):
            if self._follower is follower:  # else it has handed over to another
                self._follower = None
            return False
        return True

    def _apply_rules(self, signs: list[int]) -> None:
        text = self.text
        served = None
        for owner, rule in self._book.rules_for(frozenset(signs)):
            if owner != served and (found := rule.match(text, 0, LONGEST_MATCHED)):
                rule.handler(self._owners[owner], found)
                served = owner
        if self.text != text:  # it has lost a label
            self._apply_rules(signs)

    def _last_time(self) -> str | None:
        last_line = self._data[self._data.rfind(b"\n", 0, -1) + 1 :]
        return time_in_prefix(last_line[:LONGEST_MATCHED].decode(errors="replace"))
