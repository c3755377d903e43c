"""What the steps of a stage know of its documents."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from websed.errors import Miss, WebSedError, WrongBlock, quoted
from websed.limits import Limits
from websed.records.batch import UNLISTED
from websed.records.environment import iso_time
from websed.records.values import Value, shown

if TYPE_CHECKING:
    from websed.results.model import Evidence, Fault
# The fields that say where a document belongs. It has them from its path, or from the record that led to it.

Fields = Mapping[str, Value]

# These pass through a @follow even if nothing below it names them.
ALWAYS_INHERITED = ("run", "platform", "attempt", "outcome", "optional", "_time")
_NOT_OF_PLATFORM = ("run", "shard", "attempt")


def text_of(fields: Fields, name: str) -> str:
    """Empty if it is absent."""
    return shown(fields.get(name, fields.get(UNLISTED + name)))


def of_platform(path_fields: Iterable[str]) -> list[str]:
    return [name for name in path_fields if name not in _NOT_OF_PLATFORM]


def with_platform(path_fields: Mapping[str, str]) -> dict[str, Value]:
    """It is not listed, since it only repeats the fields that it is made of."""
    fields: dict[str, Value] = dict(path_fields)
    if names := of_platform(path_fields):
        key = "platform" if "platform" in fields else UNLISTED + "platform"
        fields[key] = "/".join(path_fields[name] for name in names)
    return fields


# What the steps of a stage know of its documents.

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


# What a block's @newest, @fresh and @expect say.


class Newest(NamedTuple):
    most: int
    only_runs: bool  # if false, and there is no `run`, it counts documents
    line: int
    stage: int = 0  # in which it is written


class Fresh(NamedTuple):
    seconds: float
    line: int


class Expected(NamedTuple):
    field: str
    values: tuple[str, ...]
    line: int


class RunOptions(NamedTuple):
    newest: Newest | None = None
    fresh: Fresh | None = None
    expected: tuple[Expected, ...] = ()

    def over(self, defaults: RunOptions) -> RunOptions:
        return RunOptions(
            self.newest or defaults.newest, self.fresh or defaults.fresh, self.expected or defaults.expected
        )


def parse_newest(text: str, line: int, limits: Limits) -> Newest:
    found = re.fullmatch(r"([1-9][0-9]{0,17})(\s+runs?)?", text)
    if not found:
        raise WrongBlock(f"@newest needs a whole number above 0, not {quoted(text)}", "write @newest 10", line)
    return Newest(int(found[1]), bool(found[2]), line)


def parse_fresh(text: str, line: int, limits: Limits) -> Fresh:
    from websed.records.times import seconds

    if text.lower() == "never":
        return Fresh(math.inf, line)
    length = seconds(text)
    if not length or length < 0 or text.isdecimal():  # a bare 26 is surely not meant as seconds
        raise WrongBlock(f"{quoted(text)} is not a length of time", "write it like 26h or 8d, or write never", line)
    return Fresh(length, line)


def parse_expected(text: str, line: int, limits: Limits) -> Expected:
    field, _, listed = (part.strip() for part in text.partition("="))
    values = tuple(value.strip().strip("\"'") for value in listed.split(","))
    if not re.fullmatch(r"\w+", field) or not all(values):
        raise WrongBlock(f"cannot read {quoted('@expect ' + text)}", "write @expect platform = linux, mac", line)
    return Expected(field, values, line)


class Dated(NamedTuple):
    """When a run or a document was made."""

    seconds: float
    is_file_time: bool
