"""Decides which steps run once on each document, and which on the records.

A leading @let or @check that uses only context belongs to the document, since it must work with no record at all.
"""

from __future__ import annotations

from websed.language.model import Stage
from websed.steps.base import Step
from websed.tuples import NamedTuple


class Placement(NamedTuple):
    on_documents: bool
    on_records: bool


_ON_DOCUMENTS = Placement(on_documents=True, on_records=False)
_ON_RECORDS = Placement(on_documents=False, on_records=True)
_ON_BOTH = Placement(on_documents=True, on_records=True)


def place_steps(stage: Stage, has_records: bool) -> list[Placement]:
    context = _Context(stage)
    placements = []
    for step in stage.steps:
        if step.needs_records:
            break
        if stage.cuts_records:
            placements.append(context.place(step))
        elif has_records and step.has_aggregate():  # it is over all the documents
            break
        else:
            placements.append(_ON_DOCUMENTS)  # the document is the record
    return placements + [_ON_RECORDS] * (len(stage.steps) - len(placements))


class _Context:
    """The fields of a document that is cut into records, followed from step to step."""

    def __init__(self, stage: Stage) -> None:
        built_in = stage.directives.document_fields
        # These have a value for the whole document.
        self._of_document = set(stage.context_names | built_in)
        # These have that same value in every record, too.
        self._constant = {*built_in, *stage.directives.total_names}
        for statement in stage.context:
            if statement.pick or stage.directives.record_view:
                self._constant.update(statement.names)
        for statements in stage.derived:
            for statement in statements:
                if statement.inside in self._constant and statement.names[0] in self._of_document:
                    self._constant.update(statement.names)

    def place(self, step: Step) -> Placement:
        is_constant = step.reads_only(self._constant)
        if not step.gives:  # a check: what holds for the document then holds for each record
            return _ON_DOCUMENTS if is_constant else _ON_RECORDS
        is_of_document = step.reads_only(self._of_document)
        _mark(self._constant, step.gives, is_constant)
        _mark(self._of_document, step.gives, is_of_document)
        return _ON_BOTH if is_of_document else _ON_RECORDS


def _mark(members: set[str], names: tuple[str, ...], are_members: bool) -> None:
    if are_members:
        members.update(names)
    else:
        members.difference_update(names)
