"""`@runs`, and `@runs platform`: a record for each run, with its verdict."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from websed.language.steps.base import Batches, StepContext, fields, parse_names
from websed.limits import Limits
from websed.records.batch import Batch, Schema, check_held
from websed.records.documents import DocumentFacts, newest_of
from websed.records.environment import iso_time
from websed.records.values import RunResult, Value, natural_key, shown
from websed.report.old_over_runs import OverRuns
from websed.results.model import Evidence
from websed.runs.freshness import allowed_age, staleness
from websed.runs.records import RunOrder, first_text

_VERDICTS = ("passed", "failed", "broken", "stale")
_COUNTS = ("passed", "failed", "skipped", "flaky", "total")
_MOST_PROBLEMS = 5


class _Tally:
    """The records of one run on one platform, as far as they agree in the fields that the step names."""

    def __init__(self, first: Batch, keys: Sequence[str]) -> None:
        self.run = first.column("run")[0]
        self.platform = first_text(first, "platform")
        self.keys = {name: first.column(name)[0] for name in keys}
        self.counts: Counter[str] = Counter()
        self.durations: list[float] = []  # sums, one for each batch that has any
        self.problems: list[tuple[tuple[int, ...], str]] = []  # the origin and the message of each broken record
        self.documents: set[int] = set()
        self.coverage: list[Evidence] = []  # of its coverage reports
        self.staleness: str | None = None

    def add(self, records: Batch) -> None:
        statuses, kinds = records.column("status"), records.column("kind")
        passed, failed = statuses.count("passed"), statuses.count("failed")
        self.counts.update(passed=passed, failed=failed, skipped=records.size - passed - failed)
        kinds_given = list(filter(None, kinds))  # few, as a rule
        self.counts.update(total=records.size, flaky=kinds_given.count("flaky"))
        self.documents |= records.document_numbers()
        durations = records.column("duration")
        if any(duration is not None for duration in durations):
            self.durations.append(math.fsum(filter(None, durations)))
        if "broken" in kinds_given:
            rows = zip(kinds, statuses, records.origins, records.column("message"))
            broken = (row for row in rows if row[:2] == ("broken", "failed"))
            self.problems += [(origin, shown(message)) for _, _, origin, message in broken]


class _Coverage:
    """Give it the tallies of each run in turn. A total that lacks a report may be far too high, so none is given."""

    def __init__(self) -> None:
        # How many reports each platform had. Their names tell less, since some tools make up new ones for each run.
        self._due: Counter[str] = Counter()

    def total(self, tallies: list[_Tally]) -> float | None:
        """In percent."""
        reports = [report for tally in tallies for report in tally.coverage]
        found = Counter(tally.platform for tally in tallies for _ in tally.coverage)
        has_lost_one = bool(self._due - found) or any(report.fault for report in reports)
        # A run that is broken, or has no report at all, is no sign that one was dropped on purpose.
        is_sound = bool(found) and not any(tally.problems for tally in tallies)
        self._due = found if is_sound else self._due | found
        counts = [report.coverage for report in reports if report.coverage]
        lines = sum(lines for _, lines in counts)
        return 100 * sum(covered for covered, _ in counts) / lines if lines and not has_lost_one else None


class Runs(OverRuns):
    makes_new_records = True
    shows_staleness = True

    def parse(self, text: str, limits: Limits) -> None:
        names = parse_names(text, "@runs", self.line) if text else ()
        self._keys = tuple(name for name in names if name != "run")
        # Each block may ask for platforms, though its path has none.
        self.reads = fields(["test", "status", *(name for name in self._keys if name != "platform")], self.line)
        self.gives = (
            "run",
            *self._keys,
            "verdict",
            *_COUNTS,
            "broken",
            "duration",
            "coverage",
            "problem",
            "fresh_for",
            "_time",
            "_url",
        )

    def schema(self, given: Schema) -> Schema:
        return given.only(()).setting(self.gives).with_words({"verdict": _VERDICTS})

    def run(self, batches: Batches, context: StepContext) -> Batches:
        runs = self._tallies(batches, context)
        context.finish_documents()
        if not runs:
            return
        allowed = _mark_stale(runs, context)
        _add_coverage(runs, context)
        rows = []
        origins = []
        coverage: defaultdict[tuple[str, ...], _Coverage] = defaultdict(_Coverage)
        for tallies in runs:
            for key, group in _by_keys(tallies):
                numbers = sorted({number for tally in group for number in tally.documents})
                fresh_for = None if allowed == math.inf else allowed
                rows.append(_row(group, context) | {"coverage": coverage[key].total(group), "fresh_for": fresh_for})
                origins.append(tuple(numbers))
        yield from Batch(len(rows), {name: [row[name] for row in rows] for name in self.gives}, origins).in_parts()

    def _tallies(self, batches: Batches, context: StepContext) -> list[list[_Tally]]:
        """Those of each run, oldest first."""
        limits = context.environment.limits
        names = ["platform", *self._keys]
        tallies: dict[tuple[int, tuple[str, ...]], _Tally] = {}
        for place, records in RunOrder(context.documents).parts(self.tests(batches, context), names, limits):
            key = place, tuple(first_text(records, name) for name in names)
            if key not in tallies:
                tallies[key] = _Tally(records, self._keys)
                check_held(len(tallies), limits)
            tallies[key].add(records)
        runs: dict[int, list[_Tally]] = {}
        for (place, _), tally in tallies.items():
            runs.setdefault(place, []).append(tally)
        return [runs[place] for place in sorted(runs)]


def _newest(tallies: Iterable[_Tally], context: StepContext) -> DocumentFacts | None:
    return newest_of(context.documents[number] for tally in tallies for number in tally.documents)


def _mark_stale(runs: list[list[_Tally]], context: StepContext) -> float:
    """Returns the age that is allowed."""
    fresh = context.run_options.fresh
    newest_documents = [_newest(tallies, context) for tallies in runs]
    allowed = allowed_age(fresh, [document.time if document else None for document in newest_documents])
    for tally in runs[-1]:
        if document := _newest([tally], context):
            tally.staleness = staleness(document.time, allowed, needs_time=fresh is not None)
    return allowed


def _add_coverage(runs: list[list[_Tally]], context: StepContext) -> None:
    tallies = {(shown(tally.run), tally.platform): tally for tallies in runs for tally in tallies}
    for document in context.documents:
        tally = tallies.get((document.run, document.platform))
        if tally and document.evidence and document.evidence.coverage:
            tally.coverage.append(document.evidence)


def _by_keys(tallies: list[_Tally]) -> list[tuple[tuple[str, ...], list[_Tally]]]:
    groups: dict[tuple[str, ...], list[_Tally]] = {}
    for tally in tallies:
        groups.setdefault(tuple(natural_key(shown(value)) for value in tally.keys.values()), []).append(tally)
    return [(key, groups[key]) for key in sorted(groups)]


def _row(tallies: list[_Tally], context: StepContext) -> dict[str, Value]:
    counts = {name: sum(tally.counts[name] for tally in tallies) for name in _COUNTS}
    durations = [seconds for tally in tallies for seconds in tally.durations]
    newest = _newest(tallies, context)
    url = newest.url if newest else None
    return {
        "run": "" if tallies[0].run is None else tallies[0].run,
        **tallies[0].keys,
        "verdict": RunResult.of(_verdict(tallies, counts["failed"]), shown(tallies[0].run), url),
        "broken": sum(len(tally.problems) for tally in tallies),
        **counts,
        "duration": math.fsum(durations) if durations else None,
        "problem": _problem(tallies, context),
        "_time": iso_time(newest.time) if newest else None,
        "_url": url,
    }


def _verdict(tallies: list[_Tally], failed: int) -> str:
    broken = sum(len(tally.problems) for tally in tallies)
    if failed > broken:
        return "failed"
    if broken:
        return "broken"
    if any(tally.staleness for tally in tallies):
        return "stale"
    return "passed"


def _problem(tallies: list[_Tally], context: StepContext) -> str | None:
    sentences = []
    for tally in tallies:
        for origin, message in tally.problems:
            documents = [context.documents[number] for number in origin]
            at_fault = [document.path for document in documents if document.is_broken]
            subject = at_fault[0] if at_fault and len(tally.documents) > 1 else tally.platform
            sentences.append(f"{subject}: {message}" if subject else message)
    for fault in dict.fromkeys(tally.staleness for tally in tallies if tally.staleness):
        platforms = [tally.platform for tally in tallies if tally.staleness == fault and tally.platform]
        subject = f"The newest result of {', '.join(dict.fromkeys(platforms))}" if platforms else "The newest run"
        sentences.append(f"{subject} {fault}.")
    sentences = list(dict.fromkeys(sentences))
    if len(sentences) > _MOST_PROBLEMS:
        sentences[_MOST_PROBLEMS:] = [f"And {len(sentences) - _MOST_PROBLEMS} more."]
    return " ".join(sentences) or None
