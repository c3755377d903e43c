"""What @runs and @history have in common."""

from __future__ import annotations

from websed.errors import WrongBlock
from websed.language.steps.base import Batches, Step, StepContext, fields
from websed.limits import Limits
from websed.records.batch import Schema
from websed.runs.records import with_known_status

_READ_IF_THERE = ("run", "platform", "kind", "duration", "message")


class OverRuns(Step):
    needs_argument = False
    judges_runs = True

    def parse(self, text: str, limits: Limits) -> None:
        if text:
            raise WrongBlock(f"@{self.name} takes nothing after it", "narrow its records with @where", self.line)
        self.reads = fields(["test", "status"], self.line)

    def inputs(self) -> list[str]:
        return [*super().inputs(), *_READ_IF_THERE]

    def needs(self, wanted: set[str], given: Schema) -> set[str]:
        """All that there is, so that blocks which want different fields can share one reading.

        A `_time` is taken from the documents, since it would hold up each one's records until its end.
        """
        return (set(given.names) | wanted.difference(self.gives)).union(self.inputs()) - {"_time"}

    def tests(self, batches: Batches, context: StepContext) -> Batches:
        """With one of the three statuses, and their durations as numbers."""
        for batch in batches:
            batch = with_known_status(batch, self.line)
            if durations := batch.find("duration"):
                batch = batch.plus({"duration": context.environment.numbers(durations, "duration")})
            yield batch
