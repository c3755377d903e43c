"""Adds to a block's steps what keeps a broken or missing run from looking fine."""

from __future__ import annotations

from collections.abc import Sequence

from websed.language.steps.base import Batches, Step, StepContext
from websed.language.steps.selecting import Where
from websed.records.batch import Batch
from websed.records.documents import DocumentFacts
from websed.records.environment import Environment
from websed.report.old_gaps import GapsInOwnRecords, GapsInTests, record_of
from websed.results.model import Fault
from websed.runs.review import Gap

_NAMES = frozenset({"test", "suite", "name"})


def guarded(steps: Sequence[Step], line_of_view: int | None) -> list[Step]:
    """`line_of_view` is that of @view tests. Without one, there is a @runs or a @history."""
    end = next((index for index, step in enumerate(steps) if step.judges_runs), 0)
    gaps: Step
    if line_of_view is None:
        makers = [index for index, step in enumerate(steps[:end]) if _makes_tests(step)]
        start = makers[-1] + 1 if makers else 0
        gaps = GapsInOwnRecords(steps[end].name, steps[end].line)
    else:
        start = 0
        gaps = GapsInTests("view", line_of_view)
    return [*steps[:start], gaps, *map(_sparing, steps[start:end]), *steps[end:]]


def _makes_tests(step: Step) -> bool:
    return step.makes_new_records or not {"test", "status"}.isdisjoint(step.gives)


def _sparing(step: Step) -> Step:
    return _ChoiceOfTests(step) if isinstance(step, Where) else step


class _ChoiceOfTests(Step):
    """A @where that keeps the broken records which it cannot judge: a crash may have taken the chosen tests with it."""

    def __init__(self, where: Where) -> None:
        super().__init__(where.name, where.line)
        self.reads = where.reads
        self._where = where
        self._is_by_name = not _NAMES.isdisjoint(where.inputs())

    def run(self, batches: Batches, context: StepContext) -> Batches:
        emptied: dict[str, DocumentFacts] = {}
        left: set[str] = set()
        has_nameless_passes = False
        for batch in self._where.with_totals(batches, context.environment):
            kept = self._kept(batch, context.environment)
            emptied |= {context.documents[number].run: context.documents[number] for number in batch.document_numbers()}
            left |= {context.documents[number].run for number in kept.document_numbers()}
            has_nameless_passes |= self._is_by_name and not all(batch.column("test"))
            yield kept
        for run, document in emptied.items():
            if self._is_by_name and run not in left:
                message = "It has none of the tests that the block chooses."
                if has_nameless_passes:
                    message += " A quiet log does not name the tests that pass, so make it verbose."
                yield record_of(Gap(document.as_record(), message, Fault.MISSING, document))

    def _kept(self, batch: Batch, environment: Environment) -> Batch:
        truths = self._where.holds(batch, environment)
        spared = (kind == "broken" and self._cannot_judge(batch, row) for row, kind in enumerate(batch.column("kind")))
        return batch.keep([holds or is_spared for holds, is_spared in zip(truths, spared)])

    def _cannot_judge(self, batch: Batch, row: int) -> bool:
        return self._is_by_name or any(batch.column(name)[row] in (None, "") for name in self._where.inputs())
