"""Vitest. It marks failures as they happen, and lists them with their full names before its summary."""

from __future__ import annotations

import re

from websed.results.format import Found, SpecLog, counts_in, match, on
from websed.results.model import Status, Test, Totals
from websed.results.parsing import seconds

_SEPARATOR = " > "
_NOTES = r"(?: (?P<ms>[0-9]{1,9})ms)?(?P<retry> \(retry x[0-9]+\))?(?: \(repeat x[0-9]+\))?(?: [0-9]+ MB heap used)?"
_STATES = r"(?P<counts>[0-9]{1,9} [a-z ]+(?: \| [0-9]{1,9} [a-z ]+)*) \((?P<total>[0-9]{1,9})\)$"
# " FAIL  a.test.js > Cart > adds", or " FAIL  a.test.js [ a.test.js ]" for a whole file.
_HEADING = r" FAIL +(?P<test>\S.*?)(?: \[ \S+ \])?$"
_END_OF_ERROR = ("⎯⎯", " Test Files  ", " RUN  v")

_OWN_LINE = r" +[✓×❯↓□] |⎯⎯|std(?:out|err) \| | Test Files  | RUN  v"


class Vitest(SpecLog):
    title = "Vitest"

    def reset(self) -> None:
        self._file = ""
        self._section = ""
        self._marked: dict[tuple[str | None, str], list[Test]] = {}  # by file and last title
        self._listed: dict[str, Test] = {}
        self._superseded: set[Test] = set()
        self._failed_files = 0

    @on(r" ?(?:RUN|DEV) +v[0-9]+\.[0-9]+\.[0-9]+\S* +\S", "RUN ", "DEV ")
    def _start(self, found: Found) -> None:
        self._drop_superseded()
        self.begin()

    def close(self) -> None:
        self._drop_superseded()
        super().close()

    def _drop_superseded(self) -> None:
        if self.run and self._superseded:
            self.run.tests = [test for test in self.run.tests if test not in self._superseded]
            self._superseded = set()

    def _add(self, full_name: str, status: Status) -> Test:
        file, _, name = full_name.partition(_SEPARATOR)
        return self.running().add(Test(full_name, status, self.log.number, file, name))

    # While it runs

    @on(r"[·x*-]*std(?:out|err) \| \S", "stdout | ", "stderr | ")
    def _output(self, found: Found) -> None:
        if self.is_running:
            self.log.follow(bool)  # up to an empty line

    @on(r" ❯ +(?P<file>\S.*?) +\([0-9]+ tests?[ )]", " ❯ ")
    def _failed_file(self, found: Found) -> None:
        self._file = _with_plain_project(found["file"])

    # Only the verbose reporter gives a test that does not fail its full name.
    @on(rf" (?P<mark>[✓↓□]) +(?P<test>\S.*? > .*?){_NOTES}$", " ✓ ", " ↓ ", " □ ", only_passes=True)
    def _not_failed(self, found: Found) -> None:
        if not self.is_running:
            return
        status: Status = "passed" if found["mark"] == "✓" else "skipped"
        test = self._add(_with_plain_project(found["test"]), status)
        test.duration = seconds(found["ms"], 1000)
        if found["retry"] and status == "passed":
            test.kind = "flaky"

    # Only an indented cross leaves out the file. Before version 2, a failure had an arrow there.
    @on(rf"(?:(?P<indent>  +)×| ×|   ❯(?=.* > )) +(?P<test>\S.*?){_NOTES}$", " × ", " ❯ ")
    def _marked_failure(self, found: Found) -> None:
        if not self.is_running:
            return
        full_name = _with_plain_project(found["test"])
        if found["indent"]:
            full_name = self._file + _SEPARATOR + full_name
        test = self._add(full_name, "failed")
        test.duration = seconds(found["ms"], 1000)
        self._marked.setdefault(_key(test), []).append(test)

    @on(r" +→ ", " → ")
    def _short_error(self, found: Found) -> None:
        """Its further lines are not indented, and may say anything."""
        if self.is_running and self._marked:
            self.log.follow(lambda line: not re.match(_OWN_LINE, line))

    # The list of failures

    @on(r"⎯+ Failed (?P<section>Suites|Tests) [0-9]+ ⎯", "⎯ Failed ")
    def _section_start(self, found: Found) -> None:
        self.running()
        self._section = found["section"]

    @on(_HEADING, " FAIL ")
    def _failure(self, found: Found) -> None:
        """Tests with the same error stand above it together, and a test with several errors stands above each."""
        if not self.is_running or not self._section:
            return
        lines: list[str] = []
        self.add_details(self._listed_test(found), lines)

        def read(line: str) -> bool:
            if line.startswith(_END_OF_ERROR):
                return False
            if not lines and (heading := match(_HEADING, line)):
                self.add_details(self._listed_test(heading), lines)
            else:
                self.log.keep(lines, line)
            return True

        self.log.follow(read)

    def _listed_test(self, heading: Found) -> Test:
        full_name = _with_plain_project(heading["test"])
        if full_name in self._listed:
            return self._listed[full_name]
        test = self._listed[full_name] = self._add(full_name, "failed")
        if self._section == "Suites":
            test.kind = "error"
        elif marks := self._marked.get(_key(test)):
            mark = marks.pop()
            test.duration = mark.duration
            self._superseded.add(mark)
        return test

    @on(r"⎯+ Unhandled Errors? ⎯", "⎯ Unhandled Error")
    def _unhandled(self, found: Found) -> None:
        run = self.run or self.begin()
        run.fail(self.problem("Vitest caught an error outside the tests."))

    @on(r"(?:Caused by: )?Error: .*Worker exited unexpectedly", "Worker exited unexpectedly")
    def _crash(self, found: Found) -> None:
        if self.is_running:
            self.running().die(self.problem("A process that ran Vitest's tests crashed."))

    # The end. A terminal's running counts have just one space after their titles.

    @on(rf" *Test Files  {_STATES}", "Test Files  ")
    def _file_summary(self, found: Found) -> None:
        self._failed_files = self._counts(found).get("failed", 0)

    @on(rf" +Tests  {_STATES}", " Tests  ")
    def _summary(self, found: Found) -> None:
        self._finish(self._counts(found))

    @on(r" +Tests  no tests$", " Tests  ")
    def _empty_summary(self, found: Found) -> None:
        self._finish({})

    def _counts(self, found: Found) -> dict[str, int]:
        run = self.running()
        counts = counts_in(found["counts"])
        if sum(counts.values()) < int(found["total"]):
            run.fail(self.problem("Some of Vitest's tests never finished."))
        return counts

    def _finish(self, counts: dict[str, int]) -> None:
        self.running()
        failed = counts.get("failed", 0)
        if self._listed or not failed:  # the marks that are left are something that a test printed
            self._superseded.update(*self._marked.values())
        self._drop_superseded()
        errors = 0 if failed else self._failed_files
        skipped = sum(counts.get(word, 0) for word in ("skipped", "todo", "expected"))
        self.end(Totals(counts.get("passed", 0), failed, errors, skipped))
        self.reset()

    @on(r" *(?:Type Errors  [1-9][0-9]* failed|Errors  [1-9][0-9]* errors?)$", "Errors  ")
    def _errors_summary(self, found: Found) -> None:
        if self.run:
            self._unhandled(found)

    @on(r"No test files found, exiting with code (?P<code>[01])$", "No test files found, ")
    def _no_tests(self, found: Found) -> None:
        if found["code"] == "0":
            self.end()
        else:
            self.fail_to_start("Vitest found no tests.")

    @on(r"⎯+ Startup Error ⎯", "⎯ Startup Error")
    def _bad_setup(self, found: Found) -> None:
        self.fail_to_start("Vitest could not start.")

    @on(r" ?BENCH +Summary$", "BENCH ")
    def _benchmark(self, found: Found) -> None:
        self.discard()


def _key(test: Test) -> tuple[str | None, str]:
    return test.suite, (test.name or "").rpartition(_SEPARATOR)[2]


def _with_plain_project(name: str) -> str:
    """A project's name is "|web| " without colour, and "web  " with it."""
    return re.sub(r"^([^\s|>]+(?: \(\w+\))?)  (?=\S)", r"|\1| ", name)
