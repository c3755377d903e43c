"""`go test`, in text and in JSON. Each package is a run."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import compress, islice, repeat
from operator import lt, not_
from textwrap import dedent

from websed.limits import Budget
from websed.matching.markup import without_forbidden
from websed.results.format import (
    Event,
    Found,
    JsonLines,
    Log,
    LogFormat,
    Stretch,
    match,
    number_at,
    on,
    text_at,
)
from websed.results.model import Findings, Passes, Problem, Status, Test, ToolRun
from websed.results.parsing import seconds

_STATUSES: dict[str, Status] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_NO_TESTS = "testing: warning: no tests to run"
_CRASH = ("panic: ", "fatal error: ", "*** Test killed", "signal: ")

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
_UNBUILT = r"FAIL\s+(?P<package>\S+) \[(?:build|setup) failed\]"
_TELLING = "|".join(map(re.escape, ("PASS", "FAIL", *_CRASH)))  # output that starts so may be about its package
# A mark if it is a test's start; one if it is its result; the test; and its seconds, if it passed. Or else output.
_PLAIN_NAME = r"((?:Test|Example|Fuzz|Benchmark)\S*+)"
_PLAIN_SECONDS = r"[0-9]{1,9}\.[0-9]{1,9}"
_SUBTEST_INDENT = r"(?: ++(?=--- \w++: [^\s/]*+/))?"
_RUNNING = Stretch(
    rf"(?|=== (?:(R)UN|CONT|NAME|PAUSE) ++(){_PLAIN_NAME}"
    rf"|{_SUBTEST_INDENT}()(-)-- PASS: {_PLAIN_NAME} \(({_PLAIN_SECONDS})s\)"
    rf"|{_SUBTEST_INDENT}()(-)-- (?:FAIL|SKIP): {_PLAIN_NAME} \({_PLAIN_SECONDS}s\)"
    rf"|(?!ok|=== |{_TELLING}|.*?--- ).*+)"
)

# In JSON
_ACTIONS = {"start", "run", "pause", "cont", "output", "bench", "attr", "artifacts", *_STATUSES}
# Lines of output that only repeat an event.
_FRAMING = r"=== (?:RUN|PAUSE|CONT|NAME) |\s*--- (?:PASS|FAIL|SKIP): "
# A package that passed with only benchmarks counts once, as it does in text.
_ONLY_COUNTED = r"ok  \t(?!.*\[no tests to run\])"
_PLAIN_TEXT = r'[^"\\\n]'
_PLAIN_TEST = rf'","Package":"({_PLAIN_TEXT}++)","Test":"((?!Benchmark){_PLAIN_TEXT}++)"'
_PLAIN_NUMBER = r"(?:0|[1-9][0-9]{0,8})(?:\.[0-9]{1,9})?"
_PLAIN_OUTPUT = rf'(?!{_TELLING}|{_PLAIN_TEXT}{{0,15}}+\\u)(?:{_PLAIN_TEXT}++|\\(?!n")["\\nrt]|\\u[0-9a-f]{{4}})*+\\n'
# As `_RUNNING`, with the package before the test.
_EVENTS = Stretch(
    rf'\{{"Time":"{_PLAIN_TEXT}++","Action":"(?|(?:(r)un|pause|cont)(){_PLAIN_TEST}'
    rf'|()(p)ass{_PLAIN_TEST},"Elapsed":({_PLAIN_NUMBER})'
    rf'|()([fs])(?:ail|kip){_PLAIN_TEST},"Elapsed":{_PLAIN_NUMBER}'
    rf'|()()output{_PLAIN_TEST},"Output":"{_PLAIN_OUTPUT}")\}}'
)


class Go(LogFormat):
    """`go test`, with or without -v, and a compiled test binary."""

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

    @on(_UNBUILT, " failed]")
    def _unbuilt(self, found: Found) -> None:
        name = found["package"]
        # The fault may be in a package that this one imports.
        output = self._compiled.get(name) or next(reversed(self._compiled.values()), [])
        run = self.begin()
        run.add(_build_error(name, output, self.log.number))
        run.end()

    @on(_NO_TESTS, _NO_TESTS)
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
            if any(text.startswith(_CRASH) for text in islice(self.log.lines_before(), since)):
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
            package.run.add(Test(None, "passed", self.log.number, found["package"], duration=seconds(found["seconds"])))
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
        return bool(match(_WITHOUT_TESTS, text))

    def _read(self, text: str) -> bool:
        """Each line up to the end of the package."""
        package = self._packages[-1]
        if text in ("PASS", "FAIL"):
            package.verdict = _STATUSES[text.lower()]
            self._note_end(package)
            return False
        if text.startswith(("ok", "FAIL")) and match(_PACKAGE, text):
            return False
        if text.startswith("=== ") and (turn := match(_TURN, text)):
            self._take_turn(package, turn)
            self.log.expect(_RUNNING, self._take_passes, self._read)
        elif "--- " in text and (result := self._result_in(package, text)):
            self._finish(package, result)
        else:
            package.note_output(text)
            if self._speaker:
                package.keep_output(self._speaker, text)
        return True

    def _take_passes(self, lines: range, *columns: list[str]) -> list[int]:
        starts, results, names, times = columns
        taken = self._packages[-1].take_passes(lines, starts, results, names, times, float)
        left = [-1]
        for row in compress(range(len(lines)), map(not_, map(taken.__contains__, names))):
            if names[row] or left[-1] == row - 1:  # output goes with the line above it
                left.append(row)
        return left[1:]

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
        start = text.rfind("--- ", 0, text.rfind(": "))  # a subtest's name may end in dashes too
        before = text[:start]
        result = match(_RESULT, text[start:])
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
        status = _STATUSES[result["word"].lower()]
        self._speaker = package.finish(name, status, seconds(result["seconds"]), self.log.number)
        self._root = name.partition("/")[0]


class GoJson(JsonLines):
    """`go test -json`, and test2json. The events of several packages may be interleaved."""

    title = "go test"

    def __init__(self, name: str, findings: Findings, budget: Budget, log: Log) -> None:
        super().__init__(name, findings, budget, log)
        self._packages: list[Package] = []
        self._running: dict[str, Package] = {}
        self._latest: dict[tuple[str, str], Case] = {}  # by package and test, since output may follow a result
        self._unfinished_lines: dict[tuple[str, str], list[str]] = {}  # a long line comes in several events
        self._compiling: dict[str, list[str]] = {}  # what the compiler says of each target, until its build fails
        self._compiled: dict[str, list[str]] = {}  # and then, until it fails again
        self._unclaimed: dict[str, int] = {}  # builds that failed, at this line, and that no package has blamed yet
        self._unbuilt: set[str] = set()
        self._build_failure: Problem | None = None
        self._time = ""

    @on(r'\{ ?"(?:Time|Action|ImportPath|Package)":', '"Action":', '{"Time":"')
    def _event(self, found: Found) -> None:
        self.read_events()

    # Older versions say this in text, among the events.
    @on(_UNBUILT, " failed]")
    def _unbuilt_in_text(self, found: Found) -> None:
        self._build_failure = self.problem(f"The package {found['package']} does not build.")

    def note_unreadable(self) -> None:
        if self.run:
            self.run.die(self.problem("A line of go test's JSON is cut short or damaged."))

    def take(self, event: Event) -> bool:
        action = text_at(event, "Action")
        if action in ("build-output", "build-fail"):
            self._take_build(action, event)
            return True
        # test2json names no package unless it is told one.
        is_of_go = "Package" in event or "Test" in event or event.keys() <= {"Time", "Action", "Output", "Elapsed"}
        if action not in _ACTIONS or not is_of_go:
            return False
        self._time = text_at(event, "Time") or self._time
        self._take_test(action, text_at(event, "Package"), text_at(event, "Test"), event)
        return True

    def close(self) -> None:
        for package in self._packages:
            package.report()
        for target, line in self._unclaimed.items():
            run = self.begin()
            run.add(_build_error(target.partition(" ")[0], self._compiled.get(target, []), line))
            run.end()
        if self.run and self._build_failure:
            self.run.fail(self._build_failure)
        self.findings.note_time(self._time)

    def _take_build(self, action: str, event: Event) -> None:
        target = text_at(event, "ImportPath")
        if action == "build-fail":
            self._unclaimed[target] = self.log.number
            self._compiled[target] = self._compiling.pop(target, [])
        else:
            self.log.keep(self._compiling.setdefault(target, []), text_at(event, "Output").rstrip())

    def _take_test(self, action: str, path: str, name: str, event: Event) -> None:
        package = self._running.get(path)
        if package is None or action == "start":
            package = self._begin_package(path)
        if action == "output":
            self._take_output(package, (path, name), text_at(event, "Output"))
        elif action in _STATUSES and not name:
            self._end_package(path, action, text_at(event, "FailedBuild"))
        elif action in _STATUSES:
            package.finish(name, _STATUSES[action], number_at(event, "Elapsed"), self.log.number)
        elif action == "run" and name and not name.startswith("Benchmark"):  # one that passes gets no result
            if name in package.open:  # so this is another run
                package = self._begin_package(path)
            self._latest[path, name] = package.start(name, self.log.number)
            self.log.expect(_EVENTS, self._take_passes, self.read_event)

    def _take_passes(self, lines: range, *columns: list[str]) -> Sequence[int]:
        import json

        starts, results, paths, names, times = columns
        package = self._running.get(paths[0])
        is_new = self._latest.keys().isdisjoint(zip(compress(paths, starts), compress(names, starts)))
        if not package or not is_new or self._unfinished_lines or paths.count(paths[0]) < len(paths):
            return range(len(lines))
        taken = package.take_passes(lines, starts, results, names, times, cache(json.loads))
        return list(compress(range(len(lines)), map(not_, map(taken.__contains__, names))))

    def _begin_package(self, path: str) -> Package:
        package = self._running[path] = Package(self.begin(), self.log)
        package.name = path or None
        self._packages.append(package)
        return package

    def _take_output(self, package: Package, key: tuple[str, str], output: str) -> None:
        self.log.keep(self._unfinished_lines.setdefault(key, []), output)
        if not output.endswith("\n"):
            return
        parts = self._unfinished_lines.pop(key)
        text = "".join(parts).rstrip()
        self.log.forget(parts)
        path, name = key
        package.note_output(text)
        if text in ("PASS", "FAIL") and name not in package.open:
            package.verdict = _STATUSES[text.lower()]
        elif not name and re.match(_UNBUILT, text):
            self._unbuilt.add(path)
        elif not name and text == _NO_TESTS:
            package.has_no_tests = True
        elif not name and not package.cases and not package.has_no_tests and re.match(_ONLY_COUNTED, text):
            package.run.add(Test(None, "passed", self.log.number, package.name))
        elif key in self._latest and not re.match(_FRAMING, text):
            package.keep_output(self._latest[key], text)

    def _end_package(self, path: str, action: str, failed_build: str) -> None:
        package = self._running.pop(path)
        package.last_line = self.log.number
        if failed_build or path in self._unbuilt:
            self._unbuilt.discard(path)
            self._unclaimed.pop(failed_build, None)
            package.run.add(_build_error(path, self._compiled.get(failed_build, []), self.log.number))
            package.run.end()
            return
        package.outcome = _STATUSES[action]
        if action == "pass":
            # Before Go 1.20, a result was lost if the test's output did not end in a newline.
            for name in list(package.open):
                package.finish(name, "passed", None, self.log.number)


class Package:
    """The tests of one package. They join the run only at `report`, since text output names the package last."""

    def __init__(self, run: ToolRun, log: Log) -> None:
        self.run = run
        self._log = log
        self.name: str | None = None
        self.cases: list[Case] = []
        self.passes = Passes()  # beside the cases, from stretches. `report` puts the package before their names
        self.open: dict[str, Case] = {}
        self.verdict: Status | None = None  # the test binary's own last word: PASS or FAIL
        self.outcome: Status | None = None  # what `go test` made of it
        self.last_line = run.line
        self.crash: str | None = None
        self.has_no_tests = False

    def start(self, name: str, line: int) -> Case:
        case = self.open[name] = Case(name, line)
        self.cases.append(case)
        return case

    def finish(self, name: str, status: Status, duration: float | None, line: int) -> Case:
        if name not in self.open:  # without -v, nothing marks a test's start
            self.start(name, line)
        case = self.open.pop(name)
        case.status = status
        case.duration = duration
        if status == "passed":
            self._log.forget(case.output)
        return case

    def take_passes(
        self,
        lines: Sequence[int],
        starts: list[str],
        results: list[str],
        names: list[str],
        times: list[str],
        duration_of: Callable[[str], float],
    ) -> Container[str]:
        """Takes the tests that both start and pass in a stretch, and returns their names.

        Their lines can be left out, since no other line's meaning depends on them.
        """
        started = dict(compress(zip(names, lines), starts))
        finished = dict(compress(zip(names, lines), results))
        earlier = finished.keys() - started.keys()
        is_orderly = (
            len(started) == len(starts) - starts.count("")
            and len(finished) == len(results) - results.count("")
            and self.open.keys().isdisjoint(started.keys())
            and self.open.keys() >= earlier
            and all(map(lt, map(started.get, finished, repeat(0)), finished.values()))
        )
        if not is_orderly or not finished:
            return ()
        passed = dict(compress(zip(names, times), times))
        # The lines after the stretch depend on the last test to be named, and on the last to finish.
        for name in (next(filter(None, reversed(names))), next(reversed(finished)), *earlier):
            passed.pop(name, None)
        taken = list(filter(passed.__contains__, started))
        durations = map(duration_of, map(passed.__getitem__, taken))
        self.passes.add(taken, None, taken, durations, map(started.__getitem__, taken))
        return passed

    def forget_runs_within(self, name: str) -> None:
        """Drops the tests that began while this one ran, and are not its subtests."""
        outer = self.open[name]
        own: list[Case] = []
        while self.cases[-1] is not outer and self.cases[-1].line > outer.resumed_at:
            case = self.cases.pop()
            if case.name.startswith(name + "/"):
                own.append(case)
            elif self.open.get(case.name) is case:
                del self.open[case.name]
        self.cases += reversed(own)
        later = self.passes.name[bisect(self.passes.line, max(outer.line, outer.resumed_at)) :]
        self.passes.take_out([not each.startswith(name + "/") for each in later])

    def keep_output(self, case: Case, text: str) -> None:
        if case.status != "passed":
            self._log.keep(case.output, text)

    def note_output(self, text: str) -> None:
        if self.crash is None and text.startswith(_CRASH):
            self.crash = text

    def report(self) -> None:
        parents = {case.name.rpartition("/")[0] for case in self.cases if case.status == "failed"}
        passes = self.passes
        if self.name and passes:
            suite = without_forbidden(self.name)
            passes.test = list(map(f"{suite}.".__add__, passes.name))
            passes.suite = [suite] * len(passes)
        tests = [self._test(case, case.status, case.name in parents) for case in self.cases if case.status]
        self.run.add_by_line(tests, passes)
        if self.outcome or self.verdict:
            self.run.end()
            self._judge()

    def _test(self, case: Case, status: Status, has_failed_subtest: bool) -> Test:
        full_name = ".".join(filter(None, [self.name, case.name]))
        test = Test(full_name, status, case.line, self.name, case.name, duration=case.duration)
        if status != "passed":
            test.details = dedent("\n".join(case.output))
            test.message = _message(case.output)
        if has_failed_subtest and not test.message:
            test.message = "A subtest failed."
        if status == "failed" and not test.message:
            test.message = " ".join((test.details or "").split()) or "It failed with no message."
        return test

    def _judge(self) -> None:
        subject = f"The tests of {self.name or 'a Go package'}"
        has_failed = "failed" in (self.outcome, self.verdict)
        is_explained = any(case.status == "failed" for case in self.cases) and not self.crash
        if self.open:
            self.run.die(self._problem(f"{subject} stopped in the middle of {next(reversed(self.open))}."))
        elif has_failed and not self.verdict and not is_explained:
            self.run.die(self._problem(f"{subject} crashed, or stopped before their end."))
        elif has_failed:
            self.run.fail(self._problem(f"{subject} failed as a whole."))

    def _problem(self, message: str) -> Problem:
        if self.crash:
            message += f" Go says: {self.crash}"
        return Problem(message, self.last_line, self.crash)


@dataclass
class Case:
    name: str
    line: int
    status: Status | None = None  # until it has finished
    duration: float | None = None
    resumed_at: int = 0  # the line at which a parallel test went on, once all the others had begun
    output: list[str] = field(default_factory=list)


def _build_error(package: str, output: list[str], line: int) -> Test:
    """The record of a package that does not build. In the compiler's `output`, a # line only names a package."""
    message = next((text for text in output if not text.startswith("#")), "The package does not build.")
    return Test(package, "failed", line, package, kind="error", message=message, details="\n".join(output))


def _message(output: list[str]) -> str | None:
    """t.Log and t.Error print alike, so the last one is the best guess, unless a panic or testify says better."""
    message = None
    for number, text in enumerate(output):
        if text.startswith("panic: "):
            return text
        #     Error:      Not equal:
        if found := re.match(r"\s+Error: *\t(.+)", text):
            return _testify_message(found[1], output[number + 1 : number + 3])
        #     cart_test.go:3: got 41, want 42
        if found := re.match(r"\s*\S+\.go:[0-9]+:(?: (.*)|$)", text):
            message = found[1] or "".join(output[number + 1 : number + 2]).strip()
    return message


def _testify_message(first: str, following: list[str]) -> str:
    """What ends in a colon goes on below, under no label of its own."""
    parts = [first]
    if first.endswith(":"):
        parts += [text for text in following if re.match(r"\s*\t {4,}\t", text)]
    return " ".join(" ".join(parts).split())
