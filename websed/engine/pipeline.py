"""Runs a block stage by stage, along the links of @follow."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from websed.engine.findings import Findings
from websed.engine.kept import KeptRecords
from websed.engine.planning import Task
from websed.engine.reading import Job
from websed.engine.session import Session
from websed.engine.stage import StageRun
from websed.errors import Miss
from websed.expressions.operands import Name
from websed.records.batch import Batch, merged
from websed.records.environment import Environment
from websed.records.values import Value
from websed.sources.base import Scope


class Pipeline:
    """A block as it runs. Pull `batches()` for as long as records are wanted, then `finish()`. Always `close()`."""

    def __init__(self, task: Task, session: Session, kept: KeptRecords | None) -> None:
        spec = task.plan.spec
        budget = session.budget.within("block_seconds", "the block", spec.fetching.timeout_seconds)
        self.plan = task.plan
        self.environment = Environment(spec.decimal, budget, task.plan.extensions)
        self.findings = Findings(task.plan)
        self._jobs = task.jobs
        self._session = session
        self._kept = kept
        self._stages: list[StageRun] = []
        self._batches: Iterator[Batch] = iter(())

    def batches(self) -> Iterator[Batch]:
        jobs = self._jobs
        for plan in self.plan.stages:
            if plan.stage.follow:
                jobs = self._followed(plan.stage.follow)
            self._stages.append(StageRun(plan, jobs, self._session, self.environment, self.findings))
        self._batches = self._stages[-1].batches
        if self._kept:
            self._batches = self._kept.keeping(self._batches)
        return self._batches

    def _followed(self, link: Name) -> list[Job]:
        from websed.engine.links import linked_jobs

        earlier = self._stages[-1]
        limits = self.environment.limits
        # All the links are taken first, so that no listing holds a connection while its links wait for one.
        records = merged(earlier.batches, limits)
        earlier.finish()
        self.findings.verify_names(before=link.line)
        if not records.size and (miss := self.no_records()):
            raise Miss(miss.cause + ", so there is no link to follow", "--explain shows why", miss.line)
        _refuse_empty_lists(earlier, link)
        limits.check("documents", records.size, "there are too many links to follow")
        self.findings.forget_built_in_fields()
        scope = Scope(
            self._session.settings, self._session.wiki, self.plan.spec.fetching, self._session, self.environment.budget
        )
        return linked_jobs(records, link, earlier.documents, scope)

    def finish(self) -> None:
        if self._kept:
            self._kept.read_rest(self._batches)
        self._stages[-1].finish()
        self.findings.verify_names()

    def close(self) -> None:
        for stage in self._stages:
            stage.close()

    def context(self, line: int, names: Iterable[str]) -> dict[str, Value]:
        return self.findings.context(line, names)

    def why_absent(self, name: str) -> str:
        return self.findings.why_absent(name)

    def no_records(self) -> Miss | None:
        last = self._stages[-1]
        if not last.documents or any(document.has_records for document in last.documents):
            return None
        stage = last.plan.stage
        mend = "to allow that, give the output an @each with an @else"
        if stage.record:
            return Miss(f"{stage.record[0].role} matched nothing", mend, stage.record[0].line)
        if view := stage.directives.view:
            return Miss(f"@view {view.name} gave no records", mend, view.line)
        return None


def _refuse_empty_lists(stage: StageRun, link: Name) -> None:
    """A build whose list of logs is empty would vanish from the result. A @require says what a whole list holds."""
    if stage.plan.stage.directives.requires:
        return
    for document in stage.documents:
        if not document.has_records:
            mend = "if it may be empty, name a line that it does have with @require"
            raise Miss(f"{document.source.label} has no link to follow", mend, link.line)
