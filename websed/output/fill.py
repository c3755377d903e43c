"""Fills the text and placeholders of a section, for a batch of records."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from websed.escaping.base import Escaper
from websed.expressions.placeholders import Placeholder
from websed.language.sections import Parts
from websed.output.rows import Part, interleaved
from websed.records.batch import Batch
from websed.records.environment import Environment
from websed.records.values import Column, texts


class Filler:
    """It also counts the output, to hold it to its limit."""

    def __init__(self, environment: Environment, escaper: Escaper) -> None:
        self.environment = environment
        self.escaper = escaper
        self.size = 0

    def count(self, characters: int) -> None:
        self.size += characters
        self.environment.limits.check("output_bytes", self.size, "the output is too large")

    def texts(self, column: Column, copies: int = 1) -> list[str]:
        """The values as text, counted."""
        size = None
        # Joining is the quickest way to check and measure, but one long value in every record would exhaust a host.
        if not self.environment.budget.shares_process:
            with suppress(TypeError):
                size = len("".join(column))
        if size is None:
            column = texts(column)
            size = sum(map(len, column))
        self.count(copies * (size + len(column)))
        return self.escaper.prepared(column, self.environment.budget)

    def filled(self, parts: Parts, batch: Batch) -> str:
        return interleaved(batch.size, self.columns(parts, batch))

    def columns(self, parts: Parts, batch: Batch) -> list[Part]:
        self.count(batch.size * sum(len(part) for part in parts if isinstance(part, str)))
        return [self._column(part, batch) for part in parts]

    def _column(self, part: str | Placeholder, batch: Batch) -> Sequence[str] | str:
        """A text for each record, or one for them all."""
        if isinstance(part, str):
            return part
        if batch.size > 1 and not part.expression.inputs(into_aggregates=False):
            return self._escaped(part, batch.slice(0, 1), copies=batch.size)[0]
        return self._escaped(part, batch)

    def _escaped(self, placeholder: Placeholder, batch: Batch, copies: int = 1) -> list[str]:
        column = placeholder.expression.values(batch, self.environment)
        return self.escaper.values(self.texts(placeholder.formatted(column, self.environment), copies))
