"""Maven, with Surefire and Failsafe. A run is one build, or with -q, which hides where builds end, one module."""

from __future__ import annotations

import re
from collections import Counter
from functools import cached_property

from websed.results.format import LONGEST_MATCHED, Found, LogFormat, match, on
from websed.results.model import Kind, Test, ToolRun, Totals
from websed.results.parsing import COUNT, SECONDS, Traces, added, pass_on_retry, red, seconds, totals_of

_CLASS = r"(?:[a-z_][\w$]*\.)*[A-Z][\w$]*"

_LEVEL = r"(?:INFO|WARN|WARNING|ERROR)"
# Maven's logger may put a time, a thread or a module first. A second level marks the output of another Maven.
_STAMP = rf"(?:[0-9][0-9:.,TZ+-]{{0,30}}|\[(?!{_LEVEL}\])[^\]]{{1,80}}\]) "
# GitHub's pages show [ERROR] as "Error: ".
_LOGGED = rf"(?P<level>(?:{_STAMP}){{0,3}}(?:\[{_LEVEL}\](?: |$)|{_LEVEL} [\w.]+ - )|(?:Error|Warning):  ?)"
_ANY = rf"{_LOGGED}?"  # before 2.20, Surefire does not use the logger
_COUNTS = (
    rf"Tests run: (?P<ran>{COUNT}), Failures: (?P<failed>{COUNT}), Errors: (?P<errors>{COUNT})"
    rf"(?:, Skipped: (?P<skipped>{COUNT}))?(?:, Flakes: (?P<flakes>{COUNT}))?"
)
_ELAPSED = rf"(?P<test>.*?)(?: --| ) Time elapsed: (?P<seconds>{SECONDS}) s(?:ec)?"
# No trace and no list of failures goes on past one of these.
_LANDMARK = rf"{_ANY}(?:Tests run: [0-9]|Results ?:$|Running [\w.$]+$|BUILD [A-Z]+$|Scanning for projects|{_ELAPSED})"
_LISTED = (
    # adds(shop.CartTest): expected 1
    r"(?P<test>[\w$]+(?:\[.*?\])?\([\w.$]+\))(?:: ?(?P<message>.*))?$",
    # gives the right change(shop.TillSpec): no coins
    r"(?![^(]*:[0-9]+[ -])(?P<test>[^»]+?\((?:[\w$]+\.)*[A-Z][\w$]*\))(?:: ?(?P<message>.*))?$",
    # CartTest>BaseTest.adds:12->check:40 expected 1
    r"(?P<suite>[\w.$]+)>[\w$]+\.(?P<test>[\w$]+)(?::\S+)?(?: +(?:» )?(?P<message>.*))?$",
    # TillSpec.gives the right change:12 no coins
    r"(?P<test>[A-Z][\w$]*\.[\w$]+ [^:»]+):[0-9]+(?:->\S+)? +(?:» )?(?P<message>.*)$",
    # CartTest.adds:12 » NullPointer
    r"(?P<test>[\w$]+(?:[.#][\w$]+)+(?:[(\[]\S*[)\]])?)(?::\S*)?(?: +(?:» )?(?P<message>.*))?$",
)


class Maven(LogFormat):
    title = "Maven"

    @cached_property
    def _builds(self) -> list[Build]:
        return []

    @cached_property
    def _open(self) -> list[Build]:
        """The innermost last: a test may start a build of its own."""
        return []

    @cached_property
    def _false_starts(self) -> dict[str | None, list[Build]]:
        """By project: builds that failed or stopped before any test."""
        return {}

    @cached_property
    def _traces(self) -> Traces:
        return Traces()

    @property
    def cut_short(self) -> str:
        return "The log ends before Maven's build does."

    def close(self) -> None:
        self._traces.close()
        for build in self._builds:
            build.close()

    def _new_build(self) -> Build:
        build = Build(self.begin())
        self._builds.append(build)
        self._open.append(build)
        return build

    def _build(self) -> Build:
        return self._open[-1] if self._open else self._new_build()

    def _is_mavens(self, found: Found) -> bool:
        """Ant, and Surefire's .txt files, have some of the same lines, with no level."""
        return bool(found["level"] or self._open)

    # The build

    @on(rf"{_LOGGED}Scanning for projects\.\.\.", "Scanning for projects")
    def _start(self, found: Found) -> None:
        if self._open and not self._open[-1].has_tests:
            self._note_false_start(self._open.pop())
        outer = self._open[-1] if self._open else None
        build = self._new_build()
        build.has_verdict_due = True
        if outer and outer.is_testing:
            outer.inner.append(build)

    @on(rf"{_LOGGED}Building (?P<project>.+)", "] Building ")
    def _project(self, found: Found) -> None:
        if self._open:
            self._open[-1].project = self._open[-1].project or found["project"]

    @on(rf"{_LOGGED}--- (?:spring-boot|jetty|quarkus|tomcat\d?)[\w-]*:\S+:(?:run|dev) ", ":run (", ":dev (")
    def _server(self, found: Found) -> None:
        """It is left running beside the tests of another tool, and never ends."""
        if self._open and not self._open[-1].has_tests:
            self._open.pop().run.discard()

    @on(rf"{_LOGGED}--- (?:maven-)?(?:surefire|failsafe)(?:-plugin)?:", "surefire", "failsafe")
    def _plugin(self, found: Found) -> None:
        self._build().has_verdict_due = True

    @on(rf"{_LOGGED}BUILD SUCCESS(?:FUL)?$", "BUILD SUCCESS")
    def _success(self, found: Found) -> None:
        if not self._open:
            return
        build = self._end()
        if not build.has_tests:
            build.run.discard()
        for project in (build.project, None):
            for earlier in self._false_starts.pop(project, ()):
                earlier.run.discard()  # it was tried again

    @on(rf"{_LOGGED}(?:BUILD FAILURE|BUILD ERROR|FATAL ERROR)$", "BUILD FAILURE", "BUILD ERROR", "FATAL ERROR")
    def _failure(self, found: Found) -> None:
        self._build()
        build = self._end()
        build.has_failed = True
        build.run.fail(self.problem("The Maven build failed."))
        if not build.has_tests:
            self._note_false_start(build)

    @on(rf"{_LOGGED}Finished at: (?P<time>\d{{4}}-\S+)$", "Finished at: ")
    def _time(self, found: Found) -> None:
        self.findings.note_time(found["time"])

    @on(rf"{_LOGGED}.*The forked VM terminated without", "The forked VM terminated")
    @on(rf"{_LOGGED}.*There was an error in the forked process", "error in the forked process")
    def _crash(self, found: Found) -> None:
        self._blamed().run.die(self.problem("The Java process that ran the tests crashed, or was made to exit."))

    @on(rf"{_LOGGED}.*There was a timeout (?:or other error )?in the fork", "There was a timeout")
    def _timeout(self, found: Found) -> None:
        self._blamed().run.die(self.problem("The Java process that ran the tests ran out of time, or crashed."))

    @on(rf"{_LOGGED}Failed to execute goal (?:\S+ (?:\(\S+\) )?)?on project (?P<why>.*)", "Failed to execute goal")
    def _goal_failed(self, found: Found) -> None:
        if self._open and self._open[-1].has_verdict_due and not self._builds[-1].has_failed:
            return  # a plugin only logged it, and the build goes on
        self._blamed().run.failure = self.problem(f"The Maven build failed in {found['why'].rstrip(':')}")

    def _blamed(self) -> Build:
        """Maven gives its reasons after the verdict, and with -q it gives nothing else."""
        if self._builds and (self._builds[-1].has_failed or not self._open) and not self._builds[-1].run.is_discarded:
            return self._builds[-1]
        build = self._build()
        if not build.has_verdict_due:
            self._end()
        return build

    def _end(self) -> Build:
        build = self._open.pop()
        build.run.end()
        if build.is_testing:
            build.run.die(self.problem("Maven ended before its tests did."))
        return build

    def _note_false_start(self, build: Build) -> None:
        self._false_starts.setdefault(build.project, []).append(build)

    # A module's tests

    @on(rf"{_ANY} ?T E S T S$", "T E S T S")
    def _banner(self, found: Found) -> None:
        """Some versions print it twice before the first class."""
        if self._open and not self._open[-1].has_verdict_due and self._open[-1].has_begun_class:
            self._open.pop()  # it stays cut short
        self._build().start_testing()

    @on(rf"{_ANY}Running (?:(?P<suite>[\w.$]+)$)?", "Running ")
    def _class_start(self, found: Found) -> None:
        if self._open:
            build = self._open[-1]
            build.has_begun_class = True
            build.running_class = found["suite"] or build.running_class

    @on(rf"{_ANY}{_COUNTS}, Time elapsed: (?:.* --? in (?P<suite>.+))?", "Tests run: ")
    def _class_end(self, found: Found) -> None:
        if self._is_mavens(found):
            build = self._build()
            build.start_testing()
            build.count_class(_counted(found))
            build.running_class = found["suite"] or build.running_class

    @on(rf"{_ANY}{_COUNTS}$", "Tests run: ")
    def _module_end(self, found: Found) -> None:
        build = self._build()
        build.count_module(_counted(found))
        build.flakes += int(found["flakes"] or 0)
        while build.inner:
            build.inner.pop().run.discard()
        if not build.has_verdict_due:
            self._end()

    @on(rf"{_ANY}{_ELAPSED} +<<< (?P<outcome>FAILURE|ERROR)!$", "<<< FAILURE!", "<<< ERROR!")
    def _failed(self, found: Found) -> None:
        if not self._is_mavens(found):
            return
        test = self._reported(found)
        test.kind = "error" if found["outcome"] == "ERROR" else "failure"
        test.details = _without_level(self.log.text)
        self._follow_trace(self._traces.of(test))

    # With reportFormat=plain
    @on(rf"{_ANY}{_ELAPSED}$", " Time elapsed: ", only_passes=True)
    def _passed(self, found: Found) -> None:
        if self._open and self._open[-1].is_testing:
            self._reported(found).status = "passed"

    def _reported(self, found: Found) -> Test:
        build = self._build()
        test = _failed_test(found["test"].strip(), self.log.number, build.running_class)
        test.duration = seconds(found["seconds"])
        build.start_testing()
        build.reported.append(test)
        return test

    def _follow_trace(self, lines: list[str]) -> None:
        ends = re.compile(_LANDMARK).match
        is_logged = re.compile(_LOGGED).match

        def follower(line: str) -> bool:
            is_past_frames = not line and bool(lines) and lines[-1].lstrip().startswith(("at ", "... "))
            if is_past_frames or is_logged(line) or ends(line, 0, LONGEST_MATCHED):
                return False
            self.log.keep(lines, line)
            return True

        self.log.follow(follower)

    # The lists under a module's results

    @on(r"Results :$", "Results :")
    def _old_results(self, found: Found) -> None:
        """The start of the log may be lost. The class before is proof that this is Surefire's."""
        if not self._open and self._follows_class():
            self._new_build().start_testing()

    def _follows_class(self) -> bool:
        before = (line for _, line in zip(range(3), self.log.lines_before()))
        return any(line.startswith(("Tests run: ", "\tat ")) for line in before)

    @on(rf"{_LOGGED}(?P<list>Failures|Errors|Flakes):(?P<first>)$", "Failures:", "Errors:", "Flakes:")
    @on(
        rf"{_ANY}(?P<list>Failed tests|Tests in error|Flaked tests):(?: (?P<first>.*))?$",
        "Failed tests:",
        "Tests in error:",
        "Flaked tests:",
    )
    def _list(self, found: Found) -> None:
        if not self._open:
            return
        listing = _ClosingList(self, self._open[-1], found["list"])
        listing.read(found["first"] or "")
        self.log.follow(listing.read)


class _ClosingList:
    """Follows one list of failures, errors or flakes."""

    def __init__(self, maven: Maven, build: Build, heading: str) -> None:
        self._log = maven.log
        self._build = build
        self._are_flakes = heading.startswith("Flake")
        self._kind: Kind = "error" if "error" in heading.lower() else "failure"
        self._previous = ""

    def read(self, line: str) -> bool:
        text = _without_level(line)
        if match(_LANDMARK, line) or re.match("Errors:|Flake.*:|Tests in error:", text):
            return False
        if text.startswith("  Run 1: "):
            self._rerun(self._previous, text.removeprefix("  Run 1: "))
        elif re.match(r"  \S", text) and not self._are_flakes:
            self._entry(text[2:])
        self._previous = text
        return True

    def _rerun(self, name: str, message: str) -> None:
        """A test that ran several times has its name on a line of its own, and then a line for each time."""
        test = self._test(name.strip(), None, message)
        self._build.rerun.add(test.test)
        if self._are_flakes:
            self._build.flaky[test.test] = test
        else:
            self._build.listed.append(test)

    def _entry(self, text: str) -> None:
        for pattern in _LISTED:
            if found := re.match(pattern, text):
                self._build.listed.append(self._test(found["test"], found.groupdict().get("suite"), found["message"]))
                return

    def _test(self, name: str, suite: str | None, message: str | None) -> Test:
        test = _failed_test(name, self._log.number, suite)
        test.kind = self._kind
        test.message = message
        return test


def _counted(found: Found) -> Totals:
    return totals_of(*(int(found[name] or 0) for name in ("ran", "failed", "errors", "skipped")))


def _without_level(line: str) -> str:
    return re.sub(f"^{_LOGGED}", "", line[:LONGEST_MATCHED])


class Build:
    """What one build has said of its tests. Modules may run side by side, so it is put together only at the end."""

    def __init__(self, run: ToolRun) -> None:
        self.run = run
        self.project: str | None = None
        self.has_verdict_due = False  # with -q, no line says how the build ended
        self.has_failed = False
        self.has_tests = False
        self.is_testing = False
        self.has_begun_class = False
        self.running_class: str | None = None
        self.inner: list[Build] = []  # those that its tests started
        self.reported: list[Test] = []  # as they ran
        self.listed: list[Test] = []  # under a module's results
        self.rerun: set[str | None] = set()
        self.flaky: dict[str | None, Test] = {}
        self.flakes = 0
        self._modules = Totals()
        self._classes = Totals()  # of the module whose totals are yet to come

    def start_testing(self) -> None:
        self.has_tests = self.is_testing = True

    def count_class(self, totals: Totals) -> None:
        self.has_begun_class = True
        self._classes = added(self._classes, totals)

    def count_module(self, totals: Totals) -> None:
        self._modules = added(self._modules, totals)
        self._classes = Totals()
        self.has_tests = True
        self.is_testing = False

    def close(self) -> None:
        totals = self.run.totals = added(self._modules, self._classes)
        failures = self._last_failures(totals)
        still_failing = [test for test in failures if test.status == "failed"]
        room = max(red(totals) - len(still_failing), 0)
        failed_once = {test.test for test in failures}
        passes = [test for test in self.reported if test.status == "passed" and test.test not in failed_once]
        flaky = [test for test in failures if test.status == "passed"]
        tests = [*passes, *flaky, *still_failing, *self._only_listed(still_failing)[:room]]
        self.run.tests += sorted(tests, key=lambda test: test.line)

    def _last_failures(self, totals: Totals) -> list[Test]:
        """One for each test that failed at all. Those that then passed are marked so."""
        all_passed_in_the_end = self.flakes > 0 and not red(totals) and not self.is_testing
        failures = []
        retried = {} if all_passed_in_the_end and self.reported else dict(self.flaky)
        for test in self.reported:
            if test.status != "failed":
                continue
            if all_passed_in_the_end or test.test in self.rerun:
                retried[test.test] = test
            else:
                failures.append(test)
        for name, test in retried.items():
            if all_passed_in_the_end or name in self.flaky:
                pass_on_retry(test)
        return [*failures, *retried.values()]

    def _only_listed(self, failures: list[Test]) -> list[Test]:
        """Before 2.12, Surefire names a failure only in its closing lists."""
        known = Counter(map(_short_name, failures))
        others = []
        for test in self.listed:
            name = _short_name(test)
            known[name] -= 1
            if known[name] < 0:
                others.append(test)
        return others


def _failed_test(text: str, line: int, running: str | None) -> Test:
    """A failed test, from any way that Surefire has spelled one. `running` is the class that it was listed under."""
    suite, name = _parts(text, running)
    test = ".".join(filter(None, (suite, name)))
    return Test(test or None, "failed", line, suite, name)


def _parts(text: str, running: str | None) -> tuple[str | None, str | None]:
    # adds(shop.CartTest), unless the brackets hold the type of a parameter: adds(String)
    if found := re.fullmatch(r"(.+)\(([\w.$]+)\)", text):
        name, suite = found.groups()
        if "." in suite or suite == running or (running is None and "." not in name):
            return suite, name.removeprefix(f"{suite}.") if name != suite else None
    if text == running or ("." in text and re.fullmatch(_CLASS, text) and not text.startswith(f"{running}.")):
        return text, None  # the class could not be set up
    if running and text.startswith(f"{running}."):
        return running, text[len(running) + 1 :]
    if found := re.fullmatch(rf"({_CLASS})[.#](.+)", text):
        return found[1], found[2]
    return running, text or None


def _short_name(test: Test) -> tuple[str, str]:
    """As much of a name as the closing lists always give: no package, and no parameters."""
    return (test.suite or "").rpartition(".")[2], re.split(r"[(\[{ ]", test.name or "")[0]
