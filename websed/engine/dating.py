"""Finds when runs were made, where neither their names nor a list says so."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress

from websed.engine.jobs import Job
from websed.engine.readings import Readings
from websed.engine.session import Session
from websed.errors import SourceError
from websed.plan.plan import StagePlan
from websed.records.environment import Environment
from websed.runs.fields import text_of
from websed.runs.order import Dated


def times_of_runs(jobs: list[Job], plan: StagePlan, session: Session, environment: Environment) -> dict[str, Dated]:
    """That of each run's newest document. What the results say counts for more than a file's time."""
    view = plan.stage.directives.view
    find = _from_results if view and view.gives_tests else _from_files
    times: dict[str, list[Dated]] = {}
    for run, time in find(jobs, plan, session, environment):
        times.setdefault(run, []).append(time)
    return {run: max(own, key=lambda time: (not time.is_file_time, time.seconds)) for run, own in times.items()}


def _from_results(
    jobs: list[Job], plan: StagePlan, session: Session, environment: Environment
) -> Iterator[tuple[str, Dated]]:
    readings = Readings(jobs, plan, session, environment, note=lambda summary: None)
    with closing(readings.each()) as each:
        deque(each, maxlen=0)
    for document in readings.documents:
        if document.time is not None:
            yield document.run, Dated(document.time, document.has_file_time)


def _from_files(
    jobs: list[Job], plan: StagePlan, session: Session, environment: Environment
) -> Iterator[tuple[str, Dated]]:
    for job in jobs:
        with suppress(SourceError):  # it is met again if the document is read
            document = job.source.open(session, environment.budget)
            document.close()
            if document.modified is not None:
                yield text_of(job.inherited, "run"), Dated(document.modified, is_file_time=True)
