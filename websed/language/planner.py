"""A block, checked and made ready for one kind of use."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from websed.language.checker import CheckedStep, Checker, FindFunction, Unverified
from websed.language.spec import Sections, Spec, Stage, lists_every_field, walk
from websed.language.steps.base import DATA_FIELDS, Position, RecordStep, Step
from websed.matching.statement import Groups, SearchPlan, Statement
from websed.records.batch import BUILT_IN_FIELDS, Schema
from websed.records.documents import ALWAYS_INHERITED

# The backward pass: works from the output to what each document must give, so that nothing else is searched for.


class Demand(NamedTuple):
    """The fields that are wanted at one point of a block."""

    of_records: set[str]
    of_documents: set[str]  # context, with its one value for a whole document


class Needs(NamedTuple):
    """What one stage must do to meet a demand."""

    search: SearchPlan
    document_steps: tuple[Step, ...]
    record_steps: tuple[Step, ...]
    earlier: Demand  # what the stage before it must then give


def needs_of(stage: Stage, steps: Sequence[CheckedStep], demand: Demand) -> Needs:
    on_records = [each for each in steps if each.placement.on_records]
    record_steps, (wanted, context) = _needed_steps(on_records, demand)

    # Unless it is cut, the document is the record, and must give all that is wanted of one.
    of_document = context if stage.cuts_records else context | wanted
    on_documents = [each for each in steps if each.placement.on_documents]
    document_steps, (of_document, _) = _needed_steps(on_documents, Demand(of_document, set()))

    search = _search_plan(stage, wanted if stage.cuts_records else set(), of_document)

    # What the stage does not find itself, its records inherit from the one whose link was followed.
    inherited = (wanted | search.record_fields | search.document_fields).difference(stage.names, BUILT_IN_FIELDS)
    if stage.follow:
        inherited.update([stage.follow.text, *ALWAYS_INHERITED])
    if stage.directives.immutable:
        inherited.add(stage.directives.immutable.text)
    return Needs(search, document_steps, record_steps, Demand(inherited, context))


def _needed_steps(steps: Sequence[CheckedStep], demand: Demand) -> tuple[tuple[Step, ...], Demand]:
    """The steps less those that nothing uses, and what the first of them must be given."""
    wanted, context = demand
    needed = []
    for step, _, given, passed_on in reversed(steps):
        if step.only_gives_fields and wanted.isdisjoint(step.gives):
            continue
        if step.makes_new_records:  # these get their context from the document, and not from its records
            context = context | (wanted & passed_on.context)
        context = context | step.reads_of_documents
        wanted = step.needs(wanted, given)
        needed.append(step)
    return tuple(reversed(needed)), Demand(wanted, context)


def _search_plan(stage: Stage, of_records: set[str], of_document: set[str]) -> SearchPlan:
    above_records = [[each for each in group if each.names[0] not in stage.record_names] for group in stage.derived]
    document_derived, of_document = _needed_groups(above_records, of_document)
    awaited, of_document = _needed_statements(stage.context, of_document)

    record_derived, of_records = _needed_groups(stage.derived, of_records)
    record, of_records = _needed_statements(stage.record, of_records)
    # With a pick, a context field has one value for all records. Without, each record has the latest match.
    picked = [statement for statement in stage.context if statement.pick]
    constant = tuple(statement for statement in picked if not of_records.isdisjoint(statement.names))
    picked_names = {name for statement in picked for name in statement.names}
    filled_down, _ = _needed_statements(stage.context, of_records - picked_names)

    return SearchPlan(
        context=stage.context,
        awaited=awaited,
        filled_down=filled_down,
        constant=constant,
        record=record,
        record_derived=record_derived,
        document_derived=document_derived,
        record_fields=frozenset(of_records),
        document_fields=frozenset(of_document),
    )


def _needed_statements(statements: Sequence[Statement], wanted: set[str]) -> tuple[tuple[Statement, ...], set[str]]:
    """Those that give the wanted fields, and the wanted fields with all that these in turn need."""
    wanted = set(wanted)
    needed = []
    for statement in reversed(statements):  # each comes after those that it needs
        if statement.role == "field" and wanted.isdisjoint(statement.names):
            continue
        wanted.update(statement.precursors)
        if statement.inside:
            wanted.add(statement.inside)
        needed.append(statement)
    return tuple(reversed(needed)), wanted


def _needed_groups(groups: Iterable[Sequence[Statement]], wanted: set[str]) -> tuple[Groups, set[str]]:
    needed = []
    for group in reversed(list(groups)):
        statements, wanted = _needed_statements(group, wanted)
        if statements:
            needed.append(statements)
    return tuple(reversed(needed)), wanted


# Tells each step where it stands, once the whole block is known.


def with_positions(
    stages: Sequence[Stage], checked: Sequence[Sequence[CheckedStep]], used_by_output: Iterable[str]
) -> list[list[CheckedStep]]:
    used_later = frozenset(used_by_output)
    placed: list[list[CheckedStep]] = []
    for index in reversed(range(len(stages))):
        stage = stages[index]
        of_documents = _of_documents(stage, checked[index])
        filled_down = _filled_down(stage)
        steps = []
        for number, each in reversed(list(enumerate(checked[index]))):
            position = Position(each.given, stage.steps[:number], used_later, of_documents, filled_down)
            steps.append(each._replace(step=each.step.placed(position)))
            used_later = frozenset(each.step.needs(set(used_later), each.given))
        placed.append(steps[::-1])
        used_later |= _searched(stage)
    return placed[::-1]


def _of_documents(stage: Stage, steps: Sequence[CheckedStep]) -> frozenset[str]:
    """Its own context, and what it inherits, which may be any field of an earlier stage's data."""
    if not steps:
        return frozenset()
    named = {*steps[0].given.names, *(name for each in steps for name in each.step.inputs())}
    view = stage.directives.record_view
    if view and view.fields is None:  # an unknown name is more likely one of this view's
        named = set(steps[0].given.names)
    of_records = {"_line", "_path", "_url", "_time", *stage.record_names, *((view and view.fields) or ())}
    given_later = {name for each in steps for name in each.step.gives} - set(steps[0].given.names)
    return frozenset(named - of_records - given_later) | stage.directives.document_fields


def _filled_down(stage: Stage) -> frozenset[str]:
    if not stage.cuts_records:
        return frozenset()
    return frozenset(name for statement in stage.context if not statement.pick for name in statement.names)


def _searched(stage: Stage) -> set[str]:
    """The fields of earlier stages that this one may read without a step."""
    names = {statement.inside for statement in stage.statements if statement.inside}
    if stage.follow:
        names.add(stage.follow.text)
    return names


# A block, checked and made ready for one kind of use.


class Use(NamedTuple):
    """What a caller wants of a block, beyond its output."""

    lists_records: bool = False  # the records are written in place of the output
    finds_all: bool = False  # every field is found as well, but only what is written can fail the block
    also_lists: tuple[str, ...] = ()  # fields to list even if they are built in or hidden


class StagePlan(NamedTuple):
    stage: Stage
    several: bool  # whether it may have several documents
    leads_to_gaps: bool  # whether a later stage reports a link that is missing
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
        leads_to_gaps = any(later.stage.reports_gaps for later in stages)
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
    from websed.language.steps.base import Optional

    return tuple(step if step in essential else Optional(step) for step in steps)
