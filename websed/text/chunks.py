"""A chunk of a document, and the part of it that is worth matching."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, repeat
from typing import NamedTuple

from websed.text.clean import cleaned, count_lines

Span = tuple[int, int]

# As the start of a range: the chunk's first byte, which may lie before the first line that was kept.
CHUNK_START = -1


class Chunk(NamedTuple):
    """Whole lines of UTF-8. `first_line` is right only where lines are being counted."""

    data: bytes
    is_clean: bool = False
    first_line: int = 1

    def clean(self) -> Chunk:
        return self if self.is_clean else Chunk(cleaned(self.data), True, self.first_line)

    def has_bad_bytes(self) -> bool:
        return not self.data.isascii() and "\ufffd" in self.data.decode(errors="replace")

    def text(self, start: int = 0, end: int | None = None) -> str:
        return self.decode(self.data[start:end])

    def decode(self, lines: bytes) -> str:
        return (lines if self.is_clean else cleaned(lines)).decode(errors="replace")


def numbered(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    line = 1
    for chunk in chunks:
        yield chunk._replace(first_line=line)
        line += count_lines(chunk.data)


class Excerpt:
    """`text` is the chunk's lines at the byte spans `kept`, or all of them. Positions are indexes into it."""

    def __init__(self, chunk: Chunk, kept: list[Span] | None = None, text: str | None = None) -> None:
        self.chunk = chunk
        self.hopeless: Collection[object] = ()  # patterns that are known not to match here
        self._kept = kept
        # Where the record being searched stops with a line feed, and so before any lines that were skipped after it.
        self.record_ends_at = -1
        if text is None:
            data = chunk.data
            text = chunk.decode(data if kept is None else b"".join([data[start:end] for start, end in kept]))
        self.text = text

    @classmethod
    def of_text(cls, text: str) -> Excerpt:
        return cls(Chunk(b"", True), None, text)

    @cached_property
    def _starts(self) -> list[int]:
        """The position of each kept span, and the end of the text."""
        return [0, *accumulate(len(self.chunk.text(*span)) for span in self._kept or ())]

    def between(self, start: int, end: int) -> str:
        """The text from one position to another, with the lines that were skipped put back."""
        if self._kept is None:
            return self.text[max(start, 0) : end]
        if end == self.record_ends_at:
            return self.between(start, end - 1) + "\n"
        first_byte = before = 0
        if start != CHUNK_START:
            index = bisect_right(self._starts, start) - 1
            first_byte, before = self._kept[index][0], start - self._starts[index]
        if end == len(self.text):
            return self.chunk.text(first_byte)[before:]
        index = bisect_right(self._starts, end) - 1
        return self.chunk.text(first_byte, self._kept[index][1])[before : end - self._starts[index + 1]]

    def line_numbers(self, positions: Sequence[int]) -> list[int]:
        """For positions in rising order."""
        ahead = map(self.text.count, repeat("\n"), [0, *positions], positions)
        numbers = list(accumulate(ahead, initial=self.chunk.first_line))[1:]
        if self._kept is None:
            return numbers
        return [number + self._skipped[bisect_right(self._starts, at) - 1] for number, at in zip(numbers, positions)]

    @cached_property
    def _skipped(self) -> list[int]:
        """How many lines were left out before each kept span."""
        kept = self._kept or []
        gaps = (self.chunk.data[gap:start] for (_, gap), (start, _) in zip([(0, 0), *kept], kept))
        return list(accumulate(map(count_lines, gaps)))

    def line_around(self, position: int) -> Span:
        """The line that holds a position, with its line feed."""
        return self.text.rfind("\n", 0, position) + 1, self.text.index("\n", position) + 1
