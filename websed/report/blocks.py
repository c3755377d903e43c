"""Runs the report's blocks on the caller's sources, which are read once for all of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from websed.engine.execute import execute
from websed.engine.findings import KeptRecords
from websed.engine.planning import Task, parse, plan_for, task_for, with_sources
from websed.engine.session import Session
from websed.engine.shelf import HeldRecords
from websed.errors import FailedGate, Miss
from websed.language.pages import Line
from websed.language.parser import BlockParts
from websed.language.planner import Plan, Use
from websed.language.spec import Spec
from websed.language.template import parse_output
from websed.output.escaping.base import Escaper
from websed.records.batch import Batch
from websed.records.values import plain, texts
from websed.report.newest import NewestRun, Record
from websed.results.reading.records import FIELDS
from websed.runs.records import with_known_status

NO_LINE = 0  # the number of a line that the caller did not type


class Report:
    """`lines` stand above the `@use` of each block."""

    def __init__(self, session: Session, sources: Sequence[str], lines: Sequence[Line]) -> None:
        self.session = session
        # Each block finds these anew, so they are kept by their words.
        self.warnings: dict[str, None] = {}
        self.failed_gates: dict[str, FailedGate] = {}
        self._sources = sources
        self._lines = lines
        session.share_records()

    def spec(self, block: str) -> Spec:
        parts = BlockParts(NO_LINE, None, [*self._lines, Line(NO_LINE, f"@use {block}")], ())
        spec = with_sources(parse(parts, self.session), self._sources)
        return spec._replace(is_beside_verdict=True)  # every format gives it

    def marked(self, block: str, escaper: Escaper) -> str:
        """The block's output, which the escaper has yet to finish."""
        plan = plan_for(self.spec(block), self.session, Use())
        return self._execute(task_for(plan, self.session), escaper)

    def text(self, block: str, escaper: Escaper) -> str:
        return "".join(escaper.finished([self.marked(block, escaper)]))

    def records(self, block: str) -> list[Record]:
        """As `--format json` gives them."""
        names, batch = self._kept(block)
        return list(_records(batch, names))

    @cached_property
    def runs(self) -> list[Record]:
        return self.records("report:runs")

    @cached_property
    def newest(self) -> NewestRun:
        if not self.runs:
            raise Miss("there is no test to report on", "check the sources, and any @where")
        return NewestRun(self.runs[-1])

    @property
    def has_unnamed_runs(self) -> bool:
        """Whether several files hold the same tests, with nothing to tell them apart."""
        if self.newest.name:
            return False
        _, tests = self._kept("report:tests")
        return any(tests.column("_repeated"))

    def newest_results(self) -> list[Record]:
        """Each record that the newest run's verdict counts, those with no name too."""
        name = str(self.newest.name)
        results: list[Record] = []
        for batch in self._results():
            own = batch.keep([run == name for run in texts(batch.column("run"))])
            results += _records(with_known_status(own, NO_LINE), (*FIELDS, "platform"))
        return results

    def names_of_runs_read(self) -> set[str]:
        """Those that the documents bring, whatever a step makes of them."""
        held = self._held() if self.runs else None
        return {document.run for document in held.documents} if held else set()

    def _held(self) -> HeldRecords | None:
        """The tests that the blocks share, once one has run."""
        return self.session.shelf.tests_for(self._plan_of_records("report:runs"))

    def _results(self) -> Iterable[Batch]:
        if held := self._held():
            return next(held.each())
        return [self._kept("report:results")[1]]

    def _plan_of_records(self, block: str) -> Plan:
        # An output of just a word spares the listing of every record.
        output = parse_output([Line(NO_LINE, "done")], NO_LINE, self.session.settings.limits)
        return plan_for(self.spec(block)._replace(output=output), self.session, Use(finds_all=True))

    def _kept(self, block: str) -> tuple[Sequence[str], Batch]:
        task = task_for(self._plan_of_records(block), self.session)
        kept = KeptRecords(task.plan, self.session.settings.limits)
        self._execute(task, Escaper(), kept)
        return kept.whole()

    def _execute(self, task: Task, escaper: Escaper, kept: KeptRecords | None = None) -> str:
        pieces: list[str] = []
        outcome = execute(task, self.session, escaper, pieces.extend, kept=kept)
        self.warnings |= dict.fromkeys(outcome.warnings + outcome.notices)
        self.failed_gates |= {str(gate): gate for gate in outcome.failed_gates}
        if outcome.error:
            raise outcome.error
        return "".join(pieces)


def _records(batch: Batch, names: Sequence[str]) -> Iterator[Record]:
    columns = [map(plain, batch.column(name)) for name in names]
    return (dict(zip(names, row)) for row in zip(*columns))
