"""`@accept old, known`: which failures of the judged run are accepted, and what they could be hiding.

A failed test explains a failed job, so nothing else in such a job makes it broken. Once that test is accepted, all the
rest must be asked again: did every test run, and did nothing else fail?
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, NamedTuple

from websed.records.documents import job_has_failed
from websed.records.values import shown, texts
from websed.report.grouping import differs
from websed.report.model import (
    FAILED,
    NO_NAMES,
    Results,
    Run,
    Summary,
    TestHistory,
    evidence_of,
    fault_of,
    follows_base,
    where_it_ran,
)
from websed.results.model import Fault

if TYPE_CHECKING:
    from websed.report.known import KnownTable

Reason = Literal["old", "known"]

_LEAST_LOSS = 3  # tests, from which the loss of a tenth of them is taken for a stop
# A file that did not load, or a suite that could not be set up, counts as one test, and stands for all that it holds.
_DID_NOT_LOAD = re.compile(
    r"collection failure|ERROR collecting|ImportError while importing test module|Failed to import test module"
    r"|Test suite failed to run|\[(?:build|setup) failed\]|An error occurred while loading"
    r'|ModuleImportFailure|"(?:before all|before each|after each)" hook|\bsetUp(?:Class|Module)\b(?= \(|\n)'
)
_CRASHED = re.compile(r"(?:failed on setup with .)?worker '\w+' crashed")


class Acceptance(NamedTuple):
    """What `@accept` comes to in the judged run."""

    reasons: Mapping[TestHistory, Reason] = {}
    obstacles: Sequence[str] = ()  # a sentence for each thing that those failures could hide
    is_whole: bool = False  # whether nothing but accepted failures keeps the run from passing

    @property
    def words(self) -> str | None:
        """What follows the verdict of a run whose failures are all accepted."""
        if not self.is_whole:
            return None
        return "none new" if "old" in self.reasons.values() else "all known"


def acceptance(
    runs: Sequence[Run],
    summary: Summary,
    tests: Iterable[TestHistory],
    wanted: Sequence[str],
    known: KnownTable | None,
    has_floor: bool,
) -> Acceptance:
    """Judges the last of the runs. `has_floor` says that the block itself sets how many tests must run."""
    judged = runs[-1]
    base = runs[-2] if "old" in wanted and follows_base(runs) else None
    table = known if "known" in wanted else None
    failed = [test for test in tests if test.status == "failed"]
    now, before = _failures_of(judged), _failures_of(base) if base else {}
    reasons: dict[TestHistory, Reason] = {}
    for test in failed:
        key = test.platform, test.test
        if key in now and (reason := _reason(test, now[key], before.get(key, []), table)):
            reasons[test] = reason
    if not reasons:
        return Acceptance()
    found = [*_beside_tests(judged), *(() if has_floor else _short_platforms(runs))]
    obstacles = list(dict.fromkeys(found))
    return Acceptance(reasons, obstacles, len(reasons) == len(failed) and not obstacles and not summary.problems)


class _Failure(NamedTuple):
    """One way in which a test failed. It has several if it ran twice, or erred in its teardown too."""

    message: str
    is_of_body: bool  # and not of its teardown, or a crash of its process


def _failures_of(run: Run) -> dict[tuple[str, str], list[_Failure]]:
    """Those that could be accepted, by platform and test."""
    failures: dict[tuple[str, str], list[_Failure]] = {}
    for platform, results in run.platforms.items():
        for row in set(results.rows_with(FAILED)).difference(results.broken_rows):
            if (test := shown(results.table.value("test", row))) not in NO_NAMES:
                own = (
                    _Failure(message, not (at or _CRASHED.match(message)))
                    for at, message in enumerate(results.messages_of(row))
                )
                failures.setdefault((platform, test), []).extend(own)
    return failures


def _reason(
    test: TestHistory, failures: Sequence[_Failure], before: Sequence[_Failure], table: KnownTable | None
) -> Reason | None:
    """Why a test is accepted, if every one of its failures is."""

    def is_known(failure: _Failure) -> bool:
        rows = table.fitting(test.test, failure.message, test.platform) if table else ()
        # A row that only names the test speaks of its body.
        return any(row.accepts and (row.message or failure.is_of_body) for row in rows)

    others = {failure.message for failure in failures if not is_known(failure)}
    if not others:
        return "known"
    earlier = {failure.message for failure in before}
    is_old = all(any(not differs(message, each) for each in earlier) for message in others - earlier)
    return "old" if is_old else None


def _beside_tests(run: Run) -> Iterator[str]:
    """What the run's documents show beside their failed tests."""
    for document in run.documents:
        results = run.platforms.get(document.platform)
        if other := evidence_of(document).other_failure:
            yield f"{document.path}: {other}"
        elif document.is_passed_over and fault_of(document) is Fault.FAILED_JOB:
            yield f"{document.path}: It ends in a failed job, and does not show that a test was the reason."
        elif job_has_failed(document.fields) and not (results and FAILED in results.codes):
            yield f"{document.platform or document.path}: The job failed, and none of its tests did."
    for results in run.platforms.values():
        for result in results.take(results.rows_with(FAILED)):
            if result.kind != "broken" and _did_not_load(result.test, result.kind, result.message, result.details):
                yield f"{result.test} stands for tests that did not compile, load or start."


def _did_not_load(test: str | None, kind: str | None, message: str | None, details: str | None) -> bool:
    is_file = kind == "error" and re.fullmatch(r"[^:\s]+\.(?:py|[cm]?[jt]sx?|rb)", shown(test))
    return bool(is_file or _DID_NOT_LOAD.search(f"{shown(test)}\n{shown(message)}\n{shown(details)[:200]}"))


def _short_platforms(runs: Sequence[Run]) -> Iterator[str]:
    """Many runners stop at a failure and say nothing, so only an earlier run can show what is missing."""
    for platform, results in runs[-1].platforms.items():
        earlier = [each for run in runs[:-1] if (each := run.platforms.get(platform)) and any(each.counts)]
        if not results.counts.failed or not earlier:
            continue
        # The run before may have stopped at the same place.
        fullest = [max(earlier, key=len)] if results.codes.rstrip(b"\0\1")[-1] == FAILED else []
        if other := next((each for each in (earlier[-1], *fullest) if _has_stopped(results, each)), None):
            least = min(sum(each.counts[:2]) for each in runs[-1].platforms.values())
            yield (
                f"{platform + ': ' if platform else ''}It lacks tests that ran {where_it_ran(other.run)}, "
                f"so it may have stopped at a failure. If that is meant, add `@expect tests = {least}`."
            )


def _has_stopped(results: Results, earlier: Results) -> bool:
    """Whether the tests that are gone are those that a stop would take, and not just some that a change removed."""
    names, before = texts(results.table.column("test")), texts(earlier.table.column("test"))
    lost = len(earlier) - len(results)
    if "" in names or "" in before:  # a quiet log has only its count to go by
        return lost > 0 or sum(results.counts[:2]) < sum(earlier.counts[:2]) - _LEAST_LOSS
    gone = set(before).difference(names, NO_NAMES)
    failed = {names[row] for row in results.rows_with(FAILED)}
    if lost >= _LEAST_LOSS and 10 * lost > len(earlier):
        return True
    return (lost > 0 and names[-1] in failed) or any(one in failed and after in gone for one, after in pairwise(before))
