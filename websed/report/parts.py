"""The parts of the report: what each lists, and the words that all its forms share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from heapq import nlargest
from typing import TYPE_CHECKING, Any, NamedTuple

from websed.records import wording
from websed.records.environment import iso_time
from websed.records.times import duration_text
from websed.records.values import natural_key, shown
from websed.report.model import FAILED, NO_NAMES, Run, Summary, TestHistory, follows_base
from websed.report.report import Report

if TYPE_CHECKING:
    from websed.report.causes import Cause

thousands = partial(wording.thousands, decimal=".")

_CHANGES = ("regressed", "gone", "fixed", "added")
_KINDS = ("new", "older", "known", "flaky", "unnamed")  # of failures
_MOST_SLOWEST = 5
_LEAST_SLOW_SECONDS = 0.1
_LONGEST_TITLE = 400
_MOST_ROWS = 10  # of known failures that need tending
_MOST_PLATFORMS = 3  # that a cause names


class Part(NamedTuple):
    """One part of the report. A macro of its name, in templates/parts.jinja, draws its items."""

    name: str
    heading: str
    items: Callable[[Report], Sequence[Any]]  # none if it has nothing to say
    lists_tests: bool  # its items are `TestHistory`, and else `Summary`
    keys: tuple[str, ...] = ()  # by which its summaries are parted
    has_verdict: bool = False


def _judged_run(report: Report) -> list[Summary]:
    return [report.summary]


def _changes(report: Report) -> list[TestHistory]:
    changed = (test for test in report.tests if test.course.change in _CHANGES and not test.is_broken_record)
    ordered = sorted(changed, key=lambda test: (_CHANGES.index(test.change), natural_key(test.test)))
    return ordered if len(report.runs) > 1 else []


def _failures(report: Report) -> list[TestHistory]:
    """Cause by cause. Of a broken record with no details, the verdict has said all that there is."""
    return [test for test in report.cause_of if not test.is_broken_record or test.value("details")]


def _platforms(report: Report) -> list[Summary]:
    summaries = [summary for summary in report.summaries_by("platform") if summary.keys["platform"]]
    return summaries if len({summary.keys["platform"] for summary in summaries}) > 1 else []


def _trend(report: Report) -> list[Summary]:
    return report.summaries if len(report.runs) > 1 else []


def _flaky(report: Report) -> list[TestHistory]:
    flaky = [(-test.flakiness.flakes, natural_key(test.test), test) for test in report.tests if test.flakiness]
    return [test for *_, test in sorted(flaky, key=lambda each: each[:2])]


def _slow(report: Report) -> list[TestHistory]:
    """Those that have become slower, by how much, and then the slowest."""
    rises = report.slowdowns
    slower = sorted(rises, key=lambda test: rises[test].before - rises[test].now)
    return list(dict.fromkeys([*slower, *slowest(report.tests)]))


def slowest(tests: Sequence[TestHistory]) -> list[TestHistory]:
    """The few that took longest in the judged run."""
    longest = nlargest(_MOST_SLOWEST, tests, key=lambda test: test.duration_in(-1) or 0)
    return [test for test in longest if (test.duration_in(-1) or 0) >= _LEAST_SLOW_SECONDS]


def _grid(report: Report) -> list[TestHistory]:
    """Every test: those that fail first, then those that are flaky or have failed, then those with no result."""
    keys = {name: natural_key(name) for name in {test.test for test in report.tests}}

    def rank(test: TestHistory) -> tuple[bool, ...]:
        course = test.course
        return test.status != "failed", not course.flakiness, "failed" not in course.statuses, test.status != "none"

    ranks = {id(test.course): test for test in report.tests}
    by_course = {key: rank(test) for key, test in ranks.items()}
    tests = [test for test in report.tests if not test.is_broken_record]
    return sorted(tests, key=lambda test: (by_course[id(test.course)], keys[test.test]))


PARTS = {
    part.name: part
    for part in (
        Part("verdict", "", _judged_run, lists_tests=False, has_verdict=True),
        Part("changes", "Changes", _changes, lists_tests=True),
        Part("failures", "Failures", _failures, lists_tests=True),
        Part("platforms", "Platforms", _platforms, lists_tests=False, keys=("platform",)),
        Part("trend", "Trend", _trend, lists_tests=False),
        Part("flaky", "Flaky tests", _flaky, lists_tests=True),
        Part("slow", "Slow tests", _slow, lists_tests=True),
        Part("grid", "All tests", _grid, lists_tests=True),
        Part("terminal", "", _judged_run, lists_tests=False, has_verdict=True),
        Part("line", "", _judged_run, lists_tests=False, has_verdict=True),
    )
}


def plural(count: int, noun: str) -> str:
    return wording.plural(count, noun, None, ".")


def project_of(report: Report) -> str:
    """What the report is about: its title, or else the name of its repository. Empty if it has neither."""
    return report.title or (report.repo or "").rstrip("/").rpartition("/")[2]


def title_of_run(run: Run) -> str:
    """As in `run 12`, `this run` or `the base`."""
    return "the base" if run.is_unnamed_base else f"run {run.name}" if run.name else "this run"


def title_of(test: TestHistory) -> str:
    return wording.shortened(test.title, _LONGEST_TITLE)


def name_of(test: TestHistory) -> str:
    return wording.shortened(test.test, _LONGEST_TITLE)


def word_of_failure(test: TestHistory) -> str:
    """The word for a test that fails, as `mark` draws it."""
    return test.change if test.change and len(test.grid.runs) > 1 else "failed"


def known_of(test: TestHistory) -> str:
    """What a table of known failures says of a test."""
    return str(test.value("_lookup") or "")


def word_of(cause: Cause) -> str:
    """The word for a cause, as `mark` draws it."""
    if cause.state == "broken":
        return "broken"
    return word_of_failure(min(cause.tests, key=lambda test: test.change != "regressed"))


def where_of(platforms: Sequence[str], report: Report) -> str:
    """As in `on arm, x86` or `everywhere`. Empty if there are no platforms."""
    if len(platforms) > 1 and len(platforms) == sum(map(bool, report.runs[-1].platforms)):
        return "everywhere"
    if len(platforms) > _MOST_PLATFORMS:
        return f"on {plural(len(platforms), 'platform')}"
    return f"on {', '.join(platforms)}" if platforms else ""


def size_of(cause: Cause, report: Report) -> str:
    """How many tests a cause strikes, and where, as in `5 tests everywhere`."""
    what = "the job" if cause.tests[0].is_broken_record else plural(len(cause.by_name), "test")
    return f"{what} {where_of(cause.platforms, report)}".strip()


def since_of(cause: Cause, report: Report, since: str = "since") -> str:
    """When a cause began, as in `since 12`, `since 12 or earlier` or `also on the base`. Empty if it is new."""
    began = "" if cause.since is report.runs[-1] else f"{since} {cause.since.name}"
    if cause.since.name and cause.may_be_older and report.has_earlier_runs:
        began = f"{since} {cause.since.name} or earlier"
    if not (cause.since.is_of_base and follows_base(report.runs)):
        return began
    is_partly_new = any(test.change == "regressed" and not test.is_broken_record for test in cause.tests)
    on_base = "some also on the base" if is_partly_new else "also on the base"
    return on_base if cause.since is report.runs[-2] else f"{on_base} {began}"


def remarks_on(cause: Cause) -> list[str]:
    """What else a reader should know of a cause's tests: that they are flaky, or now fail with another message."""
    from websed.report.causes import differs

    flaky = len({test.test for test in cause.tests if test.flakiness})
    remarks = ["flaky" if flaky == len(cause.by_name) else f"{thousands(flaky)} flaky"] if flaky else []
    runs = cause.tests[0].grid.runs
    if flaky and follows_base(runs):
        flakes = max(test.flakiness.flakes for test in cause.tests if test.flakiness)
        remarks = [f"{remarks[0]} on the base ({thousands(flakes)} of {plural(len(runs) - 1, 'run')})"]
    return [*remarks, "with a new message"] if any(map(differs, cause.tests)) else remarks


def tally_of(report: Report) -> str:
    """Accounts for the verdict's failures and for every cause. Empty if it would say nothing.

    As in `12 failures (10 new, 1 known, 1 flaky) from 4 causes, and 1 broken job.`
    """
    kinds = _kinds_of_failures(report)
    total = kinds.total()
    if total < 2 or total == kinds["unnamed"]:
        return ""
    words = [word for word in _KINDS if kinds[word] and (word != "new" or len(report.runs) > 1)]
    if not words:
        failures = plural(total, "failure")
    elif kinds[words[0]] == total:
        failures = plural(total, f"{words[0]} failure")
    else:
        failures = f"{plural(total, 'failure')} ({', '.join(f'{thousands(kinds[word])} {word}' for word in words)})"
    causes = sum(not cause.tests[0].is_broken_record for cause in report.causes)
    jobs = len({test.platform for test in report.cause_of if test.is_broken_record})
    return f"{failures} from {plural(causes, 'cause')}" + (f", and {plural(jobs, 'broken job')}." if jobs else ".")


def _kinds_of_failures(report: Report) -> Counter[str]:
    """Counts results, as the verdict does, so a test that fails on two platforms or in two files counts twice."""
    from websed.report.causes import state_of

    states = {(test.platform, test.test): state_of(test) for test in report.failures if test.test not in NO_NAMES}
    return Counter(
        states.get((platform, shown(results.table.value("test", row))), "unnamed")
        for platform, results in report.runs[-1].platforms.items()
        for row in set(results.rows_with(FAILED)).difference(results.broken_rows)
    )


def notes_of(report: Report) -> list[str]:
    """What the run is compared with and what that shows, and then what needs tending in the table of known failures."""
    notes = []
    if report.base and report.base.why_none:
        notes.append(report.base.why_none)
    elif follows_base(report.runs) and report.base:
        broke, mended = (len({test.test for test in tests}) for tests in changed_by(report))
        newest = report.summaries[-2]
        run = "" if newest.run.is_unnamed_base else f"run {newest.run.name} of "
        day = f" ({iso_time(newest.dated.seconds)!s:.10})" if newest.dated else ""
        outcome = f"broke {plural(broke, 'test') if broke else 'no test'}"
        outcome += f" and mended {thousands(mended)}" if mended else ""
        notes.append(f"Against {run}{report.base.name}{day}, this change {outcome}.")
    if report.known and report.known.problem:
        notes.append(f"No failure is known, since {report.known.name} gives no table: {report.known.problem}.")
    elif report.known:
        rows = list(report.known.to_tend(report.runs))
        notes += rows[:_MOST_ROWS]
        notes += [f"And {plural(len(rows) - _MOST_ROWS, 'more such row')}."] if rows[_MOST_ROWS:] else []
    return notes


def changed_by(report: Report) -> tuple[list[TestHistory], list[TestHistory]]:
    """The tests that the judged run broke, or made fail in a new way, and those that it mended. Flakes are neither."""
    from websed.report.causes import differs

    steady = [test for test in report.tests if test.change and not test.flakiness and not test.is_broken_record]
    broken = [test for test in steady if test.change == "regressed" or differs(test)]
    return broken, [test for test in steady if test.change == "fixed"]


def news_of(summary: Summary) -> str:
    """A run's result in a sentence, which follows its verdict."""
    run = title_of_run(summary.run)
    if summary.failed:
        tests = plural(summary.passed + summary.failed + summary.skipped, "test")
        return f"{thousands(summary.failed)} of {tests} failed in {run}" + (
            f", {summary.accepted}" if summary.accepted else ""
        )
    if summary.verdict == "failed":
        return f"A gate failed in {run}"
    if summary.broken:
        return f"The result of {run} is not known: part of it is broken or missing"
    if summary.verdict == "stale":
        doubt = "that is from a stored copy" if summary.is_from_copy else "it is too old to go by"
        return f"Nothing failed in {run}, but {doubt}"
    return f"{plural(summary.passed, 'test')} passed in {run}"


def counts_of(summary: Summary, share: str = "") -> str:
    passed, failed, skipped = map(thousands, (summary.passed, summary.failed, summary.skipped))
    return f"{passed} passed{share}, {failed} failed, {skipped} skipped"


def facts_of(summary: Summary) -> str:
    """A run's counts, its duration and its coverage, in sentences."""
    share = ""
    if summary.failed and not summary.broken:
        share = f" ({wording.percent(summary.passed, summary.passed + summary.failed, 1, '.')})"
    retried = f", {thousands(summary.flaky)} passed only on a retry" if summary.flaky else ""
    took = f" The tests took {duration_text(summary.duration)}." if summary.duration else ""
    covered = f" They cover {wording.percent(summary.coverage, 100, 1, '.')} of the lines." if summary.coverage else ""
    return f"{counts_of(summary, share)}{retried}.{took}{covered}"


def later_runs_of(report: Report) -> str:
    """Says that the judged run is not the newest, and how that one went. Empty if it is the newest."""
    if not report.newest:
        return ""
    newest = report.newest.summary
    outcome = newest.verdict if newest.verdict in ("passed", "failed") else f"is {newest.verdict}"
    return f"This is not the newest run. That is run {newest.run.name}, which {outcome}."


def verdicts_by_platform(summaries: Sequence[Summary], report: Report) -> dict[str, list[Summary | None]]:
    """Each platform's summary in each of the report's runs."""
    platforms: dict[str, dict[str, Summary]] = {}
    for summary in summaries:
        platforms.setdefault(summary.keys["platform"] or "", {})[summary.run.name] = summary
    return {name: [platforms[name].get(run.name) for run in report.runs] for name in sorted(platforms, key=natural_key)}
