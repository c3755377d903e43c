"""JSON reports that belong to no one language: CTRF, Jenkins' and Cucumber's."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from websed.results.format import JsonFormat
from websed.results.model import Problem, Status, Test, ToolRun, Totals
from websed.results.parsing import json_count, moment, number_repeats, objects, seconds, text, texts

_CTRF_STATUSES: dict[str, Status] = {
    "passed": "passed",
    "failed": "failed",
    "skipped": "skipped",
    "pending": "skipped",
    "other": "skipped",
}
# Where a reporter has no word but "other" for these, it keeps the tool's own in `rawStatus`.
_RED_RAW_STATUSES = ("error", "errored", "broken", "aborted", "timedout", "timeout", "interrupted")

_JENKINS_STATUSES: dict[str, Status] = {
    "PASSED": "passed",
    "FIXED": "passed",
    "FAILED": "failed",
    "REGRESSION": "failed",
    "SKIPPED": "skipped",
}

_CUCUMBER_STATUSES: dict[str, Status] = {
    **dict.fromkeys(("passed", "xpassed", "pending_warn"), "passed"),
    **dict.fromkeys(("skipped", "xfailed", "untested", "untested_pending", "untested_undefined"), "skipped"),
    **dict.fromkeys(("failed", "error", "hook_error", "cleanup_error"), "failed"),
    **dict.fromkeys(("undefined", "pending", "ambiguous", "unknown"), "failed"),
}
_CUCUMBER_CAUSES = {"hook_error": "A hook failed.", "cleanup_error": "A clean-up failed."}
_NANOSECONDS = 10**9


class Ctrf(JsonFormat):
    """The Common Test Report Format, which reporters for many tools write."""

    title = "CTRF"
    signature = r'"reportFormat"\s*:\s*"CTRF"|"results"\s*:\s*\{\s*"tool"\s*:\s*\{'

    def read(self, report: dict[str, Any], run: ToolRun) -> None:
        results = report["results"]
        for number, entry in enumerate(objects(results["tests"]), 1):
            run.add(_ctrf_test(entry, number))

        summary = results["summary"]
        self.findings.note_time(moment(summary.get("stop")))
        passed, failed = json_count(summary["passed"]), json_count(summary["failed"])
        skipped = json_count(summary.get("skipped")) + json_count(summary.get("pending"))
        if json_count(summary.get("tests")) > max(
            len(run.tests), passed + failed + skipped + json_count(summary.get("other"))
        ):
            run.die(Problem("The report counts more tests than it has results for.", 1))
        run.end(Totals(passed, failed, skipped=skipped))


def _ctrf_test(entry: dict[str, Any], number: int) -> Test:
    name = text(entry["name"])
    suite = " > ".join(texts(entry.get("suite"))) or text(entry.get("filePath"))
    test = Test(" > ".join(texts([suite, name])) or None, _CTRF_STATUSES[entry["status"]], number, suite, name)
    test.duration = seconds(entry.get("duration"), 1000)

    raw_status = text(entry.get("rawStatus")) or ""
    if entry["status"] == "other" and raw_status.lower() in _RED_RAW_STATUSES:
        test.status, test.kind = "failed", "error"
    if test.status != "passed":
        test.message = text(entry.get("message"))
        test.details = _details(test.message or "", text(entry.get("trace")) or "")
    elif entry.get("flaky") is True or json_count(entry.get("retries")):
        test.kind = "flaky"
    return test


def _details(message: str, trace: str) -> str:
    if message in trace:
        return trace
    return f"{message}\n{trace}"


class Jenkins(JsonFormat):
    """What Jenkins gives at a build's `testReport/api/json`."""

    title = "Jenkins' test report"
    signature = r'\A\{\s*"_class"\s*:\s*"[\w.]+\.(?:\w*TestResult|\w*AggregatedReport)"'

    def read(self, report: dict[str, Any], run: ToolRun) -> None:
        for number, case in enumerate(_cases(report), 1):
            run.add(_jenkins_test(case, number))
        failed, skipped = json_count(report["failCount"]), json_count(report["skipCount"])
        if "passCount" in report:
            passed = json_count(report["passCount"])
        else:
            passed = json_count(report["totalCount"] - failed - skipped)
        run.end(Totals(passed, failed, skipped=skipped))


def _cases(report: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A Maven or matrix job has a report within it for each module or configuration."""
    for suite in objects(report.get("suites", [])):
        yield from objects(suite["cases"])
    for child in objects(report.get("childReports", [])):
        yield from _cases(child["result"] or {})


def _jenkins_test(case: dict[str, Any], number: int) -> Test:
    suite, name = text(case.get("className")), text(case["name"])
    test = Test(".".join(texts([suite, name])) or None, _JENKINS_STATUSES[case["status"]], number, suite, name)
    test.duration = seconds(case.get("duration"))
    if test.status == "failed":
        test.message = text(case.get("errorDetails"))
        test.details = text(case.get("errorStackTrace")) or test.message
    elif test.status == "skipped":
        test.message = text(case.get("skippedMessage"))
    return test


class _ScenarioStep(NamedTuple):
    title: str | None  # None for a hook
    word: str  # its status, in the tool's words
    result: dict[str, Any]


class CucumberJson(JsonFormat):
    """The JSON report of Cucumber for JavaScript, the JVM and Ruby, and behave's variant of it."""

    title = "Cucumber JSON"
    opener = "["
    # Cucumber-JVM may put a hook's screenshot before the first keyword.
    signature = (
        r'\A\[\s*\{[^{}]{0,999}"keyword"\s*:\s*"Feature"'
        r'|(?s:\A(?=.*?"elements"\s*:\s*\[\s*\{)'
        r'(?=.*?(?:"keyword"\s*:\s*"[^"]{1,40}".{0,4000}?"steps"|"start_timestamp"|"(?:before|after|steps)"\s*:\s*\[\s*\{\s*'
        r'"(?:result|match|embeddings|output|keyword|arguments)")))\[\s*\{\s*"\w+"'
    )

    def read(self, report: Any, run: ToolRun) -> None:
        for feature in objects(report):
            self._read_feature(feature, run)
        number_repeats(run.tests)
        run.end()

    def _read_feature(self, feature: dict[str, Any], run: ToolRun) -> None:
        suite = text(feature.get("name")) or text(feature.get("uri"))
        per_second = 1 if "location" in feature else _NANOSECONDS  # only behave gives a location
        first = len(run.tests)
        for scenario, steps in _scenarios(feature):
            self.findings.note_time(moment(scenario.get("start_timestamp")))
            words = texts(scenario.get("status")) or [step.word for step in steps]
            if "untested" in words:
                run.fail(Problem("Some scenarios never ran.", len(run.tests) + 1))
            test = run.add(_cucumber_test(suite, scenario, steps, len(run.tests) + 1))
            durations = [seconds(step.result.get("duration"), per_second) for step in steps]
            test.duration = sum(filter(None, durations)) or None

        word = feature.get("status") or "passed"
        if _CUCUMBER_STATUSES[word] == "failed" and not any(test.status == "failed" for test in run.tests[first:]):
            message = _CUCUMBER_CAUSES.get(word, "The feature failed outside its scenarios.")
            run.add(Test(suite, "failed", len(run.tests) + 1, suite, kind="error", message=message))


def _scenarios(feature: dict[str, Any]) -> Iterator[tuple[dict[str, Any], list[_ScenarioStep]]]:
    """Each with its steps and hooks. Those of a background belong to the scenario after it."""
    background: list[_ScenarioStep] = []
    for element in objects(feature.get("elements") or []):
        steps = list(_steps(element))
        has_run = any(step.result for step in steps)
        if element.get("type") == "background":
            background += steps if has_run else []  # behave lists it once, and its results with each scenario
        elif has_run or element.get("type") != "scenario_outline":  # old versions list an outline before its rows
            yield element, background + steps
            background = []
    if any(_CUCUMBER_STATUSES[step.word] == "failed" for step in background):
        yield {"name": "Background"}, background


def _steps(element: dict[str, Any]) -> Iterator[_ScenarioStep]:
    yield from _hooks(element, "before")
    for step in objects(element.get("steps") or []):
        yield from _hooks(step, "before")
        title = " ".join(part.strip() for part in texts([step.get("keyword"), step.get("name")]))
        yield _step(None if step.get("hidden") else title, step)  # cucumber-js lists a hook as a hidden step
        yield from _hooks(step, "after")
    yield from _hooks(element, "after")


def _hooks(owner: dict[str, Any], when: str) -> list[_ScenarioStep]:
    return [_step(None, hook) for hook in objects(owner.get(when) or []) if hook.get("result")]


def _step(title: str | None, entry: dict[str, Any]) -> _ScenarioStep:
    result = entry.get("result") or {}
    return _ScenarioStep(title, result.get("status", "untested").lower(), result)


def _cucumber_test(suite: str | None, scenario: dict[str, Any], steps: list[_ScenarioStep], number: int) -> Test:
    name = text(scenario.get("name")) or text(scenario.get("keyword"))
    test = Test(" > ".join(texts([suite, name])) or None, "passed", number, suite, name)
    word = scenario.get("status")  # only behave gives one
    red = [step for step in steps if _CUCUMBER_STATUSES[step.word] == "failed"]
    if red:
        test.status = "failed"
        test.kind = "failure" if red[0].title is not None and red[0].word == "failed" else "error"
        test.message = _error(red[0])
        test.details = "\n\n".join(f"{step.title or 'In a hook'}\n{_error(step)}" for step in red)
    elif word:
        test.status = _CUCUMBER_STATUSES[word]
        if test.status == "failed":
            test.kind, test.message = "error", _CUCUMBER_CAUSES.get(word, "It failed outside its steps.")
    elif any(_CUCUMBER_STATUSES[step.word] == "skipped" for step in steps):
        test.status = "skipped"
    return test


def _error(step: _ScenarioStep) -> str:
    if message := "\n".join(texts(step.result.get("error_message"))):  # behave gives a list of lines
        return message
    if step.title is None:
        return "A hook failed."
    what = "failed" if step.word in ("failed", "error") else f"is {step.word}"
    return f"The step {what}: {step.title}"
