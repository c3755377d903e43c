"""The report in plain text, made to fit a screen."""

from __future__ import annotations

import re

from websed.output.escaping.base import Escaper
from websed.report.blocks import Report
from websed.report.formats.base import NO_REPORT, Format

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# A CI server obeys such text in a job's log: GitHub's ::error:: and ##[error], Azure's ##vso[, TeamCity's ##teamcity[.
_CI_COMMAND = re.compile(r"(?m)^([^\S\n]*:)(?=:)|(#)(?=#\w*\[)")


class Terminal(Format):
    def of_report(self, report: Report) -> str:
        return _inert(report.text("report-terminal", Escaper()))

    def of_failure(self, reason: str) -> str:
        return _inert(f"{NO_REPORT}: {reason}\n")


def _inert(text: str) -> str:
    """Even through a pipe, since a CI's log viewer acts as a terminal does."""
    return _CI_COMMAND.sub(r"\1\2 ", _CONTROLS.sub("\ufffd", text))
