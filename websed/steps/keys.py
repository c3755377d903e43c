"""What the steps that bring records together by a key share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import repeat

from websed.records.batch import Batch, Origin
from websed.records.values import Column, Value, as_keys


def last_rows(records: Batch, names: Sequence[str]) -> dict[Value, int]:
    """The row of the last record for each key, in the order that the keys were first seen."""
    return dict(zip(records.keys(names), range(records.size)))


class Groups:
    """The keys in the order that they were first seen, each with the documents that its records came from."""

    def __init__(self, names: Sequence[str], has_one_document: bool) -> None:
        self._has_one_document = has_one_document
        self._keys: dict[Value, None] = {}
        # For each field, the value that a key stands for, where that is not the key itself.
        self._values: dict[str, dict[Value, Value]] = {name: {} for name in names}
        self._documents: dict[Value, list[int]] = {}

    def __len__(self) -> int:
        return len(self._keys)

    def add(self, batch: Batch) -> Sequence[Value]:
        """Returns the key of each record."""
        keys = batch.keys(list(self._values))
        distinct = set(keys)
        if not self._keys.keys() >= distinct:
            self._keys |= dict.fromkeys(keys)
            self._note_values(batch)
        if batch.size and not self._has_one_document:  # the usual case needs no Python for each key
            self._note_documents(keys, distinct, batch)
        return keys

    def _note_values(self, batch: Batch) -> None:
        for name, values in self._values.items():
            column = batch.column(name)
            keys = as_keys(column)
            if keys is not column:
                for key, value in zip(keys, column):
                    values.setdefault(key, value)

    def _note_documents(self, keys: Sequence[Value], distinct: Iterable[Value], batch: Batch) -> None:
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

    def columns(self, keys: list[Value]) -> dict[str, Column]:
        """The fields that these keys were made of."""
        columns = {}
        for index, (name, values) in enumerate(self._values.items()):
            column = keys if len(self._values) == 1 else [key[index] for key in keys]
            columns[name] = list(map(values.get, column, column)) if values else column
        return columns

    def origins(self) -> list[Origin]:
        if self._has_one_document:
            return [(0,)] * len(self)
        return [tuple(dict.fromkeys(self._documents[key])) for key in self._keys]
