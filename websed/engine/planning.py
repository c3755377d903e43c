"""From the text of a block to a task: its plan, and the sources that it reads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from websed.engine.library import Library
from websed.engine.reading import Job
from websed.engine.session import Session
from websed.errors import WrongBlock
from websed.extensions import find_extension
from websed.http.request import Request
from websed.language.block import BlockParts, parse_block, split_block
from websed.language.lines import Line
from websed.language.markers import BlockText
from websed.language.model import Spec
from websed.language.source import parse_source
from websed.plan.plan import Plan, Use, make_plan
from websed.settings import Settings
from websed.sources import expand
from websed.sources.base import Scope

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
    return make_plan(spec, several, use, find_function)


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
    if is_usual and is_small and not library.has_read_a_page:
        if len(_plans) >= _MOST_KEPT:
            _plans.clear()
        _plans[key] = plan
    return plan


def task_for(plan: Plan, session: Session) -> Task:
    """Looks for the block's sources. This comes after planning, so that a wrong block is told so first."""
    spec = plan.spec
    if not spec.sources:
        mend = "start it with a line that names a page, a file or a URL"
        raise WrongBlock("the block has no source", mend, spec.line)
    scope = Scope(session.settings, session.wiki, spec.fetching, session, session.budget)
    jobs = [Job(source, name.line) for name in spec.sources for source in expand(name, scope)]
    if len(jobs) > 1 and not reads_several(spec):  # a kind of source may give several for a plain name
        plan = plan_for(spec, session, plan.use, several=True)
    return Task(plan, jobs)
