"""The tests that JUnit 5's console launcher names: in its tree, its flat list of events, and its list of failures."""

from __future__ import annotations

import re
from collections import Counter

from websed.results.formats.build_tools import Traces
from websed.results.formats.distinct_names import number_repeats
from websed.results.log_format import Follower, Found, Log, match
from websed.results.model import Status, Test, Totals

# │  ├─ adds() ✘ no stock
# | +-- adds() [X] no stock
NODE = (
    r"(?P<indent>[│| ]*)(?:[├└]─|[+']--) (?P<name>.+?)(?: [0-9]{5,} ms)? "
    r"(?P<mark>[✔✘■↷]|\[(?:OK|X|A|S)\])(?: (?P<message>.*))?$"
)
# Finished:    adds() ([engine:junit-jupiter]/[class:shop.CartTest]/[method:adds()])
EVENT = r"(?P<event>Started|Finished|Skipped): +(?P<name>\S.*?) \((?P<id>\[engine:.*\])\)$"
_MARKS: dict[str, Status] = {"✔": "passed", "[OK]": "passed", "✘": "failed", "[X]": "failed"}  # the rest are skipped
_BELOW_EVENT = " " * 13
_ABORTED = r"=> Exception: [\w.$]*(?:TestAborted|AssumptionViolated)Exception\b"
_LONGEST_IN_TREE = 80
_DEEPEST = 50

_Path = tuple[str, ...]  # the display names, from the engine down


class Launch:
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
        node = match(NODE, text)
        if not node:
            return text.startswith(("│", "|", " "))  # more of a message, or what a test published
        indent = len(node["indent"])
        self._branch = [above for above in self._branch[:_DEEPEST] if above[0] < indent]
        self._branch.append((indent, _as_in_tree(node["name"])))
        test = self._add(tuple(name for _, name in self._branch), _MARKS.get(node["mark"], "skipped"))
        test.message = node["message"]
        return True

    def read_event(self, event: Found) -> Follower:
        """Returns what reads the lines below it."""
        parent = self._paths_by_id.get(event["id"].rpartition("/[")[0], ())
        path = self._paths_by_id[event["id"]] = (*parent[:_DEEPEST], _as_in_tree(event["name"]))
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
