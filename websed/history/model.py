"""What a history holds, apart from how it is stored."""

from __future__ import annotations

from typing import NamedTuple

from websed.errors import EmptyRun, Miss, NotFound, SourceError
from websed.results.model import Counts, Evidence, Fault

# A test's `test`, `suite`, `name` and `format`.
Name = tuple[str | None, ...]
NAME_FIELDS = ("test", "suite", "name", "format")
# A test's place in its part, and its `kind`, `message` and `details`.
Note = tuple[int, str | None, str | None, str | None]
NOTE_FIELDS = ("kind", "message", "details")

# The narrowest class comes first.
ERRORS = {"missing": NotFound, "empty": EmptyRun, "unreadable": SourceError, "miss": Miss}


class Heading(NamedTuple):
    """All that is known of a document but its tests. These are the columns of the table `documents`."""

    run: str
    platform: str
    shard: str
    attempt: str
    fields: dict[str, str]
    path: str
    within: str | None = None
    is_followed: bool = False
    url: str | None = None
    time: float | None = None
    is_file_time: bool = False
    records: int = 0
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    fault: str | None = None
    is_log: bool = False
    is_rough: bool = False
    covered: int | None = None
    lines: int | None = None
    error_kind: str | None = None
    error: str | None = None

    @property
    def evidence(self) -> Evidence:
        counts = Counts(self.passed, self.failed, self.skipped)
        coverage = None if self.covered is None or self.lines is None else (self.covered, self.lines)
        return Evidence(counts, Fault(self.fault) if self.fault else None, self.is_log, self.is_rough, coverage)

    @property
    def is_absent(self) -> bool:
        """Whether it is no more than what a deleted log leaves behind: a dead link, or a folder's other files."""
        is_side_file = self.within is not None and self.fault == Fault.NO_RESULTS.value
        return is_side_file or self.error_kind in ("missing", "empty", "unreadable")


class Part(NamedTuple):
    """Some tests of one document."""

    repeats: int  # how many times they stand there
    is_fault: bool  # whether this is the document's broken record
    names: bytes
    results: bytes
    notes: list[Note]


class KeptDocument(NamedTuple):
    heading: Heading
    parts: list[Part]
