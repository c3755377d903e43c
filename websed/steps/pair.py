"""`@pair failed, errors`: the first count must not say "none" for both."""

from __future__ import annotations

from websed.errors import Miss, quoted
from websed.limits import Limits
from websed.records.batch import Batch
from websed.records.environment import Environment
from websed.records.values import shown, truths
from websed.steps.arguments import fields, parse_roles
from websed.steps.base import Position, RecordStep, Step


class Pair(RecordStep):
    needs_records = False
    sees_every_record = True
    _first_stands_alone = False

    def parse(self, text: str, limits: Limits) -> None:
        self._first, self._second = parse_roles(text, "@pair", self.line, ("failed", "errors"))
        self.reads = fields((self._first, self._second), self.line)

    def placed(self, position: Position) -> Step:
        pair = self.copy()
        pair._first_stands_alone = position.is_used_later(self._first) and not position.is_used_later(self._second)
        return pair

    def apply(self, batch: Batch, environment: Environment) -> Batch:
        if not self._first_stands_alone:
            return batch
        first, second = (truths(batch.column(name), environment.decimal) for name in (self._first, self._second))
        for shown_count, hidden_count in zip(first, second):
            if hidden_count and not shown_count:
                hidden = f"{quoted(self._second)} is {shown(hidden_count)} and is not shown"
                cause = f"{quoted(self._first)} is 0, but {hidden}"
                raise Miss(cause, f"show {self._second} too, or use {self._first} + {self._second}", self.line)
        return batch
