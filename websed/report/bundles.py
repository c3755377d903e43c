"""Documents and their tests as a store holds them. docs/architecture.md describes the format.

A *bundle* is one row of the store: one document, or all the sound report files of one run, platform and shard, since
Surefire writes thousands a night. Its tests are cut into *parts* of compressed columns. A bundle may have been made by
anyone, so all that is unpacked is checked.
"""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property, lru_cache, partial
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from websed.errors import EmptyRun, Miss, NotFound, SourceError, WebSedError
from websed.limits import Limits
from websed.masking import without_credentials
from websed.records.batch import UNLISTED, Batch, check_held, merged
from websed.records.documents import Dated
from websed.records.environment import iso_time
from websed.records.labels import FIELD, Claim
from websed.records.memo import ColumnMemo
from websed.records.values import Column, are_numbers_below, natural_key, shown, texts
from websed.report.columns import (
    PACKED_DETAILS,
    PackedText,
    PackedTexts,
    Sparse,
    damaged,
    in_blocks,
    pack,
    sparse,
    true_rows,
    unpack,
)
from websed.report.model import TIME_OF_FILE
from websed.results.model import Counts, Evidence, Fault
from websed.results.reading.records import FAULT, HEADLINE, LINE, WORDS

# The narrowest class comes first.
ERRORS = {"missing": NotFound, "empty": EmptyRun, "unreadable": SourceError, "miss": Miss}

_MOST_TESTS = 4096  # in a part
_PARTS_OF_A_NIGHT = 32  # whose names are remembered, for the next night
_LONGEST_SECONDS = 1e200  # a sum of longer ones might overflow
_YEAR_10000 = 253_402_300_800
_FILE = UNLISTED + "number of file"

Check = Callable[[Column], bool]


def _of_types(*types: type) -> Check:
    return lambda column: set(map(type, column)).issubset(types)


def _among(*values: object) -> Check:
    return lambda column: _is_text(column) and set(column).issubset(values)


def _within(low: float, high: float, *types: type) -> Check:
    def holds(column: Column) -> bool:
        if not set(map(type, column)).issubset(types):
            return False
        numbers = list(filter(None, column))
        return not numbers or (low <= min(numbers) and max(numbers) < high)

    return holds


def _whole_numbers(*types: type) -> Check:
    def holds(column: Column) -> bool:
        with suppress(TypeError, OverflowError):
            return bool(array("I", column))  # the quick way, for the usual case
        return _within(0, 2**63, *types)(column)

    return holds


_NONE = type(None)
_is_text = _of_types(str, _NONE)
_is_truth = _of_types(bool)
_is_count = _whole_numbers(int)
_is_count_or_absent = _whole_numbers(int, _NONE)
_is_fault = _among(None, *(fault.value for fault in Fault))

_NAME_COLUMNS = dict.fromkeys(("test", "suite", "name", "format"), _is_text)
_RESULT_COLUMNS: dict[str, Check] = {
    "status": _among(*WORDS["status"]),
    "kind": _is_text,
    "duration": partial(are_numbers_below, size=_LONGEST_SECONDS),
    "message": _is_text,
    "details": _is_count_or_absent,  # its place in the part's list of them
    "line": _is_count_or_absent,
    "file": _is_count,
    "fault": _is_fault,
    HEADLINE: _is_text,
}
_ABSENT: Any = {"usual": None, "rows": [], "values": []}


class File(NamedTuple):
    """All that is stored of a document, but its tests."""

    path: str
    url: str | None = None
    within: str | None = None
    is_followed: bool = False
    time: float | None = None
    is_file_time: bool = False
    has_zone: bool = True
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
    failed_gates: str | None = None  # a message on each line
    other_failure: str | None = None

    @classmethod
    def of(cls, path: str, dated: Dated | None, evidence: Evidence, error: WebSedError | None = None) -> File:
        covered, lines = evidence.coverage or (None, None)
        time, is_file_time, has_zone, _ = dated or Dated(0)
        return cls(
            path=path,
            time=min(max(time, 0.0), _YEAR_10000 - 1) if dated else None,
            is_file_time=is_file_time,
            has_zone=has_zone,
            **evidence.counts._asdict(),
            fault=evidence.fault.value if evidence.fault else None,
            is_log=evidence.is_log,
            is_rough=evidence.is_rough,
            other_failure=evidence.other_failure and without_credentials(evidence.other_failure),
            covered=covered,
            lines=lines,
            error_kind=next((word for word, kind in ERRORS.items() if isinstance(error, kind)), None),
            error=without_credentials(error.cause) if error else None,
        )

    @property
    def dated(self) -> Dated | None:
        return None if self.time is None else Dated(self.time, self.is_file_time, self.has_zone)

    @property
    def evidence(self) -> Evidence:
        counts = Counts(self.passed, self.failed, self.skipped)
        coverage = None if self.covered is None or self.lines is None else (self.covered, self.lines)
        fault = Fault(self.fault) if self.fault else None
        gates = tuple((self.failed_gates or "").splitlines())
        return Evidence(
            counts, fault, self.is_log, self.is_rough, coverage, failed_gates=gates, other_failure=self.other_failure
        )

    @property
    def exception(self) -> WebSedError | None:
        return ERRORS[self.error_kind](self.error or "") if self.error_kind else None

    @property
    def is_sound_report(self) -> bool:
        """Whether nothing but its tests bears on a verdict, so that it can share a bundle."""
        is_plain = (
            not (self.fault or self.error_kind or self.is_log or self.failed_gates or self.other_failure)
            and self.lines is None
        )
        return is_plain and bool(self.passed or self.failed or self.skipped)


_FILE_COLUMNS: dict[str, Check] = {
    "path": _of_types(str),
    **dict.fromkeys(("url", "within", "error", "failed_gates", "other_failure"), _is_text),
    **dict.fromkeys(("is_followed", "is_file_time", "has_zone", "is_log", "is_rough"), _is_truth),
    **dict.fromkeys(("passed", "failed", "skipped"), _is_count),
    **dict.fromkeys(("covered", "lines"), _is_count_or_absent),
    "time": _within(0, _YEAR_10000, int, float, _NONE),
    "fault": _is_fault,
    "error_kind": _among(None, *ERRORS),
}


class Heading(NamedTuple):
    """Where a document belongs."""

    run: str
    platform: str
    fields: tuple[tuple[str, str], ...]  # its path fields, and those that it inherits, but for `run`
    claims: tuple[Claim, ...] = ()  # for its labels and its repository

    def with_labels(self, names: Container[str]) -> Heading:
        """The heading with these fields as labels. One that was stored as a part of its platform leaves that."""
        claimed = {claim.name for claim in self.claims if claim.origin == FIELD}
        moved = {name: value for name, value in self.fields if name in names and name not in claimed}
        if not moved:
            return self
        parts = self.platform.split("/")
        for value in moved.values():
            if value in parts:
                parts.remove(value)
        platform = "/".join(parts)
        fields = tuple((name, platform if name == "platform" else value) for name, value in self.fields)
        claims = {*self.claims, *(Claim.of(name, value, FIELD) for name, value in moved.items())}
        return Heading(self.run, platform, fields, tuple(sorted(claims)))


class Part(NamedTuple):
    """Up to 4,096 tests. A store holds equal `names` once, since most nights have those of the night before."""

    names: bytes
    results: bytes
    details: bytes


class Bundle(NamedTuple):
    heading: Heading
    dated: Dated | None  # of its newest file
    files: bytes
    records: int  # that its parts hold
    parts: list[Part]


class StoredDocument(NamedTuple):
    """One document, outside a bundle."""

    heading: Heading
    file: File
    tests: Callable[[], Sequence[Batch]] = tuple  # which may have to be unpacked first


def bundled(documents: Iterable[StoredDocument], limits: Limits) -> list[Bundle]:
    """The bundles that hold these documents."""
    groups: dict[object, list[StoredDocument]] = {}
    for number, document in enumerate(documents):
        file = document.file
        kind = document.heading, file.is_followed, file.within is None, file.is_file_time, file.has_zone
        groups.setdefault(kind if file.is_sound_report else number, []).append(document)
    bundles = []
    for group in groups.values():
        group.sort(key=lambda document: natural_key(document.file.path))
        packer = Packer(limits)
        for number, document in enumerate(group):
            for batch in document.tests():
                packer.add(batch, number)
        bundles.append(packer.bundle(group[0].heading, [document.file for document in group]))
    return bundles


class Packer:
    """Packs tests into parts as they come. Their statuses and durations must be plain by now."""

    def __init__(self, limits: Limits) -> None:
        self.packed_bytes = 0
        self._limits = limits
        self._parts: list[Part] = []
        self._waiting: list[Batch] = []
        self._waiting_tests = 0
        self._records = 0

    def add(self, tests: Batch, file: int | list[int] = 0) -> None:
        """`file` is the number of their file in the bundle, or that of each test's."""
        self._waiting.append(tests.plus({_FILE: file if isinstance(file, list) else [file] * tests.size}))
        self._waiting_tests += tests.size
        self._records += tests.size
        if self._waiting_tests >= _MOST_TESTS:
            self._pack(self._waiting_tests - self._waiting_tests % _MOST_TESTS)

    def bundle(self, heading: Heading, files: Sequence[File]) -> Bundle:
        self._pack(self._waiting_tests)
        newest = max(files, key=lambda file: file.time or 0)
        columns = dict(zip(File._fields, map(list, zip(*files))))
        return Bundle(heading, newest.dated, _packed_columns(columns), self._records, self._parts)

    def _pack(self, count: int) -> None:
        """Packs that many of the waiting tests. Parts then end at the same tests, however the batches did."""
        tests = merged(self._waiting, self._limits)
        self._waiting, self._waiting_tests = [tests.slice(count, tests.size)], tests.size - count
        for start in range(0, count, _MOST_TESTS):
            own = tests.slice(start, min(start + _MOST_TESTS, count))
            details = own.column("details")
            detailed = true_rows(details)
            cuts = [group[0] for group in in_blocks(detailed, (len(shown(details[row])) for row in detailed))][1:]
            for first, end in pairwise([0, *cuts, own.size]):
                self._parts.append(_part_of(own.slice(first, end) if cuts else own))
                self.packed_bytes += sum(map(len, self._parts[-1]))


def _part_of(tests: Batch) -> Part:
    details = tests.column("details")
    places: Column = [None] * tests.size
    rows = true_rows(details)
    if len(rows) + details.count(None) < tests.size:  # a block's own may be empty
        rows = [row for row, value in enumerate(details) if value is not None]
    for place, row in enumerate(rows):
        places[row] = place
    durations = tests.column("duration")
    if not are_numbers_below(durations, _LONGEST_SECONDS):
        durations = [each if each is not None and abs(each) < _LONGEST_SECONDS / 100 else None for each in durations]
    results = {
        "status": tests.column("status"),
        "kind": _texts(tests.column("kind")),
        "duration": durations,
        "message": _texts(tests.column("message")),
        "details": places,
        "line": tests.column("_line"),
        "file": tests.column(_FILE),
        "fault": [fault and fault.value for fault in tests.columns[FAULT]]
        if FAULT in tests.columns
        else [None] * tests.size,
    }
    if any(tests.columns.get(HEADLINE, ())):
        results[HEADLINE] = _texts(tests.column(HEADLINE))
    names = _packed_names(*(tests.column(name) for name in _NAME_COLUMNS))
    return Part(names, _packed_columns(results), pack(_texts([details[row] for row in rows])))


def _texts(column: Column) -> Column:
    """Each value as text, but for those that are absent."""
    if _is_text(column):
        return column
    return [None if value is None else str(text) for value, text in zip(column, texts(column))]


@ColumnMemo
def _packed_names(*columns: Column) -> bytes:
    return _packed_columns(dict(zip(_NAME_COLUMNS, map(_texts, columns))))


def _packed_columns(columns: Mapping[str, Column]) -> bytes:
    written: dict[str, Any] = {"size": len(next(iter(columns.values())))}
    for name, column in columns.items():
        few = sparse(column)
        written[name] = {"usual": few.usual, "rows": [*few.others], "values": [*few.others.values()]} if few else column
    return pack(written)


def _unpacked_columns(block: bytes, checks: Mapping[str, Check], most_rows: float, limits: Limits) -> dict[str, Column]:
    written = unpack(block, limits.held_bytes)
    columns = {}
    try:
        size = written["size"]
        if not 0 < size <= most_rows:
            raise ValueError
        check_held(size, limits)  # a few bytes can claim any number
        for name, check in checks.items():
            column = written[name] if name not in (HEADLINE, "other_failure") or name in written else _ABSENT
            is_sound = check(column if isinstance(column, list) else [column["usual"], *column["values"]])
            if not isinstance(column, list):
                column = Sparse(column["usual"], dict(zip(column["rows"], column["values"]))).expanded(size)
            if len(column) != size or not is_sound:
                raise ValueError
            columns[name] = column
    except (LookupError, TypeError, ValueError):
        raise damaged() from None
    return columns


@lru_cache(maxsize=_PARTS_OF_A_NIGHT)
def _unpacked_names(block: bytes, limits: Limits) -> dict[str, Column]:
    """Night after night has the same names, which are then made, and held, only once."""
    return _unpacked_columns(block, _NAME_COLUMNS, _MOST_TESTS, limits)


class OpenBundle:
    """A bundle whose list of files is unpacked. To a block, it is one document."""

    def __init__(self, bundle: Bundle, limits: Limits) -> None:
        self.heading = bundle.heading
        self._parts = bundle.parts
        self._records = bundle.records
        self._limits = limits
        self._files = _unpacked_columns(bundle.files, _FILE_COLUMNS, math.inf, limits)
        self._count = len(self._files["path"])

    @cached_property
    def file(self) -> File:
        """The bundle as one file: the first one's path, the newest one's time and URL, and the counts of all."""
        times = [time or 0 for time in self._files["time"]]
        newest = self._count - 1 - times[::-1].index(max(times))
        values = {name: column[newest] for name, column in self._files.items()}
        values |= {name: sum(self._files[name]) for name in Counts._fields}
        return File(**values)._replace(path=self._files["path"][0])

    @property
    def paths(self) -> list[str]:
        return self._files["path"]

    @property
    def evidence(self) -> Evidence:
        return self.file.evidence._replace(files=tuple(self._files["within"]))

    def batches(self, wanted: Container[str]) -> Iterator[Batch]:
        """Its tests, as `@view tests` gave them. Unless details are wanted, those stay packed."""
        for tests in self._tests("details" in wanted):
            files = tests.columns.pop(_FILE)
            if self._count > 1:
                tests = tests.plus({name: list(map(own.__getitem__, files)) for name, own in self._of_files.items()})
                if "_time" in wanted:
                    tests = tests.plus({UNLISTED + "_time": tests.columns[TIME_OF_FILE]})
            yield tests

    def documents(self) -> list[StoredDocument]:
        """Each of its files. The tests are unpacked when those of any are first asked for."""

        @cache
        def by_file() -> list[list[Batch]]:
            batches: list[list[Batch]] = [[] for _ in range(self._count)]
            for tests in self._tests(wants_details=True):
                rows: dict[int, list[int]] = {}
                for row, number in enumerate(tests.columns.pop(_FILE)):
                    rows.setdefault(number, []).append(row)
                for number, own in rows.items():
                    batches[number].append(tests.take(own))
            return batches

        files = map(File, *map(self._files.__getitem__, File._fields))
        return [
            StoredDocument(self.heading, file, partial(lambda number: by_file()[number], number))
            for number, file in enumerate(files)
        ]

    @cached_property
    def _of_files(self) -> dict[str, Column]:
        """The columns that say which file a test is from."""
        times = list(map(cache(iso_time), (time and time // 1 for time in self._files["time"])))
        return {UNLISTED + "_path": self._files["path"], UNLISTED + "_url": self._files["url"], TIME_OF_FILE: times}

    def _tests(self, wants_details: bool) -> Iterator[Batch]:
        """With the number of each one's file. A batch is of one format, or is a broken record, as the guards expect."""
        most_bytes = self._limits.held_bytes
        size = 0
        for part in self._parts:
            columns = _unpacked_columns(part.results, _RESULT_COLUMNS, _MOST_TESTS, self._limits)
            names = _unpacked_names(part.names, self._limits)
            faults, details = columns.pop("fault"), columns.pop("details")
            if not any(columns[HEADLINE]):
                del columns[HEADLINE]
            if len(names["test"]) != len(faults) or max(columns["file"]) >= self._count:
                raise damaged()
            if details.count(None) < len(details):
                packed = PackedTexts(part.details, most_bytes)
                details = [None if place is None else PackedText(packed, place) for place in details]
            if wants_details:
                details = [each and each.text() for each in details]
            columns[LINE], columns[_FILE] = columns.pop("line"), columns.pop("file")
            tests = Batch(len(faults), names | columns | {"details" if wants_details else PACKED_DETAILS: details})
            size += tests.size
            check_held(size, self._limits)
            formats = names["format"]
            if not any(faults) and formats.count(formats[0]) == tests.size:
                yield tests
                continue
            start = 0
            for (fault, _), rows in groupby(zip(faults, formats)):
                own = tests.slice(start, start := start + len(list(rows)))
                yield own.plus_constants({FAULT: Fault(fault)}) if fault else own
        if size != self._records:
            raise damaged()
