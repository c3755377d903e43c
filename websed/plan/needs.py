"""Works back from the output to what each document must give, so that nothing else is searched for or kept."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from websed.language.model import BUILT_IN_FIELDS, Stage, Step
from websed.match.statement import Statement

Groups = tuple[tuple[Statement, ...], ...]


class Needs(NamedTuple):
    """A stage, as one use of the block needs it."""

    stage: Stage
    awaited: tuple[Statement, ...]  # context whose value for the whole document is needed
    moving: tuple[Statement, ...]  # context that fills down into records
    steady: tuple[Statement, ...]  # context with a pick, that records need
    record: tuple[Statement, ...]
    record_derived: Groups
    document_derived: Groups
    line_numbers: bool
    wanted: frozenset[str]  # the names that records must have
    document_steps: tuple[Step, ...]
    local_steps: tuple[Step, ...]  # the first steps, if they take a record at a time and so can run in a worker
    steps: tuple[Step, ...]


def split_steps(stage: Stage, has_records: bool, context: set[str]) -> tuple[list[Step], list[Step], set[str]]:
    """The steps that run once on each document, those that run on records, and the names that the first give.

    A leading @let or @check on context alone belongs to the document: it must work with no record at all.
    """
    # `own` names have a value for the document; `steady` ones have that same value in every record.
    own = set(stage.names) - stage.record_names | stage.reading.document_fields
    steady = {name for each in stage.context if each.pick for name in each.names} | stage.reading.document_fields
    for statement in (statement for group in stage.derived for statement in group):
        steady.update(statement.names if statement.inside in steady and statement.names[0] in own else ())
    on_documents: list[Step] = []
    on_records: list[Step] = []
    for index, step in enumerate(stage.steps):
        has_aggregate = any(node.aggregates() for node in step.expressions)
        if step.kind not in ("let", "check") or (has_aggregate and has_records and not stage.cuts_records):
            on_records += stage.steps[index:]
            break
        targets = set(step.targets)
        if not stage.cuts_records:  # the document is the record
            on_documents.append(step)
            context = context if has_records else context | targets
            continue
        is_steady = steady.issuperset(step.names()) and not has_aggregate
        is_own = own.issuperset(step.names()) and not has_aggregate
        if is_own if step.kind == "let" else is_steady:
            on_documents.append(step)
        if step.kind == "let" or not is_steady:
            on_records.append(step)
        own, context = (own | targets, context | targets) if is_own else (own - targets, context - targets)
        steady = steady | targets if is_steady else steady - targets
    return on_documents, on_records, context


def _needed_steps(steps: Sequence[Step], wanted: set[str], context_wanted: set[str]) -> tuple[Step, ...]:
    """Leaves out each @let that nothing uses, and turns `wanted` into what the steps need."""
    needed = []
    for step in reversed(steps):
        if step.kind == "let" and step.targets[0] not in wanted:
            continue
        wanted.difference_update(step.targets)
        if step.kind in ("group", "pivot"):
            context_wanted.update(wanted.difference(step.keys))
            wanted.clear()
        wanted.update(step.names())
        needed.append(step)
    return tuple(reversed(needed))


def _is_local(step: Step) -> bool:
    return step.kind in ("where", "let") and not step.expressions[0].aggregates()


def _closure(statements: Sequence[Statement], wanted: set[str]) -> tuple[Statement, ...]:
    """The statements that give the wanted names. What they in turn need is added to `wanted`."""
    needed = []
    for statement in reversed(statements):
        if statement.role != "field" or not wanted.isdisjoint(statement.names):
            wanted.update(statement.precursors, [statement.inside] if statement.inside else [])
            needed.append(statement)
    return tuple(reversed(needed))


def _derived(groups: Groups, wanted: set[str]) -> Groups:
    needed = [_closure(group, wanted) for group in reversed(groups)]
    return tuple(filter(None, reversed(needed)))


def needs_of(
    stage: Stage, on_documents: list[Step], on_records: list[Step], wanted: set[str], context: set[str]
) -> Needs:
    """`wanted` holds the names that later records need, and `context` those needed of whole documents.

    Both become what the stage before must give.
    """
    steps = _needed_steps(on_records, wanted, context)
    local = tuple(takewhile(_is_local, steps))
    of_document = context | (set() if stage.cuts_records else wanted)
    document_steps = _needed_steps(on_documents, of_document, set())
    above = tuple(tuple(each for each in group if each.names[0] not in stage.record_names) for group in stage.derived)
    document_derived = _derived(above, of_document)
    awaited = _closure(stage.context, of_document)

    of_records = set(wanted) if stage.cuts_records else set()
    record_derived = _derived(stage.derived, of_records)
    record = _closure(stage.record, of_records)
    steady = tuple(each for each in stage.context if each.pick and not of_records.isdisjoint(each.names))
    moving = _closure(stage.context, of_records - {name for each in stage.context if each.pick for name in each.names})

    wanted |= of_records | of_document
    wanted.difference_update(stage.names, BUILT_IN_FIELDS)
    wanted.update(stage.follow.keys if stage.follow else ())
    return Needs(
        stage, awaited, moving, steady, record, record_derived, document_derived,
        "_line" in of_records, frozenset(of_records), document_steps, local, steps[len(local) :],
    )  # fmt: skip
