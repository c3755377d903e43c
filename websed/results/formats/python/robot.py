"""Robot Framework's output.xml."""

from __future__ import annotations

from datetime import datetime

from websed.results.format import Element, ElementFormat, Result
from websed.results.model import Test, Totals
from websed.results.parsing import count, qualified, seconds

_RESULTS: dict[str, Result] = {"PASS": "passed", "FAIL": "failure", "SKIP": "skipped", "NOT RUN": "skipped"}
# What `rebot --merge` leaves in the message of a test that failed and was run again.
_MERGED = "has been re-executed and results merged"
_OLD_FAILURE = ('Old status:</span> <span class="fail">', 'Old status: <span class="fail">')


class Robot(ElementFormat):
    title = "Robot Framework"
    roots = ("robot",)
    texts = ("test/status", "kw/status")

    def open(self, root: str) -> None:
        super().open(root)
        self._suites: list[tuple[str | None, int]] = []  # the full name of each open one, and its first test
        self._is_report = False  # a robot's description in URDF has the same root

    def opened(self, element: Element) -> None:
        if element.tag == "suite":
            self._is_report = True
            name = qualified(self._suite_name(), element.get("name"))
            self._suites.append((name, len(self.run.tests)))
        elif element.tag == "robot" and "generator" in element.attributes:
            self._is_report = True
        elif element.path == "total/stat":  # the last is "All Tests"
            stat = element.attributes
            self.stated = Totals(count(stat, "pass"), count(stat, "fail"), 0, count(stat, "skip"))

    def closed(self, element: Element) -> None:
        if element.tag == "suite":
            self._suites.pop()
        elif element.path == "test/status":
            self._add_test(element.parent, element)
        elif element.path == "suite/status":
            self._end_suite(element)
        elif element.path == "kw/status" and element.parent.path == "suite/kw":
            self._end_fixture(element)

    def close(self) -> None:
        super().close()
        if not self._is_report:
            self.run.discard()

    def _suite_name(self) -> str | None:
        return self._suites[-1][0] if self._suites else None

    def _add_test(self, element: Element, status: Element) -> None:
        suite, name = self._suite_name(), element.get("name")
        test = self.add(element, _RESULTS.get(status.get("status"), "error"), qualified(suite, name))
        test.suite, test.name = suite, name
        test.duration = _duration(status)
        text = status.text("test/status")
        if test.status != "passed":
            test.details = text
            test.message = _newest_message(text)
        elif _MERGED in text and any(literal in text for literal in _OLD_FAILURE):
            test.kind = "flaky"

    def _end_suite(self, status: Element) -> None:
        if len(self._suites) > 1:
            return
        start = _moment(status.get("starttime"))
        self.findings.note_time(start.isoformat() if start else status.get("start"))
        if status.get("status") == "FAIL":
            self.run.fail(self.problem("Robot Framework says that the suite failed."))

    def _end_fixture(self, status: Element) -> None:
        """A suite's tear-down decides for all its tests, which were written before it ran."""
        if status.parent.get("type").lower() != "teardown" or status.get("status") not in ("FAIL", "SKIP"):
            return
        result = _RESULTS[status.get("status")]
        self.budget.check()
        reason = status.text("kw/status")[:1000]
        message = f"The suite's teardown {'failed' if result == 'failure' else 'skipped it'}: {reason}"
        _, first = self._suites[-1]
        for test in self.run.tests[first:]:
            if test.status != "skipped":
                self._overrule(test, result, message)

    def _overrule(self, test: Test, result: Result, message: str) -> None:
        if test.status == "passed" or result == "skipped":
            test.message = message
        self.set_result(test, result)


def _newest_message(text: str) -> str:
    if _MERGED not in text:
        return text
    _, _, message = text.partition("New message:")
    return message.removeprefix("</span>").partition("<hr>")[0].removesuffix("<br>").strip()


def _duration(status: Element) -> float | None:
    if "elapsed" in status.attributes:  # since version 7
        return seconds(status.get("elapsed"))
    start, end = _moment(status.get("starttime")), _moment(status.get("endtime"))
    if start and end and start <= end:
        return (end - start).total_seconds()
    return None


def _moment(text: str) -> datetime | None:
    """Of `20260102 03:04:05.678`."""
    try:
        return datetime.fromisoformat(f"{text[:4]}-{text[4:6]}-{text[6:]}").replace(tzinfo=None)
    except ValueError:
        return None
