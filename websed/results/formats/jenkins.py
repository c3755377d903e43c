"""What Jenkins gives at a build's `testReport/api/json`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from websed.results.formats.json_values import count, objects, seconds, text, texts
from websed.results.json_format import JsonFormat
from websed.results.model import Run, Status, Test, Totals

_STATUSES: dict[str, Status] = {
    "PASSED": "passed",
    "FIXED": "passed",
    "FAILED": "failed",
    "REGRESSION": "failed",
    "SKIPPED": "skipped",
}


class Jenkins(JsonFormat):
    title = "Jenkins' test report"
    sign = r'\A\{\s*"_class"\s*:\s*"[\w.]+\.(?:\w*TestResult|\w*AggregatedReport)"'

    def read(self, report: dict[str, Any], run: Run) -> None:
        for number, case in enumerate(_cases(report), 1):
            run.add(_test(case, number))
        failed, skipped = count(report["failCount"]), count(report["skipCount"])
        if "passCount" in report:
            passed = count(report["passCount"])
        else:
            passed = count(report["totalCount"] - failed - skipped)
        run.end(Totals(passed, failed, skipped=skipped))


def _cases(report: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A Maven or matrix job has a report within it for each module or configuration."""
    for suite in objects(report.get("suites", [])):
        yield from objects(suite["cases"])
    for child in objects(report.get("childReports", [])):
        yield from _cases(child["result"] or {})


def _test(case: dict[str, Any], number: int) -> Test:
    suite, name = text(case.get("className")), text(case["name"])
    test = Test(".".join(texts([suite, name])) or None, _STATUSES[case["status"]], number, suite, name)
    test.duration = seconds(case.get("duration"))
    if test.status == "failed":
        test.message = text(case.get("errorDetails"))
        test.details = text(case.get("errorStackTrace")) or test.message
    elif test.status == "skipped":
        test.message = text(case.get("skippedMessage"))
    return test
