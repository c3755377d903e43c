"""`cargo test`. Each test binary is a run."""

from __future__ import annotations

import re
from collections import defaultdict

from websed.limits import Budget
from websed.results.findings import Findings
from websed.results.formats.libtest import Binary
from websed.results.log_format import LONGEST_MATCHED, Found, Log, LogFormat, on
from websed.results.model import Problem, Totals
from websed.tuples import NamedTuple

#      Running unittests src/lib.rs (target/debug/deps/shop-ec084cd823696bdf)
# Older versions give only the binary, and --verbose gives its command line.
_RUNNING = (
    r" *Running (?:(?P<unit>unittests )?(?P<source>\S+\.rs )?\(|`)?"
    r"\S*[/\\](?P<binary>[\w-]+)-[0-9a-f]{16}(?:\.exe|\.wasm)?(?:[)` ]|$)"
)
_DOC_TESTS = r" *Doc-tests (?P<crate>[\w-]+)$"
_PLAN = r"running (?P<count>[0-9]{1,9}) tests?$"
# What a cut leaves of that line, or of the timestamp or other prefix that it has. No harness ends with such words.
_TORN_PLAN = r"(?:r|ru|run|runn|runni|runnin|running(?: [0-9]+(?: te?s?)?)?|[-0-9:.,/TZ +#<>\[\]]+|.*\t[-0-9:.T]*)$"
_SUMMARY = (
    r"test result: (?P<word>ok|FAILED)\. (?P<passed>[0-9]{1,9}) passed; (?P<failed>[0-9]{1,9}) failed; "
    r"(?P<ignored>[0-9]{1,9}) ignored(?:; (?P<measured>[0-9]{1,9}) measured)?"
)
_FAILED = r"error: (?:(?:test|doctest|bench) failed(?:[,.]|$)|[0-9]+ targets? failed)"
_EXITED = r" *process didn't exit successfully: .*\((?P<how>(?:signal|exit \w+): [^()]*)\)$"


class _Target(NamedTuple):
    name: str
    crate: str  # the last one whose unit tests ran: cargo does not say whose tests/api.rs this is
    line: int
    is_doc: bool = False


class Cargo(LogFormat):
    title = "cargo test"

    def __init__(self, name: str, findings: Findings, budget: Budget, log: Log) -> None:
        super().__init__(name, findings, budget, log)
        self._binaries: list[Binary] = []
        self._open: list[Binary] = []  # more than one if a test starts a test binary, or if one was cut short
        self._targets: list[_Target] = []
        self._crate = ""
        self._is_awaiting_output = False  # of the last target
        self._torn_line = 0  # if the log ends here, it was cut as a target started
        self._failure: Problem | None = None
        self._tests_do_not_build = False

    @on(_RUNNING, "  Running ")
    def _target(self, found: Found) -> None:
        name = found["binary"]
        source = (found["source"] or "").strip().replace("\\", "/")
        if found["unit"]:
            self._crate = name
        if source and not found["unit"]:
            name = source
        elif source and not source.endswith("lib.rs"):  # a program often has the name of its library
            name = f"{name} ({source})"
        self._announce(_Target(name, self._crate, self.log.number))

    @on(_DOC_TESTS, "Doc-tests ")
    def _doc_target(self, found: Found) -> None:
        self._announce(_Target(f"Doc-tests {found['crate']}", "", self.log.number, is_doc=True))

    @on(r"     Running(?: [^`]*[^`)])?$|   Doc-tests$", "  Running", "  Doc-tests")
    def _torn_target(self, found: Found) -> None:
        if self._binaries:
            self._torn_line = self.log.number

    @on(_PLAN, "running ")
    def _plan(self, found: Found) -> None:
        self._begin_binary(int(found["count"]))
        self.log.follow(self._read)

    @on(_SUMMARY, "test result: ")
    def _summary_alone(self, found: Found) -> None:
        """The start of the log is missing."""
        self._begin_binary(sum(_totals(found)))
        self._summary(found)

    @on(_FAILED, "test failed", "bench failed", "target failed", "targets failed")
    def _failed(self, found: Found) -> None:
        self._failure = self._failure or self.problem("Cargo says that a test target failed.")

    @on(
        r"error: (?:[Cc]ould not compile|failed to run custom build command for) `(?P<crate>[^`]+)`",
        "ould not compile",
        "custom build",
    )
    def _unbuilt(self, found: Found) -> None:
        self._failure = self._failure or self.problem(f"The crate {found['crate']} does not build.")
        if re.search(r"` \((?:test |[^()]* test\))", found.string[:LONGEST_MATCHED]):
            self._tests_do_not_build = True

    def close(self) -> None:
        binaries = self._binaries
        for binary, suite in zip(binaries, self._suites(binaries)):
            binary.report(suite)
        is_torn = 0 < self._torn_line == self.log.number
        if is_torn or (self._is_awaiting_output and len(self._targets) > len(binaries)):
            self.begin()
        elif self._failure and (self._targets or binaries or self._tests_do_not_build):
            run = binaries[-1].run if binaries else self.begin()
            run.fail(self._failure)
            if not binaries:
                run.end()

    def _announce(self, target: _Target) -> None:
        """It starts no run, since a target with a harness of its own prints no summary."""
        self._targets.append(target)
        self._is_awaiting_output = True
        if not self._open:
            self.log.follow(self._await_output)

    def _await_output(self, text: str) -> bool:
        self._is_awaiting_output = not text
        if re.match(_TORN_PLAN, text[:LONGEST_MATCHED]) and len(self._targets) > len(self._binaries):
            self._torn_line = self.log.number
        return not text

    def _begin_binary(self, planned: int) -> None:
        binary = Binary(self.begin(), planned, self.log)
        self._binaries.append(binary)
        self._open.append(binary)
        self._is_awaiting_output = False

    def _read(self, text: str) -> bool:
        """Each line while a binary runs. Cargo's own lines may arrive early, since they go to another stream."""
        if not self._open:
            return False
        binary = self._open[-1]
        head = text[:LONGEST_MATCHED]
        if (summary := re.match(_SUMMARY, head)) and self._summary(summary):
            return True
        if binary.is_in_report or text.startswith("test ") or not self._read_between_results(head):
            binary.read(text, self.log.number)
        return True

    def _read_between_results(self, text: str) -> bool:
        if found := re.match(_PLAN, text):
            self._begin_binary(int(found["count"]))
        elif found := re.match(_RUNNING, text):
            self._target(found)
        elif found := re.match(_DOC_TESTS, text):
            self._doc_target(found)
        elif found := re.match(_FAILED, text):
            self._failed(found)
        elif self._failure and (found := re.match(_EXITED, text)):
            self._open.pop().run.die(self.problem(f"A test binary stopped before its summary ({found['how']})."))
        return found is not None

    def _summary(self, found: Found) -> bool:
        """Returns False if it is only what a test printed."""
        totals = _totals(found)
        # A test may have started a binary that never reached its own summary.
        binary = next((each for each in reversed(self._open[-2:]) if each.is_ended_by(totals)), None)
        if binary is None:
            return False
        while self._open.pop() is not binary:
            pass
        while self._binaries[-1] is not binary:  # these ran inside one of its tests
            self._binaries.pop().run.discard()
        binary.end(totals)
        if found["word"] == "FAILED":
            binary.run.fail(self.problem("Cargo says that a test target failed."))
        return True

    def _suites(self, binaries: list[Binary]) -> list[str | None]:
        crates = defaultdict(set)
        for target in self._targets:
            crates[target.name].add(target.crate)

        def suite(target: _Target | None) -> str | None:
            if target and len(crates[target.name]) > 1:
                return f"{target.crate} ({target.name})"
            return target.name if target else None

        return list(map(suite, self._targets_of(binaries)))

    def _targets_of(self, binaries: list[Binary]) -> list[_Target | None]:
        if len(self._targets) == len(binaries):  # then it does not matter how the two streams were interleaved
            return list(self._targets)
        coming = self._targets[::-1]
        paired: list[_Target | None] = []
        target = None
        for binary in binaries:
            if target and not target.is_doc:  # doc-tests may run in two batches
                target = None
            while coming and coming[-1].line < binary.run.line:
                target = coming.pop()
            paired.append(target)
        return paired


def _totals(found: Found) -> Totals:
    passed = int(found["passed"]) + int(found["measured"] or 0)
    return Totals(passed, int(found["failed"]), skipped=int(found["ignored"]))
