"""One run of pytest, which may name a test three times: as it runs, over its report, and in the short summary."""

from __future__ import annotations

import re
from collections import Counter, defaultdict, deque

from websed.results.formats.python_traceback import exception_line
from websed.results.model import Kind, Run, Status, Test, Totals
from websed.tuples import NamedTuple


class Mention(NamedTuple):
    """A line that gives a red test's node id."""

    node: str
    kind: Kind
    line: int
    message: str | None = None


class Report:
    """What stands under a heading such as `____ TestCart.test_sum ____`."""

    def __init__(self, heading: str, kind: Kind | None, line: int) -> None:
        self.heading = heading
        self.kind = kind  # none, if its test is not red
        self.line = line
        self.lines: list[str] = []
        self.output_start: int | None = None  # where the traceback ends, and what was captured starts

    def message(self) -> str | None:
        traceback = self.lines[: self.output_start]
        plain_lines = (line for line in traceback if line and not line.startswith("[gw"))
        return _marked_error(traceback) or exception_line(traceback) or next(plain_lines, None)


def _marked_error(traceback: list[str]) -> str | None:
    """From the last block of lines that have an `E` in the margin."""
    block: list[str] = []
    was_marked = False
    for line in traceback:
        is_marked = line == "E" or line.startswith("E  ")
        if is_marked and not was_marked:
            block = []
        if is_marked:
            block.append(line[1:].strip())
        was_marked = is_marked
    if block and block[0].startswith('File "'):  # a syntax error shows its place first
        return block[-1]
    texts = list(filter(None, block))
    if texts and texts[0].endswith(":"):  # NumPy starts its messages on a new line
        return " ".join(texts[:2])
    return next(iter(texts), None)


def _heading_of(node: str) -> str:
    """`cart.py::TestCart::test_sum[a::b]` has the heading `TestCart.test_sum[a::b]`."""
    name, bracket, parameters = (node.partition("::")[2] or node).partition("[")
    return name.replace("::", ".") + bracket + parameters


def _test(node: str, status: Status, line: int) -> Test:
    path, separator, name = node.partition("::")
    if separator and "[" not in path:
        return Test(node, status, line, suite=path, name=name)
    return Test(node, status, line)


def node_id(text: str) -> str:
    """In today's form. Before 4.0, a class's instance was a part of it, and before 2.6 so was a line number."""
    if ": " in text or "@" in text:  # seldom, and this runs for every test
        text = re.sub(r"^([^\s:]+\.py)(?::\d+: |@\d+::)", r"\1::", text)
    return text.replace("::()::", "::")


class Session:
    def __init__(self, run: Run, has_banner: bool) -> None:
        self.run = run
        self.has_banner = has_banner  # under -q there is none, and the summary has no frame
        self.is_nested = False  # it is run by a test, through pytester
        self.is_listing = False
        self.percent = 0
        self.red_marks = 0  # each F and E among the dots
        self.announced: list[Mention] = []  # by -v
        self.listed: list[Mention] = []  # in the short summary
        self.red_reports: list[Report] = []
        self.retried: dict[str, int] = {}  # each with its line
        self.durations: dict[str, float] = {}
        self._not_red: dict[str, Test] = {}
        self._outputs: dict[str, list[str]] = {}  # of those tests, by heading

    def add_report(self, report: Report) -> None:
        if report.kind:
            self.red_reports.append(report)
        else:
            self._outputs[report.heading] = report.lines

    def note(self, node: str, status: Status, line: int, reason: str | None = None) -> None:
        """A test that passed or was skipped."""
        test = self._not_red.setdefault(node, _test(node, status, line))
        test.message = reason or test.message

    def add_tests(self, totals: Totals | None) -> None:
        """Once no more can be learned. There are no totals if the run was cut short."""
        red = self._red_tests(totals)
        if totals is None:
            red += [Test(None, "failed", self.run.line) for _ in range(self.red_marks - len(red))]
        else:
            red_names = {test.test for test in red}
            for node, line in self.retried.items():
                if node not in red_names:
                    self.note(node, "passed", line)
        self._complete_not_red()
        for test in sorted([*self._not_red.values(), *red], key=lambda test: test.line):
            test.duration = self.durations.get(test.test or "")
            self.run.add(test)

    def _complete_not_red(self) -> None:
        outputs = self._outputs
        headings = Counter(map(_heading_of, self._not_red)) if outputs else Counter()
        for node, test in self._not_red.items():
            if node in self.retried and test.status == "passed":
                test.kind = "flaky"
            if outputs and headings[heading := _heading_of(node)] == 1:
                test.details = "\n".join(outputs.get(heading, ()))

    def _mentions(self) -> list[Mention]:
        """One for each red result. The short summary comes first, since it has the order of the reports."""
        unclaimed = Counter((mention.node, mention.kind) for mention in self.listed)
        mentions = list(self.listed)
        for mention in self.announced:
            unclaimed[mention.node, mention.kind] -= 1
            if unclaimed[mention.node, mention.kind] < 0:
                mentions.append(mention)
        return mentions

    def _red_tests(self, totals: Totals | None) -> list[Test]:
        mentions = self._mentions()
        reports = self.red_reports
        paired = _pair(mentions, reports)
        tests = [_red_test(mention, paired.get(number)) for number, mention in enumerate(mentions)]

        taken = set(paired.values())
        others = [report for report in reports if report not in taken]
        if totals and (stated := totals.failed + totals.errors):
            # A heading beyond the count is one that a test printed.
            others.sort(key=lambda report: not _marked_error(report.lines))
            del others[max(stated - len(tests), 0) :]
        for report in others:
            tests.append(_red_test(Mention(report.heading, report.kind or "failure", report.line), report))
        return tests


def _pair(mentions: list[Mention], reports: list[Report]) -> dict[int, Report]:
    """The report of each mention that has one, by the mention's number."""
    by_heading: defaultdict[tuple[str, Kind | None], deque[Report]] = defaultdict(deque)
    for report in reports:
        by_heading[report.heading, report.kind].append(report)
    paired = {}
    for number, mention in enumerate(mentions):
        if candidates := by_heading[_heading_of(mention.node), mention.kind]:
            paired[number] = candidates.popleft()

    # A plugin's test, or one whose worker crashed, has a heading of another form. Only the order tells which it is.
    taken = set(paired.values())
    for kind in ("failure", "error"):
        numbers = [number for number, mention in enumerate(mentions) if mention.kind == kind and number not in paired]
        others = [report for report in reports if report.kind == kind and report not in taken]
        paired.update(zip(numbers, others))
    return paired


def _red_test(mention: Mention, report: Report | None) -> Test:
    test = _test(mention.node, "failed", mention.line)
    test.kind = mention.kind
    test.message = mention.message
    if report:
        test.line = report.line
        test.details = "\n".join(report.lines)
        if not test.message or test.message.endswith(("...", ":")):  # cut to the terminal's width, or one line
            test.message = report.message() or test.message
    return test
