"""A history among a block's sources stands for the documents that it holds."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from websed.engine.jobs import Job
from websed.engine.runs import in_runs
from websed.history.model import Heading
from websed.history.reading import read
from websed.limits import Budget
from websed.records.batch import UNLISTED
from websed.records.documents import Dated, text_of
from websed.records.environment import iso_time
from websed.records.values import Value, natural_key
from websed.sources.base import Source
from websed.sources.kept import source_of


def fields_in(history: Source, budget: Budget) -> tuple[str, ...]:
    assert history.file
    return read(history.file, history.label, lambda headings: (), budget).field_names


def jobs_in(history: Job, newest: int | None, budget: Budget) -> tuple[list[Job], tuple[str, ...]]:
    """With them come the names of the fields that its documents have."""
    file = history.source.file
    assert file
    snapshot = read(file, history.source.label, partial(_worth_reading, history, newest), budget)
    jobs = [
        Job(source_of(document, snapshot.names, file), history.line, _inherited(history, document.heading))
        for document in snapshot.documents
    ]
    return jobs, snapshot.field_names


def _inherited(history: Job, heading: Heading) -> dict[str, Value]:
    fields: dict[str, Value] = {**history.source.fields, **heading.fields, "run": heading.run}
    # The history's own name may have path fields, as `{board}.db` has.
    if platform := "/".join(filter(None, [text_of(history.inherited, "platform"), heading.platform])):
        fields["platform" if "platform" in fields else UNLISTED + "platform"] = platform
    if heading.time is not None and not heading.is_file_time:
        fields["_time"] = iso_time(heading.time)
    return fields


def _worth_reading(history: Job, newest: int | None, headings: dict[int, Heading]) -> Iterable[int]:
    """In the order of their paths, however they came to be stored."""
    file_times: dict[str, Dated] = {}
    for heading in headings.values():
        if heading.time is not None:
            time = Dated(heading.time, is_file_time=True)
            file_times[heading.run] = max(time, file_times.get(heading.run, time))

    def find_times(undated: list[Job]) -> dict[str, Dated]:
        return {run: file_times[run] for run in map(_run_of, undated) if run in file_times}

    jobs = [history._replace(inherited=_inherited(history, heading)) for heading in headings.values()]
    runs = set(map(_run_of, in_runs(jobs, newest, find_times)))
    numbers = [number for number, heading in headings.items() if heading.run in runs]
    return sorted(numbers, key=lambda number: natural_key(headings[number].path))


def _run_of(job: Job) -> str:
    return text_of(job.inherited, "run")
