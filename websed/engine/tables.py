"""Reads the table of a @lookup, as a block with `@view table` or `@view csv` would."""

from __future__ import annotations

from contextlib import closing

from websed.engine.findings import Findings
from websed.engine.planning import parse, plan_for
from websed.engine.reader import DocumentReader, Summary
from websed.engine.session import Session
from websed.errors import WebSedError
from websed.language.pages import Line
from websed.language.parser import BlockParts
from websed.language.planner import Use
from websed.language.spec import Spec
from websed.records.batch import Batch, merged
from websed.records.environment import Environment
from websed.sources import expand
from websed.sources.base import Scope, Source
from websed.sources.http.request import Fetching, is_url
from websed.sources.names import parse_source


def read_table(name: str, key: str, session: Session, environment: Environment, findings: Findings) -> Batch:
    """A glob gives the rows of all its tables."""
    scope = Scope(session.settings, session.wiki, _fetching(findings.spec), session, environment.budget)
    tables = []
    for source in expand(parse_source(name), scope):
        session.count_document(source)
        try:
            rows, summary = _read(source.as_table(key), session, environment)
        except WebSedError as error:
            raise type(error)(f"{source.label}: {error.cause}", error.mend) from None
        tables.append(rows)
        findings.notices |= dict.fromkeys(summary.of(source.label).notices)
    return merged(tables, environment.limits)


def _fetching(spec: Spec) -> Fetching:
    """The block's headers are meant for the origins of its sources."""
    headers = [
        header._replace(only_for=header.only_for or source.text)
        for source in spec.sources
        if is_url(source.text)
        for header in spec.fetching.headers
    ]
    return Fetching(headers=tuple(headers), cache_seconds=spec.fetching.cache_seconds)


def _read(source: Source, session: Session, environment: Environment) -> tuple[Batch, Summary]:
    with closing(source.open(session, environment.budget)) as document:
        view = "table" if document.type == "html" else "csv"
        spec = parse(BlockParts(0, None, [Line(0, f"@view {view}")], ()), session)
        [stage] = plan_for(spec, session, Use(lists_records=True)).stages
        reader = DocumentReader(document, {}, stage, environment)
        return merged(reader.batches(), environment.limits), reader.finish()
