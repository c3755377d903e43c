"""Runs a block for the try page: its output, its records, and its source with each match marked."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from html import escape

from websed.engine.execute import execute
from websed.engine.jobs import Job
from websed.engine.kept import KeptRecords
from websed.engine.planning import Task, parse, plan_for, task_for
from websed.engine.session import Tools
from websed.errors import SourceError, WebSedError, WrongBlock
from websed.escaping.for_hosts import HostEscaper
from websed.escaping.for_html import HtmlEscaper
from websed.hosts.host_page import HostSession
from websed.hosts.site.sanitising import authors_html
from websed.hosts.site.try_page.drafts import Draft
from websed.hosts.site.try_page.marked_log import LogShower
from websed.hosts.site.try_page.mends import error_html, message_html, near_misses
from websed.http.urls import is_url
from websed.language.block import split_block
from websed.language.markers import only_block
from websed.language.source import STANDARD_INPUT
from websed.output.fill import Filler
from websed.output.listings import TableListing
from websed.plan.plan import Use
from websed.records.environment import Environment
from websed.settings import Settings
from websed.sources.given import GivenText
from websed.sources.wiki import Folder

MOST_RECORDS = 200
_HOW_TO_START = '<p class="hint">Select a word or a number in the log to get your first field.</p>'
_READ_ALL = (r"nothing=\x00",)  # no text holds a NUL, so the search goes on to the end
_COUNT_FAILURES = ("@view tests", "@where format", '@group format, failed=count(status == "failed")')


class _Run:
    """One run of a block. A block whose source is `-`, or missing, reads `sample`."""

    def __init__(self, text: str, sample: str, wiki: Folder, settings: Settings) -> None:
        self.shower = LogShower()
        self.error: WebSedError | None = None
        self.remarks: list[str] = []
        self.output = ""
        self.table = ""
        self.kept: KeptRecords | None = None
        self._session = HostSession(settings, wiki, Tools(explainer=self.shower))
        try:
            self._execute(self._task(text, sample))
        except WebSedError as error:
            self.error = error

    def _task(self, text: str, sample: str) -> Task:
        spec = parse(split_block(only_block(text)), self._session)
        plan = plan_for(spec, self._session, Use(finds_all=True))
        if all(source.text == STANDARD_INPUT for source in spec.sources):
            return Task(plan, [Job(GivenText(sample))])
        return task_for(plan, self._session)

    def _execute(self, task: Task) -> None:
        session, escaper = self._session, HostEscaper()
        kept = KeptRecords(task.plan, session.settings.limits)
        pieces: list[str] = []
        outcome = execute(task, session, escaper, pieces.extend, kept=kept)
        self.table = _records(kept, Environment(task.plan.spec.decimal, session.budget, {}))
        self.remarks = outcome.warnings + outcome.notices
        if outcome.error:
            raise outcome.error
        to_html = partial(authors_html, settings=session.settings, budget=session.budget.with_grace())
        self.output = escaper.rendered("".join(pieces), to_html)
        self.kept = kept


def try_block(text: str, sample: str, wiki: Folder, settings: Settings) -> dict[str, str]:
    """HTML for each part of the page."""
    run = _Run(text, sample, wiki, settings)
    unmatched = run.shower.unmatched()
    messages = [error_html(run.error, unmatched)] if run.error else []
    messages += near_misses(run.error, unmatched)
    messages += [message_html("warning", None, remark) for remark in run.remarks]
    logs = run.shower.logs

    # Only a local source is read a second time.
    if draft := _local_draft(text):
        if isinstance(run.error, WrongBlock) and not logs:
            reading = _Run(Draft(draft.source, _READ_ALL).text(), sample, wiki, settings)
            logs = reading.shower.logs
            if draft.is_starter and isinstance(reading.error, SourceError):
                messages = [error_html(reading.error, {})]
            elif draft.is_starter:
                messages = [_HOW_TO_START]
        if unmatched and not run.error and (failed := failed_tests(draft.source, sample, wiki, settings)):
            cause = f"this pattern matches nothing, and the log has failed tests: {failed:,}"
            messages.append(message_html("warning", min(unmatched), cause, "to find them all, use @view tests"))
    return {
        "output": "".join(messages) + run.output,
        "records": run.table,
        "source": "".join(logs),
        "explanation": escape("".join(run.shower.explanation)),
    }


def failed_tests(source: str, sample: str, wiki: Folder, settings: Settings) -> int | None:
    """None if the source holds no results of a known format."""
    run = _Run(Draft(source, _COUNT_FAILURES, ("%(count())d",)).text(), sample, wiki, settings)
    if not run.kept:
        return None
    _, formats = run.kept.so_far()
    return sum(int(str(count)) for count in formats.column("failed")) if formats.size else None


def _local_draft(text: str) -> Draft | None:
    with suppress(WrongBlock):
        draft = Draft.of(text)
        if not is_url(draft.source):
            return draft
    return None


def _records(kept: KeptRecords, environment: Environment) -> str:
    names, records = kept.so_far()
    count = "1 record" if records.size == 1 else f"{records.size:,} records"
    if records.size > MOST_RECORDS:
        count += f"; the first {MOST_RECORDS} are shown"
    escaper = HtmlEscaper()
    table = TableListing(names, Filler(environment, escaper))
    rows = table.rows(records.slice(0, MOST_RECORDS))
    return f"<p>{count}.</p>" + escaper.written(table.opening() + rows + table.closing())
