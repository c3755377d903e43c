"""Takes one document from bytes to the lines that its stage is about."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterator
from functools import partial

from websed.errors import Miss, quoted
from websed.language.spec import Directives, Stage
from websed.language.views.base import selected_markup
from websed.limits import Budget
from websed.matching import edits
from websed.matching.chunks import Chunk, ChunkFilter, numbered, without_nuls_and_marks
from websed.matching.decoding import as_utf8, charset, is_utf8, unpacked, whole_lines
from websed.matching.pattern import Pattern
from websed.matching.statement import Statement
from websed.records.batch import Sticky
from websed.sources.document import Document

# What is said of a document that looks wrong: bytes in another encoding, a value with only tags, no match.

ENCODING_MEND = "name its encoding, as in @encoding cp1252 or @encoding utf-16-le"


class Diagnostics:
    """Watches the text of one document."""

    def __init__(self, stage: Stage) -> None:
        self.saw_bad_bytes = False
        # An ASCII pattern can miss over a bad byte only in a line that is decoded anyway.
        patterns = [each.pattern for each in stage.statements] + [*stage.directives.requires, stage.directives.start]
        self._checks_all_bytes = not all(pattern.text.isascii() for pattern in patterns if pattern)
        self._is_first = True

    def watch_for_nuls(self, piece: bytes) -> bytes:
        """UTF-16 less its NULs is right only as far as it is ASCII."""
        if self._checks_all_bytes and b"\0" in piece:
            self.saw_bad_bytes = True
        return piece

    def watch(self, chunk: Chunk) -> Chunk:
        if self._is_first or self._checks_all_bytes:
            self.watch_all_bytes(chunk)
        self._is_first = False
        return chunk

    def watch_all_bytes(self, chunk: Chunk) -> Chunk:
        self.saw_bad_bytes |= chunk.has_bad_bytes()
        return chunk

    def damage(self, damaged_fields: set[str], unmatched: list[Statement], saw_bad_bytes: bool) -> list[str]:
        if damaged_fields:
            name = quoted(min(damaged_fields))
            return [f"{name} holds, or shares a line with, bytes that could not be read as text; {ENCODING_MEND}"]
        if unmatched and saw_bad_bytes:
            name = quoted(unmatched[0].names[0])
            return [f"some bytes could not be read as text, which may be why {name} missed; {ENCODING_MEND}"]
        return []


def only_tags(name: str) -> str:
    """Why a field is absent though its pattern matched, and the mend."""
    mend = f'put the group round an attribute, as in {name}=content="([^"]*)", or keep the tags with {name}.as=source'
    return f"{quoted(name)} matched only tags, which show no text and take no default; {mend}"


def no_evidence(stage: Stage) -> Miss:
    """The miss of a document in which nothing matched. It names the statement that should have matched first."""
    first = min((*stage.context, *stage.record[:1]), key=lambda each: (bool(each.precursors), each.line))
    name = repr(first.names[0]) if first.role == "field" else first.role
    cause = f"{name} matched nothing"
    waiting = [each.names[0] for each in stage.context if set(each.precursors) & set(first.names)]
    if waiting:
        cause += f" (it is the precursor of {waiting[0]!r})"
    if len(stage.statements) > 1:
        cause += ", nor did any other statement"
    mend = "--explain shows why; if a finished run can have no match, name a line that it does have with @require"
    return Miss(cause, mend, first.line)


# Takes one document from bytes to the lines that its stage is about.

NewChunkFilter = Callable[[], ChunkFilter | None]  # for the rest of the text

LEAST_SPLIT_BYTES = 32_000_000  # for less, starting processes costs more than they save


class DocumentLines:
    def __init__(self, document: Document, directives: Directives, diagnostics: Diagnostics, budget: Budget) -> None:
        self.bytes_read = 0
        self._document = document
        self._directives = directives
        self._diagnostics = diagnostics
        self._budget = budget
        self._requirements = edits.Requirements(directives.requires, budget)
        self._splitting: tuple[int, NewChunkFilter] | None = None
        self._unclosed = self._whole_text()
        self._edited = Sticky(self._unclosed)

    @property
    def has_tags(self) -> bool:
        """Whether statements see markup."""
        directives = self._directives
        if directives.view:
            return False
        return self._is_markup() or bool(directives.select and not directives.type)

    @property
    def awaited_patterns(self) -> list[Pattern]:
        """Those of the directives that may still be looked for."""
        return [*self._requirements.unmet, *filter(None, (self._directives.start, self._directives.stop))]

    def allow_splitting(self, processes: int, new_filter: NewChunkFilter) -> None:
        self._splitting = processes, new_filter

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

        processes, new_filter = self._splitting
        return split(chunks, descriptor, partial(self._for_pieces, new_filter), processes, self._budget)

    def _for_pieces(self, new_filter: NewChunkFilter, first: Chunk) -> Callable[[bytes], Chunk | None] | None:
        """A worker's share of `_whole_text`, and then the sift."""
        from websed.sources.block_secrets import has_block

        encoding = self._directives.encoding or charset(None, first.data, self._may_declare_charset())
        sift = new_filter()
        if not sift or not is_utf8(encoding):
            return None
        had_bad_bytes = self._diagnostics.saw_bad_bytes

        def filtered(piece: bytes) -> Chunk | None:
            if self._document.is_screened and has_block(piece):  # its secrets may lie in the next
                return None
            [chunk] = self._as_chunks(iter([piece]))  # one, since the piece is whole lines
            left = sift(chunk)
            is_news = self._diagnostics.saw_bad_bytes != had_bad_bytes  # which the parent must learn too
            return None if is_news else left

        return filtered
