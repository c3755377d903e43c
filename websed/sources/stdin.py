"""`-`."""

from __future__ import annotations

from collections.abc import Sequence

from websed.language.source import STANDARD_INPUT, SourceName
from websed.limits import Budget
from websed.sources.base import Opener, Scope, Source
from websed.sources.document import Document, file_time


class StandardInput(Source):
    @classmethod
    def expand(cls, name: SourceName, scope: Scope) -> Sequence[Source]:
        if name.text != STANDARD_INPUT or name.raw:
            return []
        return [cls(STANDARD_INPUT)]

    @property
    def label(self) -> str:
        return "standard input"

    def open(self, opener: Opener, budget: Budget) -> Document:
        return Document(self.path, "", opener.standard_input(), modified=file_time(0), descriptor=0)
