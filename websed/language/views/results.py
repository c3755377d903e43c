"""`@view junit`, `@view coverage` and `@view errors`: the records of test and coverage reports, and why a job failed.

The formats are read in `websed/results/`, by the same readers as for `@view tests`. These views only name the fields.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from operator import attrgetter

from websed.errors import Miss
from websed.language.views.base import View, ViewInput
from websed.language.views.kinds import HEAD_SIZE, JUNIT, Kind, wrong_kind
from websed.masking import without_credentials
from websed.matching.xml import BadXml
from websed.records.batch import UNLISTED, Batch
from websed.records.values import Column
from websed.results.coverage import HEAD_BYTES, READERS, coverage_format
from websed.results.formats.general.junit import Cases, JunitReader

_COVERAGE = Kind("a coverage report of Cobertura, JaCoCo or lcov", "coverage", "")


class JunitView(View):
    """`@view junit`: a record for each test case in the XML of pytest, Surefire, Gradle and their like, streamed."""

    fields = ("suite", "classname", "name", "time", "status", "message", "details")
    words = {"status": ("passed", "failed", "error", "skipped")}
    is_markup = True

    def records(self, given: ViewInput) -> Iterator[Batch]:
        reader = JunitReader(given.budget)
        head = b""
        has_records = False
        try:
            for chunk in given.chunks:
                head = head or chunk.data.lstrip()[:HEAD_SIZE]
                reader.xml.feed(chunk.data)
                batch = _batch(reader.take())
                has_records |= batch.size > 0
                yield batch
            reader.xml.close()
        except BadXml as error:
            raise wrong_kind(JUNIT, head.decode(errors="replace"), error.cause) from None
        batch = _batch(reader.take())
        yield batch

        if has_records or batch.size:
            return
        if not reader.has_suite:
            raise wrong_kind(JUNIT, head.decode(errors="replace"), "it has no testsuite")
        if not given.has_require:
            mend = "the run may have broken before its tests; @require ^ accepts that"
            raise Miss("the report has no test cases", mend)


class CoverageView(View):
    """`@view coverage`: a record for each source file in a report of line coverage."""

    fields = ("file", "covered", "lines")
    is_markup = True
    searches = True

    def records(self, given: ViewInput) -> Iterator[Batch]:
        pieces = (chunk.clean().data for chunk in given.chunks)
        start = b""
        for piece in pieces:
            start += piece
            if len(start) >= HEAD_BYTES:
                break
        head = start[:HEAD_BYTES].decode(errors="replace")
        format = coverage_format(head)
        if format is None:
            if given.is_searched:
                return
            raise wrong_kind(_COVERAGE, head)

        reader = READERS[format](given.budget)
        given.notes.explanation.append(f"coverage, as {reader.title}")
        for piece in chain([start], pieces):
            reader.feed(piece)
        reader.close()

        rows = list(reader.files())
        if not rows and not given.has_require:
            raise Miss("the report covers no files", "nothing may have been measured; @require ^ accepts that")
        yield from Batch(len(rows), dict(zip(self.fields, map(list, zip(*rows))))).in_parts()


class ErrorsView(View):
    """`@view errors`: a record for each passage that says why a log's job failed, and none if it plainly succeeded."""

    fields = ("line", "text", "headline")
    may_give_nothing = True

    def records(self, given: ViewInput) -> Iterator[Batch]:
        from websed.results.reading.why import explain_log

        if passages := explain_log(given.chunks, budget=given.budget):
            columns: dict[str, Column] = dict(zip(self.fields, map(list, zip(*passages))))
            yield Batch(len(passages), columns | {UNLISTED + "_line": columns["line"]})


def _batch(cases: Cases) -> Batch:
    """The reader's cases as records, with their credentials masked."""
    size = len(cases.lines)
    statuses: Column = ["passed"] * size
    messages: Column = [None] * size
    details: Column = [None] * size
    for row, outcome in cases.outcomes.items():
        statuses[row] = outcome.status
        messages[row] = outcome.message or None
        details[row] = "\n\n".join(outcome.details) or None
    columns: dict[str, Column] = {
        "suite": _masked(list(map(attrgetter("name"), cases.suites))),
        "classname": _masked(cases.classes),
        "name": _masked(cases.names),
        "time": cases.times,
        "status": statuses,
        "message": _masked(messages),
        "details": _masked(details),
        UNLISTED + "_line": cases.lines,
    }
    return Batch(size, columns)


def _masked(column: Column) -> Column:
    """The texts without their credentials. Few columns hold any, which one search of them all shows."""
    joined = "\n".join(filter(None, column))
    if without_credentials(joined) == joined:
        return column
    masked = {text: without_credentials(text) for text in set(column) if text}
    return list(map(masked.get, column, column))
