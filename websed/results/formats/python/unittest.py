"""Python's unittest, and what prints as it does: Django's runner, nose, nose2 and xmlrunner."""

from __future__ import annotations

import re
from collections import Counter

from websed.results.format import Found, Log, Stretch, UnmarkedRuns, match, on
from websed.results.model import Kind, Status, Test, Totals
from websed.results.parsing import exception_line

_DOUBLE_RULE = "=" * 70
_RULE = "-" * 70

# `test_sum (cart.CartTest)`, with the method's name once more from Python 3.11, and then any subtest's parameters.
_ID = r"(?P<name>[\w.]+) \((?P<suite>[\w.<>]+)\)(?P<subtest> [\[(].*[\])])?"
_NOSE_ID = r"(?P<suite>\w[\w.]*)\.(?P<name>test_\w+)(?P<subtest>\(.*\))?"
_HEADING = r"(?P<word>FAIL|ERROR|UNEXPECTED SUCCESS)(?: \[[\d.]+s\])?: (?P<description>.+)"
_RAN = r"Ran (?P<ran>\d{1,9}) tests? in \d[\d.]*s$"
_VERDICT = r"(?P<verdict>OK|FAILED|PASSED|NO TESTS RAN)(?: \((?P<counts>[\w =,]*)\))?$"
_RESULT = r"(?P<word>ok|FAIL|ERROR|skipped|SKIP|KNOWNFAIL|expected failure)(?: \([\d.]+s\))?(?::? (?P<reason>.*))?$"
_PASSES = Stretch(r"((test\w*+) \(([\w.]++)\)) \.\.\. ok", (" ...", "ok\n"))

_KINDS: dict[str, Kind] = {"FAIL": "failure", "ERROR": "error"}
_SKIPS = ("skipped", "skips", "expected failures", "expectedFailures", "SKIP", "KNOWNFAIL", "DEPRECATED", "TODO")
_MOST_LINES_BEFORE_VERDICT = 100  # the tests' output may come between, on another stream


class Unittest(UnmarkedRuns):
    title = "unittest"

    def reset(self) -> None:
        self._was_announced = False  # by Django
        self._started = 0  # at least this many tests, by what -v has shown
        self._verbose_failures: list[Test] = []
        self._unexpected_successes: list[Test] = []  # before 3.11, only -v names them
        self._reports: list[_Failure] = []
        self._stated: Counter[str] = Counter()

    def close(self) -> None:
        super().close()
        self._abandon()

    def _abandon(self) -> None:
        if self.is_running:
            self._add_failures(self._verbose_failures)

    @on(r"Found (?P<count>\d{1,9}) test\(s\)\.$", " test(s).")
    def _django_start(self, found: Found) -> None:
        # This line goes to stdout and the results to stderr, so through a pipe it may come after them.
        is_late = self.run and not self._was_announced and self._stated["ran"] == int(found["count"])
        if not is_late:
            self._abandon()
            self.begin()
        self._was_announced = True

    @on(r"(?!test \S+::)(?P<text>.*?) \.\.\.(?: (?P<rest>.*))?$", " ...")
    def _verbose(self, found: Found) -> None:
        description = self._description(found["text"])
        if description is None:
            return
        rest = found["rest"] or ""
        # Before 3.11, a test with a failed subtest got no result, and the next one went on its line.
        while following := match(r"(\w+ \([\w.]+\)) \.\.\. ?(.*)", rest):
            description, rest = following.groups()
        run = self.running()
        self.log.expect(_PASSES, self._take_passes)
        result = match(_RESULT, rest)
        if rest == "unexpected success":
            self._unexpected_successes.append(_unexpected_success(description, self.log.number))
        elif result is None:
            is_subtest = found["text"].startswith(" ")
            if description.startswith("test") and not is_subtest:
                self._started += 1
        elif result["word"] in _KINDS:
            if not result["reason"]:  # else it is a line that the test logged
                test = _test(description, "failed", self.log.number)
                test.kind = _KINDS[result["word"]]
                self._verbose_failures.append(test)
        elif result["word"] != "ok":
            test = run.add(_test(description, "skipped", self.log.number))
            test.message = (result["reason"] or "").strip("'\"")
        elif not result["reason"]:
            self._started += 1
            run.add(_test(description, "passed", self.log.number))

    def _take_passes(self, lines: range, tests: list[str], names: list[str], scopes: list[str]) -> None:
        self._started += len(lines)
        self.running().later_passes().add(tests, map(_suite_of, scopes, names), names, None, lines)

    def _description(self, text: str) -> str | None:
        """Of the test that a verbose line is about. One with a docstring is named on the line above."""
        description = text.strip()
        if not _identify(description):
            description = next(self.log.lines_before(), "").strip()
            if not match(f"{_ID}$", description):
                return None
        # Any script may print `Fetching (origin) ...`.
        if self.is_running or match(r"test\w* \(\w+\.|\S+\.test_\w+(?:$|\()", description):
            return description
        return None

    @on(_HEADING, "FAIL: ", "ERROR: ", "UNEXPECTED SUCCESS: ", "s]: ")
    def _heading(self, found: Found) -> None:
        is_listed_on = found["word"] == "UNEXPECTED SUCCESS" and self.is_running
        if not is_listed_on and next(self.log.lines_before(), "") != _DOUBLE_RULE:
            return
        self.running()
        if found["word"] in _KINDS:
            test = _test(found["description"], "failed", self.log.number)
            test.kind = _KINDS[found["word"]]
        else:
            test = _unexpected_success(found["description"], self.log.number)
        self._reports.append(_Failure(test, self.log))
        self.log.follow(self._reports[-1])

    @on(_RAN, "Ran ")
    def _summary(self, found: Found) -> None:
        self.running()
        last_line = self.log.number + _MOST_LINES_BEFORE_VERDICT

        def await_verdict(line: str) -> bool:
            if verdict := match(_VERDICT, line):
                self._verdict(int(found["ran"]), verdict)
                return False
            if match(_RAN, line) or self.log.number > last_line:
                self._abandon()
                self.run = None  # it stays cut short
                return False
            return True

        self.log.follow(await_verdict)

    def _verdict(self, ran: int, found: Found) -> None:
        run = self.running()
        verdict = found["verdict"]
        if verdict != "FAILED" and self._reports:  # it is part of what a failed test printed
            self.log.follow(self._reports[-1])
            return
        counts = re.findall(r"(\w[\w ]{0,30})=(\d{1,9})", found["counts"] or "")
        stated = self._stated
        stated.update({word: int(number) for word, number in counts}, ran=ran)
        if verdict == "FAILED":
            stated["failures"] += stated.pop("unexpected successes", 0)
            run.fail(self.problem("unittest says that the run failed."))
        elif verdict == "NO TESTS RAN":
            run.fail(self.problem("A run of unittest had no test to run."))
        if stated["ran"] < self._started:  # this summary is of a run inside that one, or of one after it died
            return
        skipped = sum(stated[word] for word in _SKIPS)
        # Subtests, and errors outside any test, can outnumber the tests.
        passed = max(stated["ran"] - stated["failures"] - stated["errors"] - skipped, 0)
        unreported = [] if self._reports else self._verbose_failures  # the reports name subtests better
        if verdict == "FAILED":  # Python 2 lets them pass
            unreported = unreported + self._unexpected_successes
        self._add_failures(unreported)
        run.end(Totals(passed, stated["failures"], stated["errors"], skipped))
        self.follow_marks()

    def _add_failures(self, unreported: list[Test]) -> None:
        """Adds those that have a report, and those of `unreported` that have none after all."""
        run = self.running()
        reported = [report.complete() for report in self._reports]
        names = {test.test for test in reported}
        failures = [*reported, *(test for test in unreported if test.test not in names)]
        run.add_by_line(failures, run.passes, {test.test: test.line for test in self._verbose_failures})


class _Failure:
    """Follows a failure, from its heading to the next one or to the summary."""

    def __init__(self, test: Test, log: Log) -> None:
        self._test = test
        self._log = log
        self._lines: list[str] = []
        self._is_in_capture = False  # between nose's marks

    def __call__(self, line: str) -> bool:
        previous = self._lines[-1] if self._lines else ""
        if match(r"-+ >> (?:begin|end) captured ", line):
            self._is_in_capture = ">> begin captured " in line
        elif not self._is_in_capture:
            # Unexpected successes follow one another with no rule between.
            starts_report = previous == _DOUBLE_RULE or not self._lines
            if (starts_report and match(_HEADING, line)) or match(_RAN, line):
                return False
        self._log.keep(self._lines, line)
        return True

    def complete(self) -> Test:
        lines = self._lines
        while lines and not lines[-1].strip("-="):
            lines.pop()
        if _RULE in lines[:2]:  # a line of the docstring may stand above it
            lines = lines[lines.index(_RULE) + 1 :]
        if not self._test.message:
            self._test.details = "\n".join(lines)
            self._test.message = self._load_error(lines) or exception_line(lines)
        return self._test

    @staticmethod
    def _load_error(lines: list[str]) -> str | None:
        """The loader wraps the true cause in an error of its own."""
        for number, line in enumerate(lines):
            if line.startswith("ImportError: Failed to import test module"):
                return exception_line(lines[number:])
        return None


def _identify(description: str) -> Found | None:
    return match(f"{_ID}$", description) or match(f"{_NOSE_ID}$", description)


def _test(description: str, status: Status, line: int) -> Test:
    test = Test(description, status, line)
    if found := _identify(description):
        test.suite = _suite_of(found["suite"], found["name"])
        test.name = found["name"] + (found["subtest"] or "")
    return test


def _suite_of(scope: str, name: str) -> str:
    return scope.removesuffix(f".{name}")


def _unexpected_success(description: str, line: int) -> Test:
    test = _test(description, "failed", line)
    test.message = "It passed, but is marked as an expected failure."
    return test
