"""Proposes patterns that capture a selected piece of a line, and the same piece of the lines that are like it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from websed.errors import WrongBlock
from websed.limits import Budget
from websed.matching.pattern import Pattern

MOST_PROPOSALS = 3
_MOST_WORDS = 12  # on each side of the selection
_NUMBER = r"\d+(?:[.,]\d+)*"
_LABEL = r"\W*[^\W\d_]{1,30}\W*"  # a word that is likely to be the same in every such line
_SPACE = r"\s+"


class SelectedText(NamedTuple):
    """A line in three parts: the selected text, and what stands on each side of it."""

    before: str
    text: str
    after: str

    def trimmed(self) -> SelectedText:
        line = "".join(self)
        start = len(self.before) + len(self.text) - len(self.text.lstrip())
        end = start + len(self.text.strip())
        return SelectedText(line[:start], line[start:end], line[end:])


class Shape(NamedTuple):
    """A pattern in the same three parts as a selection."""

    before: str
    value: str
    after: str

    def pattern(self, name: str = "") -> str:
        label = f"?P<{name}>" if name else ""
        return f"{self.before}({label}{self.value}){self.after}"


class Capture(NamedTuple):
    """Where a pattern's group stands in the log."""

    line: int  # its index
    start: int
    end: int


class Proposal(NamedTuple):
    """A pattern, with all that it captures in the log."""

    shape: Shape
    found: list[Capture]


def propose(selection: SelectedText, lines: Sequence[str], budget: Budget) -> list[Proposal]:
    """Patterns for the selection, the likeliest first.

    Each captures just the selection in its own line, and no two find the same in `lines`.
    """
    fitting = [shape for shape in dict.fromkeys(_likely_shapes(selection)) if _fits(shape, selection, budget)]
    if not fitting:
        fitting = [shape for shape in _last_resorts(selection) if _fits(shape, selection, budget)][:1]
    proposals: list[Proposal] = []
    for shape in fitting:
        found = list(_captures(shape.pattern(), lines, budget))
        if all(found != earlier.found for earlier in proposals):
            proposals.append(Proposal(shape, found))
    return proposals[:MOST_PROPOSALS]


def _captures(pattern_text: str, lines: Sequence[str], budget: Budget) -> Iterator[Capture]:
    """Where the group stands in each line's first match."""
    pattern = Pattern(pattern_text, None, budget.limits)
    for index, line in enumerate(lines):
        if match := pattern.search(line + "\n", 0, len(line) + 1, budget):
            yield Capture(index, *match.span(1))


def _fits(shape: Shape, selection: SelectedText, budget: Budget) -> bool:
    """Whether the pattern captures just the selection in its own line."""
    start = len(selection.before)
    with suppress(WrongBlock):  # it is too large
        found = list(_captures(shape.pattern(), ["".join(selection)], budget))
        return found == [Capture(0, start, start + len(selection.text))]
    return False


def _likely_shapes(selection: SelectedText) -> Iterator[Shape]:
    left, right = _Side.before(selection), _Side.after(selection)
    value = _value(selection)
    near = Shape(left.nearest_label(), value, right.nearest_label())

    # A line that starts with no label is told from others by the first that follows.
    needs_more = not left.has_label() or value == ".+?"
    ending = right.up_to_label() if needs_more else right.touching
    whole = Shape(left.whole(), value, ending)

    if left.has_near_label() or right.has_near_label():
        # A number is known by its label, wherever in a line the two stand.
        yield from (near, whole) if value == _NUMBER else (whole, near)
    else:
        yield whole
    yield whole._replace(after=right.touching)


def _last_resorts(selection: SelectedText) -> Iterator[Shape]:
    before, text, after = selection
    yield Shape("^" + _literal(before), ".+?", _literal(after) + "$")
    yield Shape(f"^.{{{len(before)}}}", f".{{{len(text)}}}", "")


def _value(selection: SelectedText) -> str:
    """A pattern for the selected text itself."""
    if re.fullmatch(_NUMBER, selection.text):
        return _NUMBER
    if not selection.after.strip():
        return r".*\S"
    if re.search(r"\s", selection.text):
        return ".+?"
    return r"\S+" if selection.after[0].isspace() else r"\S+?"


class _Side(NamedTuple):
    """The text on one side of a selection."""

    touching: str  # a pattern for what shares a word with the selection
    words: list[str]  # the others, the nearest first
    is_before: bool
    is_indented: bool = False

    @classmethod
    def before(cls, selection: SelectedText) -> _Side:
        *others, part = re.split(_SPACE, selection.before)
        # Of `cart.py::` or `id7,time=`, only the end is likely to stay.
        end = re.search(r"(?:(?<!\w)[^\W\d_]+[=:]?|\W+|\w)\Z", part[-30:])
        touching = _literal(end[0]) if end else ""
        if end and end[0] != part:
            touching = r"\S*?" + touching
        words = [word for word in reversed(others) if word]
        return cls(touching, words, True, selection.before[:1].isspace())

    @classmethod
    def after(cls, selection: SelectedText) -> _Side:
        part, *others = re.split(_SPACE, selection.after)
        start = re.match(r"[^\W\d_]+|\W+|\w", part[:30])
        touching = _literal(start[0]) if start else ""
        if start and start[0] != part:
            return cls(touching, [], False)
        return cls(touching, [word for word in others if word], False)

    def has_label(self) -> bool:
        return any(map(_is_label, self.words)) or self._touches_label()

    def has_near_label(self) -> bool:
        return self._touches_label() or self._adjoins_label()

    def _touches_label(self) -> bool:
        return re.search(r"(?<!\\)[^\W\d_]", self.touching) is not None

    def _adjoins_label(self) -> bool:
        if self.touching or not self.words:
            return False
        # In `2 failed, 38 passed`, the 38 has nothing to do with `failed`.
        ends_clause = self.is_before and self.words[0].endswith((",", ";"))
        return _is_label(self.words[0]) and not ends_clause

    def nearest_label(self) -> str:
        if not self._adjoins_label():
            return self.touching.removeprefix(r"\S*?")
        if self.is_before:
            return r"\b" + _literal(re.sub(r"\A\W+", "", self.words[0])) + _SPACE
        return _SPACE + _last_word(self.words[0])

    def whole(self) -> str:
        """A pattern from the start of the line up to the selection."""
        words = [_word(word) + _SPACE for word in reversed(self.words)]
        if len(words) > _MOST_WORDS:
            words[2:-2] = [".*?"]
        indent = r"\s*" if self.is_indented else ""
        return "^" + indent + "".join(words) + self.touching

    def up_to_label(self) -> str:
        """A pattern from the selection up to the first label after it, or else the next word."""
        words = self.words[:_MOST_WORDS]
        for index, word in enumerate(words):
            if _is_label(word):
                return _SPACE.join([self.touching, *map(_word, words[:index]), _last_word(word)])
        return _SPACE.join([self.touching, *map(_word, words[:1])])


def _is_label(word: str) -> bool:
    return len(word) <= 40 and re.fullmatch(_LABEL, word) is not None


def _word(word: str) -> str:
    """A pattern for a word beside the selection. Only a label is matched literally."""
    if _is_label(word):
        return _literal(word)
    if re.search(r"[^\W_]", word):
        return r"\S+"
    # A rule such as ===== is as long as its title lets it be.
    runs = [(mark, len(list(run))) for mark, run in groupby(word)]
    return "".join(_literal(mark) + "+" * (length > 1) for mark, length in runs)


def _last_word(label: str) -> str:
    return _literal(re.sub(r"\W+\Z", "", label)) + r"\b"


def _literal(text: str) -> str:
    return "".join(map(_escaped, text))


def _escaped(character: str) -> str:
    if character in r"\.^$*+?{}[]|()#":  # with a bare #, the text could open a block
        return "\\" + character
    if not character.isprintable():
        return character.encode("unicode_escape").decode()
    return character
