"""The try page: its URLs, the actions that its script asks for, and the run of a block behind them.

It runs any block that it is sent, so no other site may reach it through a browser. An action takes the texts that the
script sent, and gives JSON. The page also offers files and a block to start with, mends for a wrong block, and a safe
address to share.
"""

from __future__ import annotations

import json
import os
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from html import escape
from string import Template
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from websed.engine.execute import execute
from websed.engine.findings import KeptRecords
from websed.engine.jobs import Job
from websed.engine.planning import Task, parse, plan_for, task_for
from websed.engine.session import Session, Tools
from websed.errors import Miss, NotFound, SourceError, WebSedError, WrongBlock
from websed.hosts import HostSession
from websed.hosts.site.handouts import is_image, published_file
from websed.hosts.site.layout import HTML, POLICY_HEADER, TRY_POLICY, Environ, Reply, asset, document, refusal
from websed.hosts.site.sanitising import authors_html
from websed.hosts.site.try_page.alignment import SelectedText
from websed.hosts.site.try_page.fields import TESTS_OUTPUT, TESTS_SPEC, Draft, offer_field
from websed.hosts.site.try_page.marked_log import LogExplainer
from websed.language.pages import only_block
from websed.language.parser import split_block
from websed.language.planner import Use
from websed.limits import Budget
from websed.masking import masked
from websed.output.escaping.assets import SCRIPT, STYLE, page_script, static_text
from websed.output.escaping.hosts import HostEscaper
from websed.output.escaping.html import HtmlEscaper
from websed.output.filling import Filler, TableListing
from websed.records.environment import Environment
from websed.settings import Settings
from websed.sources.base import GivenText
from websed.sources.block_secrets import masked_block, without_secrets
from websed.sources.http.request import is_url
from websed.sources.names import STANDARD_INPUT, SourceName
from websed.sources.wiki import Folder, in_natural_order

MOST_RECORDS = 200
_HOW_TO_START = '<p class="hint">Select a word or a number in the log to get your first field.</p>'
_READ_ALL = (r"nothing=\x00",)  # no text holds a NUL, so the search goes on to the end
_COUNT_FAILURES = ("@view tests", "@where format", '@group format, failed=count(status == "failed")')

Asked = Mapping[str, str]  # a text that was not sent is empty
Answer = Mapping[str, Any]

_SCRIPTS = ("server.js", "keeping.js", "editor.js", "proposing.js", "page.js")

TRY_PAGE = "try"
TRY_SCRIPT = "try.js"

_SELECT = "select the text that it should find in the log, to get a pattern that fits"
_PICK = "pick a file from the list above the log"

MOST_NAMES = 2000

LONGEST_TEXT = 4000  # of the block, and of the log

_latest_runs: WeakValueDictionary[str, Session] = WeakValueDictionary()  # by the browser's tab


def try_reply(name: str, environ: Environ, wiki: Folder, settings: Settings) -> Reply:
    """Answers a request for the try page, its script, its guide to the language, or an action."""
    if not _is_from_own_origin(environ):
        return refusal(403, "The try page answers only its own origin.")
    if name == TRY_SCRIPT:
        return Reply(200, "text/javascript; charset=utf-8", _try_script().encode())
    if environ["REQUEST_METHOD"] == "POST":
        return _answer(environ, wiki, settings)
    if environ.get("QUERY_STRING") == "language":
        return _page("The language", authors_html(_static("language.md"), settings, Budget(settings.limits)))
    return _page("Try a block", _try_body(wiki))


def _page(title: str, body: str) -> Reply:
    page = document(title, body, TRY_POLICY, [("Index", "/")])
    # Only a header can forbid frames.
    return Reply(200, HTML, page, [(POLICY_HEADER, f"{TRY_POLICY}; frame-ancestors 'none'")])


def _is_from_own_origin(environ: Environ) -> bool:
    """Whether no other site can be steering the request. A client that sends neither header is not a browser."""
    own_origin = f"http://{environ.get('HTTP_HOST')}"
    if environ.get("HTTP_ORIGIN", own_origin) != own_origin:
        return False
    # Any site may link to the page, since showing it runs nothing.
    if environ["REQUEST_METHOD"] != "POST":
        return True
    site: str = environ.get("HTTP_SEC_FETCH_SITE", "same-origin")
    return site == "same-origin"


def _answer(environ: Environ, wiki: Folder, settings: Settings) -> Reply:
    """Does the action that a POST asks for."""
    # No form, and no script of another origin, can send this type unasked.
    if not environ.get("CONTENT_TYPE", "").startswith("application/json"):
        return refusal(415, "Send JSON.")
    try:
        sent = json.load(environ["wsgi.input"])
        action = _ACTIONS[sent.get("action", "run")]
        asked = defaultdict(str, {name: str(text) for name, text in sent.items()}, block=str(sent["block"]))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return refusal(400, 'Send {"block": "...", "sample": "..."}.')
    try:
        answer = action(asked, wiki, settings)
    except WebSedError as error:
        return refusal(422, str(error))
    return Reply(200, "application/json", json.dumps(answer).encode())


def _static(name: str) -> str:
    return asset(f"try_page/static/{name}")


def _try_body(wiki: Folder) -> str:
    files = [name for name in wiki_files(wiki) if published_file(wiki, name) and not is_image(name)]
    return Template(_static("page.html")).substitute(
        style=static_text(STYLE) + _static("page.css"),
        files="".join(f'<option value="{name}">{name}</option>' for name in map(escape, in_natural_order(files))),
        block=escape(starter(Draft(), has_tests=True).text()),
        sample=escape(_static("sample.txt")),
    )


def _try_script() -> str:
    # The script of drawings has to run again for each new output.
    drawings = f"function prepareDrawings() {{\n{static_text(SCRIPT)}{page_script()}}}\n"
    return "\n".join(['"use strict";', drawings, *map(_static, _SCRIPTS)])


def _run(asked: Asked, wiki: Folder, settings: Settings) -> Answer:
    return try_block(asked["block"], asked["sample"], wiki, settings, asked["tab"])


def _open(asked: Asked, wiki: Folder, settings: Settings) -> Answer:
    """The block for another log. The author's own work is kept, and a starter is chosen anew."""
    draft = Draft.of(asked["block"]).with_source(asked["source"] or STANDARD_INPUT)
    if draft.is_starter:
        draft = starter(draft, _count_failed_tests(draft.source, asked["sample"], wiki, settings) is not None)
    return {"block": draft.text()}


def _propose(asked: Asked, wiki: Folder, settings: Settings) -> Answer:
    """The patterns that would make a field of the selected text."""
    selection = SelectedText(asked["before"], asked["selected"], asked["after"])
    session = HostSession(settings, wiki)
    draft = Draft.of(asked["block"])
    starts_anew = _has_record_view(asked["block"], session)
    if starts_anew:
        draft = draft.cleared()
    budget = session.budget.within("block_seconds", "the search")
    offer = offer_field(draft, selection, asked["name"], asked["lines"].split("\n"), budget)
    return {**offer, "startsAnew": starts_anew}


def _has_record_view(block: str, session: HostSession) -> bool:
    """Whether the block's view gives records, which leaves no text for a pattern to search."""
    try:
        spec = parse(split_block(only_block(block)), session)
    except WebSedError:
        return False
    return spec.stages[-1].directives.record_view is not None


def _share(asked: Asked, wiki: Folder, settings: Settings) -> Answer:
    """What may stand in the page's address, and which log the block reads. It runs nothing."""
    try:
        draft = Draft.of(asked["block"])
        source, is_pasted = draft.source.removeprefix("./"), draft.reads_pasted_log
    except WrongBlock:
        source, is_pasted = "", False
    log = asked["sample"] if is_pasted else ""
    parts = shared(asked["block"], log, HostSession(settings, wiki))
    return {**parts._asdict(), "source": source, "isPasted": is_pasted}


def _copy(asked: Asked, wiki: Folder, settings: Settings) -> Answer:
    """The block as it is to stand in a page, with a real source."""
    draft = Draft.of(asked["block"])
    if draft.reads_pasted_log:
        if asked["source"].strip() in ("", STANDARD_INPUT):
            raise WrongBlock("a page cannot read a pasted log", "say where the log will be: a file or a URL")
        draft = replace(draft, source=asked["source"].strip())
    return {"block": draft.text() + "\n"}


_ACTIONS: dict[str, Callable[[Asked, Folder, Settings], Answer]] = {
    "run": _run,
    "open": _open,
    "propose": _propose,
    "share": _share,
    "copy": _copy,
}


def try_block(text: str, sample: str, wiki: Folder, settings: Settings, tab: str = "") -> dict[str, str]:
    """Runs a block, and gives the HTML of its output, its records, its marked source and its explanation."""
    run = _Trial(text, sample, wiki, settings, tab)
    unmatched = run.explainer.unmatched()
    messages = [error_html(run.error, unmatched)] if run.error else []
    messages += near_misses(run.error, unmatched)
    for line, doubt in run.explainer.doubts.items():
        messages.append(message_html("warning", line, "this pattern may match by accident", doubt))
    messages += [message_html("warning", None, remark) for remark in run.remarks]
    logs = run.explainer.logs

    # Only a local source is read a second time.
    if draft := _local_draft(text):
        if isinstance(run.error, WrongBlock) and not logs:
            reading = _Trial(Draft(draft.source, _READ_ALL).text(), sample, wiki, settings)
            logs = reading.explainer.logs
            if draft.is_starter and isinstance(reading.error, SourceError):
                messages = [error_html(reading.error, {})]
            elif draft.is_starter:
                messages = [_HOW_TO_START]
        if unmatched and not run.error and (failed := _count_failed_tests(draft.source, sample, wiki, settings)):
            cause = f"this pattern matches nothing, and the log has failed tests: {failed:,}"
            messages.append(message_html("warning", min(unmatched), cause, "to find them all, use @view tests"))
    return {
        "output": "".join(messages) + run.output,
        "records": run.table,
        "source": "".join(logs),
        "explanation": escape("".join(run.explainer.explanation)),
    }


class _Trial:
    """One run of a block. A block whose source is `-`, or missing, reads `sample`."""

    def __init__(self, text: str, sample: str, wiki: Folder, settings: Settings, tab: str = "") -> None:
        self.explainer = LogExplainer()
        self.error: WebSedError | None = None
        self.remarks: list[str] = []
        self.output = ""
        self.table = ""
        self.kept: KeptRecords | None = None
        self._session = HostSession(settings, wiki, Tools(explainer=self.explainer))
        if tab:
            _replace_run(tab, self._session)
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


def _replace_run(tab: str, session: Session) -> None:
    """Stops the downloads of the tab's last run. If they hung, they would keep the new run from their host."""
    earlier = _latest_runs.get(tab)
    _latest_runs[tab] = session
    if earlier and earlier.has_used_the_web:
        earlier.http.cancel()


def _count_failed_tests(source: str, sample: str, wiki: Folder, settings: Settings) -> int | None:
    """How many tests failed. None if the source holds no results of a known format."""
    run = _Trial(Draft(source, _COUNT_FAILURES, ("%(count())d",)).text(), sample, wiki, settings)
    if not run.kept:
        return None
    _, formats = run.kept.so_far()
    return sum(int(str(count)) for count in formats.column("failed")) if formats.size else None


def _local_draft(text: str) -> Draft | None:
    """The block as a draft, unless it is wrong or reads the web."""
    with suppress(WrongBlock):
        draft = Draft.of(text)
        if not is_url(draft.source):
            return draft
    return None


def _records(kept: KeptRecords, environment: Environment) -> str:
    """The first records as a table, under their count."""
    names, records = kept.so_far()
    count = "1 record" if records.size == 1 else f"{records.size:,} records"
    if records.size > MOST_RECORDS:
        count += f"; the first {MOST_RECORDS} are shown"
    escaper = HtmlEscaper()
    table = TableListing(names, Filler(environment, escaper))
    rows = table.rows(records.slice(0, MOST_RECORDS))
    return f"<p>{count}.</p>" + escaper.written(table.opening() + rows + table.closing())


def wiki_files(wiki: Folder) -> Iterator[str]:
    """The wiki's files, the nearest to the top first. It looks at a bounded number of names, however links loop."""
    folders = deque([""])
    room = MOST_NAMES
    while folders and room > 0:
        folder = folders.popleft()
        if not os.access(os.path.join(wiki.root, folder), os.R_OK):
            continue
        # From the end, where the newest builds are.
        for name in in_natural_order(wiki.names(folder))[-MOST_NAMES // 10 :]:
            room -= 1
            path = os.path.join(folder, name)
            if wiki.is_folder(path):
                folders.append(path)
            elif path.isprintable():
                yield path


def starter(draft: Draft, has_tests: bool) -> Draft:
    """The draft with a first spec and output for its log, which are empty unless the log has tests."""
    if has_tests:
        return replace(draft, spec=TESTS_SPEC, output=TESTS_OUTPUT)
    return replace(draft, spec=(), output=())


def error_html(error: WebSedError, unmatched: Mapping[int, str]) -> str:
    """An error as a message, with the mend that suits the try page."""
    return message_html("error", error.line, error.cause, _likeliest_mend(error, unmatched))


def _likeliest_mend(error: WebSedError, unmatched: Mapping[int, str]) -> str:
    why = unmatched.get(error.line or 0)
    if isinstance(error, Miss) and why is not None and "@encoding" not in error.mend:
        # The engine tells how to allow a log with no match. With a wrong pattern, that turns a red log green.
        return why or _SELECT
    if isinstance(error, NotFound) and "--root" in error.mend:
        return _PICK
    return error.mend


def near_misses(error: WebSedError | None, unmatched: Mapping[int, str]) -> Iterator[str]:
    """A warning for each pattern that nearly matched.

    They are told even if the block has an output, which may be good news only for want of a match.
    """
    for line, why in unmatched.items():
        if why and not (isinstance(error, Miss) and error.line == line):
            yield message_html("warning", line, "this pattern matches nothing", why)


def message_html(kind: str, line: int | None, cause: str, mend: str = "") -> str:
    """A message of the kind "error" or "warning", with a button that leads to its line."""
    place = f'<button type="button" data-line="{line}">Line {line}:</button> ' if line else ""
    cause = cause.removeprefix("the text: ")
    mend = mend[:1].upper() + mend[1:].replace(", at line ", ", at the log's line ")
    # As code, a piece of a pattern is not broken after its backslash.
    shown = re.sub(r"(?<!\S)\S*\\\S+", r"<code>\g<0></code>", escape(mend))
    advice = f"<br><strong>{shown}</strong>" if mend else ""
    return f'<p class="message {kind}">{place}{escape(cause)}{advice}</p>'


class AddressParts(NamedTuple):
    """What of the work stands in the page's address."""

    block: str = ""
    log: str = ""
    note: str = ""  # what is left out


def shared(block: str, log: str, session: Session) -> AddressParts:
    """Chooses what may stand in the page's address, which is kept in histories and passed around."""
    if len(block) > LONGEST_TEXT:
        return AddressParts(note="The block is too long for the address. It is kept in this tab.")
    if not _is_finished(block, session):
        return AddressParts(note="The address will have the block once it is finished. It is kept in this tab.")
    safe_block = masked_block(without_secrets(block))
    if safe_block != block:  # the log may repeat the secret, in any form
        return AddressParts(safe_block, note="The address leaves out the block's secrets, and any pasted log.")
    if len(log) > LONGEST_TEXT or masked(log) != log:
        return AddressParts(block, note="The pasted log is kept in this tab, and is not in the address.")
    return AddressParts(block, log)


def _is_finished(block: str, session: Session) -> bool:
    """Whether the block parses, and no source may be a login.

    A secret is known by what stands around it, so one that is mistyped or half typed would not be masked.
    """
    try:
        spec = parse(split_block(only_block(block)), session)
    except WebSedError:
        return False
    return not any(_may_be_login(source, session) for source in spec.sources)


def _may_be_login(source: SourceName, session: Session) -> bool:
    if is_url(source.text):
        host = source.text.partition("//")[2].partition("/")[0].rpartition("]")[2]
        return ":" in host and not host.partition(":")[2].isdigit()
    return ":" in source.text and source.prefix not in dict(session.settings.folders)
