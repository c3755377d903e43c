"""From the text of a block to a task: its plan, and the sources that it reads."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from websed.engine.jobs import Job, open_job
from websed.engine.library import Library
from websed.engine.session import Session
from websed.errors import WebSedError, WrongBlock
from websed.extensions import find_extension
from websed.http.request import Request
from websed.http.urls import is_url
from websed.language.block import BlockParts, parse_block, split_block
from websed.language.lines import Line
from websed.language.markers import BlockText
from websed.language.model import Spec
from websed.language.source import parse_source
from websed.limits import Budget
from websed.plan.plan import Plan, Use, make_plan
from websed.runs.fields import with_platform
from websed.settings import Settings
from websed.sources import expand
from websed.sources.allure import with_results_joined
from websed.sources.base import Scope, Source
from websed.tuples import NamedTuple

_plans: dict[tuple[tuple[Line, ...], Settings], Plan] = {}
_MOST_KEPT = 500
_LARGEST_KEPT = 4000


class Task(NamedTuple):
    plan: Plan
    jobs: list[Job]

    @property
    def requests(self) -> list[Request]:
        return [job.source.request for job in self.jobs if job.source.request]


def parse(parts: BlockParts, session: Session) -> Spec:
    return parse_block(parts, session.settings.limits, Library(session.wiki, session.settings))


def with_sources(spec: Spec, arguments: Sequence[str]) -> Spec:
    """Sources given by the caller replace the block's."""
    sources = tuple(parse_source(argument, is_argument=True) for argument in arguments)
    return spec._replace(sources=sources or spec.sources)


def reads_several(spec: Spec) -> bool:
    return len(spec.sources) > 1 or any(source.is_pattern() for source in spec.sources)


def plan_for(spec: Spec, session: Session, use: Use, several: bool | None = None) -> Plan:
    def find_function(name: str) -> str | None:
        return find_extension("functions", name, session.settings)

    if session.tools.explainer:
        use = use._replace(finds_all=True)
    if several is None:
        several = reads_several(spec)
    try:
        return make_plan(spec, several, use, find_function)
    except WrongBlock:
        # Only a history's content says what fields it has.
        kept_fields = _kept_fields(spec, session)
        if not kept_fields:
            raise
    return make_plan(spec._replace(kept_fields=kept_fields), True, use, find_function)


def _kept_fields(spec: Spec, session: Session) -> tuple[str, ...]:
    if not _reads_tests(spec):
        return ()
    scope = Scope(session.settings, session.wiki, spec.fetching, session, block_budget(spec, session))
    sources: list[Source] = []
    for name in spec.sources:
        with suppress(WebSedError):  # a wrong block is told so first
            sources += [] if is_url(name.text) else expand(name, scope)
    histories = [source for source in sources if _is_history(source, len(sources))]
    if not histories:
        return ()
    from websed.engine.histories import fields_in

    return tuple(dict.fromkeys(field for history in histories for field in fields_in(history, scope.budget)))


def _reads_tests(spec: Spec) -> bool:
    view = spec.stages[0].directives.view
    return view is not None and view.gives_tests


def _is_history(source: Source, sources: int) -> bool:
    """Another program's database counts if it stands alone, so that it is refused as such."""
    if not source.file or source.within is not None:
        return False
    from websed.history.header import APPLICATION_ID, application_of

    application = application_of(source.file)
    return application == APPLICATION_ID or (application is not None and sources == 1)


def plan_in_page(block: BlockText, session: Session) -> Plan:
    """A wiki runs the same blocks on every view, so the plans of those that use no other page are kept."""
    key = block.lines, session.settings
    is_usual = not block.error and not session.tools.explainer
    if is_usual and (plan := _plans.get(key)):
        return plan
    library = Library(session.wiki, session.settings)
    spec = parse_block(split_block(block), session.settings.limits, library)
    plan = plan_for(spec, session, Use())
    is_small = max(block.end - block.start, spec.pattern_size) < _LARGEST_KEPT
    if is_usual and is_small and not library.has_read_a_page and not plan.spec.kept_fields:
        if len(_plans) >= _MOST_KEPT:
            _plans.clear()
        _plans[key] = plan
    return plan


def task_for(plan: Plan, session: Session) -> Task:
    return with_archive_opened(find_sources(plan, session), session)


def find_sources(plan: Plan, session: Session) -> Task:
    """This comes after planning, so that a wrong block is told so first."""
    spec = plan.spec
    if not spec.sources:
        mend = "start it with a line that names a page, a file or a URL"
        raise WrongBlock("the block has no source", mend, spec.line)
    if held := session.shelf.tests_for(plan):
        if kept_fields := held.findings.spec.kept_fields:
            plan = plan_for(spec._replace(kept_fields=kept_fields), session, plan.use, several=True)
        return Task(_for_several(plan, session) if held.several else plan, [])
    scope = _scope(plan, session)
    lines = {source: name.line for name in spec.sources for source in expand(name, scope)}
    sources = with_results_joined(list(lines)) if scope.searches else lines
    jobs = [Job(source, lines.get(source, spec.sources[0].line), with_platform(source.fields)) for source in sources]
    if len(jobs) > 1 or any(job.source.within is not None for job in jobs):  # even for a plain name
        plan = _for_several(plan, session)
    task = Task(plan, jobs)
    return _with_histories_opened(task, session, scope.budget) if _reads_tests(spec) else task


def _with_histories_opened(task: Task, session: Session, budget: Budget) -> Task:
    spec = task.plan.spec
    jobs: list[Job] = []
    fields: list[str] = []
    for job in task.jobs:
        if not _is_history(job.source, len(task.jobs)):
            jobs.append(job)
            continue
        from websed.engine.histories import jobs_in

        kept, their_fields = jobs_in(job, spec.runs.newest.most if spec.runs.newest else None, budget)
        jobs += kept
        fields += their_fields
    if not fields:
        return task
    spec = spec._replace(kept_fields=tuple(dict.fromkeys(fields)))
    return Task(plan_for(spec, session, task.plan.use, several=True), jobs)


def with_archive_opened(task: Task, session: Session) -> Task:
    """A block is planned for one document or for several, and only its content tells that a source is an archive."""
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
    """Each is planned once the one before it has run, since that may have read its tests already."""
    from websed.sources.given import GivenText

    yield task
    first = task.plan.spec
    for sequel in first.sequels:
        spec = sequel._replace(sources=first.sources, is_beside_verdict=first.shows_staleness)
        plan = plan_for(spec, session, Use(), task.plan.stages[0].several)
        if any(isinstance(job.source, GivenText) for job in task.jobs):
            yield Task(plan, task.jobs)
        else:
            yield task_for(plan, session)


def block_budget(spec: Spec, session: Session) -> Budget:
    return session.budget.within("block_seconds", "the block", spec.fetching.timeout_seconds)


def _for_several(plan: Plan, session: Session) -> Plan:
    if plan.stages[0].several:
        return plan
    return plan_for(plan.spec, session, plan.use, several=True)


def _scope(plan: Plan, session: Session) -> Scope:
    spec, first = plan.spec, plan.stages[0]
    view = first.stage.directives.view

    def keep_runs(names: list[str]) -> Collection[str]:
        from websed.engine.selection import runs_worth_listing

        return runs_worth_listing(names, spec.runs.newest.most if spec.runs.newest else None)

    return Scope(
        settings=session.settings,
        wiki=session.wiki,
        fetching=spec.fetching,
        opener=session,
        budget=block_budget(spec, session),
        searches=view is not None and view.searches,
        keep_runs=keep_runs,
        reports_gaps=first.stage.finds_gaps or first.leads_to_gaps,
    )
