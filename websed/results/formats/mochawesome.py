"""What Mochawesome writes for Mocha and Cypress, and what mochawesome-merge makes of several such reports."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from websed.results.formats.json_values import count, moment, objects, text, texts
from websed.results.formats.mocha_json import named_test
from websed.results.json_format import JsonFormat
from websed.results.model import Problem, Run, Status, Test, Totals


class Mochawesome(JsonFormat):
    title = "Mochawesome JSON"
    sign = r'"stats"\s*:\s*\{[^{}]{0,999}"(?:testsRegistered|passPercent)"\s*:'

    def read(self, report: dict[str, Any], run: Run) -> None:
        # Before version 4 there was one root suite. A root with no test is `false`.
        roots = report["results"] if "results" in report else [report["suites"]]
        listed = 0
        for suite in _suites([root for root in roots if root is not False]):
            tests = objects(suite["tests"])
            listed += len(tests)
            for entry in (*_failed_hooks(suite, "beforeHooks"), *tests, *_failed_hooks(suite, "afterHooks")):
                run.add(_test(entry, len(run.tests) + 1))

        stats = report["stats"]
        self.findings.note_time(moment(stats.get("end")))
        if count(stats.get("testsRegistered")) > listed:
            run.die(Problem("The report counts more tests than it has results for.", 1))
        # Mochawesome moves failed hooks from Mocha's count to "other", which can leave either below zero.
        run.end(Totals(failed=count(stats["failures"] + stats.get("other", 0))))


def _suites(suites: object) -> Iterator[dict[str, Any]]:
    for suite in objects(suites):
        yield suite
        yield from _suites(suite["suites"])


def _failed_hooks(suite: dict[str, Any], key: str) -> list[dict[str, Any]]:
    return [hook for hook in objects(suite.get(key, [])) if _status(hook) == "failed"]


def _status(entry: dict[str, Any]) -> Status:
    if entry.get("fail") or entry.get("state") == "failed":
        return "failed"
    return "passed" if entry["pass"] is True else "skipped"


def _test(entry: dict[str, Any], number: int) -> Test:
    test = named_test(entry, _status(entry), number)
    error = entry.get("err")
    if test.status == "failed" and isinstance(error, dict):
        test.message = text(error.get("message"))
        test.details = "\n\n".join(texts([text(error.get("estack")) or test.message, error.get("diff")]))
    return test
