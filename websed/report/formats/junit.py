"""The newest run as JUnit XML, for a CI server's own test tab."""

from __future__ import annotations

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from websed.matching.markup import without_forbidden
from websed.records.values import shown
from websed.report.blocks import Report
from websed.report.formats.base import NO_REPORT, Format
from websed.report.newest import Record
from websed.results.model import BROKEN, BROKEN_TYPE, UNNAMED

_NO_PLATFORM = "tests"
_ELEMENT_OF_COUNT = {"failures": "failure", "errors": "error", "skipped": "skipped"}


class Junit(Format):
    def of_report(self, report: Report) -> str:
        newest = report.newest
        results = report.newest_results()
        is_red = any(result["status"] == "failed" for result in results)
        if newest.verdict != "passed" and not is_red:
            results.append(_broken(newest.problem or newest.title))
        return _document(results, newest.time)

    def of_failure(self, reason: str) -> str:
        return _document([_broken(f"{NO_REPORT}: {reason}")], None)


def _broken(message: str) -> Record:
    return {"test": BROKEN, "status": "failed", "kind": "broken", "message": message}


def _document(results: list[Record], time: str | None) -> str:
    platforms: dict[str, list[Record]] = {}
    for result in results:
        platforms.setdefault(shown(result.get("platform")), []).append(result)
    root = Element("testsuites")
    root.extend(_suite(platform, own, time) for platform, own in platforms.items())
    _add_totals(root)
    indent(root)
    return without_forbidden(f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n')


def _suite(platform: str, results: list[Record], time: str | None) -> Element:
    suite = Element("testsuite", name=platform or _NO_PLATFORM)
    if time:
        suite.set("timestamp", time)
    seen: Counter[tuple[str, str]] = Counter()
    # Failures come first, and so keep their names from one run to the next.
    for result in sorted(results, key=lambda result: result["status"] != "failed"):
        class_name, name = names = _names(platform, result)
        seen[names] += 1
        if seen[names] > 1:  # GitLab shows only one case of each name
            name = f"{name} ({seen[names]})"
        case = SubElement(suite, "testcase", classname=class_name, name=name)
        if isinstance(result.get("duration"), int | float):
            case.set("time", f"{result['duration']:.3f}")
        _add_outcome(case, result)
    _add_totals(suite)
    return suite


def _names(platform: str, result: Record) -> tuple[str, str]:
    """The class has the platform too, since the test tabs do not show a suite's name."""
    suite, name = shown(result.get("suite")), shown(result.get("name"))
    if not suite or not name:
        name = shown(result.get("test")) or UNNAMED
    return ".".join(filter(None, (platform, suite))) or _NO_PLATFORM, name


def _add_outcome(case: Element, result: Record) -> None:
    status, kind = result["status"], result.get("kind")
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
    message, details = shown(result.get("message")), shown(result.get("details"))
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
