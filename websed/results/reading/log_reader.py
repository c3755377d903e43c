"""Reads a console log: finds the lines that some format's rule may want, and calls the rules that match.

Each rule names literals, of which its lines hold one. A chunk is searched for them all at once, and no Python runs for
any other line. The prefix of a CI server is taken off here, once for all formats. Where nearly every line is a
result, a format takes whole stretches of them as columns.
"""

from __future__ import annotations

import re
import threading
from collections import Counter, deque
from collections.abc import Container, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain, count
from typing import Any, NamedTuple

import stringzilla

from websed.errors import Miss, changed_meanwhile
from websed.limits import Budget
from websed.matching.chunks import Chunk, ChunkFilter, Unread, count_lines
from websed.results.format import (
    LONGEST_MATCHED,
    Follower,
    Found,
    Log,
    LogFormat,
    LogRule,
    LogRules,
    Stretch,
    Taker,
    on,
)
from websed.results.formats import LOG_FORMATS
from websed.results.model import Findings, Problem, ToolRun, as_cause
from websed.results.reading.stretches import StretchCutter
from websed.results.reading.unread import UnreadSummaries

# What a CI server, Docker or the kernel puts before each line.
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d+)?"
_MOMENT = rf"\d{{4}}[-/]\d\d[-/]\d\d[T ]{_CLOCK}(?:Z|[-+]\d\d:?\d\d| UTC)?"
# Each takes just the space that it adds, since a tool's own indent has meaning.
_PREFIXES = (
    # GitHub Actions and Azure; `gh run view --log` adds the job and the step, and GitLab the stream.
    rf"(?:[^\t\n]{{1,200}}+\t[^\t\n]{{1,200}}+\t)?(?P<moment>{_MOMENT})(?: \d\d[OE][ +]?| |$)",
    # Jenkins' Timestamper, in a pipeline and as its pages show it; Buildkite; `ts`.
    rf"\[(?P<bracketed>{_MOMENT})\] ?",
    rf"\[{_CLOCK}\] ?",
    rf"{_CLOCK}(?:  | |$)",
    # GitHub's and Azure's marks on a line.
    r"##\[(?:error|warning|notice|group|command|debug|section)\]",
    # BuildKit, and Compose.
    r"#\d+ \d+\.\d+(?: |$)",
    r"[a-zA-Z0-9][\w.-]*[-_]\d+ +\|(?: |$)",
    # Turborepo, pnpm, Lerna and concurrently.
    r"[@\w][\w./-]*:test[\w:-]*:(?: |$)",
    r"(?:\.|[@\w.-]+/[\w./-]+) test[\w:-]*:(?: |$)",
    r"@[\w.-]+/[\w.-]+:(?: |$)",
    r"\[\d\d?\](?: |$)",
    # The kernel: its level, its clock, and the task that printed.
    r"(?:<\d+>)?\[ *\d+\.\d{1,9}\](?:\[ *[TC]\d+\])? ?",
    r"<\d>",
)
_MOST_NESTED = 4  # such as the kernel, in a container, in a job
_PREFIX = "|".join(f"(?:{prefix})" for prefix in _PREFIXES)
_prefix = re.compile(_PREFIX).match

# One search for each literal is quicker until it has gone through about this much in all, which takes as long as
# importing the library that searches for them all in one pass.
_BYTES_WORTH_AN_IMPORT = 100_000_000
_BYTES_WORTH_A_CALL = 1000

BYTES_FOR_EACH_LITERAL = 1000  # with literals closer than this, a prefilter does not pay

# Literals are looked for in windows that double, since a follower or a stretch may soon take the lines ahead.
_FIRST_WINDOW_BYTES = 32_768
_WINDOW_BYTES_AFTER_STRETCH = 150
_LEAST_STRETCH_BYTES = 300  # a shorter one is quicker line by line
_BYTES_BETWEEN_TRIES = 100  # once one was too short, and then further apart each time

_LOOK_BACK_BYTES = 1_000_000
_LINES_BETWEEN_CHECKS = 256

# As strsignal() words them.
_SIGNALS = (
    "Killed", "Terminated", "Segmentation fault", "Aborted", "Abort trap", "Bus error", "Illegal instruction",
    "Floating point exception", "Trace/breakpoint trap", "Hangup", "Alarm clock", "CPU time limit exceeded",
)  # fmt: skip
_SIGNAL = rf"(?P<signal>{'|'.join(_SIGNALS)})(?:: \d+)?"
_TIMED_OUT = 124  # the status that `timeout` gives
_FIRST_OF_SIGNALS = 129  # a shell gives 128 and the signal's number
_LAST_OF_SIGNALS = 159
_ASKED_TO_STOP = ("Terminated", "Hangup")  # as a server is, once the tests are over

# How many lines may follow, in a log that still ends in what they follow.
_AFTER_SIGNAL = 1
_AFTER_COMMAND = 10  # each tool that had called it says so too
_AFTER_REPORT = 300  # stacks and registers, or a table

# What is kept of a log, to say why it failed: its tail, and what led up to the first words of how something ended.
TAIL_BYTES = 2_000_000
_BYTES_BEFORE_ENDING = 20_000
_MOST_ENDINGS = 3

_MOST_EXPLAINED_STEPS = 200  # since each that fails is compared with every run so far


class Part(NamedTuple):
    """Whole lines that follow each other in a log."""

    first_line: int
    data: bytes

    @property
    def numbers(self) -> range:
        """The numbers of its lines, if they are clean."""
        return range(self.first_line, self.first_line + self.data.count(b"\n"))

    def last(self, count: int) -> Part:
        """Its last lines, up to this many."""
        excess = max(len(self.numbers) - count, 0)
        return Part(self.first_line + excess, self.data.split(b"\n", excess)[-1])


class LogReader:
    """Runs formats over a log. It is fed clean chunks of whole lines, and is the `Log` that its formats see."""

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
        self._endings = Endings(findings, self)
        self._owners: list[LogRules] = [*self._formats, self._endings, OtherFailures(findings, self), self._summaries]
        self._follower: Follower | None = None
        self._expected: tuple[Stretch, Taker, Follower | None] | None = None
        self._kept_bytes = 0
        self._labels: set[str] = set()

        self._data = b""
        self._whole: Unread | None = None  # what that was, if it was prefiltered
        self._prefilter_book: RuleBook | None = None
        self._line_start = 0  # of the line that is being read
        self._position = 0  # of the first line that is not yet counted
        self._window_bytes = _FIRST_WINDOW_BYTES
        self._forget_positions()
        self._earlier: deque[tuple[bytes | Unread, int]] = deque()  # each chunk, and the least size that it may have
        self._before_endings: list[Part] = []

    def follow(self, follower: Follower) -> None:
        self._follower = follower

    def expect(self, stretch: Stretch, take: Taker, follower: Follower | None = None) -> None:
        if self._position >= self._next_try:
            self._expected = stretch, take, follower

    def keep(self, lines: list[str], line: str) -> None:
        lines.append(line)
        self._kept_bytes += len(line) + 1
        self._budget.limits.check("held_bytes", self._kept_bytes, "the tests' own output is too large")

    def forget(self, lines: list[str]) -> None:
        self._kept_bytes -= sum(map(len, lines)) + len(lines)
        lines.clear()

    def strip_label(self, label: str) -> None:
        self._labels.add(label)
        self.text = _without_label(self.text, self._labels)

    def lines_before(self) -> Iterator[str]:
        self._fill_in()
        room = _LOOK_BACK_BYTES
        for data, end in self._chunks_up_to(self._line_start):
            while end and room > 0:
                start = data.rfind(b"\n", 0, end - 1) + 1
                yield self._text_of(data[start:end])
                room -= end - start
                end = start
            if room <= 0:
                return

    def excerpt(self, most_tail_lines: int) -> list[Part]:
        """The parts of the log that may say why it failed, in order. Call it after `close`, and before `let_go`."""
        parts = [self._part_up_to(len(self._data), TAIL_BYTES).last(most_tail_lines)]
        for part in reversed(self._before_endings):
            if (count := parts[0].first_line - part.first_line) > 0:
                parts.insert(0, Part(part.first_line, b"".join(part.data.splitlines(keepends=True)[:count])))
        return parts

    def let_go(self) -> None:
        """Frees the text and the formats. They refer back to the reader, so all could outlive a thousand more logs."""
        self._data = b""
        self._forget_positions()
        self._earlier.clear()
        self._before_endings.clear()
        self._follower = self._expected = None
        del self._formats, self._owners, self._endings, self._summaries

    def _chunks_up_to(self, end: int) -> Iterator[tuple[bytes, int]]:
        """This chunk and the earlier ones, nearest first, each with the position at which it ends."""
        earlier = (bytes(data) for data, _ in reversed(self._earlier.copy()))
        return chain([(self._data, end)], ((data, len(data)) for data in earlier))

    def _part_up_to(self, end: int, size: int) -> Part:
        """The whole lines in so many bytes before a position, which is the end of the last line that was counted."""
        pieces = []
        room = size
        for data, stop in self._chunks_up_to(end):
            pieces.append(data[max(stop - room, 0) : stop])
            room -= len(pieces[-1])
            if not room:
                break
        data = b"".join(reversed(pieces))
        data = data if room else data.partition(b"\n")[2]
        return Part(self.number + 1 - data.count(b"\n"), data)

    def new_filter(self) -> ChunkFilter:
        """A prefilter for the chunks to come, which another process may run."""
        self._prefilter_book = self._book
        return self._book.prefilter

    def feed(self, data: bytes, whole: Unread | None = None) -> None:
        """Reads a chunk. If `data` was prefiltered, `whole` is what it was before."""
        self._keep_for_looking_back(self._whole or self._data, len(self._data))
        self._data = data
        self._whole = whole
        self._position = self._line_start = 0
        self._forget_positions()
        self._read_chunk()
        self.number += _lines_between(self._data, self._position, len(self._data))

    def _forget_positions(self) -> None:
        """Drops what was found ahead in the chunk. Call it when the chunk or the rules change."""
        self._hits: list[tuple[int, list[int]]] = []  # the start and the literals of each line that has any, last first
        self._window_end = 0
        self._next_try = self._misses = 0
        self._limits: dict[Stretch, tuple[int, Iterator[int]]] = {}  # the next line that ends one, and those after it

    def _read_chunk(self) -> None:
        for turn in count():
            if turn % _LINES_BETWEEN_CHECKS == 0:
                self._budget.check()
            if self._whole and self._needs_every_line():
                self._fill_in()
            if self._position == len(self._data):
                return
            if self._expected:
                self._take_stretch(*self._expected)
                self._expected = None
            elif self._follower:
                self._move_to(self._position)
                if not self._is_followed():
                    self._notice_first_run()
                    start, literals = self._next_hit(self._line_start)
                    if start == self._line_start:
                        self._apply_rules(literals)
            else:
                start, literals = self._next_hit(self._position)
                if not literals:
                    return
                self._move_to(start)
                self._apply_rules(literals)

    def _notice_first_run(self) -> None:
        """Takes up the rules for passes, if they are wanted and a run has begun."""
        if self._awaits_run and self._findings.has_runs:
            self._awaits_run = False
            self._book = rule_book(self._names, wants_passes=True)
            self._forget_positions()

    def _next_hit(self, position: int) -> tuple[int, list[int]]:
        """The start and the literals of the first line from a position that has any, or else the chunk's end."""
        while True:
            hits = self._hits
            while hits:
                if hits[-1][0] >= position:
                    return hits[-1]
                hits.pop()
            data, start = self._data, max(position, self._window_end)
            if start == len(data):
                return start, []
            end = self._window_end = data.find(b"\n", start + self._window_bytes) + 1 or len(data)
            self._window_bytes = max(self._window_bytes, 2 * (end - start))
            self._hits = [*reversed(self._book.lines_with_literals(data, start, end).items())]

    def _take_stretch(self, stretch: Stretch, take: Taker, follower: Follower | None) -> None:
        """Gives a format the stretch that starts here, if there is one, and moves to its last line."""
        data, start, cutter = self._data, self._position, _cutter(stretch)
        is_hidden = self._follower != follower or self._labels or self._whole
        if not cutter.is_worth_it() or is_hidden:
            return
        end, columns = cutter.cut(data, start, self._limit_of(stretch))
        if end - start <= _LEAST_STRETCH_BYTES:
            self._misses += 1
            self._next_try = end + _BYTES_BETWEEN_TRIES * self._misses
            return
        self._misses = 0
        self._budget.check()
        step = cutter.lines_in_row
        numbers = range(self.number + step, self.number + step * len(columns[0]) + 1, step)
        if (left := take(numbers, *columns)) and follower:
            lines = data[start:end].split(b"\n", left[-1] + 1)
            for row in left:
                self.number, self.text = numbers[row], self._text_of(lines[row])
                follower(self.text)
        self.number = numbers[-1] - 1
        self._position = data.rfind(b"\n", 0, end - 1) + 1
        self._move_to(self._position)
        self._window_bytes = _WINDOW_BYTES_AFTER_STRETCH

    def _limit_of(self, stretch: Stretch) -> int:
        """The start of the next line that a rule wants for a literal that is not the stretch's own."""
        data = self._data
        if not stretch.literals:
            return len(data)
        if stretch not in self._limits:
            book = rule_book(self._names, wants_passes=True, without=stretch.literals)
            self._limits[stretch] = -1, book.matching(data, book.lines_with_literals(data, self._position))
        limit, later = self._limits[stretch]
        while limit < self._position:
            limit = next(later, len(data))
        self._limits[stretch] = limit, later
        return limit

    def _needs_every_line(self) -> bool:
        """Whether a line that the prefilter has emptied may be wanted by now."""
        return bool(self._follower or self._labels) or self._book is not self._prefilter_book

    def _fill_in(self) -> None:
        """Puts back the lines that the prefilter emptied, and keeps its place among them."""
        if not self._whole:
            return
        whole = bytes(self._whole)
        if count_lines(whole) != count_lines(self._data):
            raise changed_meanwhile()
        lines_read = _lines_between(self._data, 0, self._position)
        self._position = len(whole) - len(whole.split(b"\n", lines_read)[-1])
        self._line_start = whole.rfind(b"\n", 0, max(self._position - 1, 0)) + 1
        self._data = whole
        self._whole = None
        self._forget_positions()

    def close(self) -> None:
        """Notes the time of the last line, and closes the formats."""
        if time := self._last_time():
            self._findings.note_time(time)
        self._summaries.close()
        for format in self._formats:
            format.close()

    def _keep_for_looking_back(self, data: bytes | Unread, least_size: int) -> None:
        earlier = self._earlier
        if earlier and len(data) < _LOOK_BACK_BYTES // 16 > len(earlier[-1][0]):  # a pipe gives small pieces
            data = bytes(earlier.pop()[0]) + bytes(data)
            least_size = len(data)
        earlier.append((data, least_size))
        while sum(size for _, size in earlier) - earlier[0][1] >= TAIL_BYTES:
            earlier.popleft()

    def _move_to(self, start: int) -> None:
        data = self._data
        end = data.index(b"\n", start) + 1
        self.number += 1
        if start > self._position:
            self.number += _lines_between(data, self._position, start)
        self.text = self._text_of(data[start:end])
        self._line_start = start
        self._position = end

    def _text_of(self, line: bytes) -> str:
        text = without_prefix(line.decode(errors="replace"))
        return _without_label(text, self._labels) if self._labels else text

    def _is_followed(self) -> bool:
        """Offers this line to the follower, and says whether it was taken."""
        follower = self._follower
        if follower is None:
            return False
        if not follower(self.text):
            if self._follower is follower:  # else it has handed over to another
                self._follower = None
            return False
        return True

    def _apply_rules(self, literals: list[int]) -> None:
        """Calls each owner's first rule that matches this line."""
        text = self.text
        served = None
        was_read = False  # as part of a run
        for number, rule in self._book.rules_for(frozenset(literals)):
            owner = self._owners[number]
            if owner is served or (was_read and owner is self._summaries):
                continue
            if found := rule.match(text, 0, LONGEST_MATCHED):
                ended = run if (run := getattr(owner, "run", None)) and run.has_ended else None
                rule.handler(owner, found)
                if (run := getattr(owner, "run", None)) and run is not ended and not run.is_discarded:
                    was_read = True
                served = owner
                if owner is self._endings and len(self._before_endings) < _MOST_ENDINGS:
                    self._fill_in()
                    self._before_endings.append(self._part_up_to(self._position, _BYTES_BEFORE_ENDING))
        if self.text != text:  # it has lost a label
            self._apply_rules(literals)
        if self._awaits_run:
            self._notice_first_run()

    def _last_time(self) -> str | None:
        self._fill_in()
        last_line = self._data[self._data.rfind(b"\n", 0, -1) + 1 :]
        return _time_in_prefix(last_line[:LONGEST_MATCHED].decode(errors="replace"))


class Endings(LogRules):
    """The rules for how things ended, whichever tool ran the tests: a death, a failed command, or the job's own
    verdict.

    Each pattern is a whole line as the shell, the kernel, a build tool or the CI server prints it, since a test's name
    or output may speak of such things too.
    """

    def __init__(self, findings: Findings, log: Log) -> None:
        self._findings = findings
        self._log = log

    def _problem(self, message: str) -> Problem:
        return Problem(message, self._log.number, self._log.text)

    # Deaths

    # Alone, or after the dots of a run that it ended; as a script's shell reports it; and as make does.
    @on(rf"(?:\S+\.\w+ )?[.FEsSxXR]*{_SIGNAL}(?: \(core dumped\))?$", *_SIGNALS)
    @on(rf"(?:.*\s)?\S+: (?:line )?\d+: +\d+ {_SIGNAL}(?: |$)", *_SIGNALS)
    @on(rf"(?:\S*make(?:\[\d+\])?): \*\*\* \[.*\] {_SIGNAL}", *_SIGNALS)
    def _signal(self, found: Found) -> None:
        problem = self._problem(f"The run was ended by a signal: {found['signal'].lower()}.")
        self._findings.note_death(problem, None if found["signal"] in _ASKED_TO_STOP else _AFTER_SIGNAL)

    @on(r"[.FEsSxXR]*Fatal Python error: ", "Fatal Python error: ")
    @on(r"# A fatal error has been detected by the Java Runtime", "# A fatal error has been")
    @on(r"FATAL ERROR: .*JavaScript heap out of memory", "heap out of memory")
    def _crash(self, found: Found) -> None:
        self._findings.note_death(self._problem("The process that ran the tests crashed."), _AFTER_REPORT)

    @on(r"Kernel panic - not syncing", "Kernel panic - ")
    @on(r"(?:Internal error: )?Oops[: ].*\[#\d+\]", "Oops")
    @on(
        r"(?:watchdog: )?BUG: (?:soft lockup|kernel NULL pointer|unable to handle)|kernel BUG at ",
        "BUG: ",
        "kernel BUG at ",
    )
    def _panic(self, found: Found) -> None:
        self._findings.note_death(self._problem("The kernel crashed."), _AFTER_REPORT)

    @on(
        r"(?:Error: )?The (?:job|action|task) .*(?:exceeded the maximum|has timed out|ran longer than the maximum)",
        "the maximum",
        "has timed out",
    )
    @on(r"The job exceeded the maximum (?:time limit|log length)", "the maximum")
    @on(r"No output has been received in the last |Too long with no output", "No output has been", "Too long with no")
    @on(r"ERROR: Job failed: execution took longer than", "execution took longer")
    @on(r"Build timed out \(after |Timeout has been exceeded$", "Build timed out", "Timeout has been exceeded")
    def _timeout(self, found: Found) -> None:
        self._findings.note_death(self._problem("The job ran out of time."))

    @on(r"(?:Error: )?The [oO]peration was cancell?ed\.$", "peration was cancel")
    @on(r"(?:Error: )?The runner has received a shutdown signal", "received a shutdown signal")
    @on(r"ERROR: Job failed(?: \(system failure\)|: cancell?ed)", "Job failed")
    @on(r"Finished: ABORTED$|Build was aborted$", "Finished: ", "Build was aborted")
    @on(r"Done: Job Cancelled$|# Received cancellation signal", "Job Cancelled", "Received cancellation")
    def _cancelled(self, found: Found) -> None:
        self._findings.note_death(self._problem("The job was cancelled."))

    # The job's own verdict

    @on(r"(?:Error: )?Process completed with exit code (?P<code>-?\d{1,12})\.$", "with exit code ")
    @on(r"ERROR: Job failed: (?:command terminated with )?exit (?:code|status) (?P<code>\d{1,12})", "Job failed")
    @on(r"(?:Bash|Cmd\.exe|PowerShell) exited with code '(?P<code>-?\d{1,12})'", "exited with ")
    @on(r"Done\. Your build exited with (?P<code>\d{1,12})\.$", "exited with ")
    @on(r"(?:\S+ )?Error: The command exited with status (?P<code>-?\d{1,12})", "exited with ")
    @on(r"ERROR: script returned exit code (?P<code>-?\d{1,12})$", "returned exit code")
    @on(r"Exited with code (?:exit status )?(?P<code>\d{1,12})$", "Exited with code")
    def _job_status(self, found: Found) -> None:
        if found["code"] == "0":
            self._findings.note_job_success()
        else:
            self._findings.note_job_failure(self._exit_of("The job", found))
            self._note_if_killed("The job", found)

    @on(r"Finished: (?:FAILURE|UNSTABLE)$", "Finished: ")
    @on(r"ERROR: Job failed", "Job failed")
    @on(r"Your build has been stopped\.$", "build has been stopped")
    def _job_failed(self, found: Found) -> None:
        self._findings.note_job_failure(self._problem("The job failed."))

    @on(r"Finished: SUCCESS$", "Finished: ")
    @on(r"Job succeeded$", "Job succeeded")
    def _job_succeeded(self, found: Found) -> None:
        self._findings.note_job_success()

    # What ran the tests.

    @on(r"The command \".*\" (?:failed and )?exited with (?P<code>[1-9]\d{0,11})", "exited with ")
    @on(r"\S*make(?:\[\d+\])?: \*\*\* \[.*\] Error (?P<code>\d{1,12})$", ": *** [")
    @on(r" *[\w.-]+: FAIL code (?P<code>-?\d{1,12})", ": FAIL code ")
    @on(r"(?:ERROR: )?.*did not complete successfully: exit code: (?P<code>\d{1,12})$", "successfully: exit code")
    def _command_status(self, found: Found, trailing_lines: int | None = _AFTER_COMMAND) -> None:
        self._findings.note_command_failure(self._exit_of("A command", found), trailing_lines)
        if self._findings.has_runs:
            self._note_if_killed("A command", found)

    # A server's log ends in these too, when it is stopped.
    @on(r"(?:error | ?ELIFECYCLE\s+)Command failed with exit code (?P<code>\d{1,12})", "with exit code ")
    @on(r"[\w.-]+[-_]\d+ exited with code (?P<code>[1-9]\d{0,11})$(?<!137)(?<!143)", "exited with ")
    def _script_status(self, found: Found) -> None:
        self._command_status(found, None)

    @on(r"ERROR: +[\w.-]+: commands failed$", ": commands failed")
    @on(r"nox > Session \S+ failed", "nox > Session")
    @on(r"npm (?:ERR!|error) (?:Test failed|Lifecycle script `test)", "npm ERR!", "npm error")
    @on(r"ninja: build stopped: ", "ninja: build stopped")
    @on(r"rake aborted!$", "rake aborted!")
    def _command_failed(self, found: Found, trailing_lines: int | None = _AFTER_COMMAND) -> None:
        when = " after the tests had started" if self._findings.has_runs else ""
        self._findings.note_command_failure(self._problem(f"A command failed{when}."), trailing_lines)

    @on(r"npm (?:ERR!|error) (?:code ELIFECYCLE|Lifecycle script)", "npm ERR!", "npm error")
    def _script_failed(self, found: Found) -> None:
        self._command_failed(found, None)

    # From nyc, c8 and Vitest; from Jest; and from SimpleCov.
    @on(r"ERROR: (?:Coverage for|Uncovered) .*(?:does not meet|exceed) .*threshold", "threshold")
    @on(r"Jest: (?:.*threshold|Coverage data for .* was not found)", "Jest: ")
    @on(r"(?:\w+ c|C)overage .*(?:is below the expected minimum|has dropped by)", "expected minimum", "has dropped by")
    def _coverage_gate(self, found: Found) -> None:
        self._findings.note_command_failure(self._problem("The coverage is below its threshold."), _AFTER_REPORT)
        self._findings.note_other_failure("coverage", self._problem("The coverage is below its threshold."))

    @on(r"(?:==[0-9]+==ERROR|SUMMARY): (?P<tool>(?:Leak|Address|Thread|Memory)Sanitizer): ", "Sanitizer: ")
    def _sanitizer(self, found: Found) -> None:
        self._findings.note_command_failure(self._problem(f"{found['tool']} found an error."), _AFTER_REPORT)
        self._findings.note_other_failure("sanitizer", self._problem(f"{found['tool']} found an error."))

    def _exit_of(self, what: str, found: Found) -> Problem:
        return self._problem(f"{what} ended with exit code {int(found['code'])}.")

    def _note_if_killed(self, what: str, found: Found) -> None:
        status = int(found["code"])
        if status == _TIMED_OUT or _FIRST_OF_SIGNALS <= status <= _LAST_OF_SIGNALS:
            self._findings.note_death(self._problem(f"{what} was killed, with exit code {status}."))


class OtherFailures(LogRules):
    """The rules for what a failed test does not explain: a runner that stopped at it, or another failure beside it.

    They break no log, since the test has failed it already. They keep `@accept` from passing it.
    """

    def __init__(self, findings: Findings, log: Log) -> None:
        self._findings = findings
        self._log = log
        self._failed_steps: Counter[str] = Counter()

    def _note(self, kind: str, message: str) -> None:
        self._findings.note_other_failure(kind, Problem(message, self._log.number))

    # pytest and its xdist; Jest; Vitest and nextest; Maven's later modules.
    @on(r"!+ .*(?:stopping after \d+ failure|errors? during collection)", "stopping after ", "during collection")
    @on(r"Test Suites: .*\b\d+ of \d+ total", "Test Suites: ")
    @on(r" *(?:Canceling|Cancelling) (?:test run )?due to ", "ing due to ", "ing test run due to ")
    @on(r" *warning: \d+/\d+ tests? w(?:as|ere) not run", " not run")
    @on(r"\[INFO\] \S.* \.* ?SKIPPED$", " SKIPPED")
    def _stopped(self, found: Found) -> None:
        if not found[0].startswith("Test Suites") or _has_unrun_suites(found[0]):
            self._note("stop", "The runner stopped early, so some tests did not run.")

    # The command itself, as a shell or a CI server repeats it, for the runners that stop and say nothing.
    @on(
        r"(?:Run |\$ |\++ |> |\[command\])(?:.*[ /])?"
        r"(?:go test|gotestsum|mocha|jest|vitest|rspec|phpunit|unittest|ctest)\b"
        r".* --?(?:failfast|fail-fast|bail|stop-on-(?:failure|defect|error))(?![= ](?:false|0)\b)\b",
        *("-failfast", "-fail-fast", "--bail", "--stop-on-"),
    )
    def _told_to_stop(self, found: Found) -> None:
        self._note("stop", "The runner was told to stop at a failure, so some tests may not have run.")

    # Cargo says this of each target, and with --no-fail-fast goes on to count them. Its doctests come last.
    @on(r"error: test failed, to rerun pass (?!.*--doc)", "to rerun pass ")
    def _cargo_target_failed(self, found: Found) -> None:
        self._note("cargo", "Cargo stops at the first target that fails, unless it is given --no-fail-fast.")

    @on(r"error: \d+ targets? failed", "target failed", "targets failed")
    def _cargo_went_on(self, found: Found) -> None:
        self._findings.note_other_failure("cargo", None)

    # GCC, Clang and javac; TypeScript and MSBuild; rustc; Go; Maven. What configure tries is meant to fail.
    @on(r"(?!\S*conf(?:ig)?test)\S+\.(?:c|cc|cpp|cxx|h|hpp|java):\d+(?::\d+)?: (?:fatal )?error: ", " error: ")
    @on(r"\S.*(?:\(\d+,\d+\):|:\d+:\d+ -) error [A-Z]{1,4}\d+:", " error TS", " error CS", " error FS", " error C")
    @on(r"error: could not compile ", "could not compile ")
    @on(r"FAIL\s+\S+ \[(?:build|setup) failed\]", " failed]")
    @on(r"\[ERROR\] COMPILATION ERROR", "COMPILATION ERROR")
    def _compile_error(self, found: Found) -> None:
        self._note("build", "It also shows a compile error.")

    @on(r"\[ERROR\] Failed to execute goal (?!\S*(?:surefire|failsafe|scalatest))", "Failed to execute goal ")
    @on(r"Execution failed for task '(?:\S*:)?(?:compile|jacoco|(?![^:']*[tT]est))[^:']*'", "Execution failed for task")
    @on(r"Found [1-9]\d* errors?(?: in \d+ files?.*|\.)$", " error.", " errors.", " error in ", " errors in ")
    @on(r"✖ \d+ problems? \([1-9]", " problem (", " problems (")
    def _other_step(self, found: Found) -> None:
        self._note("step", "It also shows a failed check or step of the build.")

    # pytest-cov and coverage.py; Coverlet.
    @on(r"FAIL Required test coverage of |(?:ERROR: )?Coverage failure: ", "FAIL Required test", "Coverage failure: ")
    @on(r".*The \w+ \w+ coverage is below the specified ", "coverage is below the specified")
    def _coverage_gate(self, found: Found) -> None:
        self._note("coverage", "The coverage is below its threshold.")

    # Vitest and RSpec.
    @on(r" *Errors +[1-9]\d* errors?$", "Errors  ")
    @on(r"\d+ examples?, .*errors? occurred outside of examples", "occurred outside of examples")
    def _error_outside_tests(self, found: Found) -> None:
        self._note("outside", "It also shows an error outside the tests.")

    # A step of GitHub Actions or Travis, an environment of tox, or a session of nox.
    @on(r"(?:Error: )?(?P<of>Process completed) with exit code [1-9]", "with exit code ")
    @on(r"(?P<of>The command) \".*\" exited with [1-9]", "exited with ")
    @on(r" *[\w.-]+(?P<of>: FAIL code) ", ": FAIL code ")
    @on(r"(?P<of>nox > Session) \S+ failed", "nox > Session")
    def _step_failed(self, found: Found) -> None:
        self._failed_steps[found["of"]] += 1
        steps = self._failed_steps[found["of"]]
        if steps > _MOST_EXPLAINED_STEPS or steps > max(sum(map(_has_failed_test, self._findings.runs)), 1):
            self._note("step", "More steps failed than the failed tests explain.")


def _has_failed_test(run: ToolRun) -> bool:
    return bool(run.totals and run.totals.failed + run.totals.errors) or any(t.status == "failed" for t in run.tests)


def _has_unrun_suites(summary: str) -> bool:
    """Jest's `1 failed, 2 skipped, 1 of 3 total` leaves out the suites that it skipped, too."""
    ran, total = map(int, re.findall(r"\d{1,9}", summary)[-2:])
    return ran + sum(map(int, re.findall(r"(\d{1,9}) skipped", summary))) < total


class DeathWatch:
    """Watches for a death in a log whose tests the block finds with its own patterns."""

    def __init__(self, budget: Budget, only_at_end: bool) -> None:
        self._findings = Findings(wants_passes=False)
        self._log = LogReader((), self._findings, budget)
        self._only_at_end = only_at_end

    def watch(self, chunk: Chunk) -> Chunk:
        """Reads a chunk, and returns it as it is."""
        self._log.feed(chunk.clean().data)
        return chunk

    def check(self) -> None:
        """Raises Miss if there was a death. Call it once every chunk has passed."""
        findings = self._findings
        if death := findings.final_death(self._log.number) if self._only_at_end else findings.death:
            raise Miss(as_cause(death), "to judge the tests alone, end the text before it with @to")


@cache
def _cutter(stretch: Stretch) -> StretchCutter:
    return StretchCutter(stretch, f"(?>{_PREFIX}){{0,{_MOST_NESTED}}}+")


@lru_cache(maxsize=64)
def rule_book(names: tuple[str, ...], wants_passes: bool, without: tuple[str, ...] = ()) -> RuleBook:
    """The rules of these formats, and of endings. With every format, also those for unread runners' summaries."""
    shared = [Endings, OtherFailures, *([UnreadSummaries] if len(names) == len(LOG_FORMATS) else [])]
    return RuleBook([*map(LOG_FORMATS.__getitem__, names), *shared], wants_passes, without)


class RuleBook:
    """The rules of some formats, each with the number of the format that it belongs to.

    The literals that it is `without` are not looked for.
    """

    def __init__(self, kinds: Sequence[type[LogRules]], wants_passes: bool, without: Container[str]) -> None:
        self._rules = [
            (owner, rule)
            for owner, kind in enumerate(kinds)
            for rule in kind.rules
            if wants_passes or not rule.only_passes
        ]
        literals = dict.fromkeys(literal for _, rule in self._rules for literal in rule.literals)
        self._literals = [literal for literal in literals if literal not in without]
        self._search = LiteralSearch([literal.encode() for literal in self._literals])
        self.rules_for = lru_cache(maxsize=4096)(self._rules_for)

    def _rules_for(self, literal_numbers: frozenset[int]) -> list[tuple[int, LogRule]]:
        literals = {self._literals[number] for number in literal_numbers}
        return [(owner, rule) for owner, rule in self._rules if not literals.isdisjoint(rule.literals)]

    def lines_with_literals(self, data: bytes, start: int = 0, end: int | None = None) -> dict[int, list[int]]:
        """The numbers of the literals in each line between two positions that has any, by the position of its start."""
        data = data[start:end]
        lines: dict[int, list[int]] = {}
        literals: list[int] = []
        line_end = 0
        for position, literal in self._search.hits(data):
            if position >= line_end:
                line_end = data.find(b"\n", position) + 1
                literals = lines[start + data.rfind(b"\n", 0, position) + 1] = []
            literals.append(literal)
        return lines

    def matching(self, data: bytes, lines: dict[int, list[int]]) -> Iterator[int]:
        """The start of each of these lines that a rule for one of its literals matches."""
        for start, literals in lines.items():
            text = without_prefix(data[start : data.index(b"\n", start) + 1].decode(errors="replace"))
            if any(rule.match(text, 0, LONGEST_MATCHED) for _, rule in self.rules_for(frozenset(literals))):
                yield start

    def prefilter(self, chunk: Chunk) -> Chunk | None:
        """The chunk with each line that no rule matches left empty, or None if it must be read as it is."""
        data = chunk.clean().data
        lines = self.lines_with_literals(data)
        if len(lines) * BYTES_FOR_EACH_LITERAL > len(data):
            return None
        kept = []
        position = 0
        for start in self.matching(data, lines):
            line = data[start : data.index(b"\n", start) + 1]
            kept += [b"\n" * _lines_between(data, position, start), line]
            position = start + len(line)
        kept.append(b"\n" * _lines_between(data, position, len(data)))
        filtered = Chunk(b"".join(kept), is_clean=True)
        return None if filtered.has_bad_bytes() else filtered


class LiteralSearch:
    """Finds many short texts in a chunk at once. Threads may share it."""

    def __init__(self, literals: Sequence[bytes]) -> None:
        self._literals = literals
        self._searched = 0
        self._local = threading.local()  # a compiled database has scratch space, which threads cannot share

    def hits(self, data: bytes) -> list[tuple[int, int]]:
        """The position of each hit's last byte, and the number of its literal, in the order of their positions."""
        self._searched += max(len(data), _BYTES_WORTH_A_CALL) * len(self._literals)
        if self._searched < _BYTES_WORTH_AN_IMPORT:
            return sorted(self._one_by_one(data))
        return sorted(self._in_one_pass(data))

    def _one_by_one(self, data: bytes) -> list[tuple[int, int]]:
        hits = []
        for number, literal in enumerate(self._literals):
            position = stringzilla.find(data, literal)
            while position >= 0:
                hits.append((position + len(literal) - 1, number))
                position = data.find(literal, position + 1)
        return hits

    def _in_one_pass(self, data: bytes) -> list[tuple[int, int]]:
        hits = []

        def on_hit(number: int, _start: int, end: int, _flags: int, _context: object) -> None:
            hits.append((end - 1, number))

        self._database().scan([data], match_event_handler=on_hit)
        return hits

    def _database(self) -> Any:
        if not hasattr(self._local, "database"):
            import hyperscan

            # The usual mode also builds a table for tiny inputs, which takes 40 MB and 50 ms for this many literals.
            database = hyperscan.Database(mode=hyperscan.HS_MODE_VECTORED)
            database.compile(
                expressions=list(self._literals), ids=list(range(len(self._literals))), flags=0, literal=True
            )
            self._local.database = database
        return self._local.database


def without_prefix(line: str) -> str:
    """The line without what a CI server, Docker or the kernel put before it, and without trailing space."""
    position = 0
    for _ in range(_MOST_NESTED):
        found = _prefix(line, position)
        if not found:
            break
        position = found.end()
    return line[position:].rstrip()


def _without_label(line: str, labels: Container[str]) -> str:
    """The line without a label such as `cart: `, which only a format can tell from a tool's own words."""
    label, colon, rest = line.partition(":")
    if colon and label in labels:
        return rest.removeprefix(" ")
    return line


def _time_in_prefix(line: str) -> str | None:
    found = _prefix(line)
    if not found:
        return None
    return found["moment"] or found["bracketed"]


def _lines_between(data: bytes, start: int, end: int) -> int:
    return int(stringzilla.count(data, b"\n", start, end)) if start < end else 0
