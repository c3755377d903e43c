"""One document of a history. It has no text, and gives `@view tests` the records that its log once gave."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial

from websed.errors import WebSedError
from websed.history.model import ERRORS, Heading, KeptDocument, Name
from websed.history.parts import damaged, tests_of
from websed.language.views.base import Notes
from websed.limits import Budget
from websed.records.batch import Batch, check_held
from websed.results.model import Fault
from websed.results.reading.records import FAULT
from websed.sources.base import Missing, Opener, Source
from websed.sources.document import Document


def source_of(document: KeptDocument, names: Mapping[int, Name], file: str) -> Source:
    heading = document.heading
    error = _error_of(heading)
    source: Source = KeptSource(document, names)
    if error and heading.url is None:  # it was never opened
        source = Missing(heading.path, error, heading.time)
    source.file = file
    source.within = heading.within
    source.was_followed = bool(heading.is_followed)
    return source


def _error_of(heading: Heading) -> WebSedError | None:
    return ERRORS[heading.error_kind](heading.error or "") if heading.error_kind else None


class KeptSource(Source):
    may_be_archive = False

    def __init__(self, document: KeptDocument, names: Mapping[int, Name]) -> None:
        super().__init__(document.heading.path)
        self._heading, self._parts = document
        self._names = names

    def open(self, opener: Opener, budget: Budget) -> Document:
        heading = self._heading
        replay = partial(self._replay, budget)
        return Document(self.path, heading.url or "", iter(()), modified=heading.time, parsed=replay)

    def _replay(self, budget: Budget, notes: Notes) -> Iterator[Batch]:
        evidence = self._heading.evidence
        size = 0
        for part in self._parts:
            tests = tests_of(part, self._names)
            size += tests.size
            check_held(size, budget.limits)  # a few bytes can claim any number
            yield tests.plus_constants({FAULT: evidence.fault or Fault.BROKEN}) if part.is_fault else tests
        if error := _error_of(self._heading):
            raise error
        if size != self._heading.records:
            raise damaged()
        notes.explanation.append(f"kept in a history, as run {self._heading.run}")
        notes.evidence = evidence
