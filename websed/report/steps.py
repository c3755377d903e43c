"""`@runs`, `@history` and `@part`: three views of the model, as records for a block.

Each first builds the model from its records. The blocks of a page that read the same tests share one.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from websed.errors import Miss, WrongBlock, quoted, suggestion
from websed.language.steps.base import Batches, GatheringStep, Position, Step, StepContext, fields, parse_names
from websed.limits import Limits
from websed.records.batch import UNLISTED, Batch, Schema
from websed.records.copies import StoredCopy, not_of
from websed.records.labels import COMMIT
from websed.records.values import shown
from websed.report.building import STATUSES, build_runs, compare_with_good_logs
from websed.report.guards import GapsInTests, guarded
from websed.report.labels import label_runs
from websed.report.model import Run, TestHistory
from websed.report.parts import PARTS
from websed.report.records import HISTORY_FIELDS, RUN_FIELDS, YIELDING_FIELDS, history_records, run_records
from websed.report.report import Report

if TYPE_CHECKING:
    from websed.output.filling import Filler

_VERDICTS = ("passed", "failed", "broken", "stale")
_CHANGES = ("regressed", "failing", "fixed", "added", "gone")
_READ_IF_THERE = ("run", "platform", "kind", "duration", "message")
_OF_ANY_TEST = (*_READ_IF_THERE, "suite", "name", "details", "headline", "_lookup", "_repeated", "_newest")
_ITEM = UNLISTED + "place in part"


class _View(GatheringStep[Report]):
    needs_argument = False
    _has_view_of_tests = False
    _wanted: frozenset[str] | None = None

    def with_own_steps(self, steps: Sequence[Step]) -> list[Step]:
        return guarded(steps, self, None)

    def placed(self, position: Position) -> Step:
        step = self.copy()
        # If another step makes the details, they must be asked for.
        is_of_view = any(isinstance(each, GapsInTests) for each in position.earlier)
        step._has_view_of_tests = is_of_view and not any("details" in each.gives for each in position.earlier)
        step._wanted = None if position.finds_all else position.used_later
        return step

    def inputs(self) -> list[str]:
        return [*super().inputs(), *_READ_IF_THERE]

    def needs(self, wanted: set[str], given: Schema) -> set[str]:
        """All that there is, so that blocks which want different fields can share one model.

        A `_time` would hold up each document's records until its end, and is taken from the documents. Stored details
        can stay packed, and a view gives others whether or not it is asked.
        """
        names = (set(given.names) | wanted.difference(self.gives)).union(self.inputs()) - {"_time"}
        return names - {"details"} if self._has_view_of_tests else names

    def read_base(self, spec: Any, session: Any) -> tuple[object, list[StoredCopy]]:
        from websed.report.against import read_base

        return read_base(spec, session)

    def gather(self, batches: Batches, context: StepContext) -> Report:
        runs, has_later = build_runs(batches, context, self.line)
        if self._has_view_of_tests:
            compare_with_good_logs(runs, context)
        others = context.other_runs
        repo = label_runs(runs, context.run_options)
        report = Report(runs, context.run_options.fresh, others.has_earlier, others.has_later or has_later, repo=repo)
        copies = _copies_in_doubt(runs, context)
        report = replace(report, copies=copies, read_again=context.read_again, attached_file=context.attached_file)
        return self._with_gates(report, context)

    def _with_gates(self, report: Report, context: StepContext) -> Report:
        """The report with what @against, @known and @accept have brought."""
        options, base, known = context.run_options, context.other_runs.base, context.for_later_steps.get("known")
        accept = [word for words in options.accept for word in words]
        for word, needed, given in (("old", "against", base), ("known", "known", known)):
            if word in accept and not given:
                mend = f"add --{needed}, or @{needed} in a block"
                raise WrongBlock(f"there is nothing to say which failures are {word}", mend, self.line)
        if base and report.runs:
            base = base.before(report.runs[-1])
            report = replace(report, runs=[*base.runs, report.runs[-1]], has_earlier_runs=base.has_earlier_runs)
        has_floor = any(each.least_tests is not None for each in options.expected)
        return replace(report, base=base, known=known, accept=accept, has_floor=has_floor)


class Runs(_View):
    """`@runs`, and `@runs platform`: a record for each run, with its verdict."""

    makes_new_records = True
    shows_staleness = True

    def parse(self, text: str, limits: Limits) -> None:
        names = parse_names(text, "@runs", self.line) if text else ()
        self._keys = tuple(name for name in names if name != "run")
        # Each block may ask for platforms, though its path has none.
        self.reads = fields(["test", "status", *(name for name in self._keys if name != "platform")], self.line)
        self.gives = ("run", *self._keys, *RUN_FIELDS)

    def schema(self, given: Schema) -> Schema:
        return _of_runs(given, self.gives)

    def records(self, gathered: Report, context: StepContext) -> Batches:
        return run_records(gathered.summaries_by(*self._keys) if self._keys else gathered.summaries)


class History(_View):
    """`@history`: a record for each named test and platform, with what has become of it."""

    gives = HISTORY_FIELDS

    def parse(self, text: str, limits: Limits) -> None:
        if text:
            raise WrongBlock("@history takes nothing after it", "narrow its records with @where", self.line)
        self.reads = fields(["test", "status"], self.line)

    def schema(self, given: Schema) -> Schema:
        return _of_tests(given)

    def records(self, gathered: Report, context: StepContext) -> Batches:
        return history_records(gathered, gathered.tests, self._wanted)


class Part(_View):
    """`@part failures`: the records that one part of the report lists, for the output's `@draw`."""

    needs_argument = True
    can_draw = True
    shows_staleness = True

    def parse(self, text: str, limits: Limits) -> None:
        if text not in PARTS:
            raise WrongBlock(f"the report has no part {quoted(text)}", suggestion(text, PARTS, "parts"), self.line)
        self.part = PARTS[text]
        self.reads = fields(["test", "status"], self.line)
        self.gives = HISTORY_FIELDS if self.part.lists_tests else ("run", *self.part.keys, *RUN_FIELDS)

    def schema(self, given: Schema) -> Schema:
        return _of_tests(given) if self.part.lists_tests else _of_runs(given, self.gives)

    def records(self, gathered: Report, context: StepContext) -> Batches:
        items = self.part.items(gathered.with_tests())
        start = 0
        for batch in history_records(gathered, items, self._wanted) if self.part.lists_tests else run_records(items):
            yield batch.plus({_ITEM: list(range(start, start + batch.size))})
            start += batch.size

    def is_drawn_beside(self, beside: Sequence[Step], escaper: object) -> bool:
        return self.is_as_shipped and self.part.name in _parts_of_page(beside, escaper)[1:]

    def draw(self, gathered: Report, batches: Iterable[Batch], filler: Filler, beside: Sequence[Step]) -> str:
        from websed.report.drawing import draw_part, draw_whole

        if self.is_as_shipped and (names := _parts_of_page(beside, filler.escaper)):
            return draw_whole(gathered, names, filler)
        items = self.part.items(gathered)
        chosen = []
        known: dict[TestHistory, str] = {}
        for batch in batches:
            if _ITEM not in batch.columns:
                raise Miss("@draw needs the records of its @part", "leave out the step that merges them", self.line)
            own = list(map(items.__getitem__, batch.columns[_ITEM]))
            chosen += own
            known |= {test: shown(row) for test, row in zip(own, batch.column("_lookup")) if row}
        is_alone = not any(isinstance(step, Part) and step.part.has_verdict for step in (self, *beside))
        return draw_part(self.part, gathered, chosen, known, filler, is_alone)


def _copies_in_doubt(runs: Sequence[Run], context: StepContext) -> list[StoredCopy]:
    """The stored copies that may hide a newer run, or other results of the judged one. Those of earlier runs cannot."""
    judged = {document.run for run in runs[-1:] for document in run.documents}
    names = context.other_runs.names or [document.run for document in context.documents]
    earlier = set(takewhile(lambda name: name not in judged, names))
    copies = [*context.other_runs.copies, *(copy for document in context.documents for copy in document.copies)]
    return [copy for copy in not_of(earlier, copies) if copy.is_in_doubt]


def _parts_of_page(steps: Sequence[Step], escaper: object) -> list[str]:
    """The parts that the verdict's block draws as one page, in HTML: those whose blocks a wiki has left as they were.

    There are none if it has put them in another order, or changed one that the top of the page needs.
    """
    from websed.output.escaping.html import HtmlEscaper

    names = [step.part.name for step in steps if isinstance(step, Part) and step.is_as_shipped]
    is_whole = {"verdict", "failures"} <= set(names) and names == [name for name in PARTS if name in names]
    return names if is_whole and isinstance(escaper, HtmlEscaper) else []


def _of_runs(given: Schema, names: Sequence[str]) -> Schema:
    """A label yields to a document's own field, and to a @lookup. A commit that only logs may give is not listed."""
    schema = given.only(()).setting(names).with_words({"verdict": _VERDICTS})
    labels = [name for name in dict.fromkeys([COMMIT, *given.labels]) if not schema.has(name)]
    schema = schema.listing(name for name in labels if name in given.labels or given.has(name))
    return schema._replace(unlisted=schema.unlisted.union(labels), yielding=frozenset(labels))


def _of_tests(given: Schema) -> Schema:
    yielding = [name for name in YIELDING_FIELDS if not given.has(name)]
    schema = given.listing(["platform"] if given.has("platform") else []).setting(
        ["status", *HISTORY_FIELDS, *yielding]
    )
    schema = schema._replace(unlisted=schema.unlisted.union(_OF_ANY_TEST), yielding=frozenset(yielding))
    return schema.with_words({"status": STATUSES, "change": _CHANGES})
