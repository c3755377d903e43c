"""The part of matching that needs no state, and so can be done for any chunk, in any process."""

from __future__ import annotations

from typing import TYPE_CHECKING

from websed.patterns.pattern import Pattern
from websed.text.chunks import Chunk, Excerpt
from websed.text.prefilter import Prefilter

if TYPE_CHECKING:
    from websed.match.cutters import Cutter


class Sifter:
    """`patterns` are all but the cutter's. With `may_cut`, the lines of records are needed for nothing else."""

    def __init__(self, patterns: list[Pattern], cutter: Cutter | None, may_cut: bool, prefilter: Prefilter) -> None:
        self._patterns = patterns
        self._cutter = cutter
        self._may_cut = may_cut
        self._prefilter = prefilter

    def sifted(self, chunk: Chunk) -> Chunk | None:
        """None if it is needed whole."""
        patterns, cutter = self._patterns, self._cutter
        if not cutter:
            return _as_chunk(self._excerpt(chunk, patterns))
        leading, following = cutter.patterns()
        if self._may_cut and cutter.can_give_rows:
            records = self._excerpt(chunk, leading)
            if (rows := cutter.rows(records)) is not None:
                return _as_chunk(self._excerpt(chunk, patterns), rows)
            if not patterns:  # then these are all the lines that matter, and need not be found again
                return _as_chunk(records)
        return _as_chunk(self._excerpt(chunk, [*patterns, *leading, *following]))

    def _excerpt(self, chunk: Chunk, patterns: list[Pattern]) -> Excerpt:
        return self._prefilter.excerpt(chunk, patterns) if patterns else Excerpt(chunk, kept=[])


def _as_chunk(excerpt: Excerpt, rows: bytes | None = None) -> Chunk | None:
    if excerpt.has_every_line or excerpt.has_bad_bytes:
        return None
    return Chunk(excerpt.data, rows=rows)
