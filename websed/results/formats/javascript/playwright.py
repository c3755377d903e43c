"""Playwright Test, with its list, line, dot and github reporters.

Only the summary says how a test came out: the list marks an expected failure as it does any other, and a failure may
pass on a retry. The summary has no last line. It is whole when its counts add up to the number that was announced.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from string import digits

from websed.limits import Budget
from websed.results.format import LONGEST_MATCHED, Found, Log, LogFormat, match, on
from websed.results.model import Findings, Problem, Status, Test, ToolRun, Totals
from websed.results.parsing import number_repeats, seconds

_STEP = " › "
# The project, the file with its line and column, the groups and the test. A narrow terminal cuts it after an ellipsis.
_TITLE = r"(?P<title>(?:\[[^›]*\] › )?[^\s›…][^›]*:[0-9]+:[0-9]+ › .*?)"
_RULE = r"(?: ─+| ={3,})?$"
_RETRY = r"(?: \(retry (?P<retry>#[0-9]+)\))?"
_TIME = r"\((?P<time>[0-9]{1,9}(?:\.[0-9]+)?(?:ms|s|m|h|d))\)"
_MARKS: dict[str, Status] = {"✓": "passed", "ok": "passed", "✘": "failed", "x": "failed", "-": "skipped"}
# In the summary's order. It lists the tests of the first three.
_OUTCOMES = ("failed", "interrupted", "flaky", "skipped", "did not run", "passed")
_LISTED: dict[str, Status] = {"failed": "failed", "interrupted": "skipped", "flaky": "passed"}


@dataclass
class _LatestAttempt:
    """The latest attempt at a test."""

    line: int
    status: Status | None  # the line reporter does not say
    duration: float | None
    retry: str | None  # such as #1


@dataclass
class _SummaryLine:
    """A line of the summary, and the titles below it."""

    outcome: str
    number: int
    line: int
    titles: list[tuple[str, int]] = field(default_factory=list)  # each with its line


@dataclass
class _PlaywrightSession:
    run: ToolRun
    attempts: defaultdict[str, list[_LatestAttempt]] = field(default_factory=lambda: defaultdict(list))  # --repeat-each
    reports: dict[str, list[str]] = field(default_factory=dict)  # by heading: a title, and the step that failed
    summary: list[_SummaryLine] = field(default_factory=list)
    has_reached_max_failures: bool = False


class Playwright(LogFormat):
    title = "Playwright"

    def __init__(self, name: str, findings: Findings, budget: Budget, log: Log) -> None:
        super().__init__(name, findings, budget, log)
        self._sessions: list[_PlaywrightSession] = []
        self._open: defaultdict[int, list[_PlaywrightSession]] = defaultdict(list)  # by their number of tests
        self._counts: list[_SummaryLine] = []  # the latest lines that could be one summary
        self._latest_text = ""  # of those
        self._last_ending: tuple[int, str] | None = None  # a summary's total and last line
        self._known_failures: set[str] = set()

    @on(r"Running ([0-9]{1,9}) tests? using [0-9]+ workers?(?:,|$)", " tests using ", " test using ")
    def _start(self, found: Found) -> None:
        session = _PlaywrightSession(self.begin())
        self._sessions.append(session)
        self._open[int(found[1])].append(session)
        self._counts = []
        self._last_ending = None

    @on(r"Error: (?:Timed out waiting [0-9]+ms|Process) from config\.webServer", " from config.webServer")
    def _no_server(self, found: Found) -> None:
        self.running().die(self.problem("Playwright could not start the web server."))

    # A file that does not load starts no run. Node's own frames have another indent, and a column.
    @on(r"   at \S+\.(?:spec|test)\.[jt]sx?:[0-9]+$", ".spec.ts", ".spec.js", ".test.ts", ".test.js")
    @on(r"Error: No tests found\.?$", "Error: No tests found")
    def _not_loaded(self, found: Found) -> None:
        self._end_if_whole()
        if not self.is_running:
            self.begin().die(self.problem("Playwright could not load its tests."))

    # The tests

    # On a terminal, the next test's line follows with no line feed.
    @on(rf"  (?P<mark>[✓✘x-]|ok) +(?:[0-9]+ )?{_TITLE}{_RETRY}(?: {_TIME})?(?: {{5}}|$)", _STEP)
    def _result(self, found: Found) -> None:
        self._note(found, _MARKS[found["mark"]], seconds(found["time"]))

    @on(rf"\[[0-9]+/[0-9]+\] (?:\(retries\) )?{_TITLE}{_RETRY}$", _STEP)
    def _progress(self, found: Found) -> None:
        self._note(found, None, None)

    def _note(self, found: Found, status: Status | None, duration: float | None) -> None:
        if not self.is_running or not self._sessions:
            return
        attempts = self._sessions[-1].attempts[found["title"]]
        if found["retry"] and attempts:
            attempts.pop()
        attempts.append(_LatestAttempt(self.log.number, status, duration, found["retry"]))

    @on(rf"  [0-9]+\) {_TITLE}{_RULE}", _STEP)
    def _report(self, found: Found) -> None:
        def read(text: str) -> bool:
            if text and not text.startswith("    "):
                return False
            self.log.keep(lines, text[4:])
            return True

        if self._sessions:
            lines = self._sessions[-1].reports.setdefault(found["title"], [])
            self.log.forget(lines)  # another reporter has printed it too
            self.log.follow(read)

    # The summary. The github reporter repeats it.

    @on(r"  ([0-9]{1,9}) (failed|skipped)$", *(f"{digit} {word}" for digit in digits for word in ("failed", "skipped")))
    @on(r"  ([0-9]{1,9}) (interrupted|flaky|did not run)$", " interrupted", " flaky", " did not run")
    @on(rf"  ([0-9]{{1,9}}) (passed) {_TIME}$", " passed (")
    def _count(self, found: Found) -> None:
        count = _SummaryLine(found[2], int(found[1]), self.log.number)
        if self._counts and _OUTCOMES.index(count.outcome) <= _OUTCOMES.index(self._counts[-1].outcome):
            self._end_if_whole()
            self._counts = []
        self._counts.append(count)
        self._latest_text = self.log.text
        if count.outcome not in _LISTED:
            self.log.follow(self._look_for_more)

    @on(rf"    {_TITLE}{_RULE}", _STEP)
    def _listed(self, found: Found) -> None:
        count = self._counts[-1] if self._counts else None
        if not count or count.outcome not in _LISTED or len(count.titles) >= count.number:
            return
        count.titles.append((found["title"], self.log.number))
        if count.outcome == "failed" and not self._open and found["title"] not in self._known_failures:
            self._begin_at_summary()
        self._latest_text = self.log.text
        if len(count.titles) == count.number:
            self.log.follow(self._look_for_more)

    def _look_for_more(self, text: str) -> bool:
        """The first lines of a summary may add up to the number of another run that is open."""
        if not match(rf"  [0-9]+ (?:{'|'.join(_OUTCOMES)})", text):
            self._end_if_whole()
        return False

    def _begin_at_summary(self) -> None:
        if not self._sessions or self._sessions[-1].summary is not self._counts:
            self._sessions.append(_PlaywrightSession(self.begin(), summary=self._counts))
            self.running().die(self.problem("The log lacks the start of Playwright's run."))
        self._known_failures.add(self._counts[-1].titles[-1][0])

    def _end_if_whole(self) -> None:
        last = self._counts[-1] if self._counts else None
        if not last or (last.outcome in _LISTED and len(last.titles) < last.number):
            return
        # A test may have printed what looks like the first lines.
        for start in range(len(self._counts)):
            summary = self._counts[start:]
            total = sum(count.number for count in summary)
            ending = total, self._latest_text
            if ending == self._last_ending:  # a repeat must not end a run that died before
                return
            if total in self._open:
                self._last_ending = ending
                session = self._open[total].pop()
                if not self._open[total]:
                    del self._open[total]
                self._end(session, summary)
                return

    def _end(self, session: _PlaywrightSession, summary: list[_SummaryLine]) -> None:
        session.summary = summary
        self._counts = []
        self._known_failures.update(title for count in summary for title, _ in count.titles)
        number = Counter({count.outcome: count.number for count in summary})
        skipped = number["skipped"] + number["did not run"] + number["interrupted"]
        session.run.end(Totals(number["passed"] + number["flaky"], number["failed"], 0, skipped))
        if number["interrupted"] and not session.has_reached_max_failures:
            session.run.die(Problem("Playwright was interrupted.", summary[0].line))
        if number["did not run"]:
            session.run.fail(Problem("Playwright says that some tests did not run.", summary[0].line))

    @on(r"Testing stopped early after [0-9]+ maximum allowed failures", "Testing stopped early")
    def _max_failures(self, found: Found) -> None:
        if self._sessions:
            self._sessions[-1].has_reached_max_failures = True

    @on(r" *Timed out waiting [0-9.]+s for the (?:.* to run|entire test run)$", "Timed out waiting ")
    def _global_timeout(self, found: Found) -> None:
        if self.run:
            self.run.die(self.problem("Playwright ran out of time."))

    @on(r"  [0-9]+ errors? (?:was|were) not a part of any test", " not a part of any test")
    def _error_outside_tests(self, found: Found) -> None:
        if self.run:
            self.run.fail(self.problem("Playwright reports an error outside the tests."))

    def close(self) -> None:
        self._end_if_whole()
        for session in self._sessions:
            tests = _tests_of(session)
            number_repeats(tests)  # before they are sorted, so that a repeat that fails has the plain name
            session.run.tests += sorted(tests, key=lambda test: test.line)


def _tests_of(session: _PlaywrightSession) -> list[Test]:
    reports = _reports_by_title(session)
    for repeats in session.attempts.values():  # the summary lists those that are sorted last
        repeats.sort(key=lambda attempt: attempt.status == "failed" or bool(attempt.retry))
    tests = []
    for count in session.summary:
        for title, line in count.titles:
            test = _test(title, _LISTED[count.outcome], line, reports)
            test.kind = "flaky" if count.outcome == "flaky" else None
            if attempts := session.attempts.get(title):
                test.duration = attempts.pop().duration
            tests.append(test)

    totals = session.run.totals
    others: dict[Status, list[Test]] = {"passed": [], "failed": [], "skipped": []}
    for title, attempts in session.attempts.items():
        report = reports.get(title)
        reported = {None, *re.findall(r"(?m)^Retry (#[0-9]+)", report)} if report else set()
        for attempt in attempts:
            if status := _status_of_unlisted(attempt, totals, attempt.retry in reported):
                test = _test(title, status, attempt.line, reports if status == "failed" else {})
                test.duration = attempt.duration
                others[status].append(test)
    listed = Counter(test.status for test in tests)
    for status, group in others.items():
        # Runs that share a log at the same time mix their lines, and then only the totals are sure.
        if not totals or listed[status] + len(group) <= getattr(totals, status):
            tests += group
    return tests


def _status_of_unlisted(attempt: _LatestAttempt, totals: Totals | None, is_reported: bool) -> Status | None:
    if not totals:
        return attempt.status or ("failed" if is_reported else None)
    if attempt.status is None:
        return None if totals.skipped else "passed"
    return "passed" if attempt.status == "failed" else attempt.status  # it was expected to fail


def _reports_by_title(session: _PlaywrightSession) -> dict[str, str]:
    titles = {*session.attempts, *(title for count in session.summary for title, _ in count.titles)}
    reports: dict[str, str] = {}
    for heading, lines in session.reports.items():
        title = heading
        while title and title not in titles:
            title = title.rpartition(_STEP)[0]
        reports[title] = "\n".join(lines).strip()
    return reports


def _test(title: str, status: Status, line: int, reports: dict[str, str]) -> Test:
    """Its name leaves out the line and column, which change with every edit above the test."""
    suite, name = re.split(r":[0-9]+:[0-9]+ › ", title, maxsplit=1)
    test = Test(suite + _STEP + name, status, line, suite, name)
    if report := reports.get(title):
        test.details = report
        test.message = re.sub(r"^Retry #.*\s*", "", report[:LONGEST_MATCHED]).partition("\n")[0]
        reports[title] = test.message  # for its repeats, so that a long report is not multiplied
    return test
