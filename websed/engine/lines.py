"""Takes one document from bytes to the lines that its stage is about."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import TYPE_CHECKING

from websed.engine.diagnostics import Diagnostics
from websed.engine.sticky import Sticky
from websed.language.model import Directives
from websed.limits import Budget
from websed.patterns.pattern import Pattern
from websed.sources.document import Document
from websed.text import edits
from websed.text.chunks import Chunk, numbered
from websed.text.clean import without_nuls_and_marks
from websed.text.decode import as_utf8, whole_lines
from websed.text.unpack import unpacked
from websed.views.base import selected_markup

if TYPE_CHECKING:
    from websed.match.sifter import Sifter

# Given the patterns of the directives, and whether a record's line is needed for nothing else.
NewSifter = Callable[[list[Pattern], bool], "Sifter"]

LEAST_SPLIT_BYTES = 32_000_000  # for less, starting processes costs more than they save


class DocumentLines:
    def __init__(self, document: Document, directives: Directives, diagnostics: Diagnostics, budget: Budget) -> None:
        self.bytes_read = 0
        self._document = document
        self._directives = directives
        self._diagnostics = diagnostics
        self._budget = budget
        self._requirements = edits.Requirements(directives.requires, budget)
        self._splitting: tuple[int, NewSifter] | None = None
        self._unclosed = self._whole_text()
        self._edited = Sticky(self._unclosed)

    @property
    def has_tags(self) -> bool:
        """Whether statements see markup."""
        directives = self._directives
        if directives.view:
            return False
        return self._is_markup() or bool(directives.select and not directives.type)

    def allow_splitting(self, processes: int, new_sifter: NewSifter) -> None:
        """For a reader that has no use for the lines in which nothing matches."""
        directives = self._directives
        needs_every_line = directives.subs or directives.view or directives.totals
        may_be_changed = directives.encoding or self._may_declare_charset()
        if not needs_every_line and not may_be_changed:
            self._splitting = processes, new_sifter

    def narrowed(self, are_numbered: bool) -> Iterator[Chunk]:
        """The part of the text that records and fields come from."""
        directives, budget = self._directives, self._budget
        select = directives.view.lines if directives.view else selected_markup
        chunks = select(self._edited, directives.select, budget)
        if are_numbered:
            chunks = numbered(chunks)
        if directives.start:
            chunks = edits.starting_at(chunks, directives.start, budget)
        if directives.stop:
            chunks = edits.ending_before(chunks, directives.stop, directives.start is not None, budget)
        return chunks

    def enforce_requirements(self) -> None:
        """Reads on for as long as a @require has not matched."""
        self._requirements.enforce(self._edited)

    def close(self) -> None:
        self._unclosed.close()

    def _is_markup(self) -> bool:
        return (self._directives.type or self._document.type) != "text"

    def _may_declare_charset(self) -> bool:
        view = self._directives.view
        return self._is_markup() or bool(self._directives.select) or bool(view and view.is_markup)

    def _count(self, piece: bytes) -> bytes:
        self.bytes_read += len(piece)
        return piece

    def _whole_text(self) -> Generator[Chunk, None, None]:
        """As @require sees it."""
        directives, budget = self._directives, self._budget
        pieces = unpacked(map(self._count, self._document.pieces), budget)
        pieces = self._document.screen(pieces)
        pieces = as_utf8(pieces, directives.encoding, self._document.content_type, self._may_declare_charset())
        chunks = self._split_if_large(self._as_chunks(pieces))
        for pattern, replacement in directives.subs:
            chunks = edits.substituted(chunks, pattern, replacement, budget)
        yield from map(self._requirements.watch, chunks)

    def _as_chunks(self, pieces: Iterator[bytes]) -> Iterator[Chunk]:
        pieces = without_nuls_and_marks(map(self._diagnostics.watch_for_nuls, pieces))
        return map(self._diagnostics.watch, map(Chunk, whole_lines(pieces, self._budget.limits)))

    def _split_if_large(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        descriptor = self._document.descriptor
        if not self._splitting or descriptor is None:
            return chunks
        if not LEAST_SPLIT_BYTES <= os.fstat(descriptor).st_size <= self._budget.limits.document_bytes:
            return chunks
        from websed.engine.splitting import split

        processes, new_sifter = self._splitting
        return split(chunks, descriptor, partial(self._new_sift, new_sifter), processes, self._budget)

    def _new_sift(self, new_sifter: NewSifter) -> Callable[[bytes], Chunk | None]:
        from websed.sources.screening import has_block

        bounds = list(filter(None, (self._directives.start, self._directives.stop)))
        sifter = new_sifter([*self._requirements.unmet, *bounds], not bounds)
        had_bad_bytes = self._diagnostics.saw_bad_bytes

        def sift(piece: bytes) -> Chunk | None:
            if self._document.screen is not iter and has_block(piece):  # its secrets may lie in the next
                return None
            [chunk] = self._as_chunks(iter([piece]))
            if self._diagnostics.saw_bad_bytes != had_bad_bytes:  # the parent must see them too
                return None
            return sifter.sifted(chunk)

        return sift
