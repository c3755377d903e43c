"""For tools that let two tests of one run have the same name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from websed.results.model import Test


def number_repeats(tests: Iterable[Test]) -> None:
    """The second `adds` becomes `adds (2)`."""
    seen: Counter[str] = Counter()
    for test in tests:
        if name := test.test:
            seen[name] += 1
            if seen[name] > 1:
                test.test = f"{name} ({seen[name]})"
