"""Turns what statements found into the values of fields: as, default, sums, and the `.in` statements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate, chain

from websed.expressions.evaluator import Evaluator
from websed.match.ranges import search_ranges
from websed.match.search import Found, LongValue, Observer
from websed.match.statement import Field, Statement
from websed.records.batch import Batch
from websed.records.values import Column, Html, Value, joined, number, present_values, shown
from websed.text.chunks import Excerpt
from websed.text.markup import shown_text


class FieldReader:
    """Reads the fields of one document."""

    def __init__(self, is_markup: bool, evaluator: Evaluator, observer: Observer | None) -> None:
        self.is_markup = is_markup
        self.observer = observer
        self.budget = evaluator.budget
        self.saw_bad_bytes = False
        self.damaged_fields: set[str] = set()
        self.markup_fields: set[str] = set()  # those whose values are still HTML
        self._evaluator = evaluator

    def columns(self, statements: Sequence[Statement], found: Sequence[Found]) -> dict[str, Column]:
        return {
            field.name: self._column(statement, field, column, may_default)
            for statement, (columns, may_default) in zip(statements, found)
            for field, column in zip(statement.fields, columns)
        }

    def _column(self, statement: Statement, field: Field, column: Column, may_default: Sequence[object]) -> Column:
        if statement.pick == "count":
            return [count if is_known else None for count, is_known in zip(column, may_default)]
        is_list = statement.pick in ("all", "sum")
        if field.end_pattern:
            column = _each(LongValue.text, column, is_list)
        if self.saw_bad_bytes or field.end_pattern:
            self.note_damage(field.name, column)
        if statement.inside in self.markup_fields if statement.inside else self.is_markup:
            if field.form != "text":
                self.markup_fields.add(field.name)
            elif not _is_bare(column):
                column = _each(shown_text, column, is_list)
        if statement.pick == "sum":
            column = [values and sum(self._evaluator.numbers(present_values(values), field.name)) for values in column]
            if (default := number(field.default)) is not None:  # so that the field is always a number
                return [default if total is None and allowed else total for total, allowed in zip(column, may_default)]
        elif field.form == "html":
            column = _each(Html, column, is_list)
        return with_default(field, column, may_default)

    def note_damage(self, name: str, column: Column) -> None:
        if any("\ufffd" in value for value in present_values(column) if isinstance(value, str)):
            self.damaged_fields.add(name)

    def derived(self, statements: Sequence[Statement], batch: Batch) -> dict[str, Column]:
        """The fields of statements that all search one other field. Each distinct value is searched once."""
        searched = batch.column(statements[0].inside or "")
        if set(map(type, searched)) != {str}:
            searched = [_as_lines(value) for value in searched]
        distinct = dict.fromkeys(searched)
        distinct.pop(None, None)
        if not distinct:
            return {field.name: [None] * batch.size for statement in statements for field in statement.fields}
        *starts, size = accumulate(map((1).__add__, map(len, distinct)), initial=0)
        piece = Excerpt.of_text("\n".join(chain(distinct, [""])))
        found = search_ranges(statements, piece, starts, [*starts[1:], size], (), self.budget, self.observer)
        columns = self.columns(statements, found)
        if len(distinct) == batch.size:
            return columns
        return {name: list(map(dict(zip(distinct, column)).get, searched)) for name, column in columns.items()}


def with_default(field: Field, column: Column, may_default: Sequence[object]) -> Column:
    if field.default is None or all(column):
        return column
    return [field.default if value is None and allowed else value for value, allowed in zip(column, may_default)]


def _as_lines(value: Value) -> str | None:
    return None if value is None else "\n".join(map(shown, value)) if isinstance(value, list) else shown(value)


def _is_bare(column: Column) -> bool:
    """Whether reading the values as HTML would leave them as they are."""
    text = joined(column)
    return text is not None and not any(map(text.__contains__, "<&\xa0")) and list(map(str.strip, column)) == column


def _each(change: Callable[[Value], Value], column: Column, is_list: bool) -> Column:
    if is_list:
        return [values and list(map(change, values)) for values in column]
    changed = {value: change(value) for value in set(column) if value is not None}
    return list(map(changed.get, column))
