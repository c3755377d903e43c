"""Opens one document and starts to read it.

A `Job` says what is to be read. `start_reading` turns it into a `Reading`, which names the document in each message.
"""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple, Protocol, cast

from websed.engine.reader import ENCODING_MEND, DocumentReader, DocumentSummary, Stamp
from websed.engine.session import Session
from websed.errors import EmptyDocument, Miss, NoMatch, WebSedError, WrongBlock, printable
from websed.language.planner import StagePlan
from websed.language.views.base import Cache, Joiner, Packing
from websed.limits import Budget
from websed.matching.chunks import Chunk, numbered
from websed.matching.decoding import whole_lines
from websed.records.batch import Batch
from websed.records.documents import Dated, text_of
from websed.records.environment import Environment
from websed.records.values import Value
from websed.sources.allure import with_results_joined
from websed.sources.archive import Member, open_archive
from websed.sources.base import Missing, SmallFiles, Source
from websed.sources.document import Document

if TYPE_CHECKING:
    from websed.sources.walk import Tree

LEAST_JOINED = 16  # files; fewer are read as quickly one by one
_MOST_JOINED = 1000


class Job(NamedTuple):
    """A document that is to be read."""

    source: Source
    line: int | None = None  # of the block, that names it
    inherited: dict[str, Value] = {}  # its path fields, or the fields of the record whose link led to it
    document: Document | None = None  # if it is open already

    @property
    def run(self) -> str:
        return text_of(self.inherited, "run")

    @property
    def dated(self) -> Dated | None:
        """When it was made, if that is known before it is opened."""
        if "_time" not in self.inherited:
            return self.source.dated
        from websed.records.times import unix_time

        return Dated(unix_time(self.inherited["_time"]))

    def name_in(self, error: WebSedError) -> None:
        """Tells a page's reader which document the error is about."""
        if isinstance(error, WrongBlock):
            return
        error.subject = self.source.label
        if self.run:
            error.subject = f"Run {printable(self.run)}"


class Packed(NamedTuple):
    """What a worker gives for a job whose records a view has packed."""

    value: object


class Reading(Protocol):
    """One document as it is read.

    Pull `batches()` for as long as records are wanted, then `finish()`. Always `close()`.
    """

    def batches(self) -> Iterator[Batch]: ...

    def finish(self) -> DocumentSummary:
        """Reads whatever else decides the result. It does not fail over records that were not taken."""

    def stamp(self) -> Stamp:
        """Where the document was found and when it was made. Ask after `finish`, even if that failed."""

    def close(self) -> None: ...


def with_small_files_joined(jobs: Sequence[Job], plan: StagePlan, session: Session) -> Sequence[Job]:
    """The jobs, with one for many small files that inherit the same fields. Surefire writes thousands a night."""
    view = plan.stage.directives.view
    if not view or not plan.may_join_files or session.tools.explainer:
        return jobs
    result: list[Job] = []
    for _, group in groupby(jobs, key=lambda job: (job.inherited, job.line, job.source.within is None)):
        own = list(group)
        small = [job.source for job in own if view.may_join(job.source)] if len(own) >= LEAST_JOINED else []
        if len(small) < LEAST_JOINED:
            small = []
        for start in range(0, len(small), _MOST_JOINED):
            result.append(own[0]._replace(source=SmallFiles(small[start : start + _MOST_JOINED], own[0].run)))
        joined = set(small)
        result += [job for job in own if job.source not in joined]
    return result


def start_reading(
    job: Job, plan: StagePlan, session: Session, environment: Environment, packing: Packing | None
) -> Reading | list[Job]:
    """Opens a job's document, and returns its reading. An archive gives the jobs of its members instead.

    `packing` is what `packing_for` gave for the job.
    """
    started = monotonic()
    if isinstance(job.source, SmallFiles):
        return [job._replace(source=source) for source in cast(Joiner, packing).sources(environment)]
    try:
        opened = job.document or open_job(job, plan, session, environment.budget)
    except WebSedError as error:
        return UnopenedReading(job, error)
    if isinstance(opened, list):
        return opened
    return LiveReading(job._replace(document=opened), plan, session, environment, started, cast(Cache | None, packing))


def open_job(job: Job, plan: StagePlan, session: Session, budget: Budget) -> Document | list[Job]:
    """Opens a job's document. An archive gives the jobs of its members instead."""
    source = job.source
    view = plan.stage.directives.view
    searches = view is not None and view.searches
    try:
        budget.check()
        document = source.open(session, budget)._replace(is_searched=source.within is not None)
        if not source.may_be_archive:
            return document
        opened = open_archive(source, document, budget, partial(_results_in, budget) if searches else None)
        if not isinstance(opened, list):
            return opened
        if not opened and source.within is None:
            raise NoMatch("the archive holds no results" if searches else "the archive holds no files")
    except WebSedError as error:
        job.name_in(error)
        error.cause = f"{source.label}: {error.cause}"
        raise error.at(job.line) from None
    members = with_results_joined([_found_in(source, member) for member in opened]) if searches else opened
    return [job._replace(source=member) for member in members]


def packing_for(job: Job, plan: StagePlan, session: Session) -> Packing | None:
    """Where the view keeps the job's records, if they depend on nothing but that view and a file not yet open."""
    view = plan.stage.directives.view
    if job.document or not view or not plan.stage.has_only_view or session.tools.explainer:
        return None
    if isinstance(job.source, SmallFiles):
        return view.joiner_for(job.source, plan.labels, session.settings)
    return view.cache_for(job.source, plan.labels, session.settings)


class UnopenedReading:
    """The reading of a document that could not be opened. It raises that error when it is used."""

    def __init__(self, job: Job, error: WebSedError) -> None:
        self._error = error
        dated = job.dated
        if dated is None and isinstance(job.source, Missing) and job.source.modified is not None:
            dated = Dated(job.source.modified, is_file_time=True)
        self._stamp = Stamp(None, dated)

    def batches(self) -> Iterator[Batch]:
        raise self._error

    def finish(self) -> DocumentSummary:
        raise self._error

    def stamp(self) -> Stamp:
        return self._stamp

    def close(self) -> None:
        pass


class LiveReading:
    """Reads the document as its records are asked for."""

    def __init__(
        self,
        job: Job,
        plan: StagePlan,
        session: Session,
        environment: Environment,
        started: float,
        cache: Cache | None,
    ) -> None:
        assert job.document
        self._job = job
        self._session = session
        self._budget = environment.budget
        self._started = started
        self._labelled: list[WebSedError] = []
        explainer = session.tools.explainer
        self._trace = explainer.trace(plan.stage, self._budget) if explainer else None
        self._document = job.document
        self._reader = DocumentReader(self._document, job.inherited, plan, environment, self._trace, cache)
        if workers := session.tools.workers:
            self._reader.allow_splitting(workers.processes)

    def stamp(self) -> Stamp:
        return self._reader.stamp()

    def batches(self) -> Iterator[Batch]:
        with self._labelling_errors():
            yield from self._reader.batches()

    def finish(self) -> DocumentSummary:
        with self._labelling_errors():
            summary = self._reader.finish()
        return summary.of(self._job.source.label)

    @contextmanager
    def _labelling_errors(self) -> Iterator[None]:
        try:
            yield
        except WebSedError as error:
            if error not in self._labelled:  # one failure may be met twice: in the records, and in finishing
                self._labelled.append(error)
                self._label(error)
            raise error.at(self._job.line) from None

    def _label(self, error: WebSedError) -> None:
        self._job.name_in(error)
        error.url = self._document.url
        label = self._job.source.label
        if isinstance(error, Miss):
            if not self._reader.bytes_read and not isinstance(error, EmptyDocument):
                label += " is empty"
                error.means(EmptyDocument.meaning)
            if self._reader.saw_bad_bytes:
                error.mend = f"some bytes could not be read as text: {ENCODING_MEND}"
        if notice := self._document.notice():  # or an old copy's fault would pass for today's
            error.means(f"{error.meaning} ({notice})")
        error.cause = f"{label}: {error.cause}"

    def close(self) -> None:
        self._reader.close()
        self._document.close()
        self._explain()

    def _explain(self) -> None:
        explainer = self._session.tools.explainer
        if not explainer or not self._trace:
            return
        if written := self._job.source.as_written():
            pieces = written.open(self._session, self._budget).pieces
            self._trace.watch_raw_page(numbered(map(Chunk, whole_lines(pieces, self._budget.limits))))
        self._trace.note(self._reader.explanation())
        facts = [f"{self._reader.bytes_read:,} bytes read in {monotonic() - self._started:.3f} s"]
        if self._document.cache_state:
            facts.append(self._document.cache_state)
        explainer.report(f"{self._job.source.label}: {', '.join(facts)}", self._trace)


def _results_in(budget: Budget, tree: Tree[str]) -> list[str]:
    from websed.sources.folders import results_in

    return results_in(tree, budget)


def _found_in(archive: Source, member: Member) -> Member:
    member.within = posixpath.join(archive.within or "", member.name)
    return member
