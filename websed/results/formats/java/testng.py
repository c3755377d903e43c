"""TestNG's testng-results.xml."""

from __future__ import annotations

import re

from websed.results.format import Element, ElementFormat, Result
from websed.results.model import Test, Totals
from websed.results.parsing import LONGEST_SCOPE, count, qualified, seconds

_RESULTS: dict[str, Result] = {"PASS": "passed", "FAIL": "failure", "SKIP": "skipped"}
_MESSAGE = "exception/message"
_TRACES = ("exception/full-stacktrace", "exception/short-stacktrace")
_PARAMETER = "param/value"
# As in `shop.Cart@6d06d69c`, which differs in each run.
_IDENTITY_HASH = r"(?<=[\w;])@[0-9a-f]{5,8}\b(?!\.\w)"


class Testng(ElementFormat):
    title = "TestNG"
    roots = ("testng-results",)
    texts = (_MESSAGE, *_TRACES, _PARAMETER)
    holders = ("test-method",)

    def open(self, root: str) -> None:
        super().open(root)
        self._parameters: list[str] = []
        self._retried: dict[str | None, Test] = {}

    def opened(self, element: Element) -> None:
        if element.tag == "test-method":
            self._parameters = []
            self._add_method(element)
        elif element.tag == "suite":
            self.findings.note_time(element.get("started-at"))
        elif element.tag == "testng-results":
            header = element.attributes
            self.stated = Totals(count(header, "passed"), count(header, "failed"), 0, count(header, "skipped"))

    def closed(self, element: Element) -> None:
        if element.path == _PARAMETER:
            self._parameters.append(re.sub(_IDENTITY_HASH, "", element.text(_PARAMETER)) or "null")
        elif element.test:
            self._end_method(element, element.test)

    def close(self) -> None:
        # The attempts at a test are listed in no sure order.
        last_attempts = {test.test: test for test in self.run.tests}
        for name, attempt in self._retried.items():
            last = last_attempts.get(name)
            if last is None:
                self.set_result(self.run.add(attempt), "failure")
            elif last.status == "passed":
                last.kind, last.message = "flaky", attempt.message
        super().close()

    def _add_method(self, method: Element) -> None:
        result = _RESULTS.get(method.get("status"), "error")
        if method.get("is-config") == "true":  # a set-up or tear-down is no test, unless it fails
            if result in ("passed", "skipped"):
                return
            result = "error"
        classname = method.parent.get("name")[:LONGEST_SCOPE]
        test = self.add(method, result, None)
        test.suite = classname or None
        test.name = method.get("name")
        instance = re.sub(_IDENTITY_HASH, "", method.get("test-instance-name"))
        if instance not in ("", classname, test.name):
            test.name += f"[{instance}]"
        test.test = _full_name(method, test)
        test.duration = seconds(method.get("duration-ms"), 1000)

    def _end_method(self, method: Element, test: Test) -> None:
        # A set-up's parameters are TestNG's own objects.
        if self._parameters and method.get("is-config") != "true":
            test.name = f"{test.name}({', '.join(self._parameters)})"
            test.test = _full_name(method, test)
        if test.status != "passed":  # one that passed may show the exception that it expected
            test.message = method.text(_MESSAGE)
            test.details = method.text(_TRACES[0]) or method.text(_TRACES[1], _MESSAGE)
        if method.get("retried") == "true" and self.run.tests[-1:] == [test]:
            self._retried[test.test] = self.run.tests.pop()


def _full_name(method: Element, test: Test) -> str | None:
    """One class may run in several <test> elements, as for each browser."""
    context = method.parent.parent.get("name")[:LONGEST_SCOPE]
    name = qualified(test.suite, test.name)
    return f"{context}: {name}" if context else name
