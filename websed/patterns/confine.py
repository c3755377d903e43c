r"""Rewrites a pattern so that over many lines it finds just what it would find in each line alone.

The text must end in a line feed. Nothing in the result can take one, so no match or lookaround sees past its line.
`$` refuses the end of the searched range, so it still means the line's end when a record stops mid-line.
"""

from __future__ import annotations

import re
from functools import lru_cache

import regex

from websed.patterns.outline import Outline
from websed.patterns.tokens import flags_named, tokens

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


def confined(outline: Outline) -> str:
    """The rewritten pattern, as one group that more can be added to."""
    flags = outline.flags
    if {"a", "L"} & set(flags_named(outline.pattern, outline.end_of_set)):
        flags |= regex.ASCII  # it may hold for any one of the sets
    rewritten = [_confined_token(token, flags) for token in tokens(outline.pattern, outline.end_of_set)]
    if flags & regex.VERBOSE:
        rewritten.append("\n")  # the pattern may end in a comment, which only a line feed closes
    return "(?:" + "".join(rewritten) + ")"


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
