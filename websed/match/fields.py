"""Turns what statements found into the values of fields: as, default, sums, and the `.in` statements."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate, chain

from websed.errors import Miss
from websed.match.groups import Suspect
from websed.match.search import Found, LongValue, Observer, present
from websed.match.search_plan import Groups
from websed.match.statement import Field, Statement
from websed.records.batch import Batch, failure_column
from websed.records.environment import Environment
from websed.records.values import Column, Html, Value, joined, number, present_values, shown
from websed.text.chunks import BAD_BYTE, Excerpt
from websed.text.markup import is_all_tags, shown_text


class FieldReader:
    """Reads the fields of one document."""

    def __init__(
        self, is_markup: bool, view_fields: Sequence[Field], environment: Environment, observer: Observer | None
    ) -> None:
        self.damaged_fields: set[str] = set()  # those with a bad byte in a value, or in its line
        self.all_tags_fields: set[str] = set()  # those that lost a value because it had only tags
        self._is_markup = is_markup
        self._view_fields = view_fields
        self._environment = environment
        self._observer = observer
        # The fields whose values are still HTML.
        self._markup_fields = {field.name for field in view_fields if field.form != "text"}

    def columns(
        self, statements: Iterable[Statement], found: Iterable[Found], has_bad_bytes: bool
    ) -> dict[str, Column]:
        columns: dict[str, Column] = {}
        for statement, (found_columns, was_looked_for) in zip(statements, found):
            for field, column in zip(statement.fields, found_columns):
                if statement.pick == "count":
                    columns[field.name] = [count if known else None for count, known in zip(column, was_looked_for)]
                    continue
                texts = self._texts(statement, field, column, has_bad_bytes)
                may_default = was_looked_for
                if field.name in self.all_tags_fields:  # a default must not hide a value that is in a tag
                    may_default = [known and value is None for value, known in zip(column, was_looked_for)]
                column = texts
                if statement.pick == "sum":
                    columns |= self._sums(field, column, may_default)
                    continue
                if field.form == "html":
                    column = _each(Html, column, statement)
                columns[field.name] = _with_default(field.default, column, may_default)
        return columns

    def _texts(self, statement: Statement, field: Field, column: Column, has_bad_bytes: bool) -> Column:
        if field.end_pattern:
            column = _each(LongValue.text, column, statement)
        # A value that spans lines takes in some that the prefilter skipped, and that nobody has looked at.
        if has_bad_bytes or field.end_pattern:
            self._note_damage(field.name, column, has_bad_bytes)
        if field.name in self.damaged_fields:
            column = _each(str, column, statement)  # the mark of a Suspect has done its work
        if not self._searches_markup(statement):
            return column
        if field.form != "text":
            self._markup_fields.add(field.name)
            return column
        if _reads_the_same_as_html(column):
            return column
        column = _each(partial(self._shown_text, field.name), column, statement)
        if statement.pick in ("all", "sum"):
            return [values and present(values) for values in column]
        return column

    def _shown_text(self, name: str, fragment: str) -> str | None:
        text = shown_text(fragment)
        if not text and is_all_tags(fragment):
            self.all_tags_fields.add(name)
            return None
        return text

    def _searches_markup(self, statement: Statement) -> bool:
        if statement.inside:
            return statement.inside in self._markup_fields
        return self._is_markup

    def _sums(self, field: Field, column: Column, may_default: Sequence[object]) -> dict[str, Column]:
        """A value that is no number fails the block only where its sum is needed, so the error is kept beside it."""
        sums: Column = [None] * len(column)
        failures: Column = [None] * len(column)
        for row, values in enumerate(column):
            try:
                if values:
                    sums[row] = sum(self._environment.numbers(present_values(values), field.name))
            except Miss as error:
                failures[row] = error
        default = number(field.default)  # so that the field is always a number, if it can be
        columns = {field.name: _with_default(field.default if default is None else default, sums, may_default)}
        if any(failures):
            columns[failure_column(field.name)] = failures
        return columns

    def _note_damage(self, name: str, column: Column, has_bad_bytes: bool) -> None:
        texts = (value for value in present_values(column) if isinstance(value, str))
        if any(isinstance(text, Suspect) or (has_bad_bytes and BAD_BYTE in text) for text in texts):
            self.damaged_fields.add(name)

    def of_view(self, batch: Batch, has_bad_bytes: bool) -> Batch:
        """A view's records, with their defaults."""
        if has_bad_bytes:
            for name in batch.listed():
                self._note_damage(name, batch.columns[name], has_bad_bytes)
        defaulted = {
            field.name: _with_default(field.default, batch.column(field.name), [True] * batch.size)
            for field in self._view_fields
            if field.default is not None
        }
        return batch.plus(defaulted)

    def with_derived(self, batch: Batch, groups: Groups) -> Batch:
        for statements in groups:
            batch = batch.plus(self._derived(statements, batch))
        return batch

    def _derived(self, statements: Sequence[Statement], batch: Batch) -> dict[str, Column]:
        """The fields of statements that all search one other field. Each distinct value is searched once."""
        searched = batch.column(statements[0].inside or "")
        if set(map(type, searched)) != {str}:
            searched = list(map(_as_lines, searched))
        distinct = dict.fromkeys(searched)
        distinct.pop(None, None)
        if not distinct:
            return {field.name: [None] * batch.size for statement in statements for field in statement.fields}

        from websed.match.ranges import search_ranges

        # The values become one text, with a range for each, so that one call searches them all.
        text = "\n".join(chain(distinct, [""]))
        sizes = map((1).__add__, map(len, distinct))
        bounds = list(accumulate(sizes, initial=0))
        budget = self._environment.budget
        found = search_ranges(statements, Excerpt.of_text(text), bounds[:-1], bounds[1:], (), budget, self._observer)
        columns = self.columns(statements, found, has_bad_bytes=statements[0].inside in self.damaged_fields)
        if len(distinct) == batch.size:
            return columns
        return {name: list(map(dict(zip(distinct, column)).get, searched)) for name, column in columns.items()}


def _with_default(default: Value, column: Column, may_default: Sequence[object]) -> Column:
    if default is None or all(column):
        return column
    return [default if value is None and allowed else value for value, allowed in zip(column, may_default)]


def _as_lines(value: Value) -> str | None:
    if value is None:
        return None
    if isinstance(value, list):
        return "\n".join(map(shown, value))
    return shown(value)


def _reads_the_same_as_html(column: Column) -> bool:
    text = joined(column)
    if text is None or "<" in text or "&" in text or "\xa0" in text:
        return False
    return list(map(str.strip, column)) == column


def _each(change: Callable[[Value], Value], column: Column, statement: Statement) -> Column:
    """The column with each value changed. Absent ones stay absent."""
    if statement.pick in ("all", "sum"):
        return [values and list(map(change, values)) for values in column]
    changed = {value: change(value) for value in set(column) if value is not None}
    return list(map(changed.get, column))
