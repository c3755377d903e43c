"""A block, checked and made ready for one kind of use."""

from __future__ import annotations

from collections.abc import Sequence

from websed.language.model import Spec, Stage
from websed.language.sections import Sections, lists_every_field, walk
from websed.match.search_plan import SearchPlan
from websed.plan.checker import Checker, FindFunction, Unverified
from websed.plan.needs import Demand, Needs, needs_of
from websed.plan.positions import with_positions
from websed.records.schema import Schema
from websed.steps.base import DATA_FIELDS, RecordStep, Step
from websed.tuples import NamedTuple


class Use(NamedTuple):
    """What a caller wants of a block, beyond its output."""

    lists_records: bool = False  # the records are written in place of the output
    finds_all: bool = False  # every field is found as well, but only what is written can fail the block
    also_lists: tuple[str, ...] = ()  # fields to list even if they are built in or hidden


class StagePlan(NamedTuple):
    stage: Stage
    several: bool  # whether it may have several documents
    leads_to_gaps: bool  # whether a later stage can show a link that is missing as a broken record
    search: SearchPlan
    essential: SearchPlan  # the part of that search on which the result depends
    document_steps: tuple[Step, ...]
    local_steps: tuple[RecordStep, ...]  # the first steps, if they can run where the document is read
    steps: tuple[Step, ...]  # the others


class Plan(NamedTuple):
    spec: Spec
    use: Use
    stages: tuple[StagePlan, ...]
    output: Sections
    schema: Schema  # of the records that reach the output
    listed: tuple[str, ...]  # the fields that a listing shows, as far as they are known
    hidden: frozenset[str]
    context: frozenset[str]  # the fields that are needed of whole documents
    unverified: tuple[Unverified, ...]
    extensions: dict[str, str]

    @property
    def can_fail_late(self) -> bool:
        """Whether the block is built to be refused after its records were found."""
        stages = self.spec.stages
        has_check = any(step.sees_every_record for stage in stages for step in stage.steps)
        has_require = any(stage.directives.requires or stage.directives.totals for stage in stages)
        return self.schema.several or has_check or has_require or bool(self.unverified or self.spec.runs.fresh)


def make_plan(spec: Spec, several: bool, use: Use, find_function: FindFunction) -> Plan:
    """`several` says that the sources may name several documents."""
    checker = Checker(several, spec.path_fields, find_function)
    checker.check_expected(spec)
    checked = [checker.check_stage(stage) for stage in spec.stages]
    checker.check_hidden(spec.hidden)
    output = checker.check_output(spec)
    schema = checker.schema
    hidden = frozenset(name.text for name in spec.hidden)
    listed = _listed(schema, hidden, use.also_lists)

    essential = _demand_of(output)
    if use.lists_records or lists_every_field(output):
        essential.of_records.update(listed, [DATA_FIELDS])
    checked = with_positions(spec.stages, checked, essential.of_records | essential.of_documents)
    whole = Demand(essential.of_records.union(listed), essential.of_documents | (schema.context - hidden))

    stages: list[StagePlan] = []
    for stage, steps in zip(reversed(spec.stages), reversed(checked)):
        essential_needs = needs_of(stage, steps, essential)
        needs = needs_of(stage, steps, whole) if use.finds_all else essential_needs
        leads_to_gaps = any(later.stage.finds_gaps for later in stages)
        stages.append(_stage_plan(stage, several or bool(stage.follow), leads_to_gaps, needs, essential_needs))
        essential, whole = essential_needs.earlier, needs.earlier
        for demand in (essential, whole):
            demand.of_records.update(expected.field for expected in spec.runs.expected)

    return Plan(
        spec=spec,
        use=use,
        stages=tuple(reversed(stages)),
        output=output,
        schema=schema,
        listed=listed,
        hidden=hidden.difference(use.also_lists),
        context=frozenset(essential.of_documents),
        unverified=tuple(checker.unverified),
        extensions=checker.extensions,
    )


def _listed(schema: Schema, hidden: frozenset[str], also: Sequence[str]) -> tuple[str, ...]:
    """`_path` is listed, and first, only where it tells documents apart."""
    names = [name for name in schema.listed if name != "_path" or schema.path_is_data]
    if schema.several and schema.has("_path"):
        names.insert(0, "_path")
    names = [name for name in names if name not in hidden]
    asked_for = [name for name in also if schema.has(name) and name not in names]
    return tuple(dict.fromkeys(asked_for + names))


def _demand_of(output: Sections) -> Demand:
    demand = Demand(set(), set())
    for section, keys in walk(output):
        for expression in section.repeated():
            demand.of_records.update(expression.inputs())
        for expression in section.once():
            demand.of_documents.update(set(expression.inputs(into_aggregates=False)) - keys)
            aggregates = (node for node in expression.walk() if node.is_aggregate)
            demand.of_records.update(name for aggregate in aggregates for name in aggregate.inputs())
    return demand


def _stage_plan(stage: Stage, several: bool, leads_to_gaps: bool, needs: Needs, essential: Needs) -> StagePlan:
    steps = _guarded(needs.record_steps, essential.record_steps)
    local_steps = []
    for step in steps:
        if not (isinstance(step, RecordStep) and step.is_local()):
            break
        local_steps.append(step)
    return StagePlan(
        stage=stage,
        several=several,
        leads_to_gaps=leads_to_gaps,
        search=needs.search,
        essential=essential.search,
        document_steps=_guarded(needs.document_steps, essential.document_steps),
        local_steps=tuple(local_steps),
        steps=steps[len(local_steps) :],
    )


def _guarded(steps: tuple[Step, ...], essential: tuple[Step, ...]) -> tuple[Step, ...]:
    """The steps, of which only the essential ones can fail the block."""
    if steps == essential:
        return steps
    from websed.steps.optional import Optional

    return tuple(step if step in essential else Optional(step) for step in steps)
