"""Runs the statements of a stage over one document: chunks in, records out.

Start here to follow matching. For each chunk, `Scanner.feed` has the prefilter make an excerpt, searches that for the
context statements (state_machine.py), cuts it into records (cutters.py), and reads their fields (fields.py).
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from websed.limits import Budget
from websed.matching.chunks import Chunk, Excerpt
from websed.matching.fields import FieldReader
from websed.matching.pattern import Pattern
from websed.matching.prefilter import Prefilter
from websed.matching.state_machine import Context, Observer, Search, SearchScope, gathered
from websed.matching.statement import SearchPlan, Statement
from websed.records.batch import UNLISTED, Batch, check_held
from websed.records.values import Column, Value

if TYPE_CHECKING:
    from websed.matching.cutters import Cut, Cutter


class Scanner:
    """Matches one document. Give each chunk to `feed`, then call `close`, and ask `document` for its context."""

    def __init__(self, plan: SearchPlan, fields: FieldReader, budget: Budget, observer: Observer | None) -> None:
        self.records = 0
        self.saw_bad_bytes = False  # in the lines that were decoded
        self._plan = plan
        self._fields = fields
        self._limits = budget.limits
        self._prefilter = Prefilter()

        filled_down = set(map(id, plan.filled_down))
        self._searches = {
            id(each): Search(each, budget, observer, logs=id(each) in filled_down) for each in plan.context
        }
        self._scope = SearchScope(list(self._searches.values()))
        self._authors_searches = [search for search in self._scope.searches if not search.statement.is_twin]
        self._context = Context([self._searches[id(statement)] for statement in plan.filled_down])
        self._constants: dict[str, Value] | None = None

        self._cutter: Cutter | None = None
        if plan.record:
            from websed.matching.cutters import LineCutter, RangeCutter

            kind = LineCutter if plan.record[0].role == "record_line" else RangeCutter
            self._cutter = kind(plan.record, self._context, "_line" in plan.record_fields, budget, observer)
        self._gives_records = self._cutter is not None
        self._waiting: deque[Cut] = deque()  # records that later text may still add to
        self._held = 0

    @property
    def has_matched(self) -> bool:
        """Whether any of the author's statements has matched so far."""
        return bool(self.records) or any(search.count for search in self._authors_searches)

    def drop_records(self) -> None:
        """Stops giving records. From now on, one counts only as evidence that this is the right document."""
        self._gives_records = False

    def has_all_of(self, plan: SearchPlan) -> bool:
        """Whether no later text could change what that plan, its own or a part of it, is to give."""
        return not self._gives_records and self._are_settled(plan.awaited)

    def _are_settled(self, statements: Sequence[Statement]) -> bool:
        return all(self._searches[id(statement)].is_settled for statement in statements)

    def _cutter_at_work(self) -> Cutter | None:
        """The cutter, for as long as records are wanted or nothing has matched yet."""
        return self._cutter if self._gives_records or not self.has_matched else None

    def worker_filter(self, for_directives: list[Pattern], may_cut: bool) -> WorkerFilter:
        """A filter with which workers can prefilter the rest of the text.

        It stays right, since a pattern that is not looked for now never will be again.
        """
        leading, following = self._scope.patterns()
        return WorkerFilter([*for_directives, *leading, *following], self._cutter_at_work(), may_cut, self._prefilter)

    def feed(self, chunk: Chunk) -> Iterator[Batch]:
        """Matches the next chunk, and gives the records that are now complete."""
        cutter = self._cutter_at_work()
        leading, following = self._scope.patterns()
        if cutter:
            more_leading, more_following = cutter.patterns()
            leading = leading + more_leading
            following = following + more_following
        excerpt = self._prefilter.excerpt(chunk, leading, following)
        self.saw_bad_bytes |= excerpt.has_bad_bytes

        self._scope.feed(excerpt, 0, len(excerpt.text))
        if cutter:
            for cut in cutter.cut(excerpt):
                self.records += cut.size
                self._held += cut.size
                self._waiting.append(cut)
                yield from self._complete_records()
        self._context.end_excerpt(len(excerpt.text))
        yield from self._complete_records()

    def close(self) -> Iterator[Batch]:
        """Gives the records that waited for the end of the text."""
        while self._waiting:
            yield from self._release()

    def _complete_records(self) -> Iterator[Batch]:
        if self._are_settled(self._plan.constant):
            while self._waiting and self._waiting[0].is_complete():
                yield from self._release()
        check_held(self._held, self._limits)

    def _release(self) -> Iterator[Batch]:
        """Gives the records that have waited longest."""
        cut = self._waiting.popleft()
        self._held -= cut.size
        if cut.size and self._gives_records:
            yield self._batch(cut)

    def _batch(self, cut: Cut) -> Batch:
        columns: dict[str, Column] = {}
        for statement, found in zip(self._plan.filled_down, cut.context):
            if not statement.pick:  # one with a pick is here only as another's precursor
                columns |= self._fields.columns([statement], [found], self.saw_bad_bytes)
        columns |= self._fields.columns(self._plan.record, cut.own_fields(), self.saw_bad_bytes)
        if cut.lines:
            columns[UNLISTED + "_line"] = cut.lines
        if self._constants is None:
            self._constants = self.document(self._plan.constant).row(0)
        return Batch(cut.size, columns).plus_constants(self._constants)

    def document(self, statements: Sequence[Statement]) -> Batch:
        """One record, of the value that each of these context statements has for the whole document."""
        found = dict(zip(self._searches, gathered([self._scope])))
        chosen = [found[id(statement)] for statement in statements]
        return Batch(1, self._fields.columns(statements, chosen, self.saw_bad_bytes))

    def unmatched(self) -> list[Statement]:
        """The author's context statements that have not matched."""
        return [search.statement for search in self._authors_searches if not search.count]


class WorkerFilter:
    """The part of matching that needs no state, and so can be done for any chunk, in any process.

    `patterns` are all but the cutter's. With `may_cut`, the lines of records are needed for nothing else.
    """

    def __init__(self, patterns: list[Pattern], cutter: Cutter | None, may_cut: bool, prefilter: Prefilter) -> None:
        self._patterns = patterns
        self._cutter = cutter
        self._may_cut = may_cut
        self._prefilter = prefilter

    def filtered(self, chunk: Chunk) -> Chunk | None:
        """The chunk without the lines in which nothing could match. None if it is needed whole."""
        patterns, cutter = self._patterns, self._cutter
        if not cutter:
            return _as_chunk(self._excerpt(chunk, patterns))
        leading, following = cutter.patterns()
        if self._may_cut and cutter.can_give_rows:
            records = self._excerpt(chunk, leading)
            if (rows := cutter.rows(records)) is not None:
                return _as_chunk(self._excerpt(chunk, patterns), rows)
            if not patterns:  # then these are all the lines that matter, and need not be found again
                return _as_chunk(records)
        return _as_chunk(self._excerpt(chunk, [*patterns, *leading, *following]))

    def _excerpt(self, chunk: Chunk, patterns: list[Pattern]) -> Excerpt:
        return self._prefilter.excerpt(chunk, patterns) if patterns else Excerpt(chunk, kept=[])


def _as_chunk(excerpt: Excerpt, rows: bytes | None = None) -> Chunk | None:
    if excerpt.has_every_line or excerpt.has_bad_bytes:
        return None
    return Chunk(excerpt.data, rows=rows)
