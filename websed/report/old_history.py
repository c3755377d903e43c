"""`@history`: a record for each named test and platform, with what has become of it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import filterfalse
from statistics import median

from websed.language.steps.base import Batches, StepContext
from websed.records.batch import UNLISTED, Batch, Schema, check_held
from websed.records.documents import newest_of
from websed.records.environment import iso_time
from websed.records.values import Column, RunResult, Value, natural_key, shown
from websed.report.old_over_runs import OverRuns
from websed.runs.ledger import Entry, Ledger, silences_of
from websed.runs.records import STATUSES, RunOrder, first_text
from websed.runs.streaks import FAILED, NONE, STATUS_WORDS, Silence, Streak, streak_of

_CHANGES = ("regressed", "failing", "fixed", "added", "gone")
_OF_A_TEST = ("test", "suite", "name")  # a pass with no name leaves these as they were
_OF_ANY_RECORD = (
    "run",
    "platform",
    "suite",
    "name",
    "kind",
    "message",
    "details",
    "duration",
    "_lookup",
    "_repeated",
    "_newest",
)


class History(OverRuns):
    gives = ("change", "since", "results", "flaky", "usual_duration")

    def schema(self, given: Schema) -> Schema:
        schema = given.listing(["platform"] if given.has("platform") else []).setting(["status", *self.gives])
        schema = schema._replace(unlisted=schema.unlisted.union(_OF_ANY_RECORD))
        return schema.with_words({"status": STATUSES, "change": _CHANGES})

    def run(self, batches: Batches, context: StepContext) -> Batches:
        limits = context.environment.limits
        ledgers: dict[str, Ledger] = {}
        runs: dict[int, Value] = {}
        held = 0
        for place, records in RunOrder(context.documents).parts(self.tests(batches, context), ["platform"], limits):
            platform = first_text(records, "platform")
            if platform not in ledgers:
                ledgers[platform] = Ledger()
            held -= len(ledgers[platform])
            ledgers[platform].add(place, records)
            held += len(ledgers[platform])
            runs.setdefault(place, records.column("run")[0])
            check_held(held, limits, len(records.columns) + len(runs) // 10)
        context.finish_documents()

        places = sorted(runs)
        for platform in sorted(ledgers, key=natural_key):
            context.environment.budget.check()
            entries = ledgers[platform].in_runs(places, [runs[place] for place in places])
            report = _PlatformHistory(ledgers[platform], entries, context)
            for batch in report.records():
                constants: dict[str, Value] = {UNLISTED + "_repeated": ledgers[platform].has_repeats}
                if platform:
                    constants["platform"] = platform
                yield from _with_times(batch.plus_constants(constants), context).in_parts()


def _with_times(records: Batch, context: StepContext) -> Batch:
    documents = {origin: newest_of(context.documents[number] for number in origin) for origin in set(records.origins)}
    times = {origin: iso_time(document.time) for origin, document in documents.items() if document}
    return records.plus({UNLISTED + "_time": list(map(times.get, records.origins))})


class _PlatformHistory:
    def __init__(self, ledger: Ledger, entries: list[Entry], context: StepContext) -> None:
        self._ledger = ledger
        self._entries = entries
        self._items = [_items_of(entry, context) for entry in entries]
        # Most tests have the same results as many others, so each pattern is worked out once.
        self._results = cache(self._results_as_list)

    def records(self) -> Iterator[Batch]:
        silences = [Silence.NOTHING] * len(self._entries)
        only_newest = streak_of([NONE] * (len(self._entries) - 1) + [FAILED], silences)
        for _, record in sorted(self._entries[-1].nameless_failures.items()):
            yield record.plus(self._columns([only_newest]) | {"usual_duration": [None]})
        yield self._named()

    def _named(self) -> Batch:
        streak = cache(partial(streak_of, silences=silences_of(self._entries)))
        streaks = list(map(streak, zip(*(entry.results for entry in self._entries))))
        columns = self._columns(streaks)
        for test in self._ledger.flaky:
            columns["flaky"][test] = True
        columns["usual_duration"] = self._usual_durations(streaks)

        records = self._ledger.latest_records()
        for test, each in enumerate(streaks):
            entry = self._entries[each.latest]
            if each.is_gone:
                _overwrite(records, test, {"status": None, "kind": None})
            elif entry.nameless_pass and not entry.results[test]:
                passing = dict.fromkeys(records.columns) | entry.nameless_pass.row(0)
                _overwrite(records, test, {name: passing[name] for name in passing if name not in _OF_A_TEST})
                records.origins[test] = entry.nameless_pass.origins[0]
        return records.plus(columns).keep([not each.is_gone or each.change for each in streaks])

    def _columns(self, streaks: Sequence[Streak]) -> dict[str, Column]:
        return {
            "change": [each.change for each in streaks],
            "since": [None if each.since is None else self._entries[each.since].run or "" for each in streaks],
            "results": [self._results(each.results) for each in streaks],
            UNLISTED + "_newest": [STATUS_WORDS[each.results[-1]] for each in streaks],
            "flaky": [each.is_flaky for each in streaks],
        }

    def _results_as_list(self, results: bytes) -> list[RunResult]:
        return [items[result] for items, result in zip(self._items, results)]

    def _usual_durations(self, streaks: Sequence[Streak]) -> Column:
        durations = zip(*(entry.durations for entry in self._entries))
        return [_median(seconds[: each.latest]) for seconds, each in zip(durations, streaks)]


def _items_of(entry: Entry, context: StepContext) -> list[RunResult]:
    """One for each result that a test can have in that run."""
    newest = newest_of(context.documents[number] for number in entry.documents)
    return [RunResult.of(word, shown(entry.run), newest.url if newest else None) for word in STATUS_WORDS]


def _overwrite(records: Batch, row: int, values: dict[str, Value]) -> None:
    """The ledger's columns are its own, so nothing else sees the change."""
    for name, value in values.items():
        column = records.find(name.removeprefix(UNLISTED))
        if column is not None:
            column[row] = value


def _median(seconds: Sequence[float]) -> float | None:
    known = list(filterfalse(math.isnan, seconds))
    return median(known) if known else None
