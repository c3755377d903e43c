"""`go test`, with or without -v, and a compiled test binary. Each package is a run."""

from __future__ import annotations

import re
from itertools import islice

from websed.limits import Budget
from websed.results.findings import Findings
from websed.results.formats.go_package import CRASH, NO_TESTS, STATUSES, Case, Package, build_error
from websed.results.log_format import LONGEST_MATCHED, Found, Log, LogFormat, on
from websed.results.model import Problem, Test

_NAME = r"(?P<name>(?:Test|Example|Fuzz|Benchmark)\S*)"
_SECONDS = r"(?P<seconds>[0-9]{1,9}\.[0-9]{1,9})"
# === RUN   TestTotal
_TURN = rf"=== (?P<word>RUN|CONT|NAME|PAUSE) +{_NAME}"
# --- FAIL: TestTotal (0.01s)
_RESULT = rf"--- (?P<word>PASS|FAIL|SKIP): {_NAME}(?: \({_SECONDS}(?:s| seconds)\)|$)"
# ok      example.org/shop    0.002s
_PACKAGE = rf"(?P<word>ok|FAIL)(?:\t|  )\s*(?P<package>\S+)\s+(?:{_SECONDS}s|\(cached\))(?:\s|$)"
# ?       example.org/shop/docs   [no test files]
_WITHOUT_TESTS = r"\?\s+\S+\s+\[no test files\]$|\s+\S+\s+coverage: 0\.0% of statements$"
_LONGEST_PANIC = 20  # lines, above its stack
UNBUILT = r"FAIL\s+(?P<package>\S+) \[(?:build|setup) failed\]"


class Go(LogFormat):
    title = "go test"
    counts_groups = True

    def __init__(self, name: str, findings: Findings, budget: Budget, log: Log) -> None:
        super().__init__(name, findings, budget, log)
        self._packages: list[Package] = []
        self._left_open: dict[str, int] = {}  # tests that had not finished when their package did, and its index
        self._compiled: dict[str, list[str]] = {}  # what the compiler said of each package
        self._build_failure: Problem | None = None
        self._stray_failure: Problem | None = None  # since the last package, and so of one whose own line is missing
        self._empty_at = 0  # the line on which a package that ran no test will be summed up

    def reset(self) -> None:
        self._speaker: Case | None = None  # whose output this is
        self._root = ""  # the top-level test that has just finished: the results of its subtests stand below its own

    @on(_TURN, "=== RUN ")
    @on(r"panic: test timed out after ", "panic: test timed out")
    def _start(self, found: Found) -> None:
        self._begin_package()
        self._read_from_here()

    @on(_RESULT, "--- FAIL: ", "--- PASS: ", "--- SKIP: ")
    def _first_result(self, found: Found) -> None:
        if not self._resume(found["name"]):
            self._begin_package()
        self._read_from_here()

    @on(_PACKAGE, "ok  ", "ok\t", "FAIL\t", "FAIL  ")
    def _package_result(self, found: Found) -> None:
        package = self._packages[-1] if self._packages else None
        if package is None or package.outcome or (package.verdict == "failed" and found["word"] == "ok"):
            package = self._begin_quiet_package(found)
        package.name = found["package"]
        self._stray_failure = None
        package.outcome = "passed" if found["word"] == "ok" else "failed"
        self._note_end(package)
        if package.outcome == "passed":
            self.log.follow(self._read_last_word)

    @on(UNBUILT, " failed]")
    def _unbuilt(self, found: Found) -> None:
        name = found["package"]
        # The fault may be in a package that this one imports.
        output = self._compiled.get(name) or next(reversed(self._compiled.values()), [])
        run = self.begin()
        run.add(build_error(name, output, self.log.number))
        run.end()

    @on(NO_TESTS, NO_TESTS)
    def _no_tests(self, found: Found) -> None:
        """The package's line repeats this only if packages were named on the command line."""
        verdict_line = self.log.number + 1

        def read_on(text: str) -> bool:
            is_own = text == "PASS" if self.log.number == verdict_line else text.startswith("coverage: ")
            if is_own:
                self._empty_at = self.log.number + 1
            return is_own

        self.log.follow(read_on)

    # Without -v, these are all that shows of a package if the log is cut before the end of its own line.
    @on(r"FAIL\t|WARNING: DATA RACE$", "FAIL\t", "WARNING: DATA RACE")
    def _note_stray_failure(self, found: Found | None = None) -> None:
        if self._packages and not self._stray_failure:
            self._stray_failure = self.problem("A Go package fails or is cut short, after the last one that ended.")

    @on(r"goroutine [0-9]+ .*\]:$", "goroutine ")
    def _stack(self, found: Found) -> None:
        if self._packages and not self._stray_failure:
            since = min(self.log.number - self._packages[-1].last_line - 1, _LONGEST_PANIC)
            if any(text.startswith(CRASH) for text in islice(self.log.lines_before(), since)):
                self._note_stray_failure()

    # Under "# example.org/shop [example.org/shop.test]":
    # cart_test.go:3:30: undefined: missing
    @on(r"\S+\.go:[0-9]+(?::[0-9]+)?: (?!warning|note)", ".go:")
    def _compiler_error(self, found: Found) -> None:
        heading = re.match(r"# \[?([^\s\]]+)\]?( \[\S+\.test\])?$", next(self.log.lines_before(), ""))
        if not heading:
            return
        output = self._compiled[heading[1].removesuffix("_test")] = [self.log.text]
        if heading[2]:
            self._build_failure = self.problem("The tests of a Go package do not build.")

        def read_on(text: str) -> bool:
            if is_own := bool(re.match(r"\t|\S+\.go:[0-9]", text)):
                self.log.keep(output, text)
            return is_own

        self.log.follow(read_on)

    def close(self) -> None:
        for package in self._packages:
            package.report()
        # The line that says "build failed" comes much later, and may have been cut off.
        if (failure := self._build_failure or self._stray_failure) and self.findings.has_runs:
            self.findings.runs[-1].fail(failure)

    def _begin_package(self) -> Package:
        self._stray_failure = None
        self._packages.append(Package(self.begin(), self.log))
        return self._packages[-1]

    def _begin_quiet_package(self, found: Found) -> Package:
        """Without -v, a package in which no test failed shows only this line, below whatever it crashed with."""
        last_end = self._packages[-1].last_line if self._packages else 0
        package = self._begin_package()
        if found["word"] == "FAIL":
            for text in reversed(list(islice(self.log.lines_before(), self.log.number - last_end - 1))):
                package.note_output(text)
                if text == "PASS":
                    package.verdict = "passed"
        elif "[no tests to run]" not in self.log.text and self.log.number != self._empty_at:
            package.run.add(Test(None, "passed", self.log.number, found["package"], duration=_seconds(found)))
        return package

    def _note_end(self, package: Package) -> None:
        package.last_line = self.log.number
        self._left_open.update(dict.fromkeys(package.open, len(self._packages) - 1))

    def _resume(self, name: str) -> bool:
        """If a test finishes after its package seemed to, then it had only printed the output of another run."""
        index = self._left_open.pop(name, len(self._packages))
        if index >= len(self._packages) or name not in self._packages[index].open:
            return False
        while len(self._packages) > index + 1:
            self._packages.pop().run.discard()
        package = self._packages[index]
        package.name = package.verdict = package.outcome = package.crash = None
        package.forget_runs_within(name)
        return True

    def _read_from_here(self) -> None:
        self._read(self.log.text)
        self.log.follow(self._read)

    def _read_last_word(self, text: str) -> bool:
        """Below the last package, this says that any of them failed, even one whose lines were lost."""
        if text == "FAIL":
            self._packages[-1].run.fail(self.problem("Go says that a package failed."))
        elif re.match(r"panic: |--- F|FAI?$|=== R", text):  # even if the line is cut too short for its rule
            self._note_stray_failure()
        return bool(re.match(_WITHOUT_TESTS, text[:LONGEST_MATCHED]))

    def _read(self, text: str) -> bool:
        """Each line up to the end of the package."""
        package = self._packages[-1]
        head = text[:LONGEST_MATCHED]
        if text in ("PASS", "FAIL"):
            package.verdict = STATUSES[text.lower()]
            self._note_end(package)
            return False
        if text.startswith(("ok", "FAIL")) and re.match(_PACKAGE, head):
            return False
        if text.startswith("=== ") and (turn := re.match(_TURN, head)):
            self._take_turn(package, turn)
        elif "--- " in text and (result := self._result_in(package, text)):
            self._finish(package, result)
        else:
            package.note_output(text)
            if self._speaker:
                package.keep_output(self._speaker, text)
        return True

    def _take_turn(self, package: Package, turn: Found) -> None:
        name = turn["name"]
        if turn["word"] != "RUN":
            self._speaker = package.open.get(name)
            if self._speaker and turn["word"] == "CONT":
                self._speaker.resumed_at = self.log.number
            return
        if name in package.open:  # so this is another run
            self._note_end(package)
            package = self._begin_package()
        self._speaker = package.start(name, self.log.number)

    def _result_in(self, package: Package, text: str) -> Found | None:
        """One may follow output that has no newline. But t.Log indents what it prints, and that may look like one."""
        before, mark, after = text.rpartition("--- ")
        result = re.match(_RESULT, mark + after[:LONGEST_MATCHED])
        if not result or not before:
            return result
        name = result["name"]
        if before.isspace():
            is_own = name.startswith(self._root + "/") or ("/" in name and name in package.open)
        else:
            is_own = name in package.open and not before[0].isspace()
        return result if is_own else None

    def _finish(self, package: Package, result: Found) -> None:
        name = result["name"]
        if name not in package.open and self._resume(name):
            package = self._packages[-1]
        status = STATUSES[result["word"].lower()]
        self._speaker = package.finish(name, status, _seconds(result), self.log.number)
        self._root = name.partition("/")[0]


def _seconds(found: Found) -> float | None:
    return float(found["seconds"]) if found["seconds"] else None
