"""`@sort EXPR, -EXPR`."""

from __future__ import annotations

from collections.abc import Set
from itertools import compress, takewhile

from websed.expressions.arithmetic import Negative
from websed.expressions.base import Expression
from websed.limits import Limits
from websed.records.batch import ROWS_AT_ONCE, merged
from websed.records.values import Column, order_keys
from websed.steps.arguments import parse_expressions
from websed.steps.base import Batches, Step, StepContext


class Sort(Step):
    def parse(self, text: str, limits: Limits) -> None:
        self.reads = self._keys = parse_expressions(text, self.line, limits)

    def by_leading_keys_in(self, names: Set[str]) -> Sort | None:
        """The same sort, by as many of its first keys as need only these fields."""

        def is_known(key: Expression) -> bool:
            inputs = set(key.inputs())
            return bool(inputs) and inputs <= names and not key.has_aggregate()

        sort = self.copy()
        sort.reads = sort._keys = tuple(takewhile(is_known, self._keys))
        return sort if sort.reads else None

    def run(self, batches: Batches, context: StepContext) -> Batches:
        environment = context.environment
        records = merged(self.with_totals(batches, environment), environment.limits)
        order = list(range(records.size))
        # Sorting is stable, so the key that matters most goes last.
        for key in reversed(self._keys):
            descends = isinstance(key, Negative)
            if descends:
                key = key.operands[0]  # it may be a word, which has no negative
            order = _sorted(order, key.values(records, environment), descends, environment.decimal)
        for start in range(0, records.size, ROWS_AT_ONCE):
            yield records.take(order[start : start + ROWS_AT_ONCE])


def _sorted(rows: list[int], column: Column, descends: bool, decimal: str) -> list[int]:
    """Absent and empty values go last, in either direction."""
    if None not in column and "" not in column:
        rows.sort(key=order_keys(column, decimal).__getitem__, reverse=descends)
        return rows

    is_present = [value is not None and value != "" for value in column]
    present_keys = order_keys(list(compress(column, is_present)), decimal)
    keys = dict(zip(compress(range(len(column)), is_present), present_keys))
    present = [row for row in rows if is_present[row]]
    absent = [row for row in rows if not is_present[row]]
    return sorted(present, key=keys.__getitem__, reverse=descends) + absent
