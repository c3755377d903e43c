"""`websed report --notify`: works out what is news to each recipient, and says it in a few lines.

News is judged against what the recipient was last told, which the history remembers, and not against the run before. So
it makes no difference if a send has failed, a night was not reported, or a job is run again.
"""

from __future__ import annotations

import json
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import NamedTuple
from urllib.parse import urlsplit

from websed.errors import WebSedError, printable
from websed.limits import Budget, Limits
from websed.notifying import Notice, Recipient
from websed.records.drawings import mark
from websed.records.order import by_name
from websed.records.values import shown
from websed.records.wording import cut, shortened
from websed.report import grouping, parts
from websed.report.causes import Cause, among, state_of
from websed.report.model import FAILED, NO_NAMES, Results, TestHistory, failed_gates_of
from websed.report.report import Report
from websed.report.store import VERSION, Store, transaction, version_of
from websed.report.verdicts import staleness_of

_MOST_CAUSES = 3
_MOST_SENTENCES = 3
_MOST_LABELS = 2
_LONGEST_NAME = 70
_LONGEST_MESSAGE = 120
_LONGEST_REASON = 400
_MOST_STORED_BYTES = 200_000_000
_NO_REPORT = "no report"


class Told(NamedTuple):
    """What a recipient knows."""

    runs: Sequence[str] = ()  # of the last report that was judged for it
    is_red: bool = False  # whether the last message was bad news
    problems: Mapping[str, str] = {}  # the message of each, by its key

    def packed(self) -> bytes:
        return zlib.compress(json.dumps(self).encode())

    @classmethod
    def unpacked(cls, data: bytes | None) -> Told:
        """What is damaged counts as never told."""
        with suppress(ValueError, TypeError, AttributeError, RecursionError, zlib.error):
            runs, is_red, problems = json.loads(zlib.decompressobj().decompress(data or b"", _MOST_STORED_BYTES))
            if all(isinstance(text, str) for text in chain(runs, problems.values())):
                return cls(list(runs), bool(is_red), problems)
        return cls()


class _Problem(NamedTuple):
    """One thing that is wrong with the judged run."""

    message: str = ""  # it is news again if this differs
    last_good: int = -1  # the index of the last run that did not have it
    tests: Sequence[TestHistory] = ()  # whose causes describe it
    sentences: Sequence[str] = ()  # that describe it otherwise


# From what a recipient knows: the message that is due, if any, and what it knows after that.
_Judge = Callable[[Told], tuple[Notice | None, Told]]


def tell_news(report: Report, recipients: Sequence[Recipient], history: str) -> list[str]:
    """Sends each recipient what is news to it, unless the report is on a past run. Returns warnings."""
    if report.has_later_runs:
        return []
    judge = partial(_news, report, _problems(report))
    return [warning for recipient in recipients for warning in _tell(recipient, history, judge)]


def tell_failure(reason: str, run: str | None, recipients: Sequence[Recipient], history: str) -> list[str]:
    """Tells each recipient, once, that no report can be made. Returns warnings."""

    def judge(told: Told) -> tuple[Notice | None, Told]:
        if _NO_REPORT in told.problems or (run and _is_past(run, told)):
            return None, told
        title = f"{mark('broken')}: no report can be made" + (f" of run {run}" if run else "")
        notice = Notice(title, cut(reason, _LONGEST_REASON), "failure")
        return notice, told._replace(is_red=True, problems={**told.problems, _NO_REPORT: ""})

    return [warning for recipient in recipients for warning in _tell(recipient, history, judge)]


def _is_past(run: str, told: Told) -> bool:
    """With no report to go by, only its name can say so."""
    names = list(dict.fromkeys([*told.runs, run]))
    return (names if run in told.runs else by_name(names) or names)[-1] != run


def _tell(recipient: Recipient, history: str, judge: _Judge) -> Iterator[str]:
    """Holds the history's lock while it sends, so that two jobs cannot both tell the same news."""
    is_judged = False
    try:
        with transaction(history, Budget(Limits()), writes=True) as tables:
            version = version_of(tables)
            if version not in (None, VERSION):
                raise WebSedError("the history is of an older version")
            store = Store(tables) if version else Store.create(tables)
            told = Told.unpacked(store.told(recipient.digest))
            notice, told = judge(told._replace(runs=list(filter(store.has, told.runs))))  # less any that were deleted
            is_judged = True
            if notice and not recipient.send(notice):
                yield recipient.warning
            else:
                store.set_told(recipient.digest, told.packed())
    except WebSedError as error:
        yield f"{recipient.name} may be told the same again: {printable(history, 300)}: {error.cause}"
        notice = None if is_judged else judge(Told())[0]  # better twice than never
        if notice and not recipient.send(notice):
            yield recipient.warning


def _news(report: Report, problems: Mapping[str, _Problem], told: Told) -> tuple[Notice | None, Told]:
    runs = [run.name for run in (report.runs[-1:] if report.base else report.runs)]
    if runs[-1] in told.runs and told.runs[-1] not in runs:  # a later run was told while this report was being made
        return None, told
    if report.verdict == "passed":
        notice = Notice(_title(report), "The run is green again.", "success")
        return notice if told.is_red else None, Told(runs)

    told_at = runs.index(told.runs[-1]) if told.runs and told.runs[-1] in runs else -1
    if report.base:  # whose runs come before all of this history's, so a pass there is no recovery
        told_at = len(report.runs)
    new = {
        key: problem
        for key, problem in problems.items()
        if key not in told.problems
        or problem.last_good > told_at
        or grouping.differs(problem.message, told.problems[key])
    }
    # A test that has not run, as on a dead board, is still failing for all that anyone knows.
    unmended = {_key_of(test) for test in report.tests if test.status != "passed"}
    known = {key: message for key, message in told.problems.items() if key in problems or key in unmended}
    known |= {key: problem.message for key, problem in new.items()}
    return _notice(report, list(new.values())) if new else None, Told(runs, told.is_red or bool(new), known)


def _problems(report: Report) -> dict[str, _Problem]:
    """All that is worth telling of the judged run, by keys that hold from run to run. A flake is not."""
    problems: dict[str, _Problem] = {}
    broken: dict[str, list[TestHistory]] = {}
    for test in report.cause_of:
        if state_of(test) == "broken":
            broken.setdefault(test.platform, []).append(test)
        elif not test.flakiness:
            last_good = -1 if test.course.last_good is None else test.course.last_good
            problems[_key_of(test)] = _Problem(shown(test.value("message")), last_good, [test])
    for platform, results in report.runs[-1].platforms.items():
        if results.broken_rows:
            own = (run.platforms.get(platform) for run in report.runs)
            last_good = max((index for index, each in enumerate(own) if each and not each.broken_rows), default=-1)
            problems[f"broken\n{platform}"] = _Problem("", last_good, broken.get(platform, ()))
        if sentences := staleness_of(results, report.runs, report.fresh, report.copies):
            problems[f"stale\n{platform}"] = _Problem(sentences=sentences)
        if count := _unnamed_failures(results):
            sentence = f"{parts.plural(count, 'unnamed test')} failed{f' on {platform}' if platform else ''}."
            problems[f"unnamed\n{platform}"] = _Problem(sentence, sentences=[sentence])
    for gate in chain.from_iterable(map(failed_gates_of, report.runs[-1].documents)):
        # Its figures change from night to night.
        problems["gate\n" + re.sub(r"[\d.,]+", "", gate)] = _Problem(sentences=[f"A gate failed: {gate}."])
    return problems


def _key_of(test: TestHistory) -> str:
    return f"test\n{test.platform}\n{test.test}"


def _unnamed_failures(results: Results) -> int:
    rows = set(results.rows_with(FAILED)).difference(results.broken_rows)
    return sum(shown(results.table.value("test", row)) in NO_NAMES for row in rows)


def _notice(report: Report, new: Sequence[_Problem]) -> Notice:
    tests = {test for problem in new for test in problem.tests}
    causes = among(report.causes, tests)
    sentences = list(dict.fromkeys(sentence for problem in new for sentence in problem.sentences))
    paragraphs = [cut(sentence, _LONGEST_MESSAGE) for sentence in sentences[:_MOST_SENTENCES]]
    paragraphs += [_paragraph(cause, report) for cause in causes[:_MOST_CAUSES]]
    more = len(sentences[_MOST_SENTENCES:]) + len(causes[_MOST_CAUSES:])
    others = len({test.test for test in report.failures} - {test.test for test in tests})
    rest = [parts.plural(more, "more new cause")] if more else []
    rest += [parts.plural(others, "older or flaky failure")] if others else []
    paragraphs += [f"And {', and '.join(rest)}."] if rest else []
    commits = [each.url for cause in causes[:_MOST_CAUSES] for each in cause.differences if each.url]
    return Notice(_title(report), "\n\n".join(paragraphs), "failure", commits[:1])


def _title(report: Report) -> str:
    """The verdict, after the project's name if that is known, since several may share a channel."""
    project = urlsplit(report.repo or "").path.rpartition("/")[2]
    return f"{f'[{project}] ' if project else ''}{mark(report.verdict)}: {parts.news_of(report.summary)}"


def _paragraph(cause: Cause, report: Report) -> str:
    """What fails, where, since when and after which commits, and below that its message."""
    first, *others = cause.by_name
    name = "The job" if cause.tests[0].is_broken_record else shortened(first, _LONGEST_NAME)
    more = f"and {parts.thousands(len(others))} more" if others else ""
    words = name, more, parts.where_of(cause.platforms, report)
    notes = [
        " ".join(filter(None, words)) + (" is broken" if cause.state == "broken" else ""),
        *parts.remarks_on(cause),
        parts.since_of(cause, report),
        *(each.text for each in cause.differences[:_MOST_LABELS]),
        parts.known_of(cause.tests[0]),
    ]
    heading = ", ".join(cut(note, _LONGEST_MESSAGE) for note in notes if note)
    lines = (heading, *(cut(message, _LONGEST_MESSAGE) for message in cause.messages[:1]))
    return "\n".join(" ".join(line.split()) for line in lines)
