"""Reads a report from its sources, as `websed report` and `websed.read_report` do, storing the runs first if asked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from websed.engine.execute import execute, gather
from websed.engine.planning import Library, parse, plan_for, task_for, with_sources
from websed.engine.session import Session
from websed.errors import WrongBlock, quoted
from websed.language.pages import Line
from websed.language.parser import BlockParts
from websed.language.planner import Use
from websed.language.spec import Spec
from websed.language.using import naming_pages
from websed.output.escaping.base import Escaper
from websed.output.filling import listed_names
from websed.records.batch import Batch
from websed.records.copies import notices_of
from websed.records.documents import RunOptions
from websed.records.labels import Claim
from websed.records.values import Column
from websed.report.model import KeptSources
from websed.report.report import Report
from websed.report.steps import Runs
from websed.sources.names import STANDARD_INPUT

NO_LINE = 0  # the number of a line that the caller did not type


class ReportBlock(NamedTuple):
    """The block that a report is read by: the caller's sources and lines, above the preset `report:results`."""

    session: Session
    sources: Sequence[str]
    lines: Sequence[Line]
    run: str | None = None  # the one to judge, or the name for the one run of sources that name none
    options: RunOptions | None = None  # in place of what its lines say about runs
    warnings: Sequence[str] = ()
    labels: tuple[Claim, ...] = ()  # of the judged run
    kept_sources: KeptSources = {}

    def spec(self, *lines: str) -> Spec:
        """The block, with these lines last."""
        own = [*self.lines, *(Line(NO_LINE, line) for line in lines)]
        spec = with_sources(parse(BlockParts(NO_LINE, None, own, ()), self.session), self.sources)
        return self._for_run(spec)._replace(sequels=tuple(map(self._for_run, spec.sequels)))

    def _for_run(self, spec: Spec) -> Spec:
        options = (self.options or spec.runs)._replace(given_labels=self.labels)
        if self.run is None:
            return spec._replace(runs=options)
        if not (self.run.strip() and self.run.isprintable()):
            raise WrongBlock(f"--run cannot be {quoted(self.run)}", "give the run a name, such as its build's number")
        finds_runs = spec.stages[-1].finds_runs
        options = options._replace(last_run=self.run, default_name=None if finds_runs else self.run)
        return spec._replace(runs=options, inherited=() if finds_runs else ("run",))

    def kept_in(self, history: str) -> ReportBlock:
        """Stores what the sources give in a history, and returns the block that reports on it from there."""
        from websed.report.keeping import keep_runs

        spec = self.spec("@use report:results", "@history")
        # The report's own @newest must not hold: a run that it leaves out would be lost with its logs.
        is_asked_for = any(line.text.startswith("@newest") for line in self.lines)
        is_default = spec.runs.newest and spec.runs.newest.line == NO_LINE and not is_asked_for
        stored = spec.runs._replace(newest=None if is_default else spec.runs.newest)
        kept = keep_runs(history, spec._replace(runs=stored), self.session)
        lines = [Line(NO_LINE, line) for line in kept.showing]
        warnings = [*self.warnings, *kept.warnings]
        # The history is read with no pattern or preset, which the base may still need.
        options = spec.runs._replace(against=spec.runs.against and spec.runs.against._replace(block=spec))
        options = options._replace(given_copies=tuple(kept.copies))
        run = self.run or kept.newest
        return ReportBlock(self.session, [history], lines, run, options, warnings, kept_sources=kept.sources)

    def read(self) -> Report:
        """The model. Raises WebSedError if there is none."""
        # The report says itself if its run is stale, as @runs does.
        spec = self.spec("@use report:results", "@history")._replace(beside=(Runs("runs", NO_LINE),))
        plan = plan_for(spec, self.session, Use())
        task = task_for(plan, self.session)
        gathered, findings = gather(task, self.session)
        report: Report = gathered.with_tests()
        runs = report.runs
        columns: dict[str, Column] = {
            name: [] for run in runs for results in run.platforms.values() for name in results.table.names
        }
        fields, _ = listed_names(task.plan, iter([Batch(0, columns)]), self.session.settings.limits)
        warnings = list(dict.fromkeys([*self.warnings, *findings.warnings, *findings.notices]))
        warnings += notices_of(findings.copies_to_tell)
        warnings += _unfound_labels(report, spec.runs)
        newest = None
        if report.has_later_runs:
            whole = self._replace(
                run=None, labels=(), options=self.options and self.options._replace(last_run=None, default_name=None)
            )
            newest = whole.read() if self._can_read_again() else None
        return replace(report, newest=newest, warnings=warnings, fields=fields, kept_sources=self.kept_sources)

    def _can_read_again(self) -> bool:
        return STANDARD_INPUT not in self.sources

    @naming_pages()
    def has_own_page(self) -> bool:
        """Whether the wiki has adapted the report, so that its blocks make the page and the summary."""
        library = Library(self.session.wiki, self.session.settings)
        return any(library.has_own(page, None) for page in ("report", "report-summary"))

    def own_output(self, preset: str, escaper: Escaper) -> str:
        """The output of the wiki's own blocks, which the escaper has yet to finish."""
        plan = plan_for(self.spec(f"@use {preset}"), self.session, Use())
        pieces: list[str] = []
        outcome = execute(task_for(plan, self.session), self.session, escaper, pieces.extend)
        if outcome.error:
            raise outcome.error
        return "".join(pieces)


def _unfound_labels(report: Report, options: RunOptions) -> list[str]:
    """A warning for each of the block's own labels that no run has, which is most likely a slip."""
    found = {name for run in report.runs for results in run.platforms.values() for name in results.labels}
    return [
        f"no run has the label {quoted(label.name)}; "
        + ("check its pattern" if label.pattern else f"put {{{label.name}}} in the source, or give it a pattern")
        for label in options.labels
        if label.line is not None and label.name not in found
    ]
