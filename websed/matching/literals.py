"""Required literals: bytes that a line must hold for a pattern to match in it.

A literal here may have a small class of bytes in any place, so that `(?i)ok` and `[0-9]{4}` have one too.
"""

from __future__ import annotations

from typing import NamedTuple

LONGEST_LITERAL = 16
MOST_ALTERNATIVES = 12
_PREFIX_BYTES = 4  # how much of the literal before an alternation is put in front of each branch


class ByteClass(NamedTuple):
    """One character of a match: a byte among `members`, or a character that starts with one of `non_ascii`."""

    members: frozenset[int]
    non_ascii: tuple[bytes, ...] = ()


Literal = tuple[ByteClass, ...]
Alternatives = tuple[Literal, ...]  # every match holds at least one of these


class Alternation(NamedTuple):
    branches: list[list[Part]]


# A pattern is flattened into parts that follow one another. None stands for text about which nothing is known.
Part = ByteClass | Alternation | None


def required_literals(parts: list[Part]) -> list[Alternatives]:
    """Every match meets each item of the result, so any one of them will do to find the lines."""
    required: list[Alternatives] = []
    adjacent: list[ByteClass] = []
    for part in [*parts, None]:  # the None ends the last literal
        if isinstance(part, ByteClass):
            adjacent.append(part)
            continue
        if adjacent:
            literal = tuple(adjacent[:LONGEST_LITERAL])
            required.append((literal,))
        if isinstance(part, Alternation):
            alternatives = _of_alternation(part, prefix=adjacent[-_PREFIX_BYTES:])
            if alternatives:
                required.append(alternatives)
        adjacent = []
    return required


def _of_alternation(alternation: Alternation, prefix: list[ByteClass]) -> Alternatives | None:
    """The best literals of each branch. None if there are too many, or a branch could match without any."""
    literals: list[Literal] = []
    for branch in alternation.branches:
        required = required_literals([*prefix, *branch])
        if not required:
            return None
        literals += max(required, key=_rarity)
    distinct = tuple(dict.fromkeys(literals))
    if len(distinct) > MOST_ALTERNATIVES:
        return None
    return distinct


def _rarity(alternatives: Alternatives) -> float:
    """A guess, made with no text to go by: long literals of small classes are rare, and few are rarer than many."""
    commonest = min(map(_weighted_length, alternatives))
    return float(commonest / len(alternatives) ** 0.5)


def _weighted_length(literal: Literal) -> float:
    """An exact byte counts as 1, and a digit as a half."""
    return float(sum(len(byte_class.members) ** -0.3 for byte_class in literal))
