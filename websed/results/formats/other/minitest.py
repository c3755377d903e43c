"""Minitest, also under Rails and with minitest-reporters."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from websed.limits import Budget
from websed.results.format import LONGEST_MATCHED, Found, Log, LogFormat, on
from websed.results.model import Findings, Kind, Status, Test, ToolRun
from websed.results.parsing import totals_of

_SUMMARY = (
    r"([0-9]{1,9}) (?:runs|tests), [0-9]+ assertions, ([0-9]{1,9}) failures, ([0-9]{1,9}) errors, ([0-9]{1,9}) skips"
)
#   1) Failure:
# Rails gives no number.
_HEADING = r"(?: *[0-9]+\) )?(?P<word>Failure|Error|Skipped):$"
# CartTest#test_total [test/cart_test.rb:5]:
_NAME = r"(?P<suite>\S.*?)#(?P<name>(?:test|bench)_.*?)(?: \[[^\[\]]*:[0-9]+\])?:?$"
# Before version 4.7: test_total(CartTest) [test/cart_test.rb:5]:
_OLD_NAME = r"(?P<name>test_.*)\((?P<suite>[^()]+)\)(?: \[[^\[\]]*\])?:$"
# CartTest#test_total = 0.00 s = .
_VERBOSE = r"(?P<suite>\S.*?)#(?P<name>test_(?:(?! = ).)*) = (?P<seconds>[0-9]{1,9}\.[0-9]+) s = (?P<word>[.SFE])$"
#  FAIL CartTest#test_total (0.01s)
_REPORTED = r" ?(?P<word>FAIL|ERROR) (?P<suite>\S.*?)#(?P<name>test_.*) \([0-9.]+s\)$"
# Its older versions: FAIL["test_total", CartTest, 0.01]
_OLD_REPORTED = r' ?(?P<word>FAIL|ERROR)\["(?P<name>test_[^"]*)", (?:#<\S+ @name=")?(?P<suite>[^",\]]+)'
_AFTER_REPORT = r"(?:bin/)?rails test \S+:[0-9]+$|Finished (?:tests )?in [0-9]|Interrupted\. Exiting"
# By the first letter of the word, or by the mark of a verbose run.
_RESULTS: dict[str, tuple[Status, Kind | None]] = {
    ".": ("passed", None),
    "S": ("skipped", None),
    "F": ("failed", "failure"),
    "E": ("failed", "error"),
}


@dataclass
class _Process:
    run: ToolRun
    tests: dict[str, Test] = field(default_factory=dict)
    reports: dict[str, list[str]] = field(default_factory=dict)  # the text below each test's heading
    failures: set[str] = field(default_factory=set)  # those that have one


class Minitest(LogFormat):
    title = "Minitest"

    def __init__(self, name: str, findings: Findings, budget: Budget, log: Log) -> None:
        super().__init__(name, findings, budget, log)
        self._open: list[_Process] = []  # parallel processes all start before the first one ends
        self._report: list[str] = []

    @on(r"Run options: .*--seed", "Run options: ")
    def _start(self, found: Found) -> None:
        self._open.append(_Process(self.begin()))

    # minitest-reporters says this in place of the line above, or just below it.
    @on(r"(?:Started|# Running tests) with run options .*--seed", " with run options ")
    def _start_reporter(self, found: Found) -> None:
        last_start = self._open[-1].run if self._open else None
        if not last_start or not last_start.evidence.startswith("Run options") or self.log.number > last_start.line + 5:
            self._start(found)

    @on(_VERBOSE, " s = ")
    def _verbose_result(self, found: Found) -> None:
        if self._open and " = " not in found["suite"]:  # threads print their names on one line
            self._note(found, found["word"]).duration = float(found["seconds"])

    @on(_HEADING, "Failure:", "Error:", "Skipped:")
    def _heading(self, found: Found) -> None:
        def read_name(text: str) -> bool:
            head = text[:LONGEST_MATCHED]
            named = re.match(_NAME, head) or re.match(_OLD_NAME, head)
            if named:
                self._begin_report(named, found["word"])
            return named is not None

        if self._open:
            self.log.follow(read_name)

    @on(_REPORTED, "#test_")
    @on(_OLD_REPORTED, 'FAIL["', 'ERROR["')
    def _reported(self, found: Found) -> None:
        if self._open:
            self._begin_report(found, found["word"])

    @on(r"[.SFE]*Interrupted\. Exiting\.\.\.$", "Interrupted. Exiting")
    def _interrupted(self, found: Found) -> None:
        if self._open:
            self._open[-1].run.die(self.problem("Minitest was interrupted."))

    @on(_SUMMARY, " assertions, ")
    def _summary(self, found: Found) -> None:
        ran, failed, errors, skipped = map(int, found.groups())
        process = self._open.pop() if self._open else _Process(self.begin())
        if len(process.failures) >= failed + errors:
            # Among threads, a verbose run may print one test's mark after another's name.
            process.tests = {
                name: test
                for name, test in process.tests.items()
                if test.status != "failed" or name in process.failures
            }
        _add_tests(process)
        process.run.end(totals_of(ran, failed, errors, skipped))

    @on(r"SimpleCov failed with exit [1-9]", "SimpleCov failed")
    @on(r"\w+ coverage \([0-9.]+%\) is below the expected minimum", "below the expected minimum")
    def _coverage_gate(self, found: Found) -> None:
        if self.run:
            self.run.fail(self.problem("SimpleCov says that the coverage is too low."))

    def close(self) -> None:
        for process in self._open:
            _add_tests(process)

    def _note(self, named: Found, word: str) -> Test:
        full_name = f"{named['suite']}#{named['name']}"
        status, kind = _RESULTS[word[0]]
        process = self._open[-1]
        test = process.tests.setdefault(
            full_name, Test(full_name, status, self.log.number, named["suite"], named["name"])
        )
        if full_name not in process.failures:  # its teardown may fail too, and the first result counts
            test.status, test.kind = status, kind
        return test

    def _begin_report(self, named: Found, word: str) -> None:
        process = self._open[-1]
        test = self._note(named, word)
        name = test.test or ""
        if test.status == "failed":
            process.failures.add(name)
        self._report = process.reports.setdefault(name, [])
        self.log.follow(self._read_report)

    def _read_report(self, text: str) -> bool:
        head = text[:LONGEST_MATCHED]
        if summary := re.match(_SUMMARY, head):
            # A message may quote the summary of another run, which lacks the failures of this one.
            if int(summary[2]) + int(summary[3]) >= len(self._open[-1].failures):
                return False
        elif any(re.match(pattern, head) for pattern in (_HEADING, _REPORTED, _OLD_REPORTED, _AFTER_REPORT)):
            return False
        if self._report or not re.match(r" test_.*#.* \([0-9.]+s\)$", head):  # that only repeats the name
            self.log.keep(self._report, text)
        return True


def _add_tests(process: _Process) -> None:
    for name, test in process.tests.items():
        if report := process.reports.get(name):
            test.details = "\n".join(report)
            test.message = _message(report)
        process.run.add(test)


def _message(report: list[str]) -> str:
    """assert_equal takes two lines, or prints a diff."""
    first, *rest = [text.strip() for text in report if text] or [""]
    if first == "--- expected":
        return " ".join([text for text in rest[1:] if text.startswith(("-", "+"))][:2])
    if first.startswith("Expected: ") and rest:
        return f"{first} {rest[0]}"
    return first
