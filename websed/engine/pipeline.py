"""Runs a block stage by stage, along the links of @follow."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from websed.engine.findings import Findings
from websed.engine.jobs import Job
from websed.engine.planning import Task, block_budget
from websed.engine.readings import Readings, Supply
from websed.engine.session import Session
from websed.engine.shelf import HELD_IN_MEMORY_BYTES, HeldRecords, Key
from websed.engine.stage import StageRun
from websed.errors import Miss
from websed.expressions.operands import Name
from websed.plan.plan import StagePlan
from websed.records.batch import Batch, merged, spooled
from websed.records.environment import Environment
from websed.records.values import Value
from websed.runs.documents import DocumentFacts
from websed.runs.fields import text_of
from websed.sources.base import Scope

if TYPE_CHECKING:
    from websed.engine.kept import KeptRecords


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
        from websed.engine.links import linked_jobs, pin_versions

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
            from websed.engine.dating import times_of_runs
            from websed.engine.selection import in_runs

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
