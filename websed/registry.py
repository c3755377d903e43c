"""A table of the classes of one kind, such as the steps, each imported when it is first used."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import TypeVar

Kind = TypeVar("Kind")


class Registry(Mapping[str, type[Kind]]):
    """Maps each name to a class, given as `module:Class`.

    Start-up is most of a small job, so a block loads only its own.
    """

    def __init__(self, rows: dict[str, str]) -> None:
        self._rows = rows
        self._loaded: dict[str, type[Kind]] = {}

    def __getitem__(self, name: str) -> type[Kind]:
        if name not in self._loaded:
            module, _, class_name = self._rows[name].partition(":")
            self._loaded[name] = getattr(import_module(module), class_name)
        return self._loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)
