"""What `websed report` tells its user beyond the report, whose own words are meant for the author of a block."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator

from websed.errors import WebSedError, printable, quoted
from websed.records.documents import DocumentFacts
from websed.report.model import fault_of
from websed.report.report import Report
from websed.results.model import Fault
from websed.sources.document import FOLDER_MEND

_MOST_LINES = 3
_LONGEST_LINE = 2000
_OWN_PATTERN = r"-e 'record_line=^(?P<test>\S+) (?P<status>PASS|FAIL)'"


def hints_on(report: Report) -> Iterator[str]:
    """Says how to read a format of one's own, and how to type each line that the report suggests."""
    if document := _in_unknown_format(report):
        naming = "" if document.within is None else "name such files with a glob, and "  # patterns search no folder
        yield (
            f"if {quoted(document.path, 300)} has results in a format of your own, {naming}give a pattern for them, "
            f"as in {_OWN_PATTERN}; see docs/guides/own-format.md"
        )
    for document in report.runs[-1].documents:
        if document.error and document.error.mend == FOLDER_MEND:
            yield f"{quoted(document.path, 300)} is a folder; {FOLDER_MEND}"
            break
    lines = dict.fromkeys(re.findall(r"`(@(?:expect|order) [^`\n]+)`", "\n".join(report.summary.problems)))
    for line in list(lines)[:_MOST_LINES]:
        line = printable(line, _LONGEST_LINE)
        option, value = ("--expect", line.removeprefix("@expect ")) if line.startswith("@expect") else ("-e", line)
        yield f"to give `{line}` to this command, write {option} {shlex.quote(value)}"


def add_hint(error: WebSedError) -> None:
    """Says how to give the command a directive, if the error's mend suggests one."""
    if re.search(r"\b(?:add|with|as in) @[a-z]", error.mend):
        error.mend += "; give that line with -e"


def _in_unknown_format(report: Report) -> DocumentFacts | None:
    """A document that was read and held no results, on a platform that has never had any."""
    with_text = {test.platform for test in report.cause_of if test.is_broken_record and test.value("details")}
    read = {name for run in report.runs for name, results in run.platforms.items() if any(results.counts)}
    for document in report.runs[-1].documents if report.summary.broken else ():
        is_unknown = fault_of(document) in (Fault.NO_RESULTS, Fault.UNREAD_FAILURE) and document.platform not in read
        if is_unknown and (document.platform in with_text or document.is_passed_over):
            return document
    return None
