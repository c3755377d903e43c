"""`@view coverage`: a record for each source file in a report of line coverage."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from websed.errors import Miss
from websed.records.batch import Batch
from websed.results.coverage import HEAD_BYTES, READERS, coverage_format
from websed.views.base import View, ViewInput
from websed.views.kinds import Kind, wrong_kind

_COVERAGE = Kind("a coverage report of Cobertura, JaCoCo or lcov", "coverage", "")


class CoverageView(View):
    fields = ("file", "covered", "lines")
    is_markup = True
    searches = True

    def records(self, given: ViewInput) -> Iterator[Batch]:
        pieces = (chunk.clean().data for chunk in given.chunks)
        start = b""
        for piece in pieces:
            start += piece
            if len(start) >= HEAD_BYTES:
                break
        head = start[:HEAD_BYTES].decode(errors="replace")
        format = coverage_format(head)
        if format is None:
            if given.is_searched:
                return
            raise wrong_kind(_COVERAGE, head)

        reader = READERS[format](given.budget)
        given.notes.explanation.append(f"coverage, as {reader.title}")
        for piece in chain([start], pieces):
            reader.feed(piece)
        reader.close()

        rows = list(reader.files())
        if not rows and not given.has_require:
            raise Miss("the report covers no files", "nothing may have been measured; @require ^ accepts that")
        yield from Batch(len(rows), dict(zip(self.fields, map(list, zip(*rows))))).in_parts()
