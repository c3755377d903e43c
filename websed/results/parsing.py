"""What formats share to read a test's name, duration, counts and message.

Any value may be of any shape, since a file may hold anything in any place. One that only describes a test becomes None
if it is wrong. One that the verdict rests on raises an error, which breaks the report.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from math import inf
from typing import Any

from websed.matching.chunks import cleaned
from websed.results.model import Test, Totals

# A suite's name is copied into that of each of its tests, so a small file could otherwise fill the memory.
LONGEST_SCOPE = 1000
# Groups within groups. A name holds those of all its groups, so deeper ones are not followed.
DEEPEST = 50
# The lines above a result that are searched for its test's output.
MOST_LINES_BEFORE = 200

_LONGEST_DURATION = 1e12
_DECIMALS = 9  # of a second, which hides the error of dividing
_LARGEST_COUNT = 10**9

# What a line that tells of a failure holds, the surest first.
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
_LONGEST_SEARCHED = 400  # of a line
_LINES_OF_A_HEADLINE = 6

# Parts of patterns.
COUNT = r"[0-9]{1,9}"
# Java writes numbers as the locale does: 0.5, 0,5 or 1,234.5
SECONDS = r"[0-9][0-9.,]{0,15}"


def qualified(scope: str | None, name: str | None) -> str | None:
    """A name with its class or suite before it, as in `Cart.adds`."""
    if scope and name:
        return f"{scope[-LONGEST_SCOPE:]}.{name}"
    return name or scope


def number_repeats(tests: Iterable[Test]) -> None:
    """Numbers the tests that share a name: the second `adds` becomes `adds (2)`."""
    seen: Counter[str] = Counter()
    for test in tests:
        if name := test.test:
            seen[name] += 1
            if seen[name] > 1:
                test.test = f"{name} ({seen[name]})"


def pass_on_retry(test: Test) -> None:
    """Marks a failed test as one that then passed."""
    test.status = "passed"
    test.kind = "flaky"


def seconds(value: object, per_second: int = 1) -> float | None:
    """A duration in seconds, or None if the value is not one. A bare number counts `per_second` to the second.

    It may be a JSON number, a number as any locale writes it (`1.5`, `1,5`, `1,234.5` or `1.234,5`), amounts with units
    (`1m 3s` or `< 1 ms`), or a time span of .NET (`00:00:01.2345678`, perhaps with days in front).
    """
    if not isinstance(value, str):
        if isinstance(value, bool) or not isinstance(value, int | float):
            return None
        return value / per_second if 0 <= value < _LONGEST_DURATION else None
    if "," in value:
        whole, _, fraction = value.replace(",", ".").rpartition(".")
        value = re.sub(r"[.\s]", "", whole) + "." + fraction
    try:
        length = float(value) if per_second == 1 else round(float(value) / per_second, _DECIMALS)
    except ValueError:
        return _with_units(value) if 0 < len(value) <= _LONGEST_SEARCHED else None
    return length if 0 <= length < inf else None


@lru_cache(maxsize=1024)  # most tests take a few milliseconds
def _with_units(duration: str) -> float | None:
    from websed.records import times

    length = times.seconds(re.sub(r"^([0-9]+)\.(?=[0-9]+:)", r"\1 days, ", duration.removeprefix("< ")))
    return round(float(length), _DECIMALS) if length is not None and 0 <= length < inf else None


def count(attributes: Mapping[str, str], *names: str) -> int:
    """The sum of these attributes of an XML element, leaving out any that is absent or no count."""
    texts = [attributes[name].strip() for name in names if name in attributes]
    return sum(int(text) for text in texts if text.isascii() and text.isdigit() and len(text) <= 9)


def totals_of(ran: int, failed: int = 0, errors: int = 0, skipped: int = 0) -> Totals:
    """The totals of a tool that counts the tests that ran, and not those that passed."""
    return Totals(max(ran - failed - errors - skipped, 0), failed, errors, skipped)


def added(*parts: Totals) -> Totals:
    """The sum of some totals."""
    return Totals(*map(sum, zip(Totals(), *parts)))


def red(totals: Totals) -> int:
    """The number of failures and errors."""
    return totals.failed + totals.errors


def text(value: object) -> str | None:
    """A JSON value as text without colour. None unless it is text, and not empty."""
    if not isinstance(value, str):
        return None
    if "\x1b" in value:
        value = cleaned(value.encode(errors="replace")).decode()
    return value or None


def texts(value: object) -> list[str]:
    """The texts in a JSON list, or the one value if that is a text."""
    values = value if isinstance(value, list) else [value]
    return [found for found in map(text, values) if found]


def moment(value: object) -> str | None:
    """A JSON date or Unix time, as the text that `Findings.note_time` takes."""
    if isinstance(value, int | float):
        return str(value)
    return text(value)


def json_count(value: object) -> int:
    """A JSON value as a count, or 0 if it is absent. Anything else is an error."""
    if value is None:
        return 0
    if isinstance(value, bool) or not isinstance(value, int) or not 0 <= value < _LARGEST_COUNT:
        raise ValueError("not a count")
    return value


def objects(value: object) -> list[dict[str, Any]]:
    """A JSON value as a list of objects. Anything else is an error."""
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise TypeError("not a list of objects")
    return value


class Traces:
    """The lines that tests have printed, which are joined once, when there can be no more."""

    def __init__(self) -> None:
        self._lines: dict[Test, list[str]] = {}

    def of(self, test: Test) -> list[str]:
        """The list that a test's lines go in."""
        return self._lines.setdefault(test, [])

    def close(self) -> None:
        """Gives each test its lines as details, and their headline as its message if it has none."""
        for test, lines in self._lines.items():
            test.message = test.message or headline(lines)
            heading = [test.details] if test.details else []
            test.details = "\n".join(heading + lines)


def headline(lines: Iterable[str]) -> str | None:
    """The first line of a trace. If that only leads up to the message, as "AssertionError:" does, the next ones too."""
    words: list[str] = []
    for line in islice(filter(None, map(str.strip, lines)), _LINES_OF_A_HEADLINE):
        if words and (line.startswith("at ") or not words[0].endswith(":")):
            break
        words.append(line)
    return " ".join(words).removesuffix(":") or None


def exception_line(lines: Iterable[str]) -> str | None:
    """The last exception in a chain of Python's tracebacks: the first line with no indent after its frames."""
    exception = None
    expects_traceback = True
    is_in_frames = False
    for line in lines:
        line = line.removeprefix("  | ")  # the margin of an exception group
        if line.startswith(("During handling of the above", "The above exception was")):
            expects_traceback = True
        elif expects_traceback and line.startswith('  File "'):
            is_in_frames = True
        elif is_in_frames and line and not line.startswith(" "):
            exception = line
            expects_traceback = is_in_frames = False
    return exception


def telling_line(lines: Sequence[str]) -> str | None:
    """The line of a test's output that is likeliest to say what went wrong."""
    for pattern in _TELLING:
        for line in lines:
            head = line[:_LONGEST_SEARCHED]
            if re.search(pattern, head) and not re.match(_NOISE, head) and not _has_passed(head):
                return line.strip()
    return None


def last_word(lines: Sequence[str]) -> str | None:
    """A failed program's telling line, or else its last, unless that is of a check that passed."""
    last = next(filter(str.strip, reversed(lines)), "")
    return telling_line(lines) or (None if _has_passed(last[:_LONGEST_SEARCHED]) else last.strip() or None)


def _has_passed(line: str) -> bool:
    return re.match(_PASSED, line) is not None and not re.search(r"\bFAIL", line)
