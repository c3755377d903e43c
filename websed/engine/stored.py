"""A reading that was made ahead of its turn, and can be sent from one process to another."""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from contextlib import closing

from websed.engine.reader import Stamp, Summary
from websed.engine.reading import Reading
from websed.errors import WebSedError, out_of_memory
from websed.records.batch import Batch


class StoredReading:
    """Each error is raised just where a live reading would raise it, so a record that nobody takes fails nothing."""

    def __init__(
        self, batches: list[bytes], failure: WebSedError | None, ending: Summary | WebSedError, stamp: Stamp
    ) -> None:
        self._stamp = stamp
        self._batches = batches  # pickled until their turn, in which form they take a tenth of the memory
        self._failure = failure  # that came after those batches
        self._ending = ending

    @property
    def size(self) -> int:
        return sum(map(len, self._batches))

    def batches(self) -> Iterator[Batch]:
        yield from map(pickle.loads, self._batches)
        if self._failure:
            raise self._failure

    def finish(self) -> Summary:
        if isinstance(self._ending, WebSedError):
            raise self._ending
        return self._ending

    def stamp(self) -> Stamp:
        return self._stamp

    def close(self) -> None:
        pass


def store(reading: Reading, most_bytes: int) -> StoredReading | None:
    """Reads a whole document. None if its records are too many to hold, so that they must be streamed."""
    batches: list[bytes] = []
    failure = None
    try:
        with closing(reading):
            try:
                for batch in reading.batches():
                    batches.append(pickle.dumps(batch))
                    most_bytes -= len(batches[-1])
                    if most_bytes <= 0:
                        return None
            except WebSedError as error:
                failure = error
            return StoredReading(batches, failure, reading.finish(), reading.stamp())
    except WebSedError as error:
        return StoredReading(batches, failure, error, reading.stamp())
    except MemoryError:
        return StoredReading([], None, out_of_memory(), Stamp())
