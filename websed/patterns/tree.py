"""What the parse tree of a pattern tells: its compiled size, and text that every match must hold.

The tree is private to `regex`, so only this file reads it. A node that is not known here promises nothing,
which costs speed and never a match.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any, NamedTuple

import regex

core: Any = import_module("regex._regex_core")


class Slot(NamedTuple):
    """One byte of a match: any of `options`, unless one of `foreign` stands in the line."""

    options: frozenset[int]
    foreign: tuple[bytes, ...] = ()


Run = tuple[Slot, ...]  # bytes that follow one another
Clue = tuple[Run, ...]  # every match holds at least one of these runs

LONGEST_RUN = 16
MOST_ALTERNATIVES = 12
LARGEST_CLASS = 40

# The non-ASCII characters that match an ASCII letter when case is ignored.
CASE_TWINS = {"k": "\u212a", "s": "\u017f", "i": "\u0130\u0131"}
# The first UTF-8 byte of every non-ASCII decimal digit.
DIGIT_LEADS = tuple(bytes([lead]) for lead in b"\xd9\xdb\xdf\xe0\xe1\xea\xef\xf0")


class Tree:
    def __init__(self, pattern: str) -> None:
        """Raises `regex.error` if the pattern is wrong."""
        flags = 0
        while True:
            source = core.Source(pattern)
            self._info = core.Info(flags, source.char_type, {})
            self._info.guess_encoding = regex.UNICODE
            source.ignore_space = bool(self._info.flags & regex.VERBOSE)
            try:
                self._root = core._parse_pattern(source, self._info)
                break
            except core._UnscopedFlagSet:
                flags = self._info.global_flags
        if not source.at_end():
            raise regex.error("unbalanced parenthesis", pattern, source.pos)
        self._pattern = pattern
        self.flags: int = self._info.flags
        self.recursive = bool(self._info.group_calls)

    def size(self) -> int:
        """The number of nodes once counted repeats are written out, as the compiler does."""
        return _size(self._root)

    def clues(self) -> list[Clue]:
        return [] if self.flags & regex.LOCALE else _clues(_parts(self._root))

    def may_be_empty(self) -> bool:
        return r"\K" in self._pattern or not _consumes(self._root)

    def starts_line(self) -> bool:
        node = self._root
        while _kind(node) == "Group" or (_kind(node) == "Sequence" and node.items):
            node = node.subpattern if _kind(node) == "Group" else node.items[0]
        return _kind(node) in ("StartOfString", "StartOfLine")

    def end_of_set(self, start: int) -> int | None:
        """Where the character set whose `[` is at `start` ends."""
        source = core.Source(self._pattern)
        source.pos = start + 1
        try:
            core.parse_set(source, self._info)
        except regex.error:  # a bracket in a comment of a verbose pattern
            return None
        return int(source.pos)


def _kind(node: Any) -> str:
    return type(node).__name__


def _size(node: Any) -> int:
    children = [
        child
        for value in vars(node).values()
        for child in (value if isinstance(value, list) else [value])
        if isinstance(child, core.RegexBase)
    ]
    copies = 1
    if isinstance(node, core.GreedyRepeat):
        copies = max(node.min_count + (node.max_count != node.min_count), 1)
    return 1 + copies * sum(map(_size, children))


def _consumes(node: Any) -> bool:
    """Whether every match of the node takes at least one character."""
    if isinstance(node, core.GreedyRepeat):
        return bool(node.min_count) and _consumes(node.subpattern)
    if _kind(node) in ("Group", "Atomic"):
        return _consumes(node.subpattern)
    if _kind(node) == "Sequence":
        return any(map(_consumes, node.items))
    if _kind(node) == "Branch":
        return all(map(_consumes, node.branches))
    return isinstance(node, core.Character | core.Range | core.Property | core.SetBase | core.Any)


class _Fork(NamedTuple):
    branches: list[list[Part]]


# A known byte, an alternation, or None for text that is not known.
Part = Slot | _Fork | None


def _clues(parts: list[Part]) -> list[Clue]:
    clues: list[Clue] = []
    run: list[Slot] = []
    for part in [*parts, None]:
        if isinstance(part, Slot):
            run.append(part)
            continue
        if run:
            clues.append((tuple(run[:LONGEST_RUN]),))
        if part:  # the bytes just before an alternation start each of its branches
            best = [max(_clues([*run[-4:], *branch]), key=_strength, default=()) for branch in part.branches]
            runs = tuple(dict.fromkeys(each for clue in best for each in clue))
            clues += [runs] if all(best) and len(runs) <= MOST_ALTERNATIVES else []
        run = []
    return clues


def _parts(node: Any) -> list[Part]:
    kind = _kind(node)
    if kind == "Sequence":
        return [part for item in node.items for part in _parts(item)]
    if kind in ("Group", "Atomic"):
        return _parts(node.subpattern)
    if isinstance(node, core.GreedyRepeat):
        copies = min(node.min_count, LONGEST_RUN)
        least = _parts(node.subpattern) * copies if copies else []
        # What comes before touches the first copies, and what comes after touches the last ones.
        return least if node.max_count == copies else [*least, None, *least]
    if kind == "Branch":
        return [_Fork([_parts(branch) for branch in node.branches])]
    if kind == "LookAround":
        return [None, *_parts(node.subpattern), None] if node.positive else []
    if isinstance(node, core.ZeroWidthBase):
        return []
    if kind == "Character" and node.positive and not node.case_flags and node.value > 127:
        character = chr(node.value)
        if character.isprintable() and character != "\ufffd":  # U+FFFD stands for bytes that could be any
            return [Slot(frozenset([byte])) for byte in character.encode()]
    return [_slot(node)]


def _strength(clue: Clue) -> float:
    return float(min(sum(len(slot.options) ** -0.3 for slot in run) for run in clue) / len(clue) ** 0.5)


def _slot(node: Any) -> Slot | None:
    slot = _case_exact_slot(node)
    if slot is None or not 0 < len(slot.options) <= LARGEST_CLASS or slot.options & {10, 13, 27}:
        return None
    if not node.case_flags:
        return slot
    if node.case_flags & regex.FULLCASE:  # one character may then stand for several
        return None
    letters = bytes(slot.options).lower()
    twins = "".join(CASE_TWINS.get(letter, "") for letter in letters.decode())
    return Slot(frozenset(letters + letters.upper()), slot.foreign + tuple(twin.encode() for twin in twins))


def _case_exact_slot(node: Any) -> Slot | None:
    kind = _kind(node)
    if not getattr(node, "positive", False):
        return None
    if kind == "Character" and node.value < 128:
        return Slot(frozenset([node.value]))
    if kind == "Range" and node.upper < 128:
        return Slot(frozenset(range(node.lower, node.upper + 1)))
    if kind == "Property" and node.value == core.CHARSET_ESCAPES["d"].value:
        return Slot(frozenset(b"0123456789"), DIGIT_LEADS)
    if kind == "SetUnion":
        members = [slot for slot in map(_case_exact_slot, node.items) if slot]
        if len(members) == len(node.items):
            options = frozenset(byte for slot in members for byte in slot.options)
            return Slot(options, tuple(lead for slot in members for lead in slot.foreign))
    return None
