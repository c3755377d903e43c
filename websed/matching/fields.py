"""Turns what statements found into the values of fields: as, default, sums, and the `.in` statements.

`FieldReader` makes the values. `Slips` then checks them for a common mistake, a field's name that was meant as text.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate, chain

from websed.errors import Miss, quoted
from websed.limits import Limits
from websed.matching.chunks import BAD_BYTE, Excerpt
from websed.matching.markup import is_all_tags, shown_text
from websed.matching.pattern import Pattern
from websed.matching.state_machine import Captures, LongValue, Observer, present
from websed.matching.statement import Field, Groups, SearchPlan, Statement, Suspect
from websed.records.batch import UNLISTED, Batch, failure_column
from websed.records.environment import Environment
from websed.records.values import Column, Html, Value, joined, number, present_values, shown

_TWIN = UNLISTED + "="  # before a field's name, that of its twin

# A pattern with no words of its own to go by: one group or repeated class, and at most a unit or an anchor after it.
_IN_GROUP = r"\\.|\[(?:\\.|[^]\\])*+\]|[^()\\]"
_GROUP = rf"\((?!\?(?!P?<\w|:))(?:{_IN_GROUP}|\((?:{_IN_GROUP})*+\))*+\)"
_REPEATED_CLASS = r"(?:\\[wdS]|\[[^]]*+\])[+*]"
_BARE_VALUE = rf"(?:{_GROUP}|{_REPEATED_CLASS})(?:\$|\\b|(?P<unit>[\w%,;]{{1,3}}\$?))?"


class FieldReader:
    """Makes the columns of one document's fields, and notes which of them had bad bytes or only tags."""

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
        self, statements: Iterable[Statement], found: Iterable[Captures], has_bad_bytes: bool
    ) -> dict[str, Column]:
        """A column for each field of the statements, from what each found."""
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
        """The field's values as text: long values joined, and markup read as a browser shows it."""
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
        """The columns for pick=sum.

        A value that is no number fails the block only where its sum is needed, so the error is kept beside it.
        """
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
        """The batch with the fields of its `.in` statements added."""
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

        from websed.matching.cutters import search_ranges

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


class Slips:
    r"""Catches `RESULT=(\w+)` where `RESULT=` was meant as text to find, and not as the name of a field.

    Such a statement gets a twin, which does look for the name. Both are searched alike, in the same document or record.
    Where the twin finds another value, the field's own is a bad value.
    """

    def __init__(self, plan: SearchPlan, limits: Limits) -> None:
        self._twins: dict[int, Statement] = {}  # by the id of the statement
        self._statements: dict[str, Statement] = {}  # by the name that may be a slip
        for statement in (*_needed_context(plan), *plan.record):
            field = _named_field(statement)
            if field and (bare := re.fullmatch(_BARE_VALUE, statement.pattern.text)):
                self._twins[id(statement)] = _twin(statement, field, bool(bare["unit"]), limits)
                self._statements[field.name] = statement

    def with_twins(self, plan: SearchPlan) -> SearchPlan:
        """The plan, or a part of it, with the twins added.

        It waits for those of its context, since the name may come in any line.
        """
        if not self._twins:
            return plan
        return plan._replace(
            context=(*plan.context, *self._twins_of(plan.context)),
            awaited=(*plan.awaited, *self._twins_of(_needed_context(plan))),
            filled_down=(*plan.filled_down, *self._twins_of(plan.filled_down)),
            record=(*plan.record, *self._twins_of(plan.record)),
        )

    def _twins_of(self, statements: Iterable[Statement]) -> list[Statement]:
        return [self._twins[id(statement)] for statement in statements if id(statement) in self._twins]

    def checked(self, batch: Batch) -> Batch:
        """The batch without the twins' columns, and with a failure wherever one found another value."""
        twins = {name: _TWIN + name for name in self._statements if _TWIN + name in batch.columns}
        if not twins:
            return batch
        failures = {}
        for name, twin in twins.items():
            statement = self._statements[name]
            pairs = list(zip(batch.column(name), batch.columns[twin]))
            if any(_differ(statement, *pair) for pair in pairs):
                column = [_miss(statement, name, *pair) if _differ(statement, *pair) else None for pair in pairs]
                failures[failure_column(name)] = column
        return batch.plus(failures).without(frozenset([*twins.values(), *map(failure_column, twins.values())]))

    def names_in_context(self, plan: SearchPlan) -> list[str]:
        """The names that may be slips, in the context that the plan needs."""
        needed = set(map(id, _needed_context(plan)))
        return [name for name, statement in self._statements.items() if id(statement) in needed]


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


def _needed_context(plan: SearchPlan) -> list[Statement]:
    needed = set(map(id, (*plan.awaited, *plan.filled_down, *plan.constant)))
    return [statement for statement in plan.context if id(statement) in needed]


def _named_field(statement: Statement) -> Field | None:
    """The field that is named before the statement's `=`."""
    if statement.role != "field":
        return None
    for field in statement.fields:
        if not field.name.startswith("_") and field.name not in statement.pattern.named_groups:
            return field
    return None


def _twin(statement: Statement, field: Field, has_unit: bool, limits: Limits) -> Statement:
    """A statement like this one, which looks for the field's name and `=` before the value."""
    whole_name = rf"(?<!\w)(?<!\w-){re.escape(field.name)}=(?!=)"
    value = rf"""["' ]*?\K{statement.pattern.text}"""
    if not has_unit:  # a value that the pattern would not take is another value too
        value = rf"(?|{value}|\K(\S*))"
    pattern = Pattern(whole_name + value, statement.line, limits)
    twin_field = field._replace(name=_TWIN + field.name, default=None)
    return statement._replace(pattern=pattern, fields=(twin_field,), as_precursor=(), is_twin=True)


def _differ(statement: Statement, found: Value, meant: Value) -> bool:
    """Whether a statement and its twin found values that disagree."""
    if found is None or meant is None:
        return False
    if statement.pick == "count" and not (found and meant):
        return False
    return bool(found != meant)


def _miss(statement: Statement, name: str, found: Value, meant: Value) -> Miss:
    cause = (
        f"{name}= names the field and is not searched for, so it gives {quoted(shown(found))}, "
        f"though {name}= in the text gives {quoted(shown(meant))}"
    )
    mend = f"to find that, write {name.lower()}={name}={statement.pattern.text}; otherwise give the field another name"
    return Miss(cause, mend, statement.line)
