"""The causes of a run's failures, in the order in which to look at them. grouping.py says which belong together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from websed.records.values import natural_key, shown
from websed.report import grouping
from websed.report.labels import Difference, differences
from websed.report.model import Run, TestHistory, follows_base

State = Literal["broken", "new", "older", "known", "flaky"]
_STATES: tuple[State, ...] = ("broken", "new", "older", "known", "flaky")  # the most pressing first
_OF_FAILURE = ("test", "suite", "name", "details")


@dataclass(frozen=True, eq=False)
class Cause:
    """Failures of the judged run that very likely have one reason."""

    number: int  # from 1
    tests: Sequence[TestHistory]  # one for each test on each platform, or for each broken record
    repo: str | None = None

    @cached_property
    def state(self) -> State:
        return min(map(state_of, self.tests), key=_STATES.index)

    @cached_property
    def by_name(self) -> dict[str, list[TestHistory]]:
        """Each test, with its history on each platform where it fails so."""
        names: dict[str, list[TestHistory]] = {}
        for test in self.tests:
            names.setdefault(test.test, []).append(test)
        return names

    @property
    def platforms(self) -> list[str]:
        return sorted({test.platform for test in self.tests if test.platform}, key=natural_key)

    @cached_property
    def messages(self) -> list[str]:
        """Its messages, the commonest first. Of those that differ only in a time, a port or an id, there is one."""
        messages = Counter(filter(None, map(message_of, self.tests)))
        counts: Counter[str] = Counter()
        examples: dict[str, str] = {}
        for message, count in messages.items():
            counts[examples.setdefault(grouping.steady(message), message)] += count
        return [message for message, _ in counts.most_common()]

    @cached_property
    def _first(self) -> list[_Streak]:
        """The streaks that began first, with one for each platform and last good run."""
        streaks = [_streak_of(test) for test in self.tests]
        since = min(streak.since for streak in streaks)
        first = {(each.test.platform, each.last_good): each for each in streaks if each.since == since}
        return sorted(first.values(), key=lambda streak: streak.last_good, reverse=True)

    @property
    def since(self) -> Run:
        """The run in which it began."""
        test, _, since = self._first[0]
        return test.grid.runs[since]

    @property
    def last_good(self) -> Run | None:
        test, last_good, _ = self._first[0]
        return test.grid.runs[last_good] if last_good >= 0 else None

    @property
    def may_be_older(self) -> bool:
        """Whether none of the runs shows that it had not yet begun."""
        return any(test.course.may_be_older or since == 0 for test, _, since in self._first)

    @cached_property
    def differences(self) -> list[Difference]:
        """The commits and the labels that changed between the last good run and `since`."""
        found: list[Difference] = []
        for test, last_good, since in self._first:
            before, after = test.grid.results[last_good], test.grid.results[since]
            if last_good >= 0 and before and after:
                found += differences(before, after, self.repo)
        return list(dict.fromkeys(found))


class _Streak(NamedTuple):
    """When a failure began, by the indexes of runs."""

    test: TestHistory
    last_good: int  # or -1
    since: int


def _streak_of(test: TestHistory) -> _Streak:
    """That of a broken record is its platform's, since the record itself cannot be followed from run to run."""
    course = test.course
    if test.is_broken_record:
        known = [(index, each) for index, each in enumerate(test.grid.results) if each]
        last_good = max((index for index, each in known if not each.broken_rows), default=-1)
        return _Streak(test, last_good, min(index for index, _ in known if index > last_good))
    assert course.since is not None
    return _Streak(test, -1 if course.last_good is None else course.last_good, course.since)


def among(causes: Iterable[Cause], tests: Iterable[TestHistory]) -> list[Cause]:
    """The causes with only those of their tests."""
    chosen = set(tests)
    narrowed = (replace(cause, tests=[test for test in cause.tests if test in chosen]) for cause in causes)
    return [cause for cause in narrowed if cause.tests]


def causes_of(tests: Iterable[TestHistory], repo: str | None) -> list[Cause]:
    """The causes of those tests that fail in the judged run: the most pressing first, and then the larger."""
    failed = sorted((test for test in tests if test.status == "failed"), key=lambda test: natural_key(test.test))
    groups: dict[int, list[TestHistory]] = {}
    failures = [_failure_of(test, test.since) for test in failed]
    for group, test in zip(grouping.groups_of(failures), failed):
        groups.setdefault(group, []).append(test)
    causes = [Cause(0, own) for own in groups.values()]
    causes.sort(key=lambda cause: (_STATES.index(cause.state), -len(cause.by_name), -len(cause.tests)))
    return [Cause(number, cause.tests, repo) for number, cause in enumerate(causes, 1)]


def state_of(test: TestHistory) -> State:
    """How pressing one failure is."""
    if test.value("kind") == "broken":
        return "broken"
    if test.value("_lookup"):
        return "known"
    if test.flakiness:
        return "flaky"
    return "new" if test.change == "regressed" or (follows_base(test.grid.runs) and differs(test)) else "older"


def message_of(test: TestHistory) -> str:
    """The line that best says why a test failed. That of a broken record is its headline, if it has one."""
    return shown(test.value("headline") or test.value("message"))


def differs(test: TestHistory) -> bool:
    """Whether a test that keeps failing has another message than the last time that it failed."""
    if test.change != "failing":
        return False
    statuses = test.course.statuses
    index = max(index for index, status in enumerate(statuses[:-1]) if status == "failed")
    results = test.grid.results[index]
    assert results
    return grouping.differs(shown(test.value("message")), shown(results.table.value("message", test.row_in(index))))


def place_of(test: TestHistory) -> tuple[str | None, int | None]:
    """The file and line of a failed test's own code, as far as its name or its details tell them."""
    return (None, None) if test.value("kind") == "broken" else grouping.place_of(_failure_of(test, None))


def _failure_of(test: TestHistory, since: Run | None) -> grouping.Failure:
    results, row = test.last_named()
    name, suite, own_name, details = (shown(results.table.value(each, row)) for each in _OF_FAILURE)
    began = since.name if since else ""
    return grouping.Failure(name, suite, own_name, test.platform, message_of(test), details, began)
