"""JUnit's own consoles: the text runner of JUnit 3, JUnitCore of JUnit 4, and the console launcher of JUnit 5."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from itertools import islice

from websed.limits import Budget
from websed.results.format import Follower, Found, Log, LogFormat, match, on
from websed.results.model import Findings, Kind, Status, Test, ToolRun, Totals
from websed.results.parsing import COUNT, DEEPEST, Traces, number_repeats, totals_of

# │  ├─ adds() ✘ no stock
# | +-- adds() [X] no stock
_NODE = (
    r"(?P<indent>[│| ]*)(?:[├└]─|[+']--) (?P<name>.+?)(?: [0-9]{5,} ms)? "
    r"(?P<mark>[✔✘■↷]|\[(?:OK|X|A|S)\])(?: (?P<message>.*))?$"
)
# Finished:    adds() ([engine:junit-jupiter]/[class:shop.CartTest]/[method:adds()])
_EVENT = r"(?P<event>Started|Finished|Skipped): +(?P<name>\S.*?) \((?P<id>\[engine:.*\])\)$"
_MARKS: dict[str, Status] = {"✔": "passed", "[OK]": "passed", "✘": "failed", "[X]": "failed"}  # the rest are skipped
_BELOW_EVENT = " " * 13
_ABORTED = r"=> Exception: [\w.$]*(?:TestAborted|AssumptionViolated)Exception\b"
_LONGEST_IN_TREE = 80

_Path = tuple[str, ...]  # the display names, from the engine down

# The text runners, and the end of a launch.
_TASK = r"(?: *\[[A-Za-z][\w:.-]*\](?: |$))?"  # Ant's label, such as [java]
_LIST = rf"There (?:was|were) (?P<count>{COUNT}) (?P<kind>failure|error)s?:$"
# adds(shop.CartTest), to which JUnit 3 joins the exception
_METHOD = r"(?P<name>.+?)\((?P<suite>[\w.$]+)\)(?P<exception>[\w$]+\.[\w$].*)?$"
_LAUNCH_END = r"Test run finished after [0-9]+ ms$"
_LINES_AFTER_TIME = 5  # standard error may come between


class JunitConsole(LogFormat):
    title = "JUnit"

    def __init__(self, name: str, findings: Findings, budget: Budget, log: Log) -> None:
        self._traces = Traces()
        self._launches: dict[ToolRun, Launch] = {}
        self._runs_in_class: list[ToolRun] | None = None  # while Ant or Surefire runs a class of tests
        super().__init__(name, findings, budget, log)

    def reset(self) -> None:
        self._failures: dict[str, Test] = {}
        self._repeats = 0  # a test may fail more than once, as in its body and its tear-down

    def begin(self) -> ToolRun:
        run = super().begin()
        if self._runs_in_class is not None:
            self._runs_in_class.append(run)
        return run

    def close(self) -> None:
        self._traces.close()
        for run, launch in self._launches.items():
            run.tests += launch.tests(run.totals)

    def _follow(self, read: Callable[[str], bool]) -> None:
        self.log.follow(lambda line: read(_without_task(line)))

    @on(rf"{_TASK}JUnit version [34]\.[0-9]\S*$", "JUnit version ")
    def _start(self, found: Found) -> None:
        self.begin()

    @on(rf"{_TASK}(?:\S+ )?Thanks for using JUnit!", "Thanks for using JUnit")
    def _start_launch(self, found: Found) -> None:
        self._launches[self.begin()] = Launch(self.log)

    # A console within a class that Ant or Surefire counts is what one of its tests printed.

    @on(rf"{_TASK}(?:Running|Testsuite:) [\w.$]+$", "Running ", "Testsuite: ")
    def _class_start(self, found: Found) -> None:
        self._runs_in_class = []

    @on(rf"{_TASK}Tests run: [0-9]+, Failures: .*, Time elapsed: ", "Tests run: ")
    def _class_end(self, found: Found) -> None:
        for run in self._runs_in_class or ():
            run.discard()
        self._runs_in_class = None

    # JUnit 3 and 4

    def _text_run(self) -> ToolRun:
        return self.begin() if self.run in self._launches else self.running()

    def _is_junits(self) -> bool:
        """JUnit 3 does not announce itself, and PHPUnit and CppUnit have borrowed its words."""
        if self.is_running and self.run not in self._launches:
            return True
        before = islice(self.log.lines_before(), _LINES_AFTER_TIME)
        return any(match(rf"{_TASK}Time: [0-9][0-9.,\s]*$", line) for line in before)

    @on(_TASK + _LIST, "There was ", "There were ")
    def _list(self, found: Found) -> None:
        if not self._is_junits():
            return
        self._text_run()
        kind: Kind = "error" if found["kind"] == "error" else "failure"
        number = 1
        trace: list[str] = []

        def read(text: str) -> bool:
            nonlocal number, trace
            if text == "FAILURES!!!" or match(_LIST, text):
                return False
            heading = text.removeprefix(f"{number}) ")
            # A message may hold a numbered list of its own.
            may_be_next = number == 1 or (trace and match(r"\s+(?:at |\.\.\. )", trace[-1])) or match(_METHOD, heading)
            if heading != text and number <= int(found["count"]) and may_be_next:
                number += 1
                trace = self._begin_trace(heading, kind)
            else:
                self.log.keep(trace, text)
            return True

        self._follow(read)

    def _begin_trace(self, heading: str, kind: Kind) -> list[str]:
        method = match(_METHOD, heading)
        name = f"{method['suite']}.{method['name']}" if method else heading
        if name in self._failures:
            self._repeats += 1
        elif method:
            test = Test(name, "failed", self.log.number, method["suite"], method["name"], kind)
            self._failures[name] = self.running().add(test)
        else:  # a class that could not be set up or torn down
            self._failures[name] = self.running().add(Test(name, "failed", self.log.number, name, kind="error"))
        trace = self._traces.of(self._failures[name])
        if method and method["exception"]:
            self.log.keep(trace, method["exception"])
        return trace

    @on(rf"{_TASK}OK \((?P<ran>{COUNT}) tests?\)$", "OK (")
    def _passed(self, found: Found) -> None:
        if self._is_junits():
            self._text_run().end(Totals(passed=int(found["ran"])))

    @on(
        rf"{_TASK}Tests run: (?P<ran>{COUNT}),  Failures: (?P<failed>{COUNT})(?:,  Errors: (?P<errors>{COUNT}))?$",
        ",  Failures: ",
    )
    def _failed(self, found: Found) -> None:
        run = self._text_run()
        failed, errors = max(int(found["failed"]) - self._repeats, 0), int(found["errors"] or 0)
        classes = sum(not test.name for test in run.tests)  # they count as failures, and not as tests that ran
        run.end(totals_of(int(found["ran"]) + classes, failed, errors))

    # JUnit 5

    def _launch(self) -> Launch:
        if not self.is_running or self.run not in self._launches:
            self._launches[self.begin()] = Launch(self.log)
        return self._launches[self.running()]

    @on(rf"{_TASK}(?=\S+ JUnit ){_NODE}", "─ JUnit ", "-- JUnit ")
    def _tree(self, found: Found) -> None:
        launch = self._launch()
        launch.read_tree(_without_task(self.log.text))
        self._follow(launch.read_tree)

    @on(_TASK + _EVENT, " ([engine:")
    def _event(self, found: Found) -> None:
        self._follow(self._launch().read_event(found))

    @on(rf"{_TASK}Failures \([0-9]+\):$", "Failures (")
    def _launch_failures(self, found: Found) -> None:
        def read(text: str) -> bool:
            if match(_LAUNCH_END, text) or not (self.is_running or text.startswith("  JUnit ")):
                return False
            self._launch().read_failures(text)
            return True

        self._follow(read)

    @on(_TASK + _LAUNCH_END, "Test run finished after ")
    def _launch_end(self, found: Found) -> None:
        self._launch()

    @on(
        rf"{_TASK}\[ *(?P<count>{COUNT}) (?P<what>containers failed|tests (?:skipped|aborted|successful|failed)) +\]$",
        " containers failed  ",
        *(f" tests {word}  " for word in ("skipped", "aborted", "successful", "failed")),
    )
    def _launch_count(self, found: Found) -> None:
        counts = self._launch().counts
        counts[found["what"]] = int(found["count"])
        if found["what"] == "tests failed":
            skipped = counts["tests skipped"] + counts["tests aborted"]
            totals = Totals(counts["tests successful"], counts["tests failed"], counts["containers failed"], skipped)
            self.running().end(totals)


def _without_task(line: str) -> str:
    return re.sub(f"^{_TASK}", "", line, count=1)


class Launch:
    """The tests that JUnit 5's launcher names: in its tree, its flat list of events, and its list of failures."""

    def __init__(self, log: Log) -> None:
        self.counts: Counter[str] = Counter()
        self._log = log
        self._traces = Traces()
        self._nodes: dict[Test, _Path] = {}
        self._containers: set[_Path] = set()
        self._branch: list[tuple[int, str]] = []  # the indent and name of the latest node, and of those above it
        self._paths_by_id: dict[str, _Path] = {}
        self._failure_lines: list[str] = []
        self._first_failure_line = 0

    def _add(self, path: _Path, status: Status) -> Test:
        test = _test(path, status, self._log.number)
        self._nodes[test] = path
        self._containers.add(path[:-1])
        return test

    def read_tree(self, text: str) -> bool:
        node = match(_NODE, text)
        if not node:
            return text.startswith(("│", "|", " "))  # more of a message, or what a test published
        indent = len(node["indent"])
        self._branch = [above for above in self._branch[:DEEPEST] if above[0] < indent]
        self._branch.append((indent, _as_in_tree(node["name"])))
        test = self._add(tuple(name for _, name in self._branch), _MARKS.get(node["mark"], "skipped"))
        test.message = node["message"]
        return True

    def read_event(self, event: Found) -> Follower:
        """Reads an event's line, and returns the follower for the lines below it."""
        parent = self._paths_by_id.get(event["id"].rpartition("/[")[0], ())
        path = self._paths_by_id[event["id"]] = (*parent[:DEEPEST], _as_in_tree(event["name"]))
        if event["event"] == "Started":
            return lambda text: False
        test = self._add(path, "skipped" if event["event"] == "Skipped" else "passed")

        def read(text: str) -> bool:
            if not text.startswith(_BELOW_EVENT):
                return False
            text = text.removeprefix(_BELOW_EVENT)
            if test.status == "passed" and text.startswith("=> Exception: "):
                test.status = "skipped" if match(_ABORTED, text) else "failed"
                if test.status == "failed" and match(r".*\[(?:class|nested-class|runner):[^\]]*\]$", event["id"]):
                    test.kind = "error"
            self._log.keep(self._traces.of(test), re.sub(r"^=> \w+: ", "", text))
            return True

        return read

    def read_failures(self, text: str) -> None:
        self._first_failure_line = self._first_failure_line or self._log.number
        self._log.keep(self._failure_lines, text)

    def tests(self, totals: Totals | None) -> list[Test]:
        groups: dict[Status, list[Test]] = {"passed": [], "failed": [], "skipped": []}
        for test, path in self._nodes.items():
            is_container = len(path) == 1 or path in self._containers
            if is_container and test.status == "failed":
                test.kind = "error"
            if not is_container or test.status == "failed":
                groups[test.status].append(test)
        tests = self._listed_failures(groups["failed"]) or groups["failed"]
        for status in ("passed", "skipped"):
            # A container that holds nothing looks like a test, and then only the totals are sure.
            if not totals or len(groups[status]) <= getattr(totals, status):
                tests += groups[status]
        self._traces.close()
        tests.sort(key=lambda test: test.line)
        number_repeats(tests)
        return tests

    def _listed_failures(self, in_tree: list[Test]) -> list[Test]:
        """Each is a heading, perhaps its source, and an arrow. A message may look like any one of these."""
        lines = self._failure_lines
        by_heading: dict[str, list[Test]] = {}
        for test in reversed(in_tree):
            by_heading.setdefault(":".join(self._nodes[test]), []).append(test)
        tests = []
        trace: list[str] = []
        for at, text in enumerate(lines):
            source = match(r"    (\w+Source) \[", lines[at - 1]) if at else None
            start = at - (2 if source else 1)
            if not text.startswith("    => ") or start < 0 or not match(r"  \S", lines[start]):
                trace.append(text)
                continue
            del trace[start - at :]
            heading = lines[start].strip()
            # Colons join the names, so only the tree can tell them from those within a name.
            path = tuple(map(_as_in_tree, re.split(r":(?! )", heading)))
            nodes = by_heading.get(heading) or by_heading.get(":".join(path))
            test = nodes.pop() if nodes else _test(path, "failed", self._first_failure_line + start)
            if len(path) == 1 or (source and source[1] == "ClassSource"):
                test.kind = "error"
            test.message = None
            trace = self._traces.of(test)
            trace[:] = [text.removeprefix("    => ")]
            tests.append(test)
        return tests


def _test(path: _Path, status: Status, line: int) -> Test:
    names = path[1:] or path
    return Test(" > ".join(names), status, line, names[0], " > ".join(names[1:]) or None)


def _as_in_tree(name: str) -> str:
    """The tree is all that names a pass, and a test must keep its name when it fails."""
    return name if len(name) <= _LONGEST_IN_TREE else name[:_LONGEST_IN_TREE] + "..."
