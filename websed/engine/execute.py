"""Runs a block, stage by stage along the links of @follow. The command, the API and every page come through here.

`execute` writes the block's output, and `gather` stops at its gathering step. Both drive a `Pipeline`, which chains the
stages and makes a job of each link that one stage hands to the next.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple, cast

from websed.engine.findings import BlockFindings, Gathered, KeptRecords
from websed.engine.jobs import Job
from websed.engine.planning import Task, as_page, block_budget, is_page, sharing_key, with_sequels
from websed.engine.session import Session
from websed.engine.stage import DocumentSupply, Readings, StageRun
from websed.errors import FailedGate, Miss, NotFound, SourceError, WebSedError, WrongBlock, out_of_memory, quoted
from websed.language.expressions.nodes import Name
from websed.language.planner import Plan, StagePlan
from websed.language.steps.base import GatheringStep
from websed.language.using import naming_pages
from websed.masking import masked
from websed.output.escaping.base import Escaper
from websed.output.filling import Drawer, Filler
from websed.output.writers.base import TextWriter, Writer
from websed.records.batch import BUILT_IN_FIELDS, UNLISTED, Batch, merged
from websed.records.copies import StoredCopy, notices_of
from websed.records.documents import DocumentFacts, Fresh, OtherRuns, newest_of, staleness, text_of
from websed.records.environment import Environment, iso_time, stopped_clock
from websed.records.values import Value, shown, texts
from websed.sources.base import Missing, Scope, Source

# These are of the document with the link, and each target has its own. A `_time` that a block or the data gave stays.
_NOT_INHERITED = frozenset({"_path", "_url", "_line", *(UNLISTED + name for name in BUILT_IN_FIELDS)})

TakeOutput = Callable[[Iterator[str]], object]


class Outcome(NamedTuple):
    """How a block fared, beside its output."""

    error: WebSedError | None
    warnings: list[str]  # for the block's author
    remarks: list[str]  # for the page's reader
    size: int  # of the output, before its values were escaped
    failed_gates: list[FailedGate]  # none if there is an error, since then there is no news
    copies: list[StoredCopy]

    @property
    def notices(self) -> list[str]:
        """All that the page's reader must be told."""
        return self.remarks + notices_of(self.copies)


def execute(
    task: Task,
    session: Session,
    escaper: Escaper,
    take_output: TakeOutput,
    writer: Writer | None = None,
    kept: KeptRecords | None = None,
) -> Outcome:
    """Runs a block and writes its output. A failure is returned in the outcome, not raised.

    `take_output` reads the output in pieces, which the escaper has yet to finish. `kept` is given the records.
    """
    with stopped_clock():
        if is_page(task.plan.spec) and not (writer and writer.lists_records):
            return _execute_in_turn(task, session, escaper, take_output, kept)
        return _execute_one(task, session, escaper, take_output, writer, kept)


def gather(task: Task, session: Session) -> tuple[Any, BlockFindings]:
    """Runs a block as far as its gathering step, and returns what that step has made. Raises if the block fails."""
    with stopped_clock(), naming_pages(), closing(Pipeline(task, session, None)) as pipeline:
        pipeline.batches()
        pipeline.finish()
    return pipeline.gathered, pipeline.findings


def _execute_in_turn(
    task: Task, session: Session, escaper: Escaper, take_output: TakeOutput, kept: KeptRecords | None
) -> Outcome:
    """Runs the blocks of a page that is used whole. They fail together, and one with no output is left out."""
    outcomes: list[Outcome] = []
    outputs: list[tuple[Plan, str]] = []
    failure = None
    try:
        for each in with_sequels(task, session):
            if any(step.is_drawn_beside(each.plan.spec.beside, escaper) for step in each.plan.spec.steps):
                continue
            pieces: list[str] = []
            outcomes.append(_execute_one(each, session, escaper, pieces.extend, None, None if outcomes else kept))
            if error := outcomes[-1].error:
                raise error
            outputs.append((each.plan, "".join(pieces).strip("\n")))
        size = sum(outcome.size for outcome in outcomes)
        session.settings.limits.check("output_bytes", size, "the output is too large")
        take_output(iter([as_page(outputs, task.plan.spec, session)]))
    except WebSedError as error:
        failure = error
    gates = {str(gate): gate for outcome in outcomes for gate in outcome.failed_gates}
    return Outcome(
        error=failure,
        warnings=list(dict.fromkeys(warning for outcome in outcomes for warning in outcome.warnings)),
        remarks=list(dict.fromkeys(remark for outcome in outcomes for remark in outcome.remarks)),
        size=sum(outcome.size for outcome in outcomes),
        failed_gates=[] if failure else list(gates.values()),
        copies=[copy for outcome in outcomes for copy in outcome.copies],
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
            with naming_pages():
                take_output((writer or TextWriter()).write(pipeline, filler))
        except WebSedError as error:
            failure = error
        except MemoryError:
            failure = out_of_memory()
    findings = pipeline.findings
    gates = [] if failure else sorted(findings.gates, key=lambda gate: gate.line or 0)
    return Outcome(
        failure, list(findings.warnings), list(findings.notices), filler.size, gates, findings.copies_to_tell
    )


class Pipeline:
    """A block as it runs. Pull `batches()` for as long as records are wanted, then `finish()`. Always `close()`."""

    def __init__(self, task: Task, session: Session, kept: KeptRecords | None) -> None:
        spec = task.plan.spec
        budget = block_budget(spec, session)
        self.plan = task.plan
        self.environment = Environment(spec.decimal, budget, task.plan.extensions)
        self.findings = BlockFindings(task.plan)
        self.gathered: Any = None  # what the last stage's gathering step has made
        self._jobs = task.jobs
        self._given_copies = [*spec.runs.given_copies, *task.copies]
        self._session = session
        self._kept = kept
        self._stages: list[StageRun] = []
        self._batches: Iterator[Batch] = iter(())

    def batches(self) -> Iterator[Batch]:
        """Starts the stages, and returns the records of the last."""
        if self.plan.stages[-1].stage.gatherer:
            self._start_from_gathered()
        elif self.plan.spec.runs.against or self.plan.spec.runs.accept:
            mend = "add @runs, @history or @use report"
            raise WrongBlock("@against and @accept need a step that judges tests", mend, self.plan.spec.line)
        else:
            self._start(self.plan.stages)
        self._batches = self._stages[-1].batches
        if self._kept:
            self._batches = self._kept.keeping(self._batches)
        return self._batches

    def _start(self, plans: Sequence[StagePlan], base: object = None) -> None:
        jobs = self._jobs
        for plan in plans:
            if plan.stage.follow:
                jobs = self._followed(plan.stage.follow, plan.stage.directives.immutable)
            jobs, other_runs = self._selected(jobs, plan)
            readings = Readings(jobs, plan, self._session, self.environment, self.findings.note)
            self._add_stage(plan, readings, other_runs._replace(base=base, copies=self._copies()))

    def _copies(self) -> list[StoredCopy]:
        """The stored copies that have been read so far."""
        documents = (document for stage in self._stages for document in stage.readings.documents)
        return [*self._given_copies, *(copy for document in documents for copy in document.copies)]

    def _add_stage(self, plan: StagePlan, supply: DocumentSupply, other_runs: OtherRuns) -> None:
        runs = self.plan.spec.runs
        self._stages.append(StageRun(plan, supply, self._session, self.environment, self.findings, runs, other_runs))

    def _start_from_gathered(self) -> None:
        """Cuts the last stage in two at its gathering step. The first half is run once for all that can share it."""
        *earlier, last = self.plan.stages
        index, gatherer = next(each for each in enumerate(last.steps) if isinstance(each[1], GatheringStep))
        assert isinstance(gatherer, GatheringStep)

        def run_first_half() -> Gathered:
            base = None
            if self.plan.spec.runs.against:
                base, copies = gatherer.read_base(self.plan.spec, self._session)
                self.findings.copies += copies
            self._start([*earlier, last._replace(steps=last.steps[:index])], base)
            stage = self._stages[-1]
            value = gatherer.gather(stage.batches, stage.context())
            stage.finish()
            supply = stage.readings
            self.findings.copies += self._copies()
            self.findings.past_runs = {each.run for each in supply.documents if each.run != supply.documents[-1].run}
            # A copy, since other blocks must not be given what only this one's later steps find.
            findings = BlockFindings(self.plan)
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
        """Finishes the latest stage, and returns the jobs that its links lead to."""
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
        jobs = _linked_jobs(records, link, earlier, scope._replace(reports_gaps=shows_gaps))
        if version:
            _pin_versions(jobs, version)
        return jobs

    def _selected(self, jobs: list[Job], plan: StagePlan) -> tuple[list[Job], OtherRuns]:
        """The jobs that @newest leaves, and what the steps are to know of the other runs."""
        options = self.plan.spec.runs
        if options.default_name and self.plan.spec.commit_names_run and len({job.run for job in jobs}) == 1:
            jobs = [job._replace(inherited=job.inherited | {"run": options.default_name}) for job in jobs]
        if any(job.run for job in jobs):
            from websed.engine.runs import RunChooser

            return RunChooser(plan, options, self._session, self.environment).choose(jobs)
        if options.newest and not options.newest.only_runs and options.newest.stage == len(self._stages):
            jobs = jobs[-options.newest.most :]
        if options.default_name and plan.stage is self.plan.stages[-1].stage:
            jobs = [job._replace(inherited=job.inherited | {"run": options.default_name}) for job in jobs]
        return jobs, OtherRuns()

    def finish(self) -> None:
        """Reads whatever else decides the result. Raises if the block fails."""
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
        if self.gathered is None:
            self.findings.copies += self._copies()

    def draw(self, batches: Iterable[Batch], filler: Filler) -> str:
        drawer = cast(Drawer, self.plan.stages[-1].stage.gatherer)
        return drawer.draw(self.gathered, batches, filler, self.plan.spec.beside)

    def context(self, line: int, names: Iterable[str]) -> dict[str, Value]:
        return self.findings.context(line, names)

    def why_absent(self, name: str) -> str:
        return self.findings.why_absent(name)

    def no_records(self) -> Miss | None:
        """The miss to report, if no document gave a record."""
        last = self._stages[-1]
        documents = last.readings.documents
        if not documents or any(document.has_records for document in documents):
            return None
        stage = last.plan.stage
        mend = "to allow that, give the output an @each with an @else"
        if stage.record:
            return Miss(f"{stage.record[0].role} matched nothing", mend, stage.record[0].line)
        if (view := stage.directives.view) and not view.may_give_nothing:
            return Miss(f"@view {view.name} gave no records", mend, view.line)
        return None


def _require_fresh(documents: Sequence[DocumentFacts], fresh: Fresh) -> None:
    newest = newest_of(documents)
    if newest and (fault := staleness(newest.dated, fresh.seconds, needs_time=True)):
        mend = "see whether its job still runs, or allow more in @fresh"
        cause = f"the newest document, {quoted(newest.path, 300)}, {fault}"
        raise Miss(cause, mend, fresh.line).means(fault, subject="The newest run")


class _Holder(NamedTuple):
    """A document with a link in it."""

    source: Source
    url: str


def _linked_jobs(records: Batch, field: Name, earlier: StageRun, scope: Scope) -> list[Job]:
    """A job for each link in the records' field. It inherits the other fields of its record."""
    every_holder = [
        _Holder(source, document.url or "")
        for source, document in zip(earlier.readings.sources, earlier.readings.documents)
    ]
    _unpin_provisional(records, earlier, scope)
    inherited = records.without(_NOT_INHERITED)
    jobs = []
    try:
        for row, (value, origin) in enumerate(zip(records.column(field.text), records.origins)):
            holders = [every_holder[number] for number in origin] or every_holder
            fields = _with_time_in_utc(inherited.row(row))
            jobs += [Job(target, field.line, fields) for target in _targets(value, field, holders, scope)]
    except WebSedError as error:
        raise error.at(field.line) from None
    return jobs + list(_dead_ends(records, field, earlier, scope))


def _pin_versions(jobs: Sequence[Job], field: Name) -> None:
    """Gives each request the version that @immutable names. One with none keeps the cache's usual rules."""
    for job in jobs:
        version = text_of(job.inherited, field.text)
        if version and job.source.request:
            job.source.request = job.source.request._replace(version=version)


def _unpin_provisional(records: Batch, earlier: StageRun, scope: Scope) -> None:
    """Tells the cache which @immutable lists are not final: a record is `provisional`, or none has a link."""
    final = set(records.document_numbers())
    for flag, origin in zip(texts(records.column("provisional")), records.origins):
        if flag == "true":
            final.difference_update(origin)
    for source, document in zip(earlier.readings.sources, earlier.readings.documents):
        if source.request and source.request.version and document.number not in final:
            from websed.sources.http.cache import CacheEntry

            CacheEntry(source.request, scope.settings).mark_provisional()


def _with_time_in_utc(fields: dict[str, Value]) -> dict[str, Value]:
    if time := shown(fields.pop("_time", None)):
        from websed.records.times import unix_time

        fields["_time"] = iso_time(unix_time(time))
    return fields


def _targets(value: Value, field: Name, holders: Sequence[_Holder], scope: Scope) -> list[Source]:
    """The sources that one record links to."""
    if not value or not holders:
        if scope.reports_gaps and holders:
            return [Missing(holders[0].source.path, NotFound("there is no link to its results"))]
        where = f" of {holders[0].source.label}" if holders else ""
        mend = f"add @where {field.text} if such records are to be left out"
        raise Miss(f"a record{where} has no {quoted(field.text)} to follow", mend)
    links = value if isinstance(value, list) else [value]
    return [_target(shown(link).strip(), holders, scope) for link in links]


def _dead_ends(records: Batch, field: Name, earlier: StageRun, scope: Scope) -> Iterator[Job]:
    """A missing document for each run whose list of links is unreadable or empty, or the run would vanish."""
    with_links = records.document_numbers()
    for source, document in zip(earlier.readings.sources, earlier.readings.documents):
        if scope.reports_gaps and document.run:
            if document.error or document.number not in with_links:
                error = document.error or NotFound("its list has no link to any results")
                yield Job(Missing(source.path, error), field.line, dict(document.fields))
        elif not document.has_records and not earlier.plan.stage.directives.requires:
            mend = "if it may be empty, name a line that it does have with @require"
            raise Miss(f"{source.label} has no link to follow", mend, field.line)


def _target(link: str, holders: Sequence[_Holder], scope: Scope) -> Source:
    """The source that a link leads to. If a step made the record of several documents, they must all agree on it."""
    from websed.sources.pages import follow

    results: list[Source | SourceError] = []
    for holder in holders:
        try:
            results.append(follow(link, holder.source, holder.url, scope))
        except SourceError as error:
            results.append(error)
    paths = [result.path if isinstance(result, Source) else None for result in results]
    for other, path in zip(holders, paths):
        if path != paths[0]:
            places = f"to one place from {holders[0].source.label} and to another from {other.source.label}"
            cause = f"{quoted(link)} leads {places}, and this record is made of both"
            raise Miss(cause, "group by _path too, or use @unique")
    if isinstance(results[0], SourceError):
        # It fails only if it is read, and @newest may leave it out.
        return Missing(masked(link), results[0])
    return results[0]
