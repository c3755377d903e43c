"""pytest, from version 2, with the plugins xdist, rerunfailures, subtests, cov and sugar."""

from __future__ import annotations

from functools import partial
from itertools import islice

from websed.limits import Budget
from websed.results.findings import Findings
from websed.results.formats.pytest_sections import (
    BANNER,
    HEADING,
    QUIET_PROGRESS,
    SECTION,
    SHORT_SUMMARY,
    STOP,
    SUMMARY,
    Section,
    totals_of,
)
from websed.results.formats.pytest_session import Mention, Session, node_id
from websed.results.formats.unmarked_runs import UnmarkedRuns
from websed.results.log_format import Found, Log, match, on
from websed.results.model import Kind, Status, Test, Totals

_RED: dict[str, Kind] = {
    "FAILED": "failure", "FAIL": "failure", "SUBFAILED": "failure", "SUBFAIL": "failure", "ERROR": "error",
}  # fmt: skip
_NOT_RED: dict[str, Status] = {
    "PASSED": "passed", "XPASS": "passed", "SKIPPED": "skipped", "XFAIL": "skipped", "xfail": "skipped",
}  # fmt: skip
_RETRIED = ("RERUN", "RETRY")
_RED_SIGNS = (" FAILED", " ERROR", " SUBFAIL", " RERUN", " RETRY")
_NOT_RED_SIGNS = tuple(f" {word}" for word in _NOT_RED)
# `[message] (row=1)`, or either alone.
_SUBTEST = r"(?P<subtest>\[[^\]]*\] \(.{0,300}?\)|\[.{0,300}?\](?! \()|\(.{0,300}?\))"
_RED_WORD = rf"(?P<word>FAILED|ERROR|RERUN|RETRY|SUBFAIL(?:ED)?{_SUBTEST})"
_NOT_RED_WORD = rf"(?P<word>{'|'.join(_NOT_RED)})"

_FILE = r"[^\s:]+\.\w+"
_PARAMETERS = r"(?:\[.*?\][^\s\[]*)?"
# The path is empty for a file outside the root folder.
_NODE = rf"(?P<node>(?:(?:{_FILE})?::|{_FILE}(?::\d+: |@\d+::))[^\s\[]+{_PARAMETERS})"
_LISTED_NODE = rf"(?P<node>(?=::|[^\s:][^:]{{0,300}}::|{_FILE}(?:$| - ))[^\[]+?{_PARAMETERS})"
_PROGRESS = r" +\[[ \d%/]+\]"
_AFTER_WORD = rf"(?: \((?P<reason>.*)\))?(?:{_PROGRESS}| +[\d.]+[mu]?s)?$"
_WORKER = rf"\[gw\d+\](?:{_PROGRESS})? "
_ORIGIN = r"(?: <- \S+)?"  # of an inherited test

# The last of the counts may be of any plugin's own kind, but then a comma follows one of pytest's.
_LAST_WORDS = ("passed", "failed", "skipped", "errors", "selected", "warning", "warnings", "collected")
_SUMMARY_SIGNS = (
    *(word + after for word in _LAST_WORDS for after in (" in ", ", ")),
    *(f"{digit} error{after}" for digit in range(10) for after in (" in ", ", ")),
    "selected) in ",
    "ran in ",
    "=  in ",
)

# A percentage alone is no sign: -v has one on every line, and so has CMake. A row of marks is full, or else the last.
_MARKS = ".FEsxXRuy,-"
_ROW_ENDS = (*_MARKS.replace("s", ""), *(mark + "s" for mark in _MARKS))  # times end in an s too
_QUIET_SIGNS = (*(end + start for end in _ROW_ENDS for start in (" [ ", " [1")), "  [100%]")
_FILE_SIGNS = tuple(f".py {mark}" for mark in ".FEsxXR")
_LONGEST_LIVE_LOG = 200  # lines
_LONGEST_CONFTEST_ERROR = 200  # lines
_USUAL_WIDTH = 79  # of a section's title, where there is no terminal: 80, but one less on Windows


class Pytest(UnmarkedRuns):
    title = "pytest"

    def __init__(self, name: str, findings: Findings, budget: Budget, log: Log) -> None:
        super().__init__(name, findings, budget, log)
        # Those that have not ended, the latest last. Runs may be nested, or write to one log side by side.
        self._sessions: list[Session] = []
        self._red_in_last_run: set[str | None] = set()

    def close(self) -> None:
        super().close()
        for session in self._sessions:
            if session.percent == 100 and not session.has_banner and not session.red_marks:
                session.run.die(self.problem(f"{self.cut_short} With -qq, or -q twice, pytest prints none."))
            session.add_tests(None)

    def _open(self, has_banner: bool) -> Session:
        self._sessions.append(Session(self.begin(), has_banner))
        return self._sessions[-1]

    def _session(self) -> Session:
        if self._sessions:
            return self._sessions[-1]
        return self._open(has_banner=False)

    # The start

    @on(BANNER, " test session starts ")
    @on(r"Test session starts \(platform: ", "Test session starts (")
    def _banner(self, found: Found) -> None:
        self._open(has_banner=True)

    @on(r"rootdir: .*[/\\]pytest-of-", "pytest-of-")
    def _temporary_root(self, found: Found) -> None:
        if len(self._sessions) > 1:
            self._sessions[-1].is_nested = True

    @on(r" *<Module .*>$", "<Module ")
    def _listing(self, found: Found) -> None:
        if self._sessions:
            self._sessions[-1].is_listing = True

    @on(r"\w+ while loading conftest '(?P<path>.*)'\.$", " while loading conftest ")
    def _conftest_error(self, found: Found) -> None:
        run = self.begin()
        test = run.add(Test(found["path"], "failed", self.log.number, kind="error", message=self.log.text))
        run.end()
        lines: list[str] = []

        def read_traceback(line: str) -> bool:
            if line.startswith("E  "):
                test.message = line[1:].strip()
            elif not match(r"    |\S+:\d+: in ", line):
                return False
            lines.append(line)
            test.details = "\n".join(lines)
            return len(lines) < _LONGEST_CONFTEST_ERROR

        self.log.follow(read_traceback)

    @on(r"py\.?test(?:-3|\.exe)?: error: ", "test: error: ", "test-3: error: ", "test.exe: error: ")
    def _usage_error(self, found: Found) -> None:
        run = self.begin()
        run.fail(self.problem("pytest did not accept its options."))
        run.end()

    # While the tests run

    @on(QUIET_PROGRESS, *_QUIET_SIGNS)
    def _quiet_progress(self, found: Found) -> None:
        session = self._session()
        percent = int(found["percent"])
        starts_over = percent < session.percent or bool(session.red_reports)
        if starts_over and not session.has_banner:
            self._sessions.pop().add_tests(None)  # it was cut short, and this is another run
            session = self._open(has_banner=False)
        session.percent = percent
        self._file_progress(found)

    @on(rf"{_FILE} (?P<marks>[.FEsxXRuy,-]+){_PROGRESS}$", *_FILE_SIGNS)
    def _file_progress(self, found: Found) -> None:
        if self._sessions:
            self._sessions[-1].red_marks += sum(map(found["marks"].count, "FE"))

    # `t.py::test_a PASSED [ 50%]`, and with xdist `[gw0] [ 50%] PASSED t.py::test_a`.
    @on(rf"{_NODE}{_ORIGIN} {_NOT_RED_WORD}{_AFTER_WORD}", *_NOT_RED_SIGNS, only_passes=True)
    @on(rf"{_WORKER}{_NOT_RED_WORD} {_NODE}{_ORIGIN}$", *_NOT_RED_SIGNS, only_passes=True)
    def _verbose_pass(self, found: Found) -> None:
        if self._sessions:
            self._announce(found["node"], found)

    @on(rf"{_NODE}{_ORIGIN} {_RED_WORD}{_AFTER_WORD}", *_RED_SIGNS)
    @on(rf"{_WORKER}{_RED_WORD} {_NODE}{_ORIGIN}$", *_RED_SIGNS)
    def _verbose_failure(self, found: Found) -> None:
        if self._sessions or self._starts_run(found["node"]):
            self._announce(found["node"], found)

    # Live logs and -s put lines between a test and its result. A test may well print a bare `ERROR` itself.
    @on(rf"{_NOT_RED_WORD}{_AFTER_WORD}", *_NOT_RED, only_passes=True)
    @on(rf"{_RED_WORD}{_PROGRESS}$", "FAILED ", "ERROR ", "RERUN ", "RETRY ", "SUBFAIL")
    def _detached_result(self, found: Found) -> None:
        if not self._sessions:
            return
        for line in islice(self.log.lines_before(), _LONGEST_LIVE_LOG):
            if match(rf"(?:[^\s:]*::.* )?(?:{'|'.join([*_RED, *_NOT_RED])}){_AFTER_WORD}", line):
                return  # that test has its result
            if "::" in line and (start := match(rf"{_NODE}(?: |$)", line)):
                self._announce(start["node"], found)
                return

    def _starts_run(self, node: str) -> bool:
        """With no run under way, this is either the end of a log, or a script that repeats the last run's failures."""
        return ".py::" in node and node not in self._red_in_last_run

    def _announce(self, node: str, found: Found) -> None:
        self._note_result(node, found, self._session().announced)

    def _note_result(self, node: str, found: Found, mentions: list[Mention]) -> None:
        session = self._session()
        parts = found.groupdict()
        node = node_id(node)
        word = found["word"]
        if subtest := parts.get("subtest"):
            node = f"{node} {subtest}"
            word = word.removesuffix(subtest)
        if word in _RETRIED:
            session.retried.setdefault(node, self.log.number)
        elif word in _RED:
            mentions.append(Mention(node, _RED[word], self.log.number, parts.get("reason")))
        else:
            session.note(node, _NOT_RED[word], self.log.number, parts.get("reason"))

    # After the tests

    @on(SECTION, "= FAILURES =", "= ERRORS =", "PASSES =", "= XFAILURES =", "= RERUNS =", " summary =", " (final) =")
    def _section(self, found: Found) -> None:
        # Under -q -s, this is the first sign of a run.
        if self._sessions or self._follows_bare_marks():
            self.log.follow(Section(found["title"], self._session(), self.log))
        else:
            self.log.follow(partial(self._await_heading, found["title"]))

    def _await_heading(self, title: str, line: str) -> bool:
        """Under -q, no dots come before an error in collection. But a script may repeat the last run's reports."""
        if not match(HEADING, line) or (self._red_in_last_run and " ERROR collecting " not in line):
            return False
        section = Section(title, self._session(), self.log)
        self.log.follow(section)
        return section(line)

    def _follows_bare_marks(self) -> bool:
        """Other tools print such titles too, but not after a row of dots and across the whole width."""
        line_before = next(filter(None, self.log.lines_before()), "")
        return len(self.log.text) >= _USUAL_WIDTH and line_before.endswith(tuple(".FEsxX"))

    @on(SHORT_SUMMARY, " test summary info ")
    def _short_summary(self, found: Found) -> None:
        mentions = self._session().listed
        if found["title"] == "rerun":  # it lists every attempt, and the short summary has the last one again
            mentions = []
        self.log.follow(partial(self._read_short_summary, mentions))

    def _read_short_summary(self, mentions: list[Mention], line: str) -> bool:
        """A message in it may have many lines, so it goes on until a line of pytest's own."""
        if any(match(pattern, line) for pattern in (SUMMARY, STOP, QUIET_PROGRESS, r"=+ .* =+$|Results \(")):
            return False
        if match(r"INTERNALERROR>|Tests pass, but |FAIL Required test coverage|-+ coverage: ", line):
            return False
        entry = rf"{_LISTED_NODE}(?: - (?P<reason>.*)| -)?$"
        found = (
            match(rf"{_RED_WORD} {entry}", line)
            or match(rf"(?:{_SUBTEST} )?(?P<word>FAIL|SUBFAIL) {entry}", line)
            or match(rf"(?P<word>PASSED|XFAIL|XPASS) {_NODE}(?: (?:- )?(?P<reason>.*))?$", line)
        )
        if found:
            self._note_result(found["node"], found, mentions)
        return True

    @on(rf"(?P<word>FAILED|ERROR) {_NODE}(?: - (?P<reason>.*))?$", "FAILED ", "ERROR ")
    def _listed_without_title(self, found: Found) -> None:
        """As `tail` or `grep` leaves it."""
        if self._sessions and self._sessions[-1].has_banner:
            return
        if self._sessions or self._starts_run(found["node"]):
            self._note_result(found["node"], found, self._session().listed)

    @on(rf"(?P<seconds>\d{{1,9}}\.\d+)s (?:call|setup|teardown) +{_NODE}$", "s call ", "s setup ", "s teardown ")
    def _duration(self, found: Found) -> None:
        if self._sessions:
            durations = self._sessions[-1].durations
            node = node_id(found["node"])
            durations[node] = round(durations.get(node, 0) + float(found["seconds"]), 6)

    # Why a run fails although no test did

    @on(r"FAIL Required test coverage of ", "FAIL Required test coverage")
    def _coverage_gate(self, found: Found) -> None:
        self._session().run.fail(self.problem("The tests cover less of the code than is required."))

    @on(r"Tests pass, but maximum allowed warnings exceeded", "Tests pass, but ")
    def _warnings_gate(self, found: Found) -> None:
        self._session().run.fail(self.problem("There are more warnings than pytest is set to allow."))

    @on(r"INTERNALERROR>", "INTERNALERROR>")
    def _internal_error(self, found: Found) -> None:
        self._session().run.die(self.problem("pytest itself, or one of its plugins, crashed."))

    @on(STOP, "Interrupt", "Exit", "! stopping after ", "! session-timeout")
    def _stop(self, found: Found) -> None:
        if not self._sessions and not found["reason"].startswith(("KeyboardInterrupt", "_pytest.", "session-timeout")):
            return
        run = self._session().run
        if match(r".*(?:stopping after \d|errors? during collection)", found["reason"]):
            run.fail(self.problem("pytest stopped early because of errors."))
        else:
            run.die(self.problem("pytest was interrupted before it had run every test."))

    # The end

    @on(SUMMARY, *_SUMMARY_SIGNS)
    def _summary(self, found: Found) -> None:
        has_frame = bool(found["frame"])
        if self._sessions and self._sessions[-1].has_banner and not has_frame:
            self._open(has_banner=False)  # a quiet run, after one that has not ended
        session = self._session()
        if match(r"!{3,} .* !{3,}$", next(self.log.lines_before(), "")):
            session.run.fail(self.problem("pytest was told to stop early."))
        session.is_listing |= "collected" in found["counts"]
        self._end(totals_of(found["counts"]))
        self.follow_marks()

    @on(r"Results \([\d.]+s\):$", "Results (")
    def _sugar_summary(self, found: Found) -> None:
        """pytest-sugar and pytest-pretty give each count a line, and list the failures between them."""
        counts: list[str] = []

        def read_count(line: str) -> bool:
            if match(r" +\d{1,9} [a-z]+$", line):
                counts.append(line.strip())
                session.run.end(totals_of(", ".join(counts[:20])))
                return True
            return bool(match(r" +- \S", line))

        if self._sessions:
            session = self._sessions.pop()
            session.add_tests(None)
            self.log.follow(read_count)

    def _end(self, totals: Totals) -> None:
        session = self._sessions.pop()
        run = session.run
        session.add_tests(totals)
        run.end(totals)
        self._red_in_last_run = {test.test for test in run.tests if test.status == "failed"}
        only_lists = session.is_listing and not any(totals) and not run.death
        if session.is_nested or only_lists:
            run.discard()
        elif not any(totals):
            run.fail(self.problem("A run of pytest had no test to run."))
