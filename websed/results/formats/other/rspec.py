"""RSpec's log, alone or under parallel_tests, and its JSON report."""

from __future__ import annotations

import re
from itertools import islice, takewhile
from typing import Any

from websed.results.format import Found, JsonFormat, SpecLog, UnmarkedRuns, counts_in, indent_of, match, on
from websed.results.model import Problem, Status, Test, ToolRun, Totals
from websed.results.parsing import json_count, objects, seconds, text, texts

_OUTSIDE_ERROR = (
    r"(?:An error occurred while|While) loading (?P<file>\S+?)"
    r"(?:\.(?: - Did you mean\?)?| an? `.* RSpec will now quit\.)$"
    r"|An error occurred in an? (?P<hook>`\w+\(:\w+\)` hook)\.?$"
)
_SUMMARY = r"[0-9]{1,9} examples?, [0-9]{1,9} failures?(?:, [0-9]+ pendings?)?(?:, [0-9]+ errors?(?: occurred .*)?)?$"
_AFTER_OUTSIDE_ERROR = ("Finished in ", "No examples found.", "An error occurred ", "Failures:", "Pending:")
_LONGEST_OUTSIDE_ERROR = 200  # lines before its backtrace

_JSON_STATUSES: dict[str, Status] = {"passed": "passed", "failed": "failed", "pending": "skipped"}


class Rspec(UnmarkedRuns, SpecLog):
    """RSpec's log. It names the examples that failed or are pending, and counts the others."""

    title = "RSpec"
    # These span runs, which may go on side by side. A run prints its seed at its start, and again after its summary.
    _open_seeds = 0
    _owed_seeds = 0
    _owed_summaries = 0
    _ended: ToolRun | None = None  # by the latest summary
    _unnamed_failures = 0  # of that run

    def reset(self) -> None:
        self._marked: list[Test] = []
        self._failures: list[Test] = []
        self._unlocated: dict[str | None, list[Test]] = {}

    def message_of(self, lines: list[str]) -> str:
        return message_of(lines)

    def close(self) -> None:
        super().close()
        if self.run and self.is_running:
            self.run.tests += self._marked[len(self._failures) :]
        if self._ended and self._owed_seeds:  # then that summary was of a later run, which had no seed
            self._ended.die(Problem("One of RSpec's runs starts with a seed, and never ends.", self._ended.line))

    # Signs of a start

    @on(r"Run options: (?:include|exclude) \{", "Run options: ")
    def _options(self, found: Found) -> None:
        self.begin()

    @on(r"[.F*]*Randomized with seed [0-9]+$", "Randomized with seed ")
    def _seed(self, found: Found) -> None:
        if self._owed_seeds:
            self._owed_seeds -= 1
        elif not self._follows_results():
            self._open_seeds += 1
            if self._open_seeds > len(self.unended):
                self.begin()

    def _follows_results(self) -> bool:
        """RSpec 2 and ExUnit print the seed only at the end."""
        previous = next(filter(None, islice(self.log.lines_before(), 5)), "")
        return bool(match(r"rspec \S+ # |(?:[0-9]+ [a-z]+, )+[0-9]+ failures?", previous))

    # Jasmine prints its seed in the same words.
    @on(r"[0-9]+ specs?, [0-9]+ failures?|Executed [0-9]+ of [0-9]+ spec", " spec, ", " specs, ", "Executed ")
    def _other_tool(self, found: Found) -> None:
        if self._open_seeds:
            self._open_seeds -= 1
            self.discard()

    @on(r" +(?P<title>\S.*) \(FAILED - [0-9]+\)$", " (FAILED - ")
    def _marked_failure(self, found: Found) -> None:
        self.running()
        self._marked.append(Test(found["title"], "failed", self.log.number))

    @on(r" +\S.* \(PENDING: .*\)$", " (PENDING: ")
    def _marked_pending(self, found: Found) -> None:
        self.running()

    # Lists

    @on(r"Pending: \(Failures listed here are expected", "Pending: (Failures")
    def _pending(self, found: Found) -> None:
        self.running()
        self._read_list("skipped")

    @on(r"Failures:$", "Failures:")
    def _failed(self, found: Found) -> None:
        self._read_list("failed")

    def _read_list(self, status: Status) -> None:
        entries: list[list[str]] = []

        def read(line: str) -> bool:
            label = f"  {len(entries) + 1}) "
            if line.startswith(label):
                entries.append([])
                self._add(line[len(label) :], status, entries[-1])
            elif line and (not entries or indent_of(line) < 3):
                return False
            elif entries:
                self.log.keep(entries[-1], line)
            return True

        self.log.follow(read)

    def _add(self, name: str, status: Status, lines: list[str]) -> None:
        test = self.running().add(Test(name, status, self.log.number))
        if status == "failed":
            self.add_details(test, lines)
            self._failures.append(test)
            self._unlocated.setdefault(name, []).append(test)

    @on(_OUTSIDE_ERROR, "An error occurred ", "While loading ")
    def _outside_error(self, found: Found) -> None:
        error = Test(found["file"] or found["hook"], "failed", self.log.number, found["file"], kind="error")
        lines: list[str] = []
        self.add_details(self.running().add(error), lines)

        def read(line: str) -> bool:
            is_past_backtrace = bool(lines) and lines[-1].startswith("# ")
            is_over = is_past_backtrace or len(lines) > _LONGEST_OUTSIDE_ERROR or line.startswith(_AFTER_OUTSIDE_ERROR)
            if is_over and not line.startswith("# "):
                return False
            self.log.keep(lines, line)
            return True

        self.log.follow(read)

    # The end

    @on(r"Finished in [0-9][0-9a-z. ]* seconds?(?P<load> \(files took .* to load\))?$", "Finished in ")
    def _finished(self, found: Found) -> None:
        if found["load"]:  # without that, it may be another tool's
            self.running()
        self._owed_summaries += 1

    @on(_SUMMARY, " example, ", " examples, ")
    def _summary(self, found: Found) -> None:
        counts = counts_in(re.sub(r"s\b", "", found[0]))
        failed, errors, pending = counts["failure"], counts.get("error", 0), counts.get("pending", 0)
        if self._ended and not self._owed_summaries:  # parallel_tests adds up its processes
            if failed or errors:
                self._ended.fail(self.problem("RSpec's totals count a failure."))
            return
        self._owed_summaries = max(self._owed_summaries - 1, 0)
        if self._open_seeds:
            self._open_seeds -= 1
            self._owed_seeds += 1
        self._ended = self.end(Totals(max(counts["example"] - failed - pending, 0), failed, errors, pending))
        self._unnamed_failures = failed - sum(test.status == "failed" and not test.kind for test in self._ended.tests)
        self._marked = []
        self.follow_marks()

    # "rspec ./spec/cart_spec.rb:5 # Cart adds an item", which also names what a garbled list did not.
    @on(r"rspec '?(?P<file>[^\s:\[]+)\S* # (?P<name>.+)", "rspec ")
    def _rerun_command(self, found: Found) -> None:
        if tests := self._unlocated.get(found["name"]):
            tests.pop().suite = found["file"]
        elif self._ended and self._unnamed_failures > 0:
            self._unnamed_failures -= 1
            self._ended.add(Test(found["name"], "failed", self.log.number, found["file"]))

    @on(r"RSpec is shutting down and will print the summary", "RSpec is shutting down")
    def _interrupted(self, found: Found) -> None:
        self.running().die(self.problem("RSpec was interrupted."))

    @on(r"(?:Tests|Specs|RSpecs) Failed$", "s Failed")
    def _parallel_failure(self, found: Found) -> None:
        if self.run:
            self.run.fail(self.problem("One of RSpec's processes failed."))


class RspecJson(JsonFormat):
    """What `rspec --format json` writes."""

    title = "RSpec JSON"
    signature = (
        r'"full_description"\s*:\s*"(?:[^"\\]|\\.){0,4000}"\s*,\s*"status"'
        r'|"summary_line"\s*:\s*"\d+ example'
        r'|^\{\s*"version"\s*:\s*"[^"]{1,30}"\s*,\s*(?:"seed"\s*:\s*\d+\s*,\s*)?"messages"\s*:\s*\[\s*"\\n'
    )

    def read(self, report: dict[str, Any], run: ToolRun) -> None:
        for number, example in enumerate(objects(report["examples"]), 1):
            run.add(_json_test(example, number))
        for message in texts(report.get("messages")):
            heading, *lines = message.strip().split("\n")
            if found := re.match(_OUTSIDE_ERROR, heading):
                place = found["file"] or found["hook"]
                error = Test(place, "failed", len(run.tests) + 1, found["file"], kind="error", details=message)
                error.message = message_of(lines)
                run.add(error)

        summary = report["summary"]
        failed, pending = json_count(summary["failure_count"]), json_count(summary.get("pending_count"))
        errors = json_count(summary.get("errors_outside_of_examples_count"))
        if json_count(summary["example_count"]) > len(report["examples"]):
            run.die(Problem("The report counts more tests than it has results for.", 1))
        run.end(Totals(failed=failed, errors=errors, skipped=pending))


def message_of(lines: list[str]) -> str:
    """What went wrong, which follows the source line that "Failure/Error:" quotes, and may take several lines."""
    stripped = [line.strip() for line in lines]
    quote = next((index for index, line in enumerate(stripped) if "Failure/Error:" in line), None)
    source = ""
    if quote is not None:
        source, stripped = stripped[quote], stripped[quote + 1 :]
    if source.endswith("Failure/Error:") and "" in stripped:  # the source takes the lines up to an empty one
        stripped = stripped[stripped.index("") :]
    text = "\n".join(takewhile(lambda line: not line.startswith("# "), stripped))
    first_paragraph = text.strip().partition("\n\n")[0]
    return first_paragraph.replace("\n", " ") or source


def _json_test(example: dict[str, Any], number: int) -> Test:
    test = Test(text(example["full_description"]), _JSON_STATUSES[example["status"]], number)
    test.suite = text(example.get("file_path"))
    test.duration = seconds(example.get("run_time"))
    test.message = text(example.get("pending_message"))

    exception = example.get("exception")
    if test.status == "failed" and isinstance(exception, dict):
        kind = text(exception.get("class")) or ""
        message = text(exception.get("message")) or ""
        test.details = "\n".join([f"{kind}:", message, *texts(exception.get("backtrace"))])
        test.message = message_of(message.split("\n"))
        if not kind.startswith("RSpec::"):  # the class of a failed expectation says nothing
            test.message = ": ".join(texts([kind, test.message]))
    return test
