"""@follow: makes a job of each link in the records."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from websed.engine.jobs import Job
from websed.engine.stage import StageRun
from websed.errors import Miss, NotFound, SourceError, WebSedError, quoted
from websed.language.expressions.nodes import Name
from websed.masking import masked
from websed.records.batch import BUILT_IN_FIELDS, UNLISTED, Batch
from websed.records.documents import text_of
from websed.records.environment import iso_time
from websed.records.values import Value, shown, texts
from websed.sources.base import Missing, Scope, Source
from websed.sources.pages import follow

# These are of the document with the link, and each target has its own. A `_time` that a block or the data gave stays.
_NOT_INHERITED = frozenset({"_path", "_url", "_line", *(UNLISTED + name for name in BUILT_IN_FIELDS)})


class _Holder(NamedTuple):
    """A document with a link in it."""

    source: Source
    url: str


def linked_jobs(records: Batch, field: Name, earlier: StageRun, scope: Scope) -> list[Job]:
    every_holder = [
        _Holder(source, document.url or "")
        for source, document in zip(earlier.readings.sources, earlier.readings.documents)
    ]
    _unpin_provisional(records, earlier, scope)
    inherited = records.without(_NOT_INHERITED)
    jobs = []
    try:
        for row, (value, origin) in enumerate(zip(records.column(field.text), records.origins)):
            holders = [every_holder[number] for number in origin] or every_holder
            fields = _with_time_in_utc(inherited.row(row))
            jobs += [Job(target, field.line, fields) for target in _targets(value, field, holders, scope)]
    except WebSedError as error:
        raise error.at(field.line) from None
    return jobs + list(_dead_ends(records, field, earlier, scope))


def pin_versions(jobs: Sequence[Job], field: Name) -> None:
    """For @immutable. A record with no version leaves its document to the cache's usual rules."""
    for job in jobs:
        version = text_of(job.inherited, field.text)
        if version and job.source.request:
            job.source.request = job.source.request._replace(version=version)


def _unpin_provisional(records: Batch, earlier: StageRun, scope: Scope) -> None:
    """Only its records can tell that an @immutable list is not final: one is `provisional`, or none has a link."""
    final = set(records.document_numbers())
    for flag, origin in zip(texts(records.column("provisional")), records.origins):
        if flag == "true":
            final.difference_update(origin)
    for source, document in zip(earlier.readings.sources, earlier.readings.documents):
        if source.request and source.request.version and document.number not in final:
            from websed.sources.http.cache import CacheEntry

            CacheEntry(source.request, scope.settings).mark_provisional()


def _with_time_in_utc(fields: dict[str, Value]) -> dict[str, Value]:
    if time := shown(fields.pop("_time", None)):
        from websed.records.times import unix_time

        fields["_time"] = iso_time(unix_time(time))
    return fields


def _targets(value: Value, field: Name, holders: Sequence[_Holder], scope: Scope) -> list[Source]:
    if not value or not holders:
        if scope.reports_gaps and holders:
            return [Missing(holders[0].source.path, NotFound("there is no link to its results"))]
        where = f" of {holders[0].source.label}" if holders else ""
        mend = f"add @where {field.text} if such records are to be left out"
        raise Miss(f"a record{where} has no {quoted(field.text)} to follow", mend)
    links = value if isinstance(value, list) else [value]
    return [_target(shown(link).strip(), holders, scope) for link in links]


def _dead_ends(records: Batch, field: Name, earlier: StageRun, scope: Scope) -> Iterator[Job]:
    """A build whose list of logs is unreadable or empty would vanish from the result."""
    with_links = records.document_numbers()
    for source, document in zip(earlier.readings.sources, earlier.readings.documents):
        if scope.reports_gaps and document.run:
            if document.error or document.number not in with_links:
                error = document.error or NotFound("its list has no link to any results")
                yield Job(Missing(source.path, error), field.line, dict(document.fields))
        elif not document.has_records and not earlier.plan.stage.directives.requires:
            mend = "if it may be empty, name a line that it does have with @require"
            raise Miss(f"{source.label} has no link to follow", mend, field.line)


def _target(link: str, holders: Sequence[_Holder], scope: Scope) -> Source:
    """A record that a step made of several documents has a link only if it leads to the same place from each."""
    results: list[Source | SourceError] = []
    for holder in holders:
        try:
            results.append(follow(link, holder.source, holder.url, scope))
        except SourceError as error:
            results.append(error)
    paths = [result.path if isinstance(result, Source) else None for result in results]
    for other, path in zip(holders, paths):
        if path != paths[0]:
            places = f"to one place from {holders[0].source.label} and to another from {other.source.label}"
            cause = f"{quoted(link)} leads {places}, and this record is made of both"
            raise Miss(cause, "group by _path too, or use @unique")
    if isinstance(results[0], SourceError):
        # It fails only if it is read, and @newest may leave it out.
        return Missing(masked(link), results[0])
    return results[0]
