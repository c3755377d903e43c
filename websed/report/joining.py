"""Reads many small JUnit files as one document, since Surefire and Gradle write one for each class.

To take a document through a block costs far more than to parse ten tests. So the files with nothing unusual in them go
straight to the JUnit reader, and into one bundle, such as `--keep` would make of them. Each of the others is read as
any document is. The cache keeps the bundle for as long as none of the files changes.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import cast

from websed.errors import Miss
from websed.limits import Budget
from websed.matching.chunks import with_line_feeds
from websed.records.documents import Dated, is_in_future
from websed.records.environment import Environment
from websed.records.labels import PROPERTY, Claim, Label
from websed.records.order import no_later_than_name
from websed.records.times import unix_time
from websed.records.values import Column
from websed.report.bundles import Bundle, File, Heading, OpenBundle, Packer
from websed.report.cache import CacheEntry
from websed.report.guards import Masker
from websed.report.history import StoredSource
from websed.results.formats.general.junit import Junit
from websed.results.model import Findings, TestColumns
from websed.results.reading.records import of_tests
from websed.settings import Settings
from websed.sources.base import SmallFiles, Source
from websed.sources.block_secrets import has_block
from websed.sources.document import Fingerprint, has_settled, relative_url

_PLAIN_START = re.compile(
    rb"""(?:<\?xml version=["']1\.[01]["'](?: encoding=["'](?i:utf-8)["'])?(?: standalone="(?:yes|no)")? ?\?>)?"""
    rb"""\s*+<(testsuites?)(?:\s++[\w:.-]++="[^"<]*+")*+\s*+>\s*+"""
)


class JoinedReports:
    """Reads some small files, or takes their bundle from the cache or from a worker."""

    def __init__(self, files: SmallFiles, labels: Sequence[Label], settings: Settings) -> None:
        self.packed: object = None
        self._files = files
        self._labels = labels
        self._settings = settings

    def is_filled(self) -> bool:
        entry = self._entry()
        return bool(entry and entry.is_filled())

    def sources(self, environment: Environment) -> list[Source]:
        source = self._as_source(cast(Bundle, self.packed)) if self.packed else self._cached_or_read(environment)
        if source is None:
            return list(self._files.joined)
        return [source, *(each for each in self._files.joined if each.path not in source.paths)]

    def _cached_or_read(self, environment: Environment) -> _Joined | None:
        entry = self._entry()
        if entry and (bundle := entry.bundle()):
            with entry.ignoring_faults():
                return self._as_source(bundle)
        joining = _Joining(self._labels, environment, self._files.run)
        for file, path, within, is_screened in self._files.entries:
            with suppress(OSError, Miss):  # whoever reads the file by itself meets this again
                joining.add(os.path.join(self._files.folder, file), path, within, is_screened)
        if not (bundle := joining.bundle()):
            return None
        if entry:  # a file that has changed meanwhile has another fingerprint from now on
            entry.add(bundle)
        return self._as_source(bundle)

    def _entry(self) -> CacheEntry | None:
        """None if there is no cache, or a change to some file might not show."""
        if not self._settings.cache_bytes:
            return None
        try:
            statuses = [os.stat(os.path.join(self._files.folder, file)) for file, *_ in self._files.entries]
        except OSError:
            return None
        if not has_settled(max(statuses, key=lambda status: status.st_ctime)):
            return None
        identity = [tuple(Fingerprint.of(status)) for status in statuses], [each[1:] for each in self._files.entries]
        return CacheEntry((identity, self._files.run), self._labels, self._settings)

    def _as_source(self, bundle: Bundle) -> _Joined:
        self.packed = bundle
        return _Joined(OpenBundle(bundle, self._settings.limits), self._files.joined)


class _Joined(StoredSource):
    """The bundle of those of the files that could be joined."""

    def __init__(self, bundle: OpenBundle, files: Sequence[Source]) -> None:
        super().__init__(bundle)
        self.paths = set(bundle.paths)
        self.joined = [each for each in files if each.path in self.paths]
        self.within = bundle.file.within
        self.dated = bundle.file.dated
        self.claims = bundle.heading.claims


class _Joining:
    """Collects the tests of the files that are whole, have tests, and show nothing else."""

    def __init__(self, labels: Sequence[Label], environment: Environment, run: str) -> None:
        self._environment = environment
        self._run = run
        self._files: list[File] = []
        self._tests = TestColumns([], [], [], [], [], {})
        self._file_numbers: list[int] = []  # of each test
        self._properties: dict[str, set[str]] = {label.name: set() for label in labels}
        self._usual_properties = b"", b""  # and the line ends that stand for them

    def add(self, file: str, path: str, within: str | None, is_screened: bool) -> None:
        """Takes the file's tests, unless anything about it is unusual."""
        with open(file, "rb", buffering=0) as stream:
            data = stream.readall()
            modified = os.fstat(stream.fileno()).st_mtime
        start = _PLAIN_START.match(data)
        # A bundle cannot hold a name that is not UTF-8, and its files are known by their names.
        if not start or not path.isprintable() or not _is_plain_text(data) or (is_screened and has_block(data)):
            return
        # Surefire starts each file with the same long list of properties, which need be parsed only once.
        properties, blank = self._usual_properties
        if properties and data.startswith(properties, start.end()):
            data = data[: start.end()] + blank + data[start.end() + len(properties) :]
        else:
            properties = _properties_at(data, start.end())
            blank = b"\n" * with_line_feeds(properties).count(b"\n")
        findings = Findings(wants_passes=True)
        findings.properties = {name: set() for name in self._properties}
        tests = _tests_in(data, start[1].decode(), findings, self._environment.budget)
        if not tests or any(test.kind == "broken" for test in tests.notable.values()):
            return
        if not (dated := self._dated(findings.time, modified)):
            return

        self._usual_properties = properties, blank
        rows = len(self._file_numbers)
        for whole, own in cast(Iterable[tuple[Column, Column]], zip(self._tests[:-1], tests[:-1])):
            whole += own
        self._tests.notable.update((rows + row, test) for row, test in tests.notable.items())
        self._file_numbers += [len(self._files)] * len(tests.test)
        for name, values in findings.properties.items():
            self._properties[name] |= values
        statuses = [test.status for test in tests.notable.values()]
        failed, skipped = statuses.count("failed"), statuses.count("skipped")
        counts = len(tests.test) - failed - skipped, failed, skipped
        self._files.append(File(path, relative_url(path), within, False, *dated[:3], *counts))

    def _dated(self, stated: str | None, modified: float) -> Dated | None:
        """The file's time. None if it is in doubt, or of another kind than that of the others."""
        clock = self._environment.now
        dated = Dated(unix_time(stated), has_zone=stated.endswith("Z")) if stated else Dated(modified, True)
        if dated.seconds < 0 or is_in_future(dated, clock):
            return None
        dated = no_later_than_name(dated, self._run, clock) or dated
        first = self._files[0] if self._files else dated
        return dated if (first.is_file_time, first.has_zone) == (dated.is_file_time, dated.has_zone) else None

    def bundle(self) -> Bundle | None:
        if not self._files:
            return None
        packer = Packer(self._environment.limits)
        packer.add(Masker().masked(of_tests(self._tests, "junit")), self._file_numbers)
        claims = [Claim.of(name, value, PROPERTY) for name, own in self._properties.items() for value in sorted(own)]
        return packer.bundle(Heading("", "", (), tuple(claims)), self._files)


def _is_plain_text(data: bytes) -> bool:
    """Whether it needs no decoding or cleaning, and names no attachment, which must be looked for beside its file."""
    if b"\0" in data or b"[[ATTACHMENT|" in data:
        return False
    return data.isascii() or not re.search("[\ufffd\ufeff]", data.decode(errors="replace"))


def _properties_at(data: bytes, start: int) -> bytes:
    """The element that starts there, if it lists only properties."""
    if not data.startswith(b"<properties>", start):
        return b""
    before, end, _ = data[start:].partition(b"</properties>")
    return before + end if end and before.count(b"<") == before.count(b"<property ") + 1 else b""


def _tests_in(data: bytes, root: str, findings: Findings, budget: Budget) -> TestColumns | None:
    """None if it has no case, and so only its header counts its tests. Raises Miss if the file is not whole."""
    junit = Junit("junit", findings, budget)
    junit.open(root)
    try:
        junit.xml.feed(data)
        junit.xml.close()
        junit.close()
        return cast(TestColumns, junit.run.release()) if junit.run.totals is None else None
    finally:
        junit.run.take_table = None  # it refers back to its format, whose parser should be freed now
