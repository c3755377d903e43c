"""Decides which documents of a stage are read, and in what order, before any is fetched."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from websed.engine.jobs import Job
from websed.records.values import natural_key
from websed.runs.fields import text_of
from websed.runs.order import Dated, by_name, by_time, without_latest

# Reads the documents, only to say when each run was made.
FindTimes = Callable[[list[Job]], dict[str, Dated]]


def runs_worth_listing(names: list[str], newest: int | None) -> Collection[str]:
    names = without_latest(names)
    in_order = by_name(names)
    if in_order is None or newest is None:
        return names
    return in_order[-newest:]


def in_runs(jobs: Sequence[Job], newest: int | None, find_times: FindTimes | None) -> list[Job]:
    """Without `find_times`, runs whose names and inherited times do not order them stay as they are."""
    runs: dict[str, list[Job]] = {}
    for job in jobs:
        runs.setdefault(text_of(job.inherited, "run"), []).append(job)
    runs = {name: _last_attempts(runs[name]) for name in without_latest(runs)}
    names = by_name(runs) or _by_time(runs, newest, find_times)
    if newest:
        names = names[-newest:]
    return [job for name in names for job in runs[name]]


def _last_attempts(jobs: list[Job]) -> list[Job]:
    """Shard by shard, or to run one again would hide what failed in the others."""
    parts = [(text_of(job.inherited, "platform"), text_of(job.inherited, "shard")) for job in jobs]
    attempts = [natural_key(text_of(job.inherited, "attempt")) for job in jobs]
    highest = dict(sorted(zip(parts, attempts)))
    return [job for job, part, attempt in zip(jobs, parts, attempts) if attempt == highest[part]]


def _by_time(runs: dict[str, list[Job]], newest: int | None, find_times: FindTimes | None) -> list[str]:
    times: dict[str, Dated] = {}
    for name, jobs in runs.items():
        if inherited := [job.time for job in jobs if job.time is not None]:
            times[name] = Dated(max(inherited), is_file_time=False)
    if undated := [job for name, jobs in runs.items() if name not in times for job in jobs]:
        if not find_times:
            return list(runs)
        times |= find_times(undated)
    return by_time({name: times.get(name) for name in runs}, newest)
