"""The `tap` format: TAP itself, and the runners that are built on it, which are Perl's prove and Node's."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cached_property
from itertools import islice
from textwrap import dedent

from websed.results.format import Found, LogFormat, on
from websed.results.formats.general.tap import Stream, TapStreams, perl_message
from websed.results.model import Problem, Status, Test, ToolRun, Totals
from websed.results.parsing import number_repeats, seconds

# Node's spec reporter
_STATUSES: dict[str, Status] = {"✔": "passed", "✖": "failed", "﹣": "skipped", "⚠": "skipped", "▶": "passed"}
# Other runners use these marks too, but give whole milliseconds.
_RESULT = r"(?P<indent> *)(?P<mark>[✔✖﹣⚠▶]) (?P<name>.*) \((?P<ms>[0-9]{1,9}\.[0-9]{3,9})ms\)(?P<directive> # .*)?$"

# prove
_OUTCOME = r"(?: ?(?:[0-9]+/[0-9?]+ *)?(?P<outcome>ok\b.*|skipped\b.*|Dubious.*|Failed .*|No subtests run|All .*)?)$"
_LINES_OF_DEATH = 10
_FAILED_SUBTESTS = r"Failed (?P<failed>[0-9]{1,9})/[0-9]+ subtests"


class Prove(TapStreams):
    """Perl's prove and `make test`, which run files that print TAP, and count the results at the top level of each."""

    _session: _ProveSession | None = None

    @cached_property
    def _diagnoses(self) -> defaultdict[str, list[Test]]:
        """What Test::More writes to standard error, by file. It may come before any sign of prove."""
        return defaultdict(list)

    def close(self) -> None:
        self._finish_session()
        super().close()

    def run_for_stream(self) -> ToolRun:
        if self._session and self._session.current:
            return self._session.run
        return super().run_for_stream()

    def report(self, stream: Stream) -> None:
        session = self._session
        if session and session.current and stream.run is session.run:  # prove judges the plan
            session.current.tests += stream.tree.tests(session.current.name)
        else:
            super().report(stream)

    def _open_session(self) -> _ProveSession:
        self.finish_stream()
        if self._session and self._session.ran is not None:
            self._finish_session()
        self._session = self._session or _ProveSession(self.begin())
        return self._session

    def _file(self, name: str) -> _File:
        session = self._open_session()
        session.current = session.files.setdefault(name, _File(name, self.log.number))
        return session.current

    # The longest name has just two dots. Other tools print three, so those need a name that only prove would run.
    @on(r"(?P<file>\S+\.(?:t|bats)|(?:\S*/)?t/\S+\.pl) \.{2,}" + _OUTCOME, ".t ..", ".bats ..", ".pl ..")
    @on(r"(?P<file>\S+\.[a-z]{1,5}) \.\.(?!\.)" + _OUTCOME, " .. ", " ..\n")
    @on(r"(?P<file>t/[\w/-]+(?:\.t)?)\.{4,}" + _OUTCOME, "....ok")
    def _file_line(self, found: Found) -> None:
        session = self._open_session()
        previous = session.current
        if self._file(found["file"]) is not previous:  # a terminal shows the line again as the file runs
            session.started += 1
        self._note_outcome(found["outcome"] or "")

    @on(rf"Dubious, test returned |{_FAILED_SUBTESTS}|No subtests run", "Dubious, ", " subtests")
    def _outcome(self, found: Found) -> None:
        self._note_outcome(self.log.text)

    def _note_outcome(self, text: str) -> None:
        file = self._session and self._session.current
        if file and (text.startswith("Dubious") or re.match(_FAILED_SUBTESTS, text)):
            file.complaints.append(text)
            nearby = list(islice(self.log.lines_before(), _LINES_OF_DEATH))[::-1]
            file.last_words = [line for line in nearby if f" at {file.name} line " in line and "#" not in line[:9]]

    @on(r"#   Failed test(?: '(?P<name>.*)'$| at (?P<file>\S+) line )", "#   Failed test")
    def _diagnosis(self, found: Found) -> None:
        test = Test(None, "failed", self.log.number, name=found["name"])
        lines = [self.log.text[1:]]
        if found["file"]:
            self._diagnoses[found["file"]].append(test)

        def take(line: str) -> bool:
            if not line.startswith("#") or line.startswith(("#   Failed test", "# Looks like")):
                test.message = perl_message(lines)
                test.details = "\n".join(lines)
                return False
            if len(lines) == 1 and (place := re.match(r"#   at (\S+) line ", line)):
                self._diagnoses[place[1]].append(test)
            self.log.keep(lines, line[1:])
            return True

        self.log.follow(take)

    @on(r"(?P<file>\S.*?) +\(Wstat: [0-9]+ (?:\(.*\) )?Tests: [0-9]+ Failed: (?P<failed>[0-9]{1,9})\)$", "(Wstat: ")
    def _file_in_report(self, found: Found) -> None:
        file = self._file(found["file"])
        file.failed = int(found["failed"])
        file.complaints = []

        def take(line: str) -> bool:
            if line.startswith(("  Failed test", "  Non-zero ", "  Parse errors: ")):
                file.complaints.append(" ".join(line.split()))
            return line.startswith("  ")

        self.log.follow(take)

    @on(r"All tests successful[.,]", "All tests successful")
    def _successful(self, found: Found) -> None:
        if self._session:
            self._session.is_successful = True

    @on(r"Files=(?P<files>[0-9]{1,9}), Tests=(?P<ran>[0-9]{1,9}), +[0-9]+ wallclock", " wallclock secs")
    def _totals(self, found: Found) -> None:
        session = self._open_session()
        session.ran = int(found["ran"])
        session.current = None
        if session.started > int(found["files"]):
            session.run.die(self.problem("An earlier run of prove has no summary."))

    @on(r"Result: (?P<result>PASS|FAIL|NOTESTS)$", "Result: ")
    def _verdict(self, found: Found) -> None:
        session = self._session
        if session is None or session.ran is None:
            return
        if found["result"] == "FAIL":
            session.run.fail(self.problem("prove says that the run failed."))
        self._finish_session(has_verdict=True)

    @on(r"(?:Bailout called\. +|FAILED--)Further testing stopped:?\s*(?P<reason>.*)", "Further testing stopped")
    def _stopped(self, found: Found) -> None:
        run = self._session.run if self._session else self.run or self.begin()
        run.die(self.problem(f"The tests gave up: {found['reason'] or 'no reason is given.'}"))

    def _finish_session(self, has_verdict: bool = False) -> None:
        session = self._session
        if session is None:
            return
        self.finish_stream()
        self._session = None
        run = session.run
        for file in session.files.values():
            run.tests += self._tests_of(file)
            if any("Bad plan" in text or "No plan" in text for text in file.complaints):
                run.die(Problem(f"{file.name} stopped before it had run all its tests.", file.line))
        self._diagnoses.clear()
        number_repeats(run.tests)
        is_sure = run.tests or any(name.endswith((".t", ".bats", ".pl")) for name in session.files)
        if session.ran is None and not is_sure:
            run.discard()
        elif session.ran is not None and (has_verdict or session.is_successful):
            failed = sum(file.failed for file in session.files.values())
            skipped = sum(test.status == "skipped" for test in run.tests)
            run.end(Totals(max(session.ran - failed - skipped, 0), failed))

    def _tests_of(self, file: _File) -> list[Test]:
        diagnoses = self._diagnoses.get(file.name, [])
        if failures := [test for test in file.tests if test.status == "failed"]:
            by_name = {each.name: each for each in diagnoses}
            for test in failures:
                if diagnosis := by_name.get(test.name):
                    test.message, test.details = diagnosis.message, diagnosis.details
            return file.tests
        complaint = "; ".join(file.complaints)
        if file.failed and len(diagnoses) == file.failed:
            for test in diagnoses:
                test.suite = file.name
                test.test = " > ".join(filter(None, [file.name, test.name]))
            return file.tests + diagnoses
        if not complaint and not file.failed:
            return file.tests
        test = Test(file.name, "failed", file.line, file.name, message="\n".join([*file.last_words, complaint]))
        test.details = "\n".join([*(each.details or "" for each in diagnoses), *file.last_words, *file.complaints])
        if not file.failed and not diagnoses and "Failed" not in complaint:
            test.kind = "error"
        return [*file.tests, test]


class _File:
    def __init__(self, name: str, line: int) -> None:
        self.name = name
        self.line = line
        self.tests: list[Test] = []  # with -v
        self.failed = 0
        self.complaints: list[str] = []
        self.last_words: list[str] = []  # of Perl, as it died


class _ProveSession:
    def __init__(self, run: ToolRun) -> None:
        self.run = run
        self.files: dict[str, _File] = {}
        self.current: _File | None = None
        self.started = 0  # files
        self.ran: int | None = None  # tests
        self.is_successful = False


class NodeSpec(LogFormat):
    """The `spec` reporter of Node's test runner, which is its default from version 23. Before that, it was TAP."""

    _report: _SpecReport | None = None
    _is_in_recap = False
    _headings: tuple[tuple[int, str, int], ...] = ()  # each open group's indent, name and line

    def _open_report(self) -> _SpecReport:
        if self._report is None or self._report.run.has_ended:
            self._report = _SpecReport(self.begin())
            self._is_in_recap = False
        return self._report

    @on(_RESULT, "✔ ", "✖ ", "﹣ ", "⚠ ", "▶ ")
    def _spec_result(self, found: Found) -> None:
        indent, name = len(found["indent"]), found["name"]
        if self._is_in_recap and self._report:
            if waiting := self._report.unexplained.get(name):
                self._follow_error(waiting.pop(), indent)
                return
            if next(self.log.lines_before(), "").startswith("test at "):  # a todo
                self._follow_error(Test(name, "skipped", self.log.number), indent)
                return

        report = self._open_report()
        own = next((line for *heading, line in self._headings if heading == [indent, name]), None)
        self._headings = tuple(heading for heading in self._headings if heading[0] < indent)
        status = "skipped" if found["directive"] else _STATUSES[found["mark"]]
        # A group may be a suite or a test, and only the totals tell. It is named only if nothing else is to blame.
        if own and (status != "failed" or report.last_failure_line > own):
            return
        path = [heading[1] for heading in self._headings]
        test = Test(" > ".join([*path, name]), status, self.log.number, " > ".join(path) or None, name)
        test.duration = seconds(found["ms"], 1000)
        report.run.add(test)
        if status == "failed":
            report.last_failure_line = self.log.number
            report.unexplained.setdefault(name, []).append(test)
            self._follow_error(test, indent)

    @on(r"(?P<indent> {0,100})▶ (?P<name>.+)", "▶ ")
    def _spec_heading(self, found: Found) -> None:
        indent = len(found["indent"])
        outer = [heading for heading in self._headings if heading[0] < indent]
        self._headings = (*outer, (indent, found["name"], self.log.number))

    def _follow_error(self, test: Test, indent: int) -> None:
        lines: list[str] = []

        def take(line: str) -> bool:
            is_indented = line.startswith(" " * (indent + 2)) and not line.lstrip().startswith(tuple(_STATUSES))
            if line and not is_indented:
                test.details = dedent("\n".join(lines)).strip() or test.details
                return False
            self.log.keep(lines, line)
            test.message = test.message or line.strip()
            return True

        self.log.follow(take)

    @on(r"ℹ (?P<word>tests|pass|fail|cancelled|skipped|todo) (?P<count>[0-9]{1,9})$", "ℹ ")
    def _spec_count(self, found: Found) -> None:
        report = self._open_report()
        counts = report.counts
        counts[found["word"]] = int(found["count"])
        if len(counts) < 6:
            return
        number_repeats(report.run.tests)
        for tests in report.unexplained.values():
            tests.reverse()
        report.run.end(
            Totals(counts["pass"], counts["fail"] + counts["cancelled"], 0, counts["skipped"] + counts["todo"])
        )

    @on(r"✖ failing tests:$", "✖ failing tests:")
    def _spec_recap(self, found: Found) -> None:
        self._is_in_recap = True


class _SpecReport:
    def __init__(self, run: ToolRun) -> None:
        self.run = run
        self.counts: dict[str, int] = {}
        self.unexplained: dict[str, list[Test]] = {}  # failures by their short names, the last first
        self.last_failure_line = 0


class Tap(Prove, NodeSpec):
    title = "TAP"
    rules = (*Prove.rules, *NodeSpec.rules)

    @property
    def cut_short(self) -> str:
        return "The log ends before the test runner's summary."
