"""What the steps of a stage know of its documents."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING

from websed.errors import Miss, WebSedError
from websed.records.batch import UNLISTED
from websed.records.clock import iso_time
from websed.records.values import Value
from websed.runs.fields import Fields, text_of

if TYPE_CHECKING:
    from websed.results.findings import Evidence, Fault

_SUCCESSES = ("success", "successful", "succeeded", "passed", "ok")


def job_has_succeeded(fields: Fields) -> bool:
    return text_of(fields, "outcome").lower() in _SUCCESSES


class DocumentFacts:
    def __init__(self, number: int, path: str, fields: Fields, within: str | None, is_followed: bool) -> None:
        self.number = number  # as a record's origin holds it
        self.path = path
        self.fields = fields  # from its path, or inherited
        self.within = within  # its path in the folder or archive that was searched, if it was found so
        self.is_followed = is_followed
        self.run = text_of(fields, "run")
        self.platform = text_of(fields, "platform")

        # These are known once it is finished.
        self.url: str | None = None
        self.time: float | None = None
        self.has_file_time = False  # whether that is all there is to its time
        self.has_records = False  # before any step
        self.values: dict[str, Value] = {}  # those that steps read of it
        self.evidence: Evidence | None = None
        self.error: WebSedError | None = None  # only a block that can show it as a broken record goes on after one

    @property
    def is_broken(self) -> bool:
        return bool(self.error or self.fault)

    @property
    def fault(self) -> Fault | None:
        return self.what_is_left_of(self.evidence.fault if self.evidence else None)

    def what_is_left_of(self, fault: Fault | None) -> Fault | None:
        """Of a fault that it shows by itself, given its job's outcome."""
        return fault.after_success() if fault and job_has_succeeded(self.fields) else fault

    def require_own_tests(self) -> None:
        """For a block that finds tests by its own patterns, where no view vouches for the document."""
        if not self.has_records and not self.error:
            self.error = Miss("no test was found in it")

    def as_record(self) -> dict[str, Value]:
        """The fields that each of its records has."""
        return with_built_in_fields(self.fields, self.path, self.url, self.time)


def with_built_in_fields(fields: Fields, path: str, url: str | None, time: float | None) -> dict[str, Value]:
    built_in = {"_path": path, "_url": url, "_time": iso_time(time)}
    return {**fields, **{UNLISTED + name: value for name, value in built_in.items()}}


def by_run(documents: Iterable[DocumentFacts]) -> Iterator[list[DocumentFacts]]:
    """Those of each run in turn, since they are read run by run."""
    return (list(run) for _, run in groupby(documents, key=lambda document: document.run))


def newest_of(documents: Iterable[DocumentFacts]) -> DocumentFacts | None:
    """Of those that are equally new, the last."""
    return max(documents, key=lambda document: (document.time or 0, document.number), default=None)
