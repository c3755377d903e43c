"""The report as JSON: the verdict, and the records of @runs and @history."""

from __future__ import annotations

from json import JSONEncoder

from websed.report.blocks import Report
from websed.report.formats.base import NO_REPORT, Format
from websed.report.newest import Record

_encode = JSONEncoder(ensure_ascii=False).encode


class Records(Format):
    def of_report(self, report: Report) -> str:
        tests = report.records("report:tests")
        return f'{{"verdict": "{report.newest.verdict}",\n"runs": {_list(report.runs)},\n"tests": {_list(tests)}}}\n'

    def of_failure(self, reason: str) -> str:
        return _encode({"verdict": "broken", "runs": [], "tests": [], "error": f"{NO_REPORT}: {reason}"}) + "\n"


def _list(records: list[Record]) -> str:
    """A record on each line."""
    return "[" + ",".join(f"\n  {_encode(record)}" for record in records) + "\n]"
