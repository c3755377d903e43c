"""The tests of one Go package, whether `go test` tells of them in text or in JSON."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from textwrap import dedent

from websed.results.log_format import Log
from websed.results.model import Problem, Run, Status, Test

STATUSES: dict[str, Status] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
NO_TESTS = "testing: warning: no tests to run"
CRASH = ("panic: ", "fatal error: ", "*** Test killed", "signal: ")


@dataclass
class Case:
    name: str
    line: int
    status: Status | None = None  # until it has finished
    duration: float | None = None
    resumed_at: int = 0  # the line at which a parallel test went on, once all the others had begun
    output: list[str] = field(default_factory=list)


class Package:
    """Its tests join the run only at `report`, since text output names the package last."""

    def __init__(self, run: Run, log: Log) -> None:
        self.run = run
        self._log = log
        self.name: str | None = None
        self.cases: list[Case] = []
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

    def keep_output(self, case: Case, text: str) -> None:
        if case.status != "passed":
            self._log.keep(case.output, text)

    def note_output(self, text: str) -> None:
        if self.crash is None and text.startswith(CRASH):
            self.crash = text

    def report(self) -> None:
        parents = {case.name.rpartition("/")[0] for case in self.cases if case.status == "failed"}
        for case in self.cases:
            if case.status:
                self.run.add(self._test(case, case.status, case.name in parents))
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


def build_error(package: str, output: list[str], line: int) -> Test:
    """`output` is the compiler's, in which a line that starts with # only names a package."""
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
