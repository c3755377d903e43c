"""Reads the text of a pattern, and rewrites it so that over many lines it finds what it would in each line alone.

The text that is searched must end in a line feed. Nothing in the rewritten pattern can take one, so no match or
lookaround sees past its line. `$` refuses the end of the searched range, so it still means the line's end when a record
stops mid-line.

This file uses only the public interface of `regex`. parse_tree.py gives better answers from its private one.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, partial

import regex

from websed.errors import WrongBlock

_TOKEN = re.compile(
    r"""\\(?: [pPN]\{[^}]*\} | [pP]\w | x\w{2} | u\w{4} | U\w{8} | 0[0-7]{0,2} | . )
      | \(\?\#(?:\\.|[^)])*\)
      | \{ [\d<=+,]* [deis] [\d<=+,deis]* \}
      | .""",
    re.VERBOSE | re.DOTALL,
)

_MOST_BRACKETS_IN_SET = 100  # each costs a compilation

_START = "(?m:^)"
_END = r"(?m:$(?!\Z))"
_REPLACEMENTS = {
    "^": _START,
    r"\A": _START,
    "$": _END,
    r"\Z": _END,
    r"\z": _END,
    r"\G": rf"(?:\G|{_START})",
    ".": "(?-s:.)",
    r"\s": r"[^\S\n]",
    r"\D": r"[^\d\n]",
    r"\W": r"[^\w\n]",
}
# What \s matches, less the line feed, for use within a set.
_SPACES_IN_LINE = r"\t\x0b\x0c\r\x85\p{Z}"

# An empty match must not stand after the last line's line feed.
NOT_PAST_LAST_LINE = r"(?!(?<=\n)\Z)"

_SPELL_OUT = "list the spellings, as in FAILED|FALED"
# For each flag: what it does, and the mend.
_REFUSED_FLAGS = {
    "r": ("search backwards", "use pick=last"),
    "b": ("look for the best match", _SPELL_OUT),
    "e": ("improve a fuzzy match", _SPELL_OUT),
    "p": ("look for the longest match", "put the longest alternative first"),
    "w": ("use Unicode's breaks of words and lines", r"leave it out: \b and \w know every script"),
}


class Outline:
    """What can be told of a pattern from its text, for when its parse tree cannot be read.

    The answers are on the safe side: matching is slower and finds the same, and a pattern may reach limits.pattern_size
    sooner.
    """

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
        """The flags that hold for the whole pattern. This may compile it, so check `size` first."""
        return regex.compile(self.pattern, cache_pattern=False).flags

    def end_of_set(self, start: int) -> int | None:
        """Where the set whose `[` is at `start` ends. None if it is no set, as in a comment of a verbose pattern."""
        return _end_of_set(self.pattern, self.flags & regex.V1, start)


def confined(outline: Outline) -> str:
    """The pattern rewritten to stay within a line, as one group that more can be added to."""
    flags = outline.flags
    if {"a", "L"} & set(_flags_named(outline.pattern, outline.end_of_set)):
        flags |= regex.ASCII  # it may hold for any one of the sets
    rewritten = [_confined_token(token, flags) for token in tokens(outline.pattern, outline.end_of_set)]
    if flags & regex.VERBOSE:
        rewritten.append("\n")  # the pattern may end in a comment, which only a line feed closes
    return "(?:" + "".join(rewritten) + ")"


def refuse_unconfined(outline: Outline, line: int | None) -> None:
    """Raises WrongBlock for what a search over many lines cannot do as a search of each line would."""
    named = _flags_named(outline.pattern, outline.end_of_set)
    for flag, (effect, mend) in _REFUSED_FLAGS.items():
        if flag in named:
            raise WrongBlock(f"a pattern cannot {effect} with (?{flag})", mend, line)

    position = 0
    for token in tokens(outline.pattern, outline.end_of_set):
        if token.startswith("{") and _is_fuzzy(outline.pattern[position:], is_verbose="x" in named):
            mend = rf"{_SPELL_OUT}, or write \{{ for a brace"
            raise WrongBlock("a pattern cannot match fuzzily, as with {e<=1}", mend, line)
        position += len(token)


def tokens(pattern: str, end_of_set: Callable[[int], int | None]) -> Iterator[str]:
    """Splits a pattern into escapes, sets, comments, fuzzy constraints and single characters.

    Sets may nest, so `end_of_set` is asked where one ends, given the position of its `[`.
    """
    position = 0
    while found := _TOKEN.match(pattern, position):
        end = found.end()
        if found[0] == "[":
            end = end_of_set(position) or end
        yield pattern[position:end]
        position = end


def _flags_named(pattern: str, end_of_set: Callable[[int], int | None]) -> str:
    """The letters of the flags that are turned on anywhere, for the whole pattern or a part."""
    # An escape or a set may hold a bracket that opens nothing.
    outside = "".join(token if len(token) == 1 else "_" for token in tokens(pattern, end_of_set))
    return "".join(re.findall(r"\(\?([A-Za-z01\s]+)[-:)]", outside))


def _is_fuzzy(from_brace: str, is_verbose: bool) -> bool:
    """Whether the braces allow errors, as in `{e<=1}`, and are not plain text, as in `{id}`."""
    if is_verbose:
        from_brace = "".join(from_brace.split())
    constraint = re.match(r"(\{[\d<=+,]*[deis][\d<=+,deis]*)[:}]", from_brace)
    if not constraint:
        return False
    text = "x" + constraint[1] + "}"
    try:
        trial = regex.compile(text)
    except regex.error:
        return False
    matches_own_text = trial.fullmatch(text) is not None
    return not matches_own_text or trial.match("x") is not None


@lru_cache(maxsize=1024)
def _confined_token(token: str, flags: int) -> str:
    if token in _REPLACEMENTS:
        return _REPLACEMENTS[token]
    is_set_or_escape = len(token) > 1 and token.startswith(("[", "\\"))
    if not is_set_or_escape or not _takes_line_feed(token, flags):
        return token
    # A plain set repeats much faster than a group, so the usual sets stay sets.
    if narrower := _set_without_line_feed(token, flags):
        return narrower
    # Within a plain group, `regex` forgets a scoped (?a:...). Within an atomic one it does not.
    return rf"(?>(?!\n){token})"


def _set_without_line_feed(token: str, flags: int) -> str | None:
    if not token.startswith("[") or flags & regex.V1:  # V1 has nested sets and operators
        return None
    # A ] or - is plain text only while it comes first.
    if token.startswith("[^") and token[2] not in "]-":
        return r"[^\n" + token[2:]
    # After an escaped backslash, an s is only a letter.
    if "\\\\" in token or flags & regex.ASCII:
        return None
    # Next to a hyphen, the replacement would make a range.
    narrower = re.sub(r"(?<!-)\\s(?!-)", lambda _: _SPACES_IN_LINE, token)
    if _takes_line_feed(narrower, flags):
        return None
    return narrower


def _takes_line_feed(token: str, flags: int) -> bool:
    try:
        return regex.fullmatch(token, "\n", flags & regex.V1) is not None
    except regex.error:  # a reference to a group, which holds no line feed
        return False


def _end_of_set(pattern: str, version: int, start: int) -> int | None:
    """Where the set at `start` ends: at the first `]` up to which it compiles."""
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
    """Estimates the compiled size, counting characters in place of nodes. In doubt it errs upwards."""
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
    """How many copies of its item a repeat at `position` adds.

    The compiler writes out the least count, and one more copy to loop over.
    """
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
