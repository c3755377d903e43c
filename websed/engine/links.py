"""@follow: makes a job of each link in the records."""

from __future__ import annotations

from collections.abc import Sequence

from websed.engine.reading import Job
from websed.engine.stage import ReadDocument
from websed.errors import Miss, SourceError, WebSedError, quoted
from websed.expressions.operands import Name
from websed.records.batch import UNLISTED, Batch
from websed.records.schema import BUILT_IN_FIELDS
from websed.records.values import shown
from websed.sources.base import Scope, Source
from websed.sources.following import follow


def linked_jobs(records: Batch, field: Name, documents: Sequence[ReadDocument], scope: Scope) -> list[Job]:
    # The built-in fields are those of the document with the link, and each target has its own.
    inherited = records.without(frozenset(prefix + name for name in BUILT_IN_FIELDS for prefix in ("", UNLISTED)))
    jobs = []
    for row, (value, origin) in enumerate(zip(records.column(field.text), records.origins)):
        holders = [documents[number] for number in origin] or documents
        if not value or not holders:
            where = f" of {holders[0].source.label}" if holders else ""
            mend = f"add @where {field.text} if such records are to be left out"
            raise Miss(f"a record{where} has no {quoted(field.text)} to follow", mend, field.line)
        links = value if isinstance(value, list) else [value]
        try:
            targets = [_target(shown(link).strip(), holders, scope) for link in links]
        except WebSedError as error:
            raise error.at(field.line) from None
        jobs += [Job(target, field.line, inherited.row(row)) for target in targets]
    return jobs


def _target(link: str, holders: Sequence[ReadDocument], scope: Scope) -> Source:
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
        raise results[0]
    return results[0]
