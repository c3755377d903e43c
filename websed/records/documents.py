"""What is known of a block's documents beside their records: where each belongs, when it was made, and how it fared.

Documents that share the field `run` form a run. A block's `@newest`, `@order`, `@fresh` and `@expect` are about those.
"""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from websed.errors import WebSedError
from websed.records.batch import UNLISTED
from websed.records.copies import StoredCopy
from websed.records.environment import iso_time, now
from websed.records.labels import COMMIT, Claim, Label
from websed.records.values import Column, Value, shown

# What a document has from its path, or from the record whose link led to it.
Fields = Mapping[str, Value]

# These pass through a @follow even if nothing below it names them.
ALWAYS_INHERITED = ("run", "platform", "shard", "attempt", "outcome", "optional", "_time")
_NOT_OF_PLATFORM = ("run", "shard", "attempt")
_SUCCESSES = ("success", "successful", "succeeded", "passed", "ok")

HOUR = 3600
DAY = 24 * HOUR
_FURTHEST_WEST = 12 * HOUR  # behind UTC


class Dated(NamedTuple):
    """When a document or a run was made."""

    seconds: float
    is_file_time: bool = False  # and so may only say when it was copied
    has_zone: bool = True  # if not, `seconds` takes it for UTC
    position: int | None = None  # of a stored run, in the order of first storing

    @property
    def leeway(self) -> float:
        """How much later it may really have been."""
        return 0 if self.has_zone else _FURTHEST_WEST


class DocumentFacts:
    """One document of a stage, as its steps see it."""

    def __init__(self, number: int, path: str, fields: Fields, within: str | None, is_followed: bool) -> None:
        self.number = number  # as a record's origin holds it
        self.path = path
        self.fields = fields
        self.within = within  # its path in the folder or archive that was searched, if it was found so
        self.is_followed = is_followed
        self.run = text_of(fields, "run")
        self.platform = text_of(fields, "platform")
        self.shard = text_of(fields, "shard")

        # These are known once it is finished.
        self.url: str | None = None
        self.dated: Dated | None = None
        self.claims: Sequence[Claim] = ()  # for labels: those of its content, and those that were stored with it
        self.copies: Sequence[StoredCopy] = ()  # that were read in its place
        self.has_records = False  # before any step
        self.values: dict[str, Value] = {}  # those that steps read of it
        self.evidence: Any = None  # what its view has concluded, for the steps that come with that view
        self.error: WebSedError | None = None  # only a stage that reports gaps goes on after one
        self.failed_gates: list[str] = []  # their messages
        self.is_passed_over = False  # whether a step has found that it says nothing

    @property
    def time(self) -> float | None:
        return self.dated.seconds if self.dated else None

    def take_copies(self, copies: Iterable[StoredCopy]) -> None:
        self.copies = [copy._replace(run=self.run, platform=self.platform) for copy in copies]

    def as_record(self) -> dict[str, Value]:
        """The fields that each of its records has."""
        return with_built_in_fields(self.fields, self.path, self.url, self.time)


class Newest(NamedTuple):
    """`@newest 10`, and `@newest 10 runs`."""

    most: int
    only_runs: bool  # if false, and there is no `run`, it counts documents
    line: int
    stage: int = 0  # in which it is written


class Fresh(NamedTuple):
    """`@fresh 26h`."""

    seconds: float
    line: int


class Expected(NamedTuple):
    """`@expect platform = linux, mac`, and `@expect tests = 500`."""

    field: str
    values: tuple[str, ...]
    line: int

    @property
    def least_tests(self) -> int | None:
        """The floor, if it is one and not a list of a field's values."""
        is_floor = self.field == "tests" and len(self.values) == 1 and self.values[0].isdecimal()
        return int(self.values[0][:18]) if is_floor else None


class Against(NamedTuple):
    """`@against main.db`."""

    text: str
    line: int
    is_argument: bool  # whether a caller gave it, and not a block
    block: Any = None  # that says how to read it, if not the one that names it


class RunOptions(NamedTuple):
    """What a block, or its caller, says about runs."""

    newest: Newest | None = None
    order: str | None = None  # "name" or "time"
    fresh: Fresh | None = None
    expected: tuple[Expected, ...] = ()
    last_run: str | None = None  # later runs are left out
    default_name: str | None = None  # of the one run, if the documents name none
    labels: tuple[Label, ...] = ()
    given_labels: tuple[Claim, ...] = ()  # of the judged run, from the caller
    given_copies: tuple[StoredCopy, ...] = ()  # from which the caller has just filled the history that it reads
    stored_labels: tuple[str, ...] = ()  # the names of those in a history that it reads
    repo: str | None = None
    against: Against | None = None
    accept: tuple[tuple[str, ...], ...] = ()  # the words of each @accept

    @property
    def label_names(self) -> tuple[str, ...]:
        """Those of the labels that documents may give."""
        return tuple(dict.fromkeys([COMMIT, *(label.name for label in self.labels)]))

    def over(self, defaults: RunOptions) -> RunOptions:
        """These options, with the defaults for those that are not given."""
        return RunOptions._make(own or default for own, default in zip(self, defaults))


class OtherRuns(NamedTuple):
    """What is known of the runs that a stage leaves out, and of how sure their order is."""

    names: Sequence[str] = ()  # of all that were seen, the chosen ones too
    earlier: Sequence[DocumentFacts] = ()  # of those just before the chosen ones. They may not have been read
    tests: Mapping[int, Column] = {}  # the names in each of those that is of a shard, by its number
    has_earlier: bool = False
    has_later: bool = False
    # Where names may mislead: the runs that could be newer than the last, and that one, with the times at hand.
    rivals: Mapping[str, Dated | None] = {}
    base: Any = None  # what the gathering step has made of @against
    copies: Sequence[StoredCopy] = ()  # among the listings, and the lists of links, that led to the stage's documents


def text_of(fields: Fields, name: str) -> str:
    """A field as text, which is empty if it is absent."""
    return shown(fields.get(name, fields.get(UNLISTED + name)))


def of_platform(path_fields: Iterable[str], labels: Container[str]) -> list[str]:
    """Those of these path fields that make up `platform`."""
    return [name for name in path_fields if name not in _NOT_OF_PLATFORM and name not in labels]


def with_platform(path_fields: Mapping[str, str], labels: Container[str]) -> dict[str, Value]:
    """The path fields and `platform`, which is not listed, since it only repeats them."""
    fields: dict[str, Value] = dict(path_fields)
    if names := of_platform(path_fields, labels):
        key = "platform" if "platform" in fields else UNLISTED + "platform"
        fields[key] = "/".join(path_fields[name] for name in names)
    return fields


def with_built_in_fields(fields: Fields, path: str, url: str | None, time: float | None) -> dict[str, Value]:
    built_in = {"_path": path, "_url": url, "_time": iso_time(time)}
    return {**fields, **{UNLISTED + name: value for name, value in built_in.items()}}


def job_has_succeeded(fields: Fields) -> bool:
    """Whether the document's `outcome` says so."""
    return text_of(fields, "outcome").lower() in _SUCCESSES


def job_has_failed(fields: Fields) -> bool:
    """Whether the document has an `outcome`, and it is anything but success."""
    return bool(text_of(fields, "outcome")) and not job_has_succeeded(fields)


def by_run(documents: Iterable[DocumentFacts]) -> Iterator[list[DocumentFacts]]:
    """The documents of each run in turn, since they are read run by run."""
    return (list(run) for _, run in groupby(documents, key=lambda document: document.run))


def newest_of(documents: Iterable[DocumentFacts]) -> DocumentFacts | None:
    """The newest document: of those that are equally new, the last."""
    return max(documents, key=lambda document: (document.time or 0, document.number), default=None)


def latest_time(times: Iterable[Dated | None]) -> Dated | None:
    """A run's time, from those of its documents. What they say counts for more than a file's time."""
    return max(filter(None, times), key=lambda time: (not time.is_file_time, time.seconds), default=None)


def is_in_future(dated: Dated, clock: float) -> bool:
    """Whether it is so far ahead of the clock that it says nothing."""
    return dated.seconds > clock + DAY


def staleness(dated: Dated | None, allowed: float, needs_time: bool) -> str | None:
    """What is wrong with the age of something, as the end of a sentence about it. None if it is fresh."""
    if allowed == math.inf:
        return None
    if dated is None or is_in_future(dated, now()):
        problem = "is dated in the future" if dated else "has no time"
        return f"{problem}, so it may be old" if needs_time else None
    age = now() - dated.seconds
    if age <= allowed + dated.leeway:
        return None
    from websed.records.times import duration_text

    return f"is {duration_text(age)} old"
