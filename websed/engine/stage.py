"""Runs one stage of a block: reads its documents in order, and passes their records through its steps."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

from websed.engine.findings import Findings
from websed.engine.reading import Job, LiveReading, Reading
from websed.engine.session import Session
from websed.engine.sticky import Sticky
from websed.plan.plan import StagePlan
from websed.records.batch import Batch
from websed.records.environment import Environment
from websed.records.values import Value
from websed.sources.base import Source
from websed.steps.base import StepContext


class ReadDocument(NamedTuple):
    source: Source
    url: str  # where it was found
    has_records: bool  # before any step
    values: dict[str, Value]  # those that steps read of it


class StageRun:
    def __init__(
        self, plan: StagePlan, jobs: list[Job], session: Session, environment: Environment, findings: Findings
    ) -> None:
        self.plan = plan
        self.documents: list[ReadDocument] = []  # those that are finished
        self._jobs = jobs
        self._read_by_steps = {name for step in plan.steps for name in step.reads_of_documents}
        self._session = session
        self._environment = environment
        self._findings = findings
        self._unclosed = self._each_reading()
        self._readings = Sticky(self._unclosed)
        # Points in the chain of steps that `finish` may have to pull more records through.
        self._checked: list[Sticky[Batch]] = []
        self._naming: list[Sticky[Batch]] = []
        self.batches = self._through_steps(self._records())

    def _through_steps(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        paths = [job.source.path for job in self._jobs]
        if self.plan.stage.directives.record_view:
            batches = self._noting_names(batches)
        for step in self.plan.steps:
            documents = partial(self._as_records, list(self._checked))
            context = StepContext(self._environment, paths, documents, self._read_table, self._findings.gates.append)
            batches = step.run(batches, context)
            if step.has_open_fields:
                batches = self._noting_names(batches)
            if step.makes_new_records and self._findings.wants_context:
                batches = self._with_context(batches, list(self._checked))
            if step.sees_every_record:
                batches = Sticky(batches)
                self._checked.append(batches)
        return batches

    def _read_table(self, name: str, key: str) -> Batch:
        from websed.engine.tables import read_table

        return read_table(name, key, self._session, self._environment, self._findings)

    def _noting_names(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        self._naming.append(Sticky(map(self._findings.note_names, batches)))
        return self._naming[-1]

    def _with_context(self, batches: Iterator[Batch], checked: Sequence[Sticky[Batch]]) -> Iterator[Batch]:
        """New records have no earlier field, but what is true of the whole document can still be named."""
        held = list(batches)
        self._finish(checked)  # an earlier @first may have left a document half read
        yield from map(self._findings.with_context, held)

    def _as_records(self, checked: Sequence[Sticky[Batch]]) -> Batch:
        self._finish(checked)
        columns = {name: [document.values[name] for document in self.documents] for name in self._read_by_steps}
        return Batch(len(self.documents), columns, [(number,) for number in range(len(self.documents))])

    def finish(self) -> None:
        """Reads whatever else decides the result, however few records were taken."""
        self._finish(self._checked)

    def _finish(self, checked: Sequence[Sticky[Batch]]) -> None:
        for batches in reversed(checked):
            batches.drain()
        # A name is unknown only if no record has it.
        for batches in reversed(self._naming):
            while self._findings.lacks_names() and next(batches, None):
                pass
        # Every document must still be readable, and hold evidence.
        self._readings.drain()

    def close(self) -> None:
        self._unclosed.close()

    def _records(self) -> Iterator[Batch]:
        for number, reading in enumerate(self._readings):
            for batch in reading.batches():
                yield batch.from_document(number)

    def _each_reading(self) -> Generator[Reading, None, None]:
        """A document is finished when the next is asked for, whether or not its records were taken."""
        session = self._session
        session.settings.limits.check("documents", len(self._jobs), "there are too many documents")
        with closing(self._read_ahead()) as read_ahead:
            for job in self._with_progress():
                session.count_document(job.source)
                reading = next(read_ahead, None) or LiveReading(job, self.plan, session, self._environment)
                with closing(reading):
                    yield reading
                    summary = reading.finish()
                values = {name: summary.values.get(name) for name in self._read_by_steps}
                self.documents.append(ReadDocument(job.source, summary.url, summary.has_records, values))
                self._findings.note(summary)

    def _with_progress(self) -> Iterable[Job]:
        progress = self._session.tools.progress
        if progress and len(self._jobs) > 1:
            return progress(self._jobs, len(self._jobs))
        return self._jobs

    def _read_ahead(self) -> Generator[Reading | None, None, None]:
        """For each job in turn, its reading if a worker has made it."""
        if len(self._jobs) > 1 and not self._session.tools.explainer:
            from websed.engine.workers import read_by_workers

            yield from read_by_workers(self._jobs, self.plan, self._session, self._environment)
