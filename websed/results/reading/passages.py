"""Chooses the passages that say why a job failed, from some parts of its log.

`clues.py` describes each line, the trees in `why_model.json` score it, and the passages are the stretches that hold
the most score for their length.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import pairwise
from math import exp
from typing import Any, NamedTuple

from websed.results.reading.clues import Clues

MOST_PASSAGES = 3
MOST_CHARACTERS = 1750
MODEL_FILE = os.path.join(os.path.dirname(__file__), "why_model.json")

_USUAL = 0.02  # what is left of the score of a line that the good log has too
_REPEATED = 0.2  # what is left of the score of a line that says what a better one says
_LONGEST_STOCK_LINE = 20  # one such as "Expected:" belongs to each failure that has it
_LEAST_WORTH = 0.05  # of the best line's score, for each 80 characters that a passage spends
_NEW_PASSAGE = 0.15  # of the best line's score: what a passage must hold to be worth showing
_HEADLINE = 1000.0  # a worth that no price outweighs
_LOUDER = 1.15  # how much each step of loudness adds to a line's claim to be the headline
_MOST_EMPTY = 8  # lines in a row, within a passage

# How runners announce a test, and what follows once it has ended.
_TEST_START = (
    r"(\S+\.py::\S.*?)(?: *$| +(?:Fatal Python|Killed|Segmentation|Terminated|Aborted|\+{5}))",  # pytest -v
    r"\[ RUN +\] (\S+)",  # GoogleTest
    r"=== RUN +(\S+)",  # Go
    r" +Start +\d+: (\S+)",  # CTest
    r"(?:test )?(\w\S*(?: \(\S+\))?) \.\.\.(?: *$| +(?:Fatal Python|Killed|Segmentation|Terminated|Aborted|error: ))",
    r"(?:\[INFO\] )?Running ([\w.$]+\.[A-Z][\w$]+)$",  # Surefire
)
_TEST_END = (
    r"\b(?:PASSED|FAILED|SKIPPED|XFAIL|XPASS|Tests run:)|\[ +OK \]|--- (?:PASS|FAIL|SKIP)|Test +#\d+: "
    r"|\.\.\. (?:ok|FAIL)|\[ *\d+%\]$|^=+ .* =+$|^ok\s"
)
_TEST_FRAME = r' +File ".*", line \d+ in (test\w*)$'  # as Python's faulthandler writes it
_LINES_AROUND_DEATH = 200

Span = tuple[int, int]  # the indexes of a passage's first and last lines


class Passage(NamedTuple):
    """Lines that follow each other in a log, without colour, wrappings or credentials."""

    line: int  # the number of the first
    text: str
    headline: str | None = None  # the line that best says what went wrong. One passage of a log has it


def passages_in(clues: Clues, scores: Sequence[float] | None = None, earliest: int = 0) -> list[Passage]:
    """The best passages, given a score for each candidate line. By default those are the model's.

    `earliest` is the first line, by its number, that should be the headline.
    """
    if not clues.candidates:
        return []
    scores = _scores(clues.features()) if scores is None else scores
    worth = {index: score * (_USUAL if clues.is_usual[index] else 1) for index, score in zip(clues.candidates, scores)}
    best = max(worth.values())
    worth = {index: score / best for index, score in worth.items()}
    headline = _headline(clues, worth, earliest)
    spans = _best_spans(clues, _said_once(clues, worth) | {headline: _HEADLINE})
    return [
        Passage(
            clues.numbers[first],
            "\n".join(clues.texts[first : last + 1]),
            clues.texts[headline].strip() if first <= headline <= last else None,
        )
        for first, last in spans
    ]


def broken_record_texts(clues: Clues, death: int | None, fallback: str | None) -> tuple[str, str | None]:
    """The details and the headline of a broken record.

    `death` is the line at which a run died. `fallback` is the headline if the best line tells of nothing wrong.
    """
    started, test = (_running_test(clues, death) if death else None) or (0, None)
    passages = passages_in(clues, earliest=started)  # the tests that failed before it have records of their own
    details = numbered(passages)
    headline = next(filter(None, (passage.headline for passage in passages)), None)
    if fallback and not any(text.strip() == headline and loud > 0 for text, loud in zip(clues.texts, clues.loudness)):
        headline = fallback
    if test:
        details = f"The test that was running: {test}\n\n{details}"
    if test and headline and test not in headline:
        headline = f"{headline.removesuffix('.')} (in {test})"
    return details, headline


def numbered(passages: Iterable[Passage]) -> str:
    """The passages' lines, each after its number. Empty lines are left out, and one sets the passages apart."""
    blocks = [[pair for pair in enumerate(each.text.split("\n"), each.line) if pair[1]] for each in passages]
    width = len(str(blocks[-1][-1][0])) if blocks else 0
    return "\n\n".join("\n".join(f"{number:{width}}  {line}" for number, line in block) for block in blocks)


def _scores(features: Mapping[str, Sequence[float]]) -> list[float]:
    """The model's estimate, for each line, that it is part of the cause."""
    names, trees = _model()
    scores = []
    for row in zip(*(features[name] for name in names)):
        total = 0.0
        for node in trees:
            while type(node) is list:
                feature, threshold, low, high = node
                node = low if row[feature] <= threshold else high
            total += node
        scores.append(1 / (1 + exp(-total)))
    return scores


@cache
def _model() -> tuple[list[str], list[Any]]:
    """The features' names, and the trees. A node is a number, or [feature, threshold, lower node, higher node]."""
    with open(MODEL_FILE, encoding="utf-8") as file:
        model = json.load(file)
    return model["features"], model["trees"]


def _headline(clues: Clues, worth: dict[int, float], earliest: int) -> int:
    """The line that best stands for the cause. One among other likely lines is safer, and so is an early one."""
    claims = {}
    rivals = 1.0
    for index, value in worth.items():
        support = 0.5 + sum(worth.get(index + offset, 0) for offset in (-1, 1, 2, 3))
        claims[index] = clues.numbers[index] >= earliest, value**2 * support * _telling(clues, index) / rivals**0.1
        rivals += value if value > 0.5 else 0
    return max(claims, key=lambda index: claims[index])


def _said_once(clues: Clues, worth: dict[int, float]) -> dict[int, float]:
    """Lowers the worth of each copy of a line but the best, so that the budget goes to other places."""
    ranked = sorted(worth, key=lambda index: (worth[index], -index))
    best = set({clues.texts[index].strip(): index for index in ranked}.values())
    return {
        index: value if index in best or len(clues.texts[index].strip()) <= _LONGEST_STOCK_LINE else value * _REPEATED
        for index, value in worth.items()
    }


def _telling(clues: Clues, index: int) -> float:
    """How well a line would stand alone, if it is part of the cause."""
    text = clues.texts[index]
    words = len(re.findall(r"[^\W\d]{2,}", text))
    leads_up = text.endswith(":")
    doubt = (0.6 if leads_up else 1) * (0.3 if clues.is_after_failure(index) else 1)
    return _LOUDER ** clues.loudness[index] * min(words + 0.1, 4) * doubt


def _best_spans(clues: Clues, worth: dict[int, float]) -> list[Span]:
    """The passages at the lowest price for a character that keeps the budget, grown into what is left of it."""
    low, high = _LEAST_WORTH / 80, 2.0
    if _fit(clues, spans := _spans_at(low, clues, worth)):
        return spans
    best = _spans_at(high, clues, worth)
    for _ in range(8):
        price = (low * high) ** 0.5
        if _fit(clues, spans := _spans_at(price, clues, worth)):
            best, high = spans, price
        else:
            low = price
    return _grown(best, clues, worth)


def _fit(clues: Clues, spans: Iterable[Span]) -> bool:
    return sum(len("\n".join(clues.texts[first : last + 1])) for first, last in spans) <= MOST_CHARACTERS


def _grown(spans: list[Span], clues: Clues, worth: dict[int, float]) -> list[Span]:
    """Adds the best neighbouring line for as long as one fits. A price takes all of many equal lines, or none."""
    below = {one: other for one, other in pairwise(worth) if _follows(clues, one, other)}
    above = {other: one for one, other in below.items()}
    while True:
        edges = {edge for span in spans for edge in span}
        choices = []
        for place, (first, last) in enumerate(spans):
            for line in {above.get(first, first), below.get(last, last)} - edges:
                grown = [*spans[:place], (min(first, line), max(last, line)), *spans[place + 1 :]]
                if worth[line] >= _LEAST_WORTH and _fit(clues, grown):
                    choices.append((worth[line] / (len(clues.texts[line]) + 20), grown))
        if not choices:
            return spans
        _, spans = max(choices)


def _spans_at(price: float, clues: Clues, worth: dict[int, float]) -> list[Span]:
    """The passages whose worth most exceeds the price of their characters."""
    # For each count of passages: the best gain so far, and the best with a passage that ends at this line.
    closed: list[tuple[float, tuple[Span, ...]]] = [(0.0, ())] * (MOST_PASSAGES + 1)
    growing: list[tuple[float, tuple[Span, ...], int]] = [(0.0, (), 0)] * (MOST_PASSAGES + 1)
    previous = None
    for index, value in worth.items():
        gain = value - price * (len(clues.texts[index]) + 1)
        follows = previous is not None and _follows(clues, previous, index)
        for count in range(MOST_PASSAGES, 0, -1):
            total, earlier, first = growing[count]
            if not follows or total < closed[count - 1][0] - _NEW_PASSAGE:
                total, earlier, first = closed[count - 1][0] - _NEW_PASSAGE, closed[count - 1][1], index
            growing[count] = total + gain, earlier, first
            if total + gain > closed[count][0]:
                closed[count] = total + gain, (*earlier, (first, index))
        previous = index
    return list(max(closed)[1])


def _follows(clues: Clues, previous: int, index: int) -> bool:
    """Whether only a few empty lines lie between two lines."""
    gap = index - previous
    is_near = gap <= _MOST_EMPTY and clues.numbers[index] - clues.numbers[previous] == gap
    return is_near and (gap == 1 or not any(clues.texts[previous + 1 : index]))


def _running_test(clues: Clues, death: int) -> tuple[int, str] | None:
    """The line and the name of the test that had started, and not ended, at the line of a death."""
    near = [pair for pair in zip(clues.numbers, clues.texts) if abs(pair[0] - death) <= _LINES_AROUND_DEATH]
    for number, text in reversed([pair for pair in near if pair[0] <= death]):
        if re.search(_TEST_END, text):
            break
        for pattern in _TEST_START:
            if found := re.match(pattern, text):
                return number, found[1]
    return next(((0, found[1]) for _, text in near if (found := re.match(_TEST_FRAME, text))), None)
