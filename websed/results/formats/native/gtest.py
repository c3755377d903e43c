"""GoogleTest, also with --gtest_brief, and Lua's busted, which copies its summary."""

from __future__ import annotations

import re
from functools import cached_property
from itertools import islice, repeat, takewhile

from websed.results.format import LONGEST_MATCHED, Found, LogFormat, Stretch, match, on
from websed.results.model import Problem, Status, Test, ToolRun, Totals
from websed.results.parsing import MOST_LINES_BEFORE, Traces, seconds

_STATUSES: dict[str, Status] = {"       OK ": "passed", "  FAILED  ": "failed", "  SKIPPED ": "skipped"}
_BANNER = r"\[==========\] Running (?:[0-9]+ )?tests? from "
_RESULT = r"\[(?P<word>       OK |  FAILED  |  SKIPPED )\] (?P<name>[^\s,]+\.[^\s,]+)(?P<rest>(?:, where | \().*)?$"
_PASSES = Stretch(
    "\n".join([r"\[ RUN      \] (([\w/]++)\.([\w/]++))", r"\[       OK \] \1 \(([0-9]{1,9}) ms\)"]),
    ("[ RUN      ] ", "RUN ", "[       OK ] "),
)
# The second is how Visual C++ builds word it.
_FAILURE = r"(?:\S.*:\S+|unknown file): Failure$|(?:\S.*\([0-9]+\)|unknown file): error: "


class _Program:
    """One run of one program."""

    def __init__(self, run: ToolRun) -> None:
        self.run = run
        self.has_banner = False
        self.current: Test | None = None
        self.output: list[str] = []  # of the current test
        self.inner_runs: list[ToolRun] = []  # those that began during the current test
        self.failed: set[str] = set()
        self.suite_failures: list[list[str]] = []  # what failed outside any test
        self.ran: int | None = None
        self.counts: dict[str, int] = {}


class Gtest(LogFormat):
    title = "GoogleTest"

    _program: _Program | None = None
    # One whose test had no result when another began: it crashed, or else that test runs the other.
    _outer: _Program | None = None

    @cached_property
    def _traces(self) -> Traces:
        return Traces()

    def close(self) -> None:
        self._traces.close()
        for program in (self._outer, self._program):
            _note_crash(program)

    def _begin_program(self) -> _Program:
        if self._program and self._program.current:
            _note_crash(self._outer)
            self._outer = self._program
        self._program = _Program(self.begin())
        if self._outer:
            self._outer.inner_runs.append(self._program.run)
        return self._program

    def _open_program(self) -> _Program:
        program = self._program
        if program and program.ran is None and not program.run.is_discarded:
            return program
        return self._begin_program()

    # With --gtest_brief, nothing else shows that a run has begun.
    @on(r"Running main\(\) from \S*g(?:test|mock)_main\.cc$", "Running main() from ")
    def _main(self, found: Found) -> None:
        run = self._begin_program().run

        def discard_listing(line: str) -> bool:
            if re.fullmatch(r"[\w/]+\.(?:  # TypeParam = .*)?|This program contains tests written .*", line):
                run.discard()
            return line.startswith("Note: ")

        self.log.follow(discard_listing)

    @on(_BANNER, "[==========] Running ")
    def _banner(self, found: Found) -> None:
        program = self._open_program()
        if program.has_banner or program.run.tests:
            program = self._begin_program()
        program.has_banner = True

    @on(r"\[ RUN      \] (?P<name>\S+\.\S+)$", "[ RUN      ] ")
    def _start(self, found: Found) -> None:
        program = self._open_program()
        name = found["name"]
        program.current = _test(name, "failed", self.log.number)
        program.output = []

        def take(line: str) -> bool:
            if re.match(_BANNER, line):
                return False
            # The test's last words may have no newline.
            result = re.search(_RESULT, line[-LONGEST_MATCHED:]) if name in line else None
            if result and result["name"] == name:
                self.log.keep(program.output, line.removesuffix(result[0]))
                output = program.output
                if _add(program, result, self.log.number).status != "failed":
                    self.log.forget(output)
                self.log.follow(_decline)
                self.log.expect(_PASSES, self._take_passes, _decline)
            else:
                self.log.keep(program.output, line)
            return True

        self.log.follow(take)

    def _take_passes(self, lines: range, *columns: list[str]) -> None:
        tests, suites, names, times = columns
        self._open_program().run.later_passes().add(tests, suites, names, map(seconds, times, repeat(1000)), lines)

    @on(r"\[  FAILED  \] (?P<suite>\S+): SetUpTest(?:Suite|Case) or TearDownTest", "[  FAILED  ] ")
    def _suite_failed(self, found: Found) -> None:
        program = self._program or self._begin_program()
        test = Test(found["suite"], "failed", self.log.number, found["suite"], kind="error")
        output = [line for lines in program.suite_failures for line in lines]
        test.message = _first_failure(output) or "The suite's set-up or tear-down failed."
        test.details = "\n".join(output)
        program.suite_failures = []
        program.run.add(test)

    # [  FAILED  ] spec/cart_spec.lua @ 12: cart adds
    @on(
        r"\[  (?P<word>FAILED|ERROR) +\] (?P<file>\S+\.\w+)(?: @ |:)[0-9]+: (?P<name>.+)",
        "[  FAILED  ] ",
        "[  ERROR   ] ",
    )
    def _listed_by_busted(self, found: Found) -> None:
        program = self._program
        if program is None or program.ran is None:
            return
        test = Test(f"{found['file']}: {found['name']}", "failed", self.log.number, found["file"], found["name"])
        test.kind = "error" if found["word"] == "ERROR" else "failure"
        lines = self._traces.of(program.run.add(test))

        def take(line: str) -> bool:
            if re.match(r"\[[ =-][ A-Z=-]{9}\] | ?[0-9]+ (?:FAILED TEST|SKIPPED TEST|ERROR)S?$", line):
                return False
            self.log.keep(lines, line)
            return True

        self.log.follow(take)

    @on(_RESULT, "[       OK ] ", "[  FAILED  ] ", "[  SKIPPED ] ")
    def _result(self, found: Found) -> None:
        outer, program = self._outer, self._program
        if outer and outer.current and outer.current.test == found["name"]:
            self._return_to(outer)
            _add(outer, found, self.log.number)
        elif program and program.ran is not None and not (found["rest"] or "").endswith(" ms)"):
            # This is the closing list, whose last name may be cut off.
            has_room = len(program.failed) < program.counts.get("FAILED", program.ran)
            if found["word"] == "  FAILED  " and found["name"] not in program.failed and has_room:
                _add(program, found, self.log.number)
        else:
            program = self._open_program()
            before = islice(self.log.lines_before(), MOST_LINES_BEFORE)
            program.output = list(takewhile(lambda line: not line.startswith(("[  ", "[==", "Running main")), before))
            program.output.reverse()
            _add(program, found, self.log.number)

    def _return_to(self, outer: _Program) -> None:
        for run in outer.inner_runs:
            run.discard()
        outer.inner_runs = []
        self._program, self._outer = outer, None

    @on(r"(?:\S.*:\S+|unknown file): Failure$", ": Failure")
    def _failure_outside_test(self, found: Found) -> None:
        program = self._program
        if program is None or program.ran is not None:
            return
        program.run.fail(self.problem("A check failed outside any test, as in a set-up or tear-down."))
        lines = [self.log.text]
        program.suite_failures.append(lines)

        def take(line: str) -> bool:
            if not line or line.startswith("["):
                return False
            self.log.keep(lines, line)
            return True

        self.log.follow(take)

    @on(r"\[==========\] (?P<ran>[0-9]{1,9}) tests? from [0-9]+ test \w+ ran\.", "[==========] ")
    def _ran(self, found: Found) -> None:
        self._open_program().ran = int(found["ran"])

    @on(
        r"\[ +(?P<word>PASSED|SKIPPED|FAILED|ERROR) +\] (?P<count>[0-9]{1,9}) (?:test|error)s?[.,]",
        "[  PASSED ",
        "[  SKIPPED ",
        "[ SKIPPED ",
        "[  FAILED ",
        "[  ERROR ",
    )
    def _count(self, found: Found) -> None:
        program = self._program
        if program is None or program.ran is None:
            return
        counts, run = program.counts, program.run
        if not counts:
            counts["SKIPPED"] = sum(test.status == "skipped" for test in run.tests)
        counts[found["word"]] = int(found["count"])
        passed, errors, skipped = counts.get("PASSED", 0), counts.get("ERROR", 0), counts["SKIPPED"]
        # The brief mode does not count the failures.
        failed = max(program.ran - passed - errors - skipped, counts.get("FAILED", 0))
        run.end(Totals(passed, failed, errors, skipped))
        if found["word"] == "FAILED":
            run.fail(self.problem("GoogleTest says that the run failed."))

    @on(r"ERROR: [0-9]+ leaked mock objects? found|.*: ERROR: this mock object ", "leaked mock", "this mock object")
    def _leaked_mock(self, found: Found) -> None:
        if self._program:
            self._program.run.fail(self.problem("A mock object was never deleted, which fails the program."))


def _decline(line: str) -> bool:
    return False


def _test(full_name: str, status: Status, line: int) -> Test:
    suite, _, name = full_name.partition(".")
    return Test(full_name, status, line, suite, name)


def _add(program: _Program, result: Found, line: int) -> Test:
    test = program.run.add(_test(result["name"], _STATUSES[result["word"]], line))
    if time := re.search(r"\(([0-9]{1,9}) ms\)$", result["rest"] or ""):
        test.duration = seconds(time[1], 1000)
    if test.status == "failed":
        program.failed.add(result["name"])
        test.details = "\n".join(program.output)
        test.message = _first_failure(program.output) or "Failed"
    program.current = None
    program.output = []
    return test


def _first_failure(output: list[str]) -> str | None:
    """The lines under `calc.cc:5: Failure`, as one."""
    for index, line in enumerate(output):
        if found := match(_FAILURE, line):
            following = output[index + 1 : index + 7]
            own = takewhile(lambda text: text and not text.endswith(": Failure"), following)
            return " ".join(" ".join([line[found.end() :], *own]).split()) or line
    return None


def _note_crash(program: _Program | None) -> None:
    if program is None or program.current is None:
        return
    test = program.current
    last_words = "\n".join(program.output[-MOST_LINES_BEFORE:])
    message = f"The program stopped in the middle of {test.test}: it crashed, or the log is cut short."
    program.run.die(Problem(message, test.line, last_words or None))
    if failure := _first_failure(program.output):
        test.message = failure
        test.details = last_words
        program.run.add(test)
