"""dotnet test, with VSTest or Microsoft.Testing.Platform. A run is all the assemblies that are tested side by side."""

from __future__ import annotations

import re
from functools import cached_property

from websed.results.format import Found, LogFormat, match, on
from websed.results.model import Status, Test, ToolRun, Totals
from websed.results.parsing import COUNT, Traces, added, pass_on_retry, seconds

_TIME = r"(?P<time>(?:< )?(?:[0-9]{1,9} ?(?:ms|[dhms]) ?){1,5})"
_PROJECT = r"(?P<project>[^\\/\[\]]+)\.(?:cs|fs|vb)proj"
# A failure's message may hold anything, at any indent, but does not go on past one of these.
_LANDMARK = (
    r"  (?:Passed|Failed|Skipped|[X√!]) \S|(?:Passed|Failed|Skipped)(?:! |  +\S)|Test [Rr]un |Total tests: "
    r"|\[xUnit\.net |The active test run|Starting test execution|No test (?:is available|matches)"
)
_SECTIONS = ("Stack Trace:", "Standard Output Messages:", "Standard Error Messages:")


def _test(name: str, status: Status, line: int, time: str | None = None) -> Test:
    test = Test(name, status, line, duration=seconds(time))
    if found := re.fullmatch(r"([\w.+`]+)\.(\w+(?:[(<].*)?)", name):
        test.suite, test.name = found.groups()
    return test


class Dotnet(LogFormat):
    title = "dotnet test"

    @cached_property
    def _traces(self) -> Traces:
        return Traces()

    @cached_property
    def _unbuilt(self) -> set[str]:
        return set()

    def reset(self) -> None:
        self._totals = Totals()
        self._announced = 0  # assemblies
        self._started = 0
        self._summaries = 0
        self._is_in_summary = False
        self._failures: dict[str | None, Test] = {}
        self._hints: dict[str | None, Test] = {}  # failures that xUnit has named, and VSTest not yet
        self._tries: dict[str | None, int] = {}
        self._last_try = 1
        self._retried: list[str] = []  # failures that are marked with their try

    def close(self) -> None:
        self._traces.close()

    def _latest(self) -> ToolRun:
        """For a line that may come after the summary."""
        if self.run and not self.run.is_discarded:
            return self.run
        return self.begin()

    def _count(self, totals: Totals) -> None:
        self._totals = self._latest().totals = added(self._totals, totals)

    def _count_summary(self) -> None:
        self._summaries += 1
        self._is_in_summary = False
        if self._summaries >= max(self._announced, self._started):
            self._latest().end(self._totals)

    def _add_failure(self, name: str, time: str | None = None) -> Test:
        run = self.running()
        test = _test(name, "failed", self.log.number, time)
        if hint := self._hints.pop(name, None):
            hint.duration = test.duration
            test = hint
        else:
            run.add(test)
        self._failures[name] = test
        return test

    # VSTest

    @on(r"Test run for .+\.(?:dll|exe) ?\(", "Test run for ")
    def _assembly(self, found: Found) -> None:
        self.running()
        self._announced += 1

    @on(r"Starting test execution, please wait", "Starting test execution")
    def _start(self, found: Found) -> None:
        self.running()
        self._started += 1

    @on(r"No test (?:is available in|matches the given testcase filter) ", "No test is available", "No test matches")
    def _no_tests(self, found: Found) -> None:
        if self.is_running:
            self._count_summary()

    @on(r"The following Tests are available:", "The following Tests")
    def _listing(self, found: Found) -> None:
        if self.is_running and not any(self._totals) and not self._failures:
            self.running().discard()

    @on(rf"  (?:Passed|√) (?P<name>.+) \[{_TIME}\]$", "  Passed ", "  √ ", only_passes=True)
    @on(r"Passed   (?P<name>\S.*)(?P<time>)", "Passed   ", only_passes=True)
    def _passed(self, found: Found) -> None:
        if self.is_running:
            self.running().add(_test(found["name"], "passed", self.log.number, found["time"]))

    @on(rf"(?:  Skipped |Skipped  )(?P<name>[\w.+]+(?:\(.*\))?)(?: \[{_TIME}\])?$", "Skipped ", only_passes=True)
    def _skipped(self, found: Found) -> None:
        if self.is_running:
            self.running().add(_test(found["name"], "skipped", self.log.number))

    @on(rf"  (?:Failed|X) (?P<name>.+) \[{_TIME}\]$", "  Failed ", "  X ")
    def _failed(self, found: Found) -> None:
        self._follow_failure(self._add_failure(found["name"], found["time"]))

    # With no time, only this line tells "Failed Adds" from "Failed to restore".
    @on(r" *Error Message:$", "Error Message:")
    def _failed_with_no_time(self, found: Found) -> None:
        heading = re.match(r"(?:  Failed|  X|Failed  ) (\S.*)", next(self.log.lines_before(), ""))
        if heading and self.is_running:
            self._follow_failure(self._add_failure(heading[1]), is_in_message=True)

    # Where VSTest is quiet, this is all that names a failure. The two are written to different streams.
    @on(r"\[xUnit\.net [\d:.]+\] +(?P<name>\S.*) \[FAIL\]$", " [FAIL]")
    def _xunit_failed(self, found: Found) -> None:
        name = found["name"]
        if name not in self._failures and name not in self._hints:
            self._hints[name] = self._latest().add(_test(name, "failed", self.log.number))

    def _follow_failure(self, test: Test, is_in_message: bool = False) -> None:
        lines = self._traces.of(test)

        def follower(line: str) -> bool:
            nonlocal is_in_message
            if line.strip() == "Error Message:":
                is_in_message = True
                return True
            if line.strip() in _SECTIONS:
                is_in_message = False
            is_own = is_in_message or not line or line.startswith((" ", "--- End of"))
            if not is_own or match(_LANDMARK, line):
                return False
            self.log.keep(lines, line)
            return True

        self.log.follow(follower)

    @on(
        rf" *?(?P<verdict>Passed|Failed|Skipped)! +- Failed: +(?P<failed>{COUNT}), Passed: +(?P<passed>{COUNT}), "
        rf"Skipped: +(?P<skipped>{COUNT}), Total: ",
        "- Failed: ",
    )
    def _assembly_summary(self, found: Found) -> None:
        if self.log.text.startswith(" ") and self.is_running and self._announced:
            return  # a test printed it
        self._one_line_summary(found)
        if found["verdict"] == "Failed":
            self._latest().fail(self.problem("dotnet test says that the run failed."))

    @on(
        rf"Total tests: \w+\. Passed: (?P<passed>{COUNT})\. Failed: (?P<failed>{COUNT})\. "
        rf"Skipped: (?P<skipped>{COUNT})\.",
        "Total tests: ",
    )
    def _one_line_summary(self, found: Found) -> None:
        self._count(Totals(int(found["passed"]), int(found["failed"]), 0, int(found["skipped"])))
        self._count_summary()

    @on(r"Test Run (?P<verdict>Successful|Failed)\.$", "Test Run ")
    def _verdict(self, found: Found) -> None:
        run = self._latest()
        if found["verdict"] == "Failed":
            run.fail(self.problem("dotnet test says that the run failed."))

    @on(r"Test Run (?:Aborted|Canceled)|The active [Tt]est [Rr]un was aborted", "Test Run ", "un was aborted")
    @on(r"Testhost process (?:for source.* )?exited with error", "Testhost process ")
    def _aborted(self, found: Found) -> None:
        self._latest().die(self.problem("The test run was aborted: its process crashed, hung or was cancelled."))

    @on(r"Total tests: (?:\d+|Unknown)$", "Total tests: ")
    def _long_summary(self, found: Found) -> None:
        self._is_in_summary = self.is_running

    @on(
        rf" +(?P<status>Passed|Failed|Skipped|succeeded|failed|skipped): (?P<count>{COUNT})(?: \(.*\))?$",
        *("  Passed: ", "  Failed: ", "  Skipped: ", "  succeeded: ", "  failed: ", "  skipped: "),
    )
    def _summary_row(self, found: Found) -> None:
        if self._is_in_summary:
            status = found["status"].lower().replace("succeeded", "passed")
            self._count(Totals(**{status: int(found["count"])}))

    @on(r" Total time: [\d.,]+ \w+$", " Total time: ")
    def _long_summary_end(self, found: Found) -> None:
        if self._is_in_summary:
            self._count_summary()
            self._is_in_summary = self.is_running  # the summaries of two assemblies may be mixed

    # Microsoft.Testing.Platform

    @on(r"(?:\(try (?P<try>\d{1,9})\) )?Running tests from .+\.(?:dll|exe)", "Running tests from ")
    @on(
        r"(?P<try>)(?:MSTest v\d.* \(UTC |(?:\.NET Testing |Microsoft\.Testing\.)Platform v\d)",
        "MSTest v",
        "Platform v",
    )
    @on(r"(?P<try>)xUnit\.net v3 Microsoft\.Testing\.Platform ", "xUnit.net v3 ")
    def _platform_start(self, found: Found) -> None:
        self.running()
        self._last_try = max(self._last_try, int(found["try"] or 1))

    @on(rf"failed (?:\(canceled\) )?(?:\(try (?P<try>\d{{1,9}})\) )?(?P<name>.+) \({_TIME}\)$", "failed ")
    def _platform_failed(self, found: Found) -> None:
        name = found["name"]
        if not self.is_running and not re.match(r"[A-Z]\w*(?:\.\w+)+", name):
            return
        self.running()
        attempt = int(found["try"] or 1)
        self._last_try = max(self._last_try, attempt)
        is_retry = attempt > self._tries.get(name, attempt)
        test = self._failures[name] if is_retry else self._add_failure(name, found["time"])
        self._tries[name] = attempt
        if found["try"] and not is_retry:
            self._retried.append(name)
        lines = self._traces.of(test)
        self.log.forget(lines)
        self._follow_indented(lines)

    def _follow_indented(self, lines: list[str]) -> None:
        def follower(line: str) -> bool:
            is_own = not line or line.startswith("  ")
            if is_own and not match(r"  from .*\.(?:dll|exe)", line):
                self.log.keep(lines, line[2:])
            return is_own

        self.log.follow(follower)

    @on(rf"(?P<status>passed|skipped) \(try \d{{1,9}}\) (?P<name>.+?)(?: \({_TIME}\))?$", "ed (try ")
    @on(r"  (?P<name>\S.*) failed -> (?P<status>passed) \(\d+ attempts\)$", " failed -> passed (")
    def _platform_retried(self, found: Found) -> None:
        if test := self._failures.get(found["name"]):
            if found["status"] == "passed":
                pass_on_retry(test)
            else:
                test.status = "skipped"

    @on(rf"(?P<status>passed|skipped) (?P<name>[^(].*) \({_TIME}\)$", "passed ", "skipped ", only_passes=True)
    def _platform_passed(self, found: Found) -> None:
        status: Status = "passed" if found["status"] == "passed" else "skipped"
        if self.is_running:
            self.running().add(_test(found["name"], status, self.log.number, found["time"]))

    @on(r"Test run summary: (?P<verdict>[^!]+?)(?:!| - |$)", "Test run summary: ")
    def _platform_summary(self, found: Found) -> None:
        run = self.running()
        self._is_in_summary = True
        if found["verdict"] == "Aborted":
            self._aborted(found)
        elif found["verdict"] != "Passed":
            run.fail(self.problem(f'dotnet test sums up the run as "{found["verdict"]}".'))

    @on(r"  duration: \d", "  duration: ")
    def _platform_summary_end(self, found: Found) -> None:
        if self._is_in_summary:
            self._settle_retries()
            self._count_summary()

    def _settle_retries(self) -> None:
        """A try that passes may not be shown. It is inferred where that leaves as many failures as are counted."""
        failing = {name for name, test in self._failures.items() if test.status == "failed"}
        not_again = {name for name, attempt in self._tries.items() if attempt < self._last_try}
        for names in (not_again.union(self._retried), not_again, not_again.intersection(self._retried)):
            if len(failing - names) >= self._totals.failed:
                for name in failing & names:
                    pass_on_retry(self._failures[name])
                return

    # From the platform, and from Coverlet.
    @on(r" +\S.* - \w+(?: \([^()]*\))?: [\d.,]+ ?% < [\d.,]+ ?% threshold$", "% threshold")
    @on(r" *The \w+ \w+ coverage is below the specified ", "coverage is below the specified")
    def _coverage_gate(self, found: Found) -> None:
        if self.run:
            self.run.fail(self.problem("The coverage is below its threshold."))

    @on(r"Discovered \d+ tests?\b|Test discovery summary: ", "Discovered ", "Test discovery summary")
    def _platform_listing(self, found: Found) -> None:
        if self.run and re.match(r"MSTest|xUnit|.*Platform v", self.run.evidence):
            self._listing(found)

    # MSBuild

    @on(r" *Run tests: '.+' \[", "Run tests: '")
    def _msbuild_start(self, found: Found) -> None:
        self._start(found)

    @on(
        r"(?: *Tests (?P<passed>succeeded)|.*: error .{0,20}: Tests failed): '", "Tests succeeded: '", "Tests failed: '"
    )
    def _msbuild_end(self, found: Found) -> None:
        """The counts are in a file, so the assembly counts once, unless they were shown as well."""
        if not found["passed"]:
            self._latest().fail(self.problem("dotnet test says that the run failed."))
        if self.is_running:
            self._count(Totals(passed=1) if found["passed"] else Totals(failed=1))
            self._count_summary()

    # The terminal logger sums up all the assemblies, whatever they have said for themselves.
    @on(
        rf"Test summary: total: \d+[,;] failed: (?P<failed>{COUNT})[,;] succeeded: (?P<passed>{COUNT})[,;] "
        rf"skipped: (?P<skipped>{COUNT})",
        "Test summary: total: ",
    )
    def _terminal_summary(self, found: Found) -> None:
        self.running().end(Totals(int(found["passed"]), int(found["failed"]), 0, int(found["skipped"])))

    @on(r".*: error TESTERROR:(?P<rest>.*)", "error TESTERROR:")
    def _terminal_failed(self, found: Found) -> None:
        def read(line: str) -> bool:
            heading = match(rf" +(?P<name>\S.*?) \({_TIME}\): Error Message:(?P<message>.*)", line)
            if heading:
                test = self._add_failure(heading["name"], heading["time"])
                test.message = heading["message"].strip() or test.message
            return False

        if found["rest"]:
            read(found["rest"])
        else:
            self.log.follow(read)

    @on(rf".*?: error (?P<why>(?:CS|FS|BC)\d{{4,5}}: .*) \[(?:[^\[\]]*[\\/])?{_PROJECT}[^\[\]]*\]$", ": error ")
    def _compile_error(self, found: Found) -> None:
        project = found["project"]
        if project not in self._unbuilt:
            self._unbuilt.add(project)
            run = self.findings.begin(self.name, self.log.number, self.log.text, self.cut_short)
            run.add(Test(project, "failed", self.log.number, kind="error", message=found["why"], details=self.log.text))
            run.end()

    @on(r"Build (?:FAILED\.|failed with \d+ error.*)$", "Build FAILED.", "Build failed with ")
    @on(r".*: error \w{0,12} ?: .*\.(?:cs|fs|vb)proj[^\[\]]{0,80}\]$", ": error ")  # such as a gate on coverage
    def _build_failed(self, found: Found) -> None:
        if self.run and not self.run.is_discarded:
            self.run.fail(self.problem("The build failed."))
        elif self.log.text.endswith("]"):
            self.findings.note_job_failure(self.problem("The build failed."))
