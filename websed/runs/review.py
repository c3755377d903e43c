"""Goes through the runs in order, and finds what each lacks, and which of its documents say nothing new."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from websed.errors import EmptyRun, Miss, NotFound, quoted
from websed.records.batch import UNLISTED
from websed.records.documents import ALWAYS_INHERITED, DocumentFacts, Expected, job_has_succeeded, text_of
from websed.records.values import Value
from websed.results.model import Counts, Evidence, Fault

# The faults of a file that may be passed over.
WITHOUT_RESULTS = (Fault.NO_RESULTS, Fault.FAILED_JOB, Fault.UNREAD_FAILURE)
_LEAST_DROP = 20  # tests; a small suite loses a tenth too easily


class Gap(NamedTuple):
    """A broken record that no document gives by itself."""

    fields: dict[str, Value]
    message: str
    fault: Fault
    document: DocumentFacts | None = None


class Review(NamedTuple):
    passed_over: set[int]  # the documents that give no record
    repeats: set[int]  # those that give only their broken record
    gaps: list[Gap]


class _Baseline(NamedTuple):
    run: str
    counts: Counts
    is_rough: bool


def _evidence(document: DocumentFacts) -> Evidence:
    return document.evidence or Evidence(Counts())


def _counts(documents: Iterable[DocumentFacts]) -> Counts:
    return Counts(*map(sum, zip(Counts(), *(_evidence(document).counts for document in documents))))


def is_optional(document: DocumentFacts) -> bool:
    return document.is_followed and text_of(document.fields, "optional") == "true"


def has_expired(document: DocumentFacts) -> bool:
    return document.is_followed and isinstance(document.error, NotFound)


def _place(document: DocumentFacts) -> tuple[str, str, str | None]:
    """What is the same for a file from one run to the next."""
    return document.platform, text_of(document.fields, "shard"), document.within


class Reviewer:
    """Give it each run's finished documents in turn."""

    def __init__(self, expected: Sequence[Expected]) -> None:
        self._expected = expected
        self._has_begun = False
        self._places_with_results: set[tuple[str, str, str | None]] = set()
        self._baselines: dict[str, _Baseline] = {}
        self._reported_last: set[str] = set()  # the platforms with a result in the last run
        self._regulars: dict[str, None] = {}  # those that have had one in two runs in a row
        self._samples: dict[str, DocumentFacts] = {}  # a document of each platform

    def review(self, documents: Sequence[DocumentFacts], is_newest: bool) -> Review:
        if not self._has_begun and not is_newest and all(map(has_expired, documents)):
            return Review({document.number for document in documents}, set(), [])
        self._has_begun = True

        platforms: dict[str, list[DocumentFacts]] = {}
        for document in documents:
            platforms.setdefault(document.platform, []).append(document)
        review = Review(set(), set(), [])
        run_counts = _counts(documents)
        present = set()
        for platform, own in platforms.items():
            if self._review_platform(platform, own, run_counts, review):
                present.add(platform)
        if not present:
            review.gaps.append(_gap(documents[-1], "There are no test results."))
        review.gaps.extend(self._missing(documents, present))

        reported = {platform for platform, own in platforms.items() if any(_counts(own))}
        self._regulars |= dict.fromkeys(sorted(reported & self._reported_last))
        self._reported_last = reported
        self._samples |= {document.platform: document for document in documents}
        self._places_with_results |= {_place(document) for document in documents if any(_evidence(document).counts)}
        return review

    def _review_platform(self, platform: str, documents: list[DocumentFacts], in_run: Counts, review: Review) -> bool:
        """Returns whether it has a record of any kind."""
        on_platform = _counts(documents)
        review.passed_over.update(each.number for each in documents if self._says_nothing(each, on_platform))
        kept = [each for each in documents if each.number not in review.passed_over]
        review.repeats.update(each.number for each in _repeats(kept))
        counted = [each for each in kept if each.number not in review.repeats]

        review.gaps.extend(_unread(each) for each in kept if each.error and not each.fault)
        if any(each.is_broken for each in kept):
            return True
        if gap := _bad_outcome(documents, in_run):
            review.gaps.append(gap)
            return True
        counts = _counts(counted)
        if not any(counts):
            if all(is_optional(each) or _evidence(each).coverage for each in documents):
                return False
            review.gaps.append(_gap(documents[-1], "There are no test results."))
            return True

        current = _Baseline(documents[0].run, counts, any(_evidence(each).is_rough for each in counted))
        if message := _shortfall(current, self._baselines.get(platform)):
            review.gaps.append(_gap(counted[-1], message))
        self._baselines[platform] = current
        return True

    def _says_nothing(self, document: DocumentFacts, on_platform: Counts) -> bool:
        evidence = _evidence(document)
        if evidence.fault is Fault.NO_TESTS and not evidence.is_log:
            return any(on_platform)  # an abstract class, or a suite that was filtered out
        if document.within is None and not is_optional(document):
            return False
        is_blank = _is_side_file(document, on_platform) or (is_optional(document) and has_expired(document))
        return is_blank and _place(document) not in self._places_with_results

    def _missing(self, documents: Sequence[DocumentFacts], present: set[str]) -> Iterator[Gap]:
        absent: list[dict[str, Value]] = []
        if not self._expected:
            absent = [_naming_fields(self._samples[name]) for name in self._regulars if name not in present]
        for field, values, _ in self._expected:
            found = {text_of(each.fields, field) for each in documents if each.platform in present}
            samples = {text_of(each.fields, field): each for each in self._samples.values()}
            for value in values:
                if value in found:
                    continue
                fields = _naming_fields(samples[value]) if value in samples else {"platform": value}
                absent.append(fields | {field: value})

        run = {name: value for name, value in documents[0].fields.items() if name == "run"}
        # Its platform must be in the same column as that of the other records.
        is_listed = any("platform" in each.fields for each in (*documents, *self._samples.values()))
        for fields in absent:
            platform = {"platform" if is_listed else UNLISTED + "platform": fields.pop("platform") or None}
            yield Gap(fields | platform | run, "It left no results.", Fault.MISSING)


def _is_side_file(document: DocumentFacts, on_platform: Counts) -> bool:
    """Whether it has no results, and no failure that would go untold without it."""
    if document.within is None and text_of(document.fields, "outcome"):  # which speaks for a job's own log
        return document.fault in WITHOUT_RESULTS
    return document.fault is Fault.NO_RESULTS or (document.fault is Fault.FAILED_JOB and on_platform.failed > 0)


def _naming_fields(document: DocumentFacts) -> dict[str, Value]:
    """Those that name its platform, and so hold for another run too."""
    parts = {document.platform, *document.platform.split("/")}
    own = {name: text_of(document.fields, name) for name in document.fields if not name.startswith(UNLISTED)}
    fields = {name: text for name, text in own.items() if text in parts and name not in ALWAYS_INHERITED}
    return fields | {"platform": document.platform}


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


def _bad_outcome(documents: Sequence[DocumentFacts], in_run: Counts) -> Gap | None:
    if in_run.failed:
        return None
    for document in documents:
        outcome = text_of(document.fields, "outcome")
        if outcome and not job_has_succeeded(document.fields):
            return _gap(document, f"No test failed, but the job's outcome is {quoted(outcome)}.", Fault.BROKEN)
    return None


def _repeats(documents: Sequence[DocumentFacts]) -> list[DocumentFacts]:
    """The logs, in a searched folder, of the tests that its report files hold."""
    logs = [each for each in documents if _evidence(each).is_log and each.within is not None]
    in_reports = _counts(each for each in documents if not _evidence(each).is_log)
    if not any(in_reports):
        return []
    if _counts(logs) == in_reports:
        return logs
    return [each for each in logs if _evidence(each).counts == in_reports]


def _shortfall(current: _Baseline, before: _Baseline | None) -> str | None:
    if not current.counts.passed and not current.counts.failed:
        return "Every test was skipped."
    if before is None:
        return None
    # A tool that counts a passing package as one counts each test of a failing one.
    if (current.is_rough or before.is_rough) and (current.counts.failed or before.counts.failed):
        return None
    total, earlier = sum(current.counts), sum(before.counts)
    drop = earlier - total
    if drop >= _LEAST_DROP and 10 * drop >= earlier:
        return f"It has {total:,} tests, and had {earlier:,} in run {before.run}."
    return None
