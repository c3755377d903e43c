"""`--keep`: stores what a block's sources gave, and decides what that replaces of a run that is stored already.

Tests are stored before any run is reviewed. What a run lacks is found on reading, when all its jobs have stored theirs.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from websed.engine.execute import gather
from websed.engine.planning import plan_for, task_for
from websed.engine.session import Session
from websed.errors import LimitExceeded, SourceError, WrongBlock, printable, quoted
from websed.language.planner import Use
from websed.language.spec import Spec
from websed.language.steps.base import Batches, GatheringStep, Step, StepContext
from websed.limits import Budget, Limits
from websed.masking import without_credentials
from websed.records.batch import Batch, Schema
from websed.records.documents import Dated, DocumentFacts, by_run, job_has_failed, text_of
from websed.records.environment import now
from websed.records.order import by_name, is_latest
from websed.records.values import shown, texts
from websed.report.building import as_tests, split_by, status_of
from websed.report.bundles import Bundle, File, Heading, OpenBundle, StoredDocument, bundled
from websed.report.guards import ChoiceOfTests, Gaps, WatchesForDeaths, take_own_counts
from websed.report.missing import has_expired
from websed.report.model import NO_NAMES, evidence_of, failed_gates_of
from websed.report.store import VERSION, Store, naming, transaction, version_of
from websed.results.model import Counts, Evidence, Fault
from websed.results.reading.records import FIELDS

# Of what a link brings, only these are kept: another field may hold a secret.
_KEPT_FIELDS = ("platform", "shard", "attempt", "outcome", "optional")
_STEPS_THAT_CHOOSE = ("where", "first", "last", "sort", "lookup")


class Kept(NamedTuple):
    """What `keep_runs` has to tell."""

    newest: str  # the last of the runs that the sources gave
    showing: list[str]  # the lines of the steps that choose what is shown, and so are left for the report
    warnings: list[str]


def keep_runs(file: str, spec: Spec, session: Session) -> Kept:
    """Reads the sources of a block whose records are tests, and stores them in a history."""
    *earlier, last = spec.stages
    reading, showing = _parted(last.steps)
    stages = (*earlier, last._replace(steps=(*reading, _Collecting(spec))))
    spec = spec._replace(stages=stages, hidden=(), reading=(), runs=spec.runs._replace(fresh=None, expected=()))
    name = spec.runs.default_name
    if name is not None:
        _check_name(name)
    plan = plan_for(spec, session, Use())
    try:
        runs, findings = gather(task_for(plan, session), session)
    except SourceError as error:
        # Or else the run before would pass for the newest, with whoever reads the history.
        if name is not None and not isinstance(error, LimitExceeded):
            lost = File.of(name, Dated(now()), Evidence(Counts()), SourceError(error.cause))
            document = StoredDocument(Heading(_storable(name), "", ()), lost)
            _store(file, {document.heading.run: bundled([document], session.budget.limits)}, session.budget, True)
        raise
    for run in runs:
        _check_name(run)
    _store(file, runs, session.budget, is_one_job=list(runs) == [name])
    return Kept(list(runs)[-1], showing, [*findings.warnings, *findings.notices])


def _check_name(run: str) -> None:
    if not run.strip():
        raise WrongBlock("--keep needs a name for each run", "put {run} in the source's name, or give --run NAME")
    if is_latest(run):
        raise WrongBlock(f"a run named {quoted(run)} is passed over beside others", "name it by a number or a date")


def _parted(steps: Sequence[Step]) -> tuple[list[Step], list[str]]:
    """Parts a block's steps into those that make its tests, and the lines of those that choose among them."""
    reading: list[Step] = []
    showing: list[Step] = []
    lets: list[Step] = []
    for step in steps[: next(index for index, each in enumerate(steps) if isinstance(each, GatheringStep))]:
        if isinstance(step, Gaps):
            continue
        if step.name in _STEPS_THAT_CHOOSE or (showing and step.sees_every_record):
            showing.append(step)
            if isinstance(step, ChoiceOfTests):
                reading.append(_DroppingNoTests(step))
        else:
            reading.append(step)
            lets += [step] if step.name == "let" and set(step.gives).isdisjoint(("run", *FIELDS, *_KEPT_FIELDS)) else []

    # A field of the block's own is not stored, so the @let that makes it goes along with the step that needs it.
    needed = {name for step in showing for name in step.inputs()}
    for step in reversed(lets):
        if not needed.isdisjoint(step.gives):
            needed.update(step.inputs())
            showing.append(step)
    return reading, [step.text for step in steps if step in showing]


class _DroppingNoTests(Step):
    """Of a @where, only the part that drops what is no test at all, such as a line with the status `running`."""

    def __init__(self, choice: ChoiceOfTests) -> None:
        super().__init__(choice.name, choice.line)
        self._where = choice.where

    def needs(self, wanted: set[str], given: Schema) -> set[str]:
        return wanted.union(self._where.inputs())

    def run(self, batches: Batches, context: StepContext) -> Batches:
        for batch in self._where.with_totals(batches, context.environment):
            statuses = texts(batch.column("status"))
            is_known = {word: status_of(word) is not None for word in set(statuses)}
            if not all(is_known.values()):
                holds = self._where.holds(batch, context.environment)
                batch = batch.keep([is_chosen or is_known[word] for is_chosen, word in zip(holds, statuses)])
            yield batch


class _Collecting(GatheringStep[dict[str, list[Bundle]]], WatchesForDeaths):
    """The last step of a block that is kept. It packs the tests of each run into bundles."""

    reads = ()
    reports_gaps = True

    def __init__(self, spec: Spec) -> None:
        super().__init__("keep", spec.line)
        self._path_fields = spec.path_fields

    def schema(self, given: Schema) -> Schema:
        if not given.is_open and not (given.has("test") and given.has("status")):
            raise WrongBlock("--keep needs tests", "use @view tests, or find the fields test and status", self.line)
        return given

    def needs(self, wanted: set[str], given: Schema) -> set[str]:
        return {"run", "_line", "_path", "_url", *FIELDS, *_KEPT_FIELDS}

    def records(self, gathered: object, context: StepContext) -> Batches:
        return iter(())

    def gather(self, batches: Batches, context: StepContext) -> dict[str, list[Bundle]]:
        collector = _Collector(context, self._path_fields)
        for batch in batches:
            if not all(batch.origins):
                raise WrongBlock("--keep needs each test's own record", "leave out the step that merges them")
            tests = as_tests(batch, context.environment, self.line)
            for part in split_by(tests, ("run", "platform", "_path"), [[origin[0] for origin in batch.origins]]):
                collector.add(part)
        context.finish_documents()
        return collector.finish()


class _Collector:
    """Holds the tests of one run at a time."""

    def __init__(self, context: StepContext, path_fields: Sequence[str]) -> None:
        self._path_fields = path_fields
        self._documents = context.documents
        self._options = context.run_options
        self._limits = context.environment.limits
        self._packed = 0  # documents
        # By document, and then by run, platform and path, which a block may find in the text or a history may give.
        self._tests: dict[int, dict[tuple[str, ...], list[Batch]]] = {}
        self._runs: dict[str, list[Bundle]] = {}

    def add(self, tests: Batch) -> None:
        number = tests.origins[0][0]
        run = self._documents[number].run
        if run != self._documents[self._packed].run:
            self._pack(next(index for index in range(self._packed, number + 1) if self._documents[index].run == run))
        place = tuple(shown(tests.column(name)[0]) for name in ("run", "platform", "_path"))
        self._tests.setdefault(number, {}).setdefault(place, []).append(tests)

    def finish(self) -> dict[str, list[Bundle]]:
        """The bundles of each run, oldest first."""
        self._pack(len(self._documents))
        is_in_text = not self._runs.keys() <= {_storable(document.run) for document in self._documents}
        return {run: self._runs[run] for run in (is_in_text and by_name(self._runs)) or self._runs}

    def _pack(self, end: int) -> None:
        for run in by_run(self._documents[self._packed : end]):
            # Those that have expired at the old end are shown by no report.
            if self._runs or run[-1] is self._documents[-1] or not all(map(has_expired, run)):
                for bundle in bundled((each for document in run for each in self._stored(document)), self._limits):
                    self._runs.setdefault(bundle.heading.run, []).append(bundle)
        self._packed = end

    def _stored(self, document: DocumentFacts) -> Iterator[StoredDocument]:
        places = self._tests.pop(document.number, None) or {(document.run, document.platform, document.path): []}
        has_own_patterns = document.evidence is None
        if has_own_patterns:
            take_own_counts(document, Counts())
        evidence = evidence_of(document)
        dated = document.dated
        if dated is None and document.run == self._options.default_name:  # a pipe has none, and would never be stale
            dated = Dated(now())
        for number, ((run, platform, path), tests) in enumerate(places.items()):
            if has_own_patterns or len(places) > 1:
                statuses = Counter(status for batch in tests for status in batch.column("status"))
                evidence = evidence._replace(counts=Counts(*map(statuses.__getitem__, Counts._fields)))
            is_whole = len(evidence.files) != len(places)  # else it is one file of a bundle of another history
            file = File.of(path or document.path, dated, evidence, document.error)._replace(
                url=tests[0].column("_url")[0] or document.url if tests else document.url,
                within=document.within if is_whole else evidence.files[number],
                is_followed=document.is_followed,
                failed_gates=without_credentials("\n".join(failed_gates_of(document))) or None,
            )
            yield StoredDocument(_heading(document, run, platform, self._path_fields), file, partial(list, tests))


def _heading(document: DocumentFacts, run: str, platform: str, path_fields: Sequence[str]) -> Heading:
    # A history's documents have only fields that were kept.
    is_stored = bool(evidence_of(document).files)
    names = [
        name for name in document.fields if name in (*_KEPT_FIELDS, *path_fields) or (is_stored and name[0].isalpha())
    ]
    fields = {name: text_of(document.fields, name) for name in names if document.fields[name] is not None}
    if platform != document.platform:  # the block has found it
        fields["platform"] = platform
    stored = tuple((name, _storable(value)) for name, value in fields.items() if name != "run")
    return Heading(_storable(run), _storable(platform), stored)


def _storable(text: str) -> str:
    """SQLite takes only UTF-8, which a file's name need not be."""
    return text.encode(errors="replace").decode()


def _store(file: str, runs: dict[str, list[Bundle]], budget: Budget, is_one_job: bool) -> None:
    """Adds the runs to a history, in one transaction."""
    with naming(printable(file, 300)), transaction(file, budget, writes=True) as tables:
        version = version_of(tables)
        if version in (None, VERSION):
            store = Store(tables) if version else Store.create(tables)
        else:
            from websed.report.version1 import Version1

            store = Version1(tables).migrate()
        store.clear_up()
        for run, found in runs.items():
            tables.bytes_read = 0
            stored = store.bundles(run)
            if not stored:
                store.replace(run, (), found)
            elif sorted(stored.values(), key=_content) != sorted(found, key=_content):
                store.replace(run, *_changes(stored, found, budget.limits, is_one_job))


def _content(bundle: Bundle) -> bytes:
    return bundle.files


# What replaces what


class _Slot(NamedTuple):
    """A part of a run that a job of its own may store."""

    platform: str
    shard: str
    attempt: str

    @classmethod
    def of(cls, heading: Heading) -> _Slot:
        fields = dict(heading.fields)
        return cls(heading.platform, fields.get("shard", ""), fields.get("attempt", ""))

    def holds(self, other: _Slot) -> bool:
        """An empty folder is found before its path has given every field."""
        has_platform = not self.platform or f"{other.platform}/".startswith(f"{self.platform}/")
        return has_platform and self.shard in ("", other.shard) and self.attempt in ("", other.attempt)


def _changes(
    stored: dict[int, Bundle], found: Sequence[Bundle], limits: Limits, is_one_job: bool
) -> tuple[list[int], list[Bundle]]:
    """For a run that is stored again: the numbers of the bundles to remove, and the bundles to add."""
    old, new = _by_slot(stored.values(), limits), _by_slot(found, limits)
    with_results = [slot for slot, own in new.items() if any(map(_tells_of_tests, own))]
    after = {}
    for slot in old.keys() - new.keys():
        if any(map(slot.holds, with_results)):  # what stood for their absence is outdated
            after[slot] = [each for each in old[slot] if not _is_absent(each)]
    for slot, own in new.items():
        before = old.get(slot, [])
        covered = [
            each for other, theirs in old.items() if slot.holds(other) for each in theirs if _tells_of_tests(each)
        ]
        if slot in with_results:
            after[slot] = _with_results(before, own)
        elif not covered or is_one_job or _has_failed_since(own, covered):
            after[slot] = _replacing_paths(before, own)
        else:  # the logs have been deleted, or their links have expired
            after[slot] = _replacing_paths(before, [each for each in own if not each.file.error_kind]) if before else []
    changed = {slot: own for slot, own in after.items() if own != old.get(slot, [])}
    removed = [number for number, bundle in stored.items() if _Slot.of(bundle.heading) in changed]
    added = [bundle for bundle in found if changed.get(slot := _Slot.of(bundle.heading)) == new[slot]]
    return removed, added + bundled(
        (each for slot, own in changed.items() if own != new.get(slot) for each in own), limits
    )


def _by_slot(bundles: Iterable[Bundle], limits: Limits) -> dict[_Slot, list[StoredDocument]]:
    slots: dict[_Slot, list[StoredDocument]] = {}
    for bundle in bundles:
        slots.setdefault(_Slot.of(bundle.heading), []).extend(OpenBundle(bundle, limits).documents())
    return slots


def _with_results(old: list[StoredDocument], new: list[StoredDocument]) -> list[StoredDocument]:
    """What a slot holds once new results have come for it."""
    if any(each.file.is_followed for each in new):
        # A server lists all that a job has, but some of it may have expired since.
        present = [{each.file for each in own if not _is_absent(each)} for own in (new, old)]
        return old if present[0] < present[1] else new

    old_paths, new_paths = ({each.file.path for each in own} for own in (old, new))
    others = [each for each in old if each.file.path not in new_paths and not _is_lost(each)]
    moved = [each for each in new if each.file.path not in old_paths and _tells_of_tests(each)]
    if others and moved:
        others = _not_run_again(others, moved)
    return _replacing_paths([*others, *(each for each in old if each.file.path in new_paths)], new)


def _not_run_again(stored: list[StoredDocument], new: list[StoredDocument]) -> list[StoredDocument]:
    """Those of the stored documents whose tests are not the ones that have now come from other paths."""
    names = {name for document in new for name in _names(document)}
    others = [document for document in stored if names.isdisjoint(_names(document))]
    # A quiet log names no test that passed, so its size must tell whether it is the same suite.
    quiet = sum(_size(document) for document in new if _size(document) > len(_names(document)))
    if quiet and sum(map(_size, others)) in (0, quiet):
        return [document for document in others if not _tells_of_tests(document)]
    return [document for document in others if not quiet or _size(document) != quiet]


def _replacing_paths(old: list[StoredDocument], new: list[StoredDocument]) -> list[StoredDocument]:
    """Each new document takes the place of the one with its path, unless it could not be read and that one could."""
    readable = {each.file.path for each in old if not _is_lost(each)}
    new = [each for each in new if not (_is_lost(each) and each.file.path in readable)]
    paths = {each.file.path for each in new}
    return [*(each for each in old if each.file.path not in paths), *new]


def _has_failed_since(new: Iterable[StoredDocument], stored: Iterable[StoredDocument]) -> bool:
    """Whether a job that left no results has failed, though the stored results are of one that did not."""
    new_failures, stored_failures = (
        [job_has_failed(dict(each.heading.fields)) for each in own] for own in (new, stored)
    )
    return any(new_failures) and not all(stored_failures)


def _names(document: StoredDocument) -> set[str]:
    return {name for tests in document.tests() for name in texts(tests.column("test"))} - NO_NAMES


def _size(document: StoredDocument) -> int:
    return sum(document.file.evidence.counts)


def _is_lost(document: StoredDocument) -> bool:
    """Whether it could not be read at all."""
    return document.file.error_kind in ("missing", "empty", "unreadable")


def _is_absent(document: StoredDocument) -> bool:
    """Whether it is no more than what a deleted log leaves behind: a dead link, or a folder's other files."""
    return _is_lost(document) or (document.file.within is not None and document.file.fault == Fault.NO_RESULTS.value)


def _tells_of_tests(document: StoredDocument) -> bool:
    return not _is_absent(document) and document.file.lines is None
