"""The step that no one writes: it turns what is unreadable or missing into broken records."""

from __future__ import annotations

from collections import Counter
from itertools import takewhile

from websed.language.steps.base import Batches, Step, StepContext
from websed.records.batch import Batch, Schema, Spool
from websed.records.documents import DocumentFacts, by_run
from websed.records.values import Value, texts
from websed.results.formats import is_console_log
from websed.results.model import Counts, Evidence, Fault, Problem
from websed.results.reading.records import FAULT, of_problem
from websed.runs.records import status_of
from websed.runs.review import WITHOUT_RESULTS, Gap, Reviewer, is_optional


def record_of(gap: Gap) -> Batch:
    broken = of_problem(Problem(gap.message, 1), gap.fault, None)
    origin = (gap.document.number,) if gap.document else ()
    return Batch(1, {}, [origin]).plus_constants(gap.fields).plus(broken.columns)


class Gaps(Step):
    finds_gaps = True

    def needs(self, wanted: set[str], given: Schema) -> set[str]:
        return wanted | {"status"}


class GapsInTests(Gaps):
    """Stands first below @view tests, which counts each document's tests itself."""

    needs_records = False  # so that a @let or @check below it can still be the document's

    def run(self, batches: Batches, context: StepContext) -> Batches:
        runs = _OpenRuns(context)
        for batch in batches:
            if batch.size:
                document = context.documents[batch.origins[0][0]]
                yield from runs.close_before(document)
                yield from runs.take(batch, document)
        yield from runs.close_before(None)


class _OpenRuns:
    """Records stream through, but for those that the rest of their run may show to be needless."""

    def __init__(self, context: StepContext) -> None:
        self._documents = context.documents
        self._reviewer = Reviewer(context.run_options.expected)
        self._closed = 0  # documents
        self._held: Spool[Batch] = Spool()

    def take(self, batch: Batch, document: DocumentFacts) -> Batches:
        fault = batch.columns.get(FAULT, [None])[0]
        if fault and not document.what_is_left_of(fault):
            return
        is_log = is_console_log(batch.columns["format"][0])
        if fault is Fault.NO_TESTS:
            may_be_needless = True
        elif document.within is not None:
            may_be_needless = is_log or fault in WITHOUT_RESULTS
        else:
            may_be_needless = is_optional(document) and fault in WITHOUT_RESULTS
        if may_be_needless:
            self._held.append(batch, batch.weight())
        else:
            yield batch

    def close_before(self, current: DocumentFacts | None) -> Batches:
        """Reviews the runs before that document's, or all."""
        if current and current.run == self._documents[self._closed].run:
            return
        runs = by_run(self._documents[self._closed :])
        for run in takewhile(lambda run: not current or run[0].run != current.run, runs):
            self._closed += len(run)
            review = self._reviewer.review(run, is_newest=self._closed == len(self._documents))
            held, self._held = self._held, Spool()
            for batch in held:
                [number] = batch.origins[0]
                is_repeat = number in review.repeats and FAULT not in batch.columns
                if number not in review.passed_over and not is_repeat:
                    yield batch
            yield from map(record_of, review.gaps)


class GapsInOwnRecords(Gaps):
    """Stands below the last step that makes a block's own `test` and `status`."""

    def schema(self, given: Schema) -> Schema:
        return given.listing(["kind", "message"])

    def run(self, batches: Batches, context: StepContext) -> Batches:
        counts: Counter[tuple[int, str]] = Counter()
        last_places: dict[int, dict[str, Value]] = {}  # by document, since a block may find these fields in the text
        for batch in batches:
            for origin, row in dict(zip(batch.origins, range(batch.size))).items():
                place = {name: column[row] for name, column in batch.columns.items() if name in ("run", "platform")}
                last_places |= dict.fromkeys(origin, place)
            for (origin, word), count in Counter(zip(batch.origins, texts(batch.column("status")))).items():
                for number in origin:
                    counts[number, status_of(word) or "failed"] += count  # the next step refuses an unknown word
            yield batch
        context.finish_documents()

        for document in context.documents:
            document.evidence = Evidence(Counts(*(counts[document.number, status] for status in Counts._fields)))
            document.require_own_tests()
        reviewer = Reviewer(context.run_options.expected)
        for run in by_run(context.documents):
            for gap in reviewer.review(run, is_newest=run[-1] is context.documents[-1]).gaps:
                place = last_places.get(gap.document.number, {}) if gap.document and gap.document.error else {}
                yield record_of(gap._replace(fields=gap.fields | place))
