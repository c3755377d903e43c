"""The answer of the try page: a block's output, its records, and its source with each match marked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from html import escape
from typing import TYPE_CHECKING

from websed.engine.execute import execute
from websed.engine.explain import Explainer, Mark, Trace, marks_of
from websed.engine.jobs import Job
from websed.engine.kept import KeptRecords
from websed.engine.planning import Task, parse, plan_for, task_for
from websed.engine.session import Tools
from websed.errors import WebSedError
from websed.escaping.for_hosts import HostEscaper
from websed.escaping.for_html import HtmlEscaper
from websed.hosts.host_page import HostSession
from websed.hosts.site.sanitising import authors_html
from websed.language.block import split_block
from websed.language.markers import only_block
from websed.language.model import Stage
from websed.language.source import STANDARD_INPUT
from websed.limits import Budget
from websed.match.statement import Statement
from websed.output.fill import Filler
from websed.output.listings import TableListing
from websed.plan.plan import Use
from websed.records.environment import Environment
from websed.settings import Settings
from websed.sources.given import GivenText
from websed.sources.wiki import Folder
from websed.text.chunks import Chunk, Excerpt

if TYPE_CHECKING:
    from websed.patterns.pattern import Match

MOST_RECORDS = 200
MOST_DOCUMENTS = 5
MOST_MARKS = 1000
FIRST_CHARACTERS = 100_000  # beyond these, only the lines that matched are shown


class _MarkedSource(Trace):
    def __init__(self, stage: Stage, budget: Budget) -> None:
        super().__init__(stage, budget)
        self._lines: dict[int, str] = {}
        self._all_marks: list[Mark] = []
        self._room = FIRST_CHARACTERS

    def watch(self, chunk: Chunk) -> Chunk:
        if self._room > 0:
            text = chunk.text(0, self._room)
            self._lines.update(enumerate(text.removesuffix("\n").split("\n"), chunk.first_line))
            self._room -= len(chunk.data)
        return super().watch(chunk)

    def matched(self, statement: Statement, excerpt: Excerpt, matches: Sequence[Match]) -> None:
        super().matched(statement, excerpt, matches)
        if not statement.inside and (room := MOST_MARKS - len(self._all_marks)) > 0:
            self._all_marks += marks_of(statement, excerpt, matches[:room])

    def html(self) -> str:
        marks: dict[int, list[Mark]] = {}
        for mark in sorted(self._all_marks, key=lambda each: each.start):
            marks.setdefault(mark.line, []).append(mark)
        lines = self._lines | {line: on_line[0].text[:FIRST_CHARACTERS] for line, on_line in marks.items()}
        return "".join(f"<b>{n}</b>{''.join(_marked(lines[n], marks.get(n, [])))}\n" for n in sorted(lines))


def _marked(line: str, marks: list[Mark]) -> Iterator[str]:
    position = 0
    for mark in marks:
        if mark.start >= position:
            yield escape(line[position : mark.start])
            yield f'<mark title="{escape(mark.name)}">{escape(line[mark.start : mark.end])}</mark>'
            position = mark.end
    yield escape(line[position:])


class _SourceShower(Explainer):
    def __init__(self) -> None:
        self.explanation: list[str] = []
        self.sources: list[str] = []
        super().__init__(self.explanation.append)

    def trace(self, stage: Stage, budget: Budget) -> Trace:
        return _MarkedSource(stage, budget) if len(self.sources) < MOST_DOCUMENTS else Trace(stage, budget)

    def report(self, heading: str, trace: Trace) -> None:
        if isinstance(trace, _MarkedSource):
            super().report(heading, trace)
            self.sources.append(f'<p>{escape(heading)}</p><pre class="source">{trace.html()}</pre>')


def try_block(text: str, sample: str, wiki: Folder, settings: Settings) -> dict[str, str]:
    """HTML for each part of the page. A block whose source is `-`, or missing, reads `sample`."""
    shower = _SourceShower()
    escaper = HostEscaper()
    session = HostSession(settings, wiki, Tools(explainer=shower))
    table = ""
    remarks: list[str] = []
    try:
        task = _task(text, sample, session)
        kept = KeptRecords(task.plan, settings.limits)
        pieces: list[str] = []
        outcome = execute(task, session, escaper, pieces.extend, kept=kept)
        table = _records(kept, Environment(task.plan.spec.decimal, session.budget, {}))
        remarks = outcome.warnings + outcome.notices
        if outcome.error:
            raise outcome.error
        to_html = partial(authors_html, settings=settings, budget=session.budget.with_grace())
        output = escaper.rendered("".join(pieces), to_html)
    except WebSedError as error:
        output = escaper.written(escaper.failure(error))
    return {
        "output": escaper.written("".join(f"<p>{escaper.remark(each)}</p>" for each in remarks)) + output,
        "records": table,
        "source": "".join(shower.sources),
        "explanation": escape("".join(shower.explanation)),
    }


def _task(text: str, sample: str, session: HostSession) -> Task:
    spec = parse(split_block(only_block(text)), session)
    plan = plan_for(spec, session, Use(finds_all=True))
    if all(source.text == STANDARD_INPUT for source in spec.sources):
        return Task(plan, [Job(GivenText(sample))])
    return task_for(plan, session)


def _records(kept: KeptRecords, environment: Environment) -> str:
    names, records = kept.so_far()
    count = "1 record" if records.size == 1 else f"{records.size:,} records"
    if records.size > MOST_RECORDS:
        count += f"; the first {MOST_RECORDS} are shown"
    escaper = HtmlEscaper()
    table = TableListing(names, Filler(environment, escaper))
    rows = table.rows(records.slice(0, MOST_RECORDS))
    return f"<p>{count}.</p>" + escaper.written(table.opening() + rows + table.closing())
