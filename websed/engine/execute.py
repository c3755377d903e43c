"""The one way to run a block: for the command, the API, pages and the try page."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from websed.engine.findings import Findings
from websed.engine.jobs import Job
from websed.engine.planning import Task, block_budget, with_sequels
from websed.engine.runs import Dated
from websed.engine.session import Session
from websed.engine.shelf import HELD_IN_MEMORY_BYTES, HeldRecords, Key
from websed.engine.stage import Readings, StageRun, Supply
from websed.errors import FailedGate, Miss, SourceError, WebSedError, out_of_memory
from websed.language.expressions.nodes import Name
from websed.language.planner import StagePlan
from websed.output.escaping.base import Escaper
from websed.output.filling import Filler
from websed.output.writers.base import TextWriter, Writer
from websed.records.batch import Batch, merged, spooled
from websed.records.documents import DocumentFacts, text_of
from websed.records.environment import Environment, stopped_clock
from websed.records.values import Value
from websed.sources.base import Scope

if TYPE_CHECKING:
    from websed.engine.findings import KeptRecords
# Runs a block stage by stage, along the links of @follow.


class Pipeline:
    """A block as it runs. Pull `batches()` for as long as records are wanted, then `finish()`. Always `close()`."""

    def __init__(self, task: Task, session: Session, kept: KeptRecords | None) -> None:
        spec = task.plan.spec
        budget = block_budget(spec, session)
        self.plan = task.plan
        self.environment = Environment(spec.decimal, budget, task.plan.extensions)
        self.findings = Findings(task.plan)
        self._jobs = task.jobs
        self._session = session
        self._kept = kept
        self._stages: list[StageRun] = []
        self._batches: Iterator[Batch] = iter(())

    @property
    def documents(self) -> list[DocumentFacts]:
        return self._stages[-1].readings.documents

    def batches(self) -> Iterator[Batch]:
        if key := self._session.shelf.key_for(self.plan):
            self._start_from_shelf(key)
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
            jobs = self._selected(jobs, plan)
            self._add_stage(plan, Readings(jobs, plan, self._session, self.environment, self.findings.note))

    def _add_stage(self, plan: StagePlan, supply: Supply) -> None:
        runs = self.plan.spec.runs
        self._stages.append(StageRun(plan, supply, self._session, self.environment, self.findings, runs))

    def _start_from_shelf(self, key: Key) -> None:
        """The tests, and what @runs or @history makes of them, are each worked out by the first block that asks."""
        *earlier, last = self.plan.stages
        judge = next(index for index, step in enumerate(last.steps) if step.judges_runs)
        own_findings = self.findings

        def read_tests() -> HeldRecords:
            self.findings = Findings(self.plan)  # others must not be given what only later steps find
            try:
                self._start([*earlier, last._replace(steps=last.steps[:judge])])
                return self._held(self.findings)
            finally:
                self.findings = own_findings

        def judge_tests() -> HeldRecords:
            self._add_stage(last._replace(steps=last.steps[judge : judge + 1]), tests)
            return self._held(tests.findings)

        tests = self._session.shelf.take(key[:-1], read_tests)
        self.findings.take_over(tests.findings)
        self._add_stage(last._replace(steps=last.steps[judge + 1 :]), self._session.shelf.take(key, judge_tests))

    def _held(self, findings: Findings) -> HeldRecords:
        stage = self._stages[-1]
        batches = spooled(stage.batches, HELD_IN_MEMORY_BYTES)
        stage.finish()
        supply = stage.readings
        return HeldRecords(batches, supply.documents, supply.sources, findings, self.plan.stages[0].several)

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

    def _selected(self, jobs: list[Job], plan: StagePlan) -> list[Job]:
        newest = self.plan.spec.runs.newest
        if any(text_of(job.inherited, "run") for job in jobs):
            from websed.engine.runs import in_runs

            find_times = partial(times_of_runs, plan=plan, session=self._session, environment=self.environment)
            # To fetch every link twice is too much for a block that only lists them.
            order_matters = bool(newest) or plan.stage.finds_gaps or not plan.stage.follow
            return in_runs(jobs, newest.most if newest else None, find_times if order_matters else None)
        if newest and not newest.only_runs and newest.stage == len(self._stages):
            return jobs[-newest.most :]
        return jobs

    def finish(self) -> None:
        if self._kept:
            self._kept.read_rest(self._batches)
        self._stages[-1].finish()
        self.findings.verify_names()
        spec = self.plan.spec
        if spec.runs.fresh and not spec.shows_staleness:
            from websed.runs.freshness import require_fresh

            require_fresh(self._stages[-1].readings.documents, spec.runs.fresh)

    def close(self) -> None:
        for stage in self._stages:
            stage.close()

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


# The one way to run a block: for the command, the API, pages and the try page.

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


def _execute_in_turn(
    task: Task, session: Session, escaper: Escaper, take_output: TakeOutput, kept: KeptRecords | None
) -> Outcome:
    """The blocks of a page that is used whole. They stand or fall together, and one with no output is left out."""
    session.share_records()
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


# Finds when runs were made, where neither their names nor a list says so.


def times_of_runs(jobs: list[Job], plan: StagePlan, session: Session, environment: Environment) -> dict[str, Dated]:
    """That of each run's newest document. What the results say counts for more than a file's time."""
    view = plan.stage.directives.view
    find = _from_results if view and view.gives_tests else _from_files
    times: dict[str, list[Dated]] = {}
    for run, time in find(jobs, plan, session, environment):
        times.setdefault(run, []).append(time)
    return {run: max(own, key=lambda time: (not time.is_file_time, time.seconds)) for run, own in times.items()}


def _from_results(
    jobs: list[Job], plan: StagePlan, session: Session, environment: Environment
) -> Iterator[tuple[str, Dated]]:
    readings = Readings(jobs, plan, session, environment, note=lambda summary: None)
    with closing(readings.each()) as each:
        deque(each, maxlen=0)
    for document in readings.documents:
        if document.time is not None:
            yield document.run, Dated(document.time, document.has_file_time)


def _from_files(
    jobs: list[Job], plan: StagePlan, session: Session, environment: Environment
) -> Iterator[tuple[str, Dated]]:
    for job in jobs:
        with suppress(SourceError):  # it is met again if the document is read
            document = job.source.open(session, environment.budget)
            document.close()
            if document.modified is not None:
                yield text_of(job.inherited, "run"), Dated(document.modified, is_file_time=True)
