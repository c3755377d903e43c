"""Shows each format the lines of a log that hold one of its signs. No Python runs for any other line."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from itertools import chain

from websed.errors import changed_meanwhile
from websed.limits import Budget
from websed.results.findings import Findings
from websed.results.formats import LOG_FORMATS
from websed.results.log_format import LONGEST_MATCHED, Follower, LogFormat, LogRules
from websed.results.reading.endings import Endings
from websed.results.reading.prefixes import time_in_prefix, without_label, without_prefix
from websed.results.reading.rule_book import RuleBook, lines_between, rule_book
from websed.results.reading.unread_summaries import UnreadSummaries
from websed.text.chunks import Sift, Unread
from websed.text.clean import count_lines

_LOOK_BACK_BYTES = 1_000_000
_LINES_BETWEEN_CHECKS = 256


class LogReader:
    """Feed it clean chunks of whole lines. It is the `Log` that its formats see."""

    def __init__(self, names: tuple[str, ...], findings: Findings, budget: Budget) -> None:
        self.number = 0
        self.text = ""
        self._findings = findings
        self._budget = budget
        self._names = names
        self._book = rule_book(names, wants_passes=False)
        self._awaits_run = findings.wants_passes  # until one begins, no line can be a pass
        self._formats: list[LogFormat] = [LOG_FORMATS[name](name, findings, budget, self) for name in names]
        self._summaries = UnreadSummaries(findings, self)
        self._owners: list[LogRules] = [*self._formats, Endings(findings, self), self._summaries]
        self._follower: Follower | None = None
        self._kept_bytes = 0
        self._labels: set[str] = set()

        self._data = b""
        self._whole: Unread | None = None  # if that was sifted
        self._sifting_book: RuleBook | None = None
        self._line_start = 0  # of the line that is being read
        self._position = 0  # of the first line that is not yet counted
        self._earlier: deque[bytes | Unread] = deque()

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
        self._fill_in()
        room = _LOOK_BACK_BYTES
        earlier = ((data, len(data)) for data in map(bytes, reversed(self._earlier.copy())))
        for data, end in chain([(self._data, self._line_start)], earlier):
            while end and room > 0:
                start = data.rfind(b"\n", 0, end - 1) + 1
                yield self._text_of(data[start:end])
                room -= end - start
                end = start

    def new_sift(self) -> Sift:
        self._sifting_book = self._book
        return self._book.sifted

    def feed(self, data: bytes, whole: Unread | None = None) -> None:
        """If `data` was sifted, `whole` is what it was before."""
        self._keep_for_looking_back(self._whole or self._data)
        self._data = data
        self._whole = whole
        self._position = self._line_start = 0
        self._read_lines_with_signs()
        self._follow_up_to(len(self._data))
        self.number += lines_between(self._data, self._position, len(self._data))

    def _read_lines_with_signs(self) -> None:
        """If the rules change, or sifted lines are put back, it starts again from where it is. Each happens once."""
        if self._needs_more_than_was_sifted():
            self._fill_in()
        book, data, offset = self._book, self._data, self._position
        for count, (start, signs) in enumerate(book.lines_with_signs(data[offset:]).items()):
            if count % _LINES_BETWEEN_CHECKS == 0:
                self._budget.check()
            self._follow_up_to(offset + start)
            self._move_to(offset + start)
            if not self._is_followed():
                self._apply_rules(signs)
            if self._awaits_run and self._findings.has_runs:
                self._awaits_run = False
                self._book = rule_book(self._names, wants_passes=True)
            was_filled_in = self._data is not data  # by a rule that looked back
            if was_filled_in or self._book is not book or (self._whole and self._needs_more_than_was_sifted()):
                self._read_lines_with_signs()
                return

    def _needs_more_than_was_sifted(self) -> bool:
        return bool(self._follower or self._labels) or self._book is not self._sifting_book

    def _fill_in(self) -> None:
        """Puts back the lines that were sifted out, and keeps its place among them."""
        if not self._whole:
            return
        whole = bytes(self._whole)
        if count_lines(whole) != count_lines(self._data):
            raise changed_meanwhile()
        lines_read = lines_between(self._data, 0, self._position)
        self._position = len(whole) - len(whole.split(b"\n", lines_read)[-1])
        self._line_start = whole.rfind(b"\n", 0, max(self._position - 1, 0)) + 1
        self._data = whole
        self._whole = None

    def close(self) -> None:
        if time := self._last_time():
            self._findings.note_time(time)
        self._summaries.close()
        for format in self._formats:
            format.close()
        # It and its formats refer to each other, so it is freed late, perhaps a thousand logs from now.
        self._data = b""
        self._earlier.clear()

    def _keep_for_looking_back(self, data: bytes | Unread) -> None:
        earlier = self._earlier
        earlier.append(data)
        if len(earlier) > 1 and len(data) < _LOOK_BACK_BYTES // 16 > len(earlier[-2]):  # a pipe gives small pieces
            earlier.append(b"".join(map(bytes, reversed([earlier.pop(), earlier.pop()]))))
        while sum(map(len, earlier)) - len(earlier[0]) >= _LOOK_BACK_BYTES:
            earlier.popleft()

    def _move_to(self, start: int) -> None:
        data = self._data
        end = data.index(b"\n", start) + 1
        self.number += 1
        if start > self._position:
            self.number += lines_between(data, self._position, start)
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
        was_read = False  # as part of a run
        for number, rule in self._book.rules_for(frozenset(signs)):
            owner = self._owners[number]
            if owner is served or (was_read and owner is self._summaries):
                continue
            if found := rule.match(text, 0, LONGEST_MATCHED):
                ended = run if (run := getattr(owner, "run", None)) and run.has_ended else None
                rule.handler(owner, found)
                if (run := getattr(owner, "run", None)) and run is not ended and not run.is_discarded:
                    was_read = True
                served = owner
        if self.text != text:  # it has lost a label
            self._apply_rules(signs)

    def _last_time(self) -> str | None:
        self._fill_in()
        last_line = self._data[self._data.rfind(b"\n", 0, -1) + 1 :]
        return time_in_prefix(last_line[:LONGEST_MATCHED].decode(errors="replace"))
