"""Runs a block over its documents: through each stage's steps, and along the links of @follow."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence

from websed.errors import Miss, WebSedError, WrongBlock, listing, quoted, suggestion
from websed.machine.batch import DOCUMENT, UNLISTED, Batch, merged
from websed.machine.evaluate import Evaluator
from websed.machine.steps import Surroundings, apply_step
from websed.plan.needs import Needs
from websed.plan.plan import Plan
from websed.run.document import Job, Scan, Summary, scan
from websed.run.run import Run
from websed.sources.locate import Place, follow, locate
from websed.syntax.model import BUILT_IN_FIELDS, Node, Spec, Step
from websed.syntax.source import parse_source
from websed.values import Value, shown

_DIFFERS = object()


def with_sources(spec: Spec, arguments: Sequence[str]) -> Spec:
    """Sources given by the caller replace the block's."""
    sources = tuple(parse_source(argument, is_argument=True) for argument in arguments)
    return spec._replace(sources=sources or spec.sources)


def places_of(plan: Plan, run: Run) -> list[Place]:
    spec = plan.spec
    if not spec.sources:
        raise WrongBlock(
            "the block has no source", "start it with a line that names a page, a file or a URL", spec.line
        )
    return [place for source in spec.sources for place in locate(source, spec.fetching, run.wiki, run.settings)]


class BlockRun:
    """Pull `batches()` for as long as records are wanted, then call `finish()`. Always `close()`."""

    def __init__(self, plan: Plan, places: Sequence[Place], run: Run) -> None:
        self.plan = plan
        budget = run.budget.within("block_seconds", "the block", plan.spec.fetching.timeout_seconds)
        self.evaluator = Evaluator(plan.spec.decimal, budget, plan.extensions)
        self.warnings = dict.fromkeys(plan.spec.warnings)
        self.notices: dict[str, None] = {}
        self._run, self._places = run, places
        self._context: dict[str, Value] = {}
        self._unmatched: set[str] = set()
        self._seen_names: dict[str, None] = {}
        self._stages: list[_StageRun] = []

    def batches(self) -> Iterator[Batch]:
        jobs = [Job(place, {}) for place in self._places]
        for needs in self.plan.stages:
            if needs.stage.follow:
                jobs = self._followed(needs.stage.follow, self._stages[-1])
            self._stages.append(_StageRun(self, needs, jobs, self._run))
        return self._stages[-1].batches

    def _followed(self, step: Step, earlier: _StageRun) -> list[Job]:
        # All the links are taken first, so that no listing holds a connection while its links wait for one.
        records = merged(earlier.batches, self._run.settings.limits)
        earlier.finish()
        self._verify_names(before=step.line)
        if not records.size and (miss := self.no_records()):
            raise Miss(miss.cause + ", so there is no link to follow", "--explain shows why", miss.line)
        self._run.settings.limits.check("documents", records.size, "there are too many links to follow")
        for name in BUILT_IN_FIELDS:
            self._context.pop(name, None)
        jobs = []
        for index, link in enumerate(records.column(step.keys[0])):
            row = records.row(index)
            place, base = earlier.document(row.pop(DOCUMENT, 0))
            if not link:
                mend = f"add @where {step.keys[0]} if such records are to be left out"
                raise Miss(f"a record of {place.label} has no {quoted(step.keys[0])} to follow", mend, step.line)
            inherited = {
                name: value for name, value in row.items() if name.removeprefix(UNLISTED) not in BUILT_IN_FIELDS
            }
            try:
                targets = [
                    follow(shown(each).strip(), place, base, self.plan.spec.fetching, self._run.wiki)
                    for each in (link if isinstance(link, list) else [link])
                ]
            except WebSedError as error:
                raise error.at(step.line) from None
            jobs += [Job(target._replace(line=step.line), inherited) for target in targets]
        return jobs

    def note(self, summary: Summary) -> None:
        for name in self.plan.context & summary.values.keys():
            if self._context.setdefault(name, summary.values[name]) != summary.values[name]:
                self._context[name] = _DIFFERS
        self._unmatched |= summary.unmatched
        if len(self.warnings) < 20:
            self.warnings |= dict.fromkeys(summary.warnings)
        self.notices |= dict.fromkeys(filter(None, [summary.notice]))

    def note_names(self, batch: Batch) -> Batch:
        self._seen_names |= dict.fromkeys(batch.columns)
        return batch

    def with_context(self, batch: Batch) -> Batch:
        """@group and @pivot drop every other field, but what is true of the whole document can still be named."""
        agreed = {UNLISTED + name: value for name, value in self._context.items() if value is not _DIFFERS}
        return batch.plus_constants(agreed) if agreed else batch

    def finish(self) -> None:
        self._stages[-1].finish()
        self._verify_names()

    def close(self) -> None:
        for stage in self._stages:
            stage.close()

    def _verify_names(self, before: int | None = None) -> None:
        seen = {name.removeprefix(UNLISTED) for name in self._seen_names}

        def unknown(node: Node, known: frozenset[str]) -> list[str]:
            if node.op == "name or":
                return [] if node.value in seen else unknown(node.args[0], known)
            return [name for name in node.names() if name not in seen and name not in known]

        listed = [name for name in self._seen_names if not name.startswith(UNLISTED)]
        for node, line, known in self.plan.unverified:
            if listed and (before is None or line <= before) and (names := unknown(node, known)):
                near, whole = suggestion(names[0], listed, "fields"), listing(listed, "fields")
                raise WrongBlock(f"no field {quoted(names[0])}", whole if near == whole else f"{near} ({whole})", line)

    def context(self, line: int, names: Iterable[str]) -> dict[str, Value]:
        values = {name: self._context.get(name) for name in names}
        for name, value in values.items():
            if value is _DIFFERS:
                mend = f"use it between @each and @end, or write first({name}) or last({name})"
                raise Miss(f"{quoted(name)} differs from one document to another", mend, line)
        return values

    def why_absent(self, name: str) -> str:
        for stage in self.plan.spec.stages:
            for step in reversed(stage.steps):
                if name in step.targets:
                    absent = [each for each in step.names() if each != name and self._context.get(each) is None]
                    known = [each for each in absent if each in stage.names]
                    return f"{quoted(name)} has no value" + (f": {self.why_absent_in_text(known[0])}" if known else "")
        return self.why_absent_in_text(name)

    def why_absent_in_text(self, name: str) -> str:
        statements = [each for stage in self.plan.spec.stages for each in stage.statements]
        statement = next((each for each in statements if name in each.names), None)
        if statement and (waiting := [each for each in statement.precursors if each in self._unmatched]):
            return f"{quoted(name)} was never searched for: its precursor {quoted(waiting[0])} never matched"
        if statement and statement.inside in self._unmatched:
            return f"{quoted(name)} was never searched for: {quoted(statement.inside)}, which it is in, matched nothing"
        return f"{quoted(name)} matched nothing" + (f" in {statement.inside}" if statement and statement.inside else "")

    def no_records(self) -> Miss | None:
        last = self._stages[-1]
        stage = last.needs.stage
        if last.records or not last.has_documents:
            return None
        mend = "to allow that, give the output an @each with an @else"
        if stage.record:
            return Miss(f"{stage.record[0].role} matched nothing", mend, stage.record[0].line)
        view = stage.reading.view
        return Miss(f"@view {view.kind} gave no records", mend, view.line) if view else None


class KeptRecords(BlockRun):
    """Reads all the records, even where the output needs few, and keeps them."""

    kept = Batch(0, {})

    def batches(self) -> Iterator[Batch]:
        self.kept = merged(super().batches(), self.evaluator.budget.limits)
        return self.kept.in_parts() if self.kept.size else iter([self.kept])


class _StageRun:
    def __init__(self, block: BlockRun, needs: Needs, jobs: list[Job], run: Run) -> None:
        self.needs = needs
        self.records = 0
        self.has_documents = bool(jobs)
        self._block, self._jobs, self._run = block, jobs, run
        self._urls: list[str] = []
        self._wants_records = True
        self._reader = self._read()
        self._checks: list[Iterator[Batch]] = []
        around = Surroundings(block.evaluator, [job.place.path for job in jobs])
        batches: Iterator[Batch] = self._reader
        if needs.stage.reading.gives_records and block.plan.unverified:
            batches = map(block.note_names, batches)
        for step in needs.steps:
            batches = apply_step(step, batches, around)
            if step.kind == "pivot":
                batches = map(block.note_names, batches)
            if step.kind in ("group", "pivot"):
                batches = map(block.with_context, batches)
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
                own = next(ready) or scan(job, self.needs, run, self._block.evaluator, lambda: self._wants_records)
                summary = yield from _numbered(own, index)
                self._urls.append(summary.url)
                self.records += summary.records
                self._block.note(summary)
        finally:
            ready.close()

    def _side_by_side(self) -> Generator[Scan | None, None, None]:
        """For each job in turn, its scan if a worker has made it."""
        if len(self._jobs) > 1 and not self._run.tools.explainer:
            from websed.run.workers import scans_by_workers

            return scans_by_workers(self._jobs, self.needs, self._run, self._block.evaluator)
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
