"""The parts of a name between its slashes, each of which matches the entries of one folder."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from fnmatch import translate

from websed.errors import SourceError, printable, quoted
from websed.language.path_fields import PathField, Piece
from websed.language.source import is_archive_name, is_glob
from websed.limits import Budget
from websed.patterns.pattern import Pattern
from websed.tuples import NamedTuple

Fields = tuple[tuple[str, str], ...]  # each name with its value

_LONGEST_SPLIT_NAME = 1000  # file systems allow 255 bytes
_GLOB_SYMBOL = r"(?s)\*+|\[!?+\]?+[^\]]*+\]|."


class _Fixed(NamedTuple):
    """Some characters of a glob, with no * among them."""

    match: Callable[[str, int], object]
    width: int


class _Stretch(NamedTuple):
    """A path field, or with no name a *."""

    name: str = ""
    pattern: Pattern | None = None

    @property
    def shortest(self) -> int:
        return 1 if self.name else 0


class Part:
    def __init__(self, pieces: Sequence[Piece], budget: Budget) -> None:
        self._budget = budget
        self.fields = [piece.name for piece in pieces if isinstance(piece, PathField)]
        self.glob = "".join(piece if isinstance(piece, str) else "?*" for piece in pieces)
        self.ends_in_field = isinstance(pieces[-1], PathField)
        self.is_literal = not is_glob(self.glob)
        self.is_any_depth = self.glob == "**"
        self.names_archives = is_archive_name(self.glob)
        self._fits_glob = self.glob.__eq__ if self.is_literal else re.compile(translate(self.glob)).match
        self._tokens = [token for piece in pieces for token in self._tokens_of(piece)] if self.fields else []

    def _tokens_of(self, piece: Piece) -> list[_Fixed | _Stretch]:
        if isinstance(piece, PathField):
            return [_Stretch(piece.name, self._whole(piece.pattern) if piece.pattern else None)]
        from itertools import groupby

        tokens: list[_Fixed | _Stretch] = []
        for is_star, group in groupby(re.findall(_GLOB_SYMBOL, piece), lambda symbol: symbol[0] == "*"):
            symbols = list(group)
            tokens.append(_Stretch() if is_star else _fixed(symbols))
        return tokens

    def _whole(self, pattern: str) -> Pattern:
        Pattern(pattern, None, self._budget.limits)  # so that an error quotes it as it was written
        return Pattern(f"^(?:{pattern})$", None, self._budget.limits)

    def splits(self, name: str) -> list[Fields]:
        """The values that `name` gives the fields: none if it does not match, and two if there are several ways."""
        is_hidden = name.startswith(".") and not self.glob.startswith(".")
        if is_hidden or not self._fits_glob(name):
            return []
        if not self.fields:
            return [()]
        if len(name) > _LONGEST_SPLIT_NAME:
            raise SourceError(f"the name {quoted(name)} is too long to take path fields from", "rename it")

        ways: dict[int, list[Fields]] = {0: [()]}  # by how much of the name they have taken
        for token, ends in zip(self._tokens, self._possible_ends(name), strict=True):
            if isinstance(token, _Fixed):
                ways = {at + token.width: ways[at] for at in ways if at + token.width in ends and token.match(name, at)}
            else:
                ways = {end: found for end in ends if (found := self._ways_to(end, token, name, ways))}
        return ways.get(len(name), [])

    def _possible_ends(self, name: str) -> list[Sequence[int]]:
        """Where each token may end if the rest is to match, whatever the fields' patterns say."""
        ends: list[Sequence[int]] = [[len(name)]]
        for token in reversed(self._tokens[1:]):
            if isinstance(token, _Fixed):
                starts = (end - token.width for end in ends[-1])
                ends.append([start for start in starts if start >= 0 and token.match(name, start)])
            else:
                ends.append(range(max(ends[-1], default=-1) - token.shortest + 1))
        return ends[::-1]

    def _ways_to(self, end: int, token: _Stretch, name: str, earlier: dict[int, list[Fields]]) -> list[Fields]:
        self._budget.check()
        found: dict[Fields, None] = {}
        for start, ways in earlier.items():
            value = name[start:end]
            if end - start >= token.shortest and self._allows(token.pattern, value):
                added = ((token.name, value),) if token.name else ()
                found |= dict.fromkeys(way + added for way in ways)
            if len(found) > 1:
                break
        return list(found)[:2]

    def _allows(self, pattern: Pattern | None, value: str) -> bool:
        if pattern is None:
            return True
        match = pattern.search(value + "\n", 0, len(value) + 1, self._budget)
        return match is not None and match.span() == (0, len(value))


def _fixed(symbols: list[str]) -> _Fixed:
    match = re.compile(translate("".join(symbols) + "*")).match
    return _Fixed(match, len(symbols))


def parts_of(pieces: Sequence[Piece], budget: Budget) -> list[Part]:
    groups: list[list[Piece]] = [[]]
    for piece in pieces:
        if isinstance(piece, PathField):
            groups[-1].append(piece)
            continue
        for index, text in enumerate(piece.split("/")):
            if index:
                groups.append([])
            if text:
                groups[-1].append(text)
    return [Part(group, budget) for group in groups if group not in ([], ["."])]


def splits_in_two_ways(path: str, one: Fields, other: Fields) -> SourceError:
    def shown(fields: Fields) -> str:
        return " ".join(f"{name}={printable(value)}" for name, value in fields)

    cause = f"{quoted(path, 300)} splits in two ways: {shown(one)}, or {shown(other)}"
    return SourceError(cause, r"give a field a pattern, as in {run:\d+}")
