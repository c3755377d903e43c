"""Aligns a log's lines with a selected one, token by token, and says how like it each is.

A line is like the selected one if it has the same labels, marks, and kinds of value, in the same order. Those near the
selection count the most. Names and times count for little, and one status is as good as another.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from websed.limits import Budget
from websed.records.drawings import LOOKS

LONGEST_LINE = 2000

_FAILURES = """
    fail failed failing fails failure failures error errors errored err fatal critical panic crash crashed broken
    timeout aborted killed down bad nok ko ng unhealthy denied refused ✗ ✘ ✕ ✖ × ❌
"""
_OTHER_STATUSES = "passes warn ignore xpass ✓ ✔ √ ✅ ⚠ ○ ↓"
FAILURES = {*_FAILURES.split(), "not ok", "timed out"}
_STATUSES = {*LOOKS, *FAILURES, *_OTHER_STATUSES.split(), "not run", "not tested"}
# These stand in prose as well, so they say little of a line's kind unless they are in capitals.
_PROSE = "up down good bad done running stopped healthy ready online active added fixed gone missing none"
_STATES = set(_PROSE.split())
_HEADINGS = {"errors", "failures"}
_LEVELS = {"info", "debug", "trace", "notice", "run", "start"}  # these stand where a status does, and are no result

_TOKEN = re.compile(
    r"""(?P<time> \d{4}[-/]\d\d[-/]\d\d (?:T[\d:.]+ (?:Z|[-+][\d:]+)?)? | \d\d?:\d\d (?::\d\d)? (?:[.,]\d+)? (?![\w:])
                | (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) \b (?:\ +\d\d?\b)? )
      | (?P<number> [-+]?\d+ (?:,\d{3}(?![\d,]))? (?:\.\d+)? (?:e[-+]\d+)? )
        (?P<unit> %|°?[^\W\d_]{1,5} )? (?![.-]?\w)
      | (?P<word> (?i:not\ (?:ok|run|tested)|timed\ out)\b
                | (?!__+\b) (?:\.{0,2}/)? \w+ (?:[-./\\@$#+]\w+|/\.?\w*)* )
      | (?P<mark> (?P<first>\S) (?:(?<=[-.=*:#~>+_])(?P=first)+)? )""",
    re.VERBOSE,
)
_COUNT_THEN_WORD = re.compile(r"(^\s*|[^\w\s]\s+|\s)\d[\d,]* ([A-Za-z][a-z]+)\b")
_WORD_THEN_COUNT = re.compile(r"\b([A-Za-z]+) ?[:=] *\d+(?![\w.:-])")

_QUOTES = ('"', "'")

_WEIGHTS = {"status": 3, "label": 2, "state": 1, "mark": 1, "number": 1, "name": 0.3, "time": 0.1}
_LEAST_WEIGHT = 2  # a line that has nothing telling is like no other
_SKIP_COST = 0.3  # of a token that only one of two lines has
_FADING = 0.8  # of a token's weight, for each token between it and the selection
_MOST_SHIFT = 16  # in tokens. It keeps the time linear
_MOST_AFTER = 12  # tokens after the selection

Kind = Literal["status", "state", "label", "name", "number", "time", "mark"]


class SelectedText(NamedTuple):
    """A line in three parts: the selected text, and what stands on each side of it."""

    before: str
    text: str
    after: str

    def trimmed(self) -> SelectedText:
        """Without the space at its ends, and with a number's sign, which a double click leaves out."""
        line = "".join(self)
        start = len(self.before) + len(self.text) - len(self.text.lstrip())
        end = start + len(self.text.strip())
        if start < end and re.search(r"(?:^|[\s=:(\[])[-+]\Z", line[:start]) and line[start].isdecimal():
            start -= 1
        return SelectedText(line[:start], line[start:end], line[end:])


class Token(NamedTuple):
    """A piece of a line.

    A label is a word of letters only, which may be fixed, and a name is any other word. A state is a weak status, such
    as `Running` or `INFO`: it is never fixed, but it does not make a line a result.
    """

    kind: Kind
    text: str
    start: int
    end: int
    gist: str  # what two tokens of a kind must share to be the same: a number's unit, or a mark whatever its length

    @property
    def is_word(self) -> bool:
        return self.kind not in ("mark", "time")

    @property
    def is_status(self) -> bool:
        return self.kind in ("status", "state")


class Row(NamedTuple):
    """A line, aligned with the selected one."""

    line: str
    tokens: list[Token | None]  # what it has in the place of each of the selected line's
    likeness: float  # from 0 to 1
    has_failure: bool
    may_be_result: bool  # unless the selected line has a status, and this lacks it or the marks around it


def tokens_of(line: str) -> Iterator[Token]:
    line = line[:LONGEST_LINE]
    counted = _counted_words(line)
    for match in _TOKEN.finditer(line):
        text, start, end = match[0], match.start(), match.end()
        word = text.lower()
        if start in counted:
            yield Token("label", text, start, end, text)
        elif word in _LEVELS or word in _HEADINGS or (word in _STATES and not text.isupper()):
            yield Token("state", text, start, end, "")
        elif word in _STATUSES or word in _STATES or re.fullmatch("[A-Z](?:PASS|FAIL)", text):
            yield Token("status", text, start, end, "")
        elif match["time"]:
            yield Token("time", text, start, end, "")
        elif match["number"]:
            yield Token("number", text, start, end, match["unit"] or "")
        elif match["mark"]:
            yield Token("mark", text, start, end, text[:2])
        elif text.isalpha() and line[start - 1 : start] != "=":
            yield Token("label", text, start, end, text)
        else:
            yield Token("name", text, start, end, "")


def _counted_words(line: str) -> set[int]:
    """Where the statuses start that only say what a number counts, as in `2 failed, 38 passed` and `Errors: 0`."""
    counts = [match for match in _COUNT_THEN_WORD.finditer(line) if match[2].lower() in _STATUSES]
    if len(counts) == 1 and counts[0].start() and counts[0][1].isspace():  # case 12 passed
        counts = []
    keys = [match for match in _WORD_THEN_COUNT.finditer(line) if match[1].lower() in _STATUSES]
    return {match.start(2) for match in counts} | {match.start(1) for match in keys}


class Alignment:
    """The selected line's tokens, of which `first` to `last` are selected, and a row for each line of the log."""

    def __init__(self, selection: SelectedText, lines: Sequence[str], budget: Budget) -> None:
        self.selection = selection
        line, start = "".join(selection), len(selection.before)
        tokens = list(tokens_of(line))
        touched = [i for i, each in enumerate(tokens) if each.end > start and each.start < start + len(selection.text)]
        self.first, self.last = touched[0], touched[-1]
        has_other_status = any(each.kind == "status" for each in tokens[: self.first] + tokens[self.last + 1 :])
        for index in touched:
            token = tokens[index]
            # `FAIL a: timeout` and `up ... ok` each have one status.
            is_false_status = has_other_status and (token.kind == "state" or (token.is_status and token is tokens[-1]))
            is_text = token.is_word if len(touched) > 1 else token.kind in ("label", "mark")
            if is_text or is_false_status:
                tokens[index] = token._replace(kind="name", gist="")
        self.tokens = tokens[: self.last + 1 + _MOST_AFTER]
        self.own_row = Row(line, list(self.tokens), 1, False, True)

        tokenised = {each: list(tokens_of(each)) for each in lines if each != line}
        gists = {token.gist for each in tokenised.values() for token in each}
        # A word or a mark that no other line has is more likely part of a name than something fixed.
        self._is_rare = [token.kind in ("label", "mark") and token.gist not in gists for token in self.tokens]
        # What pairing each token is worth. The selection wins a tie, but must not take its neighbour's partner.
        self._gains = [_WEIGHTS["name"] if rare else _weight(token) for token, rare in zip(self.tokens, self._is_rare)]
        self._gains[self.first] += 0.1
        self._gains[self.first + 1 : self.last + 1] = [gain / 4 for gain in self._gains[self.first + 1 : self.last + 1]]
        statuses = [index for index, token in enumerate(self.tokens) if token.kind == "status"]
        self.status = min(statuses, key=lambda index: abs(index - self.first), default=None)  # the nearest's index
        self._head = max(self.last, self.status or 0)  # the index of the last token before the line's tail
        self._weights = self._weighed()
        self._key = key = self._find_key()
        if key is not None:  # it counts for as much as all the rest
            self._weights[key] = self._gains[key] = sum(self._weights)
        rows = {line: self.own_row}
        for other, its_tokens in tokenised.items():
            budget.check()
            rows[other] = self._row(other, its_tokens)
        self.rows = [rows[each] for each in lines]

    def _weighed(self) -> list[float]:
        """How much each token of the selected line says about the line's kind."""
        status = self.status
        weights = []
        for index, token in enumerate(self.tokens):
            between = self.tokens[index + 1 : self.first] + self.tokens[self.last + 1 : index]
            weight = _weight(token)
            if index != status:
                weight *= _FADING ** sum(each.kind != "name" for each in between)
            if self.first < index <= self.last or self._is_within_name(index):
                weight /= 4
            if self._is_rare[index]:  # but beside a number, it may say what the number is
                weight /= 3 if not between and self.tokens[self.first].kind == "number" else 8
            elif token.kind == "label" and index == 0:
                weight *= 1.5
            if status is not None and index > self._head:
                weight /= 3  # a failure often has another tail than a pass
            weights.append(weight)
        return weights

    def _is_within_name(self, index: int) -> bool:
        """Whether the token only goes on with a name, as the marks do in `a.py::b[1] PASSED`."""
        line, token = self.own_row.line, self.tokens[index]
        word = re.split(r"\s", line[: token.start])[-1]
        is_apart = re.search(r"\s", line[token.start : self.tokens[self.first].start]) is not None
        return is_apart and re.match(r"[\w./-]+(?:::|\[|\(|<)", word + token.text) is not None

    def _find_key(self) -> int | None:
        """The index of the label that names the selected value, as in `temp=21` and `38 passed`."""
        line, value = self.own_row.line, self.tokens[self.first]
        # In `fan: 3s FAIL`, the word is a name.
        joint = r'(?:=|"\s*:)\s*"?' + r"|:\s*" * (self.status is None)
        for index, token in enumerate(self.tokens):
            if token.kind != "label" or value.is_status:
                continue
            is_counted = index == self.last + 1 and value.kind == "number" and token.text.lower() in _STATUSES
            if is_counted or (index < self.first and re.fullmatch(joint, line[token.end : value.start])):
                return index
        return None

    def _row(self, line: str, theirs: list[Token]) -> Row:
        places = _places(self.tokens, self._gains, theirs)
        if self._key == self.last + 1 and (place := places[self._key]) and theirs[place - 1].kind == "number":
            places[self.last] = place - 1  # of two counts, the one that has the label
        placed = [None if place is None else theirs[place] for place in places]
        shared = sum(weight * _credit(ours, other) for weight, ours, other in zip(self._weights, self.tokens, placed))
        against = self._additions(places, theirs)
        may_be_result = self.status is None or _credit(self.tokens[self.status], placed[self.status]) >= 0.4
        for index, (ours, other) in enumerate(zip(self.tokens, placed)):
            if index == self.status and not (other and other.is_status):
                against += any(token.kind == "status" for token in theirs)  # it has its status elsewhere
            elif not self.first <= index <= self.last and ours.kind == "number" and other and other.kind == "label":
                against += 1  # a heading has words where the rows have numbers
            elif not other and self._frames_result(index):
                shared *= 0.75
                may_be_result &= index + 1 != self.status
        has_failure = any(token.is_status and token.text.lower() in FAILURES for token in theirs)
        likeness = shared / (max(sum(self._weights), _LEAST_WEIGHT) + against)
        return Row(line, placed, likeness, has_failure, may_be_result)

    def _additions(self, places: list[int | None], theirs: list[Token]) -> float:
        """The weight of what a line has besides, before its tail. It is little where it may lengthen a name."""
        weight, previous, is_after_word = 0.0, -1, False
        for index, place in enumerate(places[: self._head + 1]):
            is_word = self.tokens[index].kind in ("name", "label")
            if place is not None:
                each = 1 if not is_word and not is_after_word else 0 if self.first < index <= self.last + 1 else 0.2
                weight += sum(max(each, token.kind == "status") for token in theirs[previous + 1 : place])
                previous, is_after_word = place, False
            is_after_word |= is_word
        return weight

    def _frames_result(self, index: int) -> bool:
        """Whether the token is a mark that no result is likely to lack, as in `[PASS] a` and `a ... PASS`."""
        line, token = self.own_row.line, self.tokens[index]
        if token.kind != "mark" or self._is_rare[index] or self.first <= index <= self.last or self.status is None:
            return False
        status = self.tokens[self.status]
        stands_alone = not (line[token.start - 1 : token.start] + line[token.end : token.end + 1]).strip()
        is_bracket = token.text in "[]" and (token.end == status.start or token.start == status.end)
        return is_bracket or (index < self._head and stands_alone)


def _weight(token: Token) -> float:
    if token.text in _QUOTES:
        return _WEIGHTS["name"]
    is_telling = len(token.gist) > 1 if token.kind == "mark" else token.kind == "number" and token.gist  # ... or 3ms
    return _WEIGHTS[token.kind] * (2 if is_telling else 1)


def _credit(ours: Token, other: Token | None) -> float:
    """How well a token stands for one of the selected line, from 0 to 1."""
    if other is None:
        return 0
    if ours.kind == other.kind == "status" and _style(ours) != _style(other):
        # `ok` goes with `FAILED`, but `PASS` does not go with `error`.
        is_failure = other.text.lower() in FAILURES and not ours.text.isupper()
        is_usual = is_failure or "ok" in (ours.text.lower(), other.text.lower())
        return 1 if is_usual and ours.text[0].isalpha() == other.text[0].isalpha() else 0.6
    if ours.kind == other.kind and ours.gist == other.gist:
        return 1
    if not ours.is_word or not other.is_word:
        return 0
    if ours.is_status and not other.is_status and not other.text.isalpha() and not other.text.isupper():
        return 0.1
    if ours.kind == "name" or (ours.kind, other.kind) == ("state", "status"):
        return 1
    if ours.kind == other.kind == "number":
        return 0.9 if ours.gist and other.gist else 0.4
    if other.kind == "status":
        return 0.5  # in the place of a word or a reading
    if ours.kind == "number" or other.text.lower() in _LEVELS:
        return 0.01
    # It may be a status that is not known here, or POST for GET.
    if (ours.text.isupper() and other.text.isupper()) or (ours.is_status and _style(ours) == _style(other)):
        return 0.8 if other.is_status else 0.4 if other.text.islower() else 0.6
    return 0.4 if other.is_status and ours.is_status else 0.15


def _style(token: Token) -> tuple[bool, ...]:
    return token.text.islower(), token.text.istitle(), token.text.isupper()


def _places(ours: list[Token], gains: list[float], theirs: list[Token]) -> list[int | None]:
    """For each of our tokens, the index of theirs that stands for it in the best alignment. Tails are free."""
    scores = {(0, 0): 0.0}
    steps: dict[tuple[int, int], tuple[int, int]] = {}
    for i, (token, weight) in enumerate(zip(ours, gains)):
        for j in range(max(i - _MOST_SHIFT, 0), min(i + _MOST_SHIFT, len(theirs))):
            if (score := scores.get((i, j))) is None:
                continue
            moves = [((i + 1, j), -_SKIP_COST), ((i, j + 1), -_SKIP_COST)]
            if credit := _credit(token, theirs[j]):
                moves.append(((i + 1, j + 1), credit * weight))
            for cell, gain in moves:
                # Of two ways that are as good, the later wins, which pairs first and skips afterwards.
                if score + gain >= scores.get(cell, -1000) - 1e-9:
                    scores[cell], steps[cell] = score + gain, (i, j)

    places: list[int | None] = [None] * len(ours)
    cell = max(scores, key=scores.__getitem__)
    while cell in steps:
        i, j = steps[cell]
        if cell == (i + 1, j + 1):
            places[i] = j
        cell = i, j
    return places
