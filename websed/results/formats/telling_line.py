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
_NOISE = r"(?i)\s*(?:===|___|---|\[  |looks like )|.*pass:[0-9]+ fail:[0-9]"
_LONGEST_SEARCHED = 400


def telling_line(lines: Sequence[str]) -> str | None:
    """The one that is likeliest to say what went wrong."""
    for pattern in _TELLING:
        for line in lines:
            head = line[:_LONGEST_SEARCHED]
            if re.search(pattern, head) and not re.match(_NOISE, head):
                return line.strip()
    return None
