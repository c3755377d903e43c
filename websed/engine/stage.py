"""Runs one stage of a block: reads its documents in order, and passes their records through its steps."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterator

from websed.engine.findings import Findings
from websed.engine.reader import Job, Scan, Summary, scan
from websed.engine.session import Run
from websed.expressions.evaluator import Evaluator
from websed.plan.needs import Needs
from websed.records.batch import DOCUMENT, Batch
from websed.sources.locate import Place
from websed.steps.run import Surroundings, apply_step


class StageRun:
    def __init__(self, needs: Needs, jobs: list[Job], run: Run, evaluator: Evaluator, findings: Findings) -> None:
        self.needs = needs
        self.records = 0
        self.has_documents = bool(jobs)
        self._jobs, self._run, self._evaluator, self._findings = jobs, run, evaluator, findings
        self._urls: list[str] = []
        self._wants_records = True
        self._reader = self._read()
        self._checks: list[Iterator[Batch]] = []
        around = Surroundings(evaluator, [job.place.path for job in jobs])
        batches: Iterator[Batch] = self._reader
        if needs.stage.reading.gives_records:
            batches = map(findings.note_names, batches)
        for step in needs.steps:
            batches = apply_step(step, batches, around)
            if step.kind == "pivot":
                batches = map(findings.note_names, batches)
            if step.kind in ("group", "pivot"):
                batches = map(findings.with_context, batches)
            if step.kind == "check":
                self._checks.append(batches)
        self.batches = batches

    def document(self, index: int) -> tuple[Place, str]:
        return self._jobs[index].place, self._urls[index]

    def finish(self) -> None:
        """Every record still meets its @check, and every document must still be readable and hold evidence."""
        for batches in reversed(self._checks):
            deque(batches, maxlen=0)
        self._wants_records = False
        deque(self._reader, maxlen=0)

    def close(self) -> None:
        self._reader.close()

    def _read(self) -> Generator[Batch, None, None]:
        run, jobs = self._run, self._jobs
        run.settings.limits.check("documents", len(jobs), "there are too many documents")
        ready = self._side_by_side()
        try:
            shown_jobs = run.tools.progress(jobs, len(jobs)) if run.tools.progress and len(jobs) > 1 else jobs
            for index, job in enumerate(shown_jobs):
                run.count_document()
                own = next(ready) or scan(job, self.needs, run, self._evaluator, lambda: self._wants_records)
                summary = yield from _numbered(own, index)
                self._urls.append(summary.url)
                self.records += summary.records
                self._findings.note(summary)
        finally:
            ready.close()

    def _side_by_side(self) -> Generator[Scan | None, None, None]:
        """For each job in turn, its scan if a worker has made it."""
        if len(self._jobs) > 1 and not self._run.tools.explainer:
            from websed.engine.workers import scans_by_workers

            return scans_by_workers(self._jobs, self.needs, self._run, self._evaluator)
        return (None for _ in self._jobs)


def _numbered(batches: Scan, index: int) -> Scan:
    try:
        while True:
            batch = next(batches)
            yield batch.plus({DOCUMENT: [index] * batch.size})
    except StopIteration as end:
        summary: Summary = end.value
        return summary
    finally:
        batches.close()
