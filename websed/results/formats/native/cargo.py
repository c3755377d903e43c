"""`cargo test`. Each test binary is a run."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import NamedTuple

from websed.limits import Budget
from websed.results.format import LONGEST_MATCHED, Found, Log, LogFormat, Stretch, match, on
from websed.results.model import Findings, Problem, Status, Test, ToolRun, Totals
from websed.results.parsing import seconds

_STATUSES: dict[str, Status] = {"ok": "passed", "bench": "passed", "FAILED": "failed", "ignored": "skipped"}
# test cart::adds - should panic ... ok
_TEST = r"test (?P<name>\S.*?)(?: - should panic| - compile fail| - compile)? \.\.\.(?: (?P<rest>.*)|$)"
_STATUS = (
    r"(?P<word>ok|FAILED|ignored|bench)(?:, (?P<reason>.*)|: .*| \(.*\))?(?: <(?P<seconds>[0-9]{1,9}\.[0-9]+)s>)?$"
)
_RESULTS = Stretch(r"test ([\w:]++) \.\.\. (ok|ignored)(?:, (?!.*FAILED)(.*\S))?")
_PANIC = r"thread '(?P<thread>.*?)' (?:\([0-9]+\) )?panicked at (?P<rest>.*)"
_AFTER_PANIC = ("note: ", "stack backtrace:")
_LINES_IN_MESSAGE = 4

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
        if match(_TORN_PLAN, text) and len(self._targets) > len(self._binaries):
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
            if not binary.is_in_report:
                self.log.expect(_RESULTS, binary.finish_all, self._read)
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


class _Target(NamedTuple):
    name: str
    crate: str  # the last one whose unit tests ran: cargo does not say whose tests/api.rs this is
    line: int
    is_doc: bool = False


def _totals(found: Found) -> Totals:
    passed = int(found["passed"]) + int(found["measured"] or 0)
    return Totals(passed, int(found["failed"]), skipped=int(found["ignored"]))


class Binary:
    """What one of Rust's test binaries prints, from "running 4 tests" to "test result:"."""

    def __init__(self, run: ToolRun, planned: int, log: Log) -> None:
        self.run = run
        self._log = log
        self.planned = planned
        self.is_in_report = False  # below the results, where what the tests printed is shown
        self._tests: dict[str, Test] = {}
        self._output: defaultdict[str, list[str]] = defaultdict(list)
        self._speaker: str | None = None  # whose output this is
        self._awaited: str | None = None  # a test whose own output stands between its name and its result
        self._title = ""  # "failures:" or "successes:"
        self._listed: dict[str, int] | None = None  # the names right below that title, and their lines
        self._surely_own: set[str] = set()  # names that no captured output can have made up

    def read(self, text: str, line: int) -> None:
        head = text[:LONGEST_MATCHED]
        if text in ("failures:", "successes:"):
            self._title = text
            self._listed = {}
        elif self._title and (heading := re.match(r"---- (.+) stdout ----$", head)):
            self._begin_output(heading[1], line)
        elif self._listed is not None and re.match(r"    \S", text):
            self._listed[text.strip()] = line
        elif self.is_in_report or not self._read_result(head, line):
            self._keep_output(text)

    def finish_all(self, lines: range, names: list[str], words: list[str], reasons: list[str]) -> None:
        for line, name, word, reason in zip(lines, names, words, reasons):
            self._finish(name, word, line, reason)

    def is_ended_by(self, totals: Totals) -> bool:
        """A test may print the summary of another run."""
        if self.is_in_report and self._surely_own.isdisjoint(self._listed or ()):
            return False
        was_stopped_early = totals.failed > 0 and sum(totals) < self.planned  # by --fail-fast
        return sum(totals) == self.planned or (was_stopped_early and bool(self._listed))

    def end(self, totals: Totals) -> None:
        """Drops what only looked like a result, as far as the summary shows it."""
        failures = (self._listed or {}) if self._title == "failures:" and totals.failed else {}
        for name, line in failures.items():
            self._note(name, "failed", line)
        if len(failures) == totals.failed:
            self._drop([name for name in self._named("failed") if name not in failures])
        passes = self._named("passed")
        if len(passes) > totals.passed:  # trybuild lists its files as if they were tests
            self._drop([name for name in passes if ".rs" in name])
        self.run.end(totals)

    def report(self, suite: str | None) -> None:
        for name, test in self._tests.items():
            test.suite = suite
            test.test = "::".join(filter(None, [suite, name]))
            if test.status == "failed":
                test.details = "\n".join(self._output[name])
                test.message = panic_message(self._output[name]) or "It failed with no message."
            self.run.add(test)

    def _named(self, status: Status) -> list[str]:
        return [name for name, test in self._tests.items() if test.status == status]

    def _drop(self, names: list[str]) -> None:
        for name in names:
            del self._tests[name]

    def _note(self, name: str, status: Status, line: int) -> Test:
        test = self._tests.setdefault(name, Test(name, status, line, name=name))
        if status == "failed":
            test.status = status
        return test

    def _begin_output(self, name: str, line: int) -> None:
        if not self.is_in_report:
            self._surely_own = {name, *self._tests}
        self.is_in_report = True
        self._listed = None
        self._speaker = name
        if self._title == "failures:" and name not in self._tests:
            self._note(name, "failed", line)

    def _read_result(self, text: str, line: int) -> bool:
        if terse := re.match(r"(\S.*) --- FAILED$", text):
            self._note(terse[1], "failed", line)
            return True
        if started := re.match(_TEST, text):
            self._awaited = self._speaker = started["name"].rstrip()
            text = started["rest"] or ""
        result = re.match(_STATUS, text)
        if result and self._awaited:
            self._finish(self._awaited, result["word"], line, result["reason"], seconds(result["seconds"]))
        elif started:
            self._keep_output(text)
        return bool(started or result)

    def _finish(self, name: str, word: str, line: int, reason: str | None, duration: float | None = None) -> None:
        test = self._note(name, _STATUSES[word], line)
        test.message = reason or None
        test.duration = duration
        if test.status != "failed" and name in self._output:
            self._log.forget(self._output.pop(name))
        self._awaited = self._speaker = None

    def _keep_output(self, text: str) -> None:
        # With --nocapture, only its thread tells whose panic this is.
        if not self.is_in_report and not self._awaited and (panic := match(_PANIC, text)):
            self._speaker = panic["thread"]
        if self._speaker and self._title != "successes:":
            self._log.keep(self._output[self._speaker], text)


def panic_message(output: list[str]) -> str | None:
    """What a failed test panicked with, or the error that it returned, or else the first thing that it printed."""
    lines = [text[:LONGEST_MATCHED].strip() for text in output]
    for number, text in enumerate(lines):
        if panic := re.match(_PANIC, text):
            return _panic_text(panic["rest"], lines[number + 1 : number + 1 + _LINES_IN_MESSAGE])
    errors = (text for text in lines if text.startswith(("Error: ", "error", "note: test did not panic")))
    return next(errors, None) or next(filter(None, lines), None)


def _panic_text(rest: str, following: list[str]) -> str:
    # Before Rust 1.73 the text began on this line, in quotes. Now only the place does.
    parts = [rest] if rest.startswith("'") else []
    for text in following:
        if not text or text.startswith(_AFTER_PANIC):
            break
        parts.append(text)
    return " ".join(parts) or f"panicked at {rest}"
