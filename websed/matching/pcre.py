r"""Takes the groups of every matching line in one call of PCRE2, which is about three times as fast as `regex`.

It is only a shortcut, and its one seam is `LineCutter.rows` in cutters.py, which asks `BulkMatcher.rows`. Wherever that
gives None, `regex` does the work, with its time limit and its messages. Make it always give None, and WebSed finds the
same records more slowly.

Only simple patterns are translated. The two engines differ over what `\w` or `(?i)` takes, so no class is passed on as
it was written: `regex` is asked which characters it matches, and those are listed.
"""

from __future__ import annotations

import re
from array import array
from functools import lru_cache
from time import thread_time
from typing import Any

import regex
import stringzilla

from websed.matching.syntax import Outline, tokens
from websed.records.values import Column

# The sizes of the alphabets, each of which is all the characters below a code.
ASCII = 0x80
BASIC_PLANE = 0x10000
UNICODE = 0x110000

# The syntax that is translated.
_OPENING = re.compile(r"\((?:(?P<plain>\?:)|\?P?<\w+>|(?![?*]))")
_REPEAT = re.compile(r"(?:[*+?]|\{[0-9]{1,4}(?:,[0-9]{0,4})?\})[?+]?")
_ONE_CHARACTER = re.compile(r"(?s)[^\\()|*+?{^$[]|\\(?:[dDsSwWt]|[^\w]|x..|u....)|\[(?!.*(?:\\[pPN]|\[:)).*\]")
_ANCHORS = {"^": r"(?<!\N)", "$": r"(?=\n)"}
_SURROGATES = range(0xD800, 0xE000)

# PCRE2 has no timeout. A step reads at most one line, so these three bound a call to a fraction of a second.
_MOST_STEPS = 1000  # for one match
_LARGEST_PATTERN = 300
_MOST_BYTES = 1_000_000
# Unlike `regex`, it keeps the interpreter's lock, so a slow pattern would hold up a host's other pages.
SLOW_SECONDS = 0.05

# To list the classes takes as long, for each character of the alphabet, as `regex` takes for this many bytes.
BYTES_FOR_EACH_LISTED = 8
_LINES_AT_ONCE = 32
_BAD_UTF8 = range(-23, -2)  # the codes of PCRE2_ERROR_UTF8_ERR21 to ERR1
_STARTS_OF_FOUR_BYTES = bytes(range(0xF0, 0xF5))
_ABSENT = "\0"


class BulkMatcher:
    """Matches one pattern over the chunks of one document, and gives up for good if PCRE2 is slow or fails."""

    def __init__(self, outline: Outline, groups: int) -> None:
        self._outline = outline
        self._groups = groups
        self._may_leave_out_groups = "|" in outline.pattern or ")?" in outline.pattern
        self._compiled: dict[int, Any] = {}
        self._bytes_seen = 0
        self._has_given_up = not groups or outline.size > _LARGEST_PATTERN

    def rows(self, lines: bytes) -> bytes | None:
        """The groups of each matching line, each group ending in a line feed.

        `lines` are clean. None means that `regex` must match them, as when they are not UTF-8.
        """
        if self._has_given_up or len(lines) > _MOST_BYTES or (self._may_leave_out_groups and _ABSENT.encode() in lines):
            return None
        self._bytes_seen += len(lines)
        alphabet = _alphabet_of(lines)
        if self._bytes_seen < alphabet * BYTES_FOR_EACH_LISTED:
            return None
        import pcre2  # a process that only takes rows apart is spared it

        try:
            if alphabet not in self._compiled:
                self._compiled[alphabet] = self._compile(alphabet)
            if compiled := self._compiled[alphabet]:
                started = thread_time()
                rows = bytes(compiled.sub(self._replacement().encode(), lines))
                self._has_given_up = thread_time() - started > SLOW_SECONDS
                return rows
        except pcre2.LibraryError as error:  # it took too many steps, or is too large with its classes listed
            if error.code in _BAD_UTF8:
                return None
        self._has_given_up = True
        return None

    def columns(self, rows: bytes) -> list[Column]:
        """Takes apart what `rows` gave, into a column for each group."""
        text = rows.decode()
        cells: Column = text.split("\n")
        if self._may_leave_out_groups and _ABSENT in text:
            cells = list(map({_ABSENT: None}.get, cells, cells))
        return [cells[group : -1 : self._groups] for group in range(self._groups)]

    def _compile(self, alphabet: int) -> Any:
        """Compiles the pattern so that each match ends a line, and the next starts there.

        One more group tells a match of the pattern from lines that are passed over.
        """
        import pcre2

        pattern = _translated(self._outline, alphabet)
        if pattern is None:
            return None
        line = r"(?:\N*+\n)"
        if self._outline.starts_line:
            matching = rf"{line}{{0,{_LINES_AT_ONCE - 1}}}?(?:{pattern}){line}()"
            others = rf"{line}{{1,{_LINES_AT_ONCE}}}+"
        else:
            matching = rf"\N*?(?:{pattern}){line}()"
            others = line
        whole = rf"(*LIMIT_MATCH={_MOST_STEPS})(*LF)\G(?:{matching}|{others})"
        compiled = pcre2.compile(whole.encode(), pcre2.NOFLAG if alphabet == ASCII else pcre2.UNICODE)
        return compiled if compiled.groups == self._groups + 1 else None  # in `regex`, groups of one name are one

    def _replacement(self) -> str:
        """The template that turns a matching line into its row, and other lines into nothing."""
        cells = [f"${number}" for number in range(1, self._groups + 1)]
        if self._may_leave_out_groups:
            cells = [f"${{{number}:+{cell}:{_ABSENT}}}" for number, cell in enumerate(cells, 1)]
        row = "".join(cell + "\n" for cell in cells)
        return f"${{{self._groups + 1}:+{row}}}"


def _alphabet_of(lines: bytes) -> int:
    """The smallest alphabet that has all the characters of the lines."""
    if lines.isascii():
        return ASCII
    is_in_basic_plane = stringzilla.find_first_of(lines, _STARTS_OF_FOUR_BYTES) < 0
    return BASIC_PLANE if is_in_basic_plane else UNICODE


def _translated(outline: Outline, alphabet: int) -> str | None:
    """The pattern in PCRE2's syntax, for a text in that alphabet. None if the engines might not agree on it."""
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
    """Whether the engines agree on this repeat of the part.

    They differ over most repeats of a group, where a turn of it is empty or leaves an inner group out.
    """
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
    """The alphabet in stretches of consecutive codes, around those that no line holds."""
    line_feed = ord("\n")
    stretches = [(0, line_feed), (line_feed + 1, min(alphabet, _SURROGATES.start)), (_SURROGATES.stop, alphabet)]
    return [array("I", range(*stretch)).tobytes().decode("utf-32") for stretch in stretches]
