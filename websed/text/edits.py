"""The directives that work on the stream of lines: @sub, @require, @from and @to."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from websed.errors import Miss, quoted
from websed.limits import Budget
from websed.patterns.pattern import Pattern
from websed.text.chunks import CHUNK_START, Chunk, Excerpt
from websed.text.gather import gather_document
from websed.text.prefilter import Prefilter

CHUNK_CHARACTERS = 256 * 1024


def whole_text(chunks: Iterable[Chunk], budget: Budget) -> str:
    cleaned = (chunk.clean().data for chunk in chunks)
    return gather_document(cleaned, budget.limits).decode(errors="replace")


def chunks_of(text: str, first_line: int = 1) -> Iterator[Chunk]:
    """Clean text as chunks again."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + CHUNK_CHARACTERS) + 1 or len(text)
        lines = text[start:end] if text[end - 1] == "\n" else text[start:] + "\n"
        yield Chunk(lines.encode(errors="replace"), True, first_line)
        start = end
        if start < len(text):
            first_line += lines.count("\n")


def substituted(chunks: Iterable[Chunk], pattern: Pattern, replacement: str, budget: Budget) -> Iterator[Chunk]:
    if pattern.rewrites_across_lines:
        yield from chunks_of(rewritten(whole_text(chunks, budget), pattern, replacement, budget))
        return
    prefilter = Prefilter()
    for chunk in chunks:
        piece = prefilter.excerpt(chunk, [pattern])
        if piece.text:
            text = piece.between(CHUNK_START, len(piece.text))
            yield from chunks_of(rewritten(text, pattern, replacement, budget))
        else:
            yield chunk


def rewritten(text: str, pattern: Pattern, replacement: str, budget: Budget) -> str:
    """Refuses a result that would be too large before it is built."""
    limits = budget.limits
    too_large = "@sub makes the text too large"
    room = limits.held_bytes
    if len(re.findall(r"\\[g\d]", replacement)) * len(text) > 4 * room:
        raise limits.passed("held_bytes", too_large).at(pattern.line)
    most = int(min(room, 1 << 40)) // (len(replacement) + 1) + 1 if replacement else 0
    result, replaced = pattern.sub(replacement, text, budget, most=most)
    if len(result) > room or 0 < most <= replaced:
        raise limits.passed("held_bytes", too_large).at(pattern.line)
    return result


class Requirements:
    """Watches the lines that pass for the patterns of @require."""

    def __init__(self, patterns: Sequence[Pattern], budget: Budget) -> None:
        self._unmet = list(patterns)
        self._budget = budget
        self._prefilter = Prefilter()

    def watch(self, chunk: Chunk) -> Chunk:
        if self._unmet:
            text = self._prefilter.excerpt(chunk, self._unmet).text
            self._unmet = [each for each in self._unmet if not each.search(text, 0, len(text), self._budget)]
        return chunk

    def enforce(self, watched: Iterator[Chunk]) -> None:
        """Reads on for as long as a pattern has not matched."""
        while self._unmet and next(watched, None) is not None:
            pass
        if self._unmet:
            cause = f"@require {quoted(self._unmet[0].text)} matched nothing"
            raise Miss(
                cause, "the run may have been cut short, or this is another kind of document", self._unmet[0].line
            )


def starting_at(chunks: Iterator[Chunk], pattern: Pattern, budget: Budget) -> Iterator[Chunk]:
    prefilter = Prefilter()
    for chunk in chunks:
        piece = prefilter.excerpt(chunk, [pattern])
        if match := pattern.search(piece.text, 0, len(piece.text), budget):
            yield from chunks_of(piece.between(match.start(), len(piece.text)), *piece.line_numbers([match.start()]))
            yield from chunks
            return
    raise Miss(f"@from {quoted(pattern.text)} matched nothing", "--explain shows what was read", pattern.line)


def ending_before(chunks: Iterable[Chunk], pattern: Pattern, after_from: bool, budget: Budget) -> Iterator[Chunk]:
    """With `after_from`, a match at the very start is the one of @from, and ends nothing."""
    prefilter = Prefilter()
    for chunk in chunks:
        piece = Excerpt(chunk) if after_from else prefilter.excerpt(chunk, [pattern])
        if match := pattern.search(piece.text, int(after_from), len(piece.text), budget):
            yield from chunks_of(piece.between(CHUNK_START, match.start()), chunk.first_line)
            return
        after_from = False
        yield chunk
