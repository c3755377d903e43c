"""The order that the @sort steps above a step have given to its documents."""

from __future__ import annotations

from collections.abc import Sequence

from websed.errors import Miss, quoted
from websed.steps.base import Position, Step, StepContext
from websed.steps.sort import Sort


class DocumentOrder:
    """A document may have no records to show its place, so the same sorts are run on one record for each document."""

    def __init__(self, position: Position, line: int) -> None:
        self._line = line
        self._steps = _needed_for_sorting(_on_documents(position))
        self.inputs = frozenset(name for step in self._steps for name in step.inputs())
        self._doubtful = sorted(self.inputs & position.filled_down)

    def numbers(self, context: StepContext) -> Sequence[int]:
        """Of the documents that have been started, which below a @sort are all."""
        if not self._steps:
            return range(len(context.documents))
        batches = iter([context.as_records(self.inputs)])
        as_read = list(range(len(context.documents)))
        for step in self._steps:
            batches = step.run(batches, context)
        numbers = [number for batch in batches for (number,) in batch.origins]
        if self._doubtful and numbers[-2:] != as_read[-2:]:
            name = self._doubtful[0]
            cause = f"a @sort by {quoted(name)} may be meant for the documents or only for their records"
            mend = f"add {name}.pick=first if it orders the documents, or else move the @sort below this line"
            raise Miss(cause, mend, self._line)
        return numbers


def _on_documents(position: Position) -> list[Step]:
    """The earlier sorts and lets that need only what a whole document has."""
    known = set(position.of_documents)
    steps: list[Step] = []
    for step in position.earlier:
        if isinstance(step, Sort):
            if sort := step.by_leading_keys_in(known):
                steps.append(sort)
        elif step.only_gives_fields and step.reads_only(known):
            steps.append(step)
            known.update(step.gives)
        else:
            known.difference_update(step.gives)
    return steps


def _needed_for_sorting(steps: list[Step]) -> list[Step]:
    needed = []
    wanted: set[str] = set()
    for step in reversed(steps):
        if isinstance(step, Sort) or not wanted.isdisjoint(step.gives):
            needed.append(step)
            wanted.update(step.inputs())
    return needed[::-1]
