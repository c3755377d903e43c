"""Follows each test through the runs, and says what has become of it in the last: regressed, fixed, added or gone."""

from __future__ import annotations

import math
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum
from functools import cache, cached_property, partial
from itertools import repeat
from typing import NamedTuple

from websed.records.values import natural_key, texts
from websed.report.columns import true_rows
from websed.report.flaky import flakiness, is_outage
from websed.report.model import (
    FAILED,
    NO_NAMES,
    NONE,
    PASSED,
    RETRIED,
    SKIPPED,
    STATUS_WORDS,
    Change,
    Course,
    Grid,
    Results,
    Run,
    TestHistory,
    follows_base,
)
from websed.results.model import BROKEN, UNNAMED, Fault
from websed.results.reading.records import FAULT


class Silence(Enum):
    """What a run means by not naming a test."""

    NOTHING = "nothing"  # it is missing or broken, or has failures with no name
    PASSED = "passed"  # it counts its passes and does not name them
    GONE = "gone"


class _Index(NamedTuple):
    """Where the tests of one run on one platform are."""

    rows: dict[str, int]  # of each named test's worst result
    unnamed_failures: dict[str, int]  # of the first `(run)`, and of the first `(unnamed)`
    unnamed_pass: int


class Timeline:
    """Every test that one platform has named, against the runs. A test is known by its place in `tests`."""

    def __init__(self, platform: str, runs: Sequence[Run]) -> None:
        self.platform = platform
        results = [run.platforms.get(platform) for run in runs]
        indexes = _indexes(results)
        distinct = {id(index): index for index in indexes}
        self.tests = list(dict.fromkeys(test for index in distinct.values() for test in index.rows))
        rows_of = {key: array("i", map(index.rows.get, self.tests, repeat(-1))) for key, index in distinct.items()}
        rows = [rows_of[id(index)] for index in indexes]
        # For each run, each test's code and duration. As a rule, the tests are in the order of their rows already.
        in_order = array("i", range(len(self.tests)))
        self.codes: list[bytes] = []
        seconds = []
        for each, own in zip(results, rows):
            codes, durations = (each.codes, each.table.seconds()) if each else (b"", ())
            if len(codes) != len(own) or own != in_order:
                # The row -1, of a test that is not named, finds the value that is added here.
                codes = bytes(map((codes + bytes([NONE])).__getitem__, own))
                durations = array("d", map([*durations, math.nan].__getitem__, own))
            self.codes.append(codes)
            seconds.append(durations)
        self.grid = Grid(runs, results, rows, [index.unnamed_pass for index in indexes], seconds)
        self._unnamed_failures = [index.unnamed_failures for index in indexes]
        self._silences = _silences(results, indexes)
        outages = [bool(each and is_outage(each.counts)) for each in results]
        change = len(runs) - 1 if follows_base(runs) else None
        # Gives the course of a test's codes.
        self.course = cache(partial(course_of, silences=self._silences, outages=outages, change=change))

    @cached_property
    def by_test(self) -> list[bytes]:
        """For each test, its code in each run."""
        whole, size = b"".join(self.codes), len(self.tests)
        distinct: dict[bytes, bytes] = {}
        return [distinct.setdefault(codes := whole[number::size], codes) for number in range(size)]

    def histories(self) -> Iterator[TestHistory]:
        """The history of each test, after the last run's failures that have no name. Tests long gone are left out."""
        yield from self._unnamed(self.grid)
        for number, (test, course) in enumerate(zip(self.tests, map(self.course, self.by_test))):
            if not course.is_gone or course.change:
                yield TestHistory(test, self.platform, course, self.grid, number)

    def news(self, last: int) -> Iterator[TestHistory]:
        """The histories up to the run of that index, but only of the tests that failed or changed in it."""
        grid = Grid._make(column[: last + 1] for column in self.grid)
        yield from self._unnamed(grid)
        codes, before = self.codes[last], self.codes[max(last - 1, 0)]
        # A test that neither run names can have changed only if their silences differ.
        telling = {FAILED} if self._silences[last] is self._silences[max(last - 1, 0)] else {FAILED, NONE}
        is_telling = codes.translate(bytes(code in telling for code in range(256)))
        may_be_news = (int.from_bytes(codes) ^ int.from_bytes(before)) | int.from_bytes(is_telling)  # byte by byte
        for number in true_rows(may_be_news.to_bytes(len(codes))):
            named = self.by_test[number][: last + 1]
            if any(named) and (course := self.course(named)).change:
                yield TestHistory(self.tests[number], self.platform, course, grid, number)

    def _unnamed(self, grid: Grid) -> Iterator[TestHistory]:
        """A failure with no name cannot be followed from run to run, so it is always new."""
        earlier = len(grid.runs) - 1
        failures = sorted(self._unnamed_failures[earlier].items())
        for name, row in failures + [(BROKEN, row) for row in _otherwise_broken(grid.results[-1])]:
            course = course_of([NONE] * earlier + [FAILED], [Silence.GONE] * (earlier + 1), [False] * (earlier + 1))
            results = grid.results[-1]
            assert results
            seconds = [[math.nan]] * earlier + [[results.table.seconds()[row]]]
            own = grid._replace(rows=[[-1]] * earlier + [[row]], seconds=seconds)
            yield TestHistory(name, self.platform, course._replace(may_be_older=False), own, 0)


def timelines(runs: Sequence[Run]) -> list[Timeline]:
    """A timeline for each platform, in natural order."""
    platforms = sorted({platform for run in runs for platform in run.platforms}, key=natural_key)
    return [Timeline(platform, runs) for platform in platforms]


def _otherwise_broken(results: Results | None) -> list[int]:
    """The rows of the broken records after the first that have a headline of their own, and so may be another cause."""
    if not results:
        return []
    rows = [row for row in results.broken_rows if results.table.value("test", row) == BROKEN]
    firsts = {results.table.value("headline", row): row for row in reversed(rows)}
    return sorted(row for headline, row in firsts.items() if headline and row != rows[0])


def _indexes(results: Sequence[Results | None]) -> list[_Index]:
    """An index for each run. Night after night has the very same list of names, and then the same index."""
    shared: dict[int, tuple[object, _Index]] = {}
    indexes = []
    for each in results:
        column = each.table.column("test") if each else []
        index = shared[id(column)][1] if id(column) in shared else _index_of(texts(column), each.codes if each else b"")
        if len(index.rows) == len(column):
            shared[id(column)] = column, index
        indexes.append(index)
    return indexes


def _index_of(names: list[str], codes: bytes) -> _Index:
    rows = dict(zip(names, range(len(names))))
    if len(rows) == len(names) and NO_NAMES.isdisjoint(rows):
        return _Index(rows, {}, -1)
    rows = {}
    unnamed_failures: dict[str, int] = {}
    unnamed_pass = -1
    for row, (name, code) in enumerate(zip(names, codes)):
        if name not in NO_NAMES:
            if name not in rows or code > codes[rows[name]]:
                rows[name] = row
        elif code == FAILED:
            unnamed_failures.setdefault(name or UNNAMED, row)
        elif code != SKIPPED and not name:
            unnamed_pass = row
    return _Index(rows, unnamed_failures, unnamed_pass)


def _silences(results: Sequence[Results | None], indexes: Sequence[_Index]) -> list[Silence]:
    silences = []
    ran_before = 0
    for each, index in zip(results, indexes):
        ran = each.counts.passed + each.counts.failed if each else 0
        if not each or not any(each.counts) or index.unnamed_failures:
            silences.append(Silence.NOTHING)
        elif index.unnamed_pass >= 0 and ran >= ran_before:
            silences.append(Silence.PASSED)
        else:
            silences.append(Silence.GONE)
        if each and any(each.counts) and not _has_broken_document(each):
            ran_before = ran
    return silences


def _has_broken_document(results: Results) -> bool:
    rows = (row for row in results.broken_rows if results.table.value("test", row) == BROKEN)
    return any(results.table.value(FAULT, row) is not Fault.MISSING for row in rows)


def course_of(
    named: Sequence[int], silences: Sequence[Silence], outages: Sequence[bool], change: int | None = None
) -> Course:
    """What a test's results come to. `named` has its code in each run that names it, and NONE in the others.

    `change` is the index of a run that is compared with a base. Its failure is no sign of flakiness, or a change that
    breaks a test could pass for a flake.
    """
    codes = bytearray()
    is_gone = was_gone = False
    for code, silence in zip(named, silences):
        was_gone = is_gone
        if code:
            is_gone = False
        elif silence is Silence.GONE:
            is_gone = True
        elif silence is Silence.PASSED and not is_gone:
            code = PASSED
        codes.append(code)

    plain = codes.replace(bytes([RETRIED]), bytes([PASSED]))
    latest = len(plain.rstrip(bytes([NONE]))) - 1
    since = last_good = None
    may_be_older = False
    if plain[latest] == FAILED and not is_gone:
        passed = plain.rfind(PASSED)
        since = plain.index(FAILED, passed + 1)
        last_good = passed if passed >= 0 else None
        was_absent = any(not code and silence is Silence.GONE for code, silence in zip(plain[:since], silences))
        may_be_older = last_good is None and not was_absent
    counted = codes[:change] if len(codes) - 1 == change and codes[-1] == FAILED else codes
    return Course(
        statuses=tuple(STATUS_WORDS[code] for code in plain),
        latest=latest,
        is_gone=is_gone,
        change=_change(plain, is_gone, was_gone),
        since=since,
        may_be_older=may_be_older,
        last_good=last_good,
        flakiness=None if is_gone else flakiness([code for code, is_out in zip(counted, outages) if not is_out]),
    )


def _change(codes: bytearray, is_gone: bool, was_gone: bool) -> Change | None:
    *earlier, newest = codes
    if is_gone:
        return None if was_gone else "gone"
    before = next((code for code in reversed(earlier) if code >= PASSED), NONE)
    if newest == FAILED:
        return "failing" if before == FAILED else "regressed"
    if newest == PASSED and before == FAILED:
        return "fixed"
    if newest and earlier and (was_gone or not any(earlier)):
        return "added"
    return None


def has_repeated_files(results: Results) -> bool:
    """Whether some file mostly names the tests of another, as when several nights are taken for one run."""
    if results.table.is_constant("_path"):
        return False
    names, paths = texts(results.table.column("test")), results.table.column("_path")
    first_paths = dict(zip(reversed(names), reversed(paths)))
    named = [(name, path) for name, path in zip(names, paths) if name not in NO_NAMES]
    sizes = Counter(path for _, path in named)
    repeats = Counter(path for name, path in named if first_paths[name] != path)
    return any(2 * count > sizes[path] for path, count in repeats.items())


def has_unnamed_runs(runs: Sequence[Run]) -> bool:
    """Whether several files hold the same tests, with no `run` to tell them apart."""
    return not runs[-1].name and any(map(has_repeated_files, runs[-1].platforms.values()))
