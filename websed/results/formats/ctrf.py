"""The Common Test Report Format, which reporters for many tools write."""

from __future__ import annotations

from typing import Any

from websed.results.formats.json_values import count, moment, objects, seconds, text, texts
from websed.results.json_format import JsonFormat
from websed.results.model import Problem, Run, Status, Test, Totals

_STATUSES: dict[str, Status] = {
    "passed": "passed",
    "failed": "failed",
    "skipped": "skipped",
    "pending": "skipped",
    "other": "skipped",
}
# Where a reporter has no word but "other" for these, it keeps the tool's own in `rawStatus`.
_RED_RAW_STATUSES = ("error", "errored", "broken", "aborted", "timedout", "timeout", "interrupted")


class Ctrf(JsonFormat):
    title = "CTRF"
    sign = r'"reportFormat"\s*:\s*"CTRF"|"results"\s*:\s*\{\s*"tool"\s*:\s*\{'

    def read(self, report: dict[str, Any], run: Run) -> None:
        results = report["results"]
        for number, entry in enumerate(objects(results["tests"]), 1):
            run.add(_test(entry, number))

        summary = results["summary"]
        self.findings.note_time(moment(summary.get("stop")))
        passed, failed = count(summary["passed"]), count(summary["failed"])
        skipped = count(summary.get("skipped")) + count(summary.get("pending"))
        if count(summary.get("tests")) > max(len(run.tests), passed + failed + skipped + count(summary.get("other"))):
            run.die(Problem("The report counts more tests than it has results for.", 1))
        run.end(Totals(passed, failed, skipped=skipped))


def _test(entry: dict[str, Any], number: int) -> Test:
    name = text(entry["name"])
    suite = " > ".join(texts(entry.get("suite"))) or text(entry.get("filePath"))
    test = Test(" > ".join(texts([suite, name])) or None, _STATUSES[entry["status"]], number, suite, name)
    test.duration = seconds(entry.get("duration"), 1000)

    raw_status = text(entry.get("rawStatus")) or ""
    if entry["status"] == "other" and raw_status.lower() in _RED_RAW_STATUSES:
        test.status, test.kind = "failed", "error"
    if test.status != "passed":
        test.message = text(entry.get("message"))
        test.details = _details(test.message or "", text(entry.get("trace")) or "")
    elif entry.get("flaky") is True or count(entry.get("retries")):
        test.kind = "flaky"
    return test


def _details(message: str, trace: str) -> str:
    if message in trace:
        return trace
    return f"{message}\n{trace}"
