"""What `rspec --format json` writes."""

from __future__ import annotations

import re
from typing import Any

from websed.results.formats.json_values import count, objects, seconds, text, texts
from websed.results.formats.rspec import OUTSIDE_ERROR, message_of
from websed.results.json_format import JsonFormat
from websed.results.model import Problem, Run, Status, Test, Totals

_STATUSES: dict[str, Status] = {"passed": "passed", "failed": "failed", "pending": "skipped"}


class RspecJson(JsonFormat):
    title = "RSpec JSON"
    sign = (
        r'"full_description"\s*:\s*"(?:[^"\\]|\\.){0,4000}"\s*,\s*"status"'
        r'|"summary_line"\s*:\s*"\d+ example'
        r'|^\{\s*"version"\s*:\s*"[^"]{1,30}"\s*,\s*(?:"seed"\s*:\s*\d+\s*,\s*)?"messages"\s*:\s*\[\s*"\\n'
    )

    def read(self, report: dict[str, Any], run: Run) -> None:
        for number, example in enumerate(objects(report["examples"]), 1):
            run.add(_test(example, number))
        for message in texts(report.get("messages")):
            heading, *lines = message.strip().split("\n")
            if found := re.match(OUTSIDE_ERROR, heading):
                place = found["file"] or found["hook"]
                error = Test(place, "failed", len(run.tests) + 1, found["file"], kind="error", details=message)
                error.message = message_of(lines)
                run.add(error)

        summary = report["summary"]
        failed, pending = count(summary["failure_count"]), count(summary.get("pending_count"))
        errors = count(summary.get("errors_outside_of_examples_count"))
        if count(summary["example_count"]) > len(report["examples"]):
            run.die(Problem("The report counts more tests than it has results for.", 1))
        run.end(Totals(failed=failed, errors=errors, skipped=pending))


def _test(example: dict[str, Any], number: int) -> Test:
    test = Test(text(example["full_description"]), _STATUSES[example["status"]], number)
    test.suite = text(example.get("file_path"))
    test.duration = seconds(example.get("run_time"))
    test.message = text(example.get("pending_message"))

    exception = example.get("exception")
    if test.status == "failed" and isinstance(exception, dict):
        kind = text(exception.get("class")) or ""
        message = text(exception.get("message")) or ""
        test.details = "\n".join([f"{kind}:", message, *texts(exception.get("backtrace"))])
        test.message = message_of(message.split("\n"))
        if not kind.startswith("RSpec::"):  # the class of a failed expectation says nothing
            test.message = ": ".join(texts([kind, test.message]))
    return test
