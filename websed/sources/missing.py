"""A document that should be there and is not. A report shows it as broken, and any other block fails on it."""

from __future__ import annotations

from websed.errors import WebSedError
from websed.limits import Budget
from websed.sources.base import Opener, Source
from websed.sources.document import Document


class Missing(Source):
    def __init__(self, path: str, error: WebSedError, modified: float | None = None) -> None:
        super().__init__(path)
        self.modified = modified  # of the folder that should hold it
        self.error = error

    def open(self, opener: Opener, budget: Budget) -> Document:
        raise type(self.error)(*self.error.args)  # a copy, since each reader adds its own words

    def for_worker(self) -> tuple[Source, int]:
        return self, 0
