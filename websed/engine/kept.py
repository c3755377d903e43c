"""Keeps the records of a block, for a caller who wants them beside the output."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from websed.errors import WebSedError
from websed.limits import Limits
from websed.output.listings import listed_names
from websed.plan.plan import Plan
from websed.records.batch import Batch, check_held, merged


class KeptRecords:
    """Keeping them never fails the block. Only `whole` raises over a bad value that the output did without."""

    def __init__(self, plan: Plan, limits: Limits) -> None:
        self._plan = plan
        self._limits = limits
        self._batches: list[Batch] = []
        self._size = 0
        self._failure: WebSedError | None = None

    def keeping(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self._keep(batch)
            yield batch

    def _keep(self, batch: Batch) -> None:
        if self._failure:
            return
        self._size += batch.size
        try:
            check_held(self._size, self._limits, len(batch.columns))
        except WebSedError as error:
            self._failure = error
        else:
            self._batches.append(batch)

    def read_rest(self, keeping: Iterator[Batch]) -> None:
        """Reads those that the output did not need."""
        try:
            while not self._failure and next(keeping, None):
                pass
        except WebSedError as error:
            self._failure = error

    def so_far(self) -> tuple[Sequence[str], Batch]:
        """The fields to list, and the records."""
        records = merged(self._batches, self._limits)
        names, _ = listed_names(self._plan, iter([records.slice(0, 0)]), self._limits)
        return names, records

    def whole(self) -> tuple[Sequence[str], Batch]:
        """As `so_far`, but raises where writing the records would have failed."""
        names, records = self.so_far()
        records.raise_failure()
        if self._failure:
            raise self._failure
        return names, records
