"""What the steps that bring records together by a key share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import repeat

from websed.records.batch import Batch, Origin
from websed.records.values import Value


def last_rows(records: Batch, names: Sequence[str]) -> dict[Value, int]:
    """The row of the last record for each key, in the order that the keys were first seen."""
    return dict(zip(records.keys(names), range(records.size)))


class Groups:
    """The keys in the order that they were first seen, each with the documents that its records came from."""

    def __init__(self, documents: int) -> None:
        self._has_one_document = documents == 1
        self._keys: dict[Value, None] = {}
        self._documents: dict[Value, list[int]] = {}

    def __len__(self) -> int:
        return len(self._keys)

    def add(self, keys: Sequence[Value], batch: Batch) -> None:
        distinct = dict.fromkeys(keys)
        self._keys |= distinct
        if self._has_one_document or not batch.size:  # the usual case needs no Python for each key
            return
        origins = batch.origins
        pairs: Iterable[tuple[Value, Origin]] = zip(keys, origins)
        if origins.count(origins[0]) == batch.size:
            pairs = zip(distinct, repeat(origins[0]))
        for key, origin in pairs:
            documents = self._documents.setdefault(key, [])
            if tuple(documents[-1:]) != origin:
                documents += origin

    def keys(self) -> list[Value]:
        return list(self._keys)

    def origins(self) -> list[Origin]:
        if self._has_one_document:
            return [(0,)] * len(self)
        return [tuple(dict.fromkeys(documents)) for documents in self._documents.values()]
