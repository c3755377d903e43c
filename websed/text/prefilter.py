"""The skip-ahead search: drops the lines in which no pattern could match, before they are cleaned or decoded.

It never decides that a line matches, so a line kept in vain costs only time.
"""

from __future__ import annotations

from collections.abc import Sequence

import stringzilla

from websed.patterns.pattern import Pattern
from websed.text.chunks import Chunk, Excerpt, Span
from websed.text.clean import ESCAPE
from websed.text.needles import Choice, Haystack, Needle, choose, fewest

SMALLEST_CHUNK = 8192  # below this, matching every line costs less than choosing needles
SAMPLE_BYTES = 32768
_SAMPLES_IN_CHUNK = 8  # at least, or choosing would take longer than searching
BYTES_FOR_EACH_LINE_KEPT = 300  # with candidates closer than this, skipping does not pay
CHUNKS_FOR_EACH_CHOICE = 128  # what is rare changes along a log


class Prefilter:
    """Serves one stream of chunks, and remembers the needles that suit it."""

    def __init__(self) -> None:
        self._choices: dict[tuple[Pattern, bool], Choice | None] = {}
        self._chunks = 0

    def excerpt(self, chunk: Chunk, leading: Sequence[Pattern], following: Sequence[Pattern] = ()) -> Excerpt:
        """Every line where a `leading` pattern could match; if there is one, those for `following` too."""
        if len(chunk.data) < SMALLEST_CHUNK or chunk.whole:
            return Excerpt(chunk)
        self._chunks += 1
        if self._chunks % CHUNKS_FOR_EACH_CHOICE == 0:
            self._choices.clear()

        coloured = not chunk.is_clean and ESCAPE in chunk.data
        haystack = Haystack(chunk.data)
        kept = self._candidate_lines(leading, following, haystack, coloured)
        if kept is not None:
            return Excerpt(chunk, kept)
        if coloured:  # clean text allows longer needles, which may be rare enough
            return self.excerpt(chunk.clean(), leading, following)
        return Excerpt(chunk, ruled_out=self._ruled_out({*leading, *following}, haystack))

    def _candidate_lines(
        self, leading: Sequence[Pattern], following: Sequence[Pattern], haystack: Haystack, coloured: bool
    ) -> list[Span] | None:
        """None if every line had better be tried."""
        line_ends: dict[int, int] = {}  # by the line's start, so that no line is kept twice
        for patterns in (leading, following):
            needles = self._needles(patterns, haystack.data, coloured)
            if needles is None:
                return None
            for needle in needles:
                _add_lines(needle, haystack, line_ends)
                if len(line_ends) > _most_lines(haystack):
                    return None
            if not line_ends:  # nothing leads, so nothing can follow
                break
        return sorted(line_ends.items())

    def _ruled_out(self, patterns: set[Pattern], haystack: Haystack) -> set[Pattern]:
        """When one pattern needs every line, the others may still be spared their search."""
        if len(patterns) == 1:
            return set()
        ruled_out = set()
        for pattern in patterns:
            needles = self._needles([pattern], haystack.data, coloured=False)
            if needles is not None and not any(map(haystack.contains, needles)):
                ruled_out.add(pattern)
        return ruled_out

    def _needles(self, patterns: Sequence[Pattern], data: bytes, coloured: bool) -> list[Needle] | None:
        """None if one of the patterns has none that are rare enough."""
        needles: set[Needle] = set()
        non_ascii: set[Needle] = set()
        sample = None
        for pattern in patterns:
            key = pattern, coloured
            if key not in self._choices:
                sample = sample or _sample_of(data)
                self._choices[key] = _rare_choice(pattern, sample, coloured)
            choice = self._choices[key]
            if choice is None:
                return None
            needles.update(choice.needles)
            non_ascii.update(choice.non_ascii)
        if non_ascii and not data.isascii():
            needles |= non_ascii
        return fewest(frozenset(needles))


def _sample_of(data: bytes) -> Haystack:
    """From the middle, since a log's first lines are seldom like the rest."""
    size = min(SAMPLE_BYTES, len(data) // _SAMPLES_IN_CHUNK)
    start = (len(data) - size) // 2
    return Haystack(data[start : start + size])


def _rare_choice(pattern: Pattern, sample: Haystack, coloured: bool) -> Choice | None:
    choice = choose(pattern.required_literals, sample, coloured)
    if choice and choice.hits > _most_lines(sample):
        return None
    return choice


def _most_lines(haystack: Haystack) -> int:
    """How many candidate lines it can have, for skipping to pay."""
    return len(haystack.data) // BYTES_FOR_EACH_LINE_KEPT + 1


def _add_lines(needle: Needle, haystack: Haystack, line_ends: dict[int, int]) -> None:
    """Adds the lines that hold the needle, and stops once there are too many."""
    # This loop runs for each line that is kept, so it uses only local names.
    find = stringzilla.find
    wanted = needle.data
    data = haystack.data
    folded = haystack.folded(needle.fold)
    size = len(data)
    most_lines = _most_lines(haystack)

    position = find(folded, wanted)
    while position >= 0:
        start = data.rfind(b"\n", 0, position) + 1
        end = data.find(b"\n", position) + 1 or size  # the last line may end in CR
        line_ends[start] = end
        if end == size or len(line_ends) > most_lines:
            return
        position = find(folded, wanted, end)
