"""An iterator whose failure cannot be forgotten."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import TypeVar

from websed.errors import WebSedError

Item = TypeVar("Item")


class Sticky(Iterator[Item]):
    """A generator that has failed looks finished to whoever reads it next. This one fails again."""

    def __init__(self, items: Iterator[Item]) -> None:
        self._items = items
        self._failure: WebSedError | None = None

    def __next__(self) -> Item:
        if self._failure:
            raise self._failure
        try:
            return next(self._items)
        except WebSedError as error:
            self._failure = error
            raise

    def drain(self) -> None:
        deque(self, maxlen=0)
