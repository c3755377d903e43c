"""For tools that give a test's output, and no message."""

from __future__ import annotations

import re
from collections.abc import Sequence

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
