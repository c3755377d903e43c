"""Runs a step that the output does not need, for a caller who also wants whole records."""

from __future__ import annotations

from websed.errors import WebSedError
from websed.records.batch import Batch, failure_column, spooled
from websed.records.environment import Environment
from websed.spool import Spool
from websed.steps.base import Batches, RecordStep, Step, StepContext


class Optional(RecordStep):
    """A plain run leaves the step out, so it must not fail the block. Its error goes with the records instead."""

    def __init__(self, step: Step) -> None:
        super().__init__(step.name, step.line)
        self._step = step

    def is_local(self) -> bool:
        return isinstance(self._step, RecordStep) and self._step.is_local()

    def apply(self, batch: Batch, environment: Environment) -> Batch:
        assert isinstance(self._step, RecordStep)
        try:
            return self._step.apply(batch, environment)
        except WebSedError as error:
            return self._failed(batch, error)

    def run(self, batches: Batches, context: StepContext) -> Batches:
        if self.is_local():
            return super().run(batches, context)
        return self._over_all_records(batches, context)

    def _over_all_records(self, batches: Batches, context: StepContext) -> Batches:
        given: Spool[Batch] = Spool()
        try:
            for batch in batches:
                given.append(batch, batch.weight())
        except WebSedError as error:
            # Only this step read so far ahead. A later one may stop before the record that failed.
            yield from (self._failed(batch, error) for batch in given)
            raise
        try:
            for batch in given:
                batch.raise_failure()  # a total must not leave out a value that failed in an earlier step
            results = spooled(self._step.run(iter(given), context))
        except WebSedError as error:
            yield from (self._failed(batch, error) for batch in given)
        else:
            yield from results

    def _failed(self, batch: Batch, error: WebSedError) -> Batch:
        return batch.plus_constants({failure_column(name): error for name in self._step.gives})
