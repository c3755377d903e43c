"""Runs a block stage by stage, along the links of @follow."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from websed.engine.findings import Findings
from websed.engine.reader import Job
from websed.engine.session import Run
from websed.engine.stage import StageRun
from websed.errors import Miss, WebSedError, WrongBlock, quoted
from websed.expressions.evaluator import Evaluator
from websed.language.model import BUILT_IN_FIELDS, Spec, Step
from websed.language.source import parse_source
from websed.output.fill import Filler
from websed.output.render import listed_names
from websed.plan.plan import Plan
from websed.records.batch import DOCUMENT, UNLISTED, Batch, merged
from websed.records.values import Value, shown
from websed.sources.locate import Place, follow, locate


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
        self.findings = Findings(plan)
        self._run, self._places = run, places
        self._stages: list[StageRun] = []

    def batches(self) -> Iterator[Batch]:
        jobs = [Job(place, {}) for place in self._places]
        for needs in self.plan.stages:
            if needs.stage.follow:
                jobs = self._followed(needs.stage.follow, self._stages[-1])
            self._stages.append(StageRun(needs, jobs, self._run, self.evaluator, self.findings))
        return self._stages[-1].batches

    def _followed(self, step: Step, earlier: StageRun) -> list[Job]:
        # All the links are taken first, so that no listing holds a connection while its links wait for one.
        records = merged(earlier.batches, self._run.settings.limits)
        earlier.finish()
        self.findings.verify_names(before=step.line)
        if not records.size and (miss := self.no_records()):
            raise Miss(miss.cause + ", so there is no link to follow", "--explain shows why", miss.line)
        self._run.settings.limits.check("documents", records.size, "there are too many links to follow")
        self.findings.forget_built_in_fields()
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

    def finish(self) -> None:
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
        stage = last.needs.stage
        if last.records or not last.has_documents:
            return None
        mend = "to allow that, give the output an @each with an @else"
        if stage.record:
            return Miss(f"{stage.record[0].role} matched nothing", mend, stage.record[0].line)
        view = stage.reading.view
        return Miss(f"@view {view.name} gave no records", mend, view.line) if view else None


class KeptRecords(BlockRun):
    """Reads all the records, even where the output needs few, and keeps them."""

    kept = Batch(0, {})

    def batches(self) -> Iterator[Batch]:
        self.kept = merged(super().batches(), self.evaluator.budget.limits)
        return self.kept.in_parts() if self.kept.size else iter([self.kept])

    def names(self, filler: Filler) -> Sequence[str]:
        return listed_names(self.plan, iter([self.kept.slice(0, 0)]), filler)[0]

    def remarks(self) -> list[str]:
        return [*self.findings.warnings, *self.findings.notices]
