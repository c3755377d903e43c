"""What the output needs of a block as it runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from websed.errors import Miss
from websed.plan.plan import Plan
from websed.records.batch import Batch
from websed.records.values import Value
from websed.runs.documents import DocumentFacts


class RunningBlock(Protocol):
    plan: Plan

    @property
    def documents(self) -> Sequence[DocumentFacts]:
        """Those that its records come from, once it is finished."""

    def batches(self) -> Iterator[Batch]:
        """Its records. They can be asked for once, and need not be read to their end."""

    def finish(self) -> None:
        """Reads whatever else decides the result, once no more records are wanted. Raises if the block fails."""

    def context(self, line: int, names: Iterable[str]) -> dict[str, Value]:
        """The value that each of these fields has for the block as a whole, once it is finished."""

    def why_absent(self, name: str) -> str: ...

    def no_records(self) -> Miss | None:
        """The miss to report, if the record statement matched nothing."""
