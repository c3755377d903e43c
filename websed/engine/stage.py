"""Runs one stage of a block: reads its documents in order, and passes their records through its steps.

`Readings` supplies the records, and keeps what is known of each document. `StageRun` chains the steps over them, and
reads the table of a @lookup for the step that asks.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Protocol

from websed.engine.findings import BlockFindings
from websed.engine.jobs import Job, Packed, Reading, packing_for, start_reading, with_small_files_joined
from websed.engine.planning import parse, plan_for
from websed.engine.reader import Diagnostics, DocumentLines, DocumentReader, DocumentSummary
from websed.engine.session import Session
from websed.errors import LimitExceeded, Miss, SourceError, WebSedError
from websed.language.pages import Line
from websed.language.parser import BlockParts
from websed.language.planner import StagePlan, Use
from websed.language.spec import Spec
from websed.language.steps.base import StepContext
from websed.matching.chunks import Chunk
from websed.records.batch import Batch, Sticky, merged
from websed.records.copies import copies_in
from websed.records.documents import DocumentFacts, OtherRuns, RunOptions
from websed.records.environment import Environment
from websed.sources import expand
from websed.sources.base import Scope, SmallFiles, Source
from websed.sources.http.request import Fetching, is_url
from websed.sources.names import parse_source

ReadAhead = Reading | list[Job] | Packed | None  # an archive gives the jobs of its members


class StageRun:
    """One stage as it runs. Pull `batches` for as long as records are wanted, then `finish()`. Always `close()`."""

    def __init__(
        self,
        plan: StagePlan,
        readings: DocumentSupply,
        session: Session,
        environment: Environment,
        findings: BlockFindings,
        runs: RunOptions,
        other_runs: OtherRuns,
    ) -> None:
        self.plan = plan
        self.readings = readings
        self._runs = runs
        self._other_runs = other_runs
        self._session = session
        self._environment = environment
        self._findings = findings
        self._for_later_steps: dict[str, object] = {}
        self._unclosed = readings.each()
        self._each_document = Sticky(self._unclosed)
        # Points in the chain of steps that `finish` may have to pull more records through.
        self._checked: list[Sticky[Batch]] = []
        self._naming: list[Sticky[Batch]] = []
        self.batches = self._through_steps(self._records())

    def _through_steps(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        if self.plan.stage.directives.record_view:
            batches = self._noting_names(batches)
        for step in self.plan.steps:
            batches = step.run(batches, self.context())
            if step.has_open_fields:
                batches = self._noting_names(batches)
            if step.makes_new_records and self._findings.wants_context:
                batches = self._with_context(batches, self._finisher())
            if step.sees_every_record:
                batches = Sticky(batches)
                self._checked.append(batches)
        return batches

    def context(self) -> StepContext:
        """What the next step of the chain may need beside its records."""
        return StepContext(
            environment=self._environment,
            documents=self.readings.documents,
            finish_documents=self._finisher(),
            has_one_document=not self.plan.several,
            run_options=self._runs,
            other_runs=self._other_runs,
            read_table=partial(_read_table, self._session, self._environment, self._findings),
            for_later_steps=self._for_later_steps,
            on_failed_gate=self._findings.gates.append,
            read_again=self._read_again,
            attached_file=lambda number, name: self.readings.sources[number].attached_file(name),
        )

    def _read_again(self, number: int) -> Iterator[Chunk]:
        source, budget, stage = self.readings.sources[number], self._environment.budget, self.plan.stage
        if source.file and not source.is_stored and os.path.isfile(source.file):  # what a pipe held is gone
            document = source.open(self._session, budget)
            with (
                closing(document),
                closing(DocumentLines(document, stage.directives, Diagnostics(stage), budget)) as lines,
            ):
                yield from lines.narrowed(are_numbered=True)

    def _noting_names(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        self._naming.append(Sticky(map(self._findings.note_names, batches)))
        return self._naming[-1]

    def _with_context(self, batches: Iterator[Batch], finish: Callable[[], None]) -> Iterator[Batch]:
        """Adds the context to a step's new records, which have no earlier field."""
        held = list(batches)
        finish()  # an earlier @first may have left a document half read
        yield from map(self._findings.with_context, held)

    def finish(self) -> None:
        """Reads whatever else decides the result, however few records were taken."""
        self._finisher()()

    def _finisher(self) -> Callable[[], None]:
        """A function that finishes the chain as far as it is built. A later step may be waiting for its caller."""
        return partial(self._finish, list(self._checked), list(self._naming))

    def _finish(self, checked: Sequence[Sticky[Batch]], naming: Sequence[Sticky[Batch]]) -> None:
        for batches in reversed(checked):
            batches.drain()
        # A name is unknown only if no record has it.
        for batches in reversed(naming):
            while self._findings.lacks_names() and next(batches, None):
                pass
        # Every document must still be readable, and hold evidence.
        self._each_document.drain()

    def close(self) -> None:
        self._unclosed.close()

    def _records(self) -> Iterator[Batch]:
        for batches in self._each_document:
            yield from batches


class DocumentSupply(Protocol):
    """Where the records of a stage come from."""

    @property
    def documents(self) -> list[DocumentFacts]:
        """The documents that have been started."""

    @property
    def sources(self) -> list[Source]:
        """The sources of the same documents."""

    def each(self) -> Generator[Iterator[Batch], None, None]:
        """The records of each document, which is finished when the next is asked for, whether or not they are taken."""


class Readings:
    """Reads the documents of a stage one after another, here or on workers, and keeps the facts of each."""

    def __init__(
        self,
        jobs: Sequence[Job],
        plan: StagePlan,
        session: Session,
        environment: Environment,
        note: Callable[[DocumentSummary], object],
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
        jobs = with_small_files_joined(self._jobs, self._plan, self._session)
        self._session.settings.limits.check("documents", len(jobs), "there are too many documents")
        return self._each(self._with_progress(jobs), self._read_ahead(jobs))

    def _each(
        self, jobs: Iterable[Job], read_ahead: Generator[ReadAhead, None, None]
    ) -> Generator[Iterator[Batch], None, None]:
        with closing(read_ahead):
            for job in jobs:
                if not isinstance(job.source, SmallFiles):  # whose files are counted when their own jobs come
                    self._session.count_document(job.source)
                started = next(read_ahead, None)
                if started is None or isinstance(started, Packed):
                    packing = packing_for(job, self._plan, self._session)
                    if packing and started:
                        packing.packed = started.value
                    started = start_reading(job, self._plan, self._session, self._environment, packing)
                if isinstance(started, list):
                    yield from self._each(started, self._read_ahead([]))
                    continue
                with closing(started):
                    document = self._add(job)
                    yield self._records(started, document)
                    self._finish(started, document)

    def _add(self, job: Job) -> DocumentFacts:
        document = facts_of(job, len(self.documents), self._plan)
        self.documents.append(document)
        self.sources.append(job.source)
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
            document.failed_gates += [gate.cause for gate in summary.failed_gates]
            self._note(summary)
        document.url, document.dated, claims, copies = reading.stamp()
        document.take_copies(copies)
        document.claims = [*self.sources[document.number].claims, *claims]

    @contextmanager
    def _keeping_errors(self, document: DocumentFacts) -> Iterator[None]:
        """Keeps an error in the document's facts, if a step will report it."""
        try:
            yield
        except WebSedError as error:
            if not self._can_report(error, document):
                raise
            label = self.sources[document.number].label
            cause = error.cause.removeprefix(f"{label}: ").removeprefix(f"{label} is empty: ")
            document.error = document.error or type(error)(cause, error.mend, error.line)

    def _can_report(self, error: WebSedError, document: DocumentFacts) -> bool:
        """Whether a step that `reports_gaps` will show the error, so that it need not fail the block."""
        plan = self._plan
        if isinstance(error, LimitExceeded) or not isinstance(error, Miss | SourceError):
            return False
        if plan.stage.reports_gaps:
            return plan.several or isinstance(error, Miss)  # else there is nothing at all to report on
        return plan.leads_to_gaps and bool(document.run)

    def _with_progress(self, jobs: Sequence[Job]) -> Iterable[Job]:
        progress = self._session.tools.progress
        if progress and len(jobs) > 1:
            return progress(jobs, len(jobs))
        return jobs

    def _read_ahead(self, jobs: Sequence[Job]) -> Generator[ReadAhead, None, None]:
        """For each job in turn, its reading if a worker has made it."""
        if len(jobs) > 1 and not self._session.tools.explainer:
            from websed.engine.workers import read_by_workers

            yield from read_by_workers(jobs, self._plan, self._session, self._environment)


def facts_of(job: Job, number: int, plan: StagePlan) -> DocumentFacts:
    """What is known of a job's document before it is read."""
    source = job.source
    is_followed = plan.stage.follow is not None or source.was_followed
    return DocumentFacts(number, source.path, job.inherited, source.within, is_followed)


def _read_table(
    session: Session,
    environment: Environment,
    findings: BlockFindings,
    name: str,
    keys: Sequence[str],
    as_html: str | None,
) -> Batch:
    """Reads the table of a @lookup, as `@view table` or `@view csv` would. A glob gives the rows of all its tables."""
    scope = Scope(session.settings, session.wiki, _fetching(findings.spec), session, environment.budget)
    tables = []
    for source in expand(parse_source(name), scope):
        session.count_document(source)
        try:
            rows, summary = _read_rows(source.as_table(tuple(keys)), as_html, session, environment, findings)
        except WebSedError as error:
            raise type(error)(f"{source.label}: {error.cause}", error.mend) from None
        tables.append(rows)
        findings.notices |= dict.fromkeys(summary.of(source.label).notices)
    findings.copies += session.stored_listings(parse_source(name).text, scope.fetching)
    return merged(tables, environment.limits)


def _fetching(spec: Spec) -> Fetching:
    """How a table is fetched. The block's headers go only to the origins of its own sources."""
    headers = [
        header._replace(only_for=header.only_for or source.text)
        for source in spec.sources
        if is_url(source.text)
        for header in spec.fetching.headers
    ]
    return Fetching(headers=tuple(headers), cache_seconds=spec.fetching.cache_seconds)


def _read_rows(
    source: Source, as_html: str | None, session: Session, environment: Environment, findings: BlockFindings
) -> tuple[Batch, DocumentSummary]:
    with closing(source.open(session, environment.budget)) as document:
        lines = (
            ["@view table", *([f"{as_html}.as=html"] if as_html else [])] if document.type == "html" else ["@view csv"]
        )
        spec = parse(BlockParts(0, None, [Line(0, line) for line in lines], ()), session)
        [stage] = plan_for(spec, session, Use(lists_records=True)).stages
        reader = DocumentReader(document, {}, stage, environment)
        rows, summary = merged(reader.batches(), environment.limits), reader.finish()
        findings.copies += copies_in(document.notice())
        return rows, summary
