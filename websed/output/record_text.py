"""Fills the body of @each for a batch of records. Each branch of an @if is filled at once, for those that take it."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import repeat
from operator import not_

from websed.language.sections import If, Sections, Text, expressions_in
from websed.output.rows import Part, after_seam, interleaved, separate_rows
from websed.output.whole import Whole
from websed.records.batch import Batch


def record_text(body: Sections, batch: Batch, whole: Whole) -> str:
    return interleaved(batch.size, after_seam(_parts(body, batch, whole), whole.filler.escaper.line_seam))


def _parts(body: Sections, batch: Batch, whole: Whole) -> list[Part]:
    parts: list[Part] = []
    for section in body:
        if isinstance(section, If):
            parts += _of_branches(section, batch, whole)
        elif isinstance(section, Text):
            parts += whole.filler.columns(section.parts, whole.with_totals(batch, expressions_in(section.parts)))
    return parts


def _of_branches(section: If, batch: Batch, whole: Whole) -> list[Part]:
    holds = list(map(bool, whole.holds(section, whole.with_totals(batch, [section.condition]))))
    if all(holds):
        return _parts(section.then, batch, whole)
    if not any(holds):
        return _parts(section.otherwise, batch, whole)
    from websed.expressions.logic import chosen

    where_true = _rows(section.then, batch, holds, whole)
    where_false = _rows(section.otherwise, batch, list(map(not_, holds)), whole)
    return [chosen(holds, where_true, where_false)]


def _rows(branch: Sections, batch: Batch, takes_it: list[bool], whole: Whole) -> Iterable[str]:
    if not branch:
        return repeat("")
    return separate_rows(_parts(branch, batch.keep(takes_it), whole))
