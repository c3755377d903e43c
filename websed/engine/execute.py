"""Runs a block, stage by stage along the links of @follow. The command, the API and every page come through here."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple, cast

from websed.engine.findings import Findings, Gathered, KeptRecords
from websed.engine.jobs import Job
from websed.engine.planning import Task, block_budget, sharing_key, with_sequels
from websed.engine.session import Session
from websed.engine.stage import Readings, StageRun, Supply
from websed.errors import FailedGate, Miss, WebSedError, out_of_memory, quoted
from websed.language.expressions.nodes import Name
from websed.language.planner import StagePlan
from websed.language.steps.base import GatheringStep
from websed.output.escaping.base import Escaper
from websed.output.filling import Drawer, Filler
from websed.output.writers.base import TextWriter, Writer
from websed.records.batch import Batch, merged
from websed.records.documents import DocumentFacts, Fresh, OtherRuns, newest_of, staleness
from websed.records.environment import Environment, stopped_clock
from websed.records.values import Value
from websed.sources.base import Scope

TakeOutput = Callable[[Iterator[str]], object]


class Outcome(NamedTuple):
    error: WebSedError | None
    warnings: list[str]  # for the block's author
    notices: list[str]  # for the page's reader
    size: int  # of the output, before its values were escaped
    failed_gates: list[FailedGate]  # none if there is an error, since then there is no news


def execute(
    task: Task,
    session: Session,
    escaper: Escaper,
    take_output: TakeOutput,
    writer: Writer | None = None,
    kept: KeptRecords | None = None,
) -> Outcome:
    """`take_output` reads the output in pieces, which its escaper has yet to finish. `kept` is given the records."""
    with stopped_clock():
        if task.plan.spec.sequels and not (writer and writer.lists_records):
            return _execute_in_turn(task, session, escaper, take_output, kept)
        return _execute_one(task, session, escaper, take_output, writer, kept)


def gather(task: Task, session: Session) -> tuple[Any, Findings]:
    """Runs a block as far as its gathering step, and returns what that step has made. Raises if the block fails."""
    with stopped_clock(), closing(Pipeline(task, session, None)) as pipeline:
        pipeline.batches()
        pipeline.finish()
    return pipeline.gathered, pipeline.findings


def _execute_in_turn(
    task: Task, session: Session, escaper: Escaper, take_output: TakeOutput, kept: KeptRecords | None
) -> Outcome:
    """The blocks of a page that is used whole. They stand or fall together, and one with no output is left out."""
    outcomes: list[Outcome] = []
    texts: list[str] = []
    failure = None
    try:
        for each in with_sequels(task, session):
            pieces: list[str] = []
            outcomes.append(_execute_one(each, session, escaper, pieces.extend, None, None if outcomes else kept))
            if error := outcomes[-1].error:
                raise error
            if text := "".join(pieces).strip("\n"):
                texts.append(text + "\n")
        size = sum(outcome.size for outcome in outcomes)
        session.settings.limits.check("output_bytes", size, "the output is too large")
        take_output(iter(["\n".join(texts)]))
    except WebSedError as error:
        failure = error
    gates = {str(gate): gate for outcome in outcomes for gate in outcome.failed_gates}
    return Outcome(
        error=failure,
        warnings=list(dict.fromkeys(warning for outcome in outcomes for warning in outcome.warnings)),
        notices=list(dict.fromkeys(notice for outcome in outcomes for notice in outcome.notices)),
        size=sum(outcome.size for outcome in outcomes),
        failed_gates=[] if failure else list(gates.values()),
    )


def _execute_one(
    task: Task,
    session: Session,
    escaper: Escaper,
    take_output: TakeOutput,
    writer: Writer | None,
    kept: KeptRecords | None,
) -> Outcome:
    failure = None
    with closing(Pipeline(task, session, kept)) as pipeline:
        filler = Filler(pipeline.environment, escaper)
        try:
            take_output((writer or TextWriter()).write(pipeline, filler))
        except WebSedError as error:
            failure = error
        except MemoryError:
            failure = out_of_memory()
    findings = pipeline.findings
    gates = [] if failure else sorted(findings.gates, key=lambda gate: gate.line or 0)
    return Outcome(failure, list(findings.warnings), list(findings.notices), filler.size, gates)


class Pipeline:
    """A block as it runs. Pull `batches()` for as long as records are wanted, then `finish()`. Always `close()`."""

    def __init__(self, task: Task, session: Session, kept: KeptRecords | None) -> None:
        spec = task.plan.spec
        budget = block_budget(spec, session)
        self.plan = task.plan
        self.environment = Environment(spec.decimal, budget, task.plan.extensions)
        self.findings = Findings(task.plan)
        self.gathered: Any = None  # what the last stage's gathering step has made
        self._jobs = task.jobs
        self._session = session
        self._kept = kept
        self._stages: list[StageRun] = []
        self._batches: Iterator[Batch] = iter(())

    def batches(self) -> Iterator[Batch]:
        if self.plan.stages[-1].stage.gatherer:
            self._start_from_gathered()
        else:
            self._start(self.plan.stages)
        self._batches = self._stages[-1].batches
        if self._kept:
            self._batches = self._kept.keeping(self._batches)
        return self._batches

    def _start(self, plans: Sequence[StagePlan]) -> None:
        jobs = self._jobs
        for plan in plans:
            if plan.stage.follow:
                jobs = self._followed(plan.stage.follow, plan.stage.directives.immutable)
            jobs, other_runs = self._selected(jobs, plan)
            readings = Readings(jobs, plan, self._session, self.environment, self.findings.note)
            self._add_stage(plan, readings, other_runs)

    def _add_stage(self, plan: StagePlan, supply: Supply, other_runs: OtherRuns) -> None:
        runs = self.plan.spec.runs
        self._stages.append(StageRun(plan, supply, self._session, self.environment, self.findings, runs, other_runs))

    def _start_from_gathered(self) -> None:
        """Cuts the last stage in two at its gathering step. The first half is run once for all that can share it."""
        *earlier, last = self.plan.stages
        index, gatherer = next(each for each in enumerate(last.steps) if isinstance(each[1], GatheringStep))
        assert isinstance(gatherer, GatheringStep)

        def run_first_half() -> Gathered:
            self._start([*earlier, last._replace(steps=last.steps[:index])])
            stage = self._stages[-1]
            value = gatherer.gather(stage.batches, stage.context())
            stage.finish()
            supply = stage.readings
            # A copy, since other blocks must not be given what only this one's later steps find.
            findings = Findings(self.plan)
            findings.take_over(self.findings)
            return Gathered(value, supply.documents, supply.sources, findings, self.plan.stages[0].several)

        key = sharing_key(self.plan)
        gathered = self._session.gather_once(key, run_first_half) if key else run_first_half()
        if not self._stages:
            self.findings.take_over(gathered.findings)
        self.gathered = gathered.value
        second_half = last._replace(steps=(gatherer.given(gathered.value), *last.steps[index + 1 :]))
        self._add_stage(second_half, gathered, OtherRuns())

    def _followed(self, link: Name, version: Name | None) -> list[Job]:
        from websed.engine.follow import linked_jobs, pin_versions

        earlier = self._stages[-1]
        # All the links are taken first, so that no listing holds a connection while its links wait for one.
        records = merged(earlier.batches, self.environment.limits)
        earlier.finish()
        self.findings.verify_names()
        shows_gaps = earlier.plan.leads_to_gaps
        has_runs = any(document.run for document in earlier.readings.documents)
        if not records.size and not (shows_gaps and has_runs) and (miss := self.no_records()):
            raise Miss(miss.cause + ", so there is no link to follow", "--explain shows why", miss.line)
        self.findings.next_stage()
        session = self._session
        scope = Scope(session.settings, session.wiki, self.plan.spec.fetching, session, self.environment.budget)
        jobs = linked_jobs(records, link, earlier, scope._replace(reports_gaps=shows_gaps))
        if version:
            pin_versions(jobs, version)
        return jobs

    def _selected(self, jobs: list[Job], plan: StagePlan) -> tuple[list[Job], OtherRuns]:
        options = self.plan.spec.runs
        if any(job.run for job in jobs):
            from websed.engine.runs import RunChooser

            return RunChooser(plan, options, self._session, self.environment).choose(jobs)
        if options.newest and not options.newest.only_runs and options.newest.stage == len(self._stages):
            jobs = jobs[-options.newest.most :]
        if options.default_name and plan.stage is self.plan.stages[-1].stage:
            jobs = [job._replace(inherited=job.inherited | {"run": options.default_name}) for job in jobs]
        return jobs, OtherRuns()

    def finish(self) -> None:
        if self._kept:
            self._kept.read_rest(self._batches)
        self._stages[-1].finish()
        self.findings.verify_names()
        spec = self.plan.spec
        if spec.runs.fresh and not spec.shows_staleness:
            _require_fresh(self._stages[-1].readings.documents, spec.runs.fresh)

    def close(self) -> None:
        for stage in self._stages:
            stage.close()

    def draw(self, batches: Iterable[Batch], filler: Filler) -> str:
        drawer = cast(Drawer, self.plan.stages[-1].stage.gatherer)
        return drawer.draw(self.gathered, batches, filler, self.plan.spec.beside)

    def context(self, line: int, names: Iterable[str]) -> dict[str, Value]:
        return self.findings.context(line, names)

    def why_absent(self, name: str) -> str:
        return self.findings.why_absent(name)

    def no_records(self) -> Miss | None:
        last = self._stages[-1]
        documents = last.readings.documents
        if not documents or any(document.has_records for document in documents):
            return None
        stage = last.plan.stage
        mend = "to allow that, give the output an @each with an @else"
        if stage.record:
            return Miss(f"{stage.record[0].role} matched nothing", mend, stage.record[0].line)
        if view := stage.directives.view:
            return Miss(f"@view {view.name} gave no records", mend, view.line)
        return None


def _require_fresh(documents: Sequence[DocumentFacts], fresh: Fresh) -> None:
    newest = newest_of(documents)
    if newest and (fault := staleness(newest.dated, fresh.seconds, needs_time=True)):
        mend = "see whether its job still runs, or allow more in @fresh"
        cause = f"the newest document, {quoted(newest.path, 300)}, {fault}"
        raise Miss(cause, mend, fresh.line).means(fault, subject="The newest run")
