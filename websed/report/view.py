"""`@view tests` and `@view failures`: the results of any test runner, as records."""

from __future__ import annotations

from collections.abc import Iterator

from websed.errors import LimitExceeded, SourceError
from websed.language.views.base import View, ViewInput
from websed.records.batch import Batch
from websed.results.model import Problem
from websed.results.reading import records as batches
from websed.results.reading.document import ResultsDocument, parse_format


class TestsView(View):
    fields = batches.FIELDS
    words = batches.WORDS
    is_markup = True
    searches = True
    gives_tests = True
    _format: str | None = None

    def parse_argument(self, argument: str) -> None:
        self._format = parse_format(argument, self.line)

    def records(self, given: ViewInput) -> Iterator[Batch]:
        if not given.replay:
            return self._read(given)
        tests = given.replay(given.notes)
        return map(_failures_of, tests) if self.gives_only_failures else tests

    def _read(self, given: ViewInput) -> Iterator[Batch]:
        document = ResultsDocument(self._format, given.budget, not self.gives_only_failures, given.path)
        given.notes.new_sift = document.new_sift
        try:
            for chunk in given.chunks:
                yield from document.feed(chunk)
        except LimitExceeded:
            raise
        except SourceError as error:
            given.notes.had_read_error = True
            document.findings.note_damage(Problem(f"It cannot be read: {error.cause}.", 1))
        yield from document.close()
        given.notes.explanation += document.explanation()
        given.notes.time = document.findings.time
        given.notes.evidence = document.evidence()


def _failures_of(tests: Batch) -> Batch:
    return tests.keep([status == "failed" for status in tests.column("status")])


class FailuresView(TestsView):
    """Far quicker on a verbose log, since the lines of the tests that passed are never looked at."""

    text_field = "details"
    gives_only_failures = True
