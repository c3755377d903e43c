"""What can be told of a pattern through the public interface of `regex`.

These answers serve when the parse tree cannot be read. They are on the safe side: matching is slower and finds the
same, and a pattern may reach limits.pattern_size sooner.
"""

from __future__ import annotations

import re
from functools import cached_property, partial

import regex

from websed.patterns.literals import Alternatives
from websed.patterns.tokens import tokens

_MOST_BRACKETS_IN_SET = 100  # each costs a compilation


class Outline:
    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self.may_recurse = True
        self.may_be_empty = True
        self.starts_line = False

    @cached_property
    def size(self) -> int:
        """The number of nodes once counted repeats are written out, as the compiler does."""
        # Sets end differently in the two versions of the syntax. Only compiling would tell which one the pattern
        # uses, and that is not safe until its size is known.
        return max(_estimated_size(self.pattern, version) for version in (regex.V0, regex.V1))

    @cached_property
    def flags(self) -> int:
        """This may compile the pattern, so check `size` first."""
        return regex.compile(self.pattern, cache_pattern=False).flags

    def required_literals(self) -> list[Alternatives]:
        return []

    def end_of_set(self, start: int) -> int | None:
        """Where the set whose `[` is at `start` ends. None if it is no set, as in a comment of a verbose pattern."""
        return _end_of_set(self.pattern, self.flags & regex.V1, start)


def _end_of_set(pattern: str, version: int, start: int) -> int | None:
    """A set ends at the first `]` up to which it compiles."""
    tries = 0
    for found in re.compile(r"(?s)\\.|\]").finditer(pattern, start):
        if found[0] != "]":
            continue
        tries += 1
        if tries > _MOST_BRACKETS_IN_SET:
            raise regex.error("a set holds too many brackets")
        try:
            regex.compile(pattern[start : found.end()], version)
        except regex.error:
            continue
        return found.end()
    return None


def _estimated_size(pattern: str, version: int) -> int:
    """Counts characters in place of nodes. It errs upwards wherever the text alone leaves doubt."""
    size = 1  # of the innermost open group, so far
    largest_item = 1  # in that group
    repeated_item = 1  # what a repeat in the next token would copy
    outer_groups: list[tuple[int, int]] = []
    position = 0
    for token in tokens(pattern, partial(_end_of_set, pattern, version)):
        if token == "(":
            outer_groups.append((size, largest_item))
            size = largest_item = 1
        else:
            item = len(token)
            if token == ")" and outer_groups:
                item += size
                size, largest_item = outer_groups.pop()
            size += item + _extra_copies(pattern, position) * repeated_item
            largest_item = max(largest_item, item)

        repeated_item = len(token)
        if token.endswith((")", "}")) or token.isspace():
            # A repeat reaches back past flags, comments, fuzzy constraints and verbose spaces, to any earlier item.
            repeated_item = largest_item
        position += len(token)
    # A comment at the end of a verbose pattern may seem to open groups.
    return size + sum(outer_size for outer_size, _ in outer_groups)


def _extra_copies(pattern: str, position: int) -> int:
    """For a repeat at `position`, the compiler writes out the least count, and one more copy to loop over."""
    if pattern[position] == "+":
        return 1
    counted = re.compile(r"\{([\d\s]*+)(,?)[\d\s]*+\}").match(pattern, position)
    if not counted:
        return 0
    digits, comma = counted.groups()
    copies = int("".join(digits.split()) or 0)  # a verbose pattern may have spaces among them
    if comma:
        copies += 1
    return max(copies - 1, 0)
