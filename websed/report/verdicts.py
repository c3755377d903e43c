"""Gives each run its verdict. A failed test or gate makes it `failed`; else a broken record `broken`; else age `stale`.

Only the judged run, which is the last of those given, can be stale. It is so too if it rests on a stored copy,
which may hide newer results.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from websed.records.copies import StoredCopy, age_of
from websed.records.documents import DAY, HOUR, Dated, DocumentFacts, Fresh, is_in_future, newest_of, staleness
from websed.records.environment import now
from websed.records.values import Value, natural_key, shown
from websed.report.building import split_by
from websed.report.columns import Table
from websed.report.labels import shared_labels
from websed.report.model import RETRIED, Results, Run, Summary, Verdict, evidence_of, failed_gates_of, fault_of
from websed.results.model import Counts

_USUAL_SECONDS = 8 * DAY  # so that a weekly job passes
_DAILY_SECONDS = 36 * HOUR
_DAILY_RUNS = 7


def summaries(
    runs: Sequence[Run], fresh: Fresh | None, by: Sequence[str] = (), copies: Sequence[StoredCopy] = ()
) -> list[Summary]:
    """A summary of each run, oldest first. With `by`, one for each run and each value of those fields."""
    allowed = allowed_age(runs, fresh)
    coverage: defaultdict[tuple[str, ...], _Coverage] = defaultdict(_Coverage)
    made = []
    for run in runs:
        for key, parts in _parts(run, by):
            counts = Counts(*map(sum, zip(*(part.counts for part in parts))))
            others = _documents_on(run, {part.platform for part in parts})
            gates = [message for document in others for message in failed_gates_of(document)]
            broken = [sentence for part in parts for sentence in _broken_sentences(part)]
            stale = _stale_sentences(parts, allowed, needs_time=fresh is not None) if run is runs[-1] else []
            stored = _copy_sentences(copies, run, {part.platform for part in parts}) if run is runs[-1] else []
            stale += stored
            verdict: Verdict = "broken" if broken else "stale" if stale else "passed"
            durations = [part.duration for part in parts if part.duration is not None]
            newest = _newest(parts)
            summary = Summary(
                run=run,
                keys={name: _key_of(parts[0], name) for name in by},
                verdict="failed" if counts.failed or gates else verdict,
                **counts._asdict(),
                flaky=sum(part.codes.count(RETRIED) for part in parts),
                broken=len(broken),
                duration=math.fsum(durations) if durations else None,
                coverage=coverage[key].total(others, is_broken=bool(broken)),
                problems=list(dict.fromkeys([*broken, *(f"A gate failed: {gate}." for gate in gates), *stale])),
                dated=newest.dated if newest else None,
                url=newest.url if newest else None,
                fresh_for=_fresh_for(allowed, newest),
                documents=sorted({number for part in parts for number in part.documents if not run.is_of_base}),
                labels=shared_labels(run.platforms[part.platform] for part in parts),
                is_from_copy=bool(stored),
            )
            made.append(summary)
    return made


def allowed_age(runs: Sequence[Run], fresh: Fresh | None) -> float:
    """The seconds for which the last run is fresh. Unless `@fresh` says, that is shorter if the runs come daily."""
    if fresh:
        return fresh.seconds
    newest = (_newest(run.platforms.values()) for run in runs[-_DAILY_RUNS:])
    times = [document.time for document in newest if document and document.time is not None]
    gaps = [later - earlier for earlier, later in pairwise(times)]
    is_daily = len(times) == _DAILY_RUNS and all(12 * HOUR <= gap <= _DAILY_SECONDS for gap in gaps)
    return _DAILY_SECONDS if is_daily else _USUAL_SECONDS


def staleness_of(results: Results, runs: Sequence[Run], fresh: Fresh | None, copies: Sequence[StoredCopy]) -> list[str]:
    """The sentences that say how a platform of the last run is stale, which a verdict of `failed` would hide."""
    of_age = _stale_sentences([results], allowed_age(runs, fresh), needs_time=fresh is not None)
    return of_age + _copy_sentences(copies, runs[-1], {results.platform})


def _fresh_for(allowed: float, newest: DocumentFacts | None) -> float | None:
    if allowed == math.inf:
        return None
    return allowed + (newest.dated.leeway if newest and newest.dated else 0)


def _parts(run: Run, by: Sequence[str]) -> list[tuple[tuple[str, ...], list[Results]]]:
    """The results of a run in groups that agree in those fields, each with its key, in natural order."""
    groups: dict[tuple[str, ...], list[Results]] = {}
    for results in run.platforms.values():
        for part in _split(results, by):
            groups.setdefault(tuple(natural_key(shown(_key_of(part, name))) for name in by), []).append(part)
    return sorted(groups.items(), key=lambda group: group[0])


def _split(results: Results, by: Sequence[str]) -> Iterator[Results]:
    if all(map(results.table.is_constant, by)):
        yield results
        return
    for part in split_by(results.table.batch(unpacks=False), by):
        documents = [results.documents[number] for number in sorted(part.document_numbers())]
        yield Results(results.run, results.platform, Table(part, None, {}), documents)


def _key_of(results: Results, name: str) -> Value:
    return results.table.value(name, 0)


def _newest(parts: Iterable[Results]) -> DocumentFacts | None:
    return newest_of(filter(None, (part.newest_document for part in parts)))


def _documents_on(run: Run, platforms: set[str]) -> list[DocumentFacts]:
    """Those that gave no result too. One that is of no platform with results is of the whole run."""
    return [each for each in run.documents if each.platform in platforms or each.platform not in run.platforms]


def _broken_sentences(results: Results) -> Iterator[str]:
    files = results.files
    for row in results.broken_rows:
        at_fault = [document.path for document in results.documents_of(row) if document.error or fault_of(document)]
        subject = at_fault[0] if at_fault and files > 1 else results.platform
        message = shown(results.table.value("message", row))
        yield f"{subject}: {message}" if subject else message


def _stale_sentences(parts: Sequence[Results], allowed: float, needs_time: bool) -> list[str]:
    subjects: dict[str, dict[str, None]] = {}  # by what is wrong with them
    for results in parts:
        shards: dict[str, list[DocumentFacts]] = {}
        for document in results.documents.values():
            shards.setdefault(document.shard, []).append(document)
        faults = {shard: staleness(_time_of(own), allowed, needs_time) for shard, own in shards.items()}
        for shard, fault in faults.items():
            names = [results.platform, f"shard {shard}" if shard and len(set(faults.values())) > 1 else ""]
            if fault:
                subjects.setdefault(fault, {})[" ".join(filter(None, names))] = None
    listed = {fault: ", ".join(filter(None, names)) for fault, names in subjects.items()}
    return [f"The newest {f'result of {names}' if names else 'run'} {fault}." for fault, names in listed.items()]


def _copy_sentences(copies: Iterable[StoredCopy], run: Run, platforms: set[str]) -> list[str]:
    """Says which of those platforms rest on stored copies. One of no platform with results is of the whole run."""
    own = [copy for copy in copies if copy.platform in platforms or copy.platform not in run.platforms]
    if not own:
        return []
    names = dict.fromkeys(copy.platform for copy in own)
    is_part = "" not in names and names.keys() < run.platforms.keys()
    subject = f"The results of {', '.join(names)}" if is_part else "These results"
    return [f"{subject} come from a stored copy that is {age_of(own)} old, and there may be newer ones."]


def _time_of(documents: Iterable[DocumentFacts]) -> Dated | None:
    """The latest that they may have been made. A time in the future counts only if there is no other."""
    clock = now()
    times = filter(None, (each.dated for each in documents))
    return max(times, key=lambda at: (not is_in_future(at, clock), at.seconds + at.leeway), default=None)


class _Coverage:
    """Adds up the coverage of each run in turn. A total that lacks a report may be far too high, so none is given."""

    def __init__(self) -> None:
        # How many reports each platform had. Their names tell less, since some tools make up new ones for each run.
        self._due: Counter[str] = Counter()

    def total(self, documents: Iterable[DocumentFacts], is_broken: bool) -> float | None:
        """In percent."""
        reports = [(each.platform, evidence) for each in documents if (evidence := evidence_of(each)).coverage]
        found = Counter(platform for platform, _ in reports)
        has_lost_one = bool(self._due - found) or any(report.fault for _, report in reports)
        # A run that is broken, or has no report at all, is no sign that one was dropped on purpose.
        self._due = found if found and not is_broken else self._due | found
        counts = [report.coverage for _, report in reports if report.coverage]
        lines = sum(lines for _, lines in counts)
        return 100 * sum(covered for covered, _ in counts) / lines if lines and not has_lost_one else None
