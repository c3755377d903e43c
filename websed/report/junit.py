"""Writes the judged run as JUnit XML, for a CI server's own test tab."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from websed.matching.markup import without_forbidden
from websed.records.values import shown
from websed.report.model import Result, TestHistory
from websed.report.records import problem_of, time_of
from websed.report.report import Report
from websed.results.model import BROKEN, BROKEN_TYPE, UNNAMED

_NO_PLATFORM = "tests"
_ELEMENT_OF_COUNT = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(report: Report) -> str:
    """A suite for each platform. An accepted failure is skipped. A run that exits 4 has a failure or an error."""
    run = report.summary
    platforms = {platform: list(results) for platform, results in run.run.platforms.items()}
    accepted = report.acceptance.reasons if report.accept else {}
    reasons = {(test.platform, test.test): _reason(test, report) for test in accepted}
    for own in platforms.values() if reasons else ():
        own[:] = [_as_accepted(each, reasons.get((each.platform, shown(each.test)))) for each in own]
    is_red = any(result.status == "failed" for own in platforms.values() for result in own)
    if not report.is_acceptable and not is_red:
        platforms.setdefault("", []).append(_broken(problem_of(run) or run.verdict))
    return _document(platforms, time_of(run))


def _reason(test: TestHistory, report: Report) -> str:
    row = report.known_row(test)
    return (
        f"Known failure ({row.text})" if row and report.acceptance.reasons[test] == "known" else "Fails on the base too"
    )


def _as_accepted(result: Result, reason: str | None) -> Result:
    if not reason or result.status != "failed":
        return result
    return replace(result, status="skipped", message=": ".join(filter(None, (reason, result.message))))


def junit_of_failure(message: str) -> str:
    return _document({"": [_broken(message)]}, None)


def _broken(message: str) -> Result:
    return Result(BROKEN, None, None, "failed", "broken", None, message, None, None, None, "", "", None, None, None, {})


def _document(platforms: Mapping[str, Iterable[Result]], time: str | None) -> str:
    root = Element("testsuites")
    root.extend(_suite(platform, own, time) for platform, own in platforms.items())
    _add_totals(root)
    indent(root)
    return without_forbidden(f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n')


def _suite(platform: str, results: Iterable[Result], time: str | None) -> Element:
    suite = Element("testsuite", name=platform or _NO_PLATFORM)
    if time:
        suite.set("timestamp", time)
    seen: Counter[tuple[str, str]] = Counter()
    # Failures come first, and so keep their names from one run to the next.
    for result in sorted(results, key=lambda result: result.status != "failed"):
        class_name, name = names = _names(platform, result)
        seen[names] += 1
        if seen[names] > 1:  # GitLab shows only one case of each name
            name = f"{name} ({seen[names]})"
        case = SubElement(suite, "testcase", classname=class_name, name=name)
        if result.duration is not None:
            case.set("time", f"{result.duration:.3f}")
        _add_outcome(case, result)
    _add_totals(suite)
    return suite


def _names(platform: str, result: Result) -> tuple[str, str]:
    """The class has the platform too, since the test tabs do not show a suite's name."""
    suite, name = shown(result.suite), shown(result.name)
    if not suite or not name:
        name = shown(result.test) or UNNAMED
    return ".".join(filter(None, (platform, suite))) or _NO_PLATFORM, name


def _add_outcome(case: Element, result: Result) -> None:
    status, kind = result.status, result.kind
    if status == "skipped":
        outcome = SubElement(case, "skipped")
    elif status == "passed" and kind == "flaky":
        outcome = SubElement(case, "flakyFailure")
    elif status == "passed":
        return
    elif kind == "broken":
        outcome = SubElement(case, "error", type=BROKEN_TYPE)
    else:
        outcome = SubElement(case, "error" if kind == "error" else "failure")
    message = " ".join(map(shown, filter(None, (result.message, result.headline))))
    details = shown(result.details)
    if message:
        outcome.set("message", message)
    outcome.text = details or message  # GitLab shows the text, and not the message


def _add_totals(element: Element) -> None:
    cases = list(element.iter("testcase"))
    outcomes = Counter(outcome.tag for case in cases for outcome in case)
    element.set("tests", str(len(cases)))
    for count, tag in _ELEMENT_OF_COUNT.items():
        element.set(count, str(outcomes[tag]))
    element.set("time", f"{sum(float(case.get('time', 0)) for case in cases):.3f}")
