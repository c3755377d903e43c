"""What a format of the report must give."""

from __future__ import annotations

from websed.report.blocks import Report

NO_REPORT = "No report could be made"


class Format:
    def of_report(self, report: Report) -> str:
        raise NotImplementedError

    def of_failure(self, reason: str) -> str:
        """What takes the place of an earlier report, when no new one can be made."""
        raise NotImplementedError
