"""pytest, from version 2, with the plugins xdist, rerunfailures, subtests, cov and sugar."""

from __future__ import annotations

import re
from collections import Counter, defaultdict, deque
from functools import partial
from itertools import compress, islice
from typing import NamedTuple

from websed.limits import Budget
from websed.results.format import Found, Log, Stretch, UnmarkedRuns, match, on
from websed.results.model import Findings, Kind, Passes, Status, Test, ToolRun, Totals
from websed.results.parsing import exception_line

# Under -s, a nested run's banner follows the outer run's dots.
_BANNER = r"(?:\S+\.py\S* )?[.FEsxX]*=+ test session starts =+$"
_QUIET_PROGRESS = r"(?P<marks>[.FEsxXRuy,-]+) +\[ *(?P<percent>\d{1,3})%\]$"
_SECTION = (
    r"=+ (?P<title>FAILURES|ERRORS|PASSES|XFAILURES|XPASSES|RERUNS|(?:pytest-)?warnings? summary(?: \(final\))?) =+$"
)
_SHORT_SUMMARY = r"=+ (?P<title>short|rerun) test summary info =+$"
_STOP = (
    r"!+ (?P<reason>(?:[\w.]+\.)?(?:KeyboardInterrupt|Interrupted|Exit)\b.*|stopping after .*|session-timeout.*) !+$"
)

_COUNT = r"\d{1,9} [a-z][a-z -]{0,40}"
_OUTCOME = r"\d{1,9} (?:(?:subtests )?(?:passed|failed|skipped)|x(?:passed|failed)|errors?|deselected|\S*warnings?)\b"
_COLLECTED = r"(?:no|[\d/]{1,19}) tests? collected(?: \(\d+ deselected\))?"
_SUMMARY = (
    rf"(?P<frame>=+ )?(?P<counts>(?:no tests ran|{_COLLECTED}|{_OUTCOME})(?:, {_COUNT}){{0,20}}|(?<== ))"
    r" in \d[\d.]*(?:s| seconds)(?: \([^()]*\))?(?(frame) =+)$"
)

_HEADING = r"_+ (?:ERROR (?:at \w+ of|collecting) |\[doctest\] )?(?P<name>(?!_ |_$)\S.*?) _+$"
_CAPTURED = r"-+ Captured .* -+$"
_OTHER_SECTION = (
    r"[=-]+ (?:tests coverage|coverage: |slowest .*durations|[gG]enerated (?:xml|html) |benchmark|JSON report)"
    r"|-- Docs: https?://|===Flaky Test Report===|INTERNALERROR>|Results \([\d.]+s\):$"
)
_KINDS: dict[str, Kind] = {"FAILURES": "failure", "ERRORS": "error"}

_RED: dict[str, Kind] = {
    "FAILED": "failure", "FAIL": "failure", "SUBFAILED": "failure", "SUBFAIL": "failure", "ERROR": "error",
}  # fmt: skip
_NOT_RED: dict[str, Status] = {
    "PASSED": "passed", "XPASS": "passed", "SKIPPED": "skipped", "XFAIL": "skipped", "xfail": "skipped",
}  # fmt: skip
_RETRIED = ("RERUN", "RETRY")
_RED_LITERALS = (" FAILED", " ERROR", " SUBFAIL", " RERUN", " RETRY")
_NOT_RED_LITERALS = tuple(f" {word}" for word in _NOT_RED)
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

# For stretches. The node, its file and its name; a mark if it passed; and a skip's words.
_PLAIN_NODE = r"(([\w./-]+\.py)::([\w:.-]++(?:\[(?:[^\]\n:]++|:(?!:))*+\](?=\s)|\[(?:[^\s:]++|:(?!:))*+(?<=\]))?+))"
_PLAIN_LITERALS = (" PASSED", "PASSED", " SKIPPED", "SKIPPED")
_RESULTS = Stretch(rf"{_PLAIN_NODE} (?:(P)ASSED|(SKIPPED(?: \(.*\))?))(?:{_PROGRESS})?", _PLAIN_LITERALS)
# xdist also names each test as it starts.
_WORKERS_RESULTS = Stretch(rf"(?:{_WORKER}(?:(P)ASSED|(SKIPPED)) )?{_PLAIN_NODE}|", _PLAIN_LITERALS)

# The last of the counts may be of any plugin's own kind, but then a comma follows one of pytest's.
_LAST_WORDS = ("passed", "failed", "skipped", "errors", "selected", "warning", "warnings", "collected")
_SUMMARY_LITERALS = (
    *(word + after for word in _LAST_WORDS for after in (" in ", ", ")),
    *(f"{digit} error{after}" for digit in range(10) for after in (" in ", ", ")),
    "selected) in ",
    "ran in ",
    "=  in ",
)

# A percentage alone is too common a literal: -v has one on every line, and so has CMake.
# A row of marks is full, or else the last.
_MARKS = ".FEsxXRuy,-"
_ROW_ENDS = (*_MARKS.replace("s", ""), *(mark + "s" for mark in _MARKS))  # times end in an s too
_QUIET_LITERALS = (*(end + start for end in _ROW_ENDS for start in (" [ ", " [1")), "  [100%]")
_FILE_LITERALS = tuple(f".py {mark}" for mark in ".FEsxXR")
_LONGEST_LIVE_LOG = 200  # lines
_LONGEST_CONFTEST_ERROR = 200  # lines
_USUAL_WIDTH = 79  # of a section's title, where there is no terminal: 80, but one less on Windows


class Pytest(UnmarkedRuns):
    title = "pytest"

    def __init__(self, name: str, findings: Findings, budget: Budget, log: Log) -> None:
        super().__init__(name, findings, budget, log)
        # Those that have not ended, the latest last. Runs may be nested, or write to one log side by side.
        self._sessions: list[_PytestSession] = []
        self._red_in_last_run: set[str | None] = set()

    def close(self) -> None:
        super().close()
        for session in self._sessions:
            if session.percent == 100 and not session.has_banner and not session.red_marks:
                session.run.die(self.problem(f"{self.cut_short} With -qq, or -q twice, pytest prints none."))
            session.add_tests(None)

    def _open(self, has_banner: bool) -> _PytestSession:
        self._sessions.append(_PytestSession(self.begin(), has_banner))
        return self._sessions[-1]

    def _session(self) -> _PytestSession:
        if self._sessions:
            return self._sessions[-1]
        return self._open(has_banner=False)

    # The start

    @on(_BANNER, " test session starts ")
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

    @on(_QUIET_PROGRESS, *_QUIET_LITERALS)
    def _quiet_progress(self, found: Found) -> None:
        session = self._session()
        percent = int(found["percent"])
        starts_over = percent < session.percent or bool(session.red_reports)
        if starts_over and not session.has_banner:
            self._sessions.pop().add_tests(None)  # it was cut short, and this is another run
            session = self._open(has_banner=False)
        session.percent = percent
        self._file_progress(found)

    @on(rf"{_FILE} (?P<marks>[.FEsxXRuy,-]+){_PROGRESS}$", *_FILE_LITERALS)
    def _file_progress(self, found: Found) -> None:
        if self._sessions:
            self._sessions[-1].red_marks += sum(map(found["marks"].count, "FE"))

    # `t.py::test_a PASSED [ 50%]`, and with xdist `[gw0] [ 50%] PASSED t.py::test_a`.
    @on(rf"{_NODE}{_ORIGIN} {_NOT_RED_WORD}{_AFTER_WORD}", *_NOT_RED_LITERALS, only_passes=True)
    @on(rf"{_WORKER}{_NOT_RED_WORD} {_NODE}{_ORIGIN}$", *_NOT_RED_LITERALS, only_passes=True)
    def _verbose_pass(self, found: Found) -> None:
        if self._sessions:
            self._announce(found["node"], found)
            if found.start("node"):
                self.log.expect(_WORKERS_RESULTS, self._take_workers_results)
            else:
                self.log.expect(_RESULTS, self._sessions[-1].note_all)

    def _take_workers_results(self, lines: range, passed: list[str], skipped: list[str], *names: list[str]) -> None:
        self._sessions[-1].note_all(lines, *names, passed, skipped)

    @on(rf"{_NODE}{_ORIGIN} {_RED_WORD}{_AFTER_WORD}", *_RED_LITERALS)
    @on(rf"{_WORKER}{_RED_WORD} {_NODE}{_ORIGIN}$", *_RED_LITERALS)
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

    def _note_result(self, node: str, found: Found, mentions: list[_Mention]) -> None:
        session = self._session()
        parts = found.groupdict()
        node = _node_id(node)
        word = found["word"]
        if subtest := parts.get("subtest"):
            node = f"{node} {subtest}"
            word = word.removesuffix(subtest)
        if word in _RETRIED:
            session.retried.setdefault(node, self.log.number)
        elif word in _RED:
            mentions.append(_Mention(node, _RED[word], self.log.number, parts.get("reason")))
        else:
            session.note(node, _NOT_RED[word], self.log.number, parts.get("reason"))

    # After the tests

    @on(_SECTION, "= FAILURES =", "= ERRORS =", "PASSES =", "= XFAILURES =", "= RERUNS =", " summary =", " (final) =")
    def _section(self, found: Found) -> None:
        # Under -q -s, this is the first sign of a run.
        if self._sessions or self._follows_bare_marks():
            self.log.follow(_ReportSection(found["title"], self._session(), self.log))
        else:
            self.log.follow(partial(self._await_heading, found["title"]))

    def _await_heading(self, title: str, line: str) -> bool:
        """Under -q, no dots come before an error in collection. But a script may repeat the last run's reports."""
        if not match(_HEADING, line) or (self._red_in_last_run and " ERROR collecting " not in line):
            return False
        section = _ReportSection(title, self._session(), self.log)
        self.log.follow(section)
        return section(line)

    def _follows_bare_marks(self) -> bool:
        """Other tools print such titles too, but not after a row of dots and across the whole width."""
        line_before = next(filter(None, self.log.lines_before()), "")
        return len(self.log.text) >= _USUAL_WIDTH and line_before.endswith(tuple(".FEsxX"))

    @on(_SHORT_SUMMARY, " test summary info ")
    def _short_summary(self, found: Found) -> None:
        mentions = self._session().listed
        if found["title"] == "rerun":  # it lists every attempt, and the short summary has the last one again
            mentions = []
        self.log.follow(partial(self._read_short_summary, mentions))

    def _read_short_summary(self, mentions: list[_Mention], line: str) -> bool:
        """A message in it may have many lines, so it goes on until a line of pytest's own."""
        if any(match(pattern, line) for pattern in (_SUMMARY, _STOP, _QUIET_PROGRESS, r"=+ .* =+$|Results \(")):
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
            node = _node_id(found["node"])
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

    @on(_STOP, "Interrupt", "Exit", "! stopping after ", "! session-timeout")
    def _stop(self, found: Found) -> None:
        if not self._sessions and not found["reason"].startswith(("KeyboardInterrupt", "_pytest.", "session-timeout")):
            return
        run = self._session().run
        if match(r".*(?:stopping after \d|errors? during collection)", found["reason"]):
            run.fail(self.problem("pytest stopped early because of errors."))
        else:
            run.die(self.problem("pytest was interrupted before it had run every test."))

    # The end

    @on(_SUMMARY, *_SUMMARY_LITERALS)
    def _summary(self, found: Found) -> None:
        has_frame = bool(found["frame"])
        if self._sessions and self._sessions[-1].has_banner and not has_frame:
            self._open(has_banner=False)  # a quiet run, after one that has not ended
        session = self._session()
        if match(r"!{3,} .* !{3,}$", next(self.log.lines_before(), "")):
            session.run.fail(self.problem("pytest was told to stop early."))
        session.is_listing |= "collected" in found["counts"]
        self._end(_totals_in(found["counts"]))
        self.follow_marks()

    @on(r"Results \([\d.]+s\):$", "Results (")
    def _sugar_summary(self, found: Found) -> None:
        """pytest-sugar and pytest-pretty give each count a line, and list the failures between them."""
        counts: list[str] = []

        def read_count(line: str) -> bool:
            if match(r" +\d{1,9} [a-z]+$", line):
                counts.append(line.strip())
                session.run.end(_totals_in(", ".join(counts[:20])))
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


class _ReportSection:
    """Follows a section that holds the tests' own text, up to the next line that is the run's own.

    That text is their tracebacks, what was captured, and warnings.
    """

    def __init__(self, title: str, session: _PytestSession, log: Log) -> None:
        self._kind = _KINDS.get(title)
        self._session = session
        self._log = log
        self._report = _TestReport("", None, log.number)  # --tb=line gives no headings
        self._nested: list[bool] = []  # for each run in the captured output that has not ended: whether it has a banner

    @property
    def _is_in_output(self) -> bool:
        return self._report.output_start is not None

    def __call__(self, line: str) -> bool:
        if not self._is_of_nested_run(line):
            if self._ends_section(line):
                return False
            if found := match(_HEADING, line):
                self._report = _TestReport(found["name"], self._kind, self._log.number)
                self._session.add_report(self._report)
                return True
            if not self._is_in_output and match(_CAPTURED, line):
                self._report.output_start = len(self._report.lines)
        self._log.keep(self._report.lines, line)
        return True

    def _is_of_nested_run(self, line: str) -> bool:
        if not self._is_in_output:
            return False
        nested = self._nested
        if match(_BANNER, line):
            nested.append(True)
        elif not nested:
            if not match(_QUIET_PROGRESS, line):
                return False
            nested.append(False)
        elif found := match(_SUMMARY, line):
            has_frame = bool(found["frame"])
            if has_frame == nested[-1]:
                nested.pop()
            elif has_frame == self._session.has_banner:  # the nested run gave no summary
                return False
        return True

    def _ends_section(self, line: str) -> bool:
        if found := match(_SUMMARY, line):
            return not self._is_in_output or self._is_own_summary(found)
        return any(match(pattern, line) for pattern in (_SECTION, _SHORT_SUMMARY, _OTHER_SECTION, _STOP, _BANNER))

    def _is_own_summary(self, found: Found) -> bool:
        if self._session.has_banner and not found["frame"]:
            return False
        totals = _totals_in(found["counts"])
        return bool(totals.failed + totals.errors) or not self._session.red_reports


def _totals_in(counts: str) -> Totals:
    """The totals in a summary such as `1 failed, 2 passed, 1 warning`."""
    stated: Counter[str] = Counter()
    for number, word in re.findall(r"(\d{1,9}) ([a-z][a-z -]*)", counts):
        stated[word] += int(number)
    return Totals(
        passed=stated["passed"] + stated["xpassed"],
        failed=stated["failed"] + stated["subtests failed"],
        errors=stated["error"] + stated["errors"],
        skipped=stated["skipped"] + stated["xfailed"],
    )


class _PytestSession:
    """One run, which may name a test three times: as it runs, over its report, and in the short summary."""

    def __init__(self, run: ToolRun, has_banner: bool) -> None:
        self.run = run
        self.has_banner = has_banner  # under -q there is none, and the summary has no frame
        self.is_nested = False  # it is run by a test, through pytester
        self.is_listing = False
        self.percent = 0
        self.red_marks = 0  # each F and E among the dots
        self.announced: list[_Mention] = []  # by -v
        self.listed: list[_Mention] = []  # in the short summary
        self.red_reports: list[_TestReport] = []
        self.retried: dict[str, int] = {}  # each with its line
        self.durations: dict[str, float] = {}
        self._not_red: dict[str, Test] = {}
        self._passes = Passes()  # from stretches
        self._outputs: dict[str, list[str]] = {}  # of those tests, by heading

    def add_report(self, report: _TestReport) -> None:
        if report.kind:
            self.red_reports.append(report)
        else:
            self._outputs[report.heading] = report.lines

    def note(self, node: str, status: Status, line: int, reason: str | None = None) -> None:
        """A test that passed or was skipped."""
        test = self._not_red.setdefault(node, _test(node, status, line))
        test.message = reason or test.message

    def note_all(self, lines: range, *columns: list[str]) -> None:
        """A stretch of tests that passed or were skipped."""
        nodes, files, names, passed, skipped = columns
        of_passes = partial(compress, selectors=passed)
        self._passes.add(of_passes(nodes), of_passes(files), of_passes(names), None, of_passes(lines))
        for row in compress(range(len(lines)), skipped):
            self.note(nodes[row], "skipped", lines[row], skipped[row][len("SKIPPED (") : -1])

    def add_tests(self, totals: Totals | None) -> None:
        """Once no more can be learned. There are no totals if the run was cut short."""
        self._unpack_passes()
        red = self._red_tests(totals)
        if totals is None:
            red += [Test(None, "failed", self.run.line) for _ in range(self.red_marks - len(red))]
        else:
            red_names = {test.test for test in red}
            for node, line in self.retried.items():
                if node not in red_names:
                    self.note(node, "passed", line)
        self._complete_not_red()
        tests = [*self._not_red.values(), *red]
        if self.durations:
            self._passes.duration = list(map(self.durations.get, self._passes.test))
            for test in tests:
                test.duration = self.durations.get(test.test or "")
        self.run.add_by_line(tests, self._passes, {mention.node: mention.line for mention in self.announced})

    def _unpack_passes(self) -> None:
        """Makes objects of the passes of which the log may say more. The first word on a test gives its status."""
        nodes = self._passes.test
        wanted = set(nodes)
        if len(wanted) == len(nodes) and not self._outputs:
            wanted &= {*self._not_red, *self.retried}
        for test in self._passes.take_out(list(map(wanted.__contains__, nodes))) if wanted else ():
            known = self._not_red.setdefault(test.test or "", test)
            if test.line < known.line:
                known.line, known.status = test.line, test.status

    def _complete_not_red(self) -> None:
        outputs = self._outputs
        headings = Counter(map(_heading_of, self._not_red)) if outputs else Counter()
        for node, test in self._not_red.items():
            if node in self.retried and test.status == "passed":
                test.kind = "flaky"
            if outputs and headings[heading := _heading_of(node)] == 1:
                test.details = "\n".join(outputs.get(heading, ()))

    def _mentions(self) -> list[_Mention]:
        """One for each red result. The short summary comes first, since it has the order of the reports."""
        unclaimed = Counter((mention.node, mention.kind) for mention in self.listed)
        mentions = list(self.listed)
        for mention in self.announced:
            unclaimed[mention.node, mention.kind] -= 1
            if unclaimed[mention.node, mention.kind] < 0:
                mentions.append(mention)
        return mentions

    def _red_tests(self, totals: Totals | None) -> list[Test]:
        mentions = self._mentions()
        reports = self.red_reports
        paired = _pair(mentions, reports)
        tests = [_red_test(mention, paired.get(number)) for number, mention in enumerate(mentions)]

        taken = set(paired.values())
        others = [report for report in reports if report not in taken]
        if totals and (stated := totals.failed + totals.errors):
            # A heading beyond the count is one that a test printed.
            others.sort(key=lambda report: not _marked_error(report.lines))
            del others[max(stated - len(tests), 0) :]
        for report in others:
            tests.append(_red_test(_Mention(report.heading, report.kind or "failure", report.line), report))
        return tests


class _Mention(NamedTuple):
    """A line that gives a red test's node id."""

    node: str
    kind: Kind
    line: int
    message: str | None = None


class _TestReport:
    """What stands under a heading such as `____ TestCart.test_sum ____`."""

    def __init__(self, heading: str, kind: Kind | None, line: int) -> None:
        self.heading = heading
        self.kind = kind  # none, if its test is not red
        self.line = line
        self.lines: list[str] = []
        self.output_start: int | None = None  # where the traceback ends, and what was captured starts

    def message(self) -> str | None:
        traceback = self.lines[: self.output_start]
        plain_lines = (line for line in traceback if line and not line.startswith("[gw"))
        return _marked_error(traceback) or exception_line(traceback) or next(plain_lines, None)


def _marked_error(traceback: list[str]) -> str | None:
    """From the last block of lines that have an `E` in the margin."""
    block: list[str] = []
    was_marked = False
    for line in traceback:
        is_marked = line == "E" or line.startswith("E  ")
        if is_marked and not was_marked:
            block = []
        if is_marked:
            block.append(line[1:].strip())
        was_marked = is_marked
    if block and block[0].startswith('File "'):  # a syntax error shows its place first
        return block[-1]
    texts = list(filter(None, block))
    if texts and texts[0].endswith(":"):  # NumPy starts its messages on a new line
        return " ".join(texts[:2])
    return next(iter(texts), None)


def _heading_of(node: str) -> str:
    """`cart.py::TestCart::test_sum[a::b]` has the heading `TestCart.test_sum[a::b]`."""
    name, bracket, parameters = (node.partition("::")[2] or node).partition("[")
    return name.replace("::", ".") + bracket + parameters


def _test(node: str, status: Status, line: int) -> Test:
    path, separator, name = node.partition("::")
    if separator and "[" not in path:
        return Test(node, status, line, suite=path, name=name)
    return Test(node, status, line)


def _node_id(text: str) -> str:
    """A node id in today's form. Before 4.0 it held a class's instance, and before 2.6 a line number."""
    if ": " in text or "@" in text:  # seldom, and this runs for every test
        text = re.sub(r"^([^\s:]+\.py)(?::\d+: |@\d+::)", r"\1::", text)
    return text.replace("::()::", "::")


def _pair(mentions: list[_Mention], reports: list[_TestReport]) -> dict[int, _TestReport]:
    """The report of each mention that has one, by the mention's number."""
    by_heading: defaultdict[tuple[str, Kind | None], deque[_TestReport]] = defaultdict(deque)
    for report in reports:
        by_heading[report.heading, report.kind].append(report)
    paired = {}
    for number, mention in enumerate(mentions):
        if candidates := by_heading[_heading_of(mention.node), mention.kind]:
            paired[number] = candidates.popleft()

    # A plugin's test, or one whose worker crashed, has a heading of another form. Only the order tells which it is.
    taken = set(paired.values())
    for kind in ("failure", "error"):
        numbers = [number for number, mention in enumerate(mentions) if mention.kind == kind and number not in paired]
        others = [report for report in reports if report.kind == kind and report not in taken]
        paired.update(zip(numbers, others))
    return paired


def _red_test(mention: _Mention, report: _TestReport | None) -> Test:
    test = _test(mention.node, "failed", mention.line)
    test.kind = mention.kind
    test.message = mention.message
    if report:
        test.line = report.line
        test.details = "\n".join(report.lines)
        if not test.message or test.message.endswith(("...", ":")):  # cut to the terminal's width, or one line
            test.message = report.message() or test.message
    return test
