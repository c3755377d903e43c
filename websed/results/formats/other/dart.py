"""The JSON reporter of Dart's test package: `dart test --reporter json`, and `flutter test --machine`."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field

from websed.results.format import Event, Found, JsonLines, number_at, object_at, on, text_at
from websed.results.model import Test

_SEE_ABOVE = "Test failed. See exception logs above."


@dataclass
class _DartCase:
    test: Test
    started: float | None  # in milliseconds
    is_shown: bool = False  # loading a file, and setUpAll, are hidden unless they fail
    is_done: bool = False
    is_retried: bool = False
    output: list[str] = field(default_factory=list)


class DartJson(JsonLines):
    title = "dart test"

    def reset(self) -> None:
        self._suites: dict[float | None, str] = {}
        self._cases: dict[float | None, _DartCase] = {}
        self._names: Counter[str] = Counter()

    @on(r'\{ ?"', '"protocolVersion"', '"suiteID"', '"testID"', '"suite":', '"success":')
    def _event(self, found: Found) -> None:
        self.read_events()

    def note_unreadable(self) -> None:
        if self.is_running and '"testID"' in self.log.text:
            self.running().die(self.problem("A line of dart test's JSON is cut short or damaged."))

    def take(self, event: Event) -> bool:
        kind = text_at(event, "type")
        case = self._cases.get(number_at(event, "testID"))
        if kind == "start" and "protocolVersion" in event and "time" in event:
            self._keep_output()
            self.begin()
        elif kind == "testStart" and "suiteID" in object_at(event, "test"):
            self._start(object_at(event, "test"), number_at(event, "time"))
        elif kind == "suite" and self.is_running:
            self._name_suite(object_at(event, "suite"))
        elif kind == "done" and self.is_running:
            self._end(event.get("success"))
        elif kind == "print" and case:
            self.log.keep(case.output, text_at(event, "message"))
            case.is_retried |= case.output[-1].startswith("Retry: ")
        elif kind == "error" and case:
            self._fail(case, event)
        elif kind == "testDone" and case:
            self._finish(case, event)
        else:
            return self.is_running and kind in ("group", "allSuites", "debug")
        return True

    def close(self) -> None:
        self._keep_output()

    def _keep_output(self) -> None:
        for case in self._cases.values():
            if case.test.status == "failed":
                case.test.details = "\n".join(case.output)

    def _name_suite(self, suite: Event) -> None:
        name = text_at(suite, "path")
        platform = text_at(suite, "platform")
        if platform not in ("vm", ""):
            name += f" [{platform}]"
        self._suites[number_at(suite, "id")] = name

    def _start(self, described: Event, time: float | None) -> None:
        if not self.is_running:
            self._keep_output()
            self.begin()
        suite = self._suites.get(number_at(described, "suiteID"))
        name = text_at(described, "name")
        full_name = ": ".join(filter(None, [suite, name]))
        if suite and name.startswith("loading ") and not described.get("groupIDs"):
            full_name = name = suite
        self._names[full_name] += 1
        if self._names[full_name] > 1:  # Dart lets tests share a name, and runs those of one file in order
            full_name += f" ({self._names[full_name]})"
        test = Test(full_name, "passed", self.log.number, suite, name)
        test.message = text_at(object_at(described, "metadata"), "skipReason")
        self._cases[number_at(described, "id")] = _DartCase(test, time)

    def _show(self, case: _DartCase) -> None:
        if self.run and not case.is_shown:
            self.run.add(case.test)
            case.is_shown = True

    def _fail(self, case: _DartCase, event: Event) -> None:
        """An error may come after the test is done, and fails it all the same."""
        test = case.test
        error = text_at(event, "error")
        if test.status != "failed":
            test.status = "failed"
            test.kind = "failure" if event.get("isFailure") else "error"
            test.message = _message(error, case.output)
        self.log.keep(case.output, error.rstrip())
        self.log.keep(case.output, text_at(event, "stackTrace"))
        self._show(case)

    def _finish(self, case: _DartCase, event: Event) -> None:
        test = case.test
        result = text_at(event, "result")
        time = number_at(event, "time")
        case.is_done = True
        if time is not None and case.started is not None:
            test.duration = max(time - case.started, 0) / 1000
        if result != "success":
            test.status = "failed"
            test.kind = "failure" if result == "failure" else "error"
        elif test.status == "failed" and case.is_retried:
            test.status = "passed"
            test.kind = "flaky"
        elif test.status == "passed" and event.get("skipped"):
            test.status = "skipped"
        if test.status != "failed":
            self.log.forget(case.output)
            case.is_retried = False
        if test.status == "failed" or not event.get("hidden"):
            self._show(case)

    def _end(self, success: object) -> None:
        run = self.running()
        run.end()
        if success is None or not all(case.is_done for case in self._cases.values()):
            run.die(self.problem("The Dart tests were stopped before all of them had finished."))
        elif success is not True:
            run.fail(self.problem("Dart says that the run failed."))


def _message(error: str, printed: list[str]) -> str:
    """The first paragraph, since a matcher puts what it expected and what it got on separate lines."""
    if error.startswith(_SEE_ABOVE):  # Flutter has printed the cause, below a banner
        causes = (re.search(r"(?m)^The following .*\n(?:.*:\n)??((?:.+\n?){1,3})", text) for text in printed)
        error = next((cause[1] for cause in causes if cause), error)
    return " ".join(error.strip().partition("\n\n")[0].split())
