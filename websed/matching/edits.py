"""The directives that edit or test the stream of lines before any statement sees it: @sub, @require, @from and @to.

Each takes chunks and gives chunks. `whole_text` and `chunks_of` go from chunks to one text and back, for the views that
need a document whole.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from websed.errors import Miss, quoted
from websed.limits import Budget
from websed.matching.chunks import BAD_BYTE, CHUNK_START, Chunk, Excerpt, gather_document, is_damaged, with_bad_bytes
from websed.matching.pattern import Pattern
from websed.matching.prefilter import Prefilter

CHUNK_CHARACTERS = 256 * 1024
_MOST_ROOM = 1 << 40  # stands in for a limit that is infinite


def substituted(chunks: Iterable[Chunk], pattern: Pattern, replacement: str, budget: Budget) -> Iterator[Chunk]:
    """Applies @sub to the chunks. A pattern that starts with (?s) sees the whole document at once."""
    if pattern.rewrites_across_lines:
        text, had_bad_bytes = whole_text_and_damage(chunks, budget)
        yield from chunks_of(rewritten(text, pattern, replacement, budget), 1, had_bad_bytes)
        return
    prefilter = Prefilter()
    for chunk in chunks:
        excerpt = prefilter.excerpt(chunk, [pattern])
        if excerpt.text:  # some line may match, so the whole chunk is rewritten
            text = excerpt.between(CHUNK_START, len(excerpt.text))
            yield from chunks_of(rewritten(text, pattern, replacement, budget), 1, chunk.has_bad_bytes())
        else:
            yield chunk


def rewritten(text: str, pattern: Pattern, replacement: str, budget: Budget) -> str:
    """The text with each match replaced. A result that would be too large is refused before it is built."""
    limits = budget.limits
    too_large = "@sub makes the text too large"
    room = limits.held_bytes
    # Each reference to a group could copy the whole text. Few do, so this first test is lenient.
    references = len(re.findall(r"\\[g\d]", replacement))
    if references * len(text) > 4 * room:
        raise limits.passed("held_bytes", too_large).at(pattern.line)

    most = 0  # no limit: deleting cannot make the text grow
    if replacement:
        fitting = int(min(room, _MOST_ROOM)) // (len(replacement) + 1)
        most = fitting + 1
    result, replaced = pattern.sub(replacement, text, budget, most=most)
    was_stopped = most > 0 and replaced >= most
    if was_stopped or len(result) > room:
        raise limits.passed("held_bytes", too_large).at(pattern.line)
    return result


class Requirements:
    """Watches the lines that pass for the patterns of @require."""

    def __init__(self, patterns: Sequence[Pattern], budget: Budget) -> None:
        self.unmet = list(patterns)
        self._budget = budget
        self._prefilter = Prefilter()

    def watch(self, chunk: Chunk) -> Chunk:
        """Notes which patterns match in the chunk, and passes it on."""
        if self.unmet:
            text = self._prefilter.excerpt(chunk, self.unmet).text
            self.unmet = [each for each in self.unmet if not each.search(text, 0, len(text), self._budget)]
        return chunk

    def enforce(self, watched: Iterator[Chunk]) -> None:
        """Reads on for as long as a pattern has not matched, and raises Miss if one never does."""
        while self.unmet and next(watched, None) is not None:
            pass
        if self.unmet:
            pattern = self.unmet[0]
            cause = f"@require {quoted(pattern.text)} matched nothing"
            mend = "the run may have been cut short, or this is another kind of document"
            raise Miss(cause, mend, pattern.line).means("did not finish")


def starting_at(chunks: Iterator[Chunk], pattern: Pattern, budget: Budget) -> Iterator[Chunk]:
    """Applies @from: the text from the first match on. Raises Miss if there is none."""
    prefilter = Prefilter()
    for chunk in chunks:
        excerpt = prefilter.excerpt(chunk, [pattern])
        if match := pattern.search(excerpt.text, 0, len(excerpt.text), budget):
            rest = excerpt.between(match.start(), len(excerpt.text))
            [first_line] = excerpt.line_numbers([match.start()])
            yield from chunks_of(rest, first_line, chunk.has_bad_bytes())
            yield from chunks
            return
    raise Miss(f"@from {quoted(pattern.text)} matched nothing", "--explain shows what was read", pattern.line)


def ending_before(chunks: Iterable[Chunk], pattern: Pattern, after_from: bool, budget: Budget) -> Iterator[Chunk]:
    """Applies @to: the text before the first match.

    With `after_from`, a match at the very start is that of @from, and ends nothing.
    """
    prefilter = Prefilter()
    for chunk in chunks:
        if after_from:
            excerpt = Excerpt(chunk)  # with no line skipped, position 0 is the very start
            start = 1
        else:
            excerpt = prefilter.excerpt(chunk, [pattern])
            start = 0
        if match := pattern.search(excerpt.text, start, len(excerpt.text), budget):
            yield from chunks_of(excerpt.between(CHUNK_START, match.start()), chunk.first_line, chunk.has_bad_bytes())
            return
        after_from = False
        yield chunk


def whole_text(chunks: Iterable[Chunk], budget: Budget) -> str:
    """The chunks as one clean text."""
    return whole_text_and_damage(chunks, budget)[0]


def whole_text_and_damage(chunks: Iterable[Chunk], budget: Budget) -> tuple[str, bool]:
    """The chunks as one clean text, and whether it had bad bytes."""
    cleaned = (chunk.clean().data for chunk in chunks)
    data = gather_document(cleaned, budget.limits)
    text = data.decode(errors="replace")
    return text, BAD_BYTE in text and is_damaged(data)


def chunks_of(text: str, first_line: int = 1, had_bad_bytes: bool = True) -> Iterator[Chunk]:
    """Clean text as chunks again. Each U+FFFD in it becomes a bad byte, unless its source is known to have had none."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + CHUNK_CHARACTERS) + 1
        if not end:
            end = len(text)
        lines = text[start:end]
        if not lines.endswith("\n"):
            lines += "\n"
        data = lines.encode(errors="replace")
        yield Chunk(with_bad_bytes(data) if had_bad_bytes and BAD_BYTE in lines else data, True, first_line)
        start = end
        if start < len(text):  # counting takes time, and most texts are one chunk
            first_line += lines.count("\n")
