"""Reads the documents of a stage, one after another, and keeps what is known of each."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Protocol

from websed.engine.jobs import Job
from websed.engine.reader import Summary
from websed.engine.reading import Reading, start_reading
from websed.engine.session import Session
from websed.errors import LimitExceeded, Miss, SourceError, WebSedError
from websed.plan.plan import StagePlan
from websed.records.batch import Batch
from websed.records.environment import Environment
from websed.runs.documents import DocumentFacts
from websed.sources.base import Source

Started = Reading | list[Job]  # an archive gives the jobs of its members


class Supply(Protocol):
    """Where the records of a stage come from."""

    documents: list[DocumentFacts]  # those that have been started
    sources: list[Source]  # of the same

    def each(self) -> Generator[Iterator[Batch], None, None]:
        """The records of each document, which is finished when the next is asked for, whether or not they are taken."""


class Readings:
    def __init__(
        self,
        jobs: Sequence[Job],
        plan: StagePlan,
        session: Session,
        environment: Environment,
        note: Callable[[Summary], object],
    ) -> None:
        self.documents: list[DocumentFacts] = []
        self.sources: list[Source] = []
        self._jobs = jobs
        self._plan = plan
        self._read_by_steps = {name for step in plan.steps for name in step.reads_of_documents}
        self._session = session
        self._environment = environment
        self._note = note

    def each(self) -> Generator[Iterator[Batch], None, None]:
        jobs = self._jobs
        self._session.settings.limits.check("documents", len(jobs), "there are too many documents")
        return self._each(self._with_progress(jobs), self._read_ahead(jobs))

    def _each(
        self, jobs: Iterable[Job], read_ahead: Generator[Started | None, None, None]
    ) -> Generator[Iterator[Batch], None, None]:
        with closing(read_ahead):
            for job in jobs:
                self._session.count_document(job.source)
                started = next(read_ahead, None)
                if started is None:
                    started = start_reading(job, self._plan, self._session, self._environment)
                if isinstance(started, list):
                    yield from self._each(started, self._read_ahead([]))
                    continue
                with closing(started):
                    document = self._add(job)
                    yield self._records(started, document)
                    self._finish(started, document)

    def _add(self, job: Job) -> DocumentFacts:
        source = job.source
        is_followed = self._plan.stage.follow is not None or source.was_followed
        document = DocumentFacts(len(self.documents), source.path, job.inherited, source.within, is_followed)
        self.documents.append(document)
        self.sources.append(source)
        return document

    def _records(self, reading: Reading, document: DocumentFacts) -> Iterator[Batch]:
        with self._keeping_errors(document):
            for batch in reading.batches():
                yield batch.from_document(document.number)

    def _finish(self, reading: Reading, document: DocumentFacts) -> None:
        document.values = dict.fromkeys(self._read_by_steps)
        with self._keeping_errors(document):
            summary = reading.finish()
            document.has_records = summary.has_records
            document.values = {name: summary.values.get(name) for name in self._read_by_steps}
            document.evidence = summary.evidence
            self._note(summary)
        stamp = reading.stamp()
        document.url = stamp.url
        document.time = stamp.time
        document.has_file_time = stamp.is_file_time

    @contextmanager
    def _keeping_errors(self, document: DocumentFacts) -> Iterator[None]:
        try:
            yield
        except WebSedError as error:
            if not self._can_report(error, document):
                raise
            label = self.sources[document.number].label
            cause = error.cause.removeprefix(f"{label}: ").removeprefix(f"{label} is empty: ")
            document.error = document.error or type(error)(cause, error.mend, error.line)

    def _can_report(self, error: WebSedError, document: DocumentFacts) -> bool:
        """Whether the error can be a broken record, and need not fail the block."""
        plan = self._plan
        if isinstance(error, LimitExceeded) or not isinstance(error, Miss | SourceError):
            return False
        if plan.stage.finds_gaps:
            return plan.several or isinstance(error, Miss)  # else there is nothing at all to report on
        return plan.leads_to_gaps and bool(document.run)

    def _with_progress(self, jobs: Sequence[Job]) -> Iterable[Job]:
        progress = self._session.tools.progress
        if progress and len(jobs) > 1:
            return progress(jobs, len(jobs))
        return jobs

    def _read_ahead(self, jobs: Sequence[Job]) -> Generator[Started | None, None, None]:
        """For each job in turn, its reading if a worker has made it."""
        if len(jobs) > 1 and not self._session.tools.explainer:
            from websed.engine.workers import read_by_workers

            yield from read_by_workers(jobs, self._plan, self._session, self._environment)
