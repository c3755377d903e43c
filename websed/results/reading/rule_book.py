"""The rules of some formats, and the lines of a log that they may be for."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import stringzilla

from websed.results.formats import LOG_FORMATS
from websed.results.log_format import LONGEST_MATCHED, LogRules, Rule
from websed.results.reading.endings import Endings
from websed.results.reading.prefixes import without_prefix
from websed.results.reading.signs import SignSearch
from websed.results.reading.unread_summaries import UnreadSummaries
from websed.text.chunks import Chunk

BYTES_FOR_EACH_SIGN = 1000  # with signs closer than this, sifting does not pay


class RuleBook:
    """The rules of some formats, each with the number of the format that it belongs to."""

    def __init__(self, kinds: Sequence[type[LogRules]], wants_passes: bool) -> None:
        self._rules = [
            (owner, rule)
            for owner, kind in enumerate(kinds)
            for rule in kind.rules
            if wants_passes or not rule.only_passes
        ]
        self._signs = list(dict.fromkeys(sign for _, rule in self._rules for sign in rule.signs))
        self._search = SignSearch([sign.encode() for sign in self._signs])
        self.rules_for = lru_cache(maxsize=4096)(self._rules_for)

    def _rules_for(self, sign_numbers: frozenset[int]) -> list[tuple[int, Rule]]:
        signs = {self._signs[number] for number in sign_numbers}
        return [(owner, rule) for owner, rule in self._rules if not signs.isdisjoint(rule.signs)]

    def lines_with_signs(self, data: bytes) -> dict[int, list[int]]:
        """For the start of each such line, the numbers of its signs."""
        lines: dict[int, list[int]] = {}
        signs: list[int] = []
        end = 0
        for position, sign in self._search.hits(data):
            if position >= end:
                end = data.find(b"\n", position) + 1
                signs = lines[data.rfind(b"\n", 0, position) + 1] = []
            signs.append(sign)
        return lines

    def sifted(self, chunk: Chunk) -> Chunk | None:
        """With each line that no rule matches left empty, so that the others keep their numbers."""
        data = chunk.clean().data
        lines = self.lines_with_signs(data)
        if len(lines) * BYTES_FOR_EACH_SIGN > len(data):
            return None
        kept = []
        position = 0
        for start, signs in lines.items():
            line = data[start : data.index(b"\n", start) + 1]
            text = without_prefix(line.decode(errors="replace"))
            if any(rule.match(text, 0, LONGEST_MATCHED) for _, rule in self.rules_for(frozenset(signs))):
                kept += [b"\n" * lines_between(data, position, start), line]
                position = start + len(line)
        kept.append(b"\n" * lines_between(data, position, len(data)))
        sifted = Chunk(b"".join(kept), is_clean=True)
        return None if sifted.has_bad_bytes() else sifted


def lines_between(data: bytes, start: int, end: int) -> int:
    return int(stringzilla.count(data, b"\n", start, end)) if start < end else 0


@lru_cache(maxsize=64)
def rule_book(names: tuple[str, ...], wants_passes: bool) -> RuleBook:
    """Another tool's summary matters only to a reader who has asked for every format."""
    shared = [Endings, UnreadSummaries] if len(names) == len(LOG_FORMATS) else [Endings]
    return RuleBook([*map(LOG_FORMATS.__getitem__, names), *shared], wants_passes)
