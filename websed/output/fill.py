"""Fills the text and placeholders of a section, for a batch of records."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from websed.errors import Miss, WebSedError
from websed.escaping.base import Escaper
from websed.expressions.evaluator import Evaluator
from websed.language.model import Parts, Placeholder
from websed.output.rows import interleaved
from websed.records.batch import Batch
from websed.records.values import Column, Number, texts


class Filler:
    """It also counts the output, to hold it to its limit."""

    def __init__(self, evaluator: Evaluator, escaper: Escaper) -> None:
        self.evaluator = evaluator
        self.escaper = escaper
        self.size = 0

    def count(self, characters: int) -> None:
        self.size += characters
        self.evaluator.budget.limits.check("output_bytes", self.size, "the output is too large")

    def texts(self, column: Column, copies: int = 1) -> list[str]:
        """The values as text, counted."""
        size = None
        # Joining is the quickest way to check and measure, but one long value in every record would exhaust a host.
        if not self.evaluator.budget.shares_process:
            with suppress(TypeError):
                size = len("".join(column))
        if size is None:
            column = texts(column)
            size = sum(map(len, column))
        self.count(copies * (size + len(column)))
        return column

    def filled(self, parts: Parts, batch: Batch) -> str:
        self.count(batch.size * sum(len(part) for part in parts if isinstance(part, str)))
        return interleaved(batch.size, [part if isinstance(part, str) else self._column(part, batch) for part in parts])

    def _column(self, placeholder: Placeholder, batch: Batch) -> Sequence[str] | str:
        node = placeholder.expression
        is_constant = batch.size > 1 and not node.inputs(into_aggregates=False)
        rows = batch.slice(0, 1) if is_constant else batch
        column = self._formatted(placeholder, self.evaluator.values(node, rows, placeholder.line))
        column = self.escaper.values(self.texts(column, batch.size if is_constant else 1))
        return column[0] if is_constant else column

    def _formatted(self, placeholder: Placeholder, column: Column) -> Column:
        style = placeholder.format
        if style.endswith("s"):
            return column if style == "%s" else list(map(style.__mod__, texts(column)))
        try:
            numbers = self.evaluator.numbers(column, placeholder.expression.text)
            if style[-1] in "dix" and set(map(type, numbers)) != {int}:
                numbers = [value if value is None else _whole(value) for value in numbers]
            if None not in numbers:
                return list(map(style.__mod__, numbers))
            blank = " " * len(style % 0) if style[1:-1].lstrip("-+ #0")[:1].isdigit() else ""
            return [blank if value is None else style % value for value in numbers]
        except WebSedError as error:
            raise error.at(placeholder.line) from None
        except OverflowError:
            raise Miss(f"{placeholder.expression.text} is too large a number", line=placeholder.line) from None


def _whole(value: Number) -> int:
    """Cuts off the fraction, as Python does, but not for a rounding error: 0.29 * 100 is 29."""
    return int(round(value, 9))
