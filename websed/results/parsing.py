"""The names and numbers in the attributes of XML reports."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from math import inf
from typing import Any

from websed.matching.chunks import cleaned
from websed.results.model import Test, Totals

# A suite's name is copied into that of each of its tests, so a small file could otherwise fill the memory.
LONGEST_SCOPE = 1000


def qualified(scope: str | None, name: str | None) -> str | None:
    if scope and name:
        return f"{scope[-LONGEST_SCOPE:]}.{name}"
    return name or scope


def count(attributes: Mapping[str, str], *names: str) -> int:
    """The sum of those that are there, and are counts."""
    texts = [attributes[name].strip() for name in names if name in attributes]
    return sum(int(text) for text in texts if text.isascii() and text.isdigit() and len(text) <= 9)


def seconds(text: str | None) -> float | None:
    """Tools write `1.5`, `1,5`, `1,234.5` and `1.234,5`, as their locale has it."""
    if not text:
        return None
    if "," in text:
        whole, _, fraction = text.replace(",", ".").rpartition(".")
        text = re.sub(r"[.\s]", "", whole) + "." + fraction
    try:
        length = float(text)
    except ValueError:
        return None
    return length if 0 <= length < inf else None


# A value of a JSON report, as the type that a test's field has. A file may hold anything in any place.

_LONGEST_DURATION = 1e12
_LARGEST_COUNT = 10**9


def text(value: object) -> str | None:
    """Without colour. None unless it is text, and not empty."""
    if not isinstance(value, str):
        return None
    if "\x1b" in value:
        value = cleaned(value.encode(errors="replace")).decode()
    return value or None


def texts(value: object) -> list[str]:
    """Those of a list, or just the one."""
    values = value if isinstance(value, list) else [value]
    return [found for found in map(text, values) if found]


def json_seconds(value: object, per_second: int = 1) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < _LONGEST_DURATION:
        return None
    return value / per_second


def moment(value: object) -> str | None:
    """A date, or a Unix time, for `Findings.note_time`."""
    if isinstance(value, int | float):
        return str(value)
    return text(value)


def json_count(value: object) -> int:
    """An absent one is 0. The verdict rests on counts, so a wrong one is an error, which breaks the report."""
    if value is None:
        return 0
    if isinstance(value, bool) or not isinstance(value, int) or not 0 <= value < _LARGEST_COUNT:
        raise ValueError("not a count")
    return value


def objects(value: object) -> list[dict[str, Any]]:
    """Anything but a list of objects is an error, which breaks the report."""
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise TypeError("not a list of objects")
    return value


# For tools that let two tests of one run have the same name.


def number_repeats(tests: Iterable[Test]) -> None:
    """The second `adds` becomes `adds (2)`."""
    seen: Counter[str] = Counter()
    for test in tests:
        if name := test.test:
            seen[name] += 1
            if seen[name] > 1:
                test.test = f"{name} ({seen[name]})"


# For tools that give a test's output, and no message.

# The surest first.
_TELLING = (
    r"(?:EXPECTATION|ASSERTION) FAILED|(?:[Ee]rror|Exception):",
    r"(?i)error|assert|expected|fail|not ok|bail out",
)
# Banners and totals speak of failure too, but never say what it is.
_NOISE = r"(?i)\s*(?:===|___|---|\[  |looks like )|.*pass:[0-9]+ fail:[0-9]|\s*[0-9]+ Tests [0-9]+ Failures"
# A check that passed may have any word in its name.
_PASSED = (
    r"\s*(?:ok\b|PASS(?:ED)?\b|[✓✔]|\[ *(?:OK|PASS(?:ED)?) *\])|.*(?:[: ]PASS(?:ED)?|\.\.\. ?(?:ok|OK|[Pp]assed))\s*$"
)
_LONGEST_SEARCHED = 400


def telling_line(lines: Sequence[str]) -> str | None:
    """The one that is likeliest to say what went wrong."""
    for pattern in _TELLING:
        for line in lines:
            head = line[:_LONGEST_SEARCHED]
            if re.search(pattern, head) and not re.match(_NOISE, head) and not _has_passed(head):
                return line.strip()
    return None


def last_word(lines: Sequence[str]) -> str | None:
    """For a program that failed: its telling line, or else its last, unless that is of a check that passed."""
    last = next(filter(str.strip, reversed(lines)), "")
    return telling_line(lines) or (None if _has_passed(last[:_LONGEST_SEARCHED]) else last.strip() or None)


def _has_passed(line: str) -> bool:
    return re.match(_PASSED, line) is not None and not re.search(r"\bFAIL", line)


# What the formats of Maven, Gradle, Ant and dotnet share.

COUNT = r"[0-9]{1,9}"
# Java writes numbers as the locale does: 0.5, 0,5 or 1,234.5
SECONDS = r"[0-9][0-9.,]{0,15}"
_LINES_OF_A_HEADLINE = 6


def printed_seconds(text: str) -> float | None:
    decimal_comma = "" if "." in text else "."
    try:
        return float(text.replace(",", decimal_comma))
    except ValueError:
        return None


def totals_of(ran: int, failed: int = 0, errors: int = 0, skipped: int = 0) -> Totals:
    return Totals(max(ran - failed - errors - skipped, 0), failed, errors, skipped)


def added(*parts: Totals) -> Totals:
    return Totals(*map(sum, zip(Totals(), *parts)))


def red(totals: Totals) -> int:
    return totals.failed + totals.errors


def headline(lines: Iterable[str]) -> str | None:
    """The first line of a trace. If that only leads up to the message, as "AssertionError:" does, the next ones too."""
    words: list[str] = []
    for line in islice(filter(None, map(str.strip, lines)), _LINES_OF_A_HEADLINE):
        if words and (line.startswith("at ") or not words[0].endswith(":")):
            break
        words.append(line)
    return " ".join(words).removesuffix(":") or None


class Traces:
    """The lines that tests have printed, which are joined once, when there can be no more."""

    def __init__(self) -> None:
        self._lines: dict[Test, list[str]] = {}

    def of(self, test: Test) -> list[str]:
        return self._lines.setdefault(test, [])

    def close(self) -> None:
        for test, lines in self._lines.items():
            test.message = test.message or headline(lines)
            heading = [test.details] if test.details else []
            test.details = "\n".join(heading + lines)


def pass_on_retry(test: Test) -> None:
    test.status = "passed"
    test.kind = "flaky"
