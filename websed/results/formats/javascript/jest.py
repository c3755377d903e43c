"""Jest's log, and its JSON report."""

from __future__ import annotations

import re
from typing import Any

from websed.results.format import Found, JsonFormat, SpecLog, counts_in, indent_of, match, on
from websed.results.model import Problem, Status, Test, ToolRun, Totals
from websed.results.parsing import DEEPEST, json_count, moment, objects, seconds, text, texts

_SEPARATOR = " › "
_CANNOT_RUN = "Test suite failed to run"

# " FAIL  project src/a.test.js (5.1 s, 40 MB heap size)". Vitest's FAIL lines hold " > " or " [ ".
_FILE = r" ?(?P<verdict>PASS|FAIL) +(?=\S)(?!.* [>\[] )(?P<file>\S(?:.*\S)?\.(?:%s))(?: \([0-9][^()]*\))?$"
_SCRIPTS = "[cm]?[jt]sx?|vue|coffee"
_LABEL = r"(?!(?:error|warning|note|panic|make):)(?P<label>[a-z0-9][\w.-]*): "
_MARKED = r" +(?:(?P<mark>[✓√✕×])|○(?: skipped)?|✎ todo) (?P<title>.*?)(?: \((?P<ms>[0-9]{1,9}) ?ms\))?$"
_STATUSES: dict[str | None, Status] = {"✓": "passed", "√": "passed", "✕": "failed", "×": "failed", None: "skipped"}

_JSON_STATUSES: dict[str, Status] = {
    "passed": "passed",
    "failed": "failed",
    "pending": "skipped",
    "skipped": "skipped",
    "todo": "skipped",
    "disabled": "skipped",
}


class Jest(SpecLog):
    """Jest's log. It has each file's results under a PASS or FAIL line, and marks no start of a run."""

    title = "Jest"
    _uncounted_files = 0  # over the whole log: those that were shown, less those that the summaries count

    def reset(self) -> None:
        self._file = ""
        self._files: set[str] = set()
        self._file_has_failed = False
        self._groups: list[str] = []
        self._failures: dict[str, Test] = {}
        self._retried: set[str] = set()
        self._is_repeating = False
        self._suites: dict[str, int] = {}
        self._partial_totals: Totals | None = None

    def close(self) -> None:
        super().close()
        if self.run and self.run.has_ended and self._uncounted_files > 0:
            self.run.die(Problem("One of Jest's runs ends before its summary.", self.run.line))

    # Files

    @on(_FILE % _SCRIPTS, "PASS ", "FAIL ")
    def _script(self, found: Found) -> None:
        self.running()
        self._file = " ".join(found["file"].split())  # with colour, a project's name is padded
        self._files.add(self._file)
        self._file_has_failed = found["verdict"] == "FAIL"
        self._groups = []
        self.log.follow(self._read_tree)

    @on(_FILE % "[a-z]+", "PASS ", "FAIL ")
    def _other_file(self, found: Found) -> None:
        if self.is_running:
            self._script(found)

    # Lerna puts the package's name first.
    @on(_LABEL + _FILE % _SCRIPTS, "PASS ", "FAIL ")
    @on(_LABEL + r"(?:Test Suites|Tests): +(?:[0-9]+ [a-z]+,? )*[0-9]+ total$", "Test Suites: ", "Tests: ")
    def _labelled(self, found: Found) -> None:
        self.log.strip_label(found["label"])

    @on(r" RUNS  \S", " RUNS  ")
    def _activity(self, found: Found) -> None:
        self.running()

    @on(r'  ●  process\.exit called with "', "process.exit called with")
    def _exit(self, found: Found) -> None:
        self.running().fail(self.problem("A test ended Jest's process."))

    def _read_tree(self, line: str) -> bool:
        """In verbose mode, the file's groups and tests."""
        depth = indent_of(line) // 2 - 1
        if not 0 <= depth < DEEPEST or line.startswith(("  ●", "  console.")):
            return False
        del self._groups[depth:]
        found = match(_MARKED, line)
        if not found:
            self._groups.append(line.strip())
        elif not re.match(r" +○ skipped [0-9]+ tests?$", line):
            self._add_marked(found)
        return True

    def _add_marked(self, found: Found) -> None:
        titles = [*self._groups, found["title"]]
        status = _STATUSES[found["mark"]]
        if status == "failed" and not self._file_has_failed:  # then a test printed it
            return
        test = self._add(_SEPARATOR.join(titles), status)
        test.duration = seconds(found["ms"], 1000)
        if test.status == "passed" and " ".join(titles) in self._retried:
            test.kind = "flaky"

    def _full_name(self, name: str) -> str:
        if name == _CANNOT_RUN:
            return self._file
        return self._file + _SEPARATOR + name

    def _add(self, name: str, status: Status) -> Test:
        full_name = self._full_name(name)
        test = Test(full_name, status, self.log.number, self._file, name)
        if name == _CANNOT_RUN:
            test.name, test.kind = None, "error"
        if status == "failed":
            self._failures.setdefault(full_name, test)
        return self.running().add(test)

    # Indented text

    @on(r"  (?:● Console|console\.[a-zA-Z]+(?: \S+:[0-9]+)?)$", "● Console", "  console.")
    def _output(self, found: Found) -> None:
        self._follow_indented(None, 4)

    @on(r" ?LOGGING RETRY ERRORS +(?P<name>.+)", "LOGGING RETRY ERRORS")
    def _retry(self, found: Found) -> None:
        self.running()
        self._retried.add(found["name"])

    # A test has a heading for each of its errors. Before version 15, it was not indented.
    @on(r"(?P<indent>  )?● (?!(?:Validation|Deprecation) (?:Warning|Error))(?P<name>(?: › )?\S.*)", "● ")
    def _failure(self, found: Found) -> None:
        if not self.is_running or not self._file_has_failed:
            return
        test = self._failures.get(self._full_name(found["name"]))
        if test and self._is_repeating:
            self._follow_indented(None, 4)
            return
        test = test or self._add(found["name"], "failed")
        lines: list[str] = []
        self.add_details(test, lines)
        self._follow_indented(lines, len(found["indent"] or "") + 2)

    def _follow_indented(self, lines: list[str] | None, indent: int) -> None:
        def keep(line: str) -> bool:
            if line and indent_of(line) < indent:
                return False
            if lines is not None:
                self.log.keep(lines, line)
            return True

        self.log.follow(keep)

    @on(r"Summary of all failing tests$", "Summary of all failing tests")
    def _repetition(self, found: Found) -> None:
        self.running()
        self._is_repeating = True

    # The end

    @on(r"Test Suites: +(?P<counts>(?:[0-9]{1,9} [a-z]+, )*)(?:[0-9]+ of )?(?P<total>[0-9]+ total)$", "Test Suites: ")
    def _suite_summary(self, found: Found) -> None:
        self.running()
        self._suites = counts_in(found["counts"] + found["total"])

    @on(r"Tests: +(?P<counts>(?:[0-9]{1,9} (?:failed|skipped|todo|passed), )*[0-9]+ total)$", "Tests: ")
    def _summary(self, found: Found) -> None:
        self.running()
        totals = self._totals(found["counts"])
        finished = sum(self._suites.get(word, 0) for word in ("failed", "skipped", "passed"))
        if finished < self._suites.get("total", 0):  # a terminal's running count, or a run that bailed out
            self._partial_totals = totals
        else:
            self._finish(totals)

    # Before version 16: "1 test failed, 4 tests passed (5 total in 2 test suites, run time 1.2s)"
    @on(r"(?: › )?(?P<counts>(?:[0-9]+ [a-z ]+, )*[0-9]+ tests? passed) \([0-9]+ total", " passed (")
    def _old_summary(self, found: Found) -> None:
        self.running()
        if "suite" in found["counts"]:
            self.running().fail(self.problem("A test file failed to run."))
        self._finish(self._totals(found["counts"]))

    @on(r"Ran all test suites|Test run was interrupted", "Ran all test suites", "Test run was interrupted")
    def _last_word(self, found: Found) -> None:
        if self.is_running and self._partial_totals:
            self.running().fail(self.problem("Jest stopped before it had run every file."))
            self._finish(self._partial_totals)

    def _totals(self, summary: str) -> Totals:
        counts = counts_in(summary)
        failed = counts.get("failed", 0)
        errors = 0 if failed else self._suites.get("failed", 0)
        return Totals(counts.get("passed", 0), failed, errors, counts.get("skipped", 0) + counts.get("todo", 0))

    def _finish(self, totals: Totals) -> None:
        run = self.end(totals)
        if self._suites:
            counted = self._suites.get("failed", 0) + self._suites.get("passed", 0)
            self._uncounted_files = max(self._uncounted_files, 0) + len(self._files) - counted
        # A title with a line break reads differently in the tree and in its heading, which is the one to keep.
        failures = [test for test in run.tests if test.status == "failed" and test.kind != "error"]
        if 0 < totals.failed < len(failures):
            run.tests = [test for test in run.tests if test.status != "failed" or test in self.details]

    @on(r"No tests found, exiting with code 1$", "No tests found, ")
    def _no_tests(self, found: Found) -> None:
        self.fail_to_start("Jest found no tests.")

    @on(r"● Validation Error:?$|\w*Error: Jest: Got error running global", "● Validation Error", "Jest: Got error")
    def _bad_setup(self, found: Found) -> None:
        self.fail_to_start("Jest's configuration or global setup failed.")


class JestJson(JsonFormat):
    """What `jest --json` writes, and Vitest's `json` reporter."""

    title = "Jest JSON"
    signature = r'"num(?:Failed|Total)TestSuites"\s*:'

    def read(self, report: dict[str, Any], run: ToolRun) -> None:
        self.findings.note_time(moment(report.get("startTime")))
        is_vitest = "numRuntimeErrorTestSuites" not in report
        listed = 0
        for file in objects(report["testResults"]):
            entries = objects(file["assertionResults"])
            listed += len(entries)
            _add_file(file, entries, run)
            if is_vitest and any(entry["status"] == "pending" for entry in entries):  # to Jest, that is a skip
                run.fail(Problem("Some tests never finished.", 1))

        if report.get("wasInterrupted"):
            run.die(Problem("The run was interrupted.", 1))
        if listed < json_count(report.get("numTotalTests")):
            run.die(Problem("The report counts more tests than it has results for.", 1))
        if report["success"] is not True or json_count(report.get("numFailedTestSuites")):
            run.fail(Problem("The report says that the run failed.", 1))
        # The other totals are left out, since older Vitest counts skipped tests as passed too.
        run.end(Totals(failed=json_count(report["numFailedTests"])))


def _add_file(file: dict[str, Any], entries: list[dict[str, Any]], run: ToolRun) -> None:
    path = text(file.get("name"))
    for entry in entries:
        run.add(_test(entry, path, len(run.tests) + 1))

    details = text(file.get("message")) or ""
    _, heading, cause = details.partition(f"● {_CANNOT_RUN}\n")
    has_failed_test = any(entry["status"] == "failed" for entry in entries)
    if file.get("status") == "failed" and (heading or not has_failed_test):
        message = cause or details or "The file failed outside its tests."
        run.add(Test(path, "failed", len(run.tests) + 1, path, kind="error", message=message, details=details))


def _test(entry: dict[str, Any], path: str | None, number: int) -> Test:
    titles = [*texts(entry.get("ancestorTitles")), *texts(entry.get("title"))]
    full_name = _SEPARATOR.join(texts([path, *titles]))
    test = Test(full_name or None, _JSON_STATUSES[entry["status"]], number, path, _SEPARATOR.join(titles))
    test.duration = seconds(entry.get("duration"), 1000)

    errors = texts(entry.get("failureMessages"))
    if test.status == "failed":
        test.details = "\n\n".join(errors)
    elif test.status == "passed" and (errors or json_count(entry.get("invocations")) > 1):
        test.kind = "flaky"  # Jest counts the tries, and Vitest keeps their errors
    return test
