"""Tells each step where it stands, once the whole block is known."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from websed.language.model import Stage
from websed.plan.checker import CheckedStep
from websed.steps.base import Position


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
