"""`go test -json`, and test2json. Each package is a run, and the events of several may be interleaved."""

from __future__ import annotations

import re

from websed.limits import Budget
from websed.results.findings import Findings
from websed.results.formats.go import UNBUILT
from websed.results.formats.go_package import NO_TESTS, STATUSES, Case, Package, build_error
from websed.results.formats.json_lines import Event, JsonLines, number_at, text_at
from websed.results.log_format import Found, Log, on
from websed.results.model import Problem, Test

_ACTIONS = {"start", "run", "pause", "cont", "output", "bench", "attr", "artifacts", *STATUSES}
# Lines of output that only repeat an event.
_FRAMING = r"=== (?:RUN|PAUSE|CONT|NAME) |\s*--- (?:PASS|FAIL|SKIP): "
# A package that passed with only benchmarks counts once, as it does in text.
_ONLY_COUNTED = r"ok  \t(?!.*\[no tests to run\])"


class GoJson(JsonLines):
    title = "go test"

    def __init__(self, name: str, findings: Findings, budget: Budget, log: Log) -> None:
        super().__init__(name, findings, budget, log)
        self._packages: list[Package] = []
        self._running: dict[str, Package] = {}
        self._latest: dict[tuple[str, str], Case] = {}  # by package and test, since output may follow a result
        self._unfinished_lines: dict[tuple[str, str], list[str]] = {}  # a long line comes in several events
        self._compiled: dict[str, list[str]] = {}
        self._unclaimed: dict[str, int] = {}  # builds that failed, at this line, and that no package has blamed yet
        self._unbuilt: set[str] = set()
        self._build_failure: Problem | None = None
        self._time = ""

    @on(r'\{ ?"(?:Time|Action|ImportPath|Package)":', '"Action":', '{"Time":"')
    def _event(self, found: Found) -> None:
        self.read_events()

    # Older versions say this in text, among the events.
    @on(UNBUILT, " failed]")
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
            run.add(build_error(target.partition(" ")[0], self._compiled.get(target, []), line))
            run.end()
        if self.run and self._build_failure:
            self.run.fail(self._build_failure)
        self.findings.note_time(self._time)

    def _take_build(self, action: str, event: Event) -> None:
        target = text_at(event, "ImportPath")
        if action == "build-fail":
            self._unclaimed[target] = self.log.number
        else:
            self.log.keep(self._compiled.setdefault(target, []), text_at(event, "Output").rstrip())

    def _take_test(self, action: str, path: str, name: str, event: Event) -> None:
        package = self._running.get(path)
        if package is None or action == "start":
            package = self._begin_package(path)
        if action == "output":
            self._take_output(package, (path, name), text_at(event, "Output"))
        elif action in STATUSES and not name:
            self._end_package(path, action, text_at(event, "FailedBuild"))
        elif action in STATUSES:
            package.finish(name, STATUSES[action], number_at(event, "Elapsed"), self.log.number)
        elif action == "run" and name and not name.startswith("Benchmark"):  # one that passes gets no result
            if name in package.open:  # so this is another run
                package = self._begin_package(path)
            self._latest[path, name] = package.start(name, self.log.number)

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
            package.verdict = STATUSES[text.lower()]
        elif not name and re.match(UNBUILT, text):
            self._unbuilt.add(path)
        elif not name and text == NO_TESTS:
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
            package.run.add(build_error(path, self._compiled.get(failed_build, []), self.log.number))
            package.run.end()
            return
        package.outcome = STATUSES[action]
        if action == "pass":
            # Before Go 1.20, a result was lost if the test's output did not end in a newline.
            for name in list(package.open):
                package.finish(name, "passed", None, self.log.number)
