"""Finds the first of a table's keys that fits a text. In a key, only `*` is special: it stands for any text."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate

import stringzilla

from websed.limits import Budget

_MOST_REMEMBERED = 100_000


class KeyIndex:
    def __init__(self, keys: Sequence[str], budget: Budget) -> None:
        self._budget = budget
        self._exact: dict[str, int] = {}
        self._wildcards: list[tuple[int, list[str]]] = []  # each row, with the pieces between its stars
        self._answers: dict[str, int | None] = {}  # every run has much the same tests
        for row, key in enumerate(keys):
            if "*" in key:
                self._wildcards.append((row, key.split("*")))
            else:
                self._exact.setdefault(key, row)

    def first_rows(self, texts: Sequence[str]) -> list[int | None]:
        """An empty text fits no row."""
        if len(self._answers) > _MOST_REMEMBERED:
            self._answers.clear()
        if new := list(set(texts).difference(self._answers, [""])):
            self._answers.update(zip(new, self._search(new)))
        return list(map(self._answers.get, texts))

    def _search(self, texts: list[str]) -> list[int | None]:
        rows = list(map(self._exact.get, texts))
        haystack = _Haystack(texts)
        for row, pieces in self._wildcards:
            self._budget.check()
            for index in haystack.holding_rarest(pieces):
                best = rows[index]
                if (best is None or row < best) and _fits(pieces, texts[index]):
                    rows[index] = row
        return rows


class _Haystack:
    """Many texts as one, so that a key is tried only on those that may fit it."""

    def __init__(self, texts: Sequence[str]) -> None:
        encoded = list(map(_encoded, texts))
        self._whole = stringzilla.Str(b"".join(encoded))
        self._ends = list(accumulate(map(len, encoded)))
        self._count = cache(self._whole.count)

    def holding_rarest(self, pieces: Sequence[str]) -> Iterator[int]:
        """The index of each text in which the rarest piece starts."""
        needles = [_encoded(piece) for piece in pieces if piece]
        if not needles:
            yield from range(len(self._ends))
            return
        needle = min(needles, key=self._count)
        position = self._whole.find(needle)
        while position >= 0:
            index = bisect_right(self._ends, position)
            yield index
            position = self._whole.find(needle, self._ends[index])


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _fits(pieces: Sequence[str], text: str) -> bool:
    """The earliest place of each piece is always the best, so nothing is tried twice."""
    first, *middle, last = pieces
    if not text.startswith(first):
        return False
    position = len(first)
    for piece in middle:
        position = text.find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return text.endswith(last, position)
