"""`--keep`: stores what a block's sources gave, and decides what that replaces of a run that is stored already.

Tests are stored before any run is reviewed. What a run lacks is found on reading, when all its jobs have stored theirs.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from websed.engine.execute import gather
from websed.engine.planning import plan_for, task_for
from websed.engine.session import Session
from websed.errors import EmptyRun, LimitExceeded, SourceError, WrongBlock, printable, quoted
from websed.language.planner import Use
from websed.language.spec import Spec
from websed.language.steps.base import Batches, GatheringStep, Step, StepContext
from websed.language.steps.selecting import Where
from websed.limits import Budget, Limits
from websed.masking import MASK, without_credentials
from websed.records.batch import Batch, Schema
from websed.records.copies import StoredCopy
from websed.records.documents import Dated, DocumentFacts, RunOptions, by_run, job_has_failed, text_of
from websed.records.environment import now
from websed.records.labels import BLOCK, EXPECTED, GIVEN, Claim
from websed.records.order import by_name, is_latest, up_to_last
from websed.records.times import unix_time
from websed.records.values import Column, natural_key, shown, texts
from websed.report.building import as_tests, split_by, status_of
from websed.report.bundles import Bundle, File, Heading, OpenBundle, StoredDocument, bundled
from websed.report.guards import ChoiceOfTests, Gaps, GapsInOwnRecords, WatchesForDeaths, take_own_counts
from websed.report.labels import claims_of, with_given
from websed.report.missing import has_expired
from websed.report.model import NO_NAMES, TIME_OF_FILE, KeptSources, evidence_of, failed_gates_of
from websed.report.store import VERSION, Store, erase_free_pages, naming, transaction, version_of
from websed.results.model import Counts, Evidence, Fault
from websed.results.reading.records import FAULT, FIELDS, HEADLINE

# Of what a link brings, only these are kept: another field may hold a secret.
_KEPT_FIELDS = ("platform", "shard", "attempt", "outcome", "optional")
_STEPS_THAT_CHOOSE = ("where", "first", "last", "sort", "lookup", "known")


class Kept(NamedTuple):
    """What `keep_runs` has to tell."""

    newest: str  # the last of the runs that the sources gave
    showing: list[str]  # the lines of the steps that choose what is shown, and so are left for the report
    warnings: list[str]
    sources: KeptSources
    copies: list[StoredCopy]


class _Job(NamedTuple):
    """One use of `--keep`."""

    source: str  # as it was typed
    run: str | None  # of --run
    options: RunOptions
    is_one_run: bool = True  # whether it gave just that run, so that what it lacks is missing, and was not deleted
    is_merge: bool = False  # whether its source is another history


def keep_runs(file: str, spec: Spec, session: Session) -> Kept:
    """Reads the sources of a block whose records are tests, and stores them in a history."""
    *earlier, last = spec.stages
    reading, showing, own_fields = _parted(last.steps, spec.path_fields)
    stages = (*earlier, last._replace(steps=(*reading, _Collecting(spec, own_fields))))
    name, judged = spec.runs.default_name, spec.runs.last_run or spec.runs.default_name
    options = spec.runs._replace(fresh=None, expected=(), last_run=None)
    spec = spec._replace(stages=stages, hidden=(), reading=(), runs=options)
    if name is not None:
        _check_name(name)
    job = _Job(
        _storable(without_credentials(" ".join(each.argument or each.text for each in spec.sources))), judged, options
    )
    plan = plan_for(spec, session, Use())
    try:
        task = task_for(plan, session)
        runs, findings = gather(task, session)
    except SourceError as error:
        # Or else the run before would pass for the newest, with whoever reads the history.
        if name is not None and not isinstance(error, LimitExceeded):
            lost = File.of(job.source, Dated(now()), Evidence(Counts()), SourceError(error.cause))
            document = StoredDocument(Heading(_storable(name), "", (), claims_of((), lambda name: [], options)), lost)
            _store(file, {document.heading.run: bundled([document], session.budget.limits)}, job, session.budget)
        raise
    for run in runs:
        _check_name(run)
    is_merge = any(each.source.is_stored for each in task.jobs)
    warnings = _store(file, runs, job._replace(is_one_run=list(runs) == [name], is_merge=is_merge), session.budget)
    by_path = {each.source.path: each.source for each in task.jobs}
    sources = {(run, bundle.heading.platform): by_path for run, bundles in runs.items() for bundle in bundles}
    return Kept(list(runs)[-1], showing, [*findings.warnings, *findings.notices, *warnings], sources, findings.copies)


def choosing_lines(spec: Spec) -> list[str]:
    """The lines of a block that choose among its tests, and so hold for those of a history too."""
    return _parted(spec.stages[-1].steps, spec.path_fields)[1]


def _check_name(run: str) -> None:
    if not run.strip():
        raise WrongBlock("--keep needs a name for each run", "put {run} in the source's name, or give --run NAME")
    if is_latest(run):
        raise WrongBlock(f"a run named {quoted(run)} is passed over beside others", "name it by a number or a date")


def _parted(steps: Sequence[Step], path_fields: Sequence[str]) -> tuple[list[Step], list[str], list[str]]:
    """Parts a block's steps into those that make its tests, and the lines of those that choose among them.

    Last come the block's own fields that those lines read, which must be stored for them.
    """
    steps = steps[: next(index for index, each in enumerate(steps) if isinstance(each, GatheringStep))]
    has_own_patterns = any(isinstance(step, GapsInOwnRecords) for step in steps)
    stored = {"run", *FIELDS, HEADLINE, *_KEPT_FIELDS, *path_fields}
    reading: list[Step] = []
    showing: list[Step] = []
    dropping: list[Step] = []
    lookups: list[Step] = []  # that no reading step has needed yet
    for step in (each for each in steps if not isinstance(each, Gaps)):
        where = step.where if isinstance(step, ChoiceOfTests) else step
        if isinstance(where, Where):
            dropping += [_DroppingNoTests(where)] if has_own_patterns else []
            # A lab's own words for a status are not stored, so they cannot be chosen by.
            showing += [] if has_own_patterns and "status" in where.inputs() else [step]
        elif step.name in _STEPS_THAT_CHOOSE or (showing and step.sees_every_record):
            showing.append(step)
            (reading if has_own_patterns else lookups).extend([step] if step.name in ("lookup", "known") else [])
        else:
            reading += [*lookups, step]
            lookups.clear()

    # A field that a @let makes is not stored, so the @let goes along with the step that needs it.
    needed = {name for step in showing for name in step.inputs()}
    for step in reversed(reading):
        if step.name == "let" and stored.isdisjoint(step.gives) and not needed.isdisjoint(step.gives):
            needed.update(step.inputs())
            showing.append(step)
    made = {name for step in showing for name in step.gives}
    own_fields = sorted(name for name in needed - made - stored if name[0].isalpha())
    return [*reading, *dropping], [step.text for step in steps if step in showing], own_fields


class _DroppingNoTests(Step):
    """Of a @where, only the part that drops what is no test at all, such as a line with the status `running`."""

    def __init__(self, where: Where) -> None:
        super().__init__(where.name, where.line)
        self._where = where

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

    def __init__(self, spec: Spec, own_fields: Sequence[str]) -> None:
        super().__init__("keep", spec.line)
        self._own_fields = own_fields
        self._path_fields = spec.path_fields
        self._labels = spec.runs.label_names
        # Or else a run that lacks a board would be green for whoever reads the history.
        self._expected = [
            Claim.of(EXPECTED, f"{field}={value}", BLOCK) for field, values, _ in spec.runs.expected for value in values
        ]

    def schema(self, given: Schema) -> Schema:
        if not given.is_open and not (given.has("test") and given.has("status")):
            raise WrongBlock("--keep needs tests", "use @view tests, or find the fields test and status", self.line)
        return given

    def needs(self, wanted: set[str], given: Schema) -> set[str]:
        return {"run", "_line", "_path", "_url", *FIELDS, HEADLINE, *_KEPT_FIELDS, *self._own_fields, *self._labels}

    def records(self, gathered: object, context: StepContext) -> Batches:
        return iter(())

    def gather(self, batches: Batches, context: StepContext) -> dict[str, list[Bundle]]:
        collector = _Collector(context, self._path_fields, self._own_fields, self._expected)
        for batch in batches:
            if not all(batch.origins):
                raise WrongBlock("--keep needs each test's own record", "leave out the step that merges them")
            tests = as_tests(batch, context.environment, self.line)
            for part in split_by(tests, collector.place_fields, [[origin[0] for origin in batch.origins]]):
                collector.add(part)
        context.finish_documents()
        return collector.finish()


class _Collector:
    """Holds the tests of one run at a time."""

    def __init__(
        self, context: StepContext, path_fields: Sequence[str], own_fields: Sequence[str], expected: Sequence[Claim]
    ) -> None:
        self._expected = expected
        self.place_fields = ("run", "platform", "_path", *own_fields)
        self._path_fields = path_fields
        self._own_fields = own_fields
        self._documents = context.documents
        self._options = context.run_options
        self._limits = context.environment.limits
        self._packed = 0  # documents
        # By document, and then by the place fields, which a block may find in the text or a history may give.
        self._tests: dict[int, dict[tuple[str, ...], list[Batch]]] = {}
        self._last_places: dict[int, tuple[str, ...]] = {}  # by document
        self._runs: dict[str, list[Bundle]] = {}

    def add(self, tests: Batch) -> None:
        number = tests.origins[0][0]
        run = self._documents[number].run
        if run != self._documents[self._packed].run:
            self._pack(next(index for index in range(self._packed, number + 1) if self._documents[index].run == run))
        place = tuple(shown(tests.column(name)[0]) for name in self.place_fields)
        self._tests.setdefault(number, {}).setdefault(place, []).append(tests)
        self._last_places[number] = place

    def finish(self) -> dict[str, list[Bundle]]:
        """The bundles of each run, oldest first."""
        self._pack(len(self._documents))
        is_in_text = not self._runs.keys() <= {_storable(document.run) for document in self._documents}
        return {run: self._runs[run] for run in (is_in_text and by_name(self._runs)) or self._runs}

    def _pack(self, end: int) -> None:
        for run in by_run(self._documents[self._packed : end]):
            # Those that have expired at the old end are shown by no report.
            if self._runs or run[-1] is self._documents[-1] or not all(map(has_expired, run)):
                documents = [each for document in run for each in self._stored(document)]
                if run[0].run == self._options.default_name:
                    documents += _empty_folders(documents)
                for bundle in bundled(documents, self._limits):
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
        paths = dict.fromkeys(place[2] for place in places)
        withins = dict(zip(paths, evidence.files)) if len(evidence.files) == len(paths) else {}
        last_place = self._last_places.pop(document.number, None)
        for place, tests in places.items():
            run, platform, path, *values = place
            error = document.error if last_place in (None, place) else None  # as a crash is of a log's last run
            if has_own_patterns or len(places) > 1:
                evidence = evidence._replace(counts=_counts(tests))
            own_dated = dated
            if dated and tests and (time := tests[0].columns.get(TIME_OF_FILE, [None])[0]):  # of another history's file
                own_dated = dated._replace(seconds=min(unix_time(time), dated.seconds))
            file = File.of(path or document.path, own_dated, evidence, error)._replace(
                url=tests[0].column("_url")[0] or document.url if tests else document.url,
                within=withins.get(path, document.within),
                is_followed=document.is_followed,
                failed_gates=without_credentials("\n".join(failed_gates_of(document))) or None,
            )
            own = {name: without_credentials(value) for name, value in zip(self._own_fields, values) if value}
            heading = _heading(document, run, platform, self._path_fields, own)
            claims = claims_of([document], partial(_column_in, tests), self._options)
            yield StoredDocument(
                heading._replace(claims=tuple(sorted({*claims, *self._expected}))), file, partial(list, tests)
            )


def _column_in(batches: Iterable[Batch], name: str) -> Column:
    return [value for batch in batches for value in batch.find(name) or ()]


def _empty_folders(documents: Iterable[StoredDocument]) -> list[StoredDocument]:
    """One for each platform that has only side files, which would be passed over beside another job's results."""
    platforms: dict[str, list[StoredDocument]] = {}
    for document in documents:
        platforms.setdefault(document.heading.platform, []).append(document)
    return [
        StoredDocument(first.heading, File.of(_place(first), first.file.dated, Evidence(Counts()), EmptyRun("")))
        for first, *others in platforms.values()
        if all(_is_side_file(each) and not each.file.is_followed for each in (first, *others))
    ]


def _heading(
    document: DocumentFacts, run: str, platform: str, path_fields: Sequence[str], own: dict[str, str]
) -> Heading:
    # A history's documents have only fields that were kept.
    has_no_others = bool(evidence_of(document).files) or not document.is_followed
    names = [
        name
        for name in document.fields
        if name in (*_KEPT_FIELDS, *path_fields) or (has_no_others and name[0].isalpha())
    ]
    fields = {name: text_of(document.fields, name) for name in names if document.fields[name] is not None} | own
    if platform != document.platform:  # the block has found it
        fields["platform"] = platform
    stored = tuple((name, _storable(value)) for name, value in fields.items() if name != "run")
    return Heading(_storable(run), _storable(platform), stored)


def _storable(text: str) -> str:
    """SQLite takes only UTF-8, which a file's name need not be."""
    return text.encode(errors="replace").decode()


def _store(file: str, runs: dict[str, list[Bundle]], job: _Job, budget: Budget) -> list[str]:
    """Adds the runs to a history, in one transaction. Returns warnings."""
    if not os.path.exists(file):
        _check_is_among(job.run, runs)
    warnings: list[str] = []
    with naming(printable(file, 300)), transaction(file, budget, writes=True) as tables:
        version = version_of(tables)
        is_old = version not in (None, VERSION)
        if is_old:
            from websed.report.version1 import Version1

            store = Version1(tables).migrate()
        else:
            store = Store(tables) if version else Store.create(tables)
        if job.run is not None and job.run not in runs:
            _check_is_among(job.run, [*store.runs(), *runs])
        store.clear_up()
        judged = _storable(job.run or list(runs)[-1])
        if judged not in runs and job.options.given_labels:
            stored = store.bundles(judged)
            store.replace(judged, stored, _labelled(stored.values(), (), job.options.given_labels))
        for run, found in runs.items():
            tables.bytes_read = 0
            as_stored = store.bundles(run)
            stored = {
                number: bundle._replace(heading=bundle.heading.with_labels(job.options.label_names))
                for number, bundle in as_stored.items()
            }
            found = _labelled(found, stored.values(), job.options.given_labels if run == judged else ())
            if not stored:
                store.replace(run, (), found)
            elif sorted(as_stored.values(), key=_content) != sorted(found, key=_content):
                store.replace(run, *_changes(stored, found, job, budget.limits, warnings))
    if is_old:
        erase_free_pages(file)
    return warnings


def _labelled(found: Iterable[Bundle], stored: Iterable[Bundle], given: Sequence[Claim]) -> list[Bundle]:
    """The bundles with the labels that the caller gives. Those given before stay, since no log can bring them back."""
    earlier: dict[tuple[str, str], set[Claim]] = {}
    for bundle in stored:
        own = earlier.setdefault(_Slot.of(bundle.heading)[:2], set())
        own.update(claim for claim in bundle.heading.claims if claim.origin == GIVEN)
    labelled = []
    for bundle in found:
        heading = bundle.heading
        claims = {*heading.claims, *earlier.get(_Slot.of(heading)[:2], ())}
        newer = with_given((claim for claim in heading.claims if claim.origin == GIVEN), given)
        labelled.append(bundle._replace(heading=heading._replace(claims=with_given(claims, newer))))
    return labelled


def _check_is_among(run: str | None, names: Iterable[str]) -> None:
    up_to_last(sorted(set(names), key=natural_key), RunOptions(last_run=run and _storable(run)))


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
    stored: dict[int, Bundle], found: Sequence[Bundle], job: _Job, limits: Limits, warnings: list[str]
) -> tuple[list[int], list[Bundle]]:
    """For a run that is stored again: the numbers of the bundles to remove, and the bundles to add."""
    old, new = _by_slot(stored.values(), limits), _by_slot(found, limits)
    with_results = [slot for slot, own in new.items() if any(map(_tells_of_tests, own))]
    after = {}
    for slot in old:
        if own := [each for other in with_results if slot.holds(other) for each in new[other]]:
            after[slot] = _less_absences(old[slot], own, job.source)
    for slot, own in new.items():
        before = after.get(slot, old.get(slot, []))
        covered = [
            each for other, theirs in old.items() if slot.holds(other) for each in theirs if _tells_of_tests(each)
        ]
        if slot in with_results:
            after[slot] = _with_results(before, own, job)
            warnings += _doubts(before, own, after[slot])
        elif not covered:
            after[slot] = _replacing_paths(before, own, job.is_one_run)
        elif job.is_one_run or _has_failed_since(own, covered):
            slot, own = _in_last_attempt(slot, own, old)
            after[slot] = _replacing_paths(after.get(slot, old.get(slot, [])), own, is_missing=True)
        else:  # the logs have been deleted, or their links have expired, unless another history tells of another job
            others = _less_absences(own, covered, None) if job.is_merge else []
            left = [each for each in own if (before and not each.file.error_kind) or (others and each in others)]
            after[slot] = _replacing_paths(before, left, is_missing=False)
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


def _less_absences(
    documents: list[StoredDocument], results: list[StoredDocument], source: str | None
) -> list[StoredDocument]:
    """The documents, less those that stand for the absence of these results. Another job's absence is still true."""
    if not any(map(_is_absent, documents)):
        return documents
    places = {".", os.path.normpath(source or ".")}
    for path in map(_path, filter(_tells_of_tests, results)):
        while path not in places:
            places.add(path)
            path = os.path.dirname(path) or "."

    def is_outdated(document: StoredDocument) -> bool:
        # Version 1 stored the run's name, and not the source.
        return document.file.is_followed or document.file.path == document.heading.run or _place(document) in places

    return [each for each in documents if not (_is_absent(each) and is_outdated(each))]


def _in_last_attempt(
    slot: _Slot, documents: list[StoredDocument], stored: Iterable[_Slot]
) -> tuple[_Slot, list[StoredDocument]]:
    """Only the highest attempt is read, so a job whose path gave none must not stand below it."""
    attempts = [other.attempt for other in stored if other._replace(attempt="") == slot]
    attempt = max(attempts, key=natural_key, default="")
    if not attempt:
        return slot, documents
    return slot._replace(attempt=attempt), [
        each._replace(heading=each.heading._replace(fields=(*each.heading.fields, ("attempt", attempt))))
        for each in documents
    ]


def _with_results(old: list[StoredDocument], new: list[StoredDocument], job: _Job) -> list[StoredDocument]:
    """What a slot holds once new results have come for it."""
    if any(each.file.is_followed for each in new):
        # A server lists all that a job has, but some of it may have expired since.
        present = [{each.file for each in own if not _is_absent(each)} for own in (new, old)]
        if not present[0] < present[1]:
            return new
        return _replacing_paths(old, new, is_missing=True) if _has_failed_since(new, old) else old

    old_paths, new_paths = (set(map(_path, own)) for own in (old, new))
    others = [each for each in old if _path(each) not in new_paths]
    moved = [each for each in new if _path(each) not in old_paths and _tells_of_tests(each)]
    if others and moved:
        others = list(_not_run_again(others, moved))
    return _replacing_paths([*others, *(each for each in old if _path(each) in new_paths)], new, job.is_one_run)


def _not_run_again(stored: list[StoredDocument], new: list[StoredDocument]) -> Iterator[StoredDocument]:
    """The stored documents, less the tests that have now come from other paths."""
    names = {name for document in new for name in _names(document)}
    size = sum(map(_size, new))
    # A quiet log names no test that passed, so its size must tell whether it is the same suite.
    quiet = sum(_size(document) for document in new if _size(document) > len(_names(document)))
    same_sizes = {quiet} if quiet > len(names) else set()
    is_same_suite = sum(map(_size, stored)) in same_sizes
    names = {name for name in names if MASK not in name}  # which may hide that they differ
    for document in stored:
        own = _names(document)
        if _size(document) and (is_same_suite or _size(document) in same_sizes):
            continue
        if own.isdisjoint(names):
            yield document
        elif not own <= names or _size(document) > size:
            left = [tests.keep([name not in names for name in tests.column("test")]) for tests in document.tests()]
            left = [tests for tests in left if tests.size]
            if left:
                yield StoredDocument(
                    document.heading, document.file._replace(**_counts(left)._asdict()), partial(list, left)
                )


def _replacing_paths(old: list[StoredDocument], new: list[StoredDocument], is_missing: bool) -> list[StoredDocument]:
    """Each new document takes the place of the one with its path, unless it could not be read and that one could.

    Then, if it `is_missing` and was not just deleted, it stands beside that one, and breaks the run.
    """
    readable = {_path(each) for each in old if not _is_lost(each)}
    new = [each for each in new if is_missing or not (_is_lost(each) and _path(each) in readable)]
    paths, read_again = set(map(_path, new)), {_path(each) for each in new if not _is_lost(each)}
    return [*(each for each in old if _path(each) not in (paths if _is_lost(each) else read_again)), *new]


def _doubts(old: list[StoredDocument], new: list[StoredDocument], after: list[StoredDocument]) -> list[str]:
    """A warning if failures were replaced by results that may be another job's, since they have none of those tests."""
    left = {each.file for each in after}
    replaced = [each for each in old if each.file.failed and each.file not in left and not each.file.is_followed]
    if not replaced:
        return []
    names, paths = {name for each in new for name in _names(each)}, set(map(_path, new))
    is_quiet = len(names) < sum(map(_size, new))
    for document in replaced:
        if _names(document).isdisjoint(names) and not (is_quiet and _path(document) in paths):
            return [
                f"in run {quoted(document.heading.run)}, the failures of {quoted(document.file.path, 300)} were "
                "replaced by results that name none of its tests; if that was another job, put {shard} in the source"
            ]
    return []


def _has_failed_since(new: Iterable[StoredDocument], stored: Iterable[StoredDocument]) -> bool:
    """Whether a job that left no results has failed, though the stored results are of one that did not."""
    new_failures, stored_failures = (
        [job_has_failed(dict(each.heading.fields)) for each in own] for own in (new, stored)
    )
    return any(new_failures) and not all(stored_failures)


def _names(document: StoredDocument) -> set[str]:
    return {name for tests in document.tests() for name in texts(tests.column("test"))} - NO_NAMES


def _counts(batches: Iterable[Batch]) -> Counts:
    """Of the tests, which a broken record is not."""
    statuses = Counter(status for batch in batches if FAULT not in batch.columns for status in batch.column("status"))
    return Counts(*map(statuses.__getitem__, Counts._fields))


def _path(document: StoredDocument) -> str:
    return os.path.normpath(document.file.path)


def _place(document: StoredDocument) -> str:
    """Its path, or that of the folder or archive in which it was found."""
    return os.path.normpath(document.file.path.removesuffix(document.file.within or ""))


def _size(document: StoredDocument) -> int:
    return sum(document.file.evidence.counts)


def _is_lost(document: StoredDocument) -> bool:
    """Whether it could not be read at all."""
    return document.file.error_kind in ("missing", "empty", "unreadable")


def _is_absent(document: StoredDocument) -> bool:
    """Whether it is no more than what a deleted log leaves behind: a dead link, or a folder's other files."""
    return _is_lost(document) or _is_side_file(document)


def _is_side_file(document: StoredDocument) -> bool:
    return document.file.within is not None and document.file.fault == Fault.NO_RESULTS.value


def _tells_of_tests(document: StoredDocument) -> bool:
    return not _is_absent(document) and document.file.lines is None
