"""Chooses the byte strings to look for, so that every line in which a pattern could match is found."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import stringzilla

from websed.patterns.tree import Clue, Run
from websed.text.clean import ESCAPE

# Rough costs for each byte searched, and for each line found, in units of one search over one byte.
FOLD_COST = 2
LINE_COST = 8000
# In coloured text each byte of a needle costs one more search, so needles are kept short there.
COLOURED_NEEDLES = (2, 3, 5)
_MOST_COMPARED = 32


class Probe(NamedTuple):
    """A needle to find in the text, after the text has gone through the table `fold`, if there is one."""

    needle: bytes
    fold: bytes | None = None


class Haystack:
    """Some bytes, and their folded forms, each made once."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._folded: dict[bytes | None, bytes] = {None: data}

    def folded(self, fold: bytes | None) -> bytes:
        if fold not in self._folded:
            self._folded[fold] = stringzilla.translate(self.data, fold)
        return self._folded[fold]


class Choice(NamedTuple):
    probes: tuple[Probe, ...]
    foreign: tuple[Probe, ...]  # needed as well where the text is not ASCII
    hits: int  # in the sample
    cost: float


def choose(clues: list[Clue], sample: Haystack, coloured: bool) -> Choice | None:
    """The cheapest way to find one of the clues, judged on a sample of the text."""

    def cheapest(run: Run) -> Choice:
        return min((_priced(part, sample, coloured) for part in _parts(run, coloured)), key=_cost)

    def either(ways: list[Choice]) -> Choice:
        probes, foreign, hits, costs = zip(*ways)
        return Choice(sum(probes, ()), sum(foreign, ()), sum(hits), sum(costs))

    return min(
        (either([cheapest(run) for run in clue]) for clue in list(dict.fromkeys(clues))[:16]), key=_cost, default=None
    )


@lru_cache(maxsize=256)
def fewest(probes: frozenset[Probe]) -> list[Probe]:
    """A line that holds `not ok` holds `ok` too, so only that need be looked for."""
    kept: list[Probe] = []
    for probe in sorted(probes, key=lambda each: len(each.needle)):
        if not any(shorter.fold == probe.fold and shorter.needle in probe.needle for shorter in kept[:_MOST_COMPARED]):
            kept.append(probe)
    return kept


def _cost(choice: Choice) -> float:
    return choice.cost


def _parts(run: Run, coloured: bool) -> Iterator[Run]:
    """Parts of the run that are worth trying. A line that holds the run holds each of them."""
    yield run
    if coloured:
        yield from (
            run[start : start + length] for length in COLOURED_NEEDLES for start in range(len(run) - length + 1)
        )
    start = 0
    for end in range(len(run) + 1):
        if end == len(run) or len(run[end].options) > 1:
            if 0 < end - start < len(run):
                yield run[start:end]
            start = end + 1


def _priced(run: Run, sample: Haystack, coloured: bool) -> Choice:
    probes, foreign = _probes(run, coloured)
    hits = sum(stringzilla.count(sample.folded(fold), needle) for needle, fold in probes)
    searches = len(probes) + (FOLD_COST if probes[0].fold else 0)
    # A longer needle is the safer bet for the text that the sample does not show.
    return Choice(probes, foreign, hits, searches * len(sample.data) + (hits + 1 / len(run)) * LINE_COST)


@lru_cache(maxsize=2048)
def _probes(run: Run, coloured: bool) -> tuple[tuple[Probe, ...], tuple[Probe, ...]]:
    table = bytearray(range(256))
    for options in {slot.options for slot in run if len(slot.options) > 1}:
        # Classes that share a byte become one, and the lowest byte stands for the class.
        merged = {table[byte] for byte in options}
        table = table.translate(bytes.maketrans(bytes(merged), bytes([min(merged)]) * len(merged)))
    fold = bytes(table) if any(len(slot.options) > 1 for slot in run) else None
    needle = bytes(table[min(slot.options)] for slot in run)
    # An escape sequence may stand anywhere inside the run.
    split = [needle[:length] + ESCAPE for length in range(1, len(needle))] if coloured else []
    foreign = {lead for slot in run for lead in slot.foreign}
    foreign |= {lead[:n] + ESCAPE for lead in foreign for n in range(1, len(lead)) if coloured}
    return tuple(Probe(each, fold) for each in (needle, *split)), tuple(map(Probe, foreign))
