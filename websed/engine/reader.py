"""Takes one document from bytes to records."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple

from websed.engine.diagnostics import ENCODING_MEND, Suspicions
from websed.engine.session import Run
from websed.errors import EmptyDocument, Miss, WebSedError
from websed.expressions.evaluator import Evaluator
from websed.language.model import Reading, Step
from websed.match.fields import FieldReader, with_default
from websed.match.scanner import Scanner
from websed.plan.needs import Needs
from websed.records.batch import UNLISTED, Batch
from websed.records.values import Value
from websed.sources.document import Document
from websed.sources.locate import Place
from websed.steps.run import Surroundings, apply_step
from websed.text import edits
from websed.text.chunks import Chunk, numbered
from websed.text.decode import as_utf8, whole_lines
from websed.text.unpack import unpacked
from websed.views.base import ViewInput, selected_markup

if TYPE_CHECKING:
    from websed.engine.explain import Trace


class Job(NamedTuple):
    """A document to read, and the fields that its records inherit from the one whose link led to it."""

    place: Place
    inherited: dict[str, Value]


class Summary(NamedTuple):
    """What is known of a document once it is read."""

    url: str
    values: dict[str, Value]  # of the fields that have one for the whole document
    unmatched: frozenset[str]  # the names of the statements that never matched
    records: int
    warnings: list[str]
    notice: str


Scan = Generator[Batch, None, Summary]


def scan(job: Job, needs: Needs, run: Run, evaluator: Evaluator, wants_records: Callable[[], bool]) -> Scan:
    """Yields the document's records, and closes it as soon as nothing more is needed of it."""
    place, budget = job.place, evaluator.budget
    explainer = run.tools.explainer
    trace = explainer.trace(needs.stage, budget) if explainer else None
    started, reading = monotonic(), None
    try:
        with closing(run.open(place, budget)) as document:
            reading = _Reading(job, document, needs, evaluator, trace)
            return (yield from reading.records(wants_records))
    except WebSedError as error:
        is_empty = (
            isinstance(error, Miss) and reading and not reading.bytes_read and not isinstance(error, EmptyDocument)
        )
        error.cause = f"{place.label}{' is empty' if is_empty else ''}: {error.cause}"
        if isinstance(error, Miss) and reading and reading.reader.saw_bad_bytes:
            error.mend = f"some bytes could not be read as text: {ENCODING_MEND}"
        raise error.at(place.line) from None
    finally:
        if explainer and trace and reading:
            if place.kind == "page" and not place.raw:
                raw = run.open(place._replace(raw=True), budget)
                trace.watch_raw_page(lambda: numbered(map(Chunk, whole_lines(raw.pieces, budget.limits))))
            facts = f"{reading.bytes_read:,} bytes read in {monotonic() - started:.3f} s", document.cache_state
            explainer.report(f"{place.label}: {', '.join(filter(None, facts))}", trace)


class _Reading:
    def __init__(self, job: Job, document: Document, needs: Needs, evaluator: Evaluator, trace: Trace | None) -> None:
        self._job, self._document, self._needs, self._evaluator, self._trace = job, document, needs, evaluator, trace
        self._how: Reading = needs.stage.reading
        self._budget = evaluator.budget
        self._is_markup = (self._how.type or document.type) != "text"
        keeps_tags = (self._is_markup or bool(self._how.select and not self._how.type)) and not self._how.view
        self.reader = FieldReader(keeps_tags, evaluator, trace)
        self.bytes_read = 0

    def _counted(self, piece: bytes) -> bytes:
        self.bytes_read += len(piece)
        return piece

    def _lines(self) -> Iterator[Chunk]:
        how, budget = self._how, self._budget
        is_markup = self._is_markup or bool(how.select or (how.view and how.view.is_markup))
        pieces = unpacked(map(self._counted, self._document.pieces), budget)
        pieces = as_utf8(pieces, how.encoding, self._document.content_type, is_markup)
        return map(Chunk, whole_lines(pieces, budget.limits))

    def _narrowed(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        how, budget = self._how, self._budget
        chunks = (how.view.lines if how.view else selected_markup)(chunks, how.select, budget)
        if self._needs.line_numbers or self._trace:
            chunks = numbered(chunks)
        if how.start:
            chunks = edits.starting_at(chunks, how.start, budget)
        if how.stop:
            chunks = edits.ending_before(chunks, how.stop, how.start is not None, budget)
        return map(self._trace.watch, chunks) if self._trace else chunks

    def records(self, wants_records: Callable[[], bool]) -> Scan:
        needs, stage, how = self._needs, self._needs.stage, self._how
        suspicions = Suspicions(stage, self.reader)
        chunks: Iterator[Chunk] = map(suspicions.watch, self._lines())
        for pattern, replacement in how.subs:
            chunks = edits.substituted(chunks, pattern, replacement, self._budget)
        requirements = edits.Requirements(how.requires, self._budget)
        watched = map(requirements.watch, chunks)
        chunks = self._narrowed(watched)

        own = {UNLISTED + "_path": self._job.place.path, UNLISTED + "_url": self._document.url}
        scanner = Scanner(needs, self._job.inherited | own, self.reader)
        count = yield from (self._viewed if how.gives_records else self._matched)(scanner, chunks, wants_records)
        requirements.enforce(watched)
        if not (how.gives_records or how.requires or scanner.has_matched):
            raise self._no_evidence()

        whole = self._through(needs.document_steps, scanner.document())
        if not stage.cuts_records:
            count = 1
            yield self._shaped(whole)
        missed = scanner.unmatched()
        label = self._job.place.label
        warnings = [*suspicions.slips(), *(f"{label}: {text}" for text in suspicions.damage(missed))]
        values = {name.removeprefix(UNLISTED): value for name, value in whole.row(0).items()}
        unmatched = frozenset(name for statement in missed for name in statement.names)
        notice = self._document.notice and f"{label}: {self._document.notice}"
        return Summary(self._document.url, values, unmatched, count, warnings, notice)

    def _through(self, steps: Sequence[Step], batch: Batch) -> Batch:
        for step in steps:
            [batch] = apply_step(step, iter([batch]), Surroundings(self._evaluator))
        return batch

    def _shaped(self, records: Batch) -> Batch:
        return self._through(self._needs.local_steps, records)

    def _matched(
        self, scanner: Scanner, chunks: Iterator[Chunk], wants_records: Callable[[], bool]
    ) -> Generator[Batch, None, int]:
        scanner.wants_records = wants_records
        for chunk in chunks:
            yield from map(self._shaped, scanner.feed(chunk))
            if scanner.is_done:
                break
        yield from map(self._shaped, scanner.close())
        return scanner.records

    def _viewed(
        self, scanner: Scanner, chunks: Iterator[Chunk], wants_records: Callable[[], bool]
    ) -> Generator[Batch, None, int]:
        count = 0
        for batch in self._view_records(chunks):
            count += batch.size
            self._budget.check()
            yield self._shaped(scanner.completed(batch))
            if count and not wants_records():
                break
        return count

    def _view_records(self, chunks: Iterator[Chunk]) -> Iterator[Batch]:
        how, reader, cells, document = self._how, self.reader, self._needs.stage.cells, self._document
        assert how.view

        def watch(chunk: Chunk) -> Chunk:
            reader.saw_bad_bytes |= chunk.has_bad_bytes()
            return chunk

        forms = {cell.name: cell.form for cell in cells}
        reader.markup_fields.update(name for name, form in forms.items() if form != "text")
        given = ViewInput(
            map(watch, chunks),
            document.path,
            document.content_type,
            self._budget,
            how.select,
            forms,
            bool(how.requires),
        )
        try:
            for batch in how.view.records(given):
                for name in batch.listed() if reader.saw_bad_bytes else ():
                    reader.note_damage(name, batch.columns[name])
                defaults = [cell for cell in cells if cell.default is not None]
                yield batch.plus({c.name: with_default(c, batch.column(c.name), [True] * batch.size) for c in defaults})
        except WebSedError as error:
            raise error.at(how.view.line) from None

    def _no_evidence(self) -> Miss:
        stage = self._needs.stage
        first = min((*stage.context, *stage.record[:1]), key=lambda each: (bool(each.precursors), each.line))
        waiting = [each.names[0] for each in stage.context if set(each.precursors) & set(first.names)]
        cause = f"{first.role if first.role != 'field' else repr(first.names[0])} matched nothing"
        cause += f" (it is the precursor of {waiting[0]!r})" if waiting else ""
        cause += ", nor did any other statement" if len(stage.statements) > 1 else ""
        mend = "--explain shows why; if a finished run can have no match, name a line that it does have with @require"
        return Miss(cause, mend, first.line)
