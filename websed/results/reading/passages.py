"""Chooses the passages that say why a job failed, from some parts of its log.

`clues.py` describes each line, the trees in `why_model.json` score it, and the passages are the stretches that hold
the most score for their length.
"""

# ruff: noqa: E501
from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from math import exp
from typing import Any, NamedTuple

from websed.results.reading.clues import Clues

MOST_PASSAGES = 3
MOST_CHARACTERS = 1750
MODEL_FILE = os.path.join(os.path.dirname(__file__), "why_model.json")

_USUAL = 0.02  # what is left of the score of a line that the good log has too
_LEAST_WORTH = 0.01  # of the best line's score, for each 80 characters that a passage spends
_NEW_PASSAGE = 0.1  # of the best line's score: what a passage must hold to be worth showing
_MOST_EMPTY = 8  # lines in a row, within a passage

# How runners announce a test, and what follows once it has ended.
_TEST_START = (
    r"(\S+::\S.*?)(?: *$| +(?:Fatal Python|Killed|Segmentation|Terminated|Aborted|\+{5}))",  # pytest -v
    r"\[ RUN +\] (\S+)",  # GoogleTest
    r"=== RUN +(\S+)",  # Go
    r" +Start +\d+: (\S+)",  # CTest
    r"(?:test )?(\w\S*(?: \(\S+\))?) \.\.\.(?: *$| +(?:Fatal Python|Killed|Segmentation|Terminated|Aborted|error: ))",
    r"(?:\[INFO\] )?Running ([\w.$]+\.[A-Z][\w$]+)$",  # Surefire
)
_TEST_END = (
    r"\b(?:PASSED|FAILED|SKIPPED|XFAIL|XPASS|Tests run:)|\[ +OK \]|--- (?:PASS|FAIL|SKIP)|Test +#\d+: |\.\.\. (?:ok|FAIL)"
    r"|\[ *\d+%\]$|^=+ .* =+$|^ok\s"
)
_TEST_FRAME = r' +File ".*", line \d+ in (test\w*)$'  # as Python's faulthandler writes it
_LINES_AROUND_DEATH = 200


class Passage(NamedTuple):
    """Lines that follow each other in a log, without colour, wrappings or credentials."""

    line: int  # the number of the first
    text: str
    headline: str | None = None  # the line that best says what went wrong. One passage of a log has it


def passages_in(clues: Clues, scores: Sequence[float] | None = None) -> list[Passage]:
    """The best passages, given a score for each candidate line. By default those are the model's."""
    if not clues.candidates:
        return []
    scores = _scores(clues.features()) if scores is None else scores
    worth = {index: score * (_USUAL if clues.is_usual[index] else 1) for index, score in zip(clues.candidates, scores)}
    headline = max(worth, key=lambda index: worth[index] * _telling(clues, index))
    best = max(worth.values())
    worth = {index: score / best for index, score in worth.items()}
    worth[headline] += 1
    spans = _best_spans(clues, worth)
    if not any(first <= headline <= last for first, last in spans):
        spans = [(headline, headline)]
    return [
        Passage(
            clues.numbers[first],
            "\n".join(clues.texts[first : last + 1]),
            clues.texts[headline].strip() if first <= headline <= last else None,
        )
        for first, last in spans
    ]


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
    """The features' names, and the trees. A node is a number, or [feature, threshold, node if at most, node if above]."""
    with open(MODEL_FILE, encoding="utf-8") as file:
        model = json.load(file)
    return model["features"], model["trees"]


def _telling(clues: Clues, index: int) -> float:
    """How well a line would stand alone, if it is part of the cause."""
    words = len(re.findall(r"[^\W\d]{2,}", clues.texts[index]))
    return float(1.15 ** clues.loudness[index] * min(words + 0.1, 4))


def _best_spans(clues: Clues, worth: dict[int, float]) -> list[tuple[int, int]]:
    """The first and last lines of the passages: those at the lowest price for a character that keeps the budget."""

    def fits(spans: list[tuple[int, int]]) -> bool:
        return sum(len("\n".join(clues.texts[first : last + 1])) for first, last in spans) <= MOST_CHARACTERS

    low, high = _LEAST_WORTH / 80, 2.0
    if fits(spans := _spans_at(low, clues, worth)):
        return spans
    best: list[tuple[int, int]] = []
    for _ in range(12):
        price = (low * high) ** 0.5
        if fits(spans := _spans_at(price, clues, worth)):
            best, high = spans, price
        else:
            low = price
    return best


def _spans_at(price: float, clues: Clues, worth: dict[int, float]) -> list[tuple[int, int]]:
    """The passages whose worth most exceeds the price of their characters."""
    Spans = tuple[tuple[int, int], ...]
    # For each count of passages: the best gain so far, and the best with a passage that ends at this line.
    closed: list[tuple[float, Spans]] = [(0.0, ())] * (MOST_PASSAGES + 1)
    growing: list[tuple[float, Spans, int]] = [(0.0, (), 0)] * (MOST_PASSAGES + 1)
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


def running_test(clues: Clues, death: int) -> str | None:
    """The test that had started and not ended at a line."""
    near = [pair for pair in zip(clues.numbers, clues.texts) if abs(pair[0] - death) <= _LINES_AROUND_DEATH]
    for text in reversed([text for number, text in near if number <= death]):
        if re.search(_TEST_END, text):
            break
        for pattern in _TEST_START:
            if found := re.match(pattern, text):
                return found[1]
    return next((found[1] for _, text in near if (found := re.match(_TEST_FRAME, text))), None)
