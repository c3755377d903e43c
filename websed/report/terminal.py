"""The report in plain text, made to fit a screen. It needs no template, so a job that only prints it loads none."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from websed.records.drawings import banner, mark, strips
from websed.records.values import shown
from websed.records.wording import cut, shortened
from websed.report.model import follows_base
from websed.report.parts import (
    changed_by,
    facts_of,
    known_of,
    later_runs_of,
    news_of,
    notes_of,
    plural,
    remarks_on,
    since_of,
    tally_of,
    thousands,
    verdicts_by_platform,
    where_of,
    word_of,
)
from websed.report.records import problem_of, time_of
from websed.report.report import Report

if TYPE_CHECKING:
    from websed.report.causes import Cause

_MOST_CAUSES = 10
_MOST_LINES = 12  # of a broken log
_MOST_LABELS = 3
_MOST_PLATFORMS = 6
_MOST_FILES = 3
_WIDTH = 100
_LONGEST_LINE = 160


def terminal_text(report: Report) -> str:
    paragraphs = ("\n".join(filter(None, lines(report))) for lines in (_verdict, _causes, _changes, _platforms))
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _verdict(report: Report) -> Iterator[str | None]:
    run = report.summary
    yield banner(run.verdict, news_of(run), time_of(run), None)
    yield later_runs_of(report)
    yield from notes_of(report)
    yield facts_of(run)
    yield problem_of(run)
    if paths := report.passed_over:
        more = f" and {thousands(len(paths) - _MOST_FILES)} more" if len(paths) > _MOST_FILES else ""
        listed = ", ".join(shortened(path, _WIDTH) for path in paths[:_MOST_FILES])
        yield f"Passed over, with no results: {listed}{more}."


def _causes(report: Report) -> Iterator[str]:
    # The verdict has said all that there is of a broken record with no headline.
    causes = [each for each in report.causes if not each.tests[0].is_broken_record or each.tests[0].value("headline")]
    yield tally_of(report)
    for index, cause in enumerate(causes[:_MOST_CAUSES]):
        yield _heading(cause, report)
        has_passages = index == 0 and cause.tests[0].is_broken_record
        yield from (f"    {cut(line, _LONGEST_LINE)}" for line in (_passages if has_passages else _messages)(cause))
    if len(causes) > _MOST_CAUSES:
        yield f"And {plural(len(causes) - _MOST_CAUSES, 'more cause')}."


def _heading(cause: Cause, report: Report) -> str:
    first, *others = cause.by_name
    name = "the job" if cause.tests[0].is_broken_record else shortened(first, _WIDTH)
    words = (name, others and f"and {thousands(len(others))} more", where_of(cause.platforms, report))
    notes = (*remarks_on(cause), since_of(cause, report), *(each.text for each in cause.differences[:_MOST_LABELS]))
    issues = "; ".join(dict.fromkeys(filter(None, map(known_of, cause.tests))))
    text = ", ".join(filter(None, (" ".join(each for each in words if each), *notes)))
    return f"{mark(word_of(cause))} {text}" + (f" [{cut(issues, _WIDTH)}]" if issues else "")


def _messages(cause: Cause) -> list[str]:
    first, *others = [" ".join(message.split()) for message in cause.messages] or [""]
    if len(others) > 1:
        return [f"{cut(first, _WIDTH)} (and {plural(len(others), 'other message')})"]
    return [first, *others] if first else []


def _passages(cause: Cause) -> list[str]:
    """As many of a broken log's passages as fit, and always the line that says most."""
    lines = list(filter(None, shown(cause.tests[0].value("details")).splitlines()))
    headline = cause.messages[0]
    at = next((index for index, line in enumerate(lines) if headline in line), None)
    if at is None:
        return [headline, *lines[: _MOST_LINES - 1]]
    start = max(min(at - _MOST_LINES // 3, len(lines) - _MOST_LINES), 0)
    return lines[start : start + _MOST_LINES]


def _changes(report: Report) -> Iterator[str]:
    words: Counter[str | None] = Counter(
        test.course.change or (test.course.flakiness and "flaky") for test in report.tests
    )
    words["slower"] = len(report.slowdowns)
    mended = changed_by(report)[1] if follows_base(report.runs) else []
    words["fixed"] -= len(mended)  # which have a line of their own
    counted = [
        f"{thousands(words[word])} {word}" for word in ("fixed", "added", "gone", "flaky", "slower") if words[word]
    ]
    if names := list(dict.fromkeys(test.test for test in mended)):
        more = f" and {thousands(len(names) - _MOST_FILES)} more" if len(names) > _MOST_FILES else ""
        yield f"{mark('fixed')} {', '.join(shortened(name, _WIDTH) for name in names[:_MOST_FILES])}{more}"
    if counted:
        yield f"Also: {', '.join(counted)}."


def _platforms(report: Report) -> Iterator[str]:
    platforms = verdicts_by_platform(report.summaries_by("platform"), report)
    verdicts = {name: [each.verdict if each else "none" for each in own] for name, own in platforms.items()}
    if len(verdicts) > 1:
        verdicts.pop("", None)  # what is wrong with a whole run is said above
    names = sorted(verdicts, key=lambda name: verdicts[name][-1] in ("passed", "none"))
    runs = "the base, then this run" if follows_base(report.runs) else f"the last {plural(len(report.runs), 'run')}"
    for name in names[:_MOST_PLATFORMS]:
        if name or len(report.runs) > 1:
            yield f"{strips([verdicts[name]])[0]} {name or runs}"
    if len(names) > _MOST_PLATFORMS:
        yield f"And {plural(len(names) - _MOST_PLATFORMS, 'more platform')}."
