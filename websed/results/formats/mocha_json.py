"""What Mocha's `json` reporter writes."""

from __future__ import annotations

from typing import Any

from websed.results.formats.json_values import count, moment, objects, seconds, text
from websed.results.json_format import JsonFormat
from websed.results.model import Run, Status, Test, Totals

# The list named "tests" has no statuses, and lacks the hooks that failed.
_LISTS: dict[str, Status] = {"passes": "passed", "failures": "failed", "pending": "skipped"}


class MochaJson(JsonFormat):
    title = "Mocha JSON"
    # Mochawesome has the same "stats", and other lists.
    sign = r'"stats"\s*:\s*\{(?=[^{}]{0,999}"passes")[^{}]{0,999}\}\s*,\s*"(?:tests|pending|failures|passes)"\s*:'

    def read(self, report: dict[str, Any], run: Run) -> None:
        for key, status in _LISTS.items():
            for entry in objects(report.get(key, [])):
                run.add(_test(entry, status, len(run.tests) + 1))

        stats = report["stats"]
        self.findings.note_time(moment(stats.get("end")))
        run.end(Totals(count(stats["passes"]), count(stats["failures"]), skipped=count(stats.get("pending"))))


def named_test(entry: dict[str, Any], status: Status, number: int) -> Test:
    name = text(entry.get("title"))
    full_name = text(entry.get("fullTitle")) or name
    suite = (full_name or "").removesuffix(name or "").rstrip()
    return Test(full_name, status, number, suite or None, name, duration=seconds(entry.get("duration"), 1000))


def _test(entry: dict[str, Any], status: Status, number: int) -> Test:
    test = named_test(entry, status, number)
    error = entry.get("err")
    if status == "failed" and isinstance(error, dict):
        test.message = text(error.get("message"))
        test.details = text(error.get("stack")) or test.message
    elif status == "passed" and count(entry.get("currentRetry")):
        test.kind = "flaky"
    return test
