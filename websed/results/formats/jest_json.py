"""What `jest --json` writes, and Vitest's `json` reporter."""

from __future__ import annotations

from typing import Any

from websed.results.formats.jest import CANNOT_RUN, SEPARATOR
from websed.results.formats.json_values import count, moment, objects, seconds, text, texts
from websed.results.json_format import JsonFormat
from websed.results.model import Problem, Run, Status, Test, Totals

_STATUSES: dict[str, Status] = {
    "passed": "passed",
    "failed": "failed",
    "pending": "skipped",
    "skipped": "skipped",
    "todo": "skipped",
    "disabled": "skipped",
}


class JestJson(JsonFormat):
    title = "Jest JSON"
    sign = r'"num(?:Failed|Total)TestSuites"\s*:'

    def read(self, report: dict[str, Any], run: Run) -> None:
        self.findings.note_time(moment(report.get("startTime")))
        is_vitest = "numRuntimeErrorTestSuites" not in report
        listed = 0
        for file in objects(report["testResults"]):
            entries = objects(file["assertionResults"])
            listed += len(entries)
            _add_file(file, entries, run)
            if is_vitest and any(entry["status"] == "pending" for entry in entries):  # to Jest, that is a skip
                run.fail(Problem("Some tests never finished.", 1))

        if report.get("wasInterrupted"):
            run.die(Problem("The run was interrupted.", 1))
        if listed < count(report.get("numTotalTests")):
            run.die(Problem("The report counts more tests than it has results for.", 1))
        if report["success"] is not True or count(report.get("numFailedTestSuites")):
            run.fail(Problem("The report says that the run failed.", 1))
        # The other totals are left out, since older Vitest counts skipped tests as passed too.
        run.end(Totals(failed=count(report["numFailedTests"])))


def _add_file(file: dict[str, Any], entries: list[dict[str, Any]], run: Run) -> None:
    path = text(file.get("name"))
    for entry in entries:
        run.add(_test(entry, path, len(run.tests) + 1))

    details = text(file.get("message")) or ""
    _, heading, cause = details.partition(f"● {CANNOT_RUN}\n")
    has_failed_test = any(entry["status"] == "failed" for entry in entries)
    if file.get("status") == "failed" and (heading or not has_failed_test):
        message = cause or details or "The file failed outside its tests."
        run.add(Test(path, "failed", len(run.tests) + 1, path, kind="error", message=message, details=details))


def _test(entry: dict[str, Any], path: str | None, number: int) -> Test:
    titles = [*texts(entry.get("ancestorTitles")), *texts(entry.get("title"))]
    full_name = SEPARATOR.join(texts([path, *titles]))
    test = Test(full_name or None, _STATUSES[entry["status"]], number, path, SEPARATOR.join(titles))
    test.duration = seconds(entry.get("duration"), 1000)

    errors = texts(entry.get("failureMessages"))
    if test.status == "failed":
        test.details = "\n\n".join(errors)
    elif test.status == "passed" and (errors or count(entry.get("invocations")) > 1):
        test.kind = "flaky"  # Jest counts the tries, and Vitest keeps their errors
    return test
