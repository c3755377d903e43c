"""Takes a block from its text to a task: its plan, and the documents that it reads.

The usual way is `parse`, `plan_for`, then `task_for`. A block is planned for one document or for several, so it is
planned again if its source turns out to be several. `Library` finds the blocks that @use names.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from websed.engine.jobs import Job, open_job
from websed.engine.session import Session
from websed.errors import SourceError, WebSedError, WrongBlock, quoted, suggestion
from websed.language.pages import BlockText, Line, find_blocks, has_opener, only_block
from websed.language.parser import BlockParts, parse_block, split_block
from websed.language.planner import Plan, Use, make_plan
from websed.language.presets import marked_as_shipped, preset_blocks, preset_names
from websed.language.spec import Spec
from websed.language.using import UsedLine, naming_pages, of_page
from websed.language.views.base import Stored
from websed.limits import Budget
from websed.records.copies import StoredCopy
from websed.records.documents import with_platform
from websed.records.labels import COMMIT
from websed.settings import Settings, find_extension
from websed.sources import expand
from websed.sources.allure import with_results_joined
from websed.sources.base import GivenText, Scope, Source
from websed.sources.http.request import Request, is_url
from websed.sources.names import parse_source
from websed.sources.wiki import Folder, Wiki

_LARGEST_PAGE_IN_BLOCKS = 10  # a larger file is a log, and is not read to look for a block

_plans: dict[tuple[tuple[Line, ...], Settings], Plan] = {}
_MOST_CACHED = 500
_LARGEST_CACHED = 4000  # characters of a block, or the size of its compiled patterns


class Task(NamedTuple):
    """A block that is ready to run."""

    plan: Plan
    jobs: list[Job]
    copies: Sequence[StoredCopy] = ()  # among the listings in which they were found

    @property
    def requests(self) -> list[Request]:
        return [job.source.request for job in self.jobs if job.source.request]


def parse(parts: BlockParts, session: Session) -> Spec:
    """Parses a block, whose @use lines may name the session's pages."""
    return parse_block(parts, session.settings.limits, Library(session.wiki, session.settings))


def with_sources(spec: Spec, arguments: Sequence[str]) -> Spec:
    """The block with the caller's sources, if there are any, in place of its own."""
    sources = tuple(parse_source(argument, is_argument=True) for argument in arguments)
    return spec._replace(sources=sources or spec.sources)


def reads_several(spec: Spec) -> bool:
    """Whether the names of its sources may stand for several documents."""
    return len(spec.sources) > 1 or any(source.is_pattern() for source in spec.sources)


@naming_pages()
def plan_for(spec: Spec, session: Session, use: Use, several: bool | None = None) -> Plan:
    """Checks and plans a block. Raises WrongBlock."""

    def find_function(name: str) -> str | None:
        return find_extension("functions", name, session.settings)

    if session.tools.explainer:
        use = use._replace(finds_all=True)
    if several is None:
        several = reads_several(spec)
    try:
        return make_plan(spec, several, use, find_function)
    except WrongBlock:
        # Only its content says what fields the documents in a stored file have.
        files = stored_files(spec, session)
        if not files:
            raise
    return make_plan(_for_stored(spec, files), True, use, find_function)


def plan_in_page(block: BlockText, session: Session) -> Plan:
    """Plans a block of a page. A wiki runs the same blocks on every view, so those that use no page are cached."""
    key = block.lines, session.settings
    is_usual = not block.error and not session.tools.explainer
    if is_usual and (plan := _plans.get(key)):
        return plan
    library = Library(session.wiki, session.settings)
    parts = split_block(block)
    try:
        plan = plan_for(parse_block(parts, session.settings.limits, library), session, Use())
    except WrongBlock as error:
        if any(line.number == block.line and re.search(r"\s@[a-z]+(?!\S)", line.text) for line in parts.spec):
            error.mend = "a block on one line holds one statement, so give each a line of its own"
        raise
    is_small = max(block.end - block.start, plan.spec.pattern_size) < _LARGEST_CACHED
    if is_usual and is_small and not library.has_read_a_page and not plan.spec.inherited:
        if len(_plans) >= _MOST_CACHED:
            _plans.clear()
        _plans[key] = plan
    return plan


def task_for(plan: Plan, session: Session) -> Task:
    """Finds the documents of a planned block."""
    return with_archive_opened(find_sources(plan, session), session)


@naming_pages()
def find_sources(plan: Plan, session: Session) -> Task:
    """Expands the block's sources into jobs. This comes after planning, so that a wrong block is told so first."""
    spec = plan.spec
    if spec.commit_names_run:
        spec = _ordered_by_time(spec)
        plan = plan._replace(spec=spec)
    if not spec.sources:
        mend = "start it with a line that names a page, a file or a URL"
        raise WrongBlock("the block has no source", mend, int(spec.line))
    if gathered := session.gathered(sharing_key(plan)):
        if inherited := gathered.findings.spec.inherited:
            runs = spec.runs._replace(stored_labels=gathered.findings.spec.runs.stored_labels)
            plan = plan_for(spec._replace(inherited=inherited, runs=runs), session, plan.use, gathered.several)
        return Task(_for_several(plan, session) if gathered.several else plan, [])
    scope = _scope(plan, session)
    lines = {source: name.line for name in spec.sources for source in expand(name, scope)}
    sources = with_results_joined(list(lines)) if scope.searches else lines
    first_line, labels = spec.sources[0].line, spec.runs.label_names
    jobs = [Job(source, lines.get(source, first_line), with_platform(source.fields, labels)) for source in sources]
    if len(jobs) > 1 or any(job.source.within is not None for job in jobs):  # even for a plain name
        plan = _for_several(plan, session)
    copies = [copy for name in spec.sources for copy in session.stored_listings(name.text, scope.fetching)]
    return _with_stored_documents(Task(plan, jobs), session, scope.budget)._replace(copies=copies)


@naming_pages()
def with_archive_opened(task: Task, session: Session) -> Task:
    """Opens a task's one source, and plans the block for several documents if that is an archive."""
    first_stage = task.plan.stages[0]
    if first_stage.several or not task.jobs:
        return task
    [job] = task.jobs
    if not job.source.may_be_archive:
        return task
    opened = open_job(job, first_stage, session, block_budget(task.plan.spec, session))
    if isinstance(opened, list):
        session.count_document(job.source)
        return Task(_for_several(task.plan, session), opened)
    return task._replace(jobs=[job._replace(document=opened)])


def with_sequels(task: Task, session: Session) -> Iterator[Task]:
    """The task, and then one for each further block of the page that it uses whole.

    Each is planned once the one before it has run, since that may have gathered what it needs.
    """
    yield task
    first = task.plan.spec
    for sequel in first.sequels:
        spec = sequel._replace(sources=first.sources)
        plan = plan_for(spec, session, Use(), task.plan.stages[0].several)
        if any(isinstance(job.source, GivenText) for job in task.jobs):
            yield Task(plan, task.jobs)
        else:
            yield task_for(plan, session)


def is_page(spec: Spec) -> bool:
    """Whether it uses a whole page that has more to show than one block's output."""
    return bool(spec.sequels) or isinstance(spec.line, UsedLine)


def as_page(outputs: Sequence[tuple[Plan, str]], first: Spec, session: Session) -> str:
    """Joins the outputs of the blocks of a page. A wiki's own copy of a preset keeps its text too."""
    paragraphs = [output for _, output in outputs]
    if isinstance(first.line, UsedLine):
        from websed.engine.adapted import with_prose

        paragraphs = list(with_prose(session.wiki.text(first.line.page), outputs))
    return "\n".join(paragraph + "\n" for paragraph in paragraphs if paragraph)


def sharing_key(plan: Plan) -> Hashable:
    """What is equal for two blocks that would gather the same object. None if this one must gather its own."""
    spec, last = plan.spec, plan.stages[-1]
    if not spec.reading or any(stage.gatherer for stage in spec.stages[:-1]):
        return None
    if plan.context or any(step.reads_of_documents for step in last.steps):  # only its own reading finds those
        return None
    return *(name._replace(line=None) for name in spec.sources), *spec.reading, spec.runs.last_run


def block_budget(spec: Spec, session: Session) -> Budget:
    """The time and the limits that a block has, from now."""
    return session.budget.within("block_seconds", "the block", spec.fetching.timeout_seconds)


def _ordered_by_time(spec: Spec) -> Spec:
    """The block for runs that are named by their commits, which tell no order even if they look like numbers."""
    return spec._replace(runs=spec.runs._replace(order=spec.runs.order or "time"))


def _for_stored(spec: Spec, files: Sequence[Stored]) -> Spec:
    """The block with the fields and the labels of the documents in its stored files."""
    spec = spec._replace(
        inherited=tuple(dict.fromkeys(name for stored in files for name in stored.field_names)),
        runs=spec.runs._replace(stored_labels=tuple(name for stored in files for name in stored.label_names)),
    )
    return _ordered_by_time(spec) if any(stored.commit_names_run for stored in files) else spec


def stored_files(spec: Spec, session: Session) -> list[Stored]:
    """The stored files among the block's sources, with none of their documents."""
    view = spec.stages[0].directives.view
    if not view or not view.searches:
        return []
    scope = Scope(session.settings, session.wiki, spec.fetching, session, block_budget(spec, session))
    sources: list[Source] = []
    for name in spec.sources:
        with suppress(WebSedError):  # a wrong block is told so first
            sources += [] if is_url(name.text) else expand(name, scope)
    files = (view.stored_in(source, len(sources) == 1, None, scope.budget) for source in sources)
    return list(filter(None, files))


def _with_stored_documents(task: Task, session: Session, budget: Budget) -> Task:
    """Puts the documents in a stored file, as far as they are needed, in the place of that file."""
    spec = task.plan.spec
    view = spec.stages[0].directives.view
    if not view:
        return task
    jobs: list[Job] = []
    files: list[Stored] = []
    for job in task.jobs:
        if stored := view.stored_in(job.source, len(task.jobs) == 1, spec.runs, budget):
            jobs += [Job(source, job.line, dict(inherited)) for source, inherited in stored.documents]
            files.append(stored)
        else:
            jobs.append(job)
    if not files:
        return task
    return Task(plan_for(_for_stored(spec, files), session, task.plan.use, several=True), jobs)


def _for_several(plan: Plan, session: Session) -> Plan:
    if plan.stages[0].several:
        return plan
    return plan_for(plan.spec, session, plan.use, several=True)


def _scope(plan: Plan, session: Session) -> Scope:
    """What the sources need to expand the block's names."""
    spec, first = plan.spec, plan.stages[0]
    view = first.stage.directives.view

    def keep_runs(names: list[str]) -> Collection[str]:
        from websed.records.order import worth_listing

        # To look into the folder of another run costs a request on the web, and little here.
        is_cheap = not any(is_url(name.text) and "/" in name.text.partition("{run")[2] for name in spec.sources)
        return worth_listing(names, spec.runs, looks_back=is_cheap and first.stage.reports_gaps)

    return Scope(
        settings=session.settings,
        wiki=session.wiki,
        fetching=spec.fetching,
        opener=session,
        budget=block_budget(spec, session),
        searches=view is not None and view.searches,
        keep_runs=keep_runs,
        run_field=COMMIT if spec.commit_names_run else "run",
        reports_gaps=first.stage.reports_gaps or first.leads_to_gaps,
    )


class Library:
    """Finds the blocks that `@use` names: a preset, `Page` or `Page:NAME`."""

    def __init__(self, wiki: Wiki, settings: Settings) -> None:
        self.has_read_a_page = False
        self._found: dict[str, tuple[Sequence[BlockText], bool]] = {}
        self._adapted: dict[str, list[BlockText]] = {}
        self._wiki = wiki
        self._settings = settings

    def __call__(self, name: str) -> tuple[Sequence[BlockText], bool]:
        """The blocks, and whether their headers must stay with their own source."""
        if name not in self._found:
            self._found[name] = self._find(name)
        return self._found[name]

    def _find(self, name: str) -> tuple[Sequence[BlockText], bool]:
        page, label = name.rsplit(":", 1) if ":" in name else (name, None)
        is_preset = page in preset_names() and (label is None or len(preset_blocks(page)) > 1)
        if is_preset and not self.has_own(page, label):
            if name == "report-summary" and self.has_own("report", None):
                blocks, guards_headers = self("report")
                return [each._replace(is_as_shipped=False) for each in blocks if each.name != "grid"], guards_headers
            # `report:line` is the preset `report-line`, since it is no block of the whole report.
            if (variant := f"{page}-{label}") in preset_names():
                page, label = variant, None
            return marked_as_shipped(name, _chosen(preset_blocks(page), page, label)), False
        self.has_read_a_page = True
        chosen = _chosen(self._adapted[page] if is_preset else self._blocks_of(page, name), page, label)
        if is_preset and label is None:
            from websed.engine.adapted import as_adapted

            chosen = as_adapted(page, chosen, self._wiki.text(self._wiki.find(page)[0]))
        return chosen, not self._settings.trusted

    def has_own(self, page: str, label: str | None) -> bool:
        """Whether the wiki has adapted a preset that is a page of blocks. Any other page of that name has not."""
        if len(preset_blocks(page)) == 1:
            return False
        self.has_read_a_page = True
        if page not in self._adapted:
            self._adapted[page] = self._blocks_if_any(page)
        blocks = self._adapted[page]
        if not _can_be_used_whole(blocks):
            from websed.engine.adapted import refuse_if_meant_as

            refuse_if_meant_as(page, blocks)
            return False
        itself = {f"@use {page}", f"@use {page}:{label}"}
        chosen = [block for block in blocks if label in (None, block.name)]
        lines = [" ".join(line.text.split()) for block in chosen for line in block.lines]
        return bool(chosen) and itself.isdisjoint(lines)

    def _blocks_if_any(self, page: str) -> list[BlockText]:
        wiki = self._wiki
        asked_for = wiki.files_asked_for if isinstance(wiki, Folder) else set()
        before = asked_for.copy()
        try:
            found = wiki.find(page)[0]
            blocks = [] if wiki.file(found) else self._blocks_of(page, page)
            # By its opener, the parser and `as_page` know a block of such a page.
            blocks = [block._replace(line=UsedLine.of(found, block.line)) for block in blocks]
        except SourceError:
            blocks = []
        if not blocks:  # it is no input then, and may be an earlier output that is to be replaced
            asked_for &= before
        return blocks

    def _blocks_of(self, name: str, as_written: str) -> list[BlockText]:
        try:
            page = self._wiki.find(name)[0]
        except SourceError:
            mend = suggestion(as_written, preset_names(), "presets")
            raise WrongBlock("there is no such preset or page", mend) from None
        file = self._wiki.file(page)
        limits = self._settings.limits
        if file and os.path.getsize(file) > _LARGEST_PAGE_IN_BLOCKS * limits.block_bytes:
            raise limits.too_big("block_bytes", f"{quoted(page)} is too large to hold a block")
        text = self._wiki.text(page)
        if file and "\0" in text:  # a message would quote its lines, in a form that cannot be masked
            raise WrongBlock(f"{quoted(page)} is not text", "save it as UTF-8")
        is_bare = file and not has_opener(text)  # a file that is just one block needs no opener
        return [of_page(page, block) for block in ([only_block(text)] if is_bare else find_blocks(text))]


def _can_be_used_whole(blocks: Sequence[BlockText]) -> bool:
    """Whether a page is made to be used whole: each block has a name, and none a source."""
    return all(block.name and (block.error or not split_block(block).source) for block in blocks)


def _chosen(blocks: Sequence[BlockText], page: str, label: str | None) -> Sequence[BlockText]:
    """The block of that label, or with no label all that the page gives."""
    chosen = [block for block in blocks if label in (None, block.name)]
    if len(chosen) == 1:
        return chosen
    if chosen and label is None and _can_be_used_whole(chosen):
        return chosen
    how_many = "several blocks" if chosen else "no such block"
    labels = [block.name for block in blocks if block.name]
    raise WrongBlock(f"{quoted(page)} has {how_many}", suggestion(label or "", labels, "named blocks"))
