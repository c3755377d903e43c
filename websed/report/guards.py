"""The steps that no one writes. They stand among a block's own, so that its tests cannot look better than they are.

One turns what is unreadable or missing into broken records. Another keeps a `@where` from dropping those. A third masks
the credentials in tests that a block finds with its own patterns.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from websed.errors import Miss
from websed.language.steps.base import Batches, Step, StepContext, Watcher
from websed.limits import Budget
from websed.masking import without_credentials
from websed.records.batch import Batch, Schema, Spool
from websed.records.documents import DocumentFacts, by_run
from websed.records.environment import Environment
from websed.records.memo import ColumnMemo
from websed.records.values import Column, Value, texts
from websed.report.building import status_of
from websed.report.missing import WITHOUT_RESULTS, Gap, Reviewer, ShardNames, is_optional
from websed.report.model import standing
from websed.results.formats import is_console_log
from websed.results.model import Counts, Evidence, Fault, Problem
from websed.results.reading.records import FAULT, of_problem

_NAMES = frozenset({"test", "suite", "name"})
_TEXTS = ("test", "suite", "name", "message", "details", "headline")


def guarded(steps: Sequence[Step], judge: Step | None, line_of_view: int | None) -> list[Step]:
    """The steps with their guards. `judge` is the first that judges tests, and `line_of_view` that of @view tests."""
    end = steps.index(judge) if judge else 0
    if line_of_view is not None:
        return [GapsInTests("view", line_of_view), *map(_sparing, steps[:end]), *steps[end:]]
    assert judge
    start = max((index + 1 for index, step in enumerate(steps[:end]) if _makes_tests(step)), default=0)
    gaps, masking = GapsInOwnRecords(judge.name, judge.line), Masking(judge.name, judge.line)
    return [*steps[:start], gaps, *map(_sparing, steps[start:end]), masking, *steps[end:]]


def _makes_tests(step: Step) -> bool:
    return step.makes_new_records or not {"test", "status"}.isdisjoint(step.gives)


def _sparing(step: Step) -> Step:
    return ChoiceOfTests(step) if step.name == "where" else step


def record_of(gap: Gap) -> Batch:
    broken = of_problem(Problem(gap.message, 1), gap.fault, None)
    origin = (gap.document.number,) if gap.document else ()
    # The message is set again, since a record's is cut short, and this one may end in a line to copy.
    message = without_credentials(gap.message.partition("\n")[0])
    return Batch(1, {}, [origin]).plus_constants(gap.fields).plus(broken.columns).plus({"message": [message]})


class Gaps(Step):
    """Adds a broken record for each gap in a run."""

    reports_gaps = True

    def needs(self, wanted: set[str], given: Schema) -> set[str]:
        return wanted | {"test", "status"}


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
    """Lets records stream through, but for those that the rest of their run may show to be needless."""

    def __init__(self, context: StepContext) -> None:
        self._documents = context.documents
        self._reviewer = Reviewer(context.run_options, context.other_runs)
        self._closed = 0  # documents
        self._held: Spool[Batch] = Spool()
        self._names = ShardNames()

    def take(self, batch: Batch, document: DocumentFacts) -> Batches:
        fault = batch.columns.get(FAULT, [None])[0]
        if fault and not standing(fault, document):
            return
        self._names.add(document, batch.column("test"))
        if fault is Fault.NO_TESTS:
            may_be_needless = True
        elif document.within is not None:
            may_be_needless = is_console_log(batch.columns["format"][0]) or fault in WITHOUT_RESULTS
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
            review = self._reviewer.review(run, self._names.take(run), is_last=self._closed == len(self._documents))
            held, self._held = self._held, Spool()
            for batch in held:
                [number] = batch.origins[0]
                is_repeat = number in review.repeats and FAULT not in batch.columns
                if not self._documents[number].is_passed_over and not is_repeat:
                    yield batch
            yield from map(record_of, review.gaps)


class WatchesForDeaths(Step):
    """A step that is told of a crash in a log whose tests the block finds with its own patterns."""

    def new_watcher(self, names: Sequence[str], budget: Budget) -> Watcher:
        from websed.results.reading.log_reader import DeathWatch

        # A log that names its runs may hold many, and only its end is surely of the last.
        return DeathWatch(budget, only_at_end="run" in names)


class GapsInOwnRecords(Gaps, WatchesForDeaths):
    """Stands below the last step that makes a block's own `test` and `status`."""

    def schema(self, given: Schema) -> Schema:
        return given.listing(["kind", "message"])

    def run(self, batches: Batches, context: StepContext) -> Batches:
        counts: Counter[tuple[int, str]] = Counter()
        last_places: dict[int, dict[str, Value]] = {}  # by document, since a block may find these fields in the text
        names = ShardNames()
        for batch in batches:
            for origin, row in dict(zip(batch.origins, range(batch.size))).items():
                place = {name: column[row] for name, column in batch.columns.items() if name in ("run", "platform")}
                last_places |= dict.fromkeys(origin, place)
            for (origin, word), count in Counter(zip(batch.origins, texts(batch.column("status")))).items():
                for number in origin:
                    counts[number, status_of(word) or "failed"] += count  # the next step refuses an unknown word
            if len(numbers := batch.document_numbers()) == 1:
                names.add(context.documents[numbers.pop()], batch.column("test"))
            yield batch
        context.finish_documents()

        for document in context.documents:
            take_own_counts(document, Counts(*(counts[document.number, status] for status in Counts._fields)))
        reviewer = Reviewer(context.run_options, context.other_runs)
        for run in by_run(context.documents):
            for gap in reviewer.review(run, names.take(run), is_last=run[-1] is context.documents[-1]).gaps:
                place = last_places.get(gap.document.number, {}) if gap.document and gap.document.error else {}
                yield record_of(gap._replace(fields=gap.fields | place))


def take_own_counts(document: DocumentFacts, counts: Counts) -> None:
    """Gives a document the evidence of a block's own patterns. With no view to vouch for it, it must have a test."""
    document.evidence = Evidence(counts)
    if not document.has_records and not document.error:
        document.error = Miss("no test was found in it")


class ChoiceOfTests(Step):
    """A @where that keeps the broken records which it cannot judge: a crash may have taken the chosen tests with it."""

    def __init__(self, where: Step) -> None:
        from websed.language.steps.selecting import Where

        assert isinstance(where, Where)
        super().__init__(where.name, where.line)
        self.reads = where.reads
        self.text = where.text
        self.where = where
        self._is_by_name = not _NAMES.isdisjoint(where.inputs())

    def run(self, batches: Batches, context: StepContext) -> Batches:
        emptied: dict[str, DocumentFacts] = {}
        left: set[str] = set()
        has_nameless_passes = False
        for batch in self.where.with_totals(batches, context.environment):
            kept = self._kept(batch, context.environment)
            emptied |= {context.documents[number].run: context.documents[number] for number in batch.document_numbers()}
            left |= {context.documents[number].run for number in kept.document_numbers()}
            has_nameless_passes |= self._is_by_name and not all(batch.column("test"))
            yield kept
        for run, document in emptied.items():
            if self._is_by_name and run not in left:
                message = "It has none of the tests that the block chooses."
                if has_nameless_passes:
                    message += " A quiet log does not name the tests that pass, so make it verbose."
                yield record_of(Gap(document.as_record(), message, Fault.MISSING, document))

    def _kept(self, batch: Batch, environment: Environment) -> Batch:
        truths = self.where.holds(batch, environment)
        spared = (kind == "broken" and self._cannot_judge(batch, row) for row, kind in enumerate(batch.column("kind")))
        return batch.keep([holds or is_spared for holds, is_spared in zip(truths, spared)])

    def _cannot_judge(self, batch: Batch, row: int) -> bool:
        return self._is_by_name or any(batch.column(name)[row] in (None, "") for name in self.where.inputs())


class Masking(Step):
    """Masks the credentials in tests that no view has read."""

    reads = ()

    def run(self, batches: Batches, context: StepContext) -> Batches:
        maskers: dict[tuple[int, ...], Masker] = {}
        for batch in batches:
            yield maskers.setdefault(batch.origins[0], Masker()).masked(batch) if batch.size else batch


class Masker:
    """Masks the credentials in the tests of one document. Tests whose names then become equal are numbered."""

    def __init__(self) -> None:
        self._numbers: dict[str, dict[str, int]] = {}  # by the masked name, and then by the name as it was

    def masked(self, batch: Batch) -> Batch:
        changed = {}
        for name in _TEXTS:
            column = batch.columns.get(name, [])
            if (_names_have_credentials if name in _NAMES else _has_credentials)(column):
                changed[name] = [without_credentials(each) if isinstance(each, str) else each for each in column]
        for row, (old, new) in enumerate(zip(batch.column("test"), changed.get("test", ()))):
            if old != new:
                numbers = self._numbers.setdefault(new, {})
                number = numbers.setdefault(old, len(numbers) + 1)
                for name in changed.keys() & {"test", "name"} if number > 1 else ():
                    changed[name][row] = f"{changed[name][row]} ({number})"
        return batch.plus(changed) if changed else batch


def _has_credentials(column: Column) -> bool:
    values = texts(list(filter(None, column)))
    is_repeating = len(values) > 1 and values[0] == values[1]  # as suites are
    whole = "\n".join(dict.fromkeys(values) if is_repeating else values)
    return bool(whole) and without_credentials(whole) != whole


_names_have_credentials = ColumnMemo(_has_credentials)
