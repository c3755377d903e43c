"""What every format has in common."""

from __future__ import annotations

from typing import ClassVar

from websed.limits import Budget
from websed.results.findings import Findings


class Format:
    """Reads one document. Derive from `LogFormat`, `XmlFormat` or `JsonFormat`."""

    # How the tool is called in a sentence.
    title: ClassVar[str]
    # Whether a pass with no name may stand for a whole package or task.
    counts_groups: ClassVar[bool] = False

    def __init__(self, name: str, findings: Findings, budget: Budget) -> None:
        self.name = name
        self.findings = findings
        self.budget = budget
