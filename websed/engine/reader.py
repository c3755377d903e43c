"""Takes one document from bytes to records.

`DocumentLines` decompresses, decodes and edits the text. `DocumentReader` hands those lines to the statements or the
view, and completes their records. What it gives depends on the document and the plan alone, so a worker can run it and
a cache can keep it.
"""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import stringzilla

from websed.errors import FailedGate, Miss, WebSedError, quoted
from websed.language.planner import StagePlan
from websed.language.spec import Directives, Stage
from websed.language.steps.base import StepContext, Watcher
from websed.language.views.base import Cache, Notes, View, ViewInput, selected_markup
from websed.limits import Budget
from websed.matching import edits
from websed.matching.chunks import Chunk, ChunkFilter, cleaned, numbered, without_nuls_and_marks
from websed.matching.decoding import as_utf8, charset, is_utf8, unpacked, whole_lines
from websed.matching.fields import FieldReader, Slips
from websed.matching.pattern import Pattern
from websed.matching.prefilter import Prefilter
from websed.matching.scanner import Scanner
from websed.matching.statement import Groups, SearchPlan, Statement
from websed.records.batch import UNLISTED, Batch, Sticky, failure_column, spooled, until_bad_record
from websed.records.copies import StoredCopy, copies_in, remark_in
from websed.records.documents import Dated, is_in_future, job_has_succeeded, text_of, with_built_in_fields
from websed.records.environment import Environment
from websed.records.labels import COMMIT, LOG, Claim, Label
from websed.records.values import Value
from websed.sources.document import Document

if TYPE_CHECKING:
    from websed.engine.explain import Trace
    from websed.results.reading.document import Tally


ENCODING_MEND = "name its encoding, as in @encoding cp1252 or @encoding utf-16-le"

NewChunkFilter = Callable[[], ChunkFilter | None]  # for the rest of the text

LEAST_SPLIT_BYTES = 32_000_000  # for less, starting processes costs more than they save

# How a CI server's log tells its commit: by a literal of the line, and a pattern for that line and the next.
_CHECKOUTS = {
    # Jenkins' Git plugin, and GitLab Runner.
    b"Checking out ": rb".*?Checking out (?:Revision ([0-9a-f]{40,64})\b|([0-9a-f]{8}) as \S.*\.\.\.)",
    # actions/checkout, whose command prints it on the next line. Older versions put it in quotes.
    b" log -1 --format=": rb".*?\[command\].*git\S* log -1 --format='?%H'?\n(?:.*\s)?'?([0-9a-f]{40,64})'?$",
}
_LONGEST_CHECKOUT = 1000  # bytes on each side of the literal
_MOST_CHECKOUTS = 3  # that differ. Of so many, two surely disagree


class Stamp(NamedTuple):
    """Where a document was found, when it was made and its labels, which are known even if it fails the block."""

    url: str | None = None
    dated: Dated | None = None
    claims: Sequence[Claim] = ()
    copies: Sequence[StoredCopy] = ()


class DocumentSummary(NamedTuple):
    """What is known of a document once it is read."""

    values: dict[str, Value]  # of the fields that have one for the whole document
    unmatched: frozenset[str]  # the names of the statements that never matched
    all_tags: frozenset[str]  # the fields that lost a value because it had only tags
    has_records: bool
    document_warnings: list[str]
    notices: list[str]
    evidence: Any  # what its view has concluded
    failed_gates: list[FailedGate]

    def of(self, label: str) -> DocumentSummary:
        """The summary with the document named in each message."""
        return self._replace(
            document_warnings=[f"{label}: {warning}" for warning in self.document_warnings],
            notices=[f"{label}: {notice}" for notice in self.notices],
            failed_gates=[FailedGate(f"{label}: {gate.cause}", line=gate.line) for gate in self.failed_gates],
        )


class DocumentReader:
    """Reads one document, no further than it must.

    Pull `batches()` for as long as records are wanted, then `finish()`.
    """

    def __init__(
        self,
        document: Document,
        inherited: dict[str, Value],
        plan: StagePlan,
        environment: Environment,
        trace: Trace | None = None,
        cache: Cache | None = None,
    ) -> None:
        self.notes = Notes()
        self._document = document
        self._plan = plan
        self._directives = plan.stage.directives
        self._environment = environment
        self._budget = environment.budget
        self._trace = trace
        self._cache = cache
        self._inherited = inherited

        self._diagnostics = Diagnostics(plan.stage)
        labels = LabelFinder(plan.labels, self.notes.claims, self._budget) if plan.labels else None
        self._lines = DocumentLines(document, self._directives, self._diagnostics, self._budget, labels)
        self._tally = _tally_for(self._directives, inherited, self._budget)
        self._watcher = _watcher_for(plan.stage, self._budget)
        self._fields = FieldReader(self._lines.has_tags, plan.stage.view_fields, environment, trace)
        self._slips = Slips(plan.search, self._budget.limits)
        self._search = self._slips.with_twins(plan.search)
        self._scanner = Scanner(self._search, self._fields, self._budget, trace)
        view = self._directives.record_view
        self._records = Sticky(self._viewed(view) if view else self._matched())

        self._wants_records = True
        self._has_lines = False
        self._view_has_records = False
        self._failed_gates: list[FailedGate] = []
        self._whole: Batch | None = None  # the document as one record, once it is finished

    def allow_splitting(self, processes: int) -> None:
        """Lets workers share a large file, which changes only the time taken. Call it before `batches`."""
        if processes > 1 and not self._trace and not self._watcher:
            self._lines.allow_splitting(processes, self._new_filter)

    def close(self) -> None:
        self._lines.close()

    @property
    def bytes_read(self) -> int:
        return self._lines.bytes_read

    def explanation(self) -> list[str]:
        """What was found beside the matches of statements."""
        if self._tally:
            return self._tally.document.explanation()
        return self.notes.explanation

    @property
    def saw_bad_bytes(self) -> bool:
        return self._diagnostics.saw_bad_bytes or self._scanner.saw_bad_bytes

    def stamp(self) -> Stamp:
        """The document's URL and time: the time that it inherits, else the one it states, else that of its file."""
        document, clock = self._document, self._environment.now
        dated = self.notes.dated
        if inherited := self._inherited.get("_time"):
            from websed.records.times import unix_time

            dated = Dated(unix_time(inherited))
        if (dated is None or is_in_future(dated, clock)) and document.modified is not None:
            dated = Dated(document.modified, is_file_time=True, has_zone=document.has_zone)
        if run := text_of(self._inherited, "run"):
            from websed.records.order import no_later_than_name

            dated = no_later_than_name(dated, run, clock)
        return Stamp(document.url, dated, self.notes.claims, copies_in(document.notice()))

    def batches(self) -> Iterator[Batch]:
        if not self._plan.stage.cuts_records:
            yield self._through_local_steps(self._finished())
            return
        unwanted = self._unwanted_columns()
        for batch in self._with_late_fields(self._records):
            records = self._completed(batch, self._plan.search.record_derived).without(unwanted)
            yield from until_bad_record(self._through_local_steps, records)

    def finish(self) -> DocumentSummary:
        """Reads whatever else decides the result. Raises Miss if this is not the document that was expected."""
        self._ask_watcher()
        values = self._finished().row(0)
        unmatched = self._scanner.unmatched()
        has_records = self._view_has_records or bool(self._scanner.records)
        return DocumentSummary(
            values={name.removeprefix(UNLISTED): value for name, value in values.items()},
            unmatched=frozenset(name for statement in unmatched for name in statement.names),
            all_tags=frozenset(self._fields.all_tags_fields),
            has_records=has_records or not self._plan.stage.cuts_records,
            document_warnings=self._diagnostics.damage(self._fields.damaged_fields, unmatched, self.saw_bad_bytes),
            notices=[notice] if (notice := remark_in(self._document.notice())) else [],
            evidence=self.notes.evidence,
            failed_gates=self._failed_gates,
        )

    def _numbers_lines(self) -> bool:
        return "_line" in self._plan.search.record_fields or bool(self._trace)

    def _chunks(self) -> Iterator[Chunk]:
        chunks = self._lines.narrowed(self._numbers_lines())
        if self._trace:
            chunks = map(self._trace.watch, chunks)
        if self._tally:
            chunks = self._tally.watching(chunks)
        if self._watcher:
            chunks = map(self._watcher.watch, chunks)
        return chunks

    def _new_filter(self) -> ChunkFilter | None:
        """A prefilter for workers, if the text has just one reader: a view, @totals, or the statements."""
        stage, directives = self._plan.stage, self._directives
        if directives.view:
            return self._filter_for_view() if stage.has_only_view else None
        if self._tally:
            only_counts = not stage.statements and directives == Directives(totals=directives.totals)
            return self._tally.document.new_filter() if only_counts else None
        return self._filter_for_statements()

    def _filter_for_view(self) -> ChunkFilter | None:
        prefilter = self.notes.new_filter() if self.notes.new_filter else None
        return prefilter and (lambda chunk: prefilter(self._diagnostics.watch_all_bytes(chunk)))

    def _filter_for_statements(self) -> ChunkFilter | None:
        """A prefilter for the statements. None if there is a use for lines in which nothing matches."""
        directives = self._directives
        has_long_values = any(each.is_multi_line for each in (*self._search.context, *self._search.record))
        if has_long_values or directives.subs or directives.select or self._numbers_lines():
            return None
        may_cut = not directives.start and not directives.stop
        return self._scanner.worker_filter(self._lines.awaited_patterns, may_cut).filtered

    def _scan(self, chunk: Chunk) -> Chunk:
        """Shows a chunk to the statements above a view."""
        deque(self._scanner.feed(chunk), maxlen=0)
        return chunk

    def _matched(self) -> Iterator[Batch]:
        for chunk in self._chunks():
            self._has_lines = True
            yield from self._scanner.feed(chunk)
            if self._has_all_of(self._search):
                break
        yield from self._scanner.close()

    def _viewed(self, view: View) -> Iterator[Batch]:
        chunks = self._chunks()
        if self._plan.stage.context:
            chunks = map(self._scan, chunks)
        given = ViewInput(
            chunks=map(self._diagnostics.watch_all_bytes, chunks),
            path=self._document.path,
            content_type=self._document.content_type,
            budget=self._budget,
            select=self._directives.select,
            forms={field.name: field.form for field in self._plan.stage.view_fields},
            has_require=bool(self._directives.requires),
            notes=self.notes,
            is_paged=self._document.is_paged,
            is_searched=self._document.is_searched,
            wanted=self._plan.search.record_fields,
            parsed=self._document.parsed,
            labels=tuple(label.name for label in self._plan.labels),
        )
        try:
            batches = view.records(given)
            if self._cache:
                batches = self._cache.records(batches, given, lambda: not self.saw_bad_bytes)
            for batch in batches:
                self._budget.check()
                self._view_has_records |= batch.size > 0
                yield self._fields.of_view(batch, self.saw_bad_bytes)
                if self._has_all_of(self._search):
                    return
        except WebSedError as error:
            raise error.at(view.line) from None

    def _has_all_of(self, plan: SearchPlan) -> bool:
        """Whether no later text could change what that plan is to give."""
        view = self._directives.record_view
        # Only the end tells whether a run is whole, and its time.
        if self._tally or self._watcher or (view and view.reads_to_the_end):
            return False
        if view:
            return self._view_has_records and not self._wants_records and self._scanner.has_all_of(plan)
        return self._has_lines and self._has_evidence() and self._scanner.has_all_of(plan)

    def _has_evidence(self) -> bool:
        """Whether something shows that this is the document which the block was written for."""
        return self._scanner.has_matched or self._directives.give_evidence

    def _with_late_fields(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Holds the records until the document's end, if they need a field that is known only then."""
        stage = self._plan.stage
        late = stage.context_names if self._directives.record_view else frozenset(self._directives.total_names)
        if late.isdisjoint(self._plan.search.record_fields) or not (self._tally or stage.context):
            yield from spooled(batches) if self._waits_for_time() else batches
            return
        held = spooled(batches)
        values = self._totals()
        if self._directives.record_view:
            values |= self._scanner.document(stage.context).row(0)
        for batch in held:
            yield batch.plus_constants(values)

    def _waits_for_time(self) -> bool:
        view = self._directives.view
        is_in_results = view is not None and view.reads_to_the_end and "_time" not in self._inherited
        return is_in_results and "_time" in self._plan.search.record_fields

    def _constants(self) -> dict[str, Value]:
        document = self._document
        dated = self.stamp().dated
        return with_built_in_fields(self._inherited, document.path, document.url, dated.seconds if dated else None)

    def _totals(self) -> dict[str, Value]:
        return self._tally.values() if self._tally else {}

    def _completed(self, batch: Batch, derived: Groups) -> Batch:
        """The records with the document's own fields, and those of `.in` statements."""
        batch = self._slips.checked(batch)
        batch = Batch(batch.size, {}).plus_constants(self._constants()).plus(batch.columns)
        return self._fields.with_derived(batch, derived)

    def _unwanted_columns(self) -> frozenset[str]:
        wanted = self._plan.search.record_fields
        names = [name for name in self._plan.stage.names if name not in wanted]
        built_in = [UNLISTED + name for name in ("_path", "_url", "_time") if name not in wanted]
        return frozenset([*names, *map(failure_column, names), *built_in])

    def _through_local_steps(self, batch: Batch) -> Batch:
        batch.raise_failure(name for name in self._plan.stage.names if name in self._plan.essential.record_fields)
        for step in self._plan.local_steps:
            batch = step.apply(batch, self._environment)
        return batch

    def _finished(self) -> Batch:
        """The document as one record, once it has been read and has shown its evidence."""
        if self._whole is None:
            unread = self._read_to_the_end()
            self._lines.enforce_requirements()
            self._lines.find_labels()
            if not self._has_evidence():
                raise no_evidence(self._plan.stage)
            self._whole = self._as_one_record()
            if unread:
                self._whole = self._whole.plus_constants({failure_column(""): unread})
        return self._whole

    def _ask_watcher(self) -> None:
        if self._watcher:
            self._read_to_the_end()
            self._watcher.check()

    def _read_to_the_end(self) -> WebSedError | None:
        """Reads on with no wish for records.

        Returns a failure that lies beyond all that the result depends on, where a plain run would not have read.
        """
        self._wants_records = False
        self._scanner.drop_records()
        try:
            self._records.drain()
        except WebSedError as error:
            if not self._has_all_of(self._slips.with_twins(self._plan.essential)):
                raise
            return error
        return None

    def _as_one_record(self) -> Batch:
        search, names = self._search, self._plan.stage.names
        record = self._scanner.document(search.context).plus_constants({UNLISTED + "_line": 1, **self._totals()})
        record = self._completed(record, search.document_derived)
        record.raise_failure(self._slips.names_in_context(self._plan.essential))
        record.raise_failure(name for name in names if name in self._plan.essential.document_fields)
        record = record.without(frozenset(failure_column(name) for name in names if name not in search.document_fields))
        context = StepContext(self._environment, on_failed_gate=self._failed_gates.append)
        for step in self._plan.document_steps:
            [record] = step.run(iter([record]), context)
        return record


class DocumentLines:
    """Takes one document from bytes to the lines that its stage is about."""

    def __init__(
        self,
        document: Document,
        directives: Directives,
        diagnostics: Diagnostics,
        budget: Budget,
        labels: LabelFinder | None = None,
    ) -> None:
        self.bytes_read = 0
        self._labels = labels
        self._document = document
        self._directives = directives
        self._diagnostics = diagnostics
        self._budget = budget
        self._requirements = edits.Requirements(directives.requires, budget)
        self._splitting: tuple[int, NewChunkFilter] | None = None
        self._unclosed = self._whole_text()
        self._edited = Sticky(self._unclosed)

    @property
    def has_tags(self) -> bool:
        """Whether statements see markup."""
        directives = self._directives
        if directives.view:
            return False
        return self._is_markup() or bool(directives.select and not directives.type)

    @property
    def awaited_patterns(self) -> list[Pattern]:
        """The patterns of @require, @from and @to that may still be looked for."""
        return [*self._requirements.unmet, *filter(None, (self._directives.start, self._directives.stop))]

    def allow_splitting(self, processes: int, new_filter: NewChunkFilter) -> None:
        self._splitting = processes, new_filter

    def narrowed(self, are_numbered: bool) -> Iterator[Chunk]:
        """The part of the text that records and fields come from."""
        directives, budget = self._directives, self._budget
        select = directives.view.lines if directives.view else selected_markup
        chunks = select(self._edited, directives.select, budget)
        if are_numbered:
            chunks = numbered(chunks)
        if directives.start:
            chunks = edits.starting_at(chunks, directives.start, budget)
        if directives.stop:
            chunks = edits.ending_before(chunks, directives.stop, directives.start is not None, budget)
        return chunks

    def enforce_requirements(self) -> None:
        """Reads on for as long as a @require has not matched."""
        self._requirements.enforce(self._edited)

    def find_labels(self) -> None:
        """Reads on past a @to, since a label may stand anywhere."""
        if self._labels and self._directives.stop:
            self._edited.drain()

    def close(self) -> None:
        self._unclosed.close()
        self._splitting = None  # it refers back to the reader, whose records should be freed now

    def _is_markup(self) -> bool:
        return (self._directives.type or self._document.type) != "text"

    def _may_declare_charset(self) -> bool:
        view = self._directives.view
        return self._is_markup() or bool(self._directives.select) or bool(view and view.is_markup)

    def _count(self, piece: bytes) -> bytes:
        self.bytes_read += len(piece)
        return piece

    def _whole_text(self) -> Generator[Chunk, None, None]:
        """The decoded text after @sub, as @require sees it."""
        directives, budget = self._directives, self._budget
        pieces = unpacked(map(self._count, self._document.pieces), budget)
        pieces = self._document.screen(pieces)
        pieces = as_utf8(pieces, directives.encoding, self._document.content_type, self._may_declare_charset())
        chunks = self._split_if_large(self._as_chunks(pieces))
        for pattern, replacement in directives.subs:
            chunks = edits.substituted(chunks, pattern, replacement, budget)
        if self._labels:
            chunks = map(self._labels.watch, chunks)
        yield from map(self._requirements.watch, chunks)

    def _as_chunks(self, pieces: Iterator[bytes]) -> Iterator[Chunk]:
        pieces = without_nuls_and_marks(map(self._diagnostics.watch_for_nuls, pieces))
        return map(self._diagnostics.watch, map(Chunk, whole_lines(pieces, self._budget.limits)))

    def _split_if_large(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        descriptor = self._document.descriptor
        if not self._splitting or descriptor is None:
            return chunks
        if not LEAST_SPLIT_BYTES <= os.fstat(descriptor).st_size <= self._budget.limits.document_bytes:
            return chunks
        from websed.engine.splitting import split

        processes, new_filter = self._splitting
        return split(chunks, descriptor, partial(self._for_pieces, new_filter), processes, self._budget)

    def _for_pieces(self, new_filter: NewChunkFilter, first: Chunk) -> Callable[[bytes], Chunk | None] | None:
        """What a worker does to a piece: its share of `_whole_text`, and then the prefilter."""
        from websed.sources.block_secrets import has_block

        encoding = self._directives.encoding or charset(None, first.data, self._may_declare_charset())
        prefilter = new_filter()
        if not prefilter or not is_utf8(encoding):
            return None
        had_bad_bytes = self._diagnostics.saw_bad_bytes

        def filtered(piece: bytes) -> Chunk | None:
            if self._document.is_screened and has_block(piece):  # its secrets may lie in the next
                return None
            [chunk] = self._as_chunks(iter([piece]))  # one, since the piece is whole lines
            if self._labels and self._labels.has_use_for(chunk):
                return None
            left = prefilter(chunk)
            is_news = self._diagnostics.saw_bad_bytes != had_bad_bytes  # which the parent must learn too
            return None if is_news else left

        return filtered


class LabelFinder:
    """Watches one document for each label's first match, and a log for the commits that it checks out."""

    def __init__(self, labels: Sequence[Label], claims: list[Claim], budget: Budget) -> None:
        self._awaited = {label.name: label.pattern for label in labels if label.pattern}
        self._claims = claims
        self._budget = budget
        self._prefilter = Prefilter()
        self._wants_checkouts = COMMIT not in self._awaited
        self._commits: set[str] = set()
        self._has_begun = False
        self._last_line = b""  # of the chunk before, if the next line may be its commit

    def watch(self, chunk: Chunk) -> Chunk:
        """Adds what the chunk shows to the claims, and passes it on."""
        if not self._has_begun and (start := chunk.data.lstrip()):
            self._has_begun = True
            self._wants_checkouts &= not start.startswith((b"<", b"{"))  # a report only quotes what its tests printed
        if self._last_line:
            self._note_commits(self._last_line + bytes(chunk.whole or chunk.data)[:_LONGEST_CHECKOUT])
            self._last_line = b""
        if chunk.whole:  # a worker has found nothing in it
            return chunk
        self._note_commits(chunk.data)
        if self._wants_checkouts and _has_checkout(last := _last_line_of(chunk.data)):
            self._last_line = last
        for name, value in self._matches(chunk).items():
            del self._awaited[name]
            self._claims.append(Claim.of(name, value, LOG))
        return chunk

    def has_use_for(self, chunk: Chunk) -> bool:
        """Whether `watch` must see all the lines of this chunk."""
        return (self._wants_checkouts and _has_checkout(chunk.data)) or bool(self._matches(chunk))

    def _matches(self, chunk: Chunk) -> dict[str, str]:
        """For each awaited label that matches: the first group that has text, or the whole match if it has no group."""
        if not self._awaited:
            return {}
        text = self._prefilter.excerpt(chunk, list(self._awaited.values())).text
        found = {name: pattern.search(text, 0, len(text), self._budget) for name, pattern in self._awaited.items()}
        return {name: next(filter(None, match.groups() or [match[0]]), "") for name, match in found.items() if match}

    def _note_commits(self, data: bytes) -> None:
        for literal, pattern in _CHECKOUTS.items():
            at = 0
            while self._wants_checkouts and (at := stringzilla.find(data, literal, at)) >= 0:
                before, after = data[max(at - _LONGEST_CHECKOUT, 0) : at], data[at : at + _LONGEST_CHECKOUT]
                at = data.find(b"\n", at) + 1 or len(data)
                found = re.match(pattern, cleaned(before).rpartition(b"\n")[2] + cleaned(after), re.MULTILINE)
                if found and (commit := b"".join(found.groups(b"")).decode()) not in self._commits:
                    self._commits.add(commit)
                    self._claims.append(Claim(COMMIT, commit, LOG))
                    self._wants_checkouts = len(self._commits) < _MOST_CHECKOUTS


def _has_checkout(data: bytes) -> bool:
    return any(stringzilla.contains(data, literal) for literal in _CHECKOUTS)


def _last_line_of(data: bytes) -> bytes:
    return data[data.rfind(b"\n", 0, -1) + 1 :][-_LONGEST_CHECKOUT:]


class Diagnostics:
    """Watches one document for bytes that are not text, which may be why a pattern missed."""

    def __init__(self, stage: Stage) -> None:
        self.saw_bad_bytes = False
        # An ASCII pattern can miss over a bad byte only in a line that is decoded anyway.
        patterns = [each.pattern for each in stage.statements] + [*stage.directives.requires, stage.directives.start]
        self._checks_all_bytes = not all(pattern.text.isascii() for pattern in patterns if pattern)
        self._is_first = True

    def watch_for_nuls(self, piece: bytes) -> bytes:
        """Counts NULs as bad bytes where it matters: UTF-16 less its NULs is right only as far as it is ASCII."""
        if self._checks_all_bytes and b"\0" in piece:
            self.saw_bad_bytes = True
        return piece

    def watch(self, chunk: Chunk) -> Chunk:
        if self._is_first or self._checks_all_bytes:
            self.watch_all_bytes(chunk)
        self._is_first = False
        return chunk

    def watch_all_bytes(self, chunk: Chunk) -> Chunk:
        self.saw_bad_bytes |= chunk.has_bad_bytes()
        return chunk

    def damage(self, damaged_fields: set[str], unmatched: list[Statement], saw_bad_bytes: bool) -> list[str]:
        """A warning, if bad bytes may have changed the result."""
        if damaged_fields:
            name = quoted(min(damaged_fields))
            return [f"{name} holds, or shares a line with, bytes that could not be read as text; {ENCODING_MEND}"]
        if unmatched and saw_bad_bytes:
            name = quoted(unmatched[0].names[0])
            return [f"some bytes could not be read as text, which may be why {name} missed; {ENCODING_MEND}"]
        return []


def _tally_for(directives: Directives, inherited: dict[str, Value], budget: Budget) -> Tally | None:
    """What counts for @totals, if the stage has one."""
    if not directives.totals:
        return None
    from websed.results.reading.document import Tally

    return Tally(directives.totals.text, directives.totals.number, budget, job_has_succeeded(inherited))


def _watcher_for(stage: Stage, budget: Budget) -> Watcher | None:
    """The watcher that a step asks for, where only the block's own patterns read the text."""
    if stage.directives.record_view or stage.directives.totals:
        return None
    return next(filter(None, (step.new_watcher(stage.names, budget) for step in stage.steps)), None)


def only_tags(name: str) -> str:
    """Why a field is absent though its pattern matched, and the mend."""
    mend = f'put the group round an attribute, as in {name}=content="([^"]*)", or keep the tags with {name}.as=source'
    return f"{quoted(name)} matched only tags, which show no text and take no default; {mend}"


def no_evidence(stage: Stage) -> Miss:
    """The miss of a document in which nothing matched. It names the statement that should have matched first."""
    first = min((*stage.context, *stage.record[:1]), key=lambda each: (bool(each.precursors), each.line))
    name = repr(first.names[0]) if first.role == "field" else first.role
    cause = f"{name} matched nothing"
    waiting = [each.names[0] for each in stage.context if set(each.precursors) & set(first.names)]
    if waiting:
        cause += f" (it is the precursor of {waiting[0]!r})"
    if len(stage.statements) > 1:
        cause += ", nor did any other statement"
    mend = "--explain shows why; if a finished run can have no match, name a line that it does have with @require"
    return Miss(cause, mend, first.line)
