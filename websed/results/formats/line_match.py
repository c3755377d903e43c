"""For a follower, which is given whole lines."""

from __future__ import annotations

import re

from websed.results.log_format import LONGEST_MATCHED, Found


def match(pattern: str, line: str) -> Found | None:
    """As a rule matches: from the start, and on no more of the line than is safe."""
    return re.match(pattern, line[:LONGEST_MATCHED])
