"""The `spec` reporter of Node's test runner, which is its default from version 23. Before that, it was TAP."""

from __future__ import annotations

from textwrap import dedent

from websed.results.formats.distinct_names import number_repeats
from websed.results.log_format import Found, LogFormat, on
from websed.results.model import Run, Status, Test, Totals

_STATUSES: dict[str, Status] = {"✔": "passed", "✖": "failed", "﹣": "skipped", "⚠": "skipped", "▶": "passed"}
# Other runners use these marks too, but give whole milliseconds.
_RESULT = r"(?P<indent> *)(?P<mark>[✔✖﹣⚠▶]) (?P<name>.*) \((?P<ms>[0-9]{1,9}\.[0-9]{3,9})ms\)(?P<directive> # .*)?$"


class _Report:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.counts: dict[str, int] = {}
        self.unexplained: dict[str, list[Test]] = {}  # failures by their short names, the last first
        self.last_failure_line = 0


class NodeSpec(LogFormat):
    _report: _Report | None = None
    _is_in_recap = False
    _headings: tuple[tuple[int, str, int], ...] = ()  # each open group's indent, name and line

    def _open_report(self) -> _Report:
        if self._report is None or self._report.run.has_ended:
            self._report = _Report(self.begin())
            self._is_in_recap = False
        return self._report

    @on(_RESULT, "✔ ", "✖ ", "﹣ ", "⚠ ", "▶ ")
    def _spec_result(self, found: Found) -> None:
        indent, name = len(found["indent"]), found["name"]
        if self._is_in_recap and self._report:
            if waiting := self._report.unexplained.get(name):
                self._follow_error(waiting.pop(), indent)
                return
            if next(self.log.lines_before(), "").startswith("test at "):  # a todo
                self._follow_error(Test(name, "skipped", self.log.number), indent)
                return

        report = self._open_report()
        own = next((line for *heading, line in self._headings if heading == [indent, name]), None)
        self._headings = tuple(heading for heading in self._headings if heading[0] < indent)
        status = "skipped" if found["directive"] else _STATUSES[found["mark"]]
        # A group may be a suite or a test, and only the totals tell. It is named only if nothing else is to blame.
        if own and (status != "failed" or report.last_failure_line > own):
            return
        path = [heading[1] for heading in self._headings]
        test = Test(" > ".join([*path, name]), status, self.log.number, " > ".join(path) or None, name)
        test.duration = round(float(found["ms"]) / 1000, 9)
        report.run.add(test)
        if status == "failed":
            report.last_failure_line = self.log.number
            report.unexplained.setdefault(name, []).append(test)
            self._follow_error(test, indent)

    @on(r"(?P<indent> {0,100})▶ (?P<name>.+)", "▶ ")
    def _spec_heading(self, found: Found) -> None:
        indent = len(found["indent"])
        outer = [heading for heading in self._headings if heading[0] < indent]
        self._headings = (*outer, (indent, found["name"], self.log.number))

    def _follow_error(self, test: Test, indent: int) -> None:
        lines: list[str] = []

        def take(line: str) -> bool:
            is_indented = line.startswith(" " * (indent + 2)) and not line.lstrip().startswith(tuple(_STATUSES))
            if line and not is_indented:
                test.details = dedent("\n".join(lines)).strip() or test.details
                return False
            self.log.keep(lines, line)
            test.message = test.message or line.strip()
            return True

        self.log.follow(take)

    @on(r"ℹ (?P<word>tests|pass|fail|cancelled|skipped|todo) (?P<count>[0-9]{1,9})$", "ℹ ")
    def _spec_count(self, found: Found) -> None:
        report = self._open_report()
        counts = report.counts
        counts[found["word"]] = int(found["count"])
        if len(counts) < 6:
            return
        number_repeats(report.run.tests)
        for tests in report.unexplained.values():
            tests.reverse()
        report.run.end(
            Totals(counts["pass"], counts["fail"] + counts["cancelled"], 0, counts["skipped"] + counts["todo"])
        )

    @on(r"✖ failing tests:$", "✖ failing tests:")
    def _spec_recap(self, found: Found) -> None:
        self._is_in_recap = True
