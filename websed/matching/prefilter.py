"""Drops the lines in which no pattern could match, before they are cleaned or decoded.

It is only a shortcut, and its one seam is `Prefilter.excerpt`. It never decides that a line matches, so a line kept in
vain costs only time. Make that method always give `Excerpt(chunk)`, and WebSed finds the same more slowly.

Each pattern has literals that a matching line must hold (parse_tree.py). The rarest in a sample of the text become
needles, which are plain bytes to search for. A literal with classes in it becomes a needle by folding: the text goes
through a table that turns all the bytes of a class into one. For `(?i)ok`, the table turns `o` into `O` and `k` into
`K`, and the needle is `OK`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

import stringzilla

from websed.matching.chunks import ESCAPE, Chunk, Excerpt, Span
from websed.matching.parse_tree import Alternatives, Literal
from websed.matching.pattern import Pattern

# Rough costs for each byte searched, and for each line found, in units of one search over one byte.
FOLD_COST = 2
LINE_COST = 8000
# In coloured text each byte of a needle costs one more search, so needles are kept short there.
COLOURED_LENGTHS = (2, 3, 5)
# These bound the time spent choosing, whatever an author writes.
_MOST_PRICED = 16
_MOST_COMPARED = 32

_by_cost = attrgetter("cost")

SMALLEST_CHUNK = 8192  # below this, matching every line costs less than choosing needles
SAMPLE_BYTES = 32768
_SAMPLES_IN_CHUNK = 8  # at least, or choosing would take longer than searching
BYTES_FOR_EACH_LINE_KEPT = 300  # with candidates closer than this, skipping does not pay
CHUNKS_FOR_EACH_CHOICE = 128  # what is rare changes along a log


class Prefilter:
    """Filters one stream of chunks, and caches the needles that suit it."""

    def __init__(self) -> None:
        self._choices: dict[tuple[Pattern, bool], Choice | None] = {}
        self._chunks = 0

    def excerpt(self, chunk: Chunk, leading: Sequence[Pattern], following: Sequence[Pattern] = ()) -> Excerpt:
        """The chunk's lines where a `leading` pattern could match; if there is one, those for `following` too."""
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
        """The spans of the lines that hold a needle. None if every line had better be tried."""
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
        """The patterns that cannot match anywhere, and are spared their search though another needs every line."""
        if len(patterns) == 1:
            return set()
        ruled_out = set()
        for pattern in patterns:
            needles = self._needles([pattern], haystack.data, coloured=False)
            if needles is not None and not any(map(haystack.contains, needles)):
                ruled_out.add(pattern)
        return ruled_out

    def _needles(self, patterns: Sequence[Pattern], data: bytes, coloured: bool) -> list[Needle] | None:
        """The needles for all the patterns. None if one of them has none that are rare enough."""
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
        return _fewest(frozenset(needles))


class Needle(NamedTuple):
    """Bytes to find in the text, after the text has gone through the table `fold`, if there is one."""

    data: bytes
    fold: bytes | None = None


class Haystack:
    """Some bytes, and their folded forms, each made once."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._folded: dict[bytes | None, bytes] = {None: data}

    def folded(self, fold: bytes | None) -> bytes:
        """The bytes after they have gone through the table `fold`."""
        if fold not in self._folded:
            self._folded[fold] = stringzilla.translate(self.data, fold)
        return self._folded[fold]

    def contains(self, needle: Needle) -> bool:
        """Whether the needle is anywhere in the bytes."""
        return bool(stringzilla.contains(self.folded(needle.fold), needle.data))

    def count(self, needle: Needle) -> int:
        """How often the needle is in the bytes."""
        return int(stringzilla.count(self.folded(needle.fold), needle.data))


class Choice(NamedTuple):
    """Needles, at least one of which is in every line that a pattern matches."""

    needles: tuple[Needle, ...]
    non_ascii: tuple[Needle, ...]  # needed as well where the text is not ASCII
    hits: int  # in the sample
    cost: float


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


def _most_lines(haystack: Haystack) -> int:
    """How many candidate lines it can have, for skipping to pay."""
    return len(haystack.data) // BYTES_FOR_EACH_LINE_KEPT + 1


def _sample_of(data: bytes) -> Haystack:
    """A sample from the middle of the bytes, since a log's first lines are seldom like the rest."""
    size = min(SAMPLE_BYTES, len(data) // _SAMPLES_IN_CHUNK)
    start = (len(data) - size) // 2
    return Haystack(data[start : start + size])


def _rare_choice(pattern: Pattern, sample: Haystack, coloured: bool) -> Choice | None:
    """The cheapest needles for a pattern, unless even those are too common for skipping to pay."""
    choice = _choose(pattern.required_literals, sample, coloured)
    if choice and choice.hits > _most_lines(sample):
        return None
    return choice


def _choose(required: list[Alternatives], sample: Haystack, coloured: bool) -> Choice | None:
    """The cheapest way to find a pattern's lines by its required literals, judged on a sample of the text."""
    distinct = list(dict.fromkeys(required))
    choices = []
    for alternatives in distinct[:_MOST_PRICED]:
        for_each_literal = [_cheapest(literal, sample, coloured) for literal in alternatives]
        choices.append(_combined(for_each_literal))
    return min(choices, key=_by_cost, default=None)


@lru_cache(maxsize=256)
def _fewest(needles: frozenset[Needle]) -> list[Needle]:
    """Drops the needles that hold another: a line with `not ok` has `ok` too, so only that need be looked for."""
    kept: list[Needle] = []
    shortest_first = sorted(needles, key=lambda needle: len(needle.data))
    for needle in shortest_first:
        compared = kept[:_MOST_COMPARED]
        is_covered = any(shorter.fold == needle.fold and shorter.data in needle.data for shorter in compared)
        if not is_covered:
            kept.append(needle)
    return kept


def _combined(choices: list[Choice]) -> Choice:
    needles, non_ascii, hits, costs = zip(*choices)
    return Choice(sum(needles, ()), sum(non_ascii, ()), sum(hits), sum(costs))


def _cheapest(literal: Literal, sample: Haystack, coloured: bool) -> Choice:
    """The cheapest way to find the lines that hold one literal."""
    choices = [_priced(part, sample, coloured) for part in _parts_worth_trying(literal, coloured)]
    return min(choices, key=_by_cost)


def _parts_worth_trying(literal: Literal, coloured: bool) -> Iterator[Literal]:
    """The literal, and the parts of it that may be cheaper to find. A line that holds it holds each of them."""
    yield literal
    if coloured:
        for length in COLOURED_LENGTHS:
            for start in range(len(literal) - length + 1):
                yield literal[start : start + length]

    # The stretches between its classes need no folding.
    classes = [index for index, byte_class in enumerate(literal) if len(byte_class.members) > 1]
    if classes:
        start = 0
        for end in [*classes, len(literal)]:
            if start < end:
                yield literal[start:end]
            start = end + 1


def _priced(literal: Literal, sample: Haystack, coloured: bool) -> Choice:
    """The needles for a literal, with the cost of searching the sample for them."""
    needles, non_ascii = _needles_for(literal, coloured)
    hits = sum(map(sample.count, needles))
    searches = len(needles)
    if needles[0].fold:  # they all share it
        searches += FOLD_COST
    # A longer needle is the safer bet for the text that the sample does not show.
    expected_lines = hits + 1 / len(literal)
    cost = searches * len(sample.data) + expected_lines * LINE_COST
    return Choice(needles, non_ascii, hits, cost)


@lru_cache(maxsize=2048)
def _needles_for(literal: Literal, coloured: bool) -> tuple[tuple[Needle, ...], tuple[Needle, ...]]:
    """The needles that find a literal in any text, and those that text beyond ASCII needs as well."""
    fold = _fold_for(literal)
    whole = bytes(min(byte_class.members) for byte_class in literal).translate(fold)
    needles = tuple(Needle(form, fold) for form in _raw_forms(whole, coloured))

    non_ascii: set[bytes] = set()
    for byte_class in literal:
        for character_start in byte_class.non_ascii:
            non_ascii.update(_raw_forms(character_start, coloured))
    return needles, tuple(map(Needle, non_ascii))


def _raw_forms(data: bytes, coloured: bool) -> list[bytes]:
    """How the bytes may start before the text is cleaned: an escape sequence may stand anywhere among them."""
    forms = [data]
    if coloured:
        forms += [data[:length] + ESCAPE for length in range(1, len(data))]
    return forms


def _fold_for(literal: Literal) -> bytes | None:
    """The table that turns each of the literal's classes into one byte. None if it has no classes."""
    classes = {byte_class.members for byte_class in literal if len(byte_class.members) > 1}
    if not classes:
        return None
    table = bytes(range(256))
    for members in classes:
        # Classes that share a byte become one, and the lowest byte stands for the class.
        merged = bytes({table[byte] for byte in members})
        lowest = bytes([min(merged)])
        table = table.translate(bytes.maketrans(merged, lowest * len(merged)))
    return table
