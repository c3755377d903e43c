"""Reads the parse tree of a pattern, for its compiled size and the literals that every match must hold.

A literal is a row of bytes. It may have a small class in any place, so that `(?i)ok` and `[0-9]{4}` have one too. The
prefilter keeps only the lines that hold one.

The tree is private to `regex`, so only this file reads it, and a change there costs speed and never a match. A node
that is not known here promises nothing. If a name has gone or a signature has changed, `Outline` answers.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any, NamedTuple

import regex

from websed.matching.syntax import Outline

core: Any
try:
    core = import_module("regex._regex_core")
except ImportError:
    core = None  # every use then fails as a missing name does

LARGEST_CLASS = 40  # bytes; a larger class is too common to look for
LONGEST_LITERAL = 16
MOST_ALTERNATIVES = 12
_PREFIX_BYTES = 4  # how much of the literal before an alternation is put in front of each branch

# The non-ASCII characters that match an ASCII letter when case is ignored.
CASE_TWINS = {"k": "\u212a", "s": "\u017f", "i": "\u0130\u0131"}
# The first UTF-8 byte of every non-ASCII decimal digit.
DIGIT_LEADS = tuple(bytes([lead]) for lead in b"\xd9\xdb\xdf\xe0\xe1\xea\xef\xf0")
# Literals are looked for before the text is cleaned, and cleaning changes these.
_CLEANED_BYTES = frozenset(b"\n\r\x1b")

# These are the pattern's fault. Any other error is taken for a change in the library.
_PATTERN_ERRORS = (regex.error, RecursionError)


class ByteClass(NamedTuple):
    """One character of a match: a byte among `members`, or a character that starts with one of `non_ascii`."""

    members: frozenset[int]
    non_ascii: tuple[bytes, ...] = ()


Literal = tuple[ByteClass, ...]
Alternatives = tuple[Literal, ...]  # every match holds at least one of these


class Alternation(NamedTuple):
    """A choice of branches, as in `a|b`."""

    branches: list[list[Part]]


# A pattern is flattened into parts that follow one another. None stands for text about which nothing is known.
Part = ByteClass | Alternation | None


def outline_of(pattern: str) -> Outline:
    """The parse tree of a pattern, or else its plain outline. May raise `regex.error` if the pattern is wrong."""
    try:
        return ParseTree(pattern)
    except _PATTERN_ERRORS:
        raise
    except Exception:
        return Outline(pattern)


def required_literals(outline: Outline) -> list[Alternatives]:
    """The literals that a line must hold for the pattern to match in it. The list is empty if none is known."""
    if not isinstance(outline, ParseTree) or outline.flags & regex.LOCALE:  # a locale changes case and classes
        return []
    try:
        return _literals_of(_parts(outline.root))
    except Exception:  # the library has changed
        return []


class ParseTree(Outline):
    """An outline with exact answers, in place of the cautious ones."""

    def __init__(self, pattern: str) -> None:
        super().__init__(pattern)
        self.root, self._info = _parse(pattern)
        self.size = _size(self.root)
        self.flags = self._info.flags
        self.may_recurse = bool(self._info.group_calls)
        # \K drops what was taken before it.
        self.may_be_empty = r"\K" in pattern or not _consumes(self.root)
        self.starts_line = _starts_line(self.root)

    def end_of_set(self, start: int) -> int | None:
        after_bracket = start + 1
        try:
            source = core.Source(self.pattern[after_bracket:])
            core.parse_set(source, self._info)
            return after_bracket + int(source.pos)
        except regex.error:
            return None
        except Exception:
            return super().end_of_set(start)


def _parse(pattern: str) -> tuple[Any, Any]:
    """The root node and the parser's notes, got as `regex.compile` gets them."""
    flags = 0
    while True:
        source = core.Source(pattern)
        info = core.Info(flags, source.char_type, {})
        info.guess_encoding = regex.UNICODE
        source.ignore_space = bool(info.flags & regex.VERBOSE)
        try:
            root = core._parse_pattern(source, info)
        except core._UnscopedFlagSet:  # a flag that holds for the whole pattern: start again with it
            flags = info.global_flags
            continue
        if not source.at_end():
            raise regex.error("unbalanced parenthesis", pattern, source.pos)
        return root, info


def _kind(node: Any) -> str:
    """The node's exact class. `isinstance` is used instead where subclasses count too."""
    return type(node).__name__


def _children(node: Any) -> list[Any]:
    """The nodes under a node. They are found by type and not by name, so an unknown node's size is still right."""
    held = []
    for value in vars(node).values():
        if isinstance(value, list):
            held += value
        else:
            held.append(value)
    return [value for value in held if isinstance(value, core.RegexBase)]


def _size(node: Any) -> int:
    """The number of nodes once counted repeats are written out."""
    copies = 1
    if isinstance(node, core.GreedyRepeat):  # the base of lazy and possessive repeats too
        copies = node.min_count
        if node.max_count != node.min_count:
            copies += 1  # the one that is looped over
    return 1 + max(copies, 1) * sum(map(_size, _children(node)))


def _consumes(node: Any) -> bool:
    """Whether every match of the node takes at least one character."""
    kind = _kind(node)
    if isinstance(node, core.GreedyRepeat):
        return node.min_count > 0 and _consumes(node.subpattern)
    if kind in ("Group", "Atomic"):
        return _consumes(node.subpattern)
    if kind == "Sequence":
        return any(map(_consumes, node.items))
    if kind == "Branch":
        return all(map(_consumes, node.branches))
    return isinstance(node, (core.Character, core.Range, core.Property, core.SetBase, core.Any))


def _starts_line(node: Any) -> bool:
    kind = _kind(node)
    if kind == "Group":
        return _starts_line(node.subpattern)
    if kind == "Sequence" and node.items:
        return _starts_line(node.items[0])
    return kind in ("StartOfString", "StartOfLine")


def _parts(node: Any) -> list[Part]:
    """The node, flattened into what follows one another in the line."""
    kind = _kind(node)
    if kind == "Sequence":
        return [part for item in node.items for part in _parts(item)]
    if kind in ("Group", "Atomic"):
        return _parts(node.subpattern)
    if isinstance(node, core.GreedyRepeat):
        return _parts_of_repeat(node)
    if kind == "Branch":
        return [Alternation([_parts(branch) for branch in node.branches])]
    if kind == "LookAround":
        if not node.positive:
            return []
        # Its text is in the line, but may overlap its neighbours.
        return [None, *_parts(node.subpattern), None]
    if isinstance(node, core.ZeroWidthBase):
        return []
    if kind == "Character" and node.positive and not node.case_flags and node.value > 127:
        character = chr(node.value)
        if character.isprintable() and character != "\ufffd":  # U+FFFD stands for bytes that could be any
            return [ByteClass(frozenset([byte])) for byte in character.encode()]
    return [_byte_class(node)]


def _parts_of_repeat(node: Any) -> list[Part]:
    copies = min(node.min_count, LONGEST_LITERAL)
    certain: list[Part] = []
    if copies:
        certain = _parts(node.subpattern) * copies
    if node.max_count == copies:
        return certain
    # What comes before touches the first copies, and what comes after touches the last ones.
    return [*certain, None, *certain]


def _byte_class(node: Any) -> ByteClass | None:
    """The bytes that a node for one character matches. None unless they are few enough to be worth looking for."""
    exact = _case_exact_class(node)
    if exact is None:
        return None
    if not 0 < len(exact.members) <= LARGEST_CLASS or exact.members & _CLEANED_BYTES:
        return None
    if not node.case_flags:
        return exact
    if node.case_flags & regex.FULLCASE:  # one character may then stand for several
        return None
    lower = bytes(exact.members).lower()
    twins = "".join(CASE_TWINS.get(letter, "") for letter in lower.decode())
    encoded_twins = tuple(twin.encode() for twin in twins)
    return ByteClass(frozenset(lower + lower.upper()), exact.non_ascii + encoded_twins)


def _case_exact_class(node: Any) -> ByteClass | None:
    """As `_byte_class`, of any size, and as if case were not ignored."""
    kind = _kind(node)
    if not getattr(node, "positive", False):  # negated, or not a character at all
        return None
    if kind == "Character" and node.value < 128:
        return ByteClass(frozenset([node.value]))
    if kind == "Range" and node.upper < 128:
        return ByteClass(frozenset(range(node.lower, node.upper + 1)))
    if kind == "Property" and node.value == core.CHARSET_ESCAPES["d"].value:
        return ByteClass(frozenset(b"0123456789"), DIGIT_LEADS)
    if kind == "SetUnion":
        return _union(node.items)
    return None


def _union(nodes: list[Any]) -> ByteClass | None:
    members: set[int] = set()
    non_ascii: list[bytes] = []
    for node in nodes:
        byte_class = _case_exact_class(node)
        if byte_class is None:
            return None
        members |= byte_class.members
        non_ascii += byte_class.non_ascii
    return ByteClass(frozenset(members), tuple(non_ascii))


def _literals_of(parts: list[Part]) -> list[Alternatives]:
    """The literals that the parts require.

    Every match meets each item of the result, so any one of them will do to find the lines.
    """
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
        required = _literals_of([*prefix, *branch])
        if not required:
            return None
        literals += max(required, key=_rarity)
    distinct = tuple(dict.fromkeys(literals))
    if len(distinct) > MOST_ALTERNATIVES:
        return None
    return distinct


def _rarity(alternatives: Alternatives) -> float:
    """Guesses how rare the literals are: long ones of small classes are rare, and few are rarer than many."""
    commonest = min(map(_weighted_length, alternatives))
    return float(commonest / len(alternatives) ** 0.5)


def _weighted_length(literal: Literal) -> float:
    """The length of a literal, in which an exact byte counts as 1, and a digit as a half."""
    return float(sum(len(byte_class.members) ** -0.3 for byte_class in literal))
