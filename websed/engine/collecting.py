"""Gathers a block's documents and tests, as a history holds them.

They are taken before any run is reviewed. What a run lacks is found on reading, when all its jobs have stored theirs.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import dropwhile

from websed.errors import WrongBlock, quoted
from websed.history.model import ERRORS, Heading, KeptDocument, Name, Part
from websed.history.parts import parts_of, storable
from websed.language.spec import Spec
from websed.language.steps.base import Batches, StepContext
from websed.output.filling import Filler, RunningBlock
from websed.output.writers.base import Writer
from websed.records.batch import Batch, Schema
from websed.records.documents import DocumentFacts, by_run, text_of
from websed.records.environment import Environment, now
from websed.report.old_gaps import Gaps
from websed.report.old_guarding import guarded
from websed.results.model import Counts, Evidence
from websed.runs.records import first_text, split_by, with_known_status
from websed.runs.review import has_expired

# Of what a link brings, only these are kept: another field may hold a secret.
_KEPT_FIELDS = ("run", "platform", "shard", "attempt", "outcome", "optional")


class _Unreviewed(Gaps):
    """With this step, a document that cannot be read does not fail the block."""

    reads = ()
    judges_runs = True

    def schema(self, given: Schema) -> Schema:
        if not given.is_open and not (given.has("test") and given.has("status")):
            raise WrongBlock("--keep needs tests", "use @view tests, or find the fields test and status", self.line)
        return given

    def run(self, batches: Batches, context: StepContext) -> Batches:
        return batches


def unreviewed(spec: Spec) -> Spec:
    *earlier, last = spec.stages
    keep = _Unreviewed("keep", spec.line)
    steps = guarded([*last.steps, keep], spec.line)  # so that no @where on names drops a broken record
    stages = (*earlier, last._replace(steps=(*(step for step in steps if not step.finds_gaps), keep)))
    return spec._replace(stages=stages, hidden=(), runs=spec.runs._replace(fresh=None, expected=()))


class _Tests:
    """Those that one document has of one run and platform."""

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.statuses: Counter[str] = Counter()


class Collector(Writer):
    def __init__(self, run: str | None) -> None:
        super().__init__()
        self.documents: list[KeptDocument] = []
        self.names: dict[Name, int] = {}
        self._run = run
        # By document, and then by run and platform, which a block may also find in the text.
        self._tests: dict[int, dict[tuple[str, str], _Tests]] = {}

    def write(self, block: RunningBlock, filler: Filler) -> Iterator[str]:
        spec = block.plan.spec
        for batch in block.batches():
            self._add(with_known_status(batch, spec.line), filler.environment)
        block.finish()
        for document in _without_expired_runs(block.documents):
            self.documents += self._kept(document, (*spec.path_fields, *_KEPT_FIELDS))
        return iter(())

    def _add(self, batch: Batch, environment: Environment) -> None:
        batch = batch.plus({"duration": environment.numbers(batch.column("duration"), "duration")})
        if not all(batch.origins):
            raise WrongBlock("--keep needs each test's own record", "leave out the step that merges them")
        numbers = [origin[0] for origin in batch.origins]
        for records in split_by(batch, [numbers, batch.column("run"), batch.column("platform")]):
            places = self._tests.setdefault(records.origins[0][0], {})
            tests = places.setdefault((first_text(records, "run"), first_text(records, "platform")), _Tests())
            tests.parts += parts_of(records, self.names)
            tests.statuses.update(records.column("status"))

    def _kept(self, document: DocumentFacts, field_names: Sequence[str]) -> Iterator[KeptDocument]:
        places = self._tests.get(document.number) or {(document.run, document.platform): _Tests()}
        if not document.evidence:
            document.require_own_tests()
        for (run, platform), tests in places.items():
            evidence = document.evidence or Evidence(Counts())
            if not document.evidence or len(places) > 1:
                evidence = evidence._replace(counts=Counts(*(tests.statuses[status] for status in Counts._fields)))
            heading = _heading(document, field_names, self._name_of(run), platform, evidence)
            if self._run is not None and heading.time is None:  # a pipe has none, and would never be stale
                heading = heading._replace(time=now(), is_file_time=False)
            yield KeptDocument(heading._replace(records=tests.statuses.total()), tests.parts)

    def _name_of(self, run: str) -> str:
        if run and self._run not in (None, run):
            raise WrongBlock(f"the source names its own run, {quoted(run)}", "leave out --run")
        return self._run or run


def _without_expired_runs(documents: Sequence[DocumentFacts]) -> list[DocumentFacts]:
    """Those at the old end, which no report shows."""
    runs = list(by_run(documents))
    kept = [*dropwhile(lambda run: all(map(has_expired, run)), runs[:-1]), *runs[-1:]]
    return [document for run in kept for document in run]


def _heading(document: DocumentFacts, names: Sequence[str], run: str, platform: str, evidence: Evidence) -> Heading:
    own = {name: storable(text_of(document.fields, name)) for name in names if document.fields.get(name) is not None}
    if platform != document.platform:  # the block has found it
        own["platform"] = storable(platform)
    covered, lines = evidence.coverage or (None, None)
    error = document.error
    return Heading(
        run=storable(run),
        platform=storable(platform),
        shard=own.get("shard", ""),
        attempt=own.get("attempt", ""),
        fields=own | {"run": storable(run)},
        path=storable(document.path),
        within=document.within and storable(document.within),
        is_followed=document.is_followed,
        url=document.url and storable(document.url),
        time=None if document.time is None else max(document.time, 0.0),
        is_file_time=document.has_file_time,
        **evidence.counts._asdict(),
        fault=evidence.fault.value if evidence.fault else None,
        is_log=evidence.is_log,
        is_rough=evidence.is_rough,
        covered=covered,
        lines=lines,
        error_kind=next((word for word, kind in ERRORS.items() if isinstance(error, kind)), None),
        error=storable(error.cause) if error else None,
    )
