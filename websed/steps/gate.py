"""`@gate EXPR, "message"`: a check whose failure is bad news, and not a wrong report."""

from __future__ import annotations

from collections.abc import Callable
from itertools import compress
from operator import not_

from websed.errors import FailedGate, Miss
from websed.expressions.base import Expression
from websed.expressions.decisions import Undecided, decided, why_absent
from websed.records.batch import Batch
from websed.records.environment import Environment
from websed.steps.base import Batches, StepContext
from websed.steps.check import Check

_MOST_MESSAGES = 10


class Gate(Check):
    # Only the copy that is made for one run has these.
    _messages: list[str]  # of the first records that failed
    _failures: int

    def run(self, batches: Batches, context: StepContext) -> Batches:
        gate = self.copy()
        gate._messages = []
        gate._failures = 0
        yield from Check.run(gate, batches, context)
        gate._report(context.on_failed_gate)

    def _require(self, condition: Expression, batch: Batch, environment: Environment) -> None:
        try:
            holds = decided(condition, batch, environment)
        except Undecided as undecided:
            cause = f"@gate cannot be decided: {why_absent(undecided.absent)}"
            raise Miss(cause, "--explain shows what matched where; `or` gives a fallback", self.line) from None
        failing = list(compress(range(batch.size), map(not_, holds)))
        shown = failing[: _MOST_MESSAGES - len(self._messages)]
        self._messages += [self._message_for(batch.slice(row, row + 1), environment) for row in shown]
        self._failures += len(failing)

    def _report(self, on_failed_gate: Callable[[FailedGate], object]) -> None:
        messages = list(dict.fromkeys(self._messages))
        more = self._failures - len(self._messages)
        if more and len(messages) > 1:  # one message for all says nothing of single records
            messages.append(f"and {more:,} more")
        for message in messages:
            on_failed_gate(FailedGate(message, line=self.line))
