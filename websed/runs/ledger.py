"""The results of one platform over all runs: a byte for each test and run, and each test's latest record."""

from __future__ import annotations

import math
from array import array
from collections import deque
from collections.abc import Iterable, MutableSequence, Sequence
from itertools import filterfalse, repeat
from typing import Any, TypeVar

from websed.records.batch import Batch
from websed.records.values import Column, Value, texts
from websed.results.model import BROKEN, UNNAMED, Fault
from websed.results.reading.records import FAULT
from websed.runs.streaks import STATUS_WORDS, Silence

Item = TypeVar("Item")

_RESULT_OF = {word: result for result, word in enumerate(STATUS_WORDS)}
_NO_NAMES = frozenset({"", BROKEN, UNNAMED})


class Entry:
    """One run, on one platform."""

    def __init__(self, run: Value) -> None:
        self.run = run
        self.results = bytearray()  # by the number of the test
        self.durations = array("d")
        self.documents: set[int] = set()
        self.decided = 0  # tests that passed or failed
        self.has_results = False
        self.has_broken_document = False
        self.nameless_failures: dict[str, Batch] = {}  # the first `(run)`, and the first `(unnamed)`
        self.nameless_pass: Batch | None = None


def _assign(target: MutableSequence[Any], places: Sequence[int], values: Sequence[Any]) -> None:
    """`values` is of the target's type."""
    if isinstance(places, range):
        target[places.start : places.stop] = values
    else:
        deque(map(target.__setitem__, places, values), maxlen=0)


def _picked(source: Sequence[Item], places: Sequence[int]) -> Iterable[Item]:
    if isinstance(places, range):
        return source[places.start : places.stop]
    return map(source.__getitem__, places)


class Ledger:
    def __init__(self) -> None:
        self.entries: dict[int, Entry] = {}  # by the place of the run
        self.flaky: set[int] = set()  # the tests that passed on a retry
        self.has_repeats = False  # whether a document mostly names the tests of another in its run
        self._numbers: dict[str, int] = {}
        self._names: list[str] = []  # by number
        self._columns: dict[str, Column] = {}
        self._origins: Column = []
        self._places: list[int] = []  # of the run that each test's record is from

    def __len__(self) -> int:
        return len(self._numbers)

    def add(self, place: int, records: Batch) -> None:
        """Any `duration` is a number by now."""
        entry = self.entries.get(place) or self.entries.setdefault(place, Entry(records.column("run")[0]))
        numbers = records.document_numbers()
        is_new_document = entry.documents.isdisjoint(numbers)
        entry.documents |= numbers
        entry.decided += records.size - records.column("status").count("skipped")
        names = texts(records.column("test"))
        if not _NO_NAMES.isdisjoint(names):
            self._add_nameless(entry, records, names)
            records = records.keep([name not in _NO_NAMES for name in names])
            names = list(filterfalse(_NO_NAMES.__contains__, names))
        if names:
            entry.has_results = True
            self._add_named(place, entry, records, self._numbered(names), is_new_document)

    def _add_nameless(self, entry: Entry, records: Batch, names: list[str]) -> None:
        broken = names.count(BROKEN)
        entry.decided -= broken
        entry.has_results |= broken < len(names)
        faults = (fault for fault, name in zip(records.column(FAULT), names) if name == BROKEN)
        entry.has_broken_document |= broken > 0 and any(fault is not Fault.MISSING for fault in faults)

        pairs = list(zip(names, records.column("status")))
        for name, status in _NO_NAMES_AND_STATUSES.intersection(pairs):
            row = pairs.index((name, status))
            record = records.slice(row, row + 1)
            if status == "passed":
                entry.nameless_pass = record
            else:
                entry.nameless_failures.setdefault(name or UNNAMED, record.plus_constants({"test": name or UNNAMED}))

    def _numbered(self, names: list[str]) -> Sequence[int]:
        numbers = self._numbers
        # Most runs name the same tests in the same order, and a range of numbers is many times faster to work with.
        start = numbers.get(names[0], len(numbers))
        if self._names[start : start + len(names)] == names:
            return range(start, start + len(names))

        for name in filterfalse(numbers.__contains__, names):
            numbers[name] = len(numbers)
            self._names.append(name)
        added = len(numbers) - len(self._places)
        self._places += repeat(-1, added)
        for column in (self._origins, *self._columns.values()):
            column += repeat(None, added)
        return list(map(numbers.__getitem__, names))

    def _add_named(self, place: int, entry: Entry, records: Batch, tests: Sequence[int], is_new_document: bool) -> None:
        self._fill(entry)
        kinds = records.column("kind")
        if "flaky" in kinds:
            self.flaky.update(test for test, kind in zip(tests, kinds) if kind == "flaky")

        results = bytearray(map(_RESULT_OF.__getitem__, records.column("status")))
        known = sum(map(bool, _picked(entry.results, tests)))
        if known or not (isinstance(tests, range) or len(set(tests)) == len(tests)):
            self.has_repeats |= is_new_document and 2 * known > len(tests)
            rows = _worst_rows(tests, results, entry.results)
            records = records.take(rows)
            tests, results = [tests[row] for row in rows], bytearray(results[row] for row in rows)
        _assign(entry.results, tests, results)
        durations = [math.nan if each is None else each for each in records.column("duration")]
        _assign(entry.durations, tests, array("d", durations))

        if max(_picked(self._places, tests), default=place) > place:  # a @sort has mixed the runs
            is_latest = [self._places[test] <= place for test in tests]
            records = records.keep(is_latest)
            tests = [test for test, is_kept in zip(tests, is_latest) if is_kept]
        self._keep_as_latest(place, records, tests)

    def _fill(self, entry: Entry) -> None:
        """Gives it room for every test."""
        entry.results += bytes(len(self) - len(entry.results))
        entry.durations += array("d", [math.nan]) * (len(self) - len(entry.durations))

    def _keep_as_latest(self, place: int, records: Batch, tests: Sequence[int]) -> None:
        for name in records.columns:
            if name not in self._columns:
                self._columns[name] = [None] * len(self)
        changes = [(column, records.columns.get(name) or [None] * len(tests)) for name, column in self._columns.items()]
        changes += [(self._origins, records.origins), (self._places, [place] * len(tests))]
        for column, values in changes:
            _assign(column, tests, values)

    def latest_records(self) -> Batch:
        """Once all are added."""
        return Batch(len(self), self._columns, self._origins)

    def in_runs(self, places: Sequence[int], runs: Sequence[Value]) -> list[Entry]:
        """An entry for each of these runs, with room for every test."""
        entries = [self.entries.get(place) or Entry(run) for place, run in zip(places, runs)]
        for entry in entries:
            self._fill(entry)
        return entries


_NO_NAMES_AND_STATUSES = frozenset({("", "passed"), *((name, "failed") for name in _NO_NAMES)})


def _worst_rows(tests: Sequence[int], results: bytearray, so_far: bytearray) -> list[int]:
    """For each test, the first row with its worst result, unless the run has one as bad already."""
    rows: dict[int, int] = {}
    for row, (test, result) in enumerate(zip(tests, results)):
        worst = results[rows[test]] if test in rows else so_far[test]
        if result > worst:
            rows[test] = row
    return list(rows.values())


def silences_of(entries: Sequence[Entry]) -> list[Silence]:
    silences = []
    decided_before = 0
    for entry in entries:
        if not entry.has_results or entry.nameless_failures:
            silences.append(Silence.NOTHING)
        elif entry.nameless_pass and entry.decided >= decided_before:
            silences.append(Silence.PASSED)
        else:
            silences.append(Silence.GONE)
        if entry.has_results and not entry.has_broken_document:
            decided_before = entry.decided
    return silences
