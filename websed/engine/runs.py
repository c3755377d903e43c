"""Decides which documents of a stage are read, and in what order: those of the newest runs, and their last attempts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import closing, suppress

from websed.engine.jobs import Job
from websed.engine.session import Session
from websed.engine.stage import Readings, facts_of
from websed.errors import SourceError
from websed.language.planner import StagePlan
from websed.records.documents import Dated, DocumentFacts, OtherRuns, RunOptions, latest_time, text_of
from websed.records.environment import Environment
from websed.records.order import RECENT_RUNS, counted_runs, in_order, named_order, rivals, up_to_last
from websed.records.values import Column, natural_key
from websed.sources.base import Missing


class RunChooser:
    """Chooses among the jobs of one stage. Nothing is fetched for it, unless only their times can order the runs."""

    def __init__(self, plan: StagePlan, options: RunOptions, session: Session, environment: Environment) -> None:
        self._plan = plan
        self._options = options
        self._session = session
        self._environment = environment

    def choose(self, jobs: Sequence[Job]) -> tuple[list[Job], OtherRuns]:
        """The jobs to read, run by run, and what the stage's steps are to know of the others."""
        runs: dict[str, list[Job]] = {}
        for job in jobs:
            runs.setdefault(job.run, []).append(job)
        runs = {name: _last_attempts(own) for name, own in runs.items()}
        order = self._in_order(runs)
        until_last = up_to_last(order, self._options)
        most = self._options.newest.most if self._options.newest else len(order)
        chosen = [job for name in until_last[-most:] for job in runs[name]]
        if not self._plan.stage.reports_gaps:
            return chosen, OtherRuns()

        has_later = len(until_last) < len(order)
        # A server is not asked for more runs than are shown, so a full window may have others before it.
        may_have_more = len(until_last) == most and bool(self._options.newest) and any(map(_is_remote, chosen))
        in_doubt = [] if has_later else rivals(runs, self._options)
        times = {name: self._time_at_hand(runs[name]) for name in (*in_doubt, order[-1])} if in_doubt else {}
        # A name that has wrapped round is the lowest, and after a copy only its results tell its age.
        if order[0] in times and len(order) > max(most, RECENT_RUNS) and self._may_read(runs[order[0]]):
            times[order[0]] = latest_time(document.dated for document in self._read(runs[order[0]])[0])
        earlier, tests = self._facts([job for name in until_last[-RECENT_RUNS:-most] for job in runs[name]])
        return chosen, OtherRuns(
            names=order,
            earlier=earlier,
            tests=tests,
            has_earlier=len(until_last) > most or may_have_more,
            has_later=has_later,
            rivals=times,
        )

    def _in_order(self, runs: dict[str, list[Job]]) -> list[str]:
        names = counted_runs(runs, self._options)
        if order := named_order(names, self._options):
            return order
        times = {name: latest_time(job.dated for job in runs[name]) for name in names}
        undated = [job for name in names if not times[name] for job in runs[name]]
        stage = self._plan.stage
        if undated and stage.follow and not (self._options.newest or self._options.order or stage.reports_gaps):
            return names  # to fetch every link twice is too much for a block that only lists them

        found: dict[str, list[Dated | None]] = {}
        if stage.directives.view and stage.directives.view.reads_to_the_end:
            for document in self._read(undated)[0]:
                found.setdefault(document.run, []).append(document.dated)
        else:
            for job in undated:
                found.setdefault(job.run, []).append(self._file_time(job))
        return in_order(times | {name: latest_time(own) for name, own in found.items()}, self._options)

    def _may_read(self, jobs: list[Job]) -> bool:
        """Files that are not shown are read if a verdict may depend on what they hold. Nothing is fetched for that."""
        stage = self._plan.stage
        return bool(stage.gatherer and stage.directives.view) and not any(map(_is_remote, jobs))

    def _facts(self, jobs: list[Job]) -> tuple[list[DocumentFacts], dict[int, Column]]:
        """As `_read`, but of documents that may not be read, only the paths are known."""
        if self._may_read(jobs):
            return self._read(jobs)
        documents = [facts_of(job, number, self._plan) for number, job in enumerate(jobs)]
        for job, document in zip(jobs, documents):
            document.error = job.source.error if isinstance(job.source, Missing) else None
        return documents, {}

    def _read(self, jobs: list[Job]) -> tuple[list[DocumentFacts], dict[int, Column]]:
        """Reads the documents for their facts, and the names of the tests in those that are of a shard."""
        readings = Readings(jobs, self._plan, self._session, self._environment, note=lambda summary: None)
        tests: dict[int, Column] = {}
        with closing(readings.each()) as each:
            for batches in each:
                if (document := readings.documents[-1]).shard:
                    tests[document.number] = [name for batch in batches for name in batch.column("test")]
        return readings.documents, tests

    def _time_at_hand(self, jobs: Iterable[Job]) -> Dated | None:
        return latest_time(job.dated or (None if _is_remote(job) else self._file_time(job)) for job in jobs)

    def _file_time(self, job: Job) -> Dated | None:
        if isinstance(job.source, Missing):
            return None if job.source.modified is None else Dated(job.source.modified, is_file_time=True)
        with suppress(SourceError):  # it is met again if the document is read
            document = job.source.open(self._session, self._environment.budget)
            document.close()
            if document.modified is not None:
                return Dated(document.modified, is_file_time=True)
        return None


def _is_remote(job: Job) -> bool:
    return job.source.request is not None


def _last_attempts(jobs: list[Job]) -> list[Job]:
    """The jobs of the highest attempt, shard by shard, or to run one again would hide what failed in the others."""
    attempts = [text_of(job.inherited, "attempt") for job in jobs]
    if not any(attempts):
        return jobs
    parts = [(text_of(job.inherited, "platform"), text_of(job.inherited, "shard")) for job in jobs]
    highest = dict(sorted(zip(parts, map(natural_key, attempts))))
    return [job for job, part, attempt in zip(jobs, parts, attempts) if natural_key(attempt) == highest[part]]
