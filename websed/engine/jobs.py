"""A document that is to be read, and how it is opened."""

from __future__ import annotations

import posixpath
from functools import partial
from typing import TYPE_CHECKING

from websed.engine.session import Session
from websed.errors import SourceError, WebSedError, WrongBlock, printable
from websed.limits import Budget
from websed.plan.plan import StagePlan
from websed.records.values import Value
from websed.runs.fields import text_of
from websed.sources.allure import with_results_joined
from websed.sources.archive import Member, open_archive
from websed.sources.base import Source
from websed.sources.document import Document
from websed.tuples import NamedTuple

if TYPE_CHECKING:
    from websed.sources.walking.tree import Tree


class Job(NamedTuple):
    source: Source
    line: int | None = None  # of the block, that names it
    inherited: dict[str, Value] = {}  # its path fields, or the fields of the record whose link led to it
    document: Document | None = None  # if it is open already

    @property
    def time(self) -> float | None:
        """The `_time` that it inherits."""
        if "_time" not in self.inherited:
            return None
        from websed.records.times import unix_time

        return unix_time(self.inherited["_time"])

    def name_in(self, error: WebSedError) -> None:
        """Tells a page's reader which document the error is about."""
        if isinstance(error, WrongBlock):
            return
        error.subject = self.source.label
        if run := text_of(self.inherited, "run"):
            error.subject = f"Run {printable(run)}"


def open_job(job: Job, plan: StagePlan, session: Session, budget: Budget) -> Document | list[Job]:
    """An archive gives the jobs of its members."""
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
            raise SourceError("the archive holds no results" if searches else "the archive holds no files")
    except WebSedError as error:
        job.name_in(error)
        error.cause = f"{source.label}: {error.cause}"
        raise error.at(job.line) from None
    members = with_results_joined([_found_in(source, member) for member in opened]) if searches else opened
    return [job._replace(source=member) for member in members]


def _results_in(budget: Budget, tree: Tree[str]) -> list[str]:
    from websed.sources.finding import results_in

    return results_in(tree, budget)


def _found_in(archive: Source, member: Member) -> Member:
    member.within = posixpath.join(archive.within or "", member.name)
    return member
