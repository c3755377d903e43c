"""The text as the matcher sees it: chunks of whole lines, and the excerpts of them that are worth matching.

A `Chunk` is bytes, and stays raw for as long as it can. To clean it is to make its line ends LF, and to drop what a
terminal would not show. An `Excerpt` is the lines that the prefilter kept, cleaned and decoded, and can put the skipped
lines back.
"""

from __future__ import annotations

import codecs
import io
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import accumulate, repeat
from typing import Any, NamedTuple, Protocol

import stringzilla

from websed.errors import WebSedError
from websed.limits import Limits
from websed.matching.pattern import Pattern

ESCAPE = b"\x1b"

_STARTS_OF_MARK = (codecs.BOM_UTF8[:1], codecs.BOM_UTF8[:2])

# Jenkins hides a note for its own console between these two sequences.
_JENKINS_NOTE = rb"\x1b\[8mha:[^\x1b\n]*+\x1b\[0m"
# ECMA-48: control sequences; strings such as titles and links; two-part escapes.
_SEQUENCE = rb"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|[\]PX^_][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[ -/]*+[0-~])"
_HIDDEN = _JENKINS_NOTE + b"|" + _SEQUENCE
_LINE_END = rb"\r(?:\r?\n)?"

Span = tuple[int, int]

# As the start of a range: the chunk's first byte, which may lie before the first line that was kept.
CHUNK_START = -1
BAD_BYTE = "\ufffd"  # what a byte becomes that could not be decoded


class Chunk(NamedTuple):
    """Whole lines of UTF-8. `first_line` is right only where lines are being counted."""

    data: bytes
    is_clean: bool = False
    first_line: int = 1
    whole: Unread | None = None  # set if a worker has prefiltered it, and left out lines in which nothing could match
    rows: bytes | None = None  # the records that the worker has cut, in place of their lines

    def clean(self) -> Chunk:
        """This chunk with its lines cleaned."""
        if self.is_clean:
            return self
        return Chunk(cleaned(self.data), True, self.first_line)

    def has_bad_bytes(self) -> bool:
        """Whether its clean lines are not valid UTF-8."""
        if self.data.isascii():
            return False
        return is_damaged(self.clean().data)

    def text(self, start: int = 0, end: int | None = None) -> str:
        """The lines between two of its bytes, as clean text."""
        lines = self.data[start:end]
        if not self.is_clean:
            lines = cleaned(lines)
        return lines.decode(errors="replace")


class Unread(Protocol):
    """Clean lines that are read only if their bytes are asked for."""

    def __len__(self) -> int:
        """Their size in the file, before they are cleaned."""

    def __bytes__(self) -> bytes: ...


# Runs in a worker, and leaves of a chunk what its reader has use for. None if that is nearly all of it.
ChunkFilter = Callable[[Chunk], Chunk | None]


class Excerpt:
    """The lines of a chunk that are searched.

    `text` is the lines at the byte spans `kept`, or all of them. Positions are indexes into it. `ruled_out` are
    patterns that are known not to match anywhere in it.
    """

    def __init__(
        self,
        chunk: Chunk,
        kept: list[Span] | None = None,
        text: str | None = None,
        ruled_out: Collection[Pattern] = (),
    ) -> None:
        self.chunk = chunk
        self._kept = kept
        self._ruled_out = ruled_out
        if text is not None:
            self.text = text

    @cached_property
    def data(self) -> bytes:
        """The text, before it is decoded."""
        lines = data = self.chunk.data
        if self._kept is not None:
            lines = b"".join([data[start:end] for start, end in self._kept])
        return lines if self.chunk.is_clean else cleaned(lines)

    @cached_property
    def text(self) -> str:
        """The kept lines, cleaned and decoded."""
        return self.data.decode(errors="replace")

    @property
    def has_every_line(self) -> bool:
        """Whether no line of the chunk was skipped."""
        return self._kept is None

    @classmethod
    def of_text(cls, text: str) -> Excerpt:
        """An excerpt of whole lines that are clean and decoded already."""
        return cls(Chunk(b"", is_clean=True), text=text)

    def may_match(self, pattern: Pattern) -> bool:
        """Whether the pattern is worth a search. False if that would surely find nothing."""
        return pattern not in self._ruled_out

    def between(self, start: int, end: int) -> str:
        """The text from one position to another, with the lines that were skipped put back.

        An `end` at the start of a kept line lies after the lines that were skipped before it.
        """
        if self._kept is None:
            return self.text[max(start, 0) : end]

        # Cleaning and decoding change lengths, so whole spans are decoded, and the excess is cut from the text.
        first_byte = 0
        excess_before = 0
        if start != CHUNK_START:
            first = self._span_at(start)
            first_byte, _ = self._kept[first]
            excess_before = start - self._span_starts[first]
        if end == len(self.text):
            return self.chunk.text(first_byte)[excess_before:]

        last = self._span_at(end)
        _, last_byte = self._kept[last]
        excess_after = self._span_starts[last + 1] - end  # at least 1, since `end` lies within the span
        return self.chunk.text(first_byte, last_byte)[excess_before:-excess_after]

    def line_numbers(self, positions: Sequence[int]) -> list[int]:
        """The document's line number for each position. The positions must rise."""
        # Each count starts at the position before, so that the text is read once.
        previous = [0, *positions]
        lines_since_previous = map(self.text.count, repeat("\n"), previous, positions)
        numbers = list(accumulate(lines_since_previous, initial=self.chunk.first_line))[1:]
        if self._kept is None or not positions:
            return numbers
        skipped = self._lines_skipped
        return [number + skipped[self._span_at(position)] for number, position in zip(numbers, positions)]

    def line_around(self, position: int) -> Span:
        """The line that holds a position, with its line feed."""
        start = self.text.rfind("\n", 0, position) + 1
        end = self.text.index("\n", position) + 1
        return start, end

    @cached_property
    def has_bad_bytes(self) -> bool:
        """Whether a kept line has a byte that could not be decoded."""
        return BAD_BYTE in self.text and is_damaged(self.data)

    def is_in_damaged_line(self, position: int) -> bool:
        """Whether the position is in a line that has a bad byte."""
        bounds_passed = bisect_right(self._damaged_line_bounds, position)
        return bounds_passed % 2 == 1

    @cached_property
    def _damaged_line_bounds(self) -> list[int]:
        """The start and then the end of each line that has a bad byte."""
        bounds: list[int] = []
        position = self.text.find(BAD_BYTE)
        while position >= 0:
            bounds += self.line_around(position)
            position = self.text.find(BAD_BYTE, bounds[-1])
        return bounds

    def _span_at(self, position: int) -> int:
        """The index of the kept span that holds a position."""
        return bisect_right(self._span_starts, position) - 1

    @cached_property
    def _span_starts(self) -> list[int]:
        """The position of each kept span, and the end of the text."""
        lengths = [len(self.chunk.text(start, end)) for start, end in self._kept or ()]
        return list(accumulate(lengths, initial=0))

    @cached_property
    def _lines_skipped(self) -> list[int]:
        """How many lines were left out before each kept span."""
        totals = []
        total = 0
        previous_end = 0
        for start, end in self._kept or ():
            total += count_lines(self.chunk.data[previous_end:start])
            totals.append(total)
            previous_end = end
        return totals


class Range:
    """A stretch of an excerpt that is searched: all of it, or what it has of one record.

    Each search has its own start, so only the end is held. Lines may have been skipped just there. They belong to
    the range, unless it `stops_at_line_feed`.
    """

    __slots__ = ("end", "excerpt", "stops_at_line_feed")

    def __init__(self, excerpt: Excerpt, end: int, stops_at_line_feed: bool) -> None:
        self.excerpt = excerpt
        self.end = end
        self.stops_at_line_feed = stops_at_line_feed

    def between(self, start: int, end: int) -> str:
        """As `Excerpt.between`, but never past the range's own last line."""
        if self.stops_at_line_feed and end == self.end:
            return self.excerpt.between(start, end - 1) + "\n"
        return self.excerpt.between(start, end)


def numbered(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Sets the `first_line` of each chunk, counting from 1."""
    line = 1
    for chunk in chunks:
        yield chunk._replace(first_line=line)
        line += count_lines(chunk.data)


def cleaned(data: bytes) -> bytes:
    """The lines with LF for their ends, and without escape sequences or UTF-16's byte-order marks."""
    data = with_line_feeds(data)
    if b"\xfe" in data:  # no UTF-8 has it, but the mark of an appended part in UTF-16 does
        data = data.replace(codecs.BOM_UTF16_LE, b"").replace(codecs.BOM_UTF16_BE, b"")
    if ESCAPE in data:
        data = fast_pattern(_HIDDEN).sub(b"", data)
    return data


def with_line_feeds(data: bytes) -> bytes:
    """Makes each CR, CRLF and CRCRLF a line feed."""
    if b"\r" not in data:
        return data
    all_are_crlf = stringzilla.count(data, b"\r") == stringzilla.count(data, b"\r\n")
    if all_are_crlf:  # the usual case, and faster without a pattern
        return data.replace(b"\r", b"")
    return bytes(fast_pattern(_LINE_END).sub(b"\n", data))


def without_nuls_and_marks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Drops NUL and U+FEFF. This comes before lines are cut, since UTF-16 has a NUL within its CRLF."""
    held = b""  # what may be the start of a mark that ends in the next piece
    for piece in pieces:
        data = held + piece
        held = b""
        if b"\0" in data:
            data = data.translate(None, b"\0")
        if holds(data, codecs.BOM_UTF8):
            data = data.replace(codecs.BOM_UTF8, b"")
        if data.endswith(_STARTS_OF_MARK):
            held = next(filter(data.endswith, _STARTS_OF_MARK))
        yield data.removesuffix(held)
    yield held


def without_bytes(data: bytes, unwanted: bytes) -> bytes:
    """The data without any of the bytes in `unwanted`."""
    if stringzilla.find_first_of(data, unwanted) < 0:  # looking is much faster than copying
        return data
    return data.translate(None, unwanted)


def count_lines(data: bytes) -> int:
    """The number of line ends, of any kind."""
    return int(stringzilla.count(with_line_feeds(data), b"\n"))


def is_damaged(data: bytes) -> bool:
    """Whether the data is not valid UTF-8. A U+FFFD that the document itself holds is a character like any other."""
    try:
        data.decode()
    except UnicodeDecodeError:
        return True
    return False


def with_bad_bytes(data: bytes) -> bytes:
    """Turns each U+FFFD back into a bad byte, or damaged text would pass for sound once it is encoded again."""
    return data.replace(BAD_BYTE.encode(), b"\xff")


@cache
def fast_pattern(pattern: bytes) -> Any:
    """Compiles one of WebSed's own patterns with PCRE2, which replaces several times faster than `re`."""
    import pcre2

    return pcre2.compile(pattern)


def holds(data: bytes, rare: bytes) -> bool:
    """Whether `rare` is in the data. Its first byte should seldom be, since one byte is the fastest thing to find."""
    return rare[0] in data and bool(stringzilla.contains(data, rare))


def gather(pieces: Iterable[bytes], most_bytes: float, too_large: Callable[[], WebSedError]) -> bytes:
    """Joins a stream that must be held whole. Stops reading, and raises, as soon as the size is passed."""
    whole = io.BytesIO()  # joining a list would hold it all twice
    for piece in pieces:
        if whole.tell() + len(piece) > most_bytes:
            raise too_large()
        whole.write(piece)
    return whole.getvalue()


def gather_document(pieces: Iterable[bytes], limits: Limits) -> bytes:
    """Joins a document that must be held whole, up to limits.held_bytes."""

    def too_large() -> WebSedError:
        return limits.passed("held_bytes", "the document is too large to hold whole")

    return gather(pieces, limits.held_bytes, too_large)
