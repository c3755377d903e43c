"""Takes one document from bytes to the lines that its stage is about."""

from __future__ import annotations

from collections.abc import Iterator

from websed.engine.diagnostics import Diagnostics
from websed.engine.sticky import Sticky
from websed.language.model import Directives
from websed.limits import Budget
from websed.sources.document import Document
from websed.text import edits
from websed.text.chunks import Chunk, numbered
from websed.text.clean import without_nuls_and_marks
from websed.text.decode import as_utf8, whole_lines
from websed.text.unpack import unpacked
from websed.views.base import selected_markup


class DocumentLines:
    def __init__(self, document: Document, directives: Directives, diagnostics: Diagnostics, budget: Budget) -> None:
        self.bytes_read = 0
        self._document = document
        self._directives = directives
        self._diagnostics = diagnostics
        self._budget = budget
        self._requirements = edits.Requirements(directives.requires, budget)
        self._edited = Sticky(self._whole_text())

    @property
    def has_tags(self) -> bool:
        """Whether statements see markup."""
        directives = self._directives
        if directives.view:
            return False
        return self._is_markup() or bool(directives.select and not directives.type)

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

    def _is_markup(self) -> bool:
        return (self._directives.type or self._document.type) != "text"

    def _count(self, piece: bytes) -> bytes:
        self.bytes_read += len(piece)
        return piece

    def _whole_text(self) -> Iterator[Chunk]:
        """As @require sees it."""
        directives, budget = self._directives, self._budget
        view = directives.view
        may_declare_charset = self._is_markup() or bool(directives.select) or bool(view and view.is_markup)
        pieces = unpacked(map(self._count, self._document.pieces), budget)
        pieces = self._document.screen(pieces)
        pieces = as_utf8(pieces, directives.encoding, self._document.content_type, may_declare_charset)
        pieces = without_nuls_and_marks(map(self._diagnostics.watch_for_nuls, pieces))
        chunks: Iterator[Chunk] = map(self._diagnostics.watch, map(Chunk, whole_lines(pieces, budget.limits)))
        for pattern, replacement in directives.subs:
            chunks = edits.substituted(chunks, pattern, replacement, budget)
        yield from map(self._requirements.watch, chunks)
