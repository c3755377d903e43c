"""The backward pass: works from the output to what each document must give, so that nothing else is searched for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from websed.language.model import Stage
from websed.match.search_plan import Groups, SearchPlan
from websed.match.statement import Statement
from websed.plan.checker import CheckedStep
from websed.records.schema import BUILT_IN_FIELDS
from websed.runs.fields import ALWAYS_INHERITED
from websed.steps.base import Step
from websed.tuples import NamedTuple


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
