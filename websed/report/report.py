"""A report: its runs, and all that is worked out about the last of them, which is the judged run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from websed.errors import Miss
from websed.records.copies import StoredCopy
from websed.records.documents import Fresh, RunOptions
from websed.records.order import up_to_last
from websed.records.values import shown
from websed.report.histories import Timeline, timelines
from websed.report.model import KeptSources, Run, Slowdown, Summary, TestHistory, Verdict
from websed.report.slow import slowdown
from websed.report.verdicts import summaries

if TYPE_CHECKING:
    from websed.matching.chunks import Chunk
    from websed.report.accepting import Acceptance
    from websed.report.against import Base
    from websed.report.causes import Cause
    from websed.report.known import KnownRow, KnownTable


@dataclass(frozen=True)
class Report:
    """Test results over some runs, oldest first. Each property is worked out when it is first asked for."""

    runs: Sequence[Run] = field(repr=False)
    fresh: Fresh | None = None
    has_earlier_runs: bool = False  # that were left out
    has_later_runs: bool = False
    newest: Report | None = None  # the report on the last of those later runs, if it was made
    warnings: Sequence[str] = ()
    fields: Sequence[str] = ()  # that a listing of its tests shows
    repo: str | None = None  # the address of the repository, for links to its commits
    title: str = ""  # the name of the project, for its page
    base: Base | None = None  # what @against names. Its runs are those before the judged one
    known: KnownTable | None = None
    accept: Sequence[str] = ()  # "old", "known", both or neither
    has_floor: bool = False  # whether @expect says how many tests must run
    copies: Sequence[StoredCopy] = field(default=(), repr=False)  # that may hide newer results
    # Given the number of a document, its lines once more, if it is a file of this machine.
    read_again: Callable[[int], Iterable[Chunk]] = field(default=lambda number: (), repr=False, compare=False)
    # Given the number of a document and a name in it, the real path of that file, if it is among the results.
    attached_file: Callable[[int, str], str | None] = field(default=lambda *_: None, repr=False, compare=False)
    kept_sources: KeptSources = field(default_factory=dict, repr=False, compare=False)

    def as_of(self, run: str) -> Report:
        """The report on an earlier run, with those after it left out. Raises WrongBlock if there is no such run."""
        kept = up_to_last([each.name for each in self.runs], RunOptions(last_run=run))
        if len(kept) == len(self.runs):
            return self
        return replace(self, runs=self.runs[: len(kept)], has_later_runs=True, newest=self.newest or self, copies=())

    def with_tests(self) -> Report:
        """This report. Raises Miss if it has no run, as when a `@where` has dropped every record."""
        if not self.runs:
            raise Miss("there is no test to report on", "check the sources, and any @where")
        return self

    @property
    def verdict(self) -> Verdict:
        return self.summary.verdict

    @property
    def summary(self) -> Summary:
        """The verdict and the counts of the judged run."""
        return self.summaries[-1]

    @cached_property
    def summaries(self) -> list[Summary]:
        """The verdict and the counts of each run."""
        if not self.runs:
            return []
        *earlier, last = self._plain_summaries
        if self.accept and last.failed:
            accepted = self.acceptance
            last = replace(last, problems=[*last.problems, *accepted.obstacles], accepted=accepted.words)
        return [*earlier, last]

    @cached_property
    def _plain_summaries(self) -> list[Summary]:
        return self.summaries_by()

    @property
    def is_acceptable(self) -> bool:
        """Whether the command exits 0: the judged run passed, or only accepted failures keep it from that."""
        return self.verdict == "passed" or bool(self.summary.accepted)

    @cached_property
    def acceptance(self) -> Acceptance:
        """The failures that @accept lets pass, and what they could be hiding."""
        from websed.report.accepting import acceptance

        return acceptance(self.runs, self._plain_summaries[-1], self.tests, self.accept, self.known, self.has_floor)

    def known_row(self, test: TestHistory) -> KnownRow | None:
        """The row of @known that best fits a test's latest result."""
        return self.known.best_row(test.test, shown(test.value("message")), test.platform) if self.known else None

    def summaries_by(self, *fields: str) -> list[Summary]:
        """A summary for each run and each value of these fields, such as `platform`."""
        return summaries(self.runs, self.fresh, fields, self.copies)

    @cached_property
    def tests(self) -> list[TestHistory]:
        """The history of each named test on each platform."""
        return [test for timeline in self.timelines for test in timeline.histories()]

    @cached_property
    def timelines(self) -> list[Timeline]:
        return timelines(self.runs)

    def news_as_of(self, index: int) -> Report:
        """Like `as_of`, but its `tests` are only those that failed or changed in that run, so it costs far less."""
        past = replace(self, runs=self.runs[: index + 1])
        tests = [test for timeline in self.timelines for test in timeline.news(index)]
        vars(past).update(tests=tests, summaries=self.summaries[: index + 1])
        return past

    @cached_property
    def causes(self) -> list[Cause]:
        """Why tests fail in the judged run, or it is broken, in the order in which to look."""
        if not (self.summary.failed or self.summary.broken):
            return []
        from websed.report.causes import causes_of

        return causes_of(self.tests, self.repo)

    @cached_property
    def cause_of(self) -> dict[TestHistory, Cause]:
        return {test: cause for cause in self.causes for test in cause.tests}

    @property
    def failures(self) -> list[TestHistory]:
        """The tests that fail in the judged run, cause by cause."""
        return [test for test in self.cause_of if not test.is_broken_record]

    @cached_property
    def slowdowns(self) -> dict[TestHistory, Slowdown]:
        """The tests that have become slower."""
        return {test: rise for test in self.tests if (rise := slowdown(test))}

    @property
    def passed_over(self) -> list[str]:
        """The paths of the judged run's files that were searched, and hold no results."""
        return [each.path for each in self.runs[-1].documents if each.is_passed_over and each.within is not None]
