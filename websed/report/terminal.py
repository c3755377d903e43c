"""The report in plain text, made to fit a screen. It needs no template, so a job that only prints it loads none."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from websed.records.drawings import banner, mark, strips
from websed.records.values import shown
from websed.records.wording import shortened
from websed.report.model import TestHistory
from websed.report.parts import (
    facts_of,
    known_of,
    later_runs_of,
    news_of,
    plural,
    since_of,
    state_of,
    thousands,
    verdicts_by_platform,
)
from websed.report.records import problem_of, time_of
from websed.report.report import Report

_MOST_FAILURES = 5
_MOST_PLATFORMS = 6
_MOST_FILES = 3
_WIDTH = 100


def terminal_text(report: Report) -> str:
    paragraphs = ("\n".join(filter(None, lines(report))) for lines in (_verdict, _failures, _changes, _platforms))
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _verdict(report: Report) -> Iterator[str | None]:
    run = report.summary
    yield banner(run.verdict, news_of(run), time_of(run), None)
    yield later_runs_of(report)
    yield facts_of(run)
    yield problem_of(run)
    if paths := report.passed_over:
        more = f" and {thousands(len(paths) - _MOST_FILES)} more" if len(paths) > _MOST_FILES else ""
        listed = ", ".join(shortened(path, _WIDTH) for path in paths[:_MOST_FILES])
        yield f"Passed over, with no results: {listed}{more}."


def _failures(report: Report) -> Iterator[str]:
    for test in report.failures[:_MOST_FAILURES]:
        yield _headline(test, report)
        if message := shown(test.latest.message):
            yield f"    {shortened(message, _WIDTH)}"
    if len(report.failures) > _MOST_FAILURES:
        yield f"And {plural(len(report.failures) - _MOST_FAILURES, 'more failing test')}."


def _headline(test: TestHistory, report: Report) -> str:
    since, known = since_of(test, report), known_of(test)
    is_new = test.change == "regressed" and not since.endswith(" or earlier")
    notes = [
        ", flaky" if test.flakiness else "",
        f", since {since}" if since and not is_new else "",
        f" [{known}]" if known else "",
    ]
    return f"{mark(state_of(test))} {shortened(test.title, _WIDTH)}{''.join(notes)}"


def _changes(report: Report) -> Iterator[str]:
    words: Counter[str | None] = Counter(
        test.course.change or (test.course.flakiness and "flaky") for test in report.tests
    )
    words["slower"] = len(report.slowdowns)
    counted = [
        f"{thousands(words[word])} {word}" for word in ("fixed", "added", "gone", "flaky", "slower") if words[word]
    ]
    if counted:
        yield f"Also: {', '.join(counted)}."


def _platforms(report: Report) -> Iterator[str]:
    platforms = verdicts_by_platform(report.summaries_by("platform"), report)
    verdicts = {name: [each.verdict if each else "none" for each in own] for name, own in platforms.items()}
    if len(verdicts) > 1:
        verdicts.pop("", None)  # what is wrong with a whole run is said above
    names = sorted(verdicts, key=lambda name: verdicts[name][-1] in ("passed", "none"))
    for name in names[:_MOST_PLATFORMS]:
        if name or len(report.runs) > 1:
            yield f"{strips([verdicts[name]])[0]} {name}"
    if len(names) > _MOST_PLATFORMS:
        yield f"And {plural(len(names) - _MOST_PLATFORMS, 'more platform')}."
