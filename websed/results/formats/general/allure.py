"""Allure's result files: one for each attempt at a test, and others for fixtures and for errors outside any test.

A document is one result file, or all those of a folder as `sources/allure.py` joins them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from websed.limits import Budget
from websed.matching.decoding import ERROR_KEY, NAME_KEY, SEPARATOR
from websed.results.format import JsonFormat
from websed.results.model import Findings, Problem, Status, Test, ToolRun
from websed.results.parsing import number_repeats, objects, seconds, text, texts

_STATUSES: dict[str, Status] = {"passed": "passed", "skipped": "skipped"}  # any other is red
_ADDRESS = r" at 0x[0-9a-fA-F]+|(?<=[\w;])@[0-9a-f]{5,8}\b"  # in Python's and Java's text for an object
_LONGEST_VALUE = 100


class _Attempt(NamedTuple):
    test: Test
    start: float
    stop: float
    retry: int  # as Allure's adapters for JavaScript number them
    process: str | None  # if its runner numbers every retry

    def is_retry_of(self, earlier: _Attempt) -> bool:
        """Two tests may share a historyId: by a title or a parameter that is given twice, or on two workers."""
        names = self.test.name or "", earlier.test.name or ""
        are_rows = names[0] != names[1] and all(name.endswith("]") for name in names)
        is_first_try = self.process is not None and self.process == earlier.process and not self.retry
        return self.start >= earlier.stop and not are_rows and not is_first_try


class _Fixture(NamedTuple):
    """One that failed."""

    test: Test
    start: float
    is_setup: bool
    children: list[str]


class Allure(JsonFormat):
    title = "Allure"
    separator = SEPARATOR
    signature = (
        rf'\A\{{"{NAME_KEY}"|(?s:\A(?=.*?"uuid"\s*:)(?=.*?"historyId"\s*:)(?=.*?"(?:labels|stage)"\s*:))\{{\s*"\w+"'
    )

    def __init__(self, name: str, findings: Findings, budget: Budget) -> None:
        super().__init__(name, findings, budget)
        self._attempts: dict[tuple[str, ...], list[_Attempt]] = {}  # by host, historyId and parameters
        self._by_uuid: dict[str | None, Test] = {}
        self._retried_at: dict[Test, float] = {}
        self._fixtures: list[_Fixture] = []
        self._errors: list[Test] = []
        self._shown: set[str] = set()  # the first lines of the errors that tests and their steps have
        self._size = 0

    def read(self, report: dict[str, Any], run: ToolRun) -> None:
        self.budget.check()
        if NAME_KEY in report:
            self.file_name = text(report[NAME_KEY]) or ""
            if ERROR_KEY in report:
                run.die(Problem(f"The Allure file {self.file_name} cannot be read: {report[ERROR_KEY]}.", 1))
        elif "-container." in self.file_name:
            self._read_container(report)
        elif "-globals." in self.file_name:
            for error in objects(report.get("errors") or []):
                self._errors.append(self._explained(Test("Global error", "failed", 0, kind="error"), error))
        else:
            self._read_result(report)

    def close(self, run: ToolRun) -> None:
        hosts: dict[str, list[Test]] = {}
        for (host, *_), attempts in sorted(self._attempts.items()):
            hosts.setdefault(host, []).extend(self._last_attempts(attempts))
        for own in hosts.values():
            _tell_apart(own)
        errors = list(self._errors_outside_tests())
        number_repeats(errors)
        tests = sorted((test for own in hosts.values() for test in own), key=lambda test: test.test or "")
        for number, test in enumerate([*tests, *errors], 1):
            test.line = number
            run.add(test)
        self.findings.note_time(str(max((each.stop for own in self._attempts.values() for each in own), default=0)))
        if not run.tests:
            run.die(Problem("Allure wrote no test's result.", 1))
        run.end()

    def _read_result(self, result: dict[str, Any]) -> None:
        labels = {label.get("name"): text(label.get("value")) for label in objects(result.get("labels") or [])}
        parameters = objects(result.get("parameters") or [])
        retry = next((str(each.get("value")) for each in parameters if each.get("name") == "Retry"), "")
        parameters = [each for each in parameters if not each.get("excluded")]
        test = _named_test(result, labels, parameters)

        word = text(result.get("status")) or "unknown"
        test.status = _STATUSES.get(word, "failed")
        if test.status != "passed":
            self._explained(test, result.get("statusDetails"))
        if causes := set(_causes(result)):
            self._shown |= causes
            self._count(*causes)
        if test.status == "failed" and word != "failed":
            test.kind = "error"
            test.message = test.message or test.details or f"Its status is {word}."
        start, stop = _time(result, "start"), _time(result, "stop")
        test.duration = seconds(stop - start, 1000) if start else None

        process = labels.get("thread") if labels.get("framework") == "mocha" else None
        identity = (labels.get("host") or "", text(result.get("historyId")) or test.test or "", _listed(parameters))
        attempt = _Attempt(test, start, stop, int(retry) if retry.isdecimal() else 0, process)
        self._attempts.setdefault(identity, []).append(attempt)
        self._by_uuid[text(result.get("uuid"))] = test
        self._count(*identity, test.test)

    def _read_container(self, container: dict[str, Any]) -> None:
        for key, nameless in (("befores", "Set-up"), ("afters", "Tear-down")):
            for fixture in objects(container.get(key) or []):
                if fixture.get("status") in ("failed", "broken"):  # one that never ran has no status
                    test = Test(text(fixture.get("name")) or nameless, "failed", 0, kind="error")
                    self._explained(test, fixture.get("statusDetails"))
                    children = texts(container.get("children"))
                    self._fixtures.append(_Fixture(test, _time(fixture, "start"), key == "befores", children))
                    self._count(*children)

    def _explained(self, test: Test, details: dict[str, Any] | None) -> Test:
        test.message = text((details or {}).get("message"))
        trace = text((details or {}).get("trace")) or ""
        test.details = trace if (test.message or "").strip() in trace else f"{test.message}\n{trace}"
        self._count(test.message, test.details)
        return test

    def _count(self, *held: str | None) -> None:
        self._size += sum(len(each or "") + 50 for each in held)
        self.budget.limits.check("held_bytes", self._size, "the results are too large to hold")

    def _last_attempts(self, attempts: list[_Attempt]) -> list[Test]:
        """Of each test among these. Where times do not tell, the failure is the later."""
        attempts.sort(key=lambda each: (each.start, each.stop, each.retry, each.test.status == "failed"))
        last = attempts[:1]
        for attempt in attempts[1:]:
            earlier = last[-1].test
            if not attempt.is_retry_of(last[-1]):
                last.append(attempt)
            elif attempt.test.status != "skipped" or earlier.status != "failed":  # a skip mends nothing
                if attempt.test.status == "passed" and (earlier.status == "failed" or earlier.kind == "flaky"):
                    attempt.test.kind = "flaky"
                self._retried_at[earlier] = attempt.start
                last[-1] = attempt
        return [attempt.test for attempt in last]

    def _errors_outside_tests(self) -> Iterator[Test]:
        """Those that no test shows. Most adapters also give a fixture's error to its tests, or list it twice."""
        for fixture in self._fixtures:
            children = [self._by_uuid[uuid] for uuid in fixture.children if uuid in self._by_uuid]
            cause = _first_line(fixture.test.message)
            if not any(self._accounts_for(child, fixture, cause) for child in children):
                fixture.test.name = fixture.test.test
                fixture.test.suite = children[0].suite if children else None
                fixture.test.test = " > ".join(texts([fixture.test.suite, fixture.test.name])) or None
                yield fixture.test
            self._shown.add(cause)
        for error in self._errors:
            cause = _first_line(error.message)
            if not self._shown & ({cause, cause.partition(" failed: ")[2]} - {""}):
                yield error

    def _accounts_for(self, child: Test, fixture: _Fixture, cause: str) -> bool:
        was_retried_since = self._retried_at.get(child, -1) >= fixture.start
        shows_it = bool(cause) and cause in (child.message or "")
        return was_retried_since or shows_it or (fixture.is_setup and child.status == "failed")


def _named_test(result: dict[str, Any], labels: dict[Any, str | None], parameters: list[dict[str, Any]]) -> Test:
    name = text(result.get("name"))
    full_name = text(result.get("fullName")) or name
    if not full_name:
        raise ValueError("not a result")
    # Playwright's and Cucumber-JVM's is a file and a line, which would change with every edit above it.
    if name and name not in full_name and (line := re.search(r"(?::[0-9]{1,9}){1,2}\Z", full_name)):
        full_name = " > ".join([*(texts(result.get("titlePath")) or [full_name[: line.start()]]), name])
    if shown := [each for each in parameters if each.get("mode") not in ("hidden", "masked")]:
        full_name += f"({_listed(shown, _LONGEST_VALUE)})"
    suites = texts([labels.get(level) for level in ("parentSuite", "suite", "subSuite")])
    suite = " > ".join(suites) or labels.get("testClass") or labels.get("feature") or labels.get("package")
    return Test(full_name, "passed", 0, suite, name)


def _tell_apart(tests: list[Test]) -> None:
    """Rows whose parameters are hidden or equal may still have titles of their own, which outlast numbers."""
    titles: dict[str | None, set[str | None]] = {}
    for test in tests:
        titles.setdefault(test.test, set()).add(test.name)
    for test in tests:
        if len(titles[test.test]) > 1:
            test.test = " > ".join(texts([test.test, test.name]))
    number_repeats(tests)


def _causes(entry: dict[str, Any]) -> Iterator[str]:
    """Of a result, even one that passed as it was expected to fail, and of its steps, which Playwright's hooks are."""
    if cause := _first_line(text((entry.get("statusDetails") or {}).get("message"))):
        yield cause
        for step in objects(entry.get("steps") or []):
            yield from _causes(step)


def _listed(parameters: list[dict[str, Any]], longest: int | None = None) -> str:
    values = ((each.get("name"), re.sub(_ADDRESS, "", str(each.get("value", "")))) for each in parameters)
    return ", ".join(sorted(f"{name}={' '.join(value[:longest].split())}" for name, value in values))


def _time(entry: dict[str, Any], key: str) -> float:
    """In milliseconds since 1970, or 0."""
    value = entry.get(key)
    return value if isinstance(value, int | float) and 0 < value < 10**14 else 0


def _first_line(message: str | None) -> str:
    return (message or "").strip().partition("\n")[0]
