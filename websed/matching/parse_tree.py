"""What the parse tree of a pattern tells: its compiled size, and text that every match must hold.

The tree is private to `regex`, so only this file reads it, and a change there costs speed and never a match.
A node that is not known here promises nothing. If a name has gone or a signature has changed, `Outline` answers.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

import regex

from websed.matching.literals import LONGEST_LITERAL, Alternation, Alternatives, ByteClass, Part, required_literals
from websed.matching.syntax import Outline

core: Any
try:
    core = import_module("regex._regex_core")
except ImportError:
    core = None  # every use then fails as a missing name does

LARGEST_CLASS = 40

# The non-ASCII characters that match an ASCII letter when case is ignored.
CASE_TWINS = {"k": "\u212a", "s": "\u017f", "i": "\u0130\u0131"}
# The first UTF-8 byte of every non-ASCII decimal digit.
DIGIT_LEADS = tuple(bytes([lead]) for lead in b"\xd9\xdb\xdf\xe0\xe1\xea\xef\xf0")
# Literals are looked for before the text is cleaned, and cleaning changes these.
_CLEANED_BYTES = frozenset(b"\n\r\x1b")

# These are the pattern's fault. Any other error is taken for a change in the library.
_PATTERN_ERRORS = (regex.error, RecursionError)


def outline_of(pattern: str) -> Outline:
    """The best that can be told of a pattern. May raise `regex.error` if the pattern is wrong."""
    try:
        return Tree(pattern)
    except _PATTERN_ERRORS:
        raise
    except Exception:
        return Outline(pattern)


class Tree(Outline):
    """Exact answers, in place of the cautious ones."""

    def __init__(self, pattern: str) -> None:
        super().__init__(pattern)
        self._root, self._info = _parse(pattern)
        self.size = _size(self._root)
        self.flags = self._info.flags
        self.may_recurse = bool(self._info.group_calls)
        # \K drops what was taken before it.
        self.may_be_empty = r"\K" in pattern or not _consumes(self._root)
        self.starts_line = _starts_line(self._root)

    def required_literals(self) -> list[Alternatives]:
        if self.flags & regex.LOCALE:  # case and classes then depend on the machine
            return []
        try:
            return required_literals(_parts(self._root))
        except Exception:
            return super().required_literals()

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
    """Found by type and not by name, so that the size of an unknown node is still right."""
    held = []
    for value in vars(node).values():
        if isinstance(value, list):
            held += value
        else:
            held.append(value)
    return [value for value in held if isinstance(value, core.RegexBase)]


def _size(node: Any) -> int:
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
    """For a node that matches one character, out of few enough to be worth looking for."""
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
