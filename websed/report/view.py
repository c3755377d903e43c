"""`@view tests` and `@view failures`: any test runner's results as records, from a file, the cache or a history."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, cast

from websed.errors import LimitExceeded, SourceError, WrongBlock
from websed.language.steps.base import GatheringStep, Step
from websed.language.views.base import Cache, Joiner, Stored, View, ViewInput
from websed.limits import Budget
from websed.masking import without_credentials
from websed.records.batch import Batch
from websed.records.documents import Dated, RunOptions
from websed.records.labels import PROPERTY, Claim, Label
from websed.records.times import unix_time
from websed.report.guards import Masker, guarded
from websed.results.model import Problem
from websed.results.reading.document import ResultsDocument, parse_format
from websed.results.reading.records import FIELDS, HEADLINE, WORDS
from websed.settings import Settings
from websed.sources.base import FileSource, SmallFiles, Source
from websed.sources.document import fingerprint

if TYPE_CHECKING:
    from websed.report.history import StoredSource

_LEAST_CACHED_BYTES = 50_000  # a smaller file is read faster than it is looked up
_SQLITE = b"SQLite format 3\0"
_SQLITE_HEADER_BYTES = 100


class TestsView(View):
    fields = (*FIELDS, HEADLINE)
    words = WORDS
    is_markup = True
    searches = True
    reads_to_the_end = True
    _wants_passes = True
    _format: str | None = None

    def parse_argument(self, argument: str) -> None:
        self._format = parse_format(argument, self.line)

    def with_own_steps(self, steps: Sequence[Step]) -> list[Step]:
        judge = next((step for step in steps if isinstance(step, GatheringStep)), None)
        if judge and not self._wants_passes:
            raise WrongBlock(f"@{judge.name} needs the tests that passed too", "write @view tests", self.line)
        return guarded(steps, judge, self.line)

    def stored_in(self, source: Source, is_alone: bool, runs: RunOptions | None, budget: Budget) -> Stored | None:
        """Another program's database counts if it stands alone, so that it is refused as such."""
        header = _start_of(source.file) if source.file and source.within is None else b""
        if len(header) < _SQLITE_HEADER_BYTES or not header.startswith(_SQLITE) or not (is_alone or b"WSed" in header):
            return None
        from websed.report.history import stored_in

        return stored_in(source, header, runs, budget)

    def cache_for(self, source: Source, labels: Sequence[Label], settings: Settings) -> Cache | None:
        if not source.file or source.is_stored or not settings.cache_bytes:
            return None
        taken = fingerprint(source.file, _LEAST_CACHED_BYTES)
        if taken is None:
            return None
        from websed.report.cache import CachedTests

        return CachedTests(source, self, labels, settings, taken)

    def may_join(self, source: Source) -> bool:
        if (
            self._format not in (None, "junit")
            or not isinstance(source, FileSource)
            or not source.path.endswith(".xml")
        ):
            return False
        try:
            status = os.stat(source.file)
        except OSError:
            return False
        return stat.S_ISREG(status.st_mode) and status.st_size < _LEAST_CACHED_BYTES

    def joiner_for(self, files: SmallFiles, labels: Sequence[Label], settings: Settings) -> Joiner:
        from websed.report.joining import JoinedReports

        return JoinedReports(files, labels, settings)

    def records(self, given: ViewInput) -> Iterator[Batch]:
        if not given.parsed:
            return map(Masker().masked, self._read(given))
        tests = cast("StoredSource", given.parsed).records(given)
        return tests if self._wants_passes else map(_failures_of, tests)

    def _read(self, given: ViewInput) -> Iterator[Batch]:
        document = ResultsDocument(self._format, given.budget, self._wants_passes, given.path, given.is_searched)
        given.notes.new_filter = document.new_filter
        properties = document.findings.properties = {name: set() for name in given.labels}
        try:
            for chunk in given.chunks:
                yield from document.feed(chunk)
        except LimitExceeded:
            raise
        except SourceError as error:
            given.notes.had_read_error = True
            document.findings.note_damage(Problem(f"It cannot be read: {error.cause}.", 1))
        yield from document.close()
        given.notes.explanation += map(without_credentials, document.explanation())
        if time := document.findings.time:
            given.notes.dated = Dated(unix_time(time), has_zone=time.endswith("Z"))
        for name, values in properties.items():
            given.notes.claims += [Claim.of(name, value, PROPERTY) for value in sorted(values)]
        given.notes.evidence = document.evidence()


class FailuresView(TestsView):
    """Far quicker on a verbose log, since the lines of the tests that passed are never looked at."""

    text_field = "details"
    _wants_passes = False


def _failures_of(tests: Batch) -> Batch:
    return tests.keep([status == "failed" for status in tests.column("status")])


def _start_of(file: str) -> bytes:
    if not os.path.isfile(file):  # what is read from a pipe is gone
        return b""
    try:
        with open(file, "rb", buffering=0) as stream:
            return stream.read(_SQLITE_HEADER_BYTES)
    except OSError:  # whoever reads the file meets this again
        return b""
