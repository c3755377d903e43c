"""Mocha's log and its JSON reports, also from the tools that print through it, such as Cypress."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from websed.results.format import Found, JsonFormat, SpecLog, UnmarkedRuns, counts_in, indent_of, on
from websed.results.model import Problem, Status, Test, ToolRun, Totals
from websed.results.parsing import DEEPEST, json_count, moment, objects, seconds, text, texts

# What a stack trace or a printed object looks like, and a title does not.
_OUTPUT = r"at .*[):0-9]$|[\]}'\"]\W*$|[\w$]+: (?:['\"\[{0-9]|true|false|null|undefined)|.*[,{\[;]$|[0-9]+\) "

_PASSING = r" {0,4}[0-9]{1,9} passing \([0-9.]+ ?(?:ms|s|m|h)\)$"
_OTHER_COUNT = r" {0,4}[0-9]{1,9} (?:pending|failing)$"
_LONGEST_GAP = 300  # lines that are searched for titles, above a test
_LONGEST_SUMMARY = 30  # lines, since old versions print part of it to standard error
_MOST_STRAY_LINES = 200  # between two failures of the list

# The list named "tests" has no statuses, and lacks the hooks that failed.
_LISTS: dict[str, Status] = {"passes": "passed", "failures": "failed", "pending": "skipped"}


class Mocha(UnmarkedRuns, SpecLog):
    """Mocha's log.

    It marks no start, and other tools print ticks too. So marked lines are only noted, until their layout or a summary
    shows that they are Mocha's.
    """

    title = "Mocha"
    _tree: _SpecTree | None = None  # it may be older than its run
    _last_read = 0  # the number of the last line that the tree has had

    def reset(self) -> None:
        self._counts: dict[str, int] = {}
        self._summary_line = 0
        self._shown = _SpecTree()  # the tree above the summary

    def close(self) -> None:
        super().close()
        if not self.run or not self.is_running:
            return
        marked = (self._tree or self._shown).having("failed")
        has_whole_tree = 0 < len(self._shown.having("passed")) == self._counts.get("passing")
        if has_whole_tree and not marked:  # so no line with "failing" was cut off
            self._finish()
        elif self._tree:
            self.run.tests += self._tree.tests
        else:
            self.run.tests += marked

    # The tree

    @on(r"(?P<indent>(?:  )+)[✓✔√] (?P<title>\S.*?)(?:(?: \(|: )(?P<ms>[0-9]{1,9})ms\)?)?$", "  ✓ ", "  ✔ ", "  √ ")
    def _pass(self, found: Found) -> None:
        test = self._tree_so_far().add(found["title"], "passed", len(found["indent"]) // 2 - 1, self.log.number)
        test.duration = seconds(found["ms"], 1000)
        self._begin_if_sure(test)

    # These matter only if the run is cut before its list of failures, so the first few are enough.
    @on(r"(?P<indent>(?:  )+)[1-9]\) (?P<title>\S.*)", *(f"  {number}) " for number in range(1, 10)))
    def _marked_failure(self, found: Found) -> None:
        test = self._tree_so_far().add(found["title"], "failed", len(found["indent"]) // 2 - 1, self.log.number)
        self._begin_if_sure(test)

    def _tree_so_far(self) -> _SpecTree:
        unread = min(self.log.number - self._last_read - 1, _LONGEST_GAP)
        lines = list(islice(self.log.lines_before(), unread))[::-1]
        self._last_read = self.log.number
        self._tree = tree = self._tree or _SpecTree()
        if not self.is_running:
            tree.top = None
        tree.read(lines, self.log.number - len(lines))
        if tree.top and not self.is_running:  # what stands above is another tool's
            del tree.tests[: tree.top]
            tree.top = 0
        return tree

    def _begin_if_sure(self, test: Test) -> None:
        if self._tree and self._tree.top is not None and test.suite:
            self.running()

    # The reporters of Jasmine and Karma copy the tree.
    @on(r"(?:.*: )?Executed [0-9]+ of [0-9]+ |Finished in [0-9.]+ secs / ", "Executed ", " secs / ")
    def _other_tool(self, found: Found) -> None:
        if self._tree:
            self.discard()
            self._tree = None

    # The summary

    @on(_PASSING, " passing (")
    def _passing(self, found: Found) -> None:
        tree = self._tree_so_far()
        was_running = self.is_running
        run = self.running()
        self._tree, self._shown = None, tree
        self._counts = counts_in(found[0])
        self._summary_line = self.log.number

        passing = self._counts["passing"]
        passes = tree.having("passed")
        if was_running and tree.top and len(passes) > passing == len(tree.having("passed", tree.top)):
            run.die(self.problem("One of Mocha's runs ends before its summary."))
        elif len(passes) == passing or (was_running and len(passes) < passing):
            run.tests += passes
        self.log.follow(self._await_end_of_summary)

    def _await_end_of_summary(self, line: str) -> bool:
        """Until a line of another kind has come, the count of failures may have been cut off."""
        if not re.match(_OTHER_COUNT, line):
            self._finish()
        return False

    @on(_OTHER_COUNT, " pending", " failing")
    def _other_count(self, found: Found) -> None:
        counts = counts_in(found[0])
        is_near = self._summary_line and self.log.number - self._summary_line <= _LONGEST_SUMMARY
        if not self.run or not is_near or counts.keys() <= self._counts.keys():
            return
        self._counts |= counts
        if "failing" in counts:
            self._finish()
            self.log.follow(_FailureList(self, self.run, counts["failing"]).read)
            return
        pending = self._shown.having("skipped")
        if len(pending) == counts["pending"]:
            self.run.tests += pending
        self.log.follow(self._await_end_of_summary)

    def _finish(self) -> None:
        counts = self._counts
        totals = Totals(counts.get("passing", 0), counts.get("failing", 0), skipped=counts.get("pending", 0))
        if self.is_running:
            self.end(totals)
        elif self.run:
            self.run.end(totals)

    # A run that never starts

    @on(r" ?Exception during run: (?P<message>.+)", "Exception during run: ")
    def _load_error(self, found: Found) -> None:
        error = Test("Exception during run", "failed", self.log.number, kind="error")
        self.end().add(error)
        lines = [found["message"]]
        self.add_details(error, lines)

        def read(line: str) -> bool:
            is_own = line.startswith(("    at ", "Require stack:", "- "))
            if is_own:
                self.log.keep(lines, line)
            return is_own

        self.log.follow(read)

    @on(r'Error: No test files found(?::? "|$)', "Error: No test files found")
    def _no_tests(self, found: Found) -> None:
        self.fail_to_start("Mocha found no tests.")


class _SpecTree:
    """The tree that the `spec` reporter prints, in which only the indent tells a suite from a test's own output."""

    def __init__(self) -> None:
        self.tests: list[Test] = []
        # The number of tests before the latest line that looks like the top of a run.
        self.top: int | None = None
        self._suites: list[str] = []

    def read(self, lines: list[str], first_number: int) -> None:
        """The lines between two marked tests, which hold the suites' titles and the pending tests."""
        for index, line in enumerate(lines):
            depth, is_odd = divmod(indent_of(line) - 2, 2)
            title = line.strip()
            if is_odd or not 0 <= depth <= min(len(self._suites), DEEPEST) or re.match(_OUTPUT, title[:200]):
                continue
            if title.startswith("- "):
                self.add(title[2:], "skipped", depth, first_number + index)
                continue
            self._suites[depth:] = [title]
            # Mocha starts with two empty lines, and puts none between a title and its first test.
            above = lines[max(index - 2, 0) : index]
            if depth == 0 and above == ["", ""] and all(lines[index:]):
                self.top = len(self.tests)

    def add(self, title: str, status: Status, depth: int, line: int) -> Test:
        suites = self._suites[:depth]
        test = Test(" ".join([*suites, title]), status, line, " ".join(suites) or None, title)
        self.tests.append(test)
        return test

    def having(self, status: Status, start: int = 0) -> list[Test]:
        return [test for test in self.tests[start:] if test.status == status]


class _FailureList:
    """Each failure is "  1) Suite", its further titles on ever deeper lines, and then its error and its stack."""

    def __init__(self, mocha: Mocha, run: ToolRun, count: int) -> None:
        self._mocha = mocha
        self._run = run
        self._count = count
        self._number = 0
        self._test: Test | None = None
        self._titles: list[str] = []
        self._lines: list[str] = []
        self._may_be_over = True  # an error's own text need not be indented, so only what follows it can be foreign
        self._stray_lines = 0

    def read(self, line: str) -> bool:
        label = f"  {self._number + 1}) "
        if self._number < self._count and (line + " ").startswith(label):
            self._start(line[len(label) :])
        elif self._is_title(line):
            self._add_title(line.strip())
        elif line and self._may_be_over and indent_of(line) < 4:
            self._stray_lines += 1
            has_more = self._number < self._count and self._stray_lines < _MOST_STRAY_LINES
            return has_more and not re.match(_PASSING, line)
        else:
            self._may_be_over |= line.startswith("      at ") or (not line and self._lines[-1:] == [""])
            self._mocha.log.keep(self._lines, line)
        return True

    def _start(self, title: str) -> None:
        self._number += 1
        self._test = self._run.add(Test(None, "failed", self._mocha.log.number))
        self._titles, self._lines = [], []
        self._may_be_over = False
        self._stray_lines = 0
        self._mocha.add_details(self._test, self._lines)
        self._add_title(title)

    def _is_title(self, line: str) -> bool:
        if not self._titles or self._lines:
            return False
        if not line:  # a suite may have no title, but the test's own ends the list of them, with a colon
            return not self._titles[-1].endswith(":")
        return indent_of(line) == 5 + 2 * len(self._titles)

    def _add_title(self, title: str) -> None:
        if self._test:
            self._test.suite = " ".join(filter(None, self._titles)) or None
            self._test.name = title.removesuffix(":")
            self._test.test = " ".join(filter(None, [self._test.suite, self._test.name])).strip()
        self._titles.append(title)


class MochaJson(JsonFormat):
    """What Mocha's `json` reporter writes."""

    title = "Mocha JSON"
    # Mochawesome has the same "stats", and other lists.
    signature = r'"stats"\s*:\s*\{(?=[^{}]{0,999}"passes")[^{}]{0,999}\}\s*,\s*"(?:tests|pending|failures|passes)"\s*:'

    def read(self, report: dict[str, Any], run: ToolRun) -> None:
        for key, status in _LISTS.items():
            for entry in objects(report.get(key, [])):
                run.add(_test(entry, status, len(run.tests) + 1))

        stats = report["stats"]
        self.findings.note_time(moment(stats.get("end")))
        run.end(
            Totals(json_count(stats["passes"]), json_count(stats["failures"]), skipped=json_count(stats.get("pending")))
        )


def _named_test(entry: dict[str, Any], status: Status, number: int) -> Test:
    name = text(entry.get("title"))
    full_name = text(entry.get("fullTitle")) or name
    suite = (full_name or "").removesuffix(name or "").rstrip()
    return Test(full_name, status, number, suite or None, name, duration=seconds(entry.get("duration"), 1000))


def _test(entry: dict[str, Any], status: Status, number: int) -> Test:
    test = _named_test(entry, status, number)
    error = entry.get("err")
    if status == "failed" and isinstance(error, dict):
        test.message = text(error.get("message"))
        test.details = text(error.get("stack")) or test.message
    elif status == "passed" and json_count(entry.get("currentRetry")):
        test.kind = "flaky"
    return test


class Mochawesome(JsonFormat):
    """What Mochawesome writes for Mocha and Cypress, and what mochawesome-merge makes of several such reports."""

    title = "Mochawesome JSON"
    signature = r'"stats"\s*:\s*\{[^{}]{0,999}"(?:testsRegistered|passPercent)"\s*:'

    def read(self, report: dict[str, Any], run: ToolRun) -> None:
        # Before version 4 there was one root suite. A root with no test is `false`.
        roots = report["results"] if "results" in report else [report["suites"]]
        listed = 0
        for suite in _suites([root for root in roots if root is not False]):
            tests = objects(suite["tests"])
            listed += len(tests)
            for entry in (*_failed_hooks(suite, "beforeHooks"), *tests, *_failed_hooks(suite, "afterHooks")):
                run.add(_mochawesome_test(entry, len(run.tests) + 1))

        stats = report["stats"]
        self.findings.note_time(moment(stats.get("end")))
        if json_count(stats.get("testsRegistered")) > listed:
            run.die(Problem("The report counts more tests than it has results for.", 1))
        # Mochawesome moves failed hooks from Mocha's count to "other", which can leave either below zero.
        run.end(Totals(failed=json_count(stats["failures"] + stats.get("other", 0))))


def _suites(suites: object) -> Iterator[dict[str, Any]]:
    for suite in objects(suites):
        yield suite
        yield from _suites(suite["suites"])


def _failed_hooks(suite: dict[str, Any], key: str) -> list[dict[str, Any]]:
    return [hook for hook in objects(suite.get(key, [])) if _status(hook) == "failed"]


def _status(entry: dict[str, Any]) -> Status:
    if entry.get("fail") or entry.get("state") == "failed":
        return "failed"
    return "passed" if entry["pass"] is True else "skipped"


def _mochawesome_test(entry: dict[str, Any], number: int) -> Test:
    test = _named_test(entry, _status(entry), number)
    error = entry.get("err")
    if test.status == "failed" and isinstance(error, dict):
        test.message = text(error.get("message"))
        test.details = "\n\n".join(texts([text(error.get("estack")) or test.message, error.get("diff")]))
    return test
