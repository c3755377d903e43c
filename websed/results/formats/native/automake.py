"""Automake's `make check`, with the parallel or the serial harness, and its test-suite.log."""

from __future__ import annotations

import re
from collections import Counter
from functools import cached_property
from typing import NamedTuple

from websed.results.format import LONGEST_MATCHED, Found, Log, LogFormat, match, on
from websed.results.model import Status, Test, ToolRun, Totals
from websed.results.parsing import telling_line

_STATUSES: dict[str, Status] = {
    "PASS": "passed", "SKIP": "skipped", "XFAIL": "skipped", "FAIL": "failed", "XPASS": "failed", "ERROR": "failed",
}  # fmt: skip
_MESSAGES = {"FAIL": "Failed", "XPASS": "It passed, but was expected to fail.", "ERROR": "It ended with a hard error."}
_WORD = rf"(?P<word>{'|'.join(_STATUSES)})"
# The TAP driver adds a number and a description, or a remark on the whole script.
_RESULT = (
    _WORD + r": (?P<script>[^\s:]+)(?: (?P<number>[0-9]+)(?: -)?(?P<case> .*)?| - (?P<remark>.+)| (?P<why># .*))?$"
)
_END_OF_OUTPUT = _WORD + r" \S+ \(exit status: [0-9]+\)$"
# From version 1.17, the report starts by describing the system.
_BETWEEN_SECTIONS = rf"$|\.\. contents::|(?:System|Distribution) information |[A-Z_]+=\S|{_RESULT}"
_AFTER_REPORT = r"\S*make(?:\[[0-9]+\])?: (?:\*\*\*|Leaving)|Testsuite summary for |Process completed with exit code"
_SERIAL_SUMMARY = (
    r"(?:(?:All )?|(?P<failed>[0-9]{1,9}) of )(?P<ran>[0-9]{1,9}) tests? "
    r"(?:passed|failed|behaved as expected \(.*\)|did not behave as expected \(.*\))$"
)


class _ResultLine(NamedTuple):
    word: str
    test: Test


class Automake(LogFormat):
    title = "Automake"

    _report: _SuiteLog | None = None

    def reset(self) -> None:
        self._counts: Counter[str] = Counter()
        self._is_report = False  # these counts head a test-suite.log

    @cached_property
    def _results(self) -> list[_ResultLine]:
        """Many tools print `PASS: x`, so these wait for a summary."""
        return []

    @cached_property
    def _seen(self) -> dict[tuple[bool, Totals], ToolRun]:
        """A log may show a run twice: as make prints it, and as its test-suite.log. These have been seen once."""
        return {}

    def close(self) -> None:
        if self._report:
            self._report.end_section()
        self._keep_unfinished()

    def _keep_unfinished(self) -> None:
        """Results with no summary are a run that is cut short, unless they may well be another tool's."""
        words = {word for word, _ in self._results}
        follows_a_run = self.run is not None and not words.isdisjoint(("PASS", "FAIL"))
        stands_alone = "PASS" in words and not self.findings.has_runs
        if not (self.is_running or follows_a_run or stands_alone):
            return
        self.running().tests += [test for _, test in self._results]

    @on(r"\S*make(?:\.exe)? +(?:\S+ +)*check-TESTS(?: |$)", " check-TESTS")
    def _start(self, found: Found) -> None:
        if self.is_running and self._results:
            self._keep_unfinished()
        elif self.is_running:
            self.running().discard()
        self._results.clear()
        self.begin()

    # The serial harness prints nothing for a folder with no tests.
    @on(r"\S*make(?:\[[0-9]+\])?: Leaving directory", ": Leaving directory")
    def _left(self, found: Found) -> None:
        if self.is_running and not self._results:
            self.running().discard()

    @on(_RESULT, "PASS: ", "FAIL: ", "SKIP: ", "ERROR: ")
    def _result(self, found: Found) -> None:
        self._results.append(_ResultLine(found["word"], _test(found, self.log.number)))

    @on(
        r"# (?P<word>TOTAL|PASS|SKIP|XFAIL|FAIL|XPASS|ERROR): +(?P<count>[0-9]{1,9})$",
        "# TOTAL: ",
        *(f"# {word}: " for word in _STATUSES),
    )
    def _count(self, found: Found) -> None:
        if found["word"] == "TOTAL":
            self.running()
            self._is_report = not next(self.log.lines_before(), "")  # on the console, a rule stands here
        elif "TOTAL" not in self._counts:
            return
        self._counts[found["word"]] = int(found["count"])
        if found["word"] == "ERROR":
            self._end_with_counts()

    def _end_with_counts(self) -> None:
        run = self.running()
        counts, self._counts = self._counts, Counter()
        totals = Totals(
            counts["PASS"], counts["FAIL"] + counts["XPASS"], counts["ERROR"], counts["SKIP"] + counts["XFAIL"]
        )
        earlier = None if self._results else self._seen.pop((not self._is_report, totals), None)
        if earlier:
            run.discard()
            run = earlier
        else:
            self._take_results(run, counts)
            self._seen[self._is_report, totals] = run
            run.end(totals)
        if self._is_report:
            self._report = _SuiteLog(run, self.log)
            self.log.follow(self._report.take)

    def _take_results(self, run: ToolRun, counts: Counter[str]) -> None:
        """The latest, as far as the summary counts them. The others were printed by something else."""
        room = counts.copy()
        for word, test in reversed(self._results):
            if room[word] > 0:
                room[word] -= 1
                run.add(test)
        run.tests.reverse()
        self._results.clear()

    @on(_SERIAL_SUMMARY, "test passed", "tests passed", "test failed", "tests failed", " as expected")
    def _serial_summary(self, found: Found) -> None:
        rule = next(self.log.lines_before(), "")
        if not self._results or not rule.startswith("=" * len(found[0])):
            return
        run = self.running()
        failed = int(found["failed"] or 0)
        counts = Counter(word for word, _ in self._results)
        passed = max(int(found["ran"]) - failed - counts["XFAIL"], 0)
        counts.update(PASS=passed - counts["PASS"], FAIL=failed - counts["FAIL"], ERROR=-counts["ERROR"])
        self._take_results(run, counts)
        run.end(Totals(passed, failed))


class _SuiteLog:
    """The rest of a test-suite.log: for each test that did not pass, an underlined result and all that it printed."""

    def __init__(self, run: ToolRun, log: Log) -> None:
        self._run = run
        self._log = log
        self._tests = {test.suite or test.test: test for test in run.tests if test.status != "passed"}
        self._names_tests = not run.tests
        self._test: Test | None = None
        self._lines: list[str] = []
        self._previous = ""

    def take(self, line: str) -> bool:
        previous, self._previous = self._previous, line
        head = line[:LONGEST_MATCHED]
        if line and line == "=" * len(previous) and (heading := match(_RESULT, previous)):
            del self._lines[-1:]
            self.end_section()
            self._start_section(heading)
        elif self._test is None:
            return re.match(_BETWEEN_SECTIONS, head) is not None
        elif re.match(_AFTER_REPORT, head):
            self.end_section()
            return False
        else:
            self._log.keep(self._lines, line)
            if re.search(_END_OF_OUTPUT, head):
                self.end_section()
        return True

    def _start_section(self, heading: Found) -> None:
        script = heading["script"]
        self._test = self._tests.get(script) or _test(heading, self._log.number - 1)
        if self._names_tests:
            self._run.add(self._test)

    def end_section(self) -> None:
        test, lines = self._test, self._lines
        self._test, self._lines = None, []
        if test and test.status == "failed":
            test.details = "\n".join(lines)
            test.message = telling_line(lines) or test.message
        else:
            self._log.forget(lines)


def _test(result: Found, line: int) -> Test:
    word, script = result["word"], result["script"]
    test = Test(script, _STATUSES[word], line, message=result["remark"] or _MESSAGES.get(word))
    if result["number"]:
        case = (result["case"] or "").partition(" # ")[0].strip()
        test.suite = script
        test.name = case or result["number"]
        test.test = f"{script} {result['number']} {case}".rstrip()
    if word == "ERROR":
        test.kind = "error"
    return test
