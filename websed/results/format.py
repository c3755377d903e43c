"""What every format has in common."""

from __future__ import annotations

import re
from typing import Any, ClassVar

from websed.limits import Budget
from websed.results.model import Findings, Run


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


# A format that is one JSON object or list, which is parsed whole.


class JsonFormat(Format):
    # A pattern that the start of such a file holds, and that of no other.
    sign: ClassVar[str]
    # Its first character: "[" if the report is a list.
    opener: ClassVar[str] = "{"
    # If set, the document may be several reports with this between them. Each is read, and freed, in turn.
    separator: ClassVar[bytes | None] = None
    # Of the report that is being read, if it is one of several.
    file_name = ""

    @classmethod
    def evidence_in(cls, head: str) -> str | None:
        """The words that show a document with this start to be of this format."""
        found = re.search(cls.sign, head) if head.startswith(cls.opener) else None
        return " ".join(found[0].split()) if found else None

    def read(self, report: Any, run: Run) -> None:
        """Adds the tests, numbered from 1 as their lines, and ends the run.

        Where the report is not of the shape that is expected, any lookup or type error means that it is broken.
        """
        raise NotImplementedError

    def close(self, run: Run) -> None:
        """After the last report. A format with a `separator` ends its run here."""
