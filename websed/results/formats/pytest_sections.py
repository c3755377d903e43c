"""The sections of pytest's output that hold the tests' own text: tracebacks, what was captured, and warnings."""

from __future__ import annotations

import re
from collections import Counter

from websed.results.formats.pytest_session import Report, Session
from websed.results.log_format import Found, Log, match
from websed.results.model import Kind, Totals

# Under -s, a nested run's banner follows the outer run's dots.
BANNER = r"(?:\S+\.py\S* )?[.FEsxX]*=+ test session starts =+$"
QUIET_PROGRESS = r"(?P<marks>[.FEsxXRuy,-]+) +\[ *(?P<percent>\d{1,3})%\]$"
SECTION = (
    r"=+ (?P<title>FAILURES|ERRORS|PASSES|XFAILURES|XPASSES|RERUNS|(?:pytest-)?warnings? summary(?: \(final\))?) =+$"
)
SHORT_SUMMARY = r"=+ (?P<title>short|rerun) test summary info =+$"
STOP = r"!+ (?P<reason>(?:[\w.]+\.)?(?:KeyboardInterrupt|Interrupted|Exit)\b.*|stopping after .*|session-timeout.*) !+$"

_COUNT = r"\d{1,9} [a-z][a-z -]{0,40}"
_OUTCOME = r"\d{1,9} (?:(?:subtests )?(?:passed|failed|skipped)|x(?:passed|failed)|errors?|deselected|\S*warnings?)\b"
_COLLECTED = r"(?:no|[\d/]{1,19}) tests? collected(?: \(\d+ deselected\))?"
SUMMARY = (
    rf"(?P<frame>=+ )?(?P<counts>(?:no tests ran|{_COLLECTED}|{_OUTCOME})(?:, {_COUNT}){{0,20}}|(?<== ))"
    r" in \d[\d.]*(?:s| seconds)(?: \([^()]*\))?(?(frame) =+)$"
)

HEADING = r"_+ (?:ERROR (?:at \w+ of|collecting) |\[doctest\] )?(?P<name>(?!_ |_$)\S.*?) _+$"
_CAPTURED = r"-+ Captured .* -+$"
_OTHER_SECTION = (
    r"[=-]+ (?:tests coverage|coverage: |slowest .*durations|[gG]enerated (?:xml|html) |benchmark|JSON report)"
    r"|-- Docs: https?://|===Flaky Test Report===|INTERNALERROR>|Results \([\d.]+s\):$"
)
_KINDS: dict[str, Kind] = {"FAILURES": "failure", "ERRORS": "error"}


def totals_of(counts: str) -> Totals:
    """From `1 failed, 2 passed, 1 warning`."""
    stated: Counter[str] = Counter()
    for number, word in re.findall(r"(\d{1,9}) ([a-z][a-z -]*)", counts):
        stated[word] += int(number)
    return Totals(
        passed=stated["passed"] + stated["xpassed"],
        failed=stated["failed"] + stated["subtests failed"],
        errors=stated["error"] + stated["errors"],
        skipped=stated["skipped"] + stated["xfailed"],
    )


class Section:
    """Follows one section, up to the next line that is the run's own."""

    def __init__(self, title: str, session: Session, log: Log) -> None:
        self._kind = _KINDS.get(title)
        self._session = session
        self._log = log
        self._report = Report("", None, log.number)  # --tb=line gives no headings
        self._nested: list[bool] = []  # for each run in the captured output that has not ended: whether it has a banner

    @property
    def _is_in_output(self) -> bool:
        return self._report.output_start is not None

    def __call__(self, line: str) -> bool:
        if not self._is_of_nested_run(line):
            if self._ends_section(line):
                return False
            if found := match(HEADING, line):
                self._report = Report(found["name"], self._kind, self._log.number)
                self._session.add_report(self._report)
                return True
            if not self._is_in_output and match(_CAPTURED, line):
                self._report.output_start = len(self._report.lines)
        self._log.keep(self._report.lines, line)
        return True

    def _is_of_nested_run(self, line: str) -> bool:
        if not self._is_in_output:
            return False
        nested = self._nested
        if match(BANNER, line):
            nested.append(True)
        elif not nested:
            if not match(QUIET_PROGRESS, line):
                return False
            nested.append(False)
        elif found := match(SUMMARY, line):
            has_frame = bool(found["frame"])
            if has_frame == nested[-1]:
                nested.pop()
            elif has_frame == self._session.has_banner:  # the nested run gave no summary
                return False
        return True

    def _ends_section(self, line: str) -> bool:
        if found := match(SUMMARY, line):
            return not self._is_in_output or self._is_own_summary(found)
        return any(match(pattern, line) for pattern in (SECTION, SHORT_SUMMARY, _OTHER_SECTION, STOP, BANNER))

    def _is_own_summary(self, found: Found) -> bool:
        if self._session.has_banner and not found["frame"]:
            return False
        totals = totals_of(found["counts"])
        return bool(totals.failed + totals.errors) or not self._session.red_reports
