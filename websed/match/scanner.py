"""Runs the statements of a stage over one document: chunks in, records out."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence

from websed.match.context import Context
from websed.match.cutters import Cut, Cutter, LineCutter, RangeCutter
from websed.match.fields import FieldReader
from websed.match.search import Scope, Search, gathered
from websed.match.statement import Statement
from websed.plan.needs import Needs
from websed.records.batch import UNLISTED, Batch, check_held
from websed.records.values import Column, Value
from websed.text.chunks import Chunk
from websed.text.prefilter import Prefilter


class Scanner:
    """`constants` are the fields that all of the document's records share, such as `_path`."""

    def __init__(self, needs: Needs, constants: dict[str, Value], reader: FieldReader) -> None:
        self.wants_records: Callable[[], bool] = lambda: True
        self.records = 0
        self._needs, self._constants, self._reader = needs, constants, reader
        budget, observer = reader.budget, reader.observer
        logged = {id(statement) for statement in needs.moving}
        searches = [Search(each, budget, observer, logs=id(each) in logged) for each in needs.stage.context]
        self._scope = Scope(searches)
        self._context = Context([search for search in searches if search.log])
        self._awaited = _searches_of(needs.awaited, searches)
        self._steady = _searches_of(needs.steady, searches)
        self._steady_values: dict[str, Value] | None = None
        self._cutter: Cutter | None = None
        if needs.record:
            kind = LineCutter if needs.record[0].role == "record_line" else RangeCutter
            self._cutter = kind(needs.record, self._context, needs.line_numbers, budget, observer)
        self._unwanted = {*needs.stage.names} - needs.wanted
        self._unwanted |= {UNLISTED + name for name in ("_path", "_url") if name not in needs.wanted}
        self._cuts: deque[Cut] = deque()
        self._held = 0
        self._prefilter = Prefilter()

    @property
    def has_matched(self) -> bool:
        return bool(self.records) or any(search.count for search in self._scope.searches)

    @property
    def _cutting(self) -> Cutter | None:
        return self._cutter if self.wants_records() or not self.has_matched else None

    @property
    def is_done(self) -> bool:
        """Whether no later text could change the output."""
        has_evidence = self.has_matched or bool(self._needs.stage.reading.requires)
        is_cutting = self._cutter and self.wants_records()
        return has_evidence and not is_cutting and all(search.is_settled for search in self._awaited)

    def feed(self, chunk: Chunk) -> Iterator[Batch]:
        leading, following = self._scope.patterns()
        if cutter := self._cutting:
            more_leading, more_following = cutter.patterns()
            leading, following = leading + more_leading, following + more_following
        piece = self._prefilter.excerpt(chunk, leading, following)
        self._reader.saw_bad_bytes |= "\ufffd" in piece.text
        self._scope.feed(piece, 0, len(piece.text))
        for cut in cutter.cut(piece) if cutter else ():
            self.records += cut.size
            self._held += cut.size
            self._cuts.append(cut)
            yield from self._release()
        self._context.end_piece(len(piece.text))
        yield from self._release()

    def close(self) -> Iterator[Batch]:
        return self._release(at_end=True)

    def _release(self, at_end: bool = False) -> Iterator[Batch]:
        cuts = self._cuts
        if at_end or all(search.is_settled for search in self._steady):
            while cuts and (at_end or cuts[0].is_complete()):
                cut = cuts.popleft()
                self._held -= cut.size
                if cut.size and self.wants_records():
                    yield self._batch(cut)
        check_held(self._held, self._reader.budget.limits)

    def _batch(self, cut: Cut) -> Batch:
        assert self._cutter
        reader = self._reader
        moving = [pair for pair in zip(self._context.statements, cut.context) if not pair[0].pick]
        columns = reader.columns(*zip(*moving)) if moving else {}
        columns |= reader.columns(self._cutter.statements, cut.own_fields())
        if self._steady_values is None:
            values = self._document_columns() if self._needs.steady else {}
            self._steady_values = {f.name: values[f.name][0] for each in self._needs.steady for f in each.fields}
        columns |= {UNLISTED + "_line": cut.lines} if cut.lines else {}
        return self.completed(Batch(cut.size, columns).plus_constants(self._steady_values))

    def completed(self, records: Batch) -> Batch:
        """The records with the document's constants and the fields of `.in` statements, less what nothing will use."""
        batch = self._with_derived(records, self._needs.record_derived)
        unwanted = self._unwanted
        return Batch(batch.size, {name: column for name, column in batch.columns.items() if name not in unwanted})

    def _with_derived(self, batch: Batch, groups: Sequence[Sequence[Statement]]) -> Batch:
        batch = Batch(batch.size, {}).plus_constants(self._constants).plus(batch.columns)
        for statements in groups:
            batch = batch.plus(self._reader.derived(statements, batch))
        return batch

    def _document_columns(self) -> dict[str, Column]:
        return self._reader.columns(self._needs.stage.context, gathered([self._scope]))

    def document(self) -> Batch:
        """One record, of the fields that have a value for the whole document."""
        columns = self._document_columns() | {UNLISTED + "_line": [1]}
        return self._with_derived(Batch(1, columns), self._needs.document_derived)

    def unmatched(self) -> list[Statement]:
        return [search.statement for search in self._scope.searches if not search.count]


def _searches_of(statements: Sequence[Statement], searches: list[Search]) -> list[Search]:
    chosen = set(map(id, statements))
    return [search for search in searches if id(search.statement) in chosen]
