"""The skip-ahead search: drops the lines in which no pattern could match, before they are cleaned or decoded.

It never decides that a line matches, so a line kept in vain costs only time.
"""

from __future__ import annotations

from collections.abc import Sequence

import stringzilla

from websed.patterns.pattern import Pattern
from websed.text.chunks import Chunk, Excerpt
from websed.text.clean import ESCAPE
from websed.text.probes import Choice, Haystack, Probe, choose, fewest

SMALLEST_CHUNK = 8192  # below this, matching every line costs less than choosing probes
SAMPLE_BYTES = 32768
BYTES_FOR_EACH_LINE_KEPT = 300  # with candidates closer than this, skipping does not pay
CHUNKS_FOR_EACH_CHOICE = 128


class Prefilter:
    def __init__(self) -> None:
        self._choices: dict[tuple[Pattern, bool], Choice | None] = {}
        self._chunks = 0

    def excerpt(self, chunk: Chunk, leading: Sequence[Pattern], following: Sequence[Pattern] = ()) -> Excerpt:
        """Every line where a `leading` pattern could match; if there is one, those for `following` too."""
        if len(chunk.data) < SMALLEST_CHUNK:
            return Excerpt(chunk)
        self._chunks += 1
        if self._chunks % CHUNKS_FOR_EACH_CHOICE == 0:
            self._choices.clear()
        coloured = not chunk.is_clean and ESCAPE in chunk.data
        haystack = Haystack(chunk.data)
        lines: dict[int, int] = {}
        if self._find(leading, haystack, coloured, lines) and (
            not lines or self._find(following, haystack, coloured, lines)
        ):
            return Excerpt(chunk, sorted(lines.items()))
        if coloured:
            return self.excerpt(chunk.clean(), leading, following)
        patterns = {*leading, *following}
        if len(patterns) < 2:
            return Excerpt(chunk)
        return Excerpt(chunk, ruled_out={pattern for pattern in patterns if self._is_hopeless(pattern, haystack)})

    def _is_hopeless(self, pattern: Pattern, haystack: Haystack) -> bool:
        probes = self._probes([pattern], haystack.data, coloured=False)
        return probes is not None and not any(stringzilla.contains(haystack.folded(p.fold), p.needle) for p in probes)

    def _find(self, patterns: Sequence[Pattern], haystack: Haystack, coloured: bool, lines: dict[int, int]) -> bool:
        """Adds the start and end of each candidate line. False if every line had better be tried."""
        probes = self._probes(patterns, haystack.data, coloured)
        if probes is None:
            return False
        data, find = haystack.data, stringzilla.find
        size = len(data)
        most = size // BYTES_FOR_EACH_LINE_KEPT + 1
        for needle, fold in probes:
            folded = haystack.folded(fold)
            at = find(folded, needle)
            while at >= 0:
                end = lines[data.rfind(b"\n", 0, at) + 1] = data.find(b"\n", at) + 1 or size
                if len(lines) > most:
                    return False
                at = find(folded, needle, end) if end < size else -1
        return True

    def _probes(self, patterns: Sequence[Pattern], data: bytes, coloured: bool) -> list[Probe] | None:
        probes: set[Probe] = set()
        foreign: set[Probe] = set()
        sample = None
        for pattern in patterns:
            if (pattern, coloured) not in self._choices:
                middle = max(len(data) - SAMPLE_BYTES, 0) // 2
                sample = sample or Haystack(data[middle : middle + SAMPLE_BYTES])
                choice = choose(pattern.clues, sample, coloured)
                too_common = choice and choice.hits > len(sample.data) // BYTES_FOR_EACH_LINE_KEPT + 1
                self._choices[pattern, coloured] = None if too_common else choice
            if (choice := self._choices[pattern, coloured]) is None:
                return None
            probes.update(choice.probes)
            foreign.update(choice.foreign)
        return fewest(frozenset(probes | foreign if foreign and not data.isascii() else probes))
