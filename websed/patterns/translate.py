r"""Writes a simple pattern in the syntax of PCRE2, so that it finds just what `regex` finds in each line.

The two differ over what `\w` or `(?i)` takes, so no class is passed on as it was written. `regex` is asked which
characters it matches, and those are listed.
"""

from __future__ import annotations

import re
from array import array
from functools import lru_cache

import regex

from websed.patterns.outline import Outline
from websed.patterns.tokens import tokens

# The sizes of the alphabets, each of which is all the characters below a code.
ASCII = 0x80
BASIC_PLANE = 0x10000
UNICODE = 0x110000

_OPENING = re.compile(r"\((?:(?P<plain>\?:)|\?P?<\w+>|(?![?*]))")
_REPEAT = re.compile(r"(?:[*+?]|\{[0-9]{1,4}(?:,[0-9]{0,4})?\})[?+]?")
_ONE_CHARACTER = re.compile(r"(?s)[^\\()|*+?{^$[]|\\(?:[dDsSwWt]|[^\w]|x..|u....)|\[(?!.*(?:\\[pPN]|\[:)).*\]")
_ANCHORS = {"^": r"(?<!\N)", "$": r"(?=\n)"}
_SURROGATES = range(0xD800, 0xE000)


def translated(outline: Outline, alphabet: int) -> str | None:
    """For a text in that alphabet. None if the pattern has anything on which the two engines might not agree."""
    pattern = outline.pattern
    if outline.flags & (regex.V1 | regex.FULLCASE):
        return None
    parts: list[str] = []
    done = len(pattern) - len(pattern.removeprefix("(?i)"))
    end = 0
    for token in tokens(pattern, outline.end_of_set):
        start, end = end, end + len(token)
        if start < done:
            continue
        if opening := _OPENING.match(pattern, start):
            parts.append("(?:" if opening["plain"] else "(")
            done = opening.end()
        elif repeat := _REPEAT.match(pattern, start):
            if not parts or not _can_repeat(parts[-1], repeat[0]):
                return None
            parts.append(repeat[0])
            done = repeat.end()
        elif part := _translated_token(token, outline.flags & regex.IGNORECASE, alphabet):
            parts.append(part)
        else:
            return None
    return "".join(parts)


def _can_repeat(part: str, repeat: str) -> bool:
    """Engines differ over other repeats of a group, where a turn of it is empty or leaves an inner group out."""
    return part.startswith("[") or (part == ")" and repeat == "?")


def _translated_token(token: str, flags: int, alphabet: int) -> str | None:
    if token in ("|", ")"):
        return token
    if token in _ANCHORS:
        return _ANCHORS[token]
    if token == r"\b":
        word = _listed(r"\w", 0, alphabet)
        return f"(?(?<={word})(?!{word})|(?={word}))"
    if _ONE_CHARACTER.fullmatch(token):
        return _listed(token, flags, alphabet)
    return None


@lru_cache(maxsize=512)
def _listed(token: str, flags: int, alphabet: int) -> str:
    """A set of the characters that the token matches, but for the line feed."""
    repeated = regex.compile(token + "+", flags, cache_pattern=False)
    ranges = []
    for stretch in _characters(alphabet):
        ranges += [f"{_escaped(run[0][0])}-{_escaped(run[0][-1])}" for run in repeated.finditer(stretch)]
    return f"[{''.join(ranges)}]" if ranges else r"[^\s\S]"


def _escaped(character: str) -> str:
    # The library's binding turns off \x{...}, so a character beyond ASCII stands for itself.
    return rf"\x{ord(character):02x}" if character.isascii() else character


@lru_cache(maxsize=3)
def _characters(alphabet: int) -> list[str]:
    """In stretches of consecutive codes, around those that no line holds."""
    line_feed = ord("\n")
    stretches = [(0, line_feed), (line_feed + 1, min(alphabet, _SURROGATES.start)), (_SURROGATES.stop, alphabet)]
    return [array("I", range(*stretch)).tobytes().decode("utf-32") for stretch in stretches]
