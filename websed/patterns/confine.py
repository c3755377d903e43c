r"""Rewrites a pattern so that over many lines it finds just what it would find in each line alone.

The text must end in a line feed. Nothing in the result can take one, so no match or lookaround sees past its line.
`$` refuses the end of the searched range, so it still means the line's end when a record stops mid-line.
"""

from __future__ import annotations

import re
from functools import lru_cache

import regex

from websed.patterns.tree import Tree

_TOKEN = re.compile(
    r"""\\(?: [pPN]\{[^}]*\} | [pP]\w | x\w{2} | u\w{4} | U\w{8} | 0[0-7]{0,2} | . )
      | \(\?\#(?:\\.|[^)])*\)
      | \{ [\d<=+,]* [deis] [\d<=+,deis]* \}
      | .""",
    re.VERBOSE | re.DOTALL,
)

_START = "(?m-w:^)"
_END = r"(?m-w:$(?!\Z))"
_FIXED = {
    "^": _START, r"\A": _START, "$": _END, r"\Z": _END, r"\z": _END,
    r"\G": rf"(?:\G|{_START})", ".": "(?-s:.)",
    r"\s": r"[^\S\n]", r"\D": r"[^\d\n]", r"\W": r"[^\w\n]",
}  # fmt: skip

# An empty match must not stand after the last line's line feed.
NOT_PAST_LAST_LINE = r"(?!(?<=\n)\Z)"


def confined(pattern: str, tree: Tree) -> str:
    """The rewritten pattern, as one group that more can be added to."""
    tokens = []
    position = 0
    while found := _TOKEN.match(pattern, position):
        end = (found[0] == "[" and tree.end_of_set(position)) or found.end()
        tokens.append(_confined_token(pattern[position:end], tree.flags))
        position = end
    # A verbose pattern may end in a comment, which only a line feed closes.
    return "(?:" + "".join(tokens) + ("\n" if tree.flags & regex.VERBOSE else "") + ")"


@lru_cache(maxsize=1024)
def _confined_token(token: str, flags: int) -> str:
    if token in _FIXED:
        return _FIXED[token]
    if token[0] == "{" and _is_fuzzy(token):
        return token[:-1] + r":[^\n]}"
    if token[0] not in "[\\" or len(token) == 1 or not _takes_line_feed(token, flags):
        return token
    # A plain set repeats much faster than a group, so the usual sets stay sets.
    if token.startswith("[^") and token[2] not in "]-" and not flags & regex.V1:
        return r"[^\n" + token[2:]
    if token[0] == "[" and "\\\\" not in token and not flags & (regex.ASCII | regex.V1):
        narrower = re.sub(r"(?<!-)\\s(?!-)", lambda _: r"\t\x0b\x0c\r\x85\p{Z}", token)
        if not _takes_line_feed(narrower, flags):
            return narrower
    return rf"(?:(?!\n){token})"


def _takes_line_feed(token: str, flags: int) -> bool:
    try:
        return regex.fullmatch(token, "\n", flags & regex.V1) is not None
    except regex.error:  # a reference to a group, which holds no line feed
        return False


def _is_fuzzy(token: str) -> bool:
    """Whether the braces allow errors, as in `{e<=1}`, and are not plain text, as in `{id}`."""
    try:
        return regex.fullmatch("x" + token, "x" + token) is None or regex.match("x" + token, "x") is not None
    except regex.error:
        return False
