"""A text that the caller already has. No name stands for it."""

from __future__ import annotations

from websed.language.source import STANDARD_INPUT
from websed.limits import Budget
from websed.sources.base import Opener, Source
from websed.sources.document import Document, of_text


class GivenText(Source):
    may_be_archive = False

    def __init__(self, text: str | bytes) -> None:
        super().__init__(STANDARD_INPUT)
        self._text = text

    @property
    def label(self) -> str:
        return "the text"

    def open(self, opener: Opener, budget: Budget) -> Document:
        return of_text(self._text, self.path)
