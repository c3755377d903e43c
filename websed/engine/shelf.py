"""Keeps the tests that one block has read, for the other blocks of its page."""

from __future__ import annotations

from _thread import allocate_lock
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from websed.language.planner import Plan
from websed.records.batch import Batch
from websed.records.documents import DocumentFacts
from websed.sources.base import Source

if TYPE_CHECKING:
    from threading import Lock

Key = tuple[Hashable, ...]
# By the weight of batches, which counts a shared value in each record. A month of 5,000 tests then needs no disk.
HELD_IN_MEMORY_BYTES = 130_000_000


class HeldRecords:
    """Those at one point of a stage, with all its documents finished. It supplies the steps below that point."""

    def __init__(
        self,
        batches: Iterable[Batch],
        documents: list[DocumentFacts],
        sources: list[Source],
        findings: Any,
        several: bool,
    ) -> None:
        self._batches = batches
        self.documents = documents
        self.sources = sources
        self.findings = findings
        self.several = several  # whether the block's sources turned out to be

    def each(self) -> Generator[Iterator[Batch], None, None]:
        yield iter(self._batches)


class Shelf:
    def __init__(self) -> None:
        self.is_open = False  # one block alone is quicker if it holds nothing
        self._held: dict[Key, HeldRecords] = {}
        self._locks: dict[Key, Lock] = {}

    def key_for(self, plan: Plan) -> Key | None:
        """Its last item is the line of @runs or @history. None if the block cannot share."""
        if not self.is_open:
            return None
        spec = plan.spec
        steps = plan.stages[-1].steps
        judges = [step for stage in plan.stages for step in stage.steps if step.judges_runs]
        if not judges or judges[0] not in steps:
            return None
        if plan.context or any(step.reads_of_documents for step in steps):  # only its own reading finds those
            return None
        return (*(name._replace(line=None) for name in spec.sources), *spec.reading)

    def tests_for(self, plan: Plan) -> HeldRecords | None:
        key = self.key_for(plan)
        return self._held.get(key[:-1]) if key else None

    def take(self, key: Key, make: Callable[[], HeldRecords]) -> HeldRecords:
        """Blocks may run side by side, and then one waits for the other."""
        with self._locks.setdefault(key, allocate_lock()):
            if key not in self._held:
                self._held[key] = make()
            return self._held[key]
