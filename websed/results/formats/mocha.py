"""Mocha, and the tools that print through it, such as Cypress.

It marks no start, and other tools print ticks too. So marked lines are only noted, until their layout or a summary
shows that they are Mocha's.
"""

from __future__ import annotations

import re
from itertools import islice

from websed.results.formats.mocha_tree import Tree
from websed.results.formats.spec_log import SpecLog, counts_in, indent_of, seconds_of
from websed.results.formats.unmarked_runs import UnmarkedRuns
from websed.results.log_format import Found, on
from websed.results.model import Run, Test, Totals

_PASSING = r" {0,4}[0-9]{1,9} passing \([0-9.]+ ?(?:ms|s|m|h)\)$"
_OTHER_COUNT = r" {0,4}[0-9]{1,9} (?:pending|failing)$"
_LONGEST_GAP = 300  # lines that are searched for titles, above a test
_LONGEST_SUMMARY = 30  # lines, since old versions print part of it to standard error
_MOST_STRAY_LINES = 200  # between two failures of the list


class Mocha(UnmarkedRuns, SpecLog):
    title = "Mocha"
    _tree: Tree | None = None  # it may be older than its run
    _last_read = 0  # the number of the last line that the tree has had

    def reset(self) -> None:
        self._counts: dict[str, int] = {}
        self._summary_line = 0
        self._shown = Tree()  # the tree above the summary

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
        test.duration = seconds_of(found["ms"])
        self._begin_if_sure(test)

    # These matter only if the run is cut before its list of failures, so the first few are enough.
    @on(r"(?P<indent>(?:  )+)[1-9]\) (?P<title>\S.*)", *(f"  {number}) " for number in range(1, 10)))
    def _marked_failure(self, found: Found) -> None:
        test = self._tree_so_far().add(found["title"], "failed", len(found["indent"]) // 2 - 1, self.log.number)
        self._begin_if_sure(test)

    def _tree_so_far(self) -> Tree:
        unread = min(self.log.number - self._last_read - 1, _LONGEST_GAP)
        lines = list(islice(self.log.lines_before(), unread))[::-1]
        self._last_read = self.log.number
        self._tree = tree = self._tree or Tree()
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


class _FailureList:
    """Each failure is "  1) Suite", its further titles on ever deeper lines, and then its error and its stack."""

    def __init__(self, mocha: Mocha, run: Run, count: int) -> None:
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
