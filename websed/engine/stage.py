"""Runs one stage of a block: reads its documents in order, and passes their records through its steps."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from websed.engine.findings import Findings
from websed.engine.readings import Supply
from websed.engine.session import Session
from websed.engine.sticky import Sticky
from websed.plan.plan import StagePlan
from websed.records.batch import Batch
from websed.records.environment import Environment
from websed.runs.options import RunOptions
from websed.steps.base import StepContext


class StageRun:
    def __init__(
        self,
        plan: StagePlan,
        readings: Supply,
        session: Session,
        environment: Environment,
        findings: Findings,
        runs: RunOptions,
    ) -> None:
        self.plan = plan
        self.readings = readings
        self._runs = runs
        self._session = session
        self._environment = environment
        self._findings = findings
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
            batches = step.run(batches, self._context())
            if step.has_open_fields:
                batches = self._noting_names(batches)
            if step.makes_new_records and self._findings.wants_context:
                batches = self._with_context(batches, self._finisher())
            if step.sees_every_record:
                batches = Sticky(batches)
                self._checked.append(batches)
        return batches

    def _read_table(self, name: str, key: str) -> Batch:
        from websed.engine.tables import read_table

        return read_table(name, key, self._session, self._environment, self._findings)

    def _context(self) -> StepContext:
        """For the next step of the chain."""
        return StepContext(
            environment=self._environment,
            documents=self.readings.documents,
            finish_documents=self._finisher(),
            has_one_document=not self.plan.several,
            run_options=self._runs,
            read_table=self._read_table,
            on_failed_gate=self._findings.gates.append,
        )

    def _noting_names(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        self._naming.append(Sticky(map(self._findings.note_names, batches)))
        return self._naming[-1]

    def _with_context(self, batches: Iterator[Batch], finish: Callable[[], None]) -> Iterator[Batch]:
        """New records have no earlier field, but what is true of the whole document can still be named."""
        held = list(batches)
        finish()  # an earlier @first may have left a document half read
        yield from map(self._findings.with_context, held)

    def finish(self) -> None:
        """Reads whatever else decides the result, however few records were taken."""
        self._finisher()()

    def _finisher(self) -> Callable[[], None]:
        """Finishes the chain as far as it is built. A later step may be waiting for the one that calls it."""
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
