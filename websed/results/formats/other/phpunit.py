"""PHPUnit, from version 3, with its TestDox output and ParaTest."""

from __future__ import annotations

import re
from collections import Counter

from websed.results.format import Found, LogFormat, match, on
from websed.results.model import Kind, Problem, Status, Test, Totals

_LIST = r"There (?:was|were) \d+ (?P<what>[A-Za-z ]+?)s?:$|\d+ tests? triggered \d+ [A-Za-z ]+:$"
_OK = r"OK \((?P<tests>\d{1,9}) tests?, \d+ assertions?\)"
_COUNTS = r"Tests: (?P<tests>\d{1,9}), Assertions: \d+(?P<counts>(?:, [A-Za-z ]+: \d{1,9})*)\.?$"
_NO_TESTS = r"No tests executed!$"
_VERDICT = r"(?:FAILURES|ERRORS|WARNINGS)!$|OK, but "
# What may follow the banner.
_STARTS = r"\.|[.FEWSIRDN]+$|Runtime: |Configuration|Testing |Random [sS]eed|Processes: "
_CANNOT_START = (
    r"Cannot open |Could not |Error in bootstrap|An error occurred|Test .* not found"
    r"|Class .* (?:could not|cannot) be found|Un(?:known|recognized) option"
)
# The values of a data set follow its name. They may change from run to run, and may take many lines.
_NAME = r"(?P<test>.*? with data set (?:#\d+|\".*?\"(?= \(|$))|.*?(?= with data \()|.*)"

_LISTED: dict[str, tuple[Status, Kind | None]] = {
    "failure": ("failed", "failure"),
    "error": ("failed", "error"),
    "PHPUnit error": ("failed", "error"),
    "skipped test": ("skipped", None),
    "incomplete test": ("skipped", None),
}
# Of TestDox. The last two are for a risky test and a warning, which do not fail a run unless it is set up so.
_MARKS: dict[str, Status] = {"✔": "passed", "✘": "failed", "↩": "skipped", "∅": "skipped", "☢": "passed", "⚠": "passed"}
_LINES_OF_HEADER = 12


class Phpunit(LogFormat):
    title = "PHPUnit"

    def reset(self) -> None:
        # `phpunit --version` prints the banner too, so it takes one more sign to make a run.
        self._is_certain = False
        self._fatal_error: Problem | None = None
        self._texts: list[tuple[Test, list[str]]] = []
        self._testdox_suite: str | None = None
        self._testdox_has_ended = False
        self._testdox_tests: list[Test] = []

    def close(self) -> None:
        if not self.is_running:
            return
        run = self.running()
        self._add_tests()
        if self._fatal_error:
            run.die(self._fatal_error)
        if not self._is_certain:
            run.discard()

    def _confirm(self) -> bool:
        """Whether this line, which another tool could have printed, is of a run of PHPUnit."""
        if not self.is_running:
            return False
        if self.log.number - self.running().line <= _LINES_OF_HEADER:
            self._is_certain = True
        return self._is_certain

    @on(r"(?:ParaTest \S+ upon )?PHPUnit \d+\.\d\S*(?: by Sebastian Bergmann| #\w+$|$)", "PHPUnit ")
    def _banner(self, found: Found) -> None:
        self.close()
        self.begin()
        if "--version" not in next(self.log.lines_before(), ""):
            self._is_certain = True
            self.log.follow(self._read_first_line)

    def _read_first_line(self, line: str) -> bool:
        if not line:
            return True
        if match(_CANNOT_START, line):
            self._fatal_error = self.problem("PHPUnit could not start the tests.")
        elif not match(_STARTS, line):
            self._is_certain = False
        return False

    @on(r"[.FEWSIRDN]* +\d+ / \d+ \( *\d+%\)$", "%)")
    def _progress(self, found: Found) -> None:
        self._confirm()

    @on(
        r"(?:[.FEWSIRDN]*|Generating code coverage .*\.\.\. ?)(?:PHP )?(?:Fatal|Parse) error: ",
        "Fatal error: ",
        "Parse error: ",
    )
    def _fatal(self, found: Found) -> None:
        problem = self.problem("PHP stopped with a fatal error.")
        if self._confirm():
            self._fatal_error = self._fatal_error or problem  # if the run goes on, it was a child process's
        elif self.run:
            self.run.fail(problem)

    @on(_LIST, "There was ", "There were ", " triggered ")
    def _list(self, found: Found) -> None:
        if not self.is_running:  # JUnit's console has the same words
            return
        outcome = _LISTED.get(found["what"])
        count = 0
        lines: list[str] = []

        def read_entries(line: str) -> bool:
            nonlocal count, lines
            if any(match(pattern, line) for pattern in (_LIST, _VERDICT, _OK, _COUNTS, _NO_TESTS)):
                return False
            entry = match(rf"(?P<number>\d{{1,9}})\) {_NAME}", line)
            if outcome and entry and int(entry["number"]) == count + 1:
                count += 1
                lines = self._add_listed(entry["test"], *outcome)
            else:
                self.log.keep(lines, line)
            return True

        self.log.follow(read_entries)

    def _add_listed(self, name: str, status: Status, kind: Kind | None) -> list[str]:
        """Gives the list that its lines go in."""
        test = self.running().add(Test(name, status, self.log.number, kind=kind))
        if "::" in name:
            test.suite, _, test.name = name.partition("::")
        self._is_certain = True
        self._texts.append((test, []))
        return self._texts[-1][1]

    @on(rf" (?P<mark>[{''.join(_MARKS)}]) (?P<name>.+?)(?: +\[?[\d.]+ ms\]?)?$", *(f" {mark} " for mark in _MARKS))
    def _testdox(self, found: Found) -> None:
        if not self._confirm() or self._testdox_has_ended:
            return
        line_before = next(self.log.lines_before(), "").rpartition(" running tests")[2]  # a spinner, in a terminal
        if line_before[:1].strip():
            self._testdox_suite = line_before
        suite = self._testdox_suite
        name = found["name"]
        test = Test(f"{suite}: {name}" if suite else name, _MARKS[found["mark"]], self.log.number, suite, name)
        self._testdox_tests.append(test)
        lines: list[str] = []

        def read_box(line: str) -> bool:
            boxed = match(r" +[┐├│╵┊┴] ?(.*)", line)
            if boxed:
                self.log.keep(lines, boxed[1])
            return bool(boxed)

        if test.status != "passed":
            self._texts.append((test, lines))
            self.log.follow(read_box)

    @on(r"Summary of (?:non-successful tests|tests with errors, failures, or issues):$", "Summary of ")
    def _testdox_summary(self, found: Found) -> None:
        self._testdox_has_ended = True

    @on(_OK, "OK (")
    @on(_COUNTS, ", Assertions: ")
    def _summary(self, found: Found) -> None:
        pairs = re.findall(r", ([A-Za-z ]+): (\d{1,9})", found.groupdict().get("counts", ""))
        stated = Counter({word: int(number) for word, number in pairs})
        skipped = stated["Skipped"] + stated["Incomplete"]
        passed = max(int(found["tests"]) - stated["Failures"] - stated["Errors"] - skipped, 0)
        run = self.running()
        if next(self.log.lines_before(), "") in ("FAILURES!", "ERRORS!"):
            run.fail(self.problem("PHPUnit says that the run failed."))
        self._add_tests()
        run.end(Totals(passed, stated["Failures"], stated["Errors"], skipped))

    @on(_NO_TESTS, "No tests executed!")
    def _no_tests(self, found: Found) -> None:
        if self.is_running:
            self._add_tests()
            self.running().end(Totals())

    def _add_tests(self) -> None:
        run = self.running()
        for test, lines in self._texts:
            test.details = "\n".join(lines).strip("\n").removesuffix("\n--")
            test.message = next(filter(None, lines), "")
            # TestDox has one mark for a failure and an error.
            if test.status == "failed" and not test.kind and match(r"[\w\\]*(?:Exception|Error): ", test.message):
                test.kind = "error"
        # Some versions list what TestDox has already shown, and the list has the true names.
        listed = {test.status for test in run.tests}
        for test in self._testdox_tests:
            if test.status not in listed:
                run.add(test)
