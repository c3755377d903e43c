"""Finds what each run lacks: a platform, a shard, many of its tests, or a sure place in the order of runs.

Each such gap becomes a broken record. Its message says what happened and, if that may have been meant, gives the line
that accepts it. The same review finds the documents that say nothing, such as a README among the results.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from websed.errors import EmptyRun, Miss, NotFound, quoted
from websed.records.batch import UNLISTED
from websed.records.documents import (
    ALWAYS_INHERITED,
    HOUR,
    Dated,
    DocumentFacts,
    Expected,
    OtherRuns,
    RunOptions,
    by_run,
    is_in_future,
    job_has_failed,
    latest_time,
    text_of,
)
from websed.records.environment import now
from websed.records.labels import EXPECTED
from websed.records.order import RECENT_RUNS, is_counter, is_stray, stray_mend
from websed.records.times import duration_text
from websed.records.values import Column, Value, natural_key, texts
from websed.report.model import evidence_of, fault_of, where_it_ran
from websed.results.model import BROKEN, UNNAMED, Counts, Fault

# The faults of a file that may be passed over.
WITHOUT_RESULTS = (Fault.NO_RESULTS, Fault.FAILED_JOB, Fault.UNREAD_FAILURE)
_LEAST_LOSS = 20  # tests; a small suite loses a tenth too easily
_MOST_OVERLAP = 12 * HOUR  # by which a run may end after a later one, without casting doubt on their names

Shard = tuple[str, str]  # its platform, and its name
# The tests that each shard of a run names. A shard that also has tests with no name is left out.
NamesByShard = Mapping[Shard, Collection[str]]


class Gap(NamedTuple):
    """A broken record that no document gives by itself."""

    fields: dict[str, Value]
    message: str
    fault: Fault = Fault.MISSING
    document: DocumentFacts | None = None


class Review(NamedTuple):
    """What a run lacks. The documents that give no record are marked as passed over."""

    gaps: list[Gap]
    repeats: set[int]  # the logs of tests that a report file holds too. They give only their broken record


class _Size(NamedTuple):
    """The tests of one platform in one run."""

    run: str
    number: int  # of the run
    shards: Mapping[str, Counts]
    is_rough: bool

    @property
    def counts(self) -> Counts:
        return _total(self.shards.values())

    @property
    def ran(self) -> int:
        return self.counts.passed + self.counts.failed

    @property
    def is_swollen(self) -> bool:
        """A tool that counts a passing package as one test counts each test of a failing one."""
        return self.is_rough and self.counts.failed > 0


class _SeenShard(NamedTuple):
    """A shard, when it last had results."""

    document: DocumentFacts
    tests: Collection[str] | None
    on_platform: int | None  # the tests of its whole platform, if they were read


class ShardNames:
    """Collects the names of the tests in each shard, by which the review tells whether an absent one is missed."""

    def __init__(self) -> None:
        self._by_document: dict[int, list[str]] = {}

    def add(self, document: DocumentFacts, tests: Column) -> None:
        if document.shard:
            self._by_document.setdefault(document.number, []).extend(texts(tests))

    def take(self, documents: Iterable[DocumentFacts]) -> dict[Shard, set[str]]:
        """Those of one run's shards that name all their tests."""
        names: dict[Shard, set[str]] = {}
        for document in documents:
            if document.shard:
                own = self._by_document.pop(document.number, [])
                is_whole = not document.evidence or len(own) >= sum(document.evidence.counts)
                names.setdefault((document.platform, document.shard), set()).update(own if is_whole else [""])
        return {shard: own - {BROKEN} for shard, own in names.items() if own.isdisjoint(("", UNNAMED))}


class Reviewer:
    """Reviews the runs in turn, oldest first, each against those before it."""

    def __init__(self, options: RunOptions, others: OtherRuns) -> None:
        self._is_by_time = options.order == "time"
        self._options = options
        self._others = others
        self._has_begun = False
        self._times: dict[str, Dated | None] = {}  # of each run so far
        self._places_with_results: set[tuple[str, str, str | None]] = set()
        self._sizes: dict[str, deque[_Size]] = {}  # by platform, in its recent runs with nothing broken
        self._reported_last: set[Shard] = set()  # with the name "" for a whole platform
        self._due: dict[Shard, None] = {}  # those that have had results in two runs in a row
        self._seen: dict[Shard, _SeenShard] = {}
        self._samples: dict[str, DocumentFacts] = {}  # a document of each platform
        for documents in by_run(others.earlier):
            if any(map(_is_unread, documents)):
                self._remember(documents, {})
            else:
                names = ShardNames()
                for document in documents:
                    names.add(document, others.tests.get(document.number, []))
                self.review(documents, names.take(documents), is_last=False)

    def review(self, documents: Sequence[DocumentFacts], names: NamesByShard, is_last: bool) -> Review:
        """Takes the finished documents of the next run."""
        if is_last and self._others.base and self._others.base.runs:
            return self._after_base().review(documents, names, is_last)
        self._expect(self._options.expected or _expected_when_stored(documents))
        review = Review([], set())
        if not self._has_begun and not is_last and all(map(has_expired, documents)):
            for document in documents:
                document.is_passed_over = True
            return review
        self._has_begun = True

        platforms: dict[str, list[DocumentFacts]] = {}
        for document in documents:
            platforms.setdefault(document.platform, []).append(document)
        in_run = _counts(documents)
        sound: dict[str, list[DocumentFacts]] = {}
        present = {name for name, own in platforms.items() if self._review_documents(own, in_run, review, sound)}
        if not present:
            review.gaps.append(_gap(documents[-1], "There are no test results."))
        sizes = {platform: self._size_of(counted) for platform, counted in sound.items()}
        lost_shards = self._lost_shards(documents, sizes, names)
        review.gaps.extend(lost_shards.values())
        for platform, size in sizes.items():
            is_explained = platform in lost_shards and self._floor is None
            if not is_explained and (message := self._shortfall(platform, size, sizes.values())):
                review.gaps.append(_gap(sound[platform][-1], message))
            self._sizes.setdefault(platform, deque(maxlen=RECENT_RUNS)).append(size)
        review.gaps.extend(self._lost_platforms(documents, present, bool(lost_shards)))
        self._remember(documents, names)
        self._question_order(documents, review.gaps, is_last)
        return review

    def _expect(self, expected: Sequence[Expected]) -> None:
        self._lists = [each for each in expected if each.least_tests is None]
        self._floor = max((each.least_tests or 0 for each in expected if each not in self._lists), default=None)
        self._listed_shards = {value for field, values, _ in self._lists if field == "shard" for value in values}

    def _after_base(self) -> Reviewer:
        """A reviewer that has seen only the runs of @against. What the newest of them has is due."""
        base = self._others.base
        reviewer = Reviewer(self._options, self._others._replace(earlier=base.documents, tests=base.tests, base=None))
        reviewer._due = dict.fromkeys(sorted(reviewer._reported_last))
        return reviewer

    def _remember(self, documents: Sequence[DocumentFacts], names: NamesByShard) -> None:
        self._times[documents[0].run] = latest_time(document.dated for document in documents)
        self._samples |= {document.platform: document for document in documents}
        with_results = [each for each in documents if _is_unread(each) or any(evidence_of(each).counts)]
        shards = {(each.platform, each.shard): each for each in with_results if each.shard}
        for shard, document in shards.items():
            sizes = self._sizes.get(shard[0])
            total = sum(sizes[-1].counts) if sizes and sizes[-1].run == document.run else None
            self._seen[shard] = _SeenShard(document, names.get(shard), total)
        reported = {*shards, *((document.platform, "") for document in with_results)}
        self._due |= dict.fromkeys(sorted(reported & self._reported_last))
        self._reported_last = reported
        self._places_with_results.update(
            (each.platform, each.shard, within)
            for each in with_results
            if each.evidence
            for within in evidence_of(each).files or [each.within]
        )

    # The documents of one platform

    def _review_documents(
        self, documents: list[DocumentFacts], in_run: Counts, review: Review, sound: dict[str, list[DocumentFacts]]
    ) -> bool:
        """Returns whether the platform has any record. If nothing is broken, those that count are added to `sound`."""
        on_platform = _counts(documents)
        for document in documents:
            document.is_passed_over = self._says_nothing(document, on_platform)
        kept = [each for each in documents if not each.is_passed_over]
        review.repeats.update(each.number for each in _repeats(kept))
        counted = [each for each in kept if each.number not in review.repeats]

        review.gaps.extend(_unread(each) for each in kept if each.error and not fault_of(each))
        if any(each.error or fault_of(each) for each in kept):
            return True
        if not in_run.failed and (failed := next((each for each in documents if job_has_failed(each.fields)), None)):
            outcome = quoted(text_of(failed.fields, "outcome"))
            review.gaps.append(_gap(failed, f"No test failed, but the job's outcome is {outcome}.", Fault.BROKEN))
        elif any(_counts(counted)):
            sound[documents[0].platform] = counted
        elif all(is_optional(each) or evidence_of(each).coverage for each in documents):
            return False
        else:
            review.gaps.append(_gap(documents[-1], "There are no test results."))
        return True

    def _says_nothing(self, document: DocumentFacts, on_platform: Counts) -> bool:
        evidence = evidence_of(document)
        if not evidence.fault and not document.error:
            return False
        if evidence.fault is Fault.NO_TESTS and not evidence.is_log:
            return any(on_platform)  # an abstract class, or a suite that was filtered out
        if document.within is None and not is_optional(document):
            return False
        is_blank = _is_side_file(document, on_platform) or (is_optional(document) and has_expired(document))
        return is_blank and (document.platform, document.shard, document.within) not in self._places_with_results

    # Lost tests

    def _size_of(self, documents: Sequence[DocumentFacts]) -> _Size:
        is_rough = any(evidence_of(document).is_rough for document in documents)
        shards: dict[str, list[DocumentFacts]] = {}
        for document in documents:
            shards.setdefault(document.shard, []).append(document)
        return _Size(documents[0].run, len(self._times), {name: _counts(own) for name, own in shards.items()}, is_rough)

    def _shortfall(self, platform: str, size: _Size, in_run: Iterable[_Size]) -> str | None:
        """What is wrong with the number of a platform's tests."""
        if not size.ran:
            return "Every test was skipped."
        least = min(each.ran for each in in_run if each.ran)
        if self._floor is not None:
            shortfall = f"It ran {size.ran:,} of the {self._floor:,} tests that are expected."
            return _accepted_by(shortfall, f"@expect tests = {least}", "write") if size.ran < self._floor else None
        earlier: Sequence[_Size] = self._sizes.get(platform, ())
        if self._listed_shards:  # the tests of a shard that @expect leaves out are not lost
            known = {name for each in earlier for name in each.shards}
            kept = {"", *size.shards, *(name for name in known if self._is_listed(platform, name))}
            earlier = [each._replace(shards={n: each.shards[n] for n in kept & set(each.shards)}) for each in earlier]
        loss = _loss(size, earlier)
        return loss and _accepted_by(loss, f"@expect tests = {least}")

    # Lost platforms and shards

    def _lost_shards(
        self, documents: Sequence[DocumentFacts], sizes: Mapping[str, _Size], names: NamesByShard
    ) -> dict[str, Gap]:
        """A gap for each platform with nothing broken that lacks a shard, and some of that shard's tests."""
        present = {(document.platform, document.shard) for document in documents}
        listed = self._listed_shards
        lost: dict[str, list[str]] = {}
        for shard in [each for each in self._due if each[1] and each[0] in sizes and each not in present]:
            platform, name = shard
            own = [names.get(each) for each in present if each[0] == platform]
            if self._is_listed(*shard) if listed else _has_lost_tests(self._seen[shard], own, sizes[platform]):
                lost.setdefault(platform, []).append(name)
            else:  # its tests have moved to the others, so there is nothing to miss unless it comes back
                self._seen[shard] = self._seen[shard]._replace(tests=(), on_platform=0)
        # A shard that only some platforms have lost must stay due on the others.
        gone = {name for names in lost.values() for name in names}
        left = {f"{platform}/{name}" if name in gone else name for platform, name in present if name}
        gaps = {}
        for platform, shards in lost.items():
            message = f"The {'shards' if shards[1:] else 'shard'} {', '.join(shards)} left no results."
            message = _accepted_by(message, _expect_line("shard", left), "write" if listed else "add")
            fields = _naming_fields(self._seen[platform, shards[0]].document) | {"shard": shards[0]}
            gaps[platform] = self._absent(fields, documents, message)
        return gaps

    def _is_listed(self, platform: str, shard: str) -> bool:
        return not self._listed_shards.isdisjoint((shard, f"{platform}/{shard}"))

    def _lost_platforms(
        self, documents: Sequence[DocumentFacts], present: set[str], has_lost_shards: bool
    ) -> Iterator[Gap]:
        def gap(fields: dict[str, Value], field: str, left: set[str], verb: str) -> Gap:
            message = _accepted_by("It left no results.", _expect_line(field, left - {""}), verb)
            return self._absent(fields, documents, message)

        if all(each.field == "shard" for each in self._lists):
            for platform, shard in self._due:
                if not shard and platform not in present:
                    yield gap(_naming_fields(self._samples[platform]), "platform", present, "add")
        for field, values, _ in self._lists:
            found = {text_of(each.fields, field) for each in documents if each.platform in present}
            samples = {text_of(each.fields, field): each for each in self._samples.values()}
            if field == "shard":  # one that is listed with its platform is missed as a shard that is due
                found.update(values if has_lost_shards else (value for value in values if "/" in value))
            for value in values:
                if value not in found:
                    fields = _naming_fields(samples[value]) if value in samples else {"platform": value}
                    yield gap(fields | {field: value}, field, found.intersection(values), "write")

    def _absent(self, fields: dict[str, Value], documents: Sequence[DocumentFacts], message: str) -> Gap:
        """A gap for what has no document in this run."""
        # Its platform must be in the same column as that of the other records.
        is_listed = any("platform" in each.fields for each in (documents[0], *self._samples.values()))
        platform = {"platform" if is_listed else UNLISTED + "platform": fields.pop("platform") or None}
        return Gap(fields | platform | _run_field(documents[0]), message)

    # The order of runs

    def _question_order(self, documents: Sequence[DocumentFacts], gaps: list[Gap], is_last: bool) -> None:
        """Says so if this is a stray folder, or if another run may be the newest."""
        first = documents[0]
        message = None
        if is_stray(first.run, self._others.names) and not self._is_by_time:
            mend = stray_mend(first.run, self._others.names)
            mend = mend[0].upper() + mend[1:]
            if gaps:
                gaps[:] = [gaps[0]._replace(message=f"{gaps[0].message.partition(' If ')[0]} {mend}."), *gaps[1:]]
            elif is_last:
                message = (
                    f"{quoted(first.run)} is not named as the other runs are. {mend}. If it is, add `@order time`."
                )
        elif is_last:
            message = self._doubt(documents)
        if message:
            gaps.append(Gap(_run_field(first), message, document=first))

    def _doubt(self, documents: Sequence[DocumentFacts]) -> str | None:
        last = documents[0].run
        at_hand = self._others.rivals
        # A CI server's numbers can be trusted, and so can those of --run.
        is_given = all(document.is_followed or last not in document.path for document in documents)
        leads = {}
        for name in at_hand.keys() - {last}:
            ours, theirs = self._times[last], self._times.get(name, at_hand[name])
            if not (ours and theirs and ours.is_file_time == theirs.is_file_time):
                ours, theirs = at_hand[last] or ours, at_hand[name] or theirs
            if ours and theirs and not is_in_future(theirs, now()) and not (is_given and is_counter([name, last])):
                leads[name] = theirs.seconds - ours.seconds
        youngest = max(sorted(leads), key=leads.__getitem__, default=None)
        if youngest is None or leads[youngest] <= _MOST_OVERLAP:
            return None
        return (
            f"The run {quoted(last)} is the last by name, but {quoted(youngest)} is {duration_text(leads[youngest])} "
            "younger. To go by their times, add `@order time`. To go by their names, add `@order name`."
        )


def is_optional(document: DocumentFacts) -> bool:
    """Whether it is behind a link that may lead to no results."""
    return document.is_followed and text_of(document.fields, "optional") == "true"


def has_expired(document: DocumentFacts) -> bool:
    return document.is_followed and isinstance(document.error, NotFound)


def _is_unread(document: DocumentFacts) -> bool:
    """Whether only its path is known."""
    return document.evidence is None and document.error is None


def _counts(documents: Iterable[DocumentFacts]) -> Counts:
    return _total(evidence_of(document).counts for document in documents)


def _total(counts: Iterable[Counts]) -> Counts:
    return Counts(*map(sum, zip(Counts(), *counts)))


def _is_side_file(document: DocumentFacts, on_platform: Counts) -> bool:
    """Whether it has no results, and no failure that would go untold without it."""
    fault = fault_of(document)
    if document.within is None and text_of(document.fields, "outcome"):  # which speaks for a job's own log
        return fault in WITHOUT_RESULTS
    return fault is Fault.NO_RESULTS or (fault is Fault.FAILED_JOB and on_platform.failed > 0)


def _repeats(documents: Sequence[DocumentFacts]) -> list[DocumentFacts]:
    """The logs, in a searched folder, of the tests that its report files hold."""
    logs = [each for each in documents if evidence_of(each).is_log and each.within is not None]
    in_reports = _counts(each for each in documents if not evidence_of(each).is_log) if logs else Counts()
    if not any(in_reports):
        return []
    if _counts(logs) == in_reports:
        return logs
    return [each for each in logs if evidence_of(each).counts == in_reports]


def _loss(size: _Size, earlier: Sequence[_Size]) -> str | None:
    """Says so if a platform has lost a tenth of its tests since the run before, or runs under a fifth of its most."""
    if not earlier:
        return None
    before = earlier[-1]
    total, had = sum(size.counts), sum(before.counts)
    is_comparable = not ((size.is_rough or before.is_rough) and (size.counts.failed or before.counts.failed))
    if is_comparable and had - total >= _LEAST_LOSS and 10 * (had - total) >= had:
        return f"It has {total:,} tests, and had {had:,} {where_it_ran(before.run)}."
    recent = [each for each in reversed(earlier) if each.number > size.number - RECENT_RUNS and not each.is_swollen]
    fullest = max(recent, key=lambda each: each.ran, default=size)
    if 5 * size.ran < fullest.ran and fullest.ran - size.ran >= _LEAST_LOSS:
        skipped = f" and skipped {size.counts.skipped:,}" if size.counts.skipped else ""
        return f"It ran {size.ran:,} of its tests{skipped}, and ran {fullest.ran:,} {where_it_ran(fullest.run)}."
    return None


def _has_lost_tests(shard: _SeenShard, others: Sequence[Collection[str] | None], size: _Size) -> bool:
    """Whether a test that an absent shard held is gone. Where tests have no names, their number must tell."""
    if shard.tests is not None and None not in others:
        return bool(set(shard.tests).difference(*filter(None, others)))
    return shard.on_platform is None or sum(size.counts) < shard.on_platform


def _accepted_by(message: str, line: str | None, verb: str = "add") -> str:
    return f"{message} If that is meant, {verb} `{line}`." if line else message


def _expected_when_stored(documents: Iterable[DocumentFacts]) -> list[Expected]:
    """The @expect of the jobs that put a run in a history."""
    values: dict[str, list[str]] = {}
    for claim in sorted({claim for document in documents for claim in document.claims if claim.name == EXPECTED}):
        field, _, value = claim.value.partition("=")
        values.setdefault(field, []).append(value)
    floors = [Expected("tests", (value,), 0) for value in values.pop("tests", ())]
    return floors + [Expected(field, tuple(own), 0) for field, own in values.items()]


def _expect_line(field: str, values: Collection[str]) -> str | None:
    """The line that lists these values. None if there are none, or if `@expect` has no way to write one of them."""
    if not values or any(value != value.strip("\"' ") or ('"' in value and "," in value) for value in values):
        return None
    written = (f'"{value}"' if "," in value else value for value in sorted(values, key=natural_key))
    return f"@expect {field} = {', '.join(written)}"


def _naming_fields(document: DocumentFacts) -> dict[str, Value]:
    """The fields that name its platform, and so hold for another run too."""
    parts = {document.platform, *document.platform.split("/")}
    own = {name: text_of(document.fields, name) for name in document.fields if not name.startswith(UNLISTED)}
    fields = {name: text for name, text in own.items() if text in parts and name not in ALWAYS_INHERITED}
    return fields | {"platform": document.platform}


def _run_field(document: DocumentFacts) -> dict[str, Value]:
    return {name: value for name, value in document.fields.items() if name == "run"}


def _gap(document: DocumentFacts, message: str, fault: Fault = Fault.MISSING) -> Gap:
    return Gap(document.as_record(), message, fault, document)


def _unread(document: DocumentFacts) -> Gap:
    assert document.error
    if isinstance(document.error, EmptyRun):
        return _gap(document, "There are no test results.", Fault.BROKEN)
    what = "It is not as the block expects" if isinstance(document.error, Miss) else "It cannot be read"
    if isinstance(document.error, NotFound):
        what = "It is missing"
    return _gap(document, f"{what}: {document.error.cause.removesuffix('.')}.", Fault.BROKEN)
