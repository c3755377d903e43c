"""JUnit XML, as Surefire, Gradle, pytest, Jest, CTest, Bazel and many others write it.

`JunitReader` reads the cases of every dialect, for `@view junit` too. `Junit` makes tests of them, and settles whether
cases with one name are attempts at one test, or different tests.
"""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from math import inf
from operator import eq
from typing import Any, NamedTuple

from websed.errors import quoted
from websed.limits import Budget
from websed.matching.xml_rows import Rows, RowStream
from websed.records.memo import ColumnMemo
from websed.results.format import XmlFormat
from websed.results.model import BROKEN, BROKEN_TYPE, Test, TestColumns, Totals
from websed.results.parsing import LONGEST_SCOPE, added, count, last_word, qualified, seconds, totals_of

_SUITE_TAGS = ("testsuite", "testsuites")
# The elements that say why a test did not pass.
_STATUS_OF_TAG = {"failure": "failed", "error": "error", "skipped": "skipped"}
# Surefire's further attempts at a test that never passed, and its failed attempts at one that then did.
_STATUS_OF_RERUN = {"rerunFailure": "failed", "rerunError": "error"}
_FLAKY_TAGS = ("flakyFailure", "flakyError")
_OUTPUT_TAGS = ("system-out", "system-err")
_EARLY_PIECES = 64  # each at most as long as the parser's buffer, or as the data that it is fed at once
_LONGEST_EARLY_OUTPUT = 65_536
# Some tools say it in an attribute, with no element.
_STATUS_OF_WORD = {
    **dict.fromkeys(("notrun", "disabled", "skipped", "ignored", "pending"), "skipped"),
    **dict.fromkeys(("fail", "failed", "failure"), "failed"),
    **dict.fromkeys(("error", "errored"), "error"),
}
# A case with several outcomes has the status of the most severe.
_SEVERITY = {"passed": 0, "skipped": 1, "error": 2, "failed": 3}
_RED = ("failed", "error")
_WIDTH = 5  # the lists of `Cases`

# Playwright names a suite for its file, and gives the project, such as a browser, as `hostname`.
_PLAYWRIGHT_SUITE = r"\.[cm]?[jt]sx?$"
# Such as fv-az12-345, runner-x1-project-7, ip-10-0-0-1 and 3f2a9c1b7d4e. Tomorrow's machine will have another.
_GENERATED_HOST = r"^(?:runner|fv-az|pkrvm|ip-[0-9])|[0-9]{3}|[0-9][a-z]+[0-9]|-(?=[a-z]*[0-9])[a-z0-9]{5}$"
_TIME_IN_NAME = r"-[0-9]{14}$"  # unittest-xml-reporting adds it to a suite's
_LONGEST_HOST = 255

_Texts = list[str | None]
# Node's runner gives every case this class.
_NODE_CLASS = "test"
# A later case can change an earlier one's name or result, so a file is held. One with more cases streams as it is.
_MOST_HELD = 100_000


class Junit(XmlFormat):
    title = "JUnit"
    roots = ("testsuites", "testsuite")

    def open(self, root: str) -> None:
        self.begin_run(root)
        self.run.take_table = self._take_table
        self._reader = JunitReader(self.budget, keeps_output=True)
        self._reader.properties = self.findings.properties
        self.xml = self._reader.xml

    def close(self) -> None:
        # Beside cases, a header is no count of tests: it may count attempts, subtests or assertions.
        self.run.end(None if self._reader.has_case else self._reader.stated)

    def _take_table(self) -> TestColumns:
        self.findings.note_time(self._reader.timestamp)
        can_hold = not self._reader.has_read_more_than(_MOST_HELD, self.budget.limits.held_bytes // 2)
        if can_hold and not (self.xml.has_stopped or self.run.death):
            return TestColumns([], [], [], [], [], {})
        cases = self._reader.take()
        tests, suites, names = _names(cases)
        if can_hold and len(set(tests)) < len(tests):
            cases = _without_reruns(cases, tests)
            tests, suites, names = _names(cases)
            tests = _told_apart(tests, cases.suites)
        durations = _durations(cases.times)
        notable = {}
        for row, outcome in cases.outcomes.items():
            test = Test(tests[row], "passed", cases.lines[row], suites[row], names[row], duration=durations[row])
            notable[row] = _with_outcome(test, outcome)
        return TestColumns(tests, suites, names, durations, cases.lines, notable)


def _names(cases: Cases) -> tuple[_Texts, _Texts, _Texts]:
    """The columns `test`, `suite` and `name`."""
    if plain := _plain_names(cases.classes, cases.names):
        return plain[0].copy(), *plain[1:]
    pairs = list(map(_test_and_suite, cases.classes, cases.names, cases.suites))
    return [test for test, _ in pairs], [suite for _, suite in pairs], cases.names


@ColumnMemo
def _plain_names(classes: list[Any], names: list[Any]) -> tuple[_Texts, _Texts, _Texts] | None:
    """The same, if each test is simply its class and its name."""
    if all(classes) and all(names) and _NODE_CLASS not in classes and not any(map(eq, classes, names)):
        return list(map(".".join, zip(classes, names))), classes, names
    return None


def _test_and_suite(classname: str | None, name: str | None, suite: Suite) -> tuple[str | None, str | None]:
    if classname == _NODE_CLASS and suite.name != "pytest":
        return qualified(suite.path, name), suite.path
    if classname and classname != name:
        return qualified(classname, name), classname
    # Jest and CTest give the full name twice, and pytest gives no class to a file that it cannot load.
    if classname or suite.name in (name, "pytest"):
        return name, suite.name
    return qualified(suite.name, name), suite.name


def _durations(times: list[Any]) -> list[float | None]:
    try:
        lengths: list[Any] = list(map(float, times))
    except (TypeError, ValueError):
        return list(map(seconds, times))
    has_negative = "-" in "".join(times) and min(lengths) < 0
    if has_negative or not sum(lengths) < inf:
        return list(map(seconds, times))
    return lengths


def _with_outcome(test: Test, outcome: CaseOutcome) -> Test:
    test.message = outcome.message
    test.details = "\n\n".join(outcome.details + outcome.output)
    if outcome.status == "skipped":
        test.status = "skipped"
    elif outcome.status == "passed":
        test.kind = "flaky"
        test.message = outcome.retry
    elif outcome.is_broken:
        test.test, test.status, test.kind = BROKEN, "failed", "broken"
    else:
        test.status = "failed"
        test.kind = "error" if outcome.status == "error" else "failure"
        if outcome.message in (None, "", "Failed") and outcome.output and not outcome.details:  # as CTest writes it
            test.message = last_word(test.details.splitlines()) or "Failed"
    return test


class JunitReader:
    """Reads the test cases of a file as it streams past. Feed its `xml`, and `take` the cases."""

    def __init__(self, budget: Budget, keeps_output: bool = False) -> None:
        passes = Rows("testcase", "status", self._is_between_cases, self._add_passes)
        self.xml = RowStream(self._start, self._end, budget, passes)
        self.has_suite = False
        self.timestamp = ""  # the latest
        self.properties: dict[str, set[str]] = {}  # the values that suites give to each that is wanted
        self._keeps_output = keeps_output
        self._parser = self.xml.parser
        self._feeder = self.xml.feeder
        self._stated = [Totals()]  # by the suites that have ended: at the top, and in each open suite
        self._faults = 0
        self._retries = 0
        self._rows_taken = 0
        self._suite_rows = 0

        # The rows that are not yet taken, end to end: that is the cheapest to add to, and to cut into columns.
        self._cells: list[Any] = []
        self._outcomes: dict[int, CaseOutcome] = {}

        # The elements that are open.
        self._suite = Suite(None, None, {}, 0, 0)
        self._outer_suites: list[Suite] = []
        self._is_in_case = False
        self._text_tag: str | None = None  # whose text is being collected, for the last row
        # What a case printed before it was seen to fail, as Playwright writes it. Most such cases pass.
        self._early_output: deque[str] = deque(maxlen=_EARLY_PIECES)
        self._early_row = -1

    @property
    def stated(self) -> Totals:
        """The totals that the suites' headers give."""
        return self._stated[0]

    @property
    def has_case(self) -> bool:
        return self._rows_taken + self._last_row() + 1 > self._suite_rows

    def has_read_more_than(self, cases: int, size: int) -> bool:
        return self._rows_taken + self._last_row() >= cases or self.xml.bytes_fed > size

    def take(self) -> Cases:
        """Those that have ended since the last call. Where the file breaks off, also one that was seen to fail."""
        last = self._last_row()
        cells, outcomes = self._cells, self._outcomes
        self._cells, self._outcomes = [], {}
        is_open = self._is_in_case or self._text_tag
        has_failed = last in outcomes and outcomes[last].status in _RED
        if is_open and not (has_failed and self.xml.has_stopped):
            self._cells = cells[-_WIDTH:]
            del cells[-_WIDTH:]
            if last in outcomes:
                self._outcomes[0] = outcomes.pop(last)
        self._rows_taken += len(cells) // _WIDTH
        suites, classes, names, times, lines = (cells[column::_WIDTH] for column in range(_WIDTH))
        return Cases(suites, classes, names, times, lines, outcomes)

    def _is_between_cases(self) -> bool:
        return bool(self._outer_suites) and not (self._is_in_case or self._text_tag)

    def _add_passes(self, attributes: dict[str, list[str]], lines: Sequence[int]) -> None:
        cells: list[Any] = [self._suite, None, None, None, None] * len(lines)
        for place, name in enumerate(("classname", "name", "time"), 1):
            if name in attributes:
                cells[place::_WIDTH] = attributes[name]
        cells[_WIDTH - 1 :: _WIDTH] = lines
        self._cells += cells

    # Test cases are nearly all of a report, so these two deal with them first, and without a further call.

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if self._text_tag:  # markup in a message
            return
        if tag == "testcase":
            row = (
                self._suite,
                attributes.get("classname"),
                attributes.get("name"),
                attributes.get("time"),
                self._parser.CurrentLineNumber + self._feeder.lines_aside,
            )
            self._cells.extend(row)
            self._is_in_case = True
            if "status" in attributes:
                self._read_status(attributes)
        elif tag in _STATUS_OF_TAG:
            self._start_outcome(tag, attributes)
        elif tag in _SUITE_TAGS:
            self._start_suite(attributes)
        elif self._is_in_case:
            self._start_in_case(tag, attributes)
        elif tag == "property" and attributes.get("name") in self.properties:
            self.properties[attributes["name"]].add(attributes.get("value", ""))

    def _end(self, tag: str) -> None:
        if self._text_tag:
            if tag == self._text_tag:
                self._end_text(tag)
        elif tag == "testcase":
            self._is_in_case = False
        elif tag in _SUITE_TAGS:
            self._end_suite()
        elif tag in _OUTPUT_TAGS:
            self._parser.CharacterDataHandler = None

    def _last_row(self) -> int:
        return len(self._cells) // _WIDTH - 1

    def _outcome(self) -> CaseOutcome:
        """That of the last row."""
        row = self._last_row()
        if row not in self._outcomes:
            self._outcomes[row] = CaseOutcome()
        return self._outcomes[row]

    def _worsen(self, status: str, message: str | None = None) -> CaseOutcome:
        outcome = self._outcome()
        if status in _RED:
            self._faults += 1
        if _SEVERITY[status] > _SEVERITY[outcome.status] and not outcome.is_excused:
            outcome.status = status
            outcome.message = message
        outcome.message = outcome.message or message
        return outcome

    def _read_status(self, attributes: dict[str, str]) -> None:
        status = _STATUS_OF_WORD.get(attributes["status"].lower())
        if status:
            is_ctest = attributes.get("classname") == attributes.get("name")
            self._worsen(status).is_unrun = is_ctest and attributes["status"] == "notrun"
        elif attributes.get("result") == "skipped":  # GoogleTest 1.10: status="run" result="skipped"
            self._worsen("skipped")

    def _start_outcome(self, tag: str, attributes: dict[str, str]) -> None:
        status = _STATUS_OF_TAG[tag]
        message = attributes.get("message")
        if not self._is_in_case:
            if status == "skipped" or not self._outer_suites:
                return
            self._add_suite_row()
        elif status == "skipped" and self._outcome().is_unrun and _is_ctest_failure(message):
            status = "error"
        outcome = self._worsen(status, message)
        if status == "skipped" and _allows_failure(attributes):
            outcome.is_excused = True
        if outcome.status in _RED and self._early_row == self._rows_taken + self._last_row():
            self._early_row = -1
            if printed := "".join(self._early_output)[-_LONGEST_EARLY_OUTPUT:].strip():
                outcome.output.append(printed)
                outcome.size += len(printed)
        outcome.is_broken |= attributes.get("type") == BROKEN_TYPE
        outcome.reasons.append(((message or "").strip(), ""))
        outcome.size += len(message or "")
        self._text_tag = tag
        self.xml.collect_text(outcome.size)

    def _start_in_case(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in _OUTPUT_TAGS:
            outcome = self._outcomes.get(self._last_row())
            if outcome and outcome.status in _RED and self._keeps_output:
                self._text_tag = tag
                self.xml.collect_text(outcome.size)
            elif self._keeps_output:
                self._note_early_output()
        elif tag in _FLAKY_TAGS:
            self._retries += 1
            outcome = self._outcome()
            outcome.retry = outcome.retry or attributes.get("message", "")
        elif tag in _STATUS_OF_RERUN and self._outcome().status not in _RED:
            self._worsen(_STATUS_OF_RERUN[tag], attributes.get("message"))

    def _note_early_output(self) -> None:
        """Keeps the end of the text that follows, with no Python run for it."""
        if (row := self._rows_taken + self._last_row()) == self._early_row:
            self._early_output.append("\n")
        else:
            self._early_row = row
            self._early_output.clear()
        self._parser.CharacterDataHandler = self._early_output.append

    def _end_text(self, tag: str) -> None:
        self._text_tag = None
        text = self.xml.take_text().strip()
        if not text:
            return
        outcome = self._outcome()
        outcome.size += len(text)
        if tag in _OUTPUT_TAGS:
            outcome.output.append(text)
        else:
            outcome.reasons[-1] = outcome.reasons[-1][0], text
            outcome.message = outcome.message or text.partition("\n")[0]

    def _start_suite(self, attributes: dict[str, str]) -> None:
        self.has_suite = True
        self.timestamp = max(self.timestamp, attributes.get("timestamp", ""))
        self._is_in_case = False
        self._outer_suites.append(self._suite)
        self.xml.check_depth(len(self._outer_suites), "suites")
        self._stated.append(Totals())
        name = attributes.get("name")
        path = qualified(self._suite.path, name and name[:LONGEST_SCOPE])
        self._suite = Suite(name, path, attributes, self._faults, self._retries)

    def _end_suite(self) -> None:
        if not self._outer_suites:  # it began within a message
            return
        suite = self._suite
        own = _totals(suite.attributes)
        # Surefire's header may count the attempts that failed. Others count assertions, so one fault explains any.
        retries = self._retries - suite.retries_before
        if own.failed + own.errors > retries and self._faults == suite.faults_before:
            self._add_suite_row()  # as when its set-up crashed before any case was written
            self._worsen("error", f"the suite reports {_declared(suite.attributes)}, but no test case shows one")

        inner = self._stated.pop()
        if any(own) or any(inner):
            self._stated[-1] = added(self._stated[-1], inner if any(inner) else own)
        self._suite = self._outer_suites.pop()

    def _add_suite_row(self) -> None:
        self._cells += (self._suite, None, self._suite.name, None, self.xml.line)
        self._suite_rows += 1


class Cases(NamedTuple):
    """A row for each case, and for each fault of a suite itself, which has the suite's name."""

    suites: list[Suite]
    classes: list[str | None]
    names: list[str | None]
    times: list[str | None]
    lines: list[int]
    outcomes: dict[int, CaseOutcome]  # by row


class Suite(NamedTuple):
    """A `<testsuite>` or `<testsuites>` element that cases stand in."""

    name: str | None
    path: str | None  # with the names of the suites around it
    attributes: dict[str, str]
    # What the report had shown when the suite began.
    faults_before: int
    retries_before: int


class CaseOutcome:
    """What happened to a case that did not simply pass."""

    __slots__ = ("is_broken", "is_excused", "is_unrun", "message", "output", "reasons", "retry", "size", "status")

    def __init__(self) -> None:
        self.status = "passed"
        self.message: str | None = None
        self.reasons: list[tuple[str, str]] = []  # the message and the text of each failure, error or skip
        self.output: list[str] = []  # what it printed, if it failed
        self.size = 0  # of those two
        self.retry: str | None = None  # the message of a failed attempt, if a later one passed
        self.is_excused = False  # it is allowed to fail
        self.is_broken = False  # it is no test, but WebSed's own word on a run
        self.is_unrun = False  # CTest did not run it

    @property
    def details(self) -> list[str]:
        """Only one reason can give the case its message, so each of several keeps its own here."""
        if len(self.reasons) == 1:
            texts = [self.reasons[0][1]]
        else:
            texts = [text if message in text else f"{message}\n{text}".strip() for message, text in self.reasons]
        return list(filter(None, texts))


def _is_ctest_failure(reason: str | None) -> bool:
    """CTest fails a test that it cannot start, but writes `<skipped message="Unable to find executable"/>`."""
    if not reason:
        return False
    return not reason.startswith(("SKIP_", "Disabled"))


def _allows_failure(skipped: dict[str, str]) -> bool:
    """Node's runner and Catch2 mark a test that may fail as skipped, and then show its failure."""
    return skipped.get("type") == "todo" or skipped.get("message") == "TEST_CASE tagged with !mayfail"


def _totals(header: dict[str, str]) -> Totals:
    failed = count(header, "failures")
    errors = count(header, "errors")
    skipped = count(header, "skipped", "skips", "skip", "disabled")
    return totals_of(count(header, "tests"), failed, errors, skipped)


def _declared(header: dict[str, str]) -> str:
    return " and ".join(f"{name}={quoted(header[name])}" for name in ("errors", "failures") if count(header, name))


def _without_reruns(cases: Cases, tests: list[str | None]) -> Cases:
    """Drops the empty case that pytest-rerunfailures leaves for each attempt but the last."""
    sizes = Counter(map(id, cases.suites))
    rerunning = {id(suite) for suite in _distinct(cases.suites) if _may_hold_reruns(suite, sizes[id(suite)])}
    if not rerunning:
        return cases
    outcomes = dict(cases.outcomes)
    latest: dict[tuple[int, str | None], int] = {}
    attempts = set()
    for row, key in enumerate(zip(map(id, cases.suites), tests)):
        if key in latest and key[0] in rerunning and latest[key] not in cases.outcomes:
            attempts.add(latest[key])
            outcomes.setdefault(row, CaseOutcome()).retry = ""
        latest[key] = row
    rows = [row for row in range(len(tests)) if row not in attempts]
    return Cases(
        suites=[cases.suites[row] for row in rows],
        classes=[cases.classes[row] for row in rows],
        names=[cases.names[row] for row in rows],
        times=[cases.times[row] for row in rows],
        lines=[cases.lines[row] for row in rows],
        outcomes={new: outcomes[row] for new, row in enumerate(rows) if row in outcomes},
    )


def _may_hold_reruns(suite: Suite, size: int) -> bool:
    """pytest's header leaves out the reruns, but counts a test that was simply run twice, as by `--dist each`."""
    is_pytest = suite.name == "pytest" or (suite.path or "").startswith("pytest tests.")
    return is_pytest and count(suite.attributes, "tests") not in (0, size)


def _told_apart(tests: list[str | None], suites: list[Suite]) -> list[str | None]:
    """Adds to a name that several suites have what differs between them: `pays [webkit]`."""
    repeated = {test for test, times in Counter(tests).items() if times > 1 and test}
    places = {id(suite): _place(suite) for suite in _distinct(suites)}
    rows_of: dict[str, list[int]] = {}
    for row, test in enumerate(tests):
        if test in repeated:
            rows_of.setdefault(test, []).append(row)
    tests = list(tests)
    known: dict[tuple[_SuitePlace, ...], list[str]] = {}  # most tests of a suite are in the same places
    for test, rows in rows_of.items():
        group = tuple(places[id(suites[row])] for row in rows)
        if group not in known:
            known[group] = _endings(group)
        for row, ending in zip(rows, known[group]):
            tests[row] = test + ending
    return tests


class _SuitePlace(NamedTuple):
    name: str
    path: str
    host: str
    is_host_lasting: bool


def _place(suite: Suite) -> _SuitePlace:
    name, path = (re.sub(_TIME_IN_NAME, "", text or "")[-LONGEST_SCOPE:] for text in (suite.name, suite.path))
    host = suite.attributes.get("hostname", "")[:_LONGEST_HOST]
    is_lasting = bool(re.search(_PLAYWRIGHT_SUITE, name)) or not re.search(_GENERATED_HOST, host.lower())
    return _SuitePlace(name, path, host, is_lasting)


def _endings(places: tuple[_SuitePlace, ...]) -> list[str]:
    """The least that tells them apart. Machines whose names will not last are numbered."""
    nothing = [""] * len(places)
    names, paths, hosts, lasting = map(list, zip(*places))
    choices = [(suites, machines) for machines in (nothing, hosts) for suites in (nothing, names, paths)]
    suites, machines = max(choices, key=lambda choice: len(set(zip(*choice))))  # the first of the best
    if machines is nothing or all(lasting):
        return list(map(_label, suites, machines))
    numbers: dict[str, dict[str, int]] = {}
    endings = []
    for suite, machine in zip(suites, machines):
        seen = numbers.setdefault(suite, {})
        number = seen.setdefault(machine, len(seen) + 1)
        endings.append(_label(suite) + (f" ({number})" if number > 1 else ""))
    return endings


def _label(*words: str) -> str:
    return f" [{', '.join(filter(None, words))}]" if any(words) else ""


def _distinct(suites: list[Suite]) -> Iterable[Suite]:
    return dict(zip(map(id, suites), suites)).values()
