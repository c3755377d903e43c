"""What one Maven build has said of its tests. Modules may run side by side, so it is put together only at the end."""

from __future__ import annotations

import re
from collections import Counter

from websed.results.formats.build_tools import added, pass_on_retry, red
from websed.results.model import Run, Test, Totals

_CLASS = r"(?:[a-z_][\w$]*\.)*[A-Z][\w$]*"


def named(text: str, line: int, running: str | None) -> Test:
    """A failed test, from any way that Surefire has spelled one. `running` is the class that it was listed under."""
    suite, name = _parts(text, running)
    test = ".".join(filter(None, (suite, name)))
    return Test(test or None, "failed", line, suite, name)


def _parts(text: str, running: str | None) -> tuple[str | None, str | None]:
    # adds(shop.CartTest), unless the brackets hold the type of a parameter: adds(String)
    if found := re.fullmatch(r"(.+)\(([\w.$]+)\)", text):
        name, suite = found.groups()
        if "." in suite or suite == running or (running is None and "." not in name):
            return suite, name.removeprefix(f"{suite}.") if name != suite else None
    if text == running or ("." in text and re.fullmatch(_CLASS, text) and not text.startswith(f"{running}.")):
        return text, None  # the class could not be set up
    if running and text.startswith(f"{running}."):
        return running, text[len(running) + 1 :]
    if found := re.fullmatch(rf"({_CLASS})[.#](.+)", text):
        return found[1], found[2]
    return running, text or None


def _short_name(test: Test) -> tuple[str, str]:
    """As much of a name as the closing lists always give: no package, and no parameters."""
    return (test.suite or "").rpartition(".")[2], re.split(r"[(\[{ ]", test.name or "")[0]


class Build:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.project: str | None = None
        self.has_verdict_due = False  # with -q, no line says how the build ended
        self.has_failed = False
        self.has_tests = False
        self.is_testing = False
        self.has_begun_class = False
        self.running_class: str | None = None
        self.inner: list[Build] = []  # those that its tests started
        self.reported: list[Test] = []  # as they ran
        self.listed: list[Test] = []  # under a module's results
        self.rerun: set[str | None] = set()
        self.flaky: dict[str | None, Test] = {}
        self.flakes = 0
        self._modules = Totals()
        self._classes = Totals()  # of the module whose totals are yet to come

    def start_testing(self) -> None:
        self.has_tests = self.is_testing = True

    def count_class(self, totals: Totals) -> None:
        self.has_begun_class = True
        self._classes = added(self._classes, totals)

    def count_module(self, totals: Totals) -> None:
        self._modules = added(self._modules, totals)
        self._classes = Totals()
        self.has_tests = True
        self.is_testing = False

    def close(self) -> None:
        totals = self.run.totals = added(self._modules, self._classes)
        failures = self._last_failures(totals)
        still_failing = [test for test in failures if test.status == "failed"]
        room = max(red(totals) - len(still_failing), 0)
        failed_once = {test.test for test in failures}
        passes = [test for test in self.reported if test.status == "passed" and test.test not in failed_once]
        flaky = [test for test in failures if test.status == "passed"]
        tests = [*passes, *flaky, *still_failing, *self._only_listed(still_failing)[:room]]
        self.run.tests += sorted(tests, key=lambda test: test.line)

    def _last_failures(self, totals: Totals) -> list[Test]:
        """One for each test that failed at all. Those that then passed are marked so."""
        all_passed_in_the_end = self.flakes > 0 and not red(totals) and not self.is_testing
        failures = []
        retried = {} if all_passed_in_the_end and self.reported else dict(self.flaky)
        for test in self.reported:
            if test.status != "failed":
                continue
            if all_passed_in_the_end or test.test in self.rerun:
                retried[test.test] = test
            else:
                failures.append(test)
        for name, test in retried.items():
            if all_passed_in_the_end or name in self.flaky:
                pass_on_retry(test)
        return [*failures, *retried.values()]

    def _only_listed(self, failures: list[Test]) -> list[Test]:
        """Before 2.12, Surefire names a failure only in its closing lists."""
        known = Counter(map(_short_name, failures))
        others = []
        for test in self.listed:
            name = _short_name(test)
            known[name] -= 1
            if known[name] < 0:
                others.append(test)
        return others
