"""What the formats of Maven, Gradle, Ant and dotnet share."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

from websed.results.model import Test, Totals

COUNT = r"[0-9]{1,9}"
# Java writes numbers as the locale does: 0.5, 0,5 or 1,234.5
SECONDS = r"[0-9][0-9.,]{0,15}"
_LINES_OF_A_HEADLINE = 6


def seconds(text: str) -> float | None:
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
