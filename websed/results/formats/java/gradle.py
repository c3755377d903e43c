"""Gradle. It counts tests only when some fail, so a test task that shows none counts as one test."""

from __future__ import annotations

import re
from collections import Counter
from functools import cached_property

from websed.results.format import Found, LogFormat, on
from websed.results.model import Status, Test, ToolRun, Totals
from websed.results.parsing import COUNT, Traces, added, pass_on_retry, totals_of

_TASK = r"(?P<path>(?::[\w.-]+)*:(?P<task>[\w.-]+))(?: (?P<outcome>UP-TO-DATE|FROM-CACHE|NO-SOURCE|SKIPPED|FAILED))?$"
# Many a task that ends in "Test" only compiles or lints tests. One that is not here is known once it shows a test.
_TEST_TASK = (
    r"test(?:\w*UnitTest|Integration|Debug|Release)?|connected\w*AndroidTest"
    r"|(?:unit|int|integ|integration|functional|acceptance|e2e|smoke|system|component|contract|native)Tests?"
    r"|(?:jvm|desktop|(?:js|wasmJs)(?:Node|Browser)|(?:ios|macos|linux|mingw)\w*64)Test"
)
_CLASS = r"(?:[a-z_][\w$]*\.)*[A-Z][\w$]*"
_INDENT = "    "
_TOOK = r"(?: \([0-9][0-9.,hms ]*\))?"
_WORKER = r"(?:Gradle Test Run \S+ > )?(?:Gradle Test Executor \d+ > )?"
# Each of these follows the task that compiles its classes.
_COMPILER_OF = {"classes": "compileJava", "testClasses": "compileTestJava"}
_NOISE = ("WARNING", "Picked up", "OpenJDK", "Java HotSpot", "SLF4J", "Download")
_STATUSES: dict[str, Status] = {"PASSED": "passed", "SUCCESS": "passed", "FAILED": "failed", "SKIPPED": "skipped"}


class _GradleTask:
    def __init__(self, path: str | None, line: int) -> None:
        self.path = path
        self.line = line
        self.last_line = line  # that names it
        self.runs_tests = False
        self.has_failed = False
        self.tests: list[Test] = []
        self.suspects: list[Test] = []  # failures in a form that any program may print
        self.stated: Totals | None = None
        self._failing: dict[str | None, int] = {}  # where each is in `tests`
        self._retries = 0

    def add(self, test: Test) -> None:
        """A class has each method once, so one that comes again after it failed was retried. A display name may not."""
        self.runs_tests = True
        is_method = re.fullmatch(r"[\w$]+(?:\(.*\))?(?:\[.*\])?", test.name or "")
        place = len(self.tests)
        if is_method and test.status != "skipped" and test.test in self._failing:
            place = self._failing.pop(test.test)
            self._retries += 1
            self.tests[place] = test
            if test.status == "passed":
                pass_on_retry(test)
        else:
            self.tests.append(test)
        if test.status == "failed":
            self._failing[test.test] = place

    def named(self) -> list[Test]:
        """Its tests, with as many of the last suspects as its summary counts beyond them."""
        failed = [test.name for test in self.tests if test.status == "failed"]
        room = self.totals().failed - len(failed)
        if room <= 0:
            return self.tests
        known = set(failed)  # the test-logger plugin repeats what Gradle says
        others = [test for test in self.suspects if test.suite or test.name not in known]
        return sorted(self.tests + others[-room:], key=lambda test: test.line)

    def totals(self) -> Totals:
        if self.stated:  # it counts every attempt
            return self.stated._replace(failed=max(self.stated.failed - self._retries, 0))
        count = Counter(test.status for test in self.tests)
        return Totals(passed=count["passed"], skipped=count["skipped"])

    def count_once(self) -> None:
        """For a task that has ended well. Passes are hidden by default, and skips often are not."""
        shows_results = self.stated or any(test.status != "skipped" for test in self.tests)
        if self.runs_tests and not self.has_failed and not shows_results:
            self.tests.append(Test(self.path, "passed", self.line))


class Gradle(LogFormat):
    title = "Gradle"
    counts_groups = True

    @cached_property
    def _traces(self) -> Traces:
        return Traces()

    @property
    def cut_short(self) -> str:
        return "The log ends before Gradle's build does."

    def reset(self) -> None:
        self._task = _GradleTask(None, self.log.number)  # -q names no task
        self._tasks = {self._task.path: self._task}
        self._last_failing: _GradleTask | None = None
        self._suspects: list[Test] = []  # they belong to the task whose summary comes next

    def close(self) -> None:
        self._traces.close()
        if self.is_running:
            self._hand_over(self.running())

    @property
    def _has_tests(self) -> bool:
        return any(task.runs_tests for task in self._tasks.values())

    def _hand_over(self, run: ToolRun) -> None:
        run.tests += [test for task in self._tasks.values() for test in task.named()]
        run.totals = added(*(task.totals() for task in self._tasks.values()))

    # The build

    @on(r"Starting a Gradle Daemon|> Configure project :", "Starting a Gradle Daemon", "> Configure project")
    def _start(self, found: Found) -> None:
        self.running()

    @on(rf"> Task {_TASK}", "> Task :")
    def _task_line(self, found: Found) -> None:
        path, name, outcome = found["path"], found["task"], found["outcome"]
        self.running()
        if self._is_compiled_again(path, name):
            self._start_over()
        self._task = self._tasks.setdefault(path, _GradleTask(path, self.log.number))
        self._task.last_line = self.log.number
        if re.fullmatch(_TEST_TASK, name) and not path.startswith(":buildSrc:"):
            self._task.runs_tests = outcome not in ("NO-SOURCE", "SKIPPED")
        if outcome == "FAILED":
            self._task.has_failed = True
            self.running().fail(self.problem(f"Gradle's task {path} failed."))
        if name == "bootRun" and not self._has_tests:  # a server, which never ends
            self.running().discard()

    def _is_compiled_again(self, path: str, name: str) -> bool:
        """One build may name a task several times, but only a new one goes back to the task before it."""
        if name not in _COMPILER_OF or path not in self._tasks:
            return False
        compiler = self._tasks.get(path.removesuffix(name) + _COMPILER_OF[name])
        return compiler is not None and compiler.last_line > self._tasks[path].last_line

    # Before 4.7, a task's line is only its path, which does not by itself show that this is Gradle.
    @on(_TASK, ":compile", ":classes", ":testClasses", ":test\n", ":test ", "UnitTest", "tionTest", "integTest")
    def _bare_task_line(self, found: Found) -> None:
        if self.is_running or re.fullmatch(r"compile\w*(?:Java|Groovy|Scala|Kotlin|Aidl)|testClasses", found["task"]):
            self._task_line(found)

    # There, what the JVM prints first is joined to the task's line.
    @on(
        rf"(?P<path>(?::[\w.-]+)*:(?P<task>test))(?P<outcome>)(?:{'|'.join(_NOISE)})",
        *(f":test{text}" for text in _NOISE),
    )
    def _joined_task_line(self, found: Found) -> None:
        self._bare_task_line(found)

    def _start_over(self) -> None:
        """The build before has stopped short."""
        run = self.running()
        self._hand_over(run)
        if not self._has_tests:
            run.discard()
        self.begin()

    @on(r"FAILURE: Build (?:failed with an exception|completed with \d+ failures)", "FAILURE: Build ")
    def _failure(self, found: Found) -> None:
        self.running().fail(self.problem("The Gradle build failed."))

    @on(r"(?:> )?Execution failed for task '(?P<path>:\S+)'", "Execution failed for task")
    def _task_failed(self, found: Found) -> None:
        if self.is_running:
            self.running().failure = self.problem(f"Gradle's task {found['path']} failed.")
            self._tasks.get(found["path"], self._tasks[None]).has_failed = True

    @on(r"[ >]*(?:\S+: )?Process 'Gradle Test Executor \d+' finished with non-zero", "Process 'Gradle Test Executor")
    @on(r"[ >]*Test process encountered an unexpected problem", "Test process encountered")
    @on(r"[ >]*Gradle build daemon (?:disappeared unexpectedly|has been stopped)", "Gradle build daemon ")
    def _crash(self, found: Found) -> None:
        if self.run:
            self.run.die(self.problem("The Java process that ran the tests crashed, or was made to exit."))

    @on(r"[ >]*Timeout has been exceeded$|Requesting stop of task '.*timeout", "Timeout has been", "Requesting stop of")
    def _timeout(self, found: Found) -> None:
        if self.is_running:
            self.running().die(self.problem("One of Gradle's tasks ran out of time."))

    # Ant's verdict has no time. Tasks may be printed after a failure's, which goes to another stream.
    @on(r"BUILD (?P<verdict>SUCCESSFUL|FAILED)(?P<time> in \d.*)?$", "BUILD SUCCESSFUL", "BUILD FAILED")
    @on(r"(?P<verdict>)(?P<time>)\d+ actionable tasks?: ", " actionable task")
    def _verdict(self, found: Found) -> None:
        has_failed = found["verdict"] == "FAILED"
        if not self.is_running and not (has_failed and found["time"]):
            return
        run = self.running()
        if has_failed:
            run.fail(self.problem("The Gradle build failed."))
        if not run.death:
            for task in self._tasks.values():
                task.count_once()
        run.end()
        self._hand_over(run)
        if not self._has_tests and not run.failure:
            run.discard()

    # Its tests

    @on(
        rf"{_WORKER}(?P<test>(?P<suite>[^\s>].*?) > (?P<name>.+?)) ?(?<=[ \]])(?P<status>PASSED|FAILED|SKIPPED)$", " > "
    )
    @on(r"(?P<test>(?P<suite>[\w.$]+) > (?P<name>.+\])) (?P<status>SUCCESS)$", " > ")  # on an Android device
    def _result(self, found: Found) -> None:
        if not self.is_running and not re.fullmatch(r"(?:\w+\.)*[A-Z][\w$]*", found["suite"]):
            return
        self.running()
        test = Test(found["test"], _STATUSES[found["status"]], self.log.number, found["suite"], found["name"])
        self._task.add(test)
        if test.status == "failed":
            self._last_failing = self._task
            self._follow_indented(self._traces.of(test))

    # A class's set-up or data provider, or a test in the test-logger plugin's parallel themes
    @on(rf"(?P<test>(?P<suite>{_CLASS})[. ](?P<name>\S.*?)) FAILED{_TOOK}$", " FAILED")
    @on(rf"(?P<test>(?P<suite>{_CLASS}))(?P<name>) FAILED$", " FAILED")
    def _failure_without_arrow(self, found: Found) -> None:
        self._suspect(found, _INDENT)

    @on(rf" +Test (?P<suite>)(?P<test>(?P<name>.+?)) FAILED{_TOOK}$", " FAILED")
    def _plugin_failure(self, found: Found) -> None:
        self._suspect(found, "  ")

    def _suspect(self, found: Found, indent: str) -> None:
        if not self.is_running:
            return
        test = Test(found["test"], "failed", self.log.number, found["suite"] or None, found["name"] or None)
        self._suspects.append(test)
        self._follow_indented(self._traces.of(test), indent)

    @on(r"\S.* STANDARD_(?:OUT|ERROR)$", " STANDARD_")
    def _output(self, found: Found) -> None:
        if self.is_running:
            self._follow_indented(None)

    def _follow_indented(self, lines: list[str] | None, indent: str = _INDENT) -> None:
        def follower(line: str) -> bool:
            is_own = not line or (line.startswith((indent, "\t")) and not line.startswith("  Test "))
            if is_own and lines is not None:
                self.log.keep(lines, line.removeprefix(indent))
            return is_own

        self.log.follow(follower)

    @on(
        rf"(?P<ran>{COUNT}) tests? completed, (?P<failed>{COUNT}) failed(?:, (?P<skipped>{COUNT}) skipped)?$",
        " completed, ",
    )
    def _summary(self, found: Found) -> None:
        self.running()
        task = self._last_failing or self._task  # tasks that run side by side may have come between
        if task.path is None and task.stated:  # with -q, each summary is another task's
            task = self._tasks[f"line {self.log.number}"] = _GradleTask(None, self.log.number)
        self._last_failing = None
        self._state(task, found)

    # The test-logger plugin
    @on(
        rf"(?:SUCCESS|FAILURE): Executed (?P<ran>{COUNT}) tests? in [^(]*"
        rf"(?:\((?:(?P<failed>{COUNT}) failed)?(?:, )?(?:(?P<skipped>{COUNT}) skipped)?\))?$",
        ": Executed ",
    )
    def _plugin_summary(self, found: Found) -> None:
        if self.is_running:
            self._state(self._last_failing or self._task, found)

    def _state(self, task: _GradleTask, found: Found) -> None:
        task.runs_tests = True
        task.stated = totals_of(int(found["ran"]), int(found["failed"] or 0), skipped=int(found["skipped"] or 0))
        task.suspects += self._suspects
        self._suspects = []
